"""Read events as arrays for the models, which ignore impressions and the events of hidden users."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

import numpy as np
from sqlalchemy import Connection, bindparam, select

from inkstar import limits
from inkstar.data.events import IMPRESSION_TYPE_KEY, EventColumns
from inkstar.store.event_types import read_event_type_keys
from inkstar.store.statements import build_in_clause
from inkstar.store.tables import events, users

PAGE_EVENTS = 100_000
PAGE_USERS = 1_000
SELECT_COLUMNS = select(events.c.user_key, events.c.item_key, events.c.type_key, events.c.created_at)
IS_TRAINING_TYPE = events.c.type_key > IMPRESSION_TYPE_KEY
SELECT_VISIBLE = SELECT_COLUMNS.join(users, users.c.key == events.c.user_key).where(~users.c.hidden)
SELECT_BY_USER = SELECT_VISIBLE.where(events.c.user_key == bindparam("user_key"))
SELECT_ALL_TYPES = SELECT_BY_USER.where(IS_TRAINING_TYPE).limit(limits.MAX_EVENTS_PER_TYPE + 1)
SELECT_NEWEST_OF_TYPE = (
    SELECT_BY_USER.where(events.c.type_key == bindparam("type_key"))
    .order_by(events.c.created_at.desc(), events.c.item_key.desc())
    .limit(limits.MAX_EVENTS_PER_TYPE)
)


def iter_event_columns(connection: Connection, key_limit: int, start_key: int = 0) -> Iterator[EventColumns]:
    """Yield the events with keys from `start_key` to before `key_limit`, in pages and in the order of arrival."""
    hidden_user_keys = connection.scalars(select(users.c.key).where(users.c.hidden)).all()
    query = SELECT_COLUMNS.where(IS_TRAINING_TYPE).order_by(events.c.key)
    for start in range(start_key, key_limit, PAGE_EVENTS):
        in_page = events.c.key.between(start, min(start + PAGE_EVENTS, key_limit) - 1)
        page = _build_columns(connection.execute(query.where(in_page)).all())
        is_visible = np.isin(page.users, hidden_user_keys, invert=True)
        yield EventColumns._make(column[is_visible] for column in page)


def iter_user_event_columns(connection: Connection, user_keys: Iterable[int]) -> Iterator[EventColumns]:
    """Yield all events of the users in pages, in no particular order. A user's events are in one page."""
    for page_keys in batched(user_keys, PAGE_USERS, strict=False):
        query = SELECT_VISIBLE.where(build_in_clause(connection, events.c.user_key, page_keys), IS_TRAINING_TYPE)
        yield _build_columns(connection.execute(query).all())


def read_user_events(connection: Connection, user_key: int) -> EventColumns:
    """Return the user's newest MAX_EVENTS_PER_TYPE events of each type, oldest first."""
    rows = list(connection.execute(SELECT_ALL_TYPES, {"user_key": user_key}))
    if len(rows) > limits.MAX_EVENTS_PER_TYPE:
        rows = []
        for type_key in sorted(set(read_event_type_keys(connection).values()) - {IMPRESSION_TYPE_KEY}):
            rows += connection.execute(SELECT_NEWEST_OF_TYPE, {"user_key": user_key, "type_key": type_key})
    rows.sort(key=lambda row: row[::-1])
    return _build_columns(rows)


def find_event_items(connection: Connection, user_key: int, type_keys: Iterable[int]) -> list[int]:
    """Return the distinct item keys of the user's events of the types `type_keys`, even if the user is hidden."""
    query = select(events.c.item_key).where(events.c.user_key == user_key, events.c.type_key.in_(list(type_keys)))
    return list(connection.scalars(query.distinct()))


def find_users_with_event_changes(connection: Connection, event_sequence: int) -> list[int]:
    """Return the keys of the users who gained or lost an event after `event_sequence`. Erased users are absent."""
    query = select(users.c.key).where(users.c.event_sequence > event_sequence)
    return list(connection.scalars(query.order_by(users.c.key)))


def _build_columns(rows: Sequence[Sequence[int]]) -> EventColumns:
    """Convert the rows of SELECT_COLUMNS."""
    values = np.fromiter(chain.from_iterable(rows), np.int64, count=4 * len(rows))
    user_keys, item_keys, type_keys, microseconds = values.reshape(-1, 4).T
    return EventColumns(
        users=user_keys.astype(np.int32),
        items=item_keys.astype(np.int32),
        types=type_keys.astype(np.int16),
        times=microseconds // 10**6,
    )
