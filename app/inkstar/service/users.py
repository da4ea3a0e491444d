"""User profiles, similar users and erasure."""

from collections import defaultdict

import numpy as np
from sqlalchemy import Connection

from inkstar.data.interactions import Interactions
from inkstar.data.records import ANONYMOUS_USER_PREFIX
from inkstar.errors import NotFoundError
from inkstar.numeric.arrays import Floats
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.runtime.context import Runtime
from inkstar.runtime.model_cache import ModelCache
from inkstar.schemas.users import CategoryStats, RatedItem, SimilarUser, SimilarUsersResponse, UserProfileResponse
from inkstar.service.statistics import (
    compute_criterion_stats,
    compute_mean_rating,
    count_polarities,
    format_rating,
    round_values,
)
from inkstar.store.erasures import erase_user_data
from inkstar.store.state import begin_write
from inkstar.store.users import User, find_user, find_visible_user_ids

MAX_PROFILE_ITEMS = 10
MAX_PROFILE_CATEGORIES = 20
# Some neighbours may be anonymous, or have been erased or hidden since the snapshot.
EXTRA_NEIGHBOUR_COUNT = 50


def get_user_profile(runtime: Runtime, user_id: str) -> UserProfileResponse:
    with runtime.begin_read() as context:
        user = _get_user(context.connection, user_id)
        review_index = context.read_user_index(user.key)
    cache = context.cache
    interactions = review_index.interactions
    ratings = compute_effective_ratings(interactions, cache.snapshot.metadata.rating_source)
    latest_ratings = {
        int(interactions.items[row]): float(ratings[row])
        for row in np.argsort(interactions.times, kind="stable")
        if not np.isnan(ratings[row])
    }
    return {
        "user_id": user_id,
        "hidden": user.hidden,
        "model_version": cache.snapshot.metadata.version,
        "reviews": len(ratings),
        "stars": compute_mean_rating(ratings, cache.data_settings.rating_scale),
        "polarities": count_polarities(interactions.polarity),
        "liked": _list_extreme_items(cache, latest_ratings, sign=1),
        "disliked": _list_extreme_items(cache, latest_ratings, sign=-1),
        "categories": _compute_category_stats(cache, interactions, ratings),
        "criteria": compute_criterion_stats(cache, review_index),
    }


def find_similar_users(runtime: Runtime, user_id: str, count: int) -> SimilarUsersResponse:
    with runtime.begin_read() as context:
        user_key = _get_user(context.connection, user_id).key
        snapshot = context.cache.snapshot
        _, history = context.read_history(user_key)
        events = context.read_events(user_key).to_events(context.cache.event_types)
        keys, similarities = snapshot.recommender.find_similar_users(
            history, user_key, count + EXTRA_NEIGHBOUR_COUNT, events
        )
        visible_ids = find_visible_user_ids(context.connection, keys.tolist())
    neighbours: list[SimilarUser] = [
        {"user_id": visible_ids[key], "score": score}
        for key, score in zip(keys.tolist(), round_values(similarities, 6), strict=True)
        if key in visible_ids and not visible_ids[key].startswith(ANONYMOUS_USER_PREFIX)
    ]
    return {"user_id": user_id, "model_version": snapshot.metadata.version, "users": neighbours[:count]}


def erase_user(runtime: Runtime, user_id: str) -> None:
    with begin_write(runtime.database) as transaction:
        erase_user_data(transaction, _get_user(transaction.connection, user_id))


def _get_user(connection: Connection, user_id: str) -> User:
    if user := find_user(connection, user_id):
        return user
    raise NotFoundError.from_id("user", user_id)


def _list_extreme_items(cache: ModelCache, ratings_by_item: dict[int, float], sign: int) -> list[RatedItem]:
    """Return the items whose normalized rating has the given `sign`, by descending magnitude."""
    keys = [key for key, rating in ratings_by_item.items() if rating * sign > 0]
    keys.sort(key=lambda key: -abs(ratings_by_item[key]))
    return [
        {
            "item_id": cache.catalogue.ids[key],
            "title": cache.catalogue.titles[key] or None,
            "stars": format_rating(ratings_by_item[key], cache.data_settings.rating_scale),
        }
        for key in keys[:MAX_PROFILE_ITEMS]
    ]


def _compute_category_stats(cache: ModelCache, interactions: Interactions, ratings: Floats) -> dict[str, CategoryStats]:
    """`ratings` has one normalized rating, or NaN, per row of `interactions`."""
    rows_by_category = defaultdict(list)
    for row, item_key in enumerate(interactions.items.tolist()):
        for category in cache.catalogue.categories[item_key]:
            rows_by_category[category].append(row)
    most_frequent = sorted(rows_by_category.items(), key=lambda entry: -len(entry[1]))[:MAX_PROFILE_CATEGORIES]
    return {
        category: {"reviews": len(rows), "stars": compute_mean_rating(ratings[rows], cache.data_settings.rating_scale)}
        for category, rows in most_frequent
    }
