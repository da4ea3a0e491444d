"""Merge reviews and events into one signed preference weight per user-item pair."""

from typing import NamedTuple

import numpy as np

from inkstar.data.interactions import Events
from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.recommend.base import RankingTrainingData
from inkstar.recommend.config import DAY_SECONDS
from inkstar.recommend.ratings import (
    UserItemRatings,
    average_ratings,
    encode_pairs,
    find_user_rows,
    separate_anonymous_users,
    sort_by_pair,
)

# Reviewing an item shows interest, and mild complaints are often misclassified, so only a clear dislike is negative.
RATING_KNOTS = np.array([-1.0, -0.4, -0.1, 1.0])
PREFERENCE_KNOTS = np.array([-0.8, -0.2, 0.8, 1.0])
MIN_OVERRIDING_EVENT_WEIGHT = 0.5  # a later purchase or like cancels a dislike, and a later view does not
AGE_QUANTILE_COUNT = 1025


class Feedback(NamedTuple):
    """One row per user-item pair that has a review or an event, sorted by user and then by item."""

    users: Ints
    items: Ints
    times: Ints  # of the newest review, or of the newest event if there is no review
    weights: Floats  # 1 for a top rating or one purchase, and negative for a dislike
    ratings: Floats  # normalized; NaN without a rated review
    rows: Ints  # the newest review's row in the interactions, or `~row` for the newest event's row in the events
    is_consumed: Bools  # reviewed or purchased, and not only viewed

    def take(self, rows: Ints | Bools | slice) -> Feedback:
        return Feedback._make(column[rows] for column in self)

    def select_user(self, user: int) -> Feedback:
        return self.take(find_user_rows(self.users, user))

    @property
    def is_review(self) -> Bools:
        return self.rows >= 0


class AgeScale(NamedTuple):
    """Measures the age of a time as the fraction of interactions that are newer, so that it needs no time unit."""

    quantiles: Ints  # of the interactions' times, ascending

    @classmethod
    def from_times(cls, times: Ints) -> AgeScale:
        if not len(times):
            return cls(np.zeros(1, np.int64))
        positions = np.linspace(0, len(times) - 1, AGE_QUANTILE_COUNT).round().astype(np.intp)
        return cls(np.sort(times)[positions])

    def compute_ages(self, times: Ints) -> Floats:
        """Return ages from 0 to 1. Equal times count half, so that in undated data nothing is new."""
        ranks = self.quantiles.searchsorted(times, "left") + self.quantiles.searchsorted(times, "right")
        ages: Floats = 1 - ranks.astype(np.float32) / (2 * len(self.quantiles))
        return ages


def build_feedback(entries: UserItemRatings, events: Events | None) -> Feedback:
    """Combine the reviews' `entries` with `events`. A review overrides the user's events on its item."""
    ratings = np.where(np.isnan(entries.ratings), 0, entries.ratings)
    reviews = Feedback(
        users=entries.users,
        items=entries.items,
        times=entries.times,
        weights=np.interp(ratings, RATING_KNOTS, PREFERENCE_KNOTS),
        ratings=entries.ratings,
        rows=entries.rows,
        is_consumed=entries.rows >= 0,
    )
    if events is None or not events.weights.any():
        return reviews
    combined = Feedback(*concatenate_columns((reviews, _aggregate_events(events))))
    _, first_rows = np.unique(encode_pairs(combined.users, combined.items), return_index=True)
    return combined.take(first_rows)


def build_training_feedback(data: RankingTrainingData) -> tuple[Feedback, int]:
    """Return the feedback without future-dated rows, and the user count. Higher user indices are anonymous reviews."""
    latest_time = data.current_time + DAY_SECONDS  # allows for a wrong time zone
    events = data.events or Events.create_empty()
    events = events._replace(weights=np.where(events.times <= latest_time, events.weights, 0))
    user_count = 1 + int(max(data.interactions.users.max(initial=-1), events.users.max(initial=-1)))
    rows = np.flatnonzero(data.interactions.times <= latest_time)
    interactions = separate_anonymous_users(data.interactions.take(rows), user_count)
    feedback = build_feedback(average_ratings(interactions, data.rating_source), events)
    feedback.rows[feedback.is_review] = rows[feedback.rows[feedback.is_review]]
    return feedback, user_count


def _aggregate_events(events: Events) -> Feedback:
    """Sum each pair's event weights with diminishing returns, unless its latest decisive event is a dislike."""
    rows, is_last = sort_by_pair(events.users, events.items, events.times, events.weights != 0)
    ends = is_last.nonzero()[0]
    starts = np.concatenate(([0], ends[:-1] + 1))
    weights = events.weights.take(rows)
    totals = np.add.reduceat(np.maximum(weights, 0) * events.counts.take(rows), starts)
    pair_weights = np.sqrt(np.log1p(2 * totals) / np.log(3))
    if weights.min() < 0:
        times = events.times.take(rows)
        earliest_time = times.min() - 1
        dislike_times = np.maximum.reduceat(np.where(weights < 0, times, earliest_time), starts)
        like_times = np.maximum.reduceat(np.where(weights >= MIN_OVERRIDING_EVENT_WEIGHT, times, earliest_time), starts)
        dislike_weights = np.maximum(np.minimum.reduceat(weights, starts), PREFERENCE_KNOTS[0])
        pair_weights = np.where((dislike_weights < 0) & (dislike_times >= like_times), dislike_weights, pair_weights)
    newest_rows = rows.take(ends)
    return Feedback(
        users=events.users.take(newest_rows),
        items=events.items.take(newest_rows),
        times=events.times.take(newest_rows),
        weights=pair_weights,
        ratings=np.full(len(ends), np.nan, np.float32),
        rows=~newest_rows,
        is_consumed=np.logical_or.reduceat(events.consumed.take(rows), starts),
    )
