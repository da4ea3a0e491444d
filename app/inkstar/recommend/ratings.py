"""Aggregate reviews into the entries of the user-item rating matrix."""

from typing import NamedTuple

import numpy as np

from inkstar.data.interactions import Interactions
from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.recommend.base import RatingSource
from inkstar.sentiment.base import is_item_review

OLDER_REVIEW_WEIGHT = 0.5  # relative to the same user's next review of the same item


class UserItemRatings(NamedTuple):
    """One row per user-item pair that has a review, sorted by user and then by item."""

    users: Ints
    items: Ints
    times: Ints  # of the newest review
    ratings: Floats  # normalized; NaN if no review of the pair has a rating
    rows: Ints  # the newest review's row in the interactions

    def take(self, rows: Ints | Bools | slice) -> UserItemRatings:
        return UserItemRatings._make(column[rows] for column in self)

    def get_user_slice(self, user: int) -> slice:
        return find_user_rows(self.users, user)


def find_user_rows(sorted_users: Ints, user: int) -> slice:
    # A key of another dtype would make `searchsorted` copy `sorted_users`.
    return slice(*sorted_users.searchsorted(np.array([user, user + 1], sorted_users.dtype)))


def compute_effective_ratings(interactions: Interactions, source: RatingSource) -> Floats:
    """Return each review's normalized rating under the RATINGS setting, or NaN if it has none."""
    return np.where(is_item_review(interactions.reason), _select_ratings(interactions, source), np.nan)


def merge_users(history: Interactions) -> Interactions:
    """Assign all rows to user 0: a request's stated likes have another user index than the user's reviews."""
    return Interactions(np.zeros(len(history.users), np.int32), *history[1:])


def separate_anonymous_users(interactions: Interactions, user_count: int) -> Interactions:
    """Give each anonymous review a user index of its own, from `user_count` up."""
    is_anonymous = interactions.users < 0
    new_users = user_count - 1 + is_anonymous.cumsum(dtype=np.int32)
    return interactions._replace(users=np.where(is_anonymous, new_users, interactions.users))


def encode_pairs(users: Ints, items: Ints) -> Ints:
    """Return one int64 key per user-item pair, which sorts by user and then by item."""
    keys: Ints = (users.astype(np.int64) << 32) + items
    return keys


def sort_by_pair(users: Ints, items: Ints, times: Ints, mask: Bools) -> tuple[Ints, Bools]:
    """Return the rows in `mask` sorted by user, item and time, and which of them is the last of its pair."""
    rows = mask.nonzero()[0]
    keys = encode_pairs(users.take(rows), items.take(rows))
    order = np.lexsort((times.take(rows), keys))
    keys = keys.take(order)
    is_last = np.ones(len(rows), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_last[:-1])
    return rows.take(order), is_last


def get_pair_indices(is_last: Bools) -> Ints:
    """Return the pair index of each row that `sort_by_pair` returned."""
    indices: Ints = is_last.cumsum() - is_last
    return indices


def average_ratings(interactions: Interactions, source: RatingSource) -> UserItemRatings:
    """Reduce each pair's reviews to a weighted mean rating that favours the newest."""
    mask = is_item_review(interactions.reason)
    rows, is_last = sort_by_pair(interactions.users, interactions.items, interactions.times, mask)
    ratings = _select_ratings(interactions, source).take(rows)
    if is_last.all():
        return _build_entries(interactions, rows, ratings)
    pairs = get_pair_indices(is_last)
    is_rated = ~np.isnan(ratings)
    cumulative_counts = is_rated.cumsum()
    newer_rating_counts = cumulative_counts[is_last][pairs] - cumulative_counts
    means = _compute_weighted_means(pairs, ratings, is_rated * OLDER_REVIEW_WEIGHT**newer_rating_counts)
    return _build_entries(interactions, rows[is_last], means)


def average_user_ratings(history: Interactions, source: RatingSource) -> UserItemRatings:
    """Like `average_ratings` for one user's `history`, and faster in the usual case of one review per item."""
    if len(set(history.items.tolist())) < len(history.items):
        return average_ratings(merge_users(history), source)
    rows = history.items.argsort()
    rows = rows.compress(is_item_review(history.reason.take(rows)))
    users = np.zeros(len(rows), np.int32)
    ratings = _select_ratings(history, source).take(rows)
    return UserItemRatings(users, history.items.take(rows), history.times.take(rows), ratings, rows)


def vote_ratings(interactions: Interactions, source: RatingSource, graded: bool) -> UserItemRatings:
    """Build the paper's matrix (section 5): positive minus negative reviews, where a tie or a neutral one is a like.

    Args:
        graded: Whether an entry is the mean rating of the majority's reviews (section 6.3.2), instead of 1 or -1.
    """
    if not graded:
        interactions = interactions._replace(virtual_ratings=interactions.score)
    ratings = compute_effective_ratings(interactions, source)
    mask = ~np.isnan(ratings) if graded or source == "real" else is_item_review(interactions.reason)
    rows, is_last = sort_by_pair(interactions.users, interactions.items, interactions.times, mask)
    ratings = np.nan_to_num(ratings[rows])
    pairs = get_pair_indices(is_last)
    is_liked = np.bincount(pairs, np.sign(ratings)) >= 0
    if not graded:
        return _build_entries(interactions, rows[is_last], np.where(is_liked, 1.0, -1.0))
    in_majority = (ratings >= 0) == is_liked[pairs]
    means = _compute_weighted_means(pairs, ratings, in_majority.astype(float))
    return _build_entries(interactions, rows[is_last], means)


def _select_ratings(interactions: Interactions, source: RatingSource) -> Floats:
    explicit = interactions.explicit_ratings
    virtual = interactions.virtual_ratings
    if source == "real":
        return explicit
    if source == "virtual":
        return virtual
    if source == "both":
        means: Floats = (np.fmin(explicit, virtual) + np.fmax(explicit, virtual)) / 2  # ignores a single NaN
        return means
    return np.where(np.isnan(explicit), virtual, explicit)


def _build_entries(interactions: Interactions, newest_rows: Ints, ratings: Floats) -> UserItemRatings:
    return UserItemRatings(
        users=interactions.users.take(newest_rows),
        items=interactions.items.take(newest_rows),
        times=interactions.times.take(newest_rows),
        ratings=ratings,
        rows=newest_rows,
    )


def _compute_weighted_means(groups: Ints, ratings: Floats, weights: Floats) -> Floats:
    weight_sums = np.bincount(groups, weights)
    rating_sums = np.bincount(groups, weights * np.nan_to_num(ratings))
    return rating_sums / np.where(weight_sums > 0, weight_sums, np.nan)
