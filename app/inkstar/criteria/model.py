"""The base class of both presets' models: keyword matching finds mentions, and a regressor rates trained criteria."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from inkstar import limits
from inkstar.criteria.base import Clause, CriteriaTrainingData, Criterion, CriterionRating, Mentions, ReviewBatch
from inkstar.criteria.keyword_expansion import KeywordExpansionConfig, expand_keywords
from inkstar.criteria.keywords import CriterionKeywords, KeywordMatcher
from inkstar.criteria.mentions import ParsedReviews, parse_reviews
from inkstar.criteria.training_examples import RatedCriteria, select_training_examples
from inkstar.data.corpus import Documents
from inkstar.data.scale import Scale
from inkstar.numeric.arrays import Arrays, Floats, add_key_prefix, concatenate_columns, select_by_prefix
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.base import SentimentModel
from inkstar.text.batching import split_batches
from inkstar.text.tokenization import tokenize

REVIEW_SCORE_WEIGHT = 0.35  # of the review's overall score, for a criterion that is mentioned with no opinion


@dataclass(frozen=True)
class CriteriaConfig:
    """The training hyperparameters that both models share. Each model's config is a subclass."""

    max_training_tokens: int = 2_000_000
    keyword_expansion: KeywordExpansionConfig = field(default_factory=KeywordExpansionConfig)


class RegressionTrainingData(NamedTuple):
    documents: Documents
    parsed_batches: Iterable[ParsedReviews]  # the same reviews, parsed lazily
    targets: Floats  # normalized ratings, shape (reviews, criteria); NaN where the review does not rate the criterion
    scale: Scale


