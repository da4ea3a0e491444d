"""The lists of items and users, and the page of each."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from inkstar.api.dependencies import PathId, RuntimeDependency
from inkstar.dashboard.rendering import render_template
from inkstar.runtime.context import Runtime
from inkstar.schemas.events import EventListParams
from inkstar.schemas.reviews import ReviewListParams
from inkstar.service.details import ReviewDetail, find_item_titles, get_item_detail, get_review_details, get_user_detail
from inkstar.service.events import list_events
from inkstar.service.items import get_item
from inkstar.service.review_listing import list_reviews
from inkstar.service.search import PAGE_SIZE, SearchParams, search_items, search_users

router = APIRouter()
RECENT_REVIEW_COUNT = 6
EVENT_PAGE_SIZE = 15


def _list_review_details(runtime: Runtime, params: ReviewListParams) -> list[ReviewDetail]:
    return get_review_details(runtime, list_reviews(runtime, params, evidence=True)["reviews"])


@router.get("/ui/items")
def render_items(request: Request, runtime: RuntimeDependency, params: Annotated[SearchParams, Query()]) -> Response:
    result = search_items(runtime, params)
    return render_template(request, "search", kind="items", params=params, result=result, page_size=PAGE_SIZE)


@router.get("/ui/users")
def render_users(request: Request, runtime: RuntimeDependency, params: Annotated[SearchParams, Query()]) -> Response:
    result = search_users(runtime, params)
    return render_template(request, "search", kind="users", params=params, result=result, page_size=PAGE_SIZE)


@router.get("/ui/items/{item_id}")
def render_item(request: Request, runtime: RuntimeDependency, item_id: PathId) -> Response:
    return render_template(
        request,
        "item",
        item=get_item(runtime, item_id),
        detail=get_item_detail(runtime, item_id),
        reviews=_list_review_details(runtime, ReviewListParams(item_id=item_id, limit=RECENT_REVIEW_COUNT)),
    )


@router.get("/ui/users/{user_id}")
def render_user(
    request: Request, runtime: RuntimeDependency, user_id: PathId, params: Annotated[EventListParams, Query()]
) -> Response:
    event_page = list_events(runtime, params.model_copy(update={"user_id": user_id, "limit": EVENT_PAGE_SIZE}))
    return render_template(
        request,
        "user",
        user_id=user_id,
        detail=get_user_detail(runtime, user_id),
        events=event_page["events"],
        next_event_cursor=event_page["next_cursor"],
        event_cursor=params.cursor,
        item_titles=find_item_titles(runtime, [event["item_id"] for event in event_page["events"]]),
        reviews=_list_review_details(runtime, ReviewListParams(user_id=user_id, limit=RECENT_REVIEW_COUNT)),
    )
