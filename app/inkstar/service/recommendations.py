"""Top-N recommendations. Users and anonymous visitors differ only in where their history comes from."""

from collections.abc import Iterator, Sequence

import numpy as np

from inkstar.data.recommendation_ids import encode_recommendation_id
from inkstar.data.records import ANONYMOUS_USER_PREFIX
from inkstar.numeric.arrays import Bools
from inkstar.pipeline.event_index import EventIndex
from inkstar.recommend.base import Contribution, Query, Ranking
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.runtime.model_cache import ModelCache
from inkstar.schemas.common import RankedListParams
from inkstar.schemas.recommendations import (
    RecommendationParams,
    RecommendationRequest,
    RecommendationResponse,
    RecommendedItem,
    ScoreContribution,
)
from inkstar.service.histories import (
    UserHistory,
    UserLookup,
    add_stated_preferences,
    exclude_seen_items,
    get_cached_history,
    look_up_users,
    read_history,
)
from inkstar.service.preferences import compute_preference_boost
from inkstar.service.statistics import compute_mean_rating
from inkstar.store.reviews import find_review_ids
from inkstar.store.state import read_state
from inkstar.store.users import find_visible_user_ids

USER_PAGE_SIZE = 1_000
# The fast path runs on the event loop, which a longer list would block.
MAX_FAST_PATH_ITEMS = 200


def recommend_from_cache(
    runtime: Runtime, user_id: str, lookup: UserLookup, params: RecommendationParams
) -> RecommendationResponse | None:
    """The fast path, which runs no query and never blocks. Return None if `recommend_items` is required."""
    cache = runtime.cache
    if not cache or params.explain or params.prefer or params.offset + params.n > MAX_FAST_PATH_ITEMS:
        return None
    history = get_cached_history(cache, lookup)
    if history is None:
        return None
    return _build_response(cache, user_id, params, _rank_items(cache, history, params))


def recommend_items(runtime: Runtime, request: RecommendationRequest) -> RecommendationResponse:
    with runtime.begin_read() as context:
        cache = context.cache
        history = read_history(context, request.user_id, request.exclude_seen)
        if request.liked or request.disliked:
            liked_keys = cache.catalogue.find_keys(request.liked)
            history = add_stated_preferences(history, liked_keys, cache.catalogue.find_keys(request.disliked))
        ranking = _rank_items(cache, history, request, request.candidates)
        response = _build_response(cache, request.user_id, request, ranking)
        if ranking.contributions is not None:
            _add_explanations(context, response["items"], ranking.contributions[request.offset :], history)
    return response


def recommend_for_all_users(
    runtime: Runtime, params: RecommendationParams
) -> Iterator[tuple[RecommendationResponse, float]]:
    """Yield the recommendations of each user who is neither hidden nor anonymous, with the fraction processed."""
    with runtime.database.connect() as connection:
        user_count = read_state(connection).next_user
    for start in range(0, user_count, USER_PAGE_SIZE):
        with runtime.database.connect() as connection:
            ids_by_key = find_visible_user_ids(connection, range(start, start + USER_PAGE_SIZE))
        user_ids = [
            user_id for _, user_id in sorted(ids_by_key.items()) if not user_id.startswith(ANONYMOUS_USER_PREFIX)
        ]
        for user_id, lookup in zip(user_ids, look_up_users(runtime, user_ids), strict=True):
            response = recommend_from_cache(runtime, user_id, lookup, params)
            if response is None:
                response = recommend_items(runtime, RecommendationRequest(user_id=user_id, **dict(params)))
            yield response, start / user_count


def build_allowed_mask(cache: ModelCache, params: RankedListParams, candidates: Sequence[str] | None = None) -> Bools:
    """Return a new mask of the visible items that satisfy `params` and, unless it is None, are in `candidates`."""
    allowed = cache.catalogue.get_allowed_mask(params.category, params.exclude, candidates)
    cache.catalogue.apply_filters(allowed, params.filter, cache.data_settings.timezone)
    return allowed


