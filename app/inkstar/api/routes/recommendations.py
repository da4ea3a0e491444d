"""Recommendation and ranking routes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from inkstar.api.authentication import is_admin_request
from inkstar.api.dependencies import PathId, RuntimeDependency, build_json_response, get_operation_id, get_runtime
from inkstar.api.fast_route import FastRoute, QueryParser
from inkstar.errors import ForbiddenError
from inkstar.schemas.recommendations import (
    RankingParams,
    RankingResponse,
    RecommendationParams,
    RecommendationRequest,
    RecommendationResponse,
)
from inkstar.service import recommendations
from inkstar.service.rankings import get_ranking

router = APIRouter(tags=["recommendations"], generate_unique_id_function=get_operation_id)
RankingQuery = Annotated[RankingParams, Query()]
query_parser = QueryParser(RecommendationParams)


def _authorize_explanation(request: Request) -> None:
    if not is_admin_request(request.scope):
        raise ForbiddenError(
            "`explain` with a `user_id` lists that user's reviews and events, so it needs INKSTAR_API_KEY"
        )


async def get_user_recommendations(request: Request, user_id: PathId) -> Response:
    """Return a user's recommendations, best first. An unknown user gets items with the source `popular`."""
    runtime = get_runtime(request)
    params = query_parser.parse_query(request.scope["query_string"])
    if params.explain:
        _authorize_explanation(request)
    lookup = await request.app.state.user_statuses.look_up_user(user_id)
    response = recommendations.recommend_from_cache(runtime, user_id, lookup, params)
    if response is None:
        body = RecommendationRequest(user_id=user_id, **dict(params))
        response = await run_in_threadpool(recommendations.recommend_items, runtime, body)
    return build_json_response(response)


router.add_api_route(
    "/users/{user_id}/recommendations",
    get_user_recommendations,
    response_model=RecommendationResponse,
    openapi_extra=query_parser.openapi_extra,
    route_class_override=FastRoute,
)


@router.post("/recommendations", response_model=RecommendationResponse)
def recommend_items(request: Request, runtime: RuntimeDependency, body: RecommendationRequest) -> Response:
    """Return recommendations for a user, an anonymous visitor or both, or rank a list of candidates."""
    if body.explain and body.user_id is not None:
        _authorize_explanation(request)
    return build_json_response(recommendations.recommend_items(runtime, body))


@router.get("/rankings/top_rated", response_model=RankingResponse)
def get_top_rated_ranking(runtime: RuntimeDependency, params: RankingQuery) -> Response:
    """Return items by the damped mean of their explicit and virtual ratings. Unrated items come last."""
    return build_json_response(get_ranking(runtime, "top_rated", params))


@router.get("/rankings/trending", response_model=RankingResponse)
def get_trending_ranking(runtime: RuntimeDependency, params: RankingQuery) -> Response:
    """Return items by their recent positive reviews and events."""
    return build_json_response(get_ranking(runtime, "trending", params))


@router.get("/rankings/newest", response_model=RankingResponse)
def get_newest_ranking(runtime: RuntimeDependency, params: RankingQuery) -> Response:
    """Return items by `published_at`, except those with a future date. Undated items come last."""
    return build_json_response(get_ranking(runtime, "newest", params))
