"""A user's current reviews and events, which are the input of a recommendation request."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkstar import limits
from inkstar.data.events import IMPRESSION_TYPE_KEY, EventColumns
from inkstar.data.interactions import Interactions
from inkstar.numeric.arrays import Bools, Ints
from inkstar.pipeline.event_index import EventIndex
from inkstar.pipeline.review_index import concatenate_rows
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.runtime.model_cache import ModelCache
from inkstar.schemas.recommendations import ExcludeSeen
from inkstar.sentiment.base import Polarity
from inkstar.store.event_columns import find_event_items, read_user_events
from inkstar.store.hidden_reviews import find_hidden_review_items
from inkstar.store.user_statuses import UserStatus, read_complete_events, read_user_statuses
from inkstar.store.users import find_user

# Bounds the query that reads several users' events. The users who do not fit are read separately.
BATCHED_EVENTS_PER_USER = 200


class UserHistory(NamedTuple):
    user_key: int | None  # None for a visitor or an unknown user
    review_keys: Ints  # of the leading rows of `reviews`; the remaining rows are a visitor's likes and dislikes
    reviews: Interactions
    events: EventIndex
    other_seen_items: Sequence[int]  # keys of the items of records that are hidden or past the read limit


class UserLookup(NamedTuple):
    """All that the fast path reads from the database for one user."""

    snapshot_sequences: tuple[int, int]  # the change and event sequences to which the other fields are relative
    status: UserStatus
    live_events: EventColumns | None  # None if the snapshot has the user's current events


def look_up_users(runtime: Runtime, user_ids: list[str]) -> list[UserLookup]:
    """Run one query for all `user_ids`, and a second one if any has events that are newer than the snapshot."""
    metadata = (runtime.cache or runtime.get_current_cache()).snapshot.metadata
    events_by_user: dict[int, EventColumns] = {}
    with runtime.database.connect() as connection:
        statuses = read_user_statuses(connection, user_ids, metadata.change_sequence)
        changed_keys = {
            status.key
            for status in statuses
            if status.key is not None and status.event_sequence > metadata.event_sequence
        }
        if changed_keys:
            row_limit = limits.MAX_EVENTS_PER_TYPE + BATCHED_EVENTS_PER_USER * len(changed_keys)
            events_by_user = read_complete_events(connection, list(changed_keys), row_limit)
        for key in changed_keys - events_by_user.keys():
            events_by_user[key] = read_user_events(connection, key)
    sequences = (metadata.change_sequence, metadata.event_sequence)
    return [
        UserLookup(sequences, status, None if status.key is None else events_by_user.get(status.key))
        for status in statuses
    ]


def get_cached_history(cache: ModelCache, lookup: UserLookup) -> UserHistory | None:
    """Return the history without a query, or None if `read_history` is required.

    Any model that is still published is accepted, so requests are served while a newer one loads.
    """
    status = lookup.status
    metadata = cache.snapshot.metadata
    if lookup.snapshot_sequences != (metadata.change_sequence, metadata.event_sequence):
        return None
    has_hidden_events = status.is_hidden and status.event_sequence > 0
    if status.has_newer_reviews or has_hidden_events:
        return None
    required_version = status.cache_version
    if status.is_published and required_version.model_version > cache.version.model_version:
        required_version = required_version._replace(model_version=cache.version.model_version)
    if not cache.version.covers(required_version):
        return None
    live_events = lookup.live_events
    if live_events is None:
        events = cache.get_user_events(status.key)
    elif _can_use_events(cache, live_events):
        # The recommender treats single and aggregated rows alike, so aggregation would only cost time.
        events = EventIndex(*live_events, counts=np.ones(len(live_events.items), np.int32))
    else:
        return None
    review_keys, reviews = cache.snapshot.review_index.get_history(status.key)
    return UserHistory(
        user_key=status.key,
        review_keys=review_keys,
        reviews=reviews,
        events=events,
        other_seen_items=() if status.key is None else cache.hidden_review_items.get(status.key, ()),
    )


def read_history(context: ReadContext, user_id: str | None, exclude_seen: ExcludeSeen) -> UserHistory:
    """Return the history of `user_id`, which is empty for None or an unknown user."""
    user = find_user(context.connection, user_id) if user_id else None
    user_key = user.key if user else None
    review_keys, reviews = context.read_history(user_key)
    events = context.read_events(user_key)
    other_seen_items = []
    if user and exclude_seen != "none":
        other_seen_items += find_hidden_review_items(context.connection, user)
        if user.hidden or events.count_events() >= limits.MAX_EVENTS_PER_TYPE:
            is_excluded = context.cache.event_types.consumed | (exclude_seen == "all")
            type_keys = set(np.flatnonzero(is_excluded).tolist()) - {IMPRESSION_TYPE_KEY}
            other_seen_items += find_event_items(context.connection, user.key, type_keys)
    return UserHistory(user_key, review_keys, reviews, events, other_seen_items)


def add_stated_preferences(history: UserHistory, liked_keys: list[int], disliked_keys: list[int]) -> UserHistory:
    """Append the items as new reviews with the highest and the lowest rating."""
    ratings = np.repeat(np.array([1, -1], np.float32), [len(liked_keys), len(disliked_keys)])
    stated_reviews = Interactions(
        users=np.full(len(ratings), history.user_key or 0, np.int32),
        items=np.array(liked_keys + disliked_keys, np.int32),
        times=np.full(len(ratings), int(time.time())),
        explicit_ratings=ratings,
        virtual_ratings=ratings,
        score=ratings,
        polarity=np.where(ratings > 0, Polarity.POSITIVE, Polarity.NEGATIVE).astype(np.int8),
        reason=np.zeros(len(ratings), np.int8),
    )
    return history._replace(reviews=concatenate_rows(history.reviews, stated_reviews))


def exclude_seen_items(allowed: Bools, cache: ModelCache, history: UserHistory, exclude_seen: ExcludeSeen) -> None:
    """Clear in `allowed` the items of `history` that `exclude_seen` selects."""
    if exclude_seen == "none":
        return
    allowed[history.reviews.items] = False
    if history.other_seen_items:
        allowed[history.other_seen_items] = False
    events = history.events
    if len(events.items):
        event_items = events.items if exclude_seen == "all" else events.items[cache.event_types.consumed[events.types]]
        allowed[event_items] = False


def _can_use_events(cache: ModelCache, events: EventColumns) -> bool:
    """The events may be truncated, or refer to an item or a type that was created after the status was read."""
    return bool(
        len(events.items) < limits.MAX_EVENTS_PER_TYPE
        and events.items.max(initial=-1) < cache.catalogue.get_item_count()
        and events.types.max(initial=-1) < len(cache.event_types.names)
    )
