"""The interface of a criteria model, and its input and output types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

from inkstar.data.corpus import Corpus, Documents, take_rows
from inkstar.data.scale import Scale
from inkstar.numeric.arrays import Arrays, Floats, Ints
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.base import SentimentModel, SentimentPredictions
from inkstar.sentiment.lexicon_scoring import ParsedBatch


@dataclass(frozen=True, slots=True)
class ReviewBatch:
    """The input to prediction. Every field but `parsed` has one entry per review."""

    documents: Documents
    sentiment_predictions: SentimentPredictions
    categories: Sequence[Sequence[str]]  # of the review's item
    parsed: ParsedBatch | None = None  # of all `documents`, if the caller has parsed them already

    def take(self, rows: slice | Ints) -> ReviewBatch:
        return ReviewBatch(
            documents=self.documents.take(rows),
            sentiment_predictions=self.sentiment_predictions.take(rows),
            categories=take_rows(self.categories, rows),
        )


class Clause(NamedTuple):
    """A span of a review that mentions a criterion."""

    field: int  # index into TEXT_FIELDS
    start: int  # offset into the raw text, in code points
    end: int
    score: float  # sentiment, -1 to 1


class CriterionRating(NamedTuple):
    rating: float  # normalized rating
    clauses: list[Clause]  # at most MAX_CRITERION_CLAUSES; empty if the text does not mention the criterion


class Mentions(NamedTuple):
    """One row per review and criterion that it mentions, sorted by review."""

    review: Ints
    criterion: Ints  # index into CriteriaModel.names
    rating: Floats  # the normalized rating that `predict_ratings` returns
    clause_score: Floats  # the clause score of largest magnitude, which ranks quotes


class Criterion(NamedTuple):
    name: str
    rated_reviews: int  # number of reviews that rate it; 0 for a criterion that is only declared
    words: list[str]  # declared keywords, then learned keywords
    categories: list[str]  # item categories to which it applies; empty means all


@dataclass(frozen=True, slots=True)
class CriteriaTrainingData:
    """The input to training. With an empty corpus, the model has only the declared keywords."""

    corpus: Corpus
    sentiment_predictions: SentimentPredictions
    declared_keywords: Mapping[str, Sequence[str]]  # by criterion name
    scale: Scale = field(default_factory=Scale)  # CRITERIA_SCALE; the paper's thresholds are in stars


class CriteriaModel(Protocol):
    @property
    def names(self) -> Sequence[str]: ...

    @classmethod
    def train(cls, training_data: CriteriaTrainingData, sentiment_model: SentimentModel, chunk_map: ChunkMap) -> Self:
        """Train deterministically: the same `training_data` gives the same model."""

    def with_declared_keywords(self, declared_keywords: Mapping[str, Sequence[str]]) -> Self:
        """Return a copy that uses `declared_keywords`, without retraining. Its `names` may differ."""

    def predict_ratings(self, batch: ReviewBatch, sentiment_model: SentimentModel) -> list[dict[str, CriterionRating]]:
        """For each review, rate every trained criterion that applies to it and every other one that it mentions."""

    def find_mentions(self, batch: ReviewBatch, sentiment_model: SentimentModel) -> Mentions:
        """Return the mentioned criteria of `predict_ratings`, as arrays. A rebuild runs this on every review."""

    def describe_criteria(self) -> list[Criterion]: ...

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...
