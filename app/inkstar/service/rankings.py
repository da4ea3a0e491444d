"""Non-personalized rankings: top rated, trending and newest."""

import numpy as np

from inkstar.data.items import PUBLISHED_AT_FIELD
from inkstar.data.recommendation_ids import encode_recommendation_id
from inkstar.data.records import get_current_microseconds
from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.numeric.statistics import compute_damped_means
from inkstar.recommend.base import Ranking
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.runtime.attribute_index import build_key_mask
from inkstar.runtime.context import Runtime
from inkstar.runtime.model_cache import ModelCache
from inkstar.schemas.recommendations import RankingName, RankingParams, RankingResponse
from inkstar.service.histories import exclude_seen_items, read_history
from inkstar.service.recommendations import build_allowed_mask, format_ranking

# The number of pseudo-ratings, at the global mean, that are added to each item.
TOP_RATED_DAMPING = 10

type ItemOrder = tuple[Ints, Floats]  # item keys, best first, and their scores


def get_ranking(runtime: Runtime, name: RankingName, params: RankingParams) -> RankingResponse:
    with runtime.begin_read() as context:
        history = read_history(context, params.user_id, params.exclude_seen)
    cache = context.cache
    allowed = build_allowed_mask(cache, params)
    exclude_seen_items(allowed, cache, history, params.exclude_seen)
    if name == "newest":
        order = _get_newest_order(cache, allowed)
    else:
        if name not in cache.item_orders:
            cache.item_orders[name] = _sort_by_rating(cache) if name == "top_rated" else _sort_by_trend(cache)
        order = cache.item_orders[name]
    keys, scores = _select_items(order, allowed, params.offset + params.n, -1 if name == "top_rated" else 0)
    if name == "top_rated":
        scores = cache.data_settings.rating_scale.denormalize_rating(scores)
    ranking = Ranking(
        items=keys,
        scores=scores,
        predicted_ratings=cache.snapshot.recommender.predict_ratings(history.reviews, keys),
        is_personal=np.zeros(len(keys), bool),
    )
    model_version = cache.snapshot.metadata.version
    return {
        "user_id": params.user_id,
        "method": name,
        "model_version": model_version,
        "recommendation_id": encode_recommendation_id(name, params.variant, model_version),
        "items": format_ranking(cache, ranking, params.offset),
    }


def _select_items(order: ItemOrder, allowed: Bools, count: int, default_score: float) -> ItemOrder:
    """Return the first `count` allowed items. Items that are not in `order` follow, most recently added first."""
    keys, scores = order
    positions = np.flatnonzero(allowed[keys])[:count]
    keys = keys[positions]
    scores = scores[positions]
    if len(keys) == count:
        return keys, scores
    other_keys = np.flatnonzero(allowed & ~build_key_mask(keys, len(allowed)))[::-1][: count - len(keys)]
    return np.concatenate([keys, other_keys]), np.concatenate([scores, np.full(len(other_keys), default_score)])


def _sort_by_rating(cache: ModelCache) -> ItemOrder:
    """Order the rated items by the damped mean of each user's latest rating, as a normalized rating."""
    reviews = cache.snapshot.review_index.interactions
    ratings = compute_effective_ratings(reviews, cache.snapshot.metadata.rating_source)
    rows = np.flatnonzero(~np.isnan(ratings))
    if not len(rows):
        return rows, ratings[rows]
    pairs = (reviews.users[rows].astype(np.int64) << 32) + reviews.items[rows]
    order = np.lexsort((reviews.times[rows], pairs))
    is_latest = np.append(np.diff(pairs[order]) != 0, True)
    rows = rows[order[is_latest]]
    counts = np.bincount(reviews.items[rows])
    sums = np.bincount(reviews.items[rows], weights=ratings[rows])
    means = compute_damped_means(sums, counts, TOP_RATED_DAMPING, prior_mean=sums.sum() / len(rows))
    keys = np.lexsort((-counts, -means))
    keys = keys[counts[keys] > 0]
    return keys, means[keys]


def _sort_by_trend(cache: ModelCache) -> ItemOrder:
    scores = cache.snapshot.recommender.get_trend_scores()
    keys = np.argsort(-scores, kind="stable")
    return keys, scores[keys]


def _get_newest_order(cache: ModelCache, allowed: Bools) -> ItemOrder:
    """Order the dated items, with Unix seconds as scores, and clear in `allowed` those that are not yet published."""
    keys, times = cache.catalogue.attribute_index.get_column(PUBLISHED_AT_FIELD).descending_entries
    is_indexed = keys < len(allowed)  # the catalogue may have grown since `allowed` was built
    allowed[keys[is_indexed & (times > get_current_microseconds())]] = False
    return keys[is_indexed], times[is_indexed] / 10**6
