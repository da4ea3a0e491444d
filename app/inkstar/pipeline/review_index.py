"""The numeric columns of every visible review, by review key. Requests read it instead of the reviews table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from inkstar.criteria.base import Mentions
from inkstar.data.corpus import Corpus
from inkstar.data.interactions import Interactions
from inkstar.numeric.arrays import Arrays, Bools, Floats, Ints, add_key_prefix, pack_json, select_by_prefix, unpack_json
from inkstar.opinions.tags import TagRows
from inkstar.sentiment.base import SentimentPredictions, is_item_review


class CriterionRatings(NamedTuple):
    """One row for each criterion that a review rates or mentions."""

    review_keys: Ints
    users: Ints
    items: Ints
    criterion: Ints  # an index into ReviewIndex.criterion_names
    rating: Floats  # normalized; the explicit rating if there is one, else the inferred one
    clause_score: Floats  # NaN where the text does not mention the criterion
    is_explicit: Bools

    def compute_signs(self) -> Floats:
        """Return 1 for praise, -1 for a complaint and 0 for neither. An explicit rating overrides the text."""
        signs: Floats = np.sign(np.where(self.is_explicit, self.rating, self.clause_score))
        return signs


class ReviewTags(NamedTuple):
    """One row for each tag of a review."""

    review_keys: Ints
    items: Ints
    tag: Ints


NO_REVIEW_TAGS = ReviewTags(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.uint64))


def take_columns[Columns: tuple[Any, ...]](columns: Columns, rows: slice | Ints | Bools) -> Columns:
    """Select `rows` from each array of the named tuple `columns`."""
    selected: Columns = cast(Any, columns)._make([column[rows] for column in columns])
    return selected


def concatenate_rows[Columns: tuple[Any, ...]](first: Columns, second: Columns) -> Columns:
    """Append the rows of `second` to those of `first`. Both are named tuples of arrays."""
    combined: Columns = cast(Any, first)._make([np.concatenate(pair) for pair in zip(first, second, strict=True)])
    return combined


@dataclass(frozen=True)
class ReviewIndex:
    """`keys` and `interactions` have one row per review, sorted by user and key, so a user's history is a slice."""

    keys: Ints
    interactions: Interactions
    criterion_ratings: CriterionRatings
    criterion_names: list[str]
    review_tags: ReviewTags = NO_REVIEW_TAGS

    @classmethod
    def from_predictions(
        cls,
        keys: Ints,
        corpus: Corpus,
        predictions: SentimentPredictions,
        mentions: Mentions,
        names: list[str],
        tags: TagRows,
    ) -> ReviewIndex:
        """Index `corpus`, whose rows have the review `keys`. `mentions.criterion` indexes `names`."""
        criterion_indices = {name: index for index, name in enumerate(names)}
        explicit = [
            (row, criterion_indices.setdefault(name, len(criterion_indices)), rating)
            for row, ratings in enumerate(corpus.criteria)
            if ratings
            for name, rating in ratings.items()
        ]
        explicit_rows, explicit_criteria, explicit_ratings = np.array(explicit).reshape(-1, 3).T
        rows = np.concatenate([explicit_rows, mentions.review]).astype(np.int64)
        criteria = np.concatenate([explicit_criteria, mentions.criterion]).astype(np.int32)
        ratings = np.concatenate([explicit_ratings, mentions.rating]).astype(np.float32)
        # Explicit ratings come first, so they take precedence where a criterion is both rated and mentioned.
        pair_codes = rows * len(criterion_indices) + criteria
        _, first_indices, pair_indices = np.unique(pair_codes, return_index=True, return_inverse=True)
        clause_scores = np.full(len(first_indices), np.nan, np.float32)
        clause_scores[pair_indices[len(explicit) :]] = mentions.clause_score
        rows = rows[first_indices]
        criterion_ratings = CriterionRatings(
            review_keys=keys[rows],
            users=corpus.users[rows],
            items=corpus.items[rows],
            criterion=criteria[first_indices],
            rating=ratings[first_indices],
            clause_score=clause_scores,
            is_explicit=first_indices < len(explicit),
        )
        is_counted = is_item_review(predictions.reason[rows])
        return cls(
            keys=keys,
            interactions=Interactions.from_corpus(corpus, predictions),
            criterion_ratings=take_columns(criterion_ratings, is_counted),
            criterion_names=list(criterion_indices),
            review_tags=ReviewTags(review_keys=keys[tags.review], items=corpus.items[tags.review], tag=tags.tag),
        )._sort_by_user()

    def get_history(self, user: int | None) -> tuple[Ints, Interactions]:
        """Return the review keys and the interactions of `user`. Both are empty for None or an unknown user."""
        offsets = self._user_offsets
        rows = slice(0, 0) if user is None or user + 1 >= len(offsets) else slice(offsets[user], offsets[user + 1])
        return self.keys[rows], take_columns(self.interactions, rows)

    def select_user(self, user: int) -> ReviewIndex:
        """Return the index of one user's reviews, without their tags."""
        keys, interactions = self.get_history(user)
        rating_rows = np.flatnonzero(self.criterion_ratings.users == user)
        return ReviewIndex(
            keys=keys,
            interactions=interactions,
            criterion_ratings=take_columns(self.criterion_ratings, rating_rows),
            criterion_names=self.criterion_names,
        )

    def select_item(self, item: int) -> ReviewIndex:
        rows = np.flatnonzero(self.interactions.items == item)
        rating_rows = np.flatnonzero(self.criterion_ratings.items == item)
        return ReviewIndex(
            keys=self.keys[rows],
            interactions=take_columns(self.interactions, rows),
            criterion_ratings=take_columns(self.criterion_ratings, rating_rows),
            criterion_names=self.criterion_names,
            review_tags=take_columns(self.review_tags, np.flatnonzero(self.review_tags.items == item)),
        )

    def select_reviews(self, mask: Bools) -> ReviewIndex:
        """Return the index of the reviews in `mask`, which has the shape of `keys`."""
        keys = self.keys[mask]
        return ReviewIndex(
            keys=keys,
            interactions=take_columns(self.interactions, mask),
            criterion_ratings=take_columns(self.criterion_ratings, np.isin(self.criterion_ratings.review_keys, keys)),
            criterion_names=self.criterion_names,
            review_tags=take_columns(self.review_tags, np.isin(self.review_tags.review_keys, keys)),
        )

    def apply_changes(self, outdated_keys: list[int], new_index: ReviewIndex) -> ReviewIndex:
        """Return an index without the reviews in `outdated_keys` and with those in `new_index`."""
        if not outdated_keys and not len(new_index.keys):
            return self
        criterion_indices = {name: index for index, name in enumerate(self.criterion_names)}
        index_mapping = np.array(
            [criterion_indices.setdefault(name, len(criterion_indices)) for name in new_index.criterion_names], np.int32
        )
        new_ratings = new_index.criterion_ratings
        new_ratings = new_ratings._replace(criterion=index_mapping[new_ratings.criterion])
        keep_mask = ~np.isin(self.keys, outdated_keys)
        rating_keep_mask = ~np.isin(self.criterion_ratings.review_keys, outdated_keys)
        tag_keep_mask = ~np.isin(self.review_tags.review_keys, outdated_keys)
        return ReviewIndex(
            keys=np.concatenate([self.keys[keep_mask], new_index.keys]),
            interactions=concatenate_rows(take_columns(self.interactions, keep_mask), new_index.interactions),
            criterion_ratings=concatenate_rows(take_columns(self.criterion_ratings, rating_keep_mask), new_ratings),
            criterion_names=list(criterion_indices),
            review_tags=concatenate_rows(take_columns(self.review_tags, tag_keep_mask), new_index.review_tags),
        )._sort_by_user()

    @cached_property
    def polarity_by_key(self) -> Ints:
        """The polarity at each review key, or -1 for a key that is not indexed. The last entry is always -1."""
        polarity = np.full(int(self.keys.max(initial=-1)) + 2, -1, np.int8)
        polarity[self.keys] = self.interactions.polarity
        return polarity

    def to_arrays(self) -> Arrays:
        return {
            "keys": self.keys,
            "criterion_names": pack_json(self.criterion_names),
            **add_key_prefix("interactions", self.interactions._asdict()),
            **add_key_prefix("criterion_ratings", self.criterion_ratings._asdict()),
            **add_key_prefix("review_tags", self.review_tags._asdict()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> ReviewIndex:
        return cls(
            keys=arrays["keys"],
            interactions=Interactions(**select_by_prefix("interactions", arrays)),
            criterion_ratings=CriterionRatings(**select_by_prefix("criterion_ratings", arrays)),
            criterion_names=unpack_json(arrays["criterion_names"]),
            review_tags=ReviewTags(**select_by_prefix("review_tags", arrays)),
        )

    @cached_property
    def _user_offsets(self) -> Ints:
        users = self.interactions.users
        return np.searchsorted(users, np.arange(int(users.max(initial=-1)) + 2, dtype=users.dtype))

    def _sort_by_user(self) -> ReviewIndex:
        key_count = int(self.keys.max(initial=0)) + 1
        order = np.argsort(self.interactions.users.astype(np.int64) * key_count + self.keys, kind="stable")
        return replace(self, keys=self.keys[order], interactions=take_columns(self.interactions, order))
