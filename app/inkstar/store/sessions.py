"""Revoked dashboard sessions. They are in the database so that a logout applies to every process and replica."""

import hashlib

from sqlalchemy import delete, select
from sqlalchemy.dialects import postgresql, sqlite

from inkstar.data.records import get_current_microseconds
from inkstar.store.database import Database
from inkstar.store.tables import revoked_sessions

# A row outlives its session by this much, because a replica whose clock is behind still accepts the cookie.
CLOCK_SKEW_MICROSECONDS = 3600 * 1_000_000


def revoke_session(database: Database, token: str, expiry_seconds: int) -> None:
    """Record `token` as revoked until the Unix time `expiry_seconds`, and delete the rows of expired sessions."""
    insert = (sqlite if database.is_sqlite else postgresql).insert(revoked_sessions)
    row = {"digest": _compute_digest(token), "expires_at": expiry_seconds * 1_000_000}
    is_expired = revoked_sessions.c.expires_at < get_current_microseconds() - CLOCK_SKEW_MICROSECONDS
    with database.begin_write() as connection:
        connection.execute(delete(revoked_sessions).where(is_expired))
        connection.execute(insert.on_conflict_do_nothing(), row)


def is_session_revoked(database: Database, token: str) -> bool:
    query = select(revoked_sessions.c.digest).where(revoked_sessions.c.digest == _compute_digest(token))
    with database.connect() as connection:
        return connection.execute(query).first() is not None


def _compute_digest(token: str) -> int:
    return int.from_bytes(hashlib.blake2b(token.encode(), digest_size=8).digest(), signed=True)