class Regressor(Protocol):
    """Predicts the criteria that have training ratings. It is the only part in which the presets differ."""

    @classmethod
    def fit(cls, training_data: RegressionTrainingData, config: Any, chunk_map: ChunkMap) -> Self:
        """`config` is an instance of the model's subclass of CriteriaConfig."""

    def predict(self, reviews: ParsedReviews) -> Floats:
        """Return normalized ratings, shape (reviews, criteria)."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...


@dataclass(frozen=True)
class KeywordCriteriaModel:
    """Implements CriteriaModel. A subclass sets the two class variables."""

    regressor_type: ClassVar[type[Regressor]]
    default_config: ClassVar[CriteriaConfig]

    rated_criteria: RatedCriteria
    keywords: CriterionKeywords
    regressor: Regressor | None = None  # None if `rated_criteria` is empty

    @cached_property
    def names(self) -> Sequence[str]:
        """The rated criteria, then those that are only declared."""
        return list(dict.fromkeys([*self.rated_criteria.names, *self.keywords.declared]))

    @cached_property
    def _matcher(self) -> KeywordMatcher:
        return self.keywords.build_matcher(self.names)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_matcher"}

    @classmethod
    def train(
        cls,
        training_data: CriteriaTrainingData,
        sentiment_model: SentimentModel,
        chunk_map: ChunkMap,
        config: CriteriaConfig | None = None,
    ) -> Self:
        config = config or cls.default_config
        examples = select_training_examples(training_data, config.max_training_tokens)
        keywords = expand_keywords(training_data, examples, sentiment_model, config.keyword_expansion)
        model = cls(rated_criteria=examples.criteria, keywords=keywords)
        if not examples.criteria.names:
            return model
        documents = training_data.corpus.documents.take(examples.rows)
        sentiment_predictions = training_data.sentiment_predictions.take(examples.rows)
        parsed_batches = (
            parse_reviews(documents.take(rows), sentiment_predictions.take(rows), model._matcher, sentiment_model)
            for rows in split_batches(documents)
        )
        regression_data = RegressionTrainingData(
            documents=documents, parsed_batches=parsed_batches, targets=examples.targets, scale=training_data.scale
        )
        return replace(model, regressor=cls.regressor_type.fit(regression_data, config, chunk_map))

    def with_declared_keywords(self, declared_keywords: Mapping[str, Sequence[str]]) -> Self:
        keywords = self.keywords.replace_declared(declared_keywords)
        return self if keywords == self.keywords else replace(self, keywords=keywords)

    def predict_ratings(self, batch: ReviewBatch, sentiment_model: SentimentModel) -> list[dict[str, CriterionRating]]:
        if not self.names or not len(batch.documents):
            return [{} for _ in range(len(batch.documents))]
        if batch.parsed:
            return self._predict_batch(batch, sentiment_model)
        results = []
        for rows in split_batches(batch.documents):
            results += self._predict_batch(batch.take(rows), sentiment_model)
        return results

    def find_mentions(self, batch: ReviewBatch, sentiment_model: SentimentModel) -> Mentions:
        no_mentions = Mentions(
            review=np.zeros(0, np.int32),
            criterion=np.zeros(0, np.int32),
            rating=np.zeros(0, np.float32),
            clause_score=np.zeros(0, np.float32),
        )
        if not self.names:
            return no_mentions
        # Most reviews contain no keyword, and matching keywords costs a fraction of predicting ratings.
        has_keyword = np.zeros(len(batch.documents), bool)
        for rows in split_batches(batch.documents):
            tokens = tokenize(batch.documents.take(rows))
            has_keyword[rows][tokens.review[self._matcher.find_matches(tokens).start]] = True
        matching_rows = np.flatnonzero(has_keyword)
        if not len(matching_rows):
            return no_mentions
        matching_batch = batch.take(matching_rows)
        parts = [no_mentions]
        for rows in split_batches(matching_batch.documents):
            reviews, predicted_ratings = self._parse_and_predict(matching_batch.take(rows), sentiment_model)
            mentions = _aggregate_clauses(reviews, predicted_ratings)
            parts.append(mentions._replace(review=matching_rows[rows][mentions.review].astype(np.int32)))
        return Mentions(*concatenate_columns(parts))

    def describe_criteria(self) -> list[Criterion]:
        rated = self.rated_criteria
        review_counts = dict(zip(rated.names, rated.review_counts, strict=True))
        categories = dict(zip(rated.names, rated.categories, strict=True))
        return [
            Criterion(
                name=name,
                rated_reviews=review_counts.get(name, 0),
                words=self.keywords.get_keywords(name),
                categories=categories.get(name, []),
            )
            for name in self.names
        ]

    def to_arrays(self) -> Arrays:
        arrays = add_key_prefix("rated", self.rated_criteria.to_arrays())
        arrays |= add_key_prefix("keywords", self.keywords.to_arrays())
        if self.regressor:
            arrays |= add_key_prefix("regressor", self.regressor.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        rated_criteria = RatedCriteria.from_arrays(select_by_prefix("rated", arrays))
        regressor_arrays = select_by_prefix("regressor", arrays)
        return cls(
            rated_criteria=rated_criteria,
            keywords=CriterionKeywords.from_arrays(select_by_prefix("keywords", arrays)),
            regressor=cls.regressor_type.from_arrays(regressor_arrays) if rated_criteria.names else None,
        )

    def _predict_batch(self, batch: ReviewBatch, sentiment_model: SentimentModel) -> list[dict[str, CriterionRating]]:
        reviews, predicted_ratings = self._parse_and_predict(batch, sentiment_model)
        applicability_mask = self.rated_criteria.get_applicability_mask(batch.categories)
        results = [
            {
                name: CriterionRating(rating, [])
                for name, rating, applies in zip(self.rated_criteria.names, ratings, mask, strict=True)
                if applies
            }
            for ratings, mask in zip(predicted_ratings.tolist(), applicability_mask.tolist(), strict=True)
        ]
        criterion_clauses = reviews.criterion_clauses.keep_extremes(limits.MAX_CRITERION_CLAUSES)
        _, fields, starts, ends = reviews.tokens.to_source_offsets(criterion_clauses.start, criterion_clauses.end)
        scores = criterion_clauses.score
        clauses = list(map(Clause, fields.tolist(), starts.tolist(), ends.tolist(), scores.tolist(), strict=True))
        group_bounds = pairwise([*criterion_clauses.find_group_starts().tolist(), len(clauses)])
        mentions = _aggregate_clauses(reviews, predicted_ratings)
        for (start, end), review, criterion, rating in zip(
            group_bounds, mentions.review.tolist(), mentions.criterion.tolist(), mentions.rating.tolist(), strict=True
        ):
            results[review][self.names[criterion]] = CriterionRating(rating, clauses[start:end])
        return results

    def _parse_and_predict(self, batch: ReviewBatch, sentiment_model: SentimentModel) -> tuple[ParsedReviews, Floats]:
        """Return the parsed batch, and normalized ratings of shape (reviews, rated criteria).

        Clauses about a criterion that does not apply to the item's categories are dropped.
        """
        reviews = parse_reviews(
            batch.documents, batch.sentiment_predictions, self._matcher, sentiment_model, batch.parsed
        )
        if not self.regressor:
            return reviews, np.zeros((len(batch.documents), 0), np.float32)
        ratings = self.regressor.predict(reviews).clip(-1, 1).astype(np.float32)
        clauses = reviews.criterion_clauses
        rated_rows = np.flatnonzero(clauses.criterion < len(self.rated_criteria.names))
        # In a language that the lexicon does not cover, the predicted rating is the only source of a clause's score.
        unscored_rows = rated_rows[reviews.is_unsupported_language[clauses.review[rated_rows]]]
        clauses.score[unscored_rows] = ratings[clauses.review[unscored_rows], clauses.criterion[unscored_rows]]
        applicability_mask = self.rated_criteria.get_applicability_mask(batch.categories)
        keep_mask = np.ones(len(clauses.review), bool)
        keep_mask[rated_rows] = applicability_mask[clauses.review[rated_rows], clauses.criterion[rated_rows]]
        return reviews._replace(criterion_clauses=clauses.take(np.flatnonzero(keep_mask))), ratings


def _aggregate_clauses(reviews: ParsedReviews, predicted_ratings: Floats) -> Mentions:
    """Merge each review's clauses per criterion. A rated criterion gets its prediction, any other the mean score."""
    clauses = reviews.criterion_clauses
    group_starts = clauses.find_group_starts()
    review = clauses.review[group_starts]
    criterion = clauses.criterion[group_starts].astype(np.int32)
    opinion_counts = np.add.reduceat(clauses.score != 0, group_starts, dtype=np.float32)
    ratings = np.add.reduceat(clauses.score, group_starts) / np.maximum(opinion_counts, 1)
    review_scores = np.nan_to_num(reviews.sentiment_predictions.score[review])
    ratings += REVIEW_SCORE_WEIGHT * review_scores * (1 - np.abs(ratings)) ** 2
    rated_rows = np.flatnonzero(criterion < predicted_ratings.shape[1])
    ratings[rated_rows] = predicted_ratings[review[rated_rows], criterion[rated_rows]]
    max_scores = np.maximum.reduceat(clauses.score, group_starts)
    min_scores = np.minimum.reduceat(clauses.score, group_starts)
    return Mentions(
        review=review,
        criterion=criterion,
        rating=ratings.astype(np.float32),
        clause_score=np.where(max_scores >= -min_scores, max_scores, min_scores),
    )
