"""Connections and transactions, with the same behaviour on SQLite and Postgres."""

import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url

from inkstar.errors import SetupError, UnavailableError
from inkstar.store.permissions import create_database_file, find_unwritable_path, restrict_database_files
from inkstar.store.write_lock import WriteLock, WriteQuota

POOL_OPTIONS = {"pool_size": 8, "max_overflow": 24, "pool_timeout": 10}
SQLITE_CACHE_KIBIBYTES = 32_000
SQLITE_PRAGMAS = (
    "synchronous=FULL",  # NORMAL can lose an acknowledged commit at a power cut
    "foreign_keys=ON",
    "secure_delete=ON",
    "journal_size_limit=16777216",
    "wal_autocheckpoint=8000",
    f"cache_size=-{SQLITE_CACHE_KIBIBYTES}",
)
POSTGRES_OPTIONS = {
    "connect_timeout": "5",
    "application_name": "inkstar",
    "client_encoding": "utf8",
    "keepalives_idle": "10",
    "tcp_user_timeout": "30000",
}
# SQLSTATEs: read-only or timed out, permission denied, corrupt.
POSTGRES_OUTAGE_STATES = ("25", "42501", "XX")
POSTGRES_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")
# Only remote_apply is stronger than on.
REQUIRE_DURABLE_COMMIT = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> 'remote_apply'"
)


class Database:
    def __init__(self, url: str, lock_timeout: float = 10) -> None:
        self.url = parse_url(url)
        self._lock_timeout = lock_timeout
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.write_failed_at: float | None = None  # time.monotonic(); None once a later write commits
        self._write_lock: WriteLock | WriteQuota
        if self.is_sqlite:
            self.engine = _create_sqlite_engine(self.url, lock_timeout)
            self._write_lock = WriteLock(get_sqlite_path(self.url), lock_timeout)
            self._begin_read, self._begin_write = "BEGIN", "BEGIN IMMEDIATE"
        else:
            self.engine = _create_postgres_engine(self.url)
            self._write_lock = WriteQuota(lock_timeout)
            self._begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            # SET LOCAL, so that it applies behind PgBouncer. A suspended process loses its locks after half a minute.
            self._begin_write = (
                f"BEGIN ISOLATION LEVEL READ COMMITTED; {REQUIRE_DURABLE_COMMIT};"
                f"SET LOCAL lock_timeout = {round(lock_timeout * 1000)};"
                "SET LOCAL idle_in_transaction_session_timeout = 30000"
            )

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection outside any transaction, for single statements."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.TimeoutError:
            raise UnavailableError("every database connection is busy") from None
        except exc.DBAPIError as error:
            self._raise_if_outage(error.orig)
            raise
        except self.engine.dialect.loaded_dbapi.Error as error:  # from COPY, which bypasses SQLAlchemy
            self._raise_if_outage(error)
            raise

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """A read-only transaction with snapshot isolation."""
        with self.connect() as connection:
            connection.exec_driver_sql(self._begin_read)
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """A transaction that is durable once the block ends."""
        try:
            with self.hold_write_lock(), self.connect() as connection:
                connection.exec_driver_sql(self._begin_write)
                yield connection
                connection.commit()
        except UnavailableError:
            self.write_failed_at = time.monotonic()
            raise
        self.write_failed_at = None

    @contextmanager
    def hold_write_lock(self) -> Iterator[None]:
        try:
            with self._write_lock.acquire():
                yield
        except TimeoutError:
            raise UnavailableError(f"the database is locked: timed out after {self._lock_timeout:g} s") from None
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
            raise UnavailableError(f"the database cannot be written: {cause}") from None

    def can_extend_write(self) -> bool:
        """Return whether the caller's write transaction is known to block no other writer. Never on Postgres."""
        return isinstance(self._write_lock, WriteLock) and not self._write_lock.has_waiter()

    def close(self) -> None:
        self.engine.dispose()

    def _raise_if_outage(self, error: BaseException | None) -> None:
        driver = self.engine.dialect.loaded_dbapi
        is_outage_state = (getattr(error, "sqlstate", None) or "").startswith(POSTGRES_OUTAGE_STATES)
        is_corrupt = type(error) is sqlite3.DatabaseError
        if isinstance(error, driver.OperationalError | driver.InterfaceError) or is_outage_state or is_corrupt:
            # Later lines may quote a row.
            cause = str(error).partition("\n")[0]
            if self.is_sqlite and (path := find_unwritable_path(get_sqlite_path(self.url))):
                cause += f" (this user needs read and write permission on {path})"
            raise UnavailableError(f"the database cannot be used: {cause}") from None


def parse_url(text: str) -> URL:
    if POSTGRES_SCHEME.match(text):
        from inkstar.store.postgres_url import parse_postgres_url  # psycopg is slow to import

        return parse_postgres_url(text)
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        url = URL.create("unknown")
    if url.get_backend_name() != "sqlite":
        raise SetupError("INKSTAR_DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE")
    if url.database in (None, "", ":memory:"):
        raise SetupError("INKSTAR_DATABASE_URL must name a SQLite file, because the API and the worker share it")
    path = get_sqlite_path(url)
    if not path.parent.is_dir():
        raise SetupError(f"INKSTAR_DATABASE_URL: the directory {path.parent} does not exist")
    return url.set(drivername="sqlite", database=str(path))


def get_sqlite_path(url: URL) -> Path:
    return Path(url.database or "").expanduser().resolve()


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert `rows` with executemany or COPY. They contain the table's leading columns, in its column order."""
    if not rows:
        return
    names = table.c.keys()[: len(rows[0])]
    columns = ", ".join(f'"{name}"' for name in names)
    if connection.dialect.name == "sqlite":
        placeholders = ", ".join("?" * len(names))
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({placeholders})", list(rows))
        return
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _create_sqlite_engine(url: URL, lock_timeout: float) -> Engine:
    engine = create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, connect_args={"timeout": lock_timeout}, **POOL_OPTIONS
    )

    @event.listens_for(engine, "do_connect")
    def create_file(*_: object) -> None:
        create_database_file(get_sqlite_path(url))

    @event.listens_for(engine, "connect")
    def set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    # After the pragmas, which fail on a file that is not a database.
    @event.listens_for(engine, "connect", once=True)
    def restrict_files(*_: object) -> None:
        restrict_database_files(get_sqlite_path(url))

    return engine


def _create_postgres_engine(url: URL) -> Engine:
    return create_engine(
        url.update_query_dict({name: value for name, value in POSTGRES_OPTIONS.items() if name not in url.query}),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_pre_ping=True,
        # Prepared statements break behind older PgBouncers, and their generic plans misjudge `changed > ?`.
        connect_args={"prepare_threshold": None},
        **POOL_OPTIONS,
    )
