"""The history of imports, the keys that each allocated, and the queries that compare a file with stored reviews."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import orjson
from sqlalchemy import Column, ColumnElement, Connection, delete, exists, func, insert, null, select, update

from inkstar.data.records import get_current_microseconds
from inkstar.store.database import insert_rows
from inkstar.store.state import DatabaseState, WriteTransaction
from inkstar.store.statements import build_in_clause
from inkstar.store.tables import events, import_ranges, imports, items, reviews, users

ImportStatus = Literal["incomplete", "completed", "undoing", "undone"]
RecordType = Literal["reviews", "events", "items", "users"]
SCAN_PAGE_ROWS = 10_000


class ImportRow(NamedTuple):
    id: int
    file_name: str | None
    kind: Any
    status: ImportStatus
    created_at: int
    row_count: int
    bad_row_count: int
    counts: dict[str, Any]  # record type to its UpsertCounts, as a dict
    criteria: list[str]  # the names of the criteria that the import declared
    undone_at: int | None


class KeyRange(NamedTuple):
    """The keys from `start_key` to before `end_key`, which one transaction of an import allocated.

    `change_sequence` is that of the catalogue at the end of the transaction.
    """

    record_type: RecordType
    start_key: int
    end_key: int
    change_sequence: int


class ReviewIdentity(NamedTuple):
    key: int
    id: str
    user_id: str
    item_id: str
    created_at: int
    text: str | None  # None where the query does not need it


def insert_import(
    transaction: WriteTransaction, file_name: str | None, kind: str, row_count: int, bad_row_count: int
) -> int:
    """Return the new import's id. The transaction holds the state row's lock, so ids do not collide."""
    import_id = (transaction.connection.scalar(select(func.max(imports.c.id))) or 0) + 1
    statement = insert(imports).values(
        id=import_id,
        file_name=file_name,
        kind=kind,
        status="incomplete",
        created_at=get_current_microseconds(),
        row_count=row_count,
        bad_row_count=bad_row_count,
        counts="{}",
    )
    transaction.connection.execute(statement)
    return import_id


def update_import(transaction: WriteTransaction, import_id: int, expected_status: ImportStatus, **values: Any) -> bool:
    """Set the columns in `values`, if the import has `expected_status`. Return whether it had."""
    for name in {"counts", "criteria"} & values.keys():
        values[name] = orjson.dumps(values[name]).decode()
    statement = update(imports).where(imports.c.id == import_id, imports.c.status == expected_status).values(values)
    return transaction.connection.execute(statement).rowcount == 1


def find_import(connection: Connection, import_id: int) -> ImportRow | None:
    return next(iter(_select_imports(connection, imports.c.id == import_id, 1)), None)


def list_imports(connection: Connection, before_id: int | None, limit: int) -> list[ImportRow]:
    """Return the newest imports whose id is below `before_id`."""
    return _select_imports(connection, imports.c.id > 0 if before_id is None else imports.c.id < before_id, limit)


def _select_imports(connection: Connection, condition: ColumnElement[bool], limit: int) -> list[ImportRow]:
    rows = connection.execute(select(imports).where(condition).order_by(imports.c.id.desc()).limit(limit)).mappings()
    return [
        ImportRow(**{**row, "counts": orjson.loads(row["counts"]), "criteria": orjson.loads(row["criteria"] or "[]")})
        for row in rows
    ]


def get_next_keys(state: DatabaseState) -> dict[RecordType, int]:
    return {
        "reviews": state.next_review,
        "events": state.next_event,
        "items": state.next_item,
        "users": state.next_user,
    }


def insert_key_ranges(transaction: WriteTransaction, import_id: int, start_keys: dict[RecordType, int]) -> None:
    """Record the keys that `transaction` allocated since `get_next_keys` returned `start_keys`."""
    rows = [
        (import_id, record_type, start_keys[record_type], end_key, transaction.state.items_changed)
        for record_type, end_key in get_next_keys(transaction.state).items()
        if end_key > start_keys[record_type]
    ]
    insert_rows(transaction.connection, import_ranges, rows)


def list_key_ranges(connection: Connection, import_id: int) -> list[KeyRange]:
    columns = [import_ranges.c[name] for name in KeyRange._fields]
    query = select(*columns).where(import_ranges.c.import_id == import_id).order_by(import_ranges.c.start_key)
    return list(map(KeyRange._make, connection.execute(query)))


def delete_key_ranges(transaction: WriteTransaction, import_id: int) -> None:
    transaction.connection.execute(delete(import_ranges).where(import_ranges.c.import_id == import_id))


def build_range_clause(column: Column[Any], key_range: KeyRange) -> ColumnElement[bool]:
    return (column >= key_range.start_key) & (column < key_range.end_key)


def find_unused_item_keys(connection: Connection, key_range: KeyRange, max_change_sequence: int) -> list[int]:
    """Return the items in `key_range` without reviews or events that did not change after `max_change_sequence`."""
    query = select(items.c.key).where(
        build_range_clause(items.c.key, key_range),
        items.c.id.is_not(None),
        items.c.changed <= max_change_sequence,
        ~exists().where(reviews.c.item_key == items.c.key),
        ~exists().where(events.c.item_key == items.c.key),
    )
    return list(connection.scalars(query))


def delete_unused_users(transaction: WriteTransaction, key_range: KeyRange, *, include_hidden: bool) -> int:
    """Delete the users in `key_range` that have no reviews or events, and return their number."""
    statement = delete(users).where(
        build_range_clause(users.c.key, key_range),
        ~exists().where(reviews.c.user_key == users.c.key),
        ~exists().where(events.c.user_key == users.c.key),
    )
    return transaction.connection.execute(statement if include_hidden else statement.where(~users.c.hidden)).rowcount


def has_reviews(connection: Connection) -> bool:
    return connection.execute(select(reviews.c.key).limit(1)).first() is not None


def count_stored_reviews(connection: Connection, review_ids: Iterable[str]) -> int:
    return connection.scalar(select(func.count()).where(build_in_clause(connection, reviews.c.id, review_ids))) or 0


def find_stored_review_ids(connection: Connection, review_ids: Iterable[str]) -> set[str]:
    return set(connection.scalars(select(reviews.c.id).where(build_in_clause(connection, reviews.c.id, review_ids))))


def find_review_owners(connection: Connection, review_ids: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return the user id and the item id of each of `review_ids` that is stored."""
    query = select(reviews.c.id, users.c.id, items.c.id).select_from(reviews.join(users).join(items))
    rows = connection.execute(query.where(build_in_clause(connection, reviews.c.id, review_ids))).all()
    return {review_id: (user_id, item_id) for review_id, user_id, item_id in rows}


def iter_user_ids_with_prefix(connection: Connection, prefix: str) -> Iterator[list[str]]:
    """Yield pages of the user ids that start with `prefix`."""
    last_id = prefix
    while True:
        query = select(users.c.id).where(users.c.id > last_id, users.c.id < prefix + "\U0010ffff")
        page = list(connection.scalars(query.order_by(users.c.id).limit(SCAN_PAGE_ROWS)))
        if not page:
            return
        yield page
        last_id = page[-1]


def find_review_identities(
    connection: Connection, user_ids: Iterable[str], *, with_text: bool, id_length: int | None
) -> list[ReviewIdentity]:
    """Return the reviews of `user_ids`; with `id_length`, only those whose id has that length."""
    text = reviews.c.text if with_text else null()
    query = select(reviews.c.key, reviews.c.id, users.c.id, items.c.id, reviews.c.created_at, text)
    query = query.select_from(reviews.join(users).join(items)).where(build_in_clause(connection, users.c.id, user_ids))
    if id_length is not None:
        query = query.where(func.length(reviews.c.id) == id_length)
    return list(map(ReviewIdentity._make, connection.execute(query)))
