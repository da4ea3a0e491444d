"""Store, list and delete events, and configure their types."""

from collections.abc import Sequence

from sqlalchemy import Connection

from inkstar.data.events import Event, EventRow, EventType, EventTypeSettings
from inkstar.data.records import from_microseconds, get_current_microseconds, to_microseconds
from inkstar.errors import NotFoundError
from inkstar.runtime.context import Runtime
from inkstar.schemas.common import BatchResponse
from inkstar.schemas.events import (
    EventListParams,
    EventListResponse,
    EventResponse,
    EventTypeListResponse,
    EventTypeResponse,
)
from inkstar.store import event_types, event_writes
from inkstar.store.events import EventCursor, EventScope, StoredEvent, find_events, read_event_page
from inkstar.store.items import find_items
from inkstar.store.state import begin_write
from inkstar.store.users import find_user


def create_events(runtime: Runtime, events: Sequence[Event]) -> BatchResponse:
    """Store all of `events` or none."""
    timezone = runtime.settings.timezone
    rows = [event.to_row(timezone) for event in events]
    with begin_write(runtime.database) as transaction:
        counts, event_ids = event_writes.upsert_events(transaction, rows)
    return {"created": counts.created, "replaced": counts.replaced, "unchanged": counts.unchanged, "ids": event_ids}


def create_concurrent_events(runtime: Runtime, events: Sequence[Event]) -> list[tuple[EventResponse, bool]]:
    """Store the events of separate requests in one transaction. Return each event, and whether it is new."""
    rows = [event.to_row(runtime.settings.timezone) for event in events]
    is_new = []
    with begin_write(runtime.database) as transaction:
        now = get_current_microseconds()
        stored_events = find_events(transaction.connection, (row.id for row in rows if row.id))
        stored_times = {event_id: event.row.created_at for event_id, event in stored_events.items()}
        for index, row in enumerate(rows):
            is_new.append(row.id not in stored_times)
            if row.created_at is None:
                rows[index] = row._replace(created_at=stored_times.get(row.id, now))
            if row.id:
                stored_times[row.id] = rows[index].created_at
        _, event_ids = event_writes.upsert_events(transaction, rows)
    responses = [_build_event_response(EventRow(name, *row[1:])) for name, row in zip(event_ids, rows, strict=True)]
    return list(zip(responses, is_new, strict=True))


def get_event(runtime: Runtime, event_id: str) -> EventResponse:
    with runtime.database.begin_read() as connection:
        return _build_event_response(_require_event(connection, event_id).row)


def delete_event(runtime: Runtime, event_id: str) -> None:
    with begin_write(runtime.database) as transaction:
        event_writes.delete_event(transaction, _require_event(transaction.connection, event_id).key)


def list_events(runtime: Runtime, params: EventListParams) -> EventListResponse:
    after = None
    if params.cursor:
        created_at, nonce = params.cursor.split("_")
        after = EventCursor(created_at=int(created_at), nonce=int(nonce, 16))
    with runtime.database.begin_read() as connection:
        scope = _resolve_scope(runtime, connection, params)
        if scope is None:
            return {"events": [], "next_cursor": None}
        rows, cursor = read_event_page(connection, scope, after, params.limit)
    return {
        "events": list(map(_build_event_response, rows)),
        "next_cursor": f"{cursor.created_at}_{cursor.nonce:016x}" if cursor else None,
    }


def list_event_types(runtime: Runtime) -> EventTypeListResponse:
    with runtime.database.connect() as connection:
        return {"event_types": list(map(_build_type_response, event_types.read_event_types(connection)))}


def configure_event_type(runtime: Runtime, name: str, settings: EventTypeSettings) -> EventTypeResponse:
    with begin_write(runtime.database) as transaction:
        return _build_type_response(event_types.configure_event_type(transaction, name, settings))


def _require_event(connection: Connection, event_id: str) -> StoredEvent:
    if event := find_events(connection, [event_id]).get(event_id):
        return event
    raise NotFoundError.from_id("event", event_id)


def _resolve_scope(runtime: Runtime, connection: Connection, params: EventListParams) -> EventScope | None:
    """Return None if the user, the item or the type does not exist."""
    user = find_user(connection, params.user_id) if params.user_id else None
    item = find_items(connection, [params.item_id]).get(params.item_id) if params.item_id else None
    type_key = event_types.read_event_type_keys(connection).get(params.type.lower()) if params.type else None
    if (params.user_id and not user) or (params.item_id and not item) or (params.type and type_key is None):
        return None
    timezone = runtime.settings.timezone
    return EventScope(
        user_key=user.key if user else None,
        item_key=item.key if item else None,
        type_key=type_key,
        since=to_microseconds(params.since, timezone) if params.since else None,
        until=to_microseconds(params.until, timezone) if params.until else None,
    )


def _build_event_response(row: EventRow) -> EventResponse:
    return {
        "id": row.id or "",
        "user_id": row.user_id,
        "item_id": row.item_id,
        "type": row.type,
        "created_at": from_microseconds(row.created_at or 0),
        "recommendation_id": row.recommendation_id,
    }


def _build_type_response(event_type: EventType) -> EventTypeResponse:
    return {"name": event_type.name, "weight": event_type.weight, "consumed": event_type.consumed}
