"""Ranking evaluation on events: train on the events and reviews before one date, and predict the later events."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from inkstar.data.corpus import Corpus
from inkstar.data.interactions import Events, Interactions
from inkstar.errors import InvalidInputError
from inkstar.evaluation.holdout import GroundTruth, Holdout
from inkstar.evaluation.metrics import RankingMetrics, estimate_ratio
from inkstar.evaluation.ranking import BASELINE, DEFAULT_CONFIG, METHODS, RankingEvaluationConfig, split_by_date
from inkstar.evaluation.tables import Cell, Table
from inkstar.numeric.arrays import Ints
from inkstar.parallel.chunks import ChunkMap
from inkstar.pipeline.presets import Preset
from inkstar.pipeline.review_index import take_columns
from inkstar.recommend.base import Query, RatingSource


def run_event_evaluation(
    corpus: Corpus,
    events: Events,
    preset: Preset,
    *,
    source: RatingSource,
    custom_lexicon: Mapping[str, float] | None,
    count: int = 10,
    split_at: int | None = None,
    chunk_map: ChunkMap,
    config: RankingEvaluationConfig = DEFAULT_CONFIG,
) -> list[Table]:
    """Return one table, with a row per method and one for the popularity baseline.

    Args:
        corpus: The reviews, possibly none, and the catalogue.
        events: One row per event, with users and items numbered as in `corpus`.
        count: Length of each recommendation list.
        split_at: See `split_by_date`.
    """
    events = take_columns(events, events.weights != 0)
    if len(np.unique(events.times)) < 2:
        raise InvalidInputError("the events cannot be split by date, since no two dates differ: set created_at")
    events = take_columns(events, np.argsort(events.users, kind="stable"))
    split_at, test_mask = split_by_date(events.times, split_at, config)
    training_events = take_columns(events, ~test_mask)
    holdout = Holdout.from_corpus(corpus, corpus.times >= split_at, preset.sentiment, source, custom_lexicon, chunk_map)
    item_count = len(corpus.titles)
    seen_pairs = np.union1d(
        _encode_pairs(training_events, item_count), _encode_pairs(holdout.training_data.interactions, item_count)
    )
    seen_users, seen_items = np.divmod(seen_pairs, item_count)
    user_counts = np.bincount(seen_items, minlength=item_count)
    catalogue_mask = user_counts > 0

    is_new_pair = ~np.isin(_encode_pairs(events, item_count), seen_pairs)
    ground_truth = _build_ground_truth(take_columns(events, test_mask & is_new_pair & catalogue_mask[events.items]))
    users_with_history = np.flatnonzero(np.bincount(seen_users) >= config.min_training_reviews)
    users = np.intersect1d(users_with_history, ground_truth.entries.users[ground_truth.liked])
    users = np.sort(np.random.default_rng(0).permutation(users)[: config.max_test_users])
    split_time = f"{datetime.fromtimestamp(split_at, UTC):%Y-%m-%d %H:%M:%S} UTC"
    if len(users) < config.min_test_users:
        raise InvalidInputError(
            f"only {len(users)} users acted on {config.min_training_reviews} items before {split_time} and then on "
            f"another known item, and {config.min_test_users} are needed: add events, or choose another split date"
        )

    training_data = replace(
        holdout.training_data,
        events=training_events,
        titles=corpus.titles,
        categories=corpus.categories,
        descriptions=corpus.descriptions,
    )
    model = preset.recommender.train(training_data, chunk_map)
    popular_items = np.argsort(-user_counts, kind="stable")
    recommendations: dict[str, list[Ints]] = {name: [] for name in (*METHODS, BASELINE)}
    for user in users.tolist():
        history = holdout.get_history(user)
        user_events = take_columns(training_events, _get_user_rows(training_events.users, user))
        allowed = catalogue_mask.copy()
        allowed[seen_items[_get_user_rows(seen_users, user)]] = False
        for method in METHODS:
            query = Query(history, user=user, allowed=allowed.copy(), count=count, method=method, events=user_events)
            recommendations[method].append(model.rank_items(query).items)
        recommendations[BASELINE].append(popular_items[allowed[popular_items]][:count].copy())

    catalogue_size = int(catalogue_mask.sum())
    return [
        Table(
            name="event_ranking",
            title="Ranking accuracy on events",
            columns=[
                "Method",
                *(f"{metric} at {count}" for metric in ("Precision", "Recall", "NDCG")),
                "NDCG over popularity's",
                "Coverage",
            ],
            rows=_compute_metric_rows(recommendations, ground_truth, users, count, catalogue_size),
            note=(
                f"Trained on {len(training_events.users):,} events and {len(training_data.documents):,} reviews before "
                f"{split_time}, and tested on {len(users):,} users against all {catalogue_size:,} items. A hit is an "
                "item new to the user, with later events of positive weight. Confidence intervals are 95%."
            ),
        )
    ]


def _encode_pairs(rows: Events | Interactions, item_count: int) -> Ints:
    """Return one integer per row that identifies its user and item, and sorts by user."""
    codes: Ints = rows.users.astype(np.int64) * item_count + rows.items
    return codes


def _get_user_rows(sorted_users: Ints, user: int) -> slice:
    start, stop = sorted_users.searchsorted(np.array([user, user + 1], sorted_users.dtype))
    return slice(start, stop)


def _build_ground_truth(events: Events) -> GroundTruth:
    """Treat each event as the highest rating, or as the lowest if its weight is negative."""
    ratings = np.sign(events.weights)
    zeros = np.zeros(len(ratings), np.int8)
    interactions = Interactions(
        users=events.users,
        items=events.items,
        times=events.times,
        explicit_ratings=ratings,
        virtual_ratings=ratings,
        score=ratings,
        polarity=zeros,
        reason=zeros,
    )
    return GroundTruth.from_interactions(interactions)


def _compute_metric_rows(
    recommendations: dict[str, list[Ints]], ground_truth: GroundTruth, users: Ints, count: int, catalogue_size: int
) -> list[list[Cell]]:
    metrics_by_method = {
        name: RankingMetrics.from_lists(ground_truth, users, lists, count) for name, lists in recommendations.items()
    }
    return [
        [
            name,
            *map(metrics.estimate_mean, (metrics.precision, metrics.recall, metrics.ndcg)),
            None if name == BASELINE else estimate_ratio(metrics.ndcg, metrics_by_method[BASELINE].ndcg),
            len(np.unique(np.concatenate(recommendations[name]))) / catalogue_size,
        ]
        for name, metrics in metrics_by_method.items()
    ]
