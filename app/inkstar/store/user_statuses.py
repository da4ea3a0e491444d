"""The queries of the recommendation fast path, each of which serves several users at once."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, case, exists, func, or_, select

from inkstar.data.events import IMPRESSION_TYPE_KEY, EventColumns
from inkstar.store.tables import events, reviews, snapshots, state, tombstones, users
from inkstar.store.users import CacheVersion


class UserStatus(NamedTuple):
    """A user's row and the state row, relative to one snapshot."""

    cache_version: CacheVersion
    is_published: bool  # whether the snapshot is still published; otherwise its tombstones may have been pruned
    key: int | None = None  # None for an unknown user
    is_hidden: bool = False
    event_sequence: int = 0
    has_newer_reviews: bool = False  # whether a review was added, changed or deleted after the snapshot


# `+ 0` disables the index on `changed`, through which Postgres would read every new row during an import.
_HAS_NEWER_REVIEWS = or_(
    *(
        select(func.max(table.c.changed + 0)).where(table.c.user_key == users.c.key).scalar_subquery()
        > bindparam("change_sequence")
        for table in (reviews, tombstones)
    )
)
_USER_COLUMNS = (
    users.c.id,
    users.c.key,
    users.c.hidden,
    users.c.event_sequence,
    # Unlike AND, CASE guarantees that the subqueries do not run while nothing is newer than the snapshot.
    case((state.c.counter > bindparam("change_sequence"), _HAS_NEWER_REVIEWS)),
)
_SELECT_STATUSES = select(
    *_USER_COLUMNS,
    exists().where(snapshots.c.counter <= bindparam("change_sequence")),
    *(state.c[name] for name in CacheVersion._fields),
).select_from(state.outerjoin(users, users.c.id.in_(bindparam("user_ids", expanding=True))))
_SELECT_EVENTS = (
    select(events.c.user_key, events.c.item_key, events.c.type_key, events.c.created_at)
    .where(events.c.user_key.in_(bindparam("user_keys", expanding=True)), events.c.type_key > IMPRESSION_TYPE_KEY)
    .order_by(events.c.user_key)
    .limit(bindparam("row_limit"))
)


def read_user_statuses(connection: Connection, user_ids: list[str], change_sequence: int) -> list[UserStatus]:
    """Return the status of each of `user_ids` relative to the snapshot at `change_sequence`."""
    rows = connection.execute(_SELECT_STATUSES, {"user_ids": user_ids, "change_sequence": change_sequence}).all()
    is_published, *version_fields = rows[0][len(_USER_COLUMNS) :]
    cache_version = CacheVersion(*version_fields)
    statuses = {
        user_id: UserStatus(cache_version, is_published, key, is_hidden, event_sequence, bool(has_newer_reviews))
        for user_id, key, is_hidden, event_sequence, has_newer_reviews, *_ in rows
    }
    unknown_status = UserStatus(cache_version, is_published)
    return [statuses.get(user_id, unknown_status) for user_id in user_ids]


def read_complete_events(connection: Connection, user_keys: list[int], row_limit: int) -> dict[int, EventColumns]:
    """Return all events except impressions by user key. A user whose events do not fit in `row_limit` is omitted."""
    rows = connection.execute(_SELECT_EVENTS, {"user_keys": user_keys, "row_limit": row_limit}).all()
    if len(rows) == row_limit:
        user_keys = [key for key in user_keys if key < rows[-1].user_key]
    row_users, items, types, microseconds = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 4).T
    columns = (row_users.astype(np.int32), items.astype(np.int32), types.astype(np.int16), microseconds // 10**6)
    starts = row_users.searchsorted(user_keys, "left").tolist()
    stops = row_users.searchsorted(user_keys, "right").tolist()
    return {
        key: EventColumns(*[column[start:stop] for column in columns])
        for key, start, stop in zip(user_keys, starts, stops, strict=True)
    }
