"""Small synthetic datasets, and a shorthand for queries."""

from typing import NamedTuple

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.data.interactions import Events, Interactions
from inkstar.parallel.chunks import serial_map
from inkstar.recommend.base import Query, RankingTrainingData
from inkstar.recommend.config import DEFAULT_CONFIG
from inkstar.recommend.hybrid import HybridRecommender
from inkstar.sentiment.base import Polarity, SkipReason

GROUP_COUNT = 4
GROUP_SIZE = 15
ITEM_COUNT = GROUP_COUNT * GROUP_SIZE
END_TIME = 10**8
QUERY_USER = 9999


class ReviewRow(NamedTuple):
    user: int
    item: int
    virtual_rating: float = np.nan
    explicit_rating: float = np.nan
    time: int = 0
    reason: SkipReason = SkipReason.NONE
    text: str = ""


class EventRow(NamedTuple):
    user: int
    item: int
    weight: float = 1.0
    time: int = 0
    event_count: int = 1


def get_column(rows, name, dtype):
    return np.array([getattr(row, name) for row in rows], dtype)


def build_interactions(rows):
    ratings = get_column(rows, "virtual_rating", np.float32)
    polarities = [Polarity.POSITIVE, Polarity.NEGATIVE, Polarity.NEUTRAL]
    return Interactions(
        users=get_column(rows, "user", np.int32),
        items=get_column(rows, "item", np.int32),
        times=get_column(rows, "time", np.int64),
        explicit_ratings=get_column(rows, "explicit_rating", np.float32),
        virtual_ratings=ratings,
        score=ratings,
        polarity=np.select([ratings > 0, ratings < 0, ratings == 0], polarities).astype(np.int8),
        reason=get_column(rows, "reason", np.int8),
    )


def build_events(rows):
    weights = get_column(rows, "weight", np.float32)
    return Events(
        users=get_column(rows, "user", np.int32),
        items=get_column(rows, "item", np.int32),
        times=get_column(rows, "time", np.int64),
        weights=weights,
        consumed=np.abs(weights) == 1,
        counts=get_column(rows, "event_count", np.int32),
    )


def build_training_data(rows, item_count=ITEM_COUNT, source="auto", titles=None, categories=None, events=(), **fields):
    return RankingTrainingData(
        interactions=build_interactions(rows),
        documents=Documents.from_texts([row.text for row in rows]),
        titles=titles or [""] * item_count,
        categories=categories or [()] * item_count,
        rating_source=source,
        events=build_events(events) if events else None,
        **fields,
    )


def train_hybrid(rows, item_count=ITEM_COUNT, config=DEFAULT_CONFIG, **fields):
    return HybridRecommender.train(build_training_data(rows, item_count, **fields), serial_map, config)


def get_ranking(
    model, history=(), count=10, method="auto", item_count=ITEM_COUNT, candidates=None, user=None, events=(), **options
):
    allowed = np.ones(item_count, bool) if candidates is None else np.isin(np.arange(item_count), candidates)
    query_events = build_events(events) if events else None
    query = Query(build_interactions(history), user, allowed, count, method, events=query_events, **options)
    return model.rank_items(query)


def build_history(items, rating=0.9):
    return [ReviewRow(QUERY_USER, item, rating, time=10 * END_TIME) for item in items]


def get_group(item):
    return item // GROUP_SIZE


def generate_taste_groups(user_count=240, group_count=GROUP_COUNT):
    """Each user likes six items of group `user % group_count`, and is lukewarm about one item of another group."""
    random = np.random.default_rng(0)
    item_count = group_count * GROUP_SIZE
    rows = []
    for user in range(user_count):
        first_item = user % group_count * GROUP_SIZE
        liked_items = first_item + random.choice(GROUP_SIZE, 6, replace=False)
        other_item = (first_item + GROUP_SIZE + random.integers(item_count - GROUP_SIZE)) % item_count
        ratings = [(item, random.uniform(0.4, 1)) for item in liked_items] + [(other_item, random.uniform(-0.6, 0.2))]
        rows += [ReviewRow(user, int(item), rating, time=int(random.integers(END_TIME))) for item, rating in ratings]
    return rows
