"""Read events in the form in which they were posted."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select, tuple_

from inkstar.data.events import EventRow, format_generated_id, parse_generated_id
from inkstar.data.recommendation_ids import encode_recommendation_id
from inkstar.store.statements import InStatement, build_in_clause, build_tuple_in_clause
from inkstar.store.tables import event_types, events, items, users, variants

# A listing filtered by a rare type ends its page after scanning this many events.
MAX_SCANNED_EVENTS = 50_000


class EventCursor(NamedTuple):
    """An event's position in a listing, which is in descending order of these fields."""

    created_at: int
    nonce: int


class StoredEvent(NamedTuple):
    key: int
    row: EventRow


class EventScope(NamedTuple):
    """The filters of a listing."""

    user_key: int | None = None
    item_key: int | None = None
    type_key: int | None = None
    since: int | None = None
    until: int | None = None  # exclusive


SELECT_EVENTS = (
    select(
        events.c.key,
        events.c.id,
        events.c.nonce,
        users.c.id,
        items.c.id,
        event_types.c.name,
        events.c.created_at,
        variants.c.method,
        variants.c.variant,
        events.c.model_version,
    )
    .select_from(events)
    # Outer joins make `events` the driving table.
    .outerjoin(users, users.c.key == events.c.user_key)
    .outerjoin(items, items.c.key == events.c.item_key)
    .outerjoin(event_types, event_types.c.key == events.c.type_key)
    .outerjoin(variants, variants.c.key == events.c.variant_key)
)
SELECT_BY_ID = InStatement(SELECT_EVENTS, events.c.id)


def select_events(connection: Connection, condition: ColumnElement[bool]) -> list[StoredEvent]:
    return _build_events(connection.execute(SELECT_EVENTS.where(condition)).all())


def _build_events(records: Iterable[Sequence[Any]]) -> list[StoredEvent]:
    """Convert the rows of SELECT_EVENTS."""
    stored_events = []
    for record in records:
        key, event_id, nonce, user_id, item_id, type_name, created_at, method, variant, model_version = record
        row = EventRow(
            id=event_id or format_generated_id(created_at, nonce),
            user_id=user_id,
            item_id=item_id,
            type=type_name,
            created_at=created_at,
            recommendation_id=method and encode_recommendation_id(method, variant or None, model_version),
        )
        stored_events.append(StoredEvent(key, row))
    return stored_events


def find_events(connection: Connection, event_ids: Iterable[str]) -> dict[str | None, StoredEvent]:
    """Return the stored events among `event_ids`, by id."""
    event_ids = list(event_ids)
    if not event_ids:
        return {}
    # A generated id is stored as text if the event's time differs from the time in the id.
    stored_events = _build_events(SELECT_BY_ID.execute(connection, event_ids).all())
    if positions := list(filter(None, map(parse_generated_id, event_ids))):
        has_position = build_tuple_in_clause(connection, (events.c.created_at, events.c.nonce), positions)
        stored_events += select_events(connection, has_position & events.c.id.is_(None))
    return {event.row.id: event for event in stored_events}


def read_event_page(
    connection: Connection, scope: EventScope, after: EventCursor | None, limit: int
) -> tuple[list[EventRow], EventCursor | None]:
    """Return up to `limit` events that follow `after`, newest first, and the cursor of the next page."""
    conditions = _build_range_conditions(scope, after)
    next_cursor = None
    if scope.user_key is not None:
        # The user index is in time order only within a type.
        type_keys = [scope.type_key] if scope.type_key is not None else _find_type_keys(connection, scope.user_key)
        queries = [[*conditions, events.c.user_key == scope.user_key, events.c.type_key == key] for key in type_keys]
    elif scope.type_key is not None:
        times = select(events.c.created_at).where(*conditions).order_by(events.c.created_at.desc())
        oldest_time = connection.scalar(times.offset(MAX_SCANNED_EVENTS).limit(1))
        if oldest_time is not None:
            conditions.append(events.c.created_at >= oldest_time)
            next_cursor = EventCursor(created_at=oldest_time, nonce=0)
        queries = [[*conditions, events.c.type_key == scope.type_key]]
    else:
        queries = [conditions]
    newest_first = select(events.c.created_at, events.c.nonce, events.c.key).limit(limit + 1)
    newest_first = newest_first.order_by(events.c.created_at.desc(), events.c.nonce.desc())
    entries = [tuple(entry) for query in queries for entry in connection.execute(newest_first.where(*query))]
    entries.sort(reverse=True)
    if len(entries) > limit:
        next_cursor = EventCursor(*entries[limit - 1][:2])
    keys = [key for _, _, key in entries[:limit]]
    rows_by_key = dict(select_events(connection, build_in_clause(connection, events.c.key, keys)))
    return [rows_by_key[key] for key in keys], next_cursor


def _build_range_conditions(scope: EventScope, after: EventCursor | None) -> list[ColumnElement[bool]]:
    conditions = []
    if scope.item_key is not None:
        # `+ 0` selects the user index if there is a user: an item has far more events.
        item_key = events.c.item_key if scope.user_key is None else events.c.item_key + 0
        conditions.append(item_key == scope.item_key)
    if scope.since is not None:
        conditions.append(events.c.created_at >= scope.since)
    if scope.until is not None:
        conditions.append(events.c.created_at < scope.until)
    if after is not None:
        conditions.append(tuple_(events.c.created_at, events.c.nonce) < after)
    return conditions


def _find_type_keys(connection: Connection, user_key: int) -> list[int]:
    has_event = select(events.c.key).where(events.c.user_key == user_key, events.c.type_key == event_types.c.key)
    return list(connection.scalars(select(event_types.c.key).where(has_event.exists())))
