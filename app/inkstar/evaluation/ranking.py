"""Ranking evaluation on a temporal split: train on the reviews before one date, and test on the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from inkstar.data.corpus import Corpus
from inkstar.data.scale import Scale
from inkstar.errors import InvalidInputError
from inkstar.evaluation.holdout import Holdout
from inkstar.evaluation.metrics import RankingMetrics, estimate_ratio, estimate_rmse
from inkstar.evaluation.tables import Cell, Table
from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.parallel.chunks import ChunkMap
from inkstar.pipeline.presets import Preset
from inkstar.recommend.base import Method, RatingSource
from inkstar.recommend.exposure import compute_overlap
from inkstar.recommend.item_priors import compute_item_means
from inkstar.recommend.ratings import average_ratings
from inkstar.sentiment.base import is_item_review

METHODS: tuple[Method, ...] = ("auto", "user", "item")
BASELINE = "popularity"


@dataclass(frozen=True, slots=True)
class RankingEvaluationConfig:
    test_fraction: float = 0.2  # of the reviews, when no split date is given
    min_training_reviews: int = 2  # per test user
    min_test_users: int = 5
    max_test_users: int = 5000


DEFAULT_CONFIG = RankingEvaluationConfig()


def split_by_date(
    times: Ints, split_at: int | None, config: RankingEvaluationConfig = DEFAULT_CONFIG
) -> tuple[int, Bools]:
    """Return the split time, and a mask of the reviews at or after it.

    Args:
        times: Unix time of each review in seconds, shape (reviews,).
        split_at: Unix time in seconds. None selects the time whose test set is nearest to `config.test_fraction`.
    """
    unique_times, review_counts = np.unique(times, return_counts=True)
    if len(unique_times) < 2:
        raise InvalidInputError("the reviews cannot be split by date, since no two dates differ: set created_at")
    if split_at is None:
        test_fractions = 1 - review_counts.cumsum()[:-1] / len(times)
        split_at = int(unique_times[1 + np.abs(test_fractions - config.test_fraction).argmin()])
    first_time, last_time = unique_times[[0, -1]].tolist()
    if not first_time < split_at <= last_time:
        raise InvalidInputError(
            "the split date leaves the training set or the test set empty: "
            f"choose a date after {_format_time(first_time)} and no later than {_format_time(last_time)}"
        )
    return split_at, times >= split_at


def select_test_users(holdout: Holdout, config: RankingEvaluationConfig = DEFAULT_CONFIG) -> Ints:
    """Return the users with enough training reviews and a test review, sampled down to `config.max_test_users`."""
    interactions = holdout.training_data.interactions
    review_counts = np.bincount(interactions.users[is_item_review(interactions.reason)])
    users_with_history = np.flatnonzero(review_counts >= config.min_training_reviews)
    users = np.intersect1d(users_with_history, holdout.ground_truth.entries.users)
    return np.sort(np.random.default_rng(0).permutation(users)[: config.max_test_users])


def run_ranking_evaluation(
    corpus: Corpus,
    preset: Preset,
    *,
    rating_scale: Scale,
    source: RatingSource,
    custom_lexicon: Mapping[str, float] | None,
    count: int = 10,
    split_at: int | None = None,
    chunk_map: ChunkMap,
    config: RankingEvaluationConfig = DEFAULT_CONFIG,
) -> list[Table]:
    """Return the accuracy table and the table of secondary metrics, with a row per method and one for the baseline.

    Args:
        rating_scale: The scale on which RMSE is reported.
        source: Which ratings train the recommender, as in the RATINGS setting.
        count: Length of each recommendation list.
        split_at: See `split_by_date`.
    """
    split_at, test_mask = split_by_date(corpus.times, split_at, config)
    holdout = Holdout.from_corpus(corpus, test_mask, preset.sentiment, source, custom_lexicon, chunk_map)
    users = select_test_users(holdout, config)
    if len(users) < config.min_test_users:
        raise InvalidInputError(
            f"only {len(users)} users wrote {config.min_training_reviews} reviews before {_format_time(split_at)} and "
            f"then reviewed another known item, and {config.min_test_users} are needed: add reviews, or choose "
            "another split date"
        )
    model = preset.recommender.train(holdout.training_data, chunk_map)
    test_entries = [holdout.ground_truth.select_user(user).entries for user in users.tolist()]

    recommendations: dict[str, list[Ints]] = {}
    predicted_ratings: dict[str, list[Floats]] = {}
    for method in METHODS:
        recommendations[method] = holdout.recommend_items(model, method, users, count)
        predicted_ratings[method] = [holdout.predict_ratings(model, method, user) for user in users.tolist()]
    training_ratings = average_ratings(holdout.training_data.interactions, source)
    item_means = compute_item_means(training_ratings, len(holdout.catalogue_mask))
    recommendations[BASELINE] = holdout.recommend_popular_items(users, count)
    predicted_ratings[BASELINE] = [item_means[entries.items] for entries in test_entries]
    metrics_by_method = {
        name: RankingMetrics.from_lists(holdout.ground_truth, users, lists, count)
        for name, lists in recommendations.items()
    }

    catalogue_size = int(holdout.catalogue_mask.sum())
    accuracy_rows: list[list[Cell]] = []
    secondary_rows: list[list[Cell]] = []
    for name, metrics in metrics_by_method.items():
        accuracy_rows.append([name, *map(metrics.estimate_mean, (metrics.precision, metrics.recall, metrics.ndcg))])
        ndcg_ratio = None if name == BASELINE else estimate_ratio(metrics.ndcg, metrics_by_method[BASELINE].ndcg)
        coverage = len(np.unique(np.concatenate(recommendations[name]))) / catalogue_size
        overlap = compute_overlap(recommendations[name], count)
        errors = [
            rating_scale.denormalize_rating(predicted) - rating_scale.denormalize_rating(entries.ratings)
            for predicted, entries in zip(predicted_ratings[name], test_entries, strict=True)
        ]
        secondary_rows.append([name, ndcg_ratio, coverage, metrics.dislike_rate, estimate_rmse(errors), overlap])

    # Table names and column titles are part of the JSON output.
    accuracy_table = Table(
        name="ranking",
        title="Ranking accuracy",
        columns=["Method", f"Precision at {count}", f"Recall at {count}", f"NDCG at {count}"],
        rows=accuracy_rows,
        note=(
            f"Trained on {len(holdout.training_data.documents):,} reviews before {_format_time(split_at)}, and tested "
            f"on {len(users):,} users against all {catalogue_size:,} items. {holdout.ground_truth.description} "
            "Confidence intervals are 95%."
        ),
        plot="bar",
    )
    secondary_table = Table(
        name="ranking_character",
        title="NDCG ratio, coverage, dislike rate, RMSE and overlap",
        columns=["Method", "NDCG over popularity's", "Coverage", "Let-downs", "Star error", "Overlap"],
        rows=secondary_rows,
        note=(
            "Coverage is the fraction of the catalogue in any list. Let-downs is the dislike rate among the "
            f"recommended items that the user later reviewed. Star error is the RMSE on {rating_scale}; popularity "
            "predicts item means. Overlap is the mean fraction of a list that two users have in common."
        ),
    )
    return [accuracy_table, secondary_table]


def _format_time(unix_seconds: int) -> str:
    return f"{datetime.fromtimestamp(unix_seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
