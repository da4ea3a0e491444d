"""Non-personal item scores. Each array has one extra, last entry for the items that are newer than the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from inkstar.numeric.arrays import Arrays, Bools, Floats, Ints
from inkstar.numeric.statistics import compute_damped_means
from inkstar.recommend.base import ContributionKind
from inkstar.recommend.ratings import UserItemRatings

ITEM_DAMPING = 5  # pseudo-ratings at the global mean that each item starts with
UNRATED_LIKE_WEIGHT = 0.25  # of an interaction without a rating, relative to a top rating


def compute_global_mean(ratings: Floats) -> float:
    observed = ratings[~np.isnan(ratings)]
    return float(observed.mean()) if len(observed) else 0.0


def compute_item_means(entries: UserItemRatings, item_count: int) -> Floats:
    """Return each item's mean rating, damped toward the global mean."""
    rated = entries.take(~np.isnan(entries.ratings))
    sums = np.bincount(rated.items, rated.ratings, item_count + 1)
    counts = np.bincount(rated.items, minlength=item_count + 1)
    return compute_damped_means(sums, counts, ITEM_DAMPING, prior_mean=compute_global_mean(entries.ratings))


@dataclass(frozen=True, slots=True)
class ItemPrior:
    """A score per item that is the sum of named components."""

    components: dict[ContributionKind, Floats]
    scores: Floats
    order: Ints  # the model's items by descending score

    @classmethod
    def from_components(cls, components: Mapping[ContributionKind, Floats]) -> Self:
        compact: dict[ContributionKind, Floats] = {
            kind: components[kind].astype(np.float32, copy=False) for kind in sorted(components)
        }
        scores = np.sum(list(compact.values()), axis=0, dtype=float)
        return cls(components=compact, scores=scores, order=np.argsort(-scores[:-1], kind="stable"))

    @classmethod
    def from_likes(cls, mean_ratings: Floats, net_likes: Floats) -> Self:
        """Build the prior for cold-start users. Dislikes subtract, so a much criticized item is not popular."""
        popularity = np.sign(net_likes) * np.log1p(np.abs(net_likes))
        popularity /= max(np.abs(popularity).max(), 1)
        return cls.from_components({"quality": mean_ratings / 2, "popularity": popularity / 2})

    def get_top_items(self, allowed: Bools, count: int) -> Ints:
        """Return allowed items that include the `count` best, scanning `order` only as far as necessary."""
        item_count = len(self.order)
        scan_length = 2 * count + 64
        while True:
            head = self.order[:scan_length]
            items = head[allowed.take(head)][:count]
            if len(items) == count or scan_length >= item_count:
                break
            scan_length *= 8
        if len(allowed) > item_count:
            newer_items = allowed[item_count:].nonzero()[0][:count] + item_count
            return np.concatenate((items, newer_items))
        return items

    def to_arrays(self) -> Arrays:
        return {str(kind): values for kind, values in self.components.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls.from_components(cast(dict[ContributionKind, Floats], arrays))
