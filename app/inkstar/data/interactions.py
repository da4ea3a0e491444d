"""User-item interactions as numeric columns: reviews (explicit feedback) and events (implicit feedback)."""

from typing import NamedTuple

import numpy as np

from inkstar.data.corpus import Corpus
from inkstar.numeric.arrays import Bools, Floats, Ints


class Interactions(NamedTuple):
    """Visible reviews, one row each. A user may review an item several times.

    Adverts and replies are included and marked by `reason`; they count as neither a rating nor interest.
    """

    users: Ints  # negative for an anonymous review
    items: Ints
    times: Ints  # Unix time in seconds
    explicit_ratings: Floats  # normalized to [-1, 1]; NaN where missing
    virtual_ratings: Floats  # normalized to [-1, 1]; NaN where missing
    score: Floats  # the sentiment score
    polarity: Ints
    reason: Ints  # a SkipReason

    @classmethod
    def from_corpus(cls, corpus: Corpus, predictions: tuple[Ints, Ints, Floats, Floats]) -> Interactions:
        """Combine `corpus` with its `SentimentPredictions`."""
        polarity, reason, score, virtual_ratings = predictions
        return cls(
            users=corpus.users,
            items=corpus.items,
            times=corpus.times,
            explicit_ratings=corpus.explicit_ratings,
            virtual_ratings=virtual_ratings,
            score=score,
            polarity=polarity,
            reason=reason,
        )

    def take(self, rows: slice | Ints | Bools) -> Interactions:
        return Interactions._make(column[rows] for column in self)


class Events(NamedTuple):
    """Views, purchases and other events. A row is one event, or all events of one user, item and type."""

    users: Ints
    items: Ints
    times: Ints  # of the row's latest event, as Unix time in seconds
    weights: Floats  # of the event type: 1 for a purchase, and negative for a dislike
    consumed: Bools  # whether the event type consumes the item, as a purchase does
    counts: Ints  # number of events in the row

    @classmethod
    def create_empty(cls) -> Events:
        return cls(
            users=np.zeros(0, np.int32),
            items=np.zeros(0, np.int32),
            times=np.zeros(0, np.int64),
            weights=np.zeros(0, np.float32),
            consumed=np.zeros(0, bool),
            counts=np.zeros(0, np.int32),
        )

    def take(self, rows: slice | Ints | Bools) -> Events:
        return Events._make(column[rows] for column in self)
