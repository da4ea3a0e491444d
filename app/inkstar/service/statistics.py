"""Counts and means over reviews, formatted for responses."""

import math
from typing import Any

import numpy as np

from inkstar.data.scale import Scale
from inkstar.numeric.arrays import Floats, Ints
from inkstar.pipeline.review_index import CriterionRatings, ReviewIndex, take_columns
from inkstar.runtime.model_cache import ModelCache
from inkstar.schemas.common import CriterionStats, PolarityCounts
from inkstar.sentiment.base import Polarity

MAX_LISTED_CRITERIA = 64  # reviews may rate thousands of distinct names


def count_polarities(polarity: Ints) -> PolarityCounts:
    unknown, positive, negative, neutral = np.bincount(polarity, minlength=len(Polarity)).tolist()
    return {"positive": positive, "negative": negative, "neutral": neutral, "unknown": unknown}


def round_values(values: Floats, digits: int) -> list[Any]:
    """Return Python floats, with None for NaN."""
    return [None if math.isnan(value) else value for value in values.astype(np.float64).round(digits).tolist()]


def format_rating(normalized_rating: float, scale: Scale) -> float:
    return round(scale.denormalize_rating(min(1.0, max(-1.0, float(normalized_rating)))), 2)


def compute_mean_rating(normalized_ratings: Floats, scale: Scale) -> float | None:
    """Return the mean on `scale`, ignoring NaN, or None if there is no rating."""
    observed = normalized_ratings[~np.isnan(normalized_ratings)]
    return format_rating(float(observed.mean(dtype=np.float64)), scale) if len(observed) else None


def select_current_criteria(cache: ModelCache, review_index: ReviewIndex) -> CriterionRatings:
    """Return the criterion ratings without the mentions of criteria that were deleted after the snapshot."""
    current_names = set(cache.models.criteria.names)
    is_current = np.array([name in current_names for name in review_index.criterion_names], bool)
    ratings = review_index.criterion_ratings
    return take_columns(ratings, ratings.is_explicit | is_current[ratings.criterion])


def compute_criterion_stats(cache: ModelCache, review_index: ReviewIndex) -> dict[str, CriterionStats]:
    """Aggregate the reviews that rate or mention each criterion. The most frequent criterion is first."""
    names = review_index.criterion_names
    ratings = select_current_criteria(cache, review_index)
    signs = ratings.compute_signs()
    review_counts = np.bincount(ratings.criterion)
    rating_sums = np.bincount(ratings.criterion, ratings.rating)
    rated_counts = np.bincount(ratings.criterion, ratings.is_explicit)
    mention_counts = np.bincount(ratings.criterion, ~np.isnan(ratings.clause_score))
    positive_counts = np.bincount(ratings.criterion, signs > 0)
    negative_counts = np.bincount(ratings.criterion, signs < 0)
    indices = sorted(np.flatnonzero(review_counts).tolist(), key=lambda index: (-review_counts[index], names[index]))
    return {
        names[index]: {
            "stars": format_rating(rating_sums[index] / review_counts[index], cache.data_settings.criteria_scale),
            "reviews": int(review_counts[index]),
            "rated": int(rated_counts[index]),
            "mentioned": int(mention_counts[index]),
            "positive": int(positive_counts[index]),
            "negative": int(negative_counts[index]),
        }
        for index in indices[:MAX_LISTED_CRITERIA]
    }


def compute_group_means(groups: Ints, values: Floats, group_count: int) -> Floats:
    """Return the mean of `values` per group, ignoring NaN, shape (group_count,). An empty group gets NaN."""
    is_observed = ~np.isnan(values)
    sums = np.bincount(groups, np.where(is_observed, values, 0), group_count)
    counts = np.bincount(groups, is_observed, group_count)
    means: Floats = np.divide(sums, counts, out=np.full(group_count, np.nan), where=counts > 0)
    return means
