"""The lease that lets one worker at a time rebuild. Its fencing token blocks a worker that has lost it."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import BigInteger, Connection, cast, extract, func, select, update

from inkstar.data.records import get_current_microseconds
from inkstar.errors import InkstarError
from inkstar.store.database import Database
from inkstar.store.state import WriteTransaction
from inkstar.store.tables import lease


class LeaseLostError(InkstarError):
    """Another worker has taken over."""


def is_lease_held(connection: Connection) -> bool:
    return bool(connection.execute(select(lease.c.expires_at)).scalar_one() > _read_database_time(connection))


def acquire_lease(database: Database, duration_seconds: float) -> int | None:
    """Return the fencing token, or None while another worker holds the lease."""
    with database.connect() as connection:
        if is_lease_held(connection):
            return None
    with database.begin_write() as connection:
        now = _read_database_time(connection)
        statement = update(lease).where(lease.c.expires_at <= now).returning(lease.c.fence)
        statement = statement.values(fence=lease.c.fence + 1, expires_at=now + round(duration_seconds * 1e6))
        fencing_token: int | None = connection.scalar(statement)
    return fencing_token


def renew_lease(database: Database, fencing_token: int, duration_seconds: float) -> None:
    with begin_fenced(database, fencing_token) as connection:
        connection.execute(
            update(lease).values(expires_at=_read_database_time(connection) + round(duration_seconds * 1e6))
        )


def release_lease(database: Database, fencing_token: int) -> None:
    """Release the lease, and invalidate `fencing_token` for any task that is still running."""
    with begin_fenced(database, fencing_token) as connection:
        connection.execute(update(lease).values(fence=fencing_token + 1, expires_at=0))


@contextmanager
def begin_fenced(database: Database, fencing_token: int) -> Iterator[Connection]:
    """Begin a write transaction. Raise LeaseLostError unless `fencing_token` is the current token."""
    with database.begin_write() as connection:
        check_fencing_token(connection, fencing_token, lock_row=True)
        yield connection


@contextmanager
def begin_fenced_write(database: Database, fencing_token: int) -> Iterator[WriteTransaction]:
    with begin_fenced(database, fencing_token) as connection:
        transaction = WriteTransaction(connection)
        yield transaction
        transaction.save()


def check_fencing_token(connection: Connection, fencing_token: int, *, lock_row: bool = False) -> None:
    query = select(lease.c.fence)
    if connection.scalar(query.with_for_update() if lock_row else query) != fencing_token:
        raise LeaseLostError("another worker has taken over the lease")


def _read_database_time(connection: Connection) -> int:
    """Return the database's time in microseconds, which is the same for workers on different machines."""
    if connection.dialect.name == "sqlite":
        return get_current_microseconds()
    return connection.execute(select(cast(extract("epoch", func.clock_timestamp()) * 1e6, BigInteger))).scalar_one()
