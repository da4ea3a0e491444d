"""Detect storage that rejects writes, from any process, without a lock and without changing the database."""

import tempfile
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, exc

from inkstar.store.database import get_sqlite_path
from inkstar.store.permissions import find_unwritable_path

PROBE_KIBIBYTES = 256
POSTGRES_DISK_FULL = "53100"
POSTGRES_IS_READ_ONLY = "SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean"
# Postgres does not report free space. A function's result beyond work_mem spills to a temporary file in the database's
# tablespace, which needs no privilege and leaves no dead rows.
POSTGRES_PROBE = (
    "SAVEPOINT write_probe; SET LOCAL work_mem = '64kB'; SET LOCAL temp_tablespaces = '';"
    f"SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[{PROBE_KIBIBYTES}]))"
)


def find_write_problem(connection: Connection) -> str | None:
    """Return why writes fail, or None. `connection` must be in a transaction. The result contains no path or host."""
    if connection.dialect.name == "sqlite":
        return _probe_sqlite(get_sqlite_path(connection.engine.url))
    return _probe_postgres(connection)


def probe_directory(directory: Path | None, offset: int = 0) -> str | None:
    """Write to an anonymous file in `directory` (None means TMPDIR) at `offset`, and return the error text if any."""
    try:
        with tempfile.TemporaryFile(dir=directory) as file:
            file.seek(offset)
            file.write(bytes(PROBE_KIBIBYTES * 1024))
    except FileNotFoundError:  # tempfile's message lists paths
        return "no usable directory"
    except OSError as error:
        return error.strerror
    return None


def _probe_sqlite(path: Path) -> str | None:
    if find_unwritable_path(path):
        return "the database is read-only"
    # Commits append to the WAL, so a write at its size also detects a file size limit.
    wal_size = 0
    with suppress(FileNotFoundError):
        wal_size = Path(f"{path}-wal").stat().st_size
    cause = probe_directory(path.parent, wal_size)
    return cause and f"the database's disk rejects writes: {cause}"


def _probe_postgres(connection: Connection) -> str | None:
    # Managed services switch to read-only before the disk is full.
    if connection.exec_driver_sql(POSTGRES_IS_READ_ONLY).scalar():
        return "the database is read-only"
    problem = None
    try:
        connection.exec_driver_sql(POSTGRES_PROBE)
    except exc.OperationalError as error:
        if error.connection_invalidated:
            raise
        # Other errors, such as exceeding temp_file_limit, do not affect writes.
        if getattr(error.orig, "sqlstate", None) == POSTGRES_DISK_FULL:
            problem = "the database's disk rejects writes: No space left on device"
    connection.exec_driver_sql("ROLLBACK TO write_probe")
    return problem
