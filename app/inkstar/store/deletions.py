"""Hashes of deleted records and erased users, which keep an import from restoring them."""

import hashlib
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, insert, select

from inkstar.data.events import EventRow
from inkstar.data.records import ReviewRow, get_current_microseconds
from inkstar.store.database import insert_rows
from inkstar.store.statements import build_in_clause
from inkstar.store.tables import deletions, erased_users


def remember_deleted(connection: Connection, record_ids: Iterable[str]) -> None:
    digests = set(map(hash_id, record_ids))
    new_digests = digests - _find_stored_digests(connection, digests)
    insert_rows(connection, deletions, [(digest,) for digest in new_digests])


def find_deleted_ids(connection: Connection, record_ids: Iterable[str]) -> set[str]:
    """Return the `record_ids` that were deleted. The iterable is not consumed if nothing was ever deleted."""
    if connection.execute(select(deletions).limit(1)).first() is None:
        return set()
    ids_by_digest = {hash_id(record_id): record_id for record_id in record_ids}
    return {ids_by_digest[digest] for digest in _find_stored_digests(connection, ids_by_digest)}


def record_erasure(connection: Connection, user_id: str) -> None:
    digest = hash_id(user_id)
    connection.execute(delete(erased_users).where(erased_users.c.digest == digest))
    connection.execute(insert(erased_users), {"digest": digest, "erased_at": get_current_microseconds()})


def find_erasure_times(connection: Connection, user_ids: Iterable[str]) -> dict[str, int]:
    """Return the time of the latest erasure, for each of `user_ids` that was ever erased."""
    if connection.execute(select(erased_users).limit(1)).first() is None:
        return {}
    ids_by_digest = {hash_id(user_id): user_id for user_id in set(user_ids)}
    query = select(erased_users).where(build_in_clause(connection, erased_users.c.digest, ids_by_digest))
    return {ids_by_digest[digest]: erased_at for digest, erased_at in connection.execute(query)}


def find_erased_rows[Row: (ReviewRow, EventRow)](
    connection: Connection, rows: Sequence[Row], import_started_at: int, *, overwrite: bool
) -> tuple[list[Row], list[Row]]:
    """Return the `rows` of erased users that an import must skip, and those that are dated after the erasure.

    An erasure after `import_started_at` excludes all of the user's rows. `overwrite` ignores an earlier one.
    """
    erasure_times = find_erasure_times(connection, (row.user_id for row in rows))
    erased_rows = []
    later_rows = []
    for row in rows if erasure_times else ():
        erased_at = erasure_times.get(row.user_id)
        if erased_at is None or (overwrite and erased_at < import_started_at):
            continue
        if erased_at < min(import_started_at, row.created_at or 0):
            later_rows.append(row)
        else:
            erased_rows.append(row)
    return erased_rows, later_rows


def hash_id(record_id: str) -> int:
    """Return a signed 64-bit hash."""
    return int.from_bytes(hashlib.blake2b(record_id.encode(), digest_size=8).digest(), signed=True)


def _find_stored_digests(connection: Connection, digests: Iterable[int]) -> set[int]:
    query = select(deletions.c.digest).where(build_in_clause(connection, deletions.c.digest, digests))
    return set(connection.scalars(query))