def format_ranking(cache: ModelCache, ranking: Ranking, offset: int) -> list[RecommendedItem]:
    """Return the response entries of the items in `ranking` from `offset` on."""
    item_ids = cache.catalogue.ids
    titles = cache.catalogue.titles
    predicted_stars = cache.data_settings.rating_scale.denormalize_rating(ranking.predicted_ratings.astype(float))
    columns = (ranking.items, ranking.scores.astype(float).round(6), predicted_stars.round(2), ranking.is_personal)
    return [
        {
            "item_id": item_ids[key],
            "title": titles[key] or None,
            "score": score,
            "predicted_stars": stars,
            "source": "personal" if is_personal else "popular",
        }
        for key, score, stars, is_personal in zip(*[column[offset:].tolist() for column in columns], strict=True)
    ]


def _rank_items(
    cache: ModelCache, history: UserHistory, params: RecommendationParams, candidates: Sequence[str] | None = None
) -> Ranking:
    allowed = build_allowed_mask(cache, params, candidates)
    exclude_seen_items(allowed, cache, history, params.exclude_seen)
    query = Query(
        history=history.reviews,
        user=history.user_key,
        allowed=allowed,
        count=params.offset + params.n,
        method=params.method,
        preference_boost=compute_preference_boost(cache, params.prefer, len(allowed)) if params.prefer else None,
        explain=params.explain,
        events=history.events.to_events(cache.event_types) if len(history.events.items) else None,
        buy_again=params.exclude_seen == "none",
        diversity=params.diversity,
    )
    return cache.snapshot.recommender.rank_items(query)


def _build_response(
    cache: ModelCache, user_id: str | None, params: RecommendationParams, ranking: Ranking
) -> RecommendationResponse:
    model_version = cache.snapshot.metadata.version
    return {
        "user_id": user_id,
        "method": params.method,
        "model_version": model_version,
        "recommendation_id": encode_recommendation_id(params.method, params.variant, model_version),
        "items": format_ranking(cache, ranking, params.offset),
    }


def _add_explanations(
    context: ReadContext, items: list[RecommendedItem], contributions: list[list[Contribution]], history: UserHistory
) -> None:
    """Set `because` in each of `items` from the corresponding entry of `contributions`."""
    cache = context.cache
    ratings = compute_effective_ratings(history.reviews, cache.snapshot.metadata.rating_source)
    cited_rows = {contribution.history_row for terms in contributions for contribution in terms}
    review_count = len(history.review_keys)
    keys_by_row = {row: int(history.review_keys[row]) for row in cited_rows if row is not None and row < review_count}
    review_ids = find_review_ids(context.connection, keys_by_row.values())

    def format_contribution(contribution: Contribution) -> ScoreContribution:
        result: ScoreContribution = {"kind": contribution.kind, "weight": round(float(contribution.weight), 6)}
        item_key = None
        if (row := contribution.history_row) is not None:
            item_key = int(history.reviews.items[row])
            result["review_id"] = review_ids.get(keys_by_row.get(row, -1))
            result["stars"] = compute_mean_rating(ratings[row : row + 1], cache.data_settings.rating_scale)
        if (row := contribution.event_row) is not None:
            item_key = int(history.events.items[row])
            result["event_type"] = _find_strongest_event_type(cache, history.events, item_key)
        if item_key is not None:
            result["item_id"] = cache.catalogue.ids[item_key]
            result["title"] = cache.catalogue.titles[item_key] or None
        if contribution.user_count is not None:
            result["users"] = int(contribution.user_count)
        return result

    for item, terms in zip(items, contributions, strict=True):
        item["because"] = [format_contribution(contribution) for contribution in terms]


def _find_strongest_event_type(cache: ModelCache, events: EventIndex, item_key: int) -> str:
    """Return the type with the largest absolute weight among the events on the item, and of those the latest."""
    rows = np.flatnonzero(events.items == item_key)
    type_keys = events.types[rows]
    order = np.lexsort((events.times[rows], np.abs(cache.event_types.weights[type_keys])))
    return cache.event_types.names[int(type_keys[order[-1]])]
