"""The data of the dashboard's pages for one item, user or review."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from inkstar.errors import NotFoundError
from inkstar.recommend.base import Method
from inkstar.runtime.backlog import exceeds_backlog_limit
from inkstar.runtime.context import Runtime
from inkstar.schemas.items import SimilarItem, SimilarItemsParams
from inkstar.schemas.recommendations import RecommendationRequest, RecommendationResponse
from inkstar.schemas.reviews import ReviewResponse
from inkstar.schemas.summaries import ItemSummaryResponse
from inkstar.schemas.users import SimilarUser, UserProfileResponse
from inkstar.service import items, users
from inkstar.service.recommendations import recommend_items
from inkstar.service.summaries import summarize_item
from inkstar.service.timeline import Timeline, build_timeline, get_date_range
from inkstar.store.reviews import ReviewScope
from inkstar.store.search import find_changed_review_keys
from inkstar.store.users import find_user, find_user_keys, find_visible_user_ids

NEIGHBOUR_COUNT = 8
RECOMMENDATION_COUNT = 6


class ItemDetail(NamedTuple):
    summary: ItemSummaryResponse
    timeline: Timeline | None
    similar_items: list[SimilarItem]


class UserDetail(NamedTuple):
    profile: UserProfileResponse
    recommendations: list[RecommendationResponse]  # one per method
    similar_users: list[SimilarUser]


class ReviewDetail(NamedTuple):
    review: ReviewResponse
    item_title: str | None
    is_user_hidden: bool
    is_rebuild_pending: bool  # the snapshot has an earlier version of the review, such as one with a label


def get_item_detail(runtime: Runtime, item_id: str) -> ItemDetail | None:
    """Return None while the item's backlog exceeds MAX_LIVE_CHANGES."""
    with runtime.begin_read() as context:
        item_key = context.cache.catalogue.get_key(item_id)
        review_index = context.cache.snapshot.review_index.select_item(item_key)
        if exceeds_backlog_limit(context, ReviewScope(item_key=item_key), review_index):
            return None
        interactions = context.read_item_index(item_key).interactions
    data_settings = context.cache.data_settings
    timeline = None
    if len(interactions.times):
        first_day, last_day = get_date_range(interactions.times, data_settings.timezone)
        timeline = build_timeline(interactions, first_day, last_day, data_settings)
    similar_items_params = SimilarItemsParams(n=NEIGHBOUR_COUNT, explain=True)
    return ItemDetail(
        summary=summarize_item(runtime, item_id),
        timeline=timeline,
        similar_items=items.find_similar_items(runtime, item_id, similar_items_params)["items"],
    )


def get_user_detail(runtime: Runtime, user_id: str) -> UserDetail | None:
    """Return None while the user's backlog exceeds MAX_LIVE_CHANGES."""
    with runtime.begin_read() as context:
        if not (user := find_user(context.connection, user_id)):
            raise NotFoundError.from_id("user", user_id)
        review_index = context.cache.snapshot.review_index.select_user(user.key)
        if exceeds_backlog_limit(context, ReviewScope(user_key=user.key), review_index):
            return None
    requests = [
        RecommendationRequest(user_id=user_id, method=method, n=RECOMMENDATION_COUNT, explain=True)
        for method in get_args(Method)
    ]
    return UserDetail(
        profile=users.get_user_profile(runtime, user_id),
        recommendations=[recommend_items(runtime, request) for request in requests],
        similar_users=users.find_similar_users(runtime, user_id, NEIGHBOUR_COUNT)["users"],
    )


def find_item_titles(runtime: Runtime, item_ids: Sequence[str]) -> dict[str, str]:
    catalogue = runtime.get_current_cache().catalogue
    return {catalogue.ids[key]: catalogue.titles[key] for key in catalogue.find_keys(item_ids)}


def get_review_details(runtime: Runtime, reviews: Sequence[ReviewResponse]) -> list[ReviewDetail]:
    with runtime.begin_read() as context:
        snapshot = context.cache.snapshot
        user_keys = find_user_keys(context.connection, {review["user_id"] for review in reviews})
        visible_user_ids = set(find_visible_user_ids(context.connection, user_keys.values()).values())
        review_ids = [review["id"] for review in reviews]
        changed_keys = find_changed_review_keys(context.connection, review_ids, snapshot.metadata.change_sequence)
    polarity_by_key = snapshot.review_index.polarity_by_key
    outdated_ids = {
        review_id for review_id, key in changed_keys.items() if key < len(polarity_by_key) and polarity_by_key[key] >= 0
    }
    titles = find_item_titles(runtime, [review["item_id"] for review in reviews])
    return [
        ReviewDetail(
            review=review,
            item_title=titles.get(review["item_id"]),
            is_user_hidden=review["user_id"] not in visible_user_ids,
            is_rebuild_pending=review["id"] in outdated_ids,
        )
        for review in reviews
    ]
