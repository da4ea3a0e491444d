"""The interface of a sentiment model, with its input and output types."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol, Self

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Arrays, Bools, Floats, Ints
from inkstar.parallel.chunks import ChunkMap
from inkstar.text.lexicon import Lexicon

MAX_LEARNED_WORDS = 2000
CORRECTED_SCORE = np.array([np.nan, 0.8, -0.8, 0], np.float32)  # the score of a manual label, indexed by Polarity


class Polarity(IntEnum):
    UNKNOWN = 0
    POSITIVE = 1
    NEGATIVE = 2
    NEUTRAL = 3


class SkipReason(IntEnum):
    """Why a review has no prediction."""

    NONE = 0
    EMPTY = 1
    PLACEHOLDER = 2
    REPLY = 3
    ADVERT = 4
    LANGUAGE = 5


def is_item_review(reason: Ints) -> Bools:
    """Return which rows count as reviews of their item, with or without text: all but replies and adverts."""
    mask: Bools = (reason != SkipReason.REPLY.value) & (reason != SkipReason.ADVERT.value)
    return mask


def has_review_text(reason: Ints) -> Bools:
    """Return which rows contain the author's own text about the item, in any language."""
    mask: Bools = (reason == SkipReason.NONE.value) | (reason == SkipReason.LANGUAGE.value)
    return mask


class SentimentPredictions(NamedTuple):
    """A row per review. `score` and `rating` are NaN where the polarity is unknown."""

    polarity: Ints
    reason: Ints  # a SkipReason
    score: Floats  # -1 to 1, with the decision boundary at 0
    rating: Floats  # the virtual rating, normalized to -1 to 1

    def take(self, rows: slice | Ints) -> SentimentPredictions:
        return SentimentPredictions(self.polarity[rows], self.reason[rows], self.score[rows], self.rating[rows])

    def apply_corrections(self, corrections: Ints) -> SentimentPredictions:
        """Override the rows whose manual label (a Polarity, or UNKNOWN for none) differs from the prediction."""
        differs = (corrections != Polarity.UNKNOWN) & (corrections != self.polarity)
        if not differs.any():
            return self
        corrected_score = CORRECTED_SCORE[corrections]
        return SentimentPredictions(
            polarity=np.where(differs, corrections, self.polarity).astype(np.int8),
            reason=np.where(differs, SkipReason.NONE, self.reason).astype(np.int8),
            score=np.where(differs, corrected_score, self.score),
            rating=np.where(differs, corrected_score, self.rating),
        )


class EvidenceSpans(NamedTuple):
    """A row per phrase that carries sentiment, ordered by review, field and position."""

    review: Ints
    field: Ints  # an index into TEXT_FIELDS
    start: Ints  # an offset in the raw text, in code points
    end: Ints
    weight: Floats  # -1 to 1


class LearnedWord(NamedTuple):
    text: str
    weight: float
    reviews: int  # the number of training reviews that contain it
    seeded: bool  # whether the lexicon already contained it


@dataclass(frozen=True, slots=True)
class SentimentTrainingData:
    """A row per review. With no documents, training gives a model that uses only the lexicon."""

    documents: Documents
    explicit_ratings: Floats  # normalized to -1 to 1, NaN where there is none
    corrections: Ints  # a manually set Polarity, UNKNOWN where there is none
    custom_lexicon: Mapping[str, float] | None = None  # from the LEXICON setting
    items: Ints | None = None  # each review's item index; it keeps topic words out of the learned words


class SentimentModel(Protocol):
    @classmethod
    def train(cls, training_data: SentimentTrainingData, chunk_map: ChunkMap) -> Self:
        """Train deterministically: the same reviews in any order give the same model."""

    @property
    def lexicon(self) -> Lexicon | None:
        """The weighted lexicon, with custom words, for scoring single clauses; None if the model has none."""

    def predict(self, documents: Documents) -> SentimentPredictions:
        """Predict one chunk. A review's result depends only on its text, and never on its own explicit rating."""

    def find_evidence(self, documents: Documents) -> EvidenceSpans:
        """Find the phrases behind the predictions for one chunk."""

    def get_learned_words(self) -> list[LearnedWord]:
        """Return the sentiment words learned from the training data, strongest first."""

    def get_metrics(self) -> dict[str, float]:
        """Return training statistics, such as the estimated share of positive reviews."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...
