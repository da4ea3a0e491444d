"""The metrics of the dashboard's overview, from the snapshot's review index and the changes after it."""

import math
import time
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from inkstar.data.interactions import Interactions
from inkstar.data.scale import Scale
from inkstar.numeric.arrays import Bools
from inkstar.pipeline.review_index import ReviewIndex
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.runtime.backlog import read_dataset_index
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.schemas.common import CriterionStats, PolarityCounts
from inkstar.sentiment.base import Polarity
from inkstar.service.search import SearchEntry, build_item_entries, rank_items, select_named_interactions
from inkstar.service.statistics import (
    compute_criterion_stats,
    compute_group_means,
    compute_mean_rating,
    count_polarities,
)
from inkstar.service.timeline import Timeline, build_timeline, get_date_range, get_day_start, get_local_date

TOP_ITEM_COUNT = 5
# A normalized rating of at least this magnitude is positive or negative: on a scale of 1 to 5, all but 3.
MIN_POLAR_RATING = 0.25
MAX_RATING_LEVELS = 10


class Totals(NamedTuple):
    review_count: int
    rated_count: int  # of reviews with an explicit rating
    polarities: PolarityCounts
    virtual_rating: float | None
    explicit_rating: float | None


class RatingLevel(NamedTuple):
    """The virtual ratings of the reviews with one rounded explicit rating (Zhang et al. 2013, Fig. 8)."""

    explicit_rating: float
    review_count: int
    mean: float
    standard_deviation: float


class Agreement(NamedTuple):
    """Virtual against explicit ratings, on the reviews that have both."""

    review_count: int
    mean_absolute_error: float  # on RATING_SCALE
    positive_recall: float | None
    negative_recall: float | None
    levels: list[RatingLevel]


class OverviewMetrics(NamedTuple):
    first_day: date
    last_day: date
    totals: Totals
    previous_totals: Totals | None  # of the preceding period of equal length
    user_count: int
    item_count: int
    timeline: Timeline
    agreement: Agreement | None
    criteria: dict[str, CriterionStats]
    best_items: list[SearchEntry]
    worst_items: list[SearchEntry]


class Overview(NamedTuple):
    pending_change_count: int
    metrics: OverviewMetrics | None  # None if the index has no reviews


def get_overview(runtime: Runtime, day_count: int | None) -> Overview:
    """The period of `day_count` days ends at the newest review, so that an old export has data too."""
    with runtime.begin_read() as context:
        review_index, pending_change_count = read_dataset_index(context)
        metrics = _compute_metrics(context, review_index, day_count) if len(review_index.keys) else None
    return Overview(pending_change_count, metrics)


def _compute_metrics(context: ReadContext, review_index: ReviewIndex, day_count: int | None) -> OverviewMetrics:
    cache = context.cache
    times = review_index.interactions.times
    timezone = cache.data_settings.timezone
    scale = cache.data_settings.rating_scale
    first_day, last_day = get_date_range(times, timezone)
    previous_totals = None
    if day_count:
        # A review that is dated in the future must not shift the period.
        last_day = get_local_date(int(times.max(where=times <= time.time(), initial=times.min())), timezone)
        first_day = last_day - timedelta(day_count - 1)
        previous_start = get_day_start(first_day - timedelta(day_count), timezone)
        start = get_day_start(first_day, timezone)
        end = get_day_start(last_day + timedelta(1), timezone)
        previous_interactions = review_index.interactions.take((times >= previous_start) & (times < start))
        previous_totals = _compute_totals(previous_interactions, scale)
        review_index = review_index.select_reviews((times >= start) & (times < end))
    interactions = review_index.interactions
    ranking, existing_mask = rank_items(cache, interactions)
    best_keys = ranking.sort_keys("best", existing_mask & (ranking.damped_mean_offsets > 0))
    worst_keys = ranking.sort_keys("worst", existing_mask & (ranking.damped_mean_offsets < 0))
    return OverviewMetrics(
        first_day=first_day,
        last_day=last_day,
        totals=_compute_totals(interactions, scale),
        previous_totals=previous_totals,
        user_count=int(np.count_nonzero(np.bincount(select_named_interactions(context, interactions).users))),
        item_count=int(np.count_nonzero(ranking.review_counts)),
        timeline=build_timeline(interactions, first_day, last_day, cache.data_settings),
        agreement=_compute_agreement(interactions, scale),
        criteria=compute_criterion_stats(cache, review_index),
        best_items=build_item_entries(cache, ranking, best_keys[:TOP_ITEM_COUNT]),
        worst_items=build_item_entries(cache, ranking, worst_keys[:TOP_ITEM_COUNT]),
    )


def _compute_totals(interactions: Interactions, scale: Scale) -> Totals:
    explicit_ratings = compute_effective_ratings(interactions, "real")
    return Totals(
        review_count=len(explicit_ratings),
        rated_count=int(np.count_nonzero(~np.isnan(explicit_ratings))),
        polarities=count_polarities(interactions.polarity),
        virtual_rating=compute_mean_rating(interactions.virtual_ratings, scale),
        explicit_rating=compute_mean_rating(explicit_ratings, scale),
    )


def _compute_agreement(interactions: Interactions, scale: Scale) -> Agreement | None:
    rated = interactions.take(~np.isnan(interactions.explicit_ratings + interactions.virtual_ratings))
    if not len(rated.items):
        return None
    explicit_ratings = scale.denormalize_rating(rated.explicit_ratings)
    virtual_ratings = scale.denormalize_rating(rated.virtual_ratings.clip(-1, 1))
    step = 10.0 ** math.ceil(math.log10((scale.high - scale.low) / MAX_RATING_LEVELS))
    # The extra 0.001 rounds half a step up, even if float32 stores it as slightly less.
    levels, level_indices, counts = np.unique(
        np.floor(explicit_ratings / step + 0.501), return_inverse=True, return_counts=True
    )
    means = compute_group_means(level_indices, virtual_ratings, len(levels))
    variances = compute_group_means(level_indices, (virtual_ratings - means[level_indices]) ** 2, len(levels))
    return Agreement(
        review_count=len(explicit_ratings),
        mean_absolute_error=float(np.abs(explicit_ratings - virtual_ratings).mean()),
        positive_recall=_compute_recall(rated, rated.explicit_ratings >= MIN_POLAR_RATING, Polarity.POSITIVE),
        negative_recall=_compute_recall(rated, rated.explicit_ratings <= -MIN_POLAR_RATING, Polarity.NEGATIVE),
        levels=[
            RatingLevel(round(float(level) * step, 6), int(count), float(mean), math.sqrt(variance))
            for level, count, mean, variance in zip(levels, counts, means, variances, strict=True)
        ],
    )


def _compute_recall(interactions: Interactions, class_mask: Bools, expected: Polarity) -> float | None:
    return float(np.mean(interactions.polarity[class_mask] == expected)) if class_mask.any() else None
