"""A user's profile: their newest interactions, weighted by preference and recency."""

from typing import NamedTuple

import numpy as np

from inkstar.data.interactions import Events, Interactions
from inkstar.numeric.arrays import Floats, Ints
from inkstar.recommend.base import RatingSource
from inkstar.recommend.config import HybridConfig
from inkstar.recommend.feedback import Feedback, build_feedback
from inkstar.recommend.ratings import average_user_ratings


class UserProfile(NamedTuple):
    """The newest interactions with items that the model knows, newest first."""

    items: Ints
    preferences: Floats  # the feedback weights
    weights: Floats  # `preferences`, scaled by recency and history length
    ratings: Floats
    rows: Ints  # as in `Feedback.rows`
    feedback: Feedback  # the user's whole history

    @classmethod
    def from_feedback(cls, feedback: Feedback, item_count: int, config: HybridConfig) -> UserProfile:
        """`feedback` is that of one user."""
        negated_times = -feedback.times
        order = negated_times.argsort(kind="stable")
        if len(order) and feedback.items[-1] >= item_count:
            order = order[feedback.items[order] < item_count]
        order = order[: config.max_history_length]
        negated_times = negated_times.take(order)
        newer_counts = negated_times.searchsorted(negated_times)
        recency = config.recency_half_count / (newer_counts + config.recency_half_count)
        # With an exponent below 1, a long history outweighs the prior more than a short one, but not in proportion.
        recency_scale = config.recency_weight / (sum(recency.tolist()) ** config.history_exponent or 1)
        uniform_weight = (1 - config.recency_weight) / (len(order) ** config.history_exponent or 1)
        preferences = feedback.weights.take(order)
        return cls(
            items=feedback.items.take(order),
            preferences=preferences,
            weights=preferences * (recency * recency_scale + uniform_weight),
            ratings=feedback.ratings.take(order),
            rows=feedback.rows.take(order),
            feedback=feedback,
        )


def build_user_feedback(history: Interactions, events: Events | None, source: RatingSource) -> Feedback:
    """Aggregate the rows of one request as those of a single user."""
    if events is not None:
        events = Events(np.zeros(len(events.items), np.int32), *events[1:])
    return build_feedback(average_user_ratings(history, source), events)
