"""The `paper` criteria model: one linear SVR per criterion, on words and selected word pairs."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from inkstar.criteria.mentions import ParsedReviews
from inkstar.criteria.model import CriteriaConfig, KeywordCriteriaModel, RegressionTrainingData
from inkstar.criteria.svr.features import Vocabulary, select_features, tag_reviews, tag_reviews_in_chunks
from inkstar.criteria.svr.predictors import compute_neutral_stars, fit_svr
from inkstar.data.corpus import Documents
from inkstar.errors import SetupError
from inkstar.numeric.arrays import Arrays, Floats, pack_json, unpack_json
from inkstar.parallel.chunks import ChunkMap
from inkstar.text.language import is_japanese
from inkstar.text.pos_tagging import MISSING_TAGGER, has_japanese_tagger

# A corpus that reaches both thresholds requires the Japanese tagger.
MIN_JAPANESE_REVIEWS = 10
MIN_JAPANESE_FRACTION = 0.2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SvrConfig(CriteriaConfig):
    max_pair_distance: int = 4
    max_variance: float = 0.5  # of the ratings of the reviews that contain a pair, in stars squared
    max_features: int = 150_000
    max_coefficients: int = 3_000_000  # over all criteria


def check_japanese_tagger(documents: Documents) -> bool:
    """Return whether `documents` require the Japanese tagger.

    Raises:
        SetupError: They require it, and it is not installed. A few Japanese reviews only log a warning.
    """
    reviews = zip(documents.text, documents.pros, documents.cons, strict=True)
    japanese_count = sum(is_japanese("".join(fields)) for fields in reviews)
    requires_tagger = japanese_count >= max(MIN_JAPANESE_REVIEWS, MIN_JAPANESE_FRACTION * len(documents))
    if japanese_count and not has_japanese_tagger():
        if requires_tagger:
            raise SetupError(MISSING_TAGGER)
        logger.warning("The text of %d Japanese reviews was ignored. %s", japanese_count, MISSING_TAGGER)
    return requires_tagger


@dataclass(frozen=True)
class SvrRegressor:
    """The SVRs are fitted in stars, and stored rescaled so that they predict normalized ratings."""

    vocabulary: Vocabulary
    coefficients: Floats  # shape (features, criteria)
    intercepts: Floats  # shape (criteria,)
    requires_japanese_tagger: bool

    @classmethod
    def fit(cls, training_data: RegressionTrainingData, config: SvrConfig, chunk_map: ChunkMap) -> Self:
        scale = training_data.scale
        criterion_count = training_data.targets.shape[1]
        requires_japanese_tagger = check_japanese_tagger(training_data.documents)
        reviews = tag_reviews_in_chunks(training_data.documents, chunk_map)
        max_features = min(config.max_features, config.max_coefficients // criterion_count)
        vocabulary = Vocabulary.from_reviews(reviews, config.max_pair_distance, max_features)
        counts = vocabulary.count_features(reviews)
        neutral_stars = compute_neutral_stars(scale)
        coefficients = np.zeros((len(vocabulary.features), criterion_count), np.float32)
        intercepts = np.zeros(criterion_count, np.float32)
        for criterion, targets in enumerate(training_data.targets.T):
            rows = np.flatnonzero(~np.isnan(targets))
            stars = scale.denormalize_rating(targets[rows].astype(float)).round(4)
            columns = select_features(counts[rows], stars, vocabulary, neutral_stars, config.max_variance)
            star_coefficients, star_intercept = fit_svr(counts[rows][:, columns], stars)
            coefficients[columns, criterion] = star_coefficients * 2 / (scale.high - scale.low)
            intercepts[criterion] = scale.normalize_rating(star_intercept)
        return cls(
            vocabulary=vocabulary,
            coefficients=coefficients,
            intercepts=intercepts,
            requires_japanese_tagger=requires_japanese_tagger,
        )

    def predict(self, reviews: ParsedReviews) -> Floats:
        counts = self.vocabulary.count_features(tag_reviews(reviews.documents))
        ratings: Floats = counts.astype(np.float32) @ self.coefficients + self.intercepts
        return ratings

    def to_arrays(self) -> Arrays:
        metadata = [self.vocabulary.features, self.vocabulary.max_pair_distance, self.requires_japanese_tagger]
        return {"metadata": pack_json(metadata), "coefficients": self.coefficients, "intercepts": self.intercepts}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        features, max_pair_distance, requires_japanese_tagger = unpack_json(arrays["metadata"])
        if requires_japanese_tagger and not has_japanese_tagger():
            raise SetupError(MISSING_TAGGER)
        return cls(
            vocabulary=Vocabulary(features=features, max_pair_distance=max_pair_distance),
            coefficients=arrays["coefficients"],
            intercepts=arrays["intercepts"],
            requires_japanese_tagger=requires_japanese_tagger,
        )


class SvrCriteriaModel(KeywordCriteriaModel):
    regressor_type = SvrRegressor
    default_config = SvrConfig()
