"""A consistent copy of the database, made while it is in use."""

import logging
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from sqlalchemy import Connection, text

from inkstar.errors import InvalidInputError, SetupError, UnavailableError
from inkstar.store.atomic_files import create_atomically
from inkstar.store.database import Database
from inkstar.store.opening import require_database
from inkstar.store.permissions import LOCK_SUFFIX, QUEUE_SUFFIX, SQLITE_SUFFIXES

logger = logging.getLogger(__name__)
PAGES_PER_STEP = 1024
COPY_CHUNK_BYTES = 4 * 2**20
# Bytes 18 and 19 of a SQLite file are 2 in WAL mode, and 1 in a file that opens without auxiliary files.
JOURNAL_MODE_OFFSET = 18
ROLLBACK_JOURNAL_MODE = b"\x01\x01"
SELECT_SCHEMA = text(
    "SELECT oid, quote_ident(nspname) FROM pg_namespace"
    " WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('inkstar_state'))"
)
SELECT_OTHER_RELATIONS = text(
    "SELECT quote_ident(relname) FROM pg_class"
    " WHERE relnamespace = :schema_oid AND relkind NOT IN ('i', 'I') AND NOT starts_with(relname, 'inkstar_')"
)
COUNT_NON_RELATIONS = text(
    "SELECT count(*) FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = :schema_oid"
    " AND classid NOT IN ('pg_class'::regclass, 'pg_default_acl'::regclass)"
)


def create_backup(database: Database, target: Path) -> None:
    """Write a backup to the new file `target`, which has mode 600 and appears only when it is complete."""
    if target.exists():
        raise InvalidInputError(f"{target} exists; name a new file, so that no earlier backup is lost")
    if not target.parent.is_dir():
        raise InvalidInputError(f"the directory {target.parent} does not exist")
    require_database(database.url)
    reserved_paths = [f"{database.url.database}{suffix}" for suffix in (*SQLITE_SUFFIXES, QUEUE_SUFFIX, LOCK_SUFFIX)]
    if str(target.resolve()) in reserved_paths:  # SQLite would later overwrite or delete the backup
        raise InvalidInputError(f"{target} is the name of one of the database's own files: choose another output path")
    try:
        with closing(database), create_atomically(target) as output:
            if database.is_sqlite:
                _copy_sqlite(database, output, target.parent)
            else:
                _dump_postgres(database, output)
    except OSError as error:
        raise UnavailableError(f"cannot write {target}: {error.strerror}") from None


def _copy_sqlite(database: Database, output: IO[bytes], output_directory: Path) -> None:
    """SQLite opens files only by name, so copy through a staging file that is unlinked while still empty."""
    with tempfile.TemporaryDirectory(dir=output_directory, prefix=".inkstar-partial-") as directory:
        staging_path = Path(directory) / "staging"
        staging_path.touch(0o600)
        with staging_path.open("rb+") as staging_file:
            with database.begin_read() as connection, closing(sqlite3.connect(staging_path)) as destination:
                destination.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
                shutil.rmtree(directory, ignore_errors=True)  # Windows cannot unlink an open file
                # The first read fixes the transaction's snapshot. Without one, every commit restarts the backup.
                connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
                source: Any = connection.connection.driver_connection
                try:
                    # Signal handlers run only during the callback.
                    source.backup(destination, pages=PAGES_PER_STEP, progress=lambda *_: None)
                except sqlite3.OperationalError as error:
                    raise UnavailableError(f"cannot copy the database to {output_directory}: {error}") from None
            _move_content(staging_file, output)
    output.seek(JOURNAL_MODE_OFFSET)
    output.write(ROLLBACK_JOURNAL_MODE)


def _move_content(source: IO[bytes], output: IO[bytes]) -> None:
    """Copy from the end and truncate `source`, so that the disk needs space for only one copy."""
    size = source.seek(0, os.SEEK_END)
    for offset in reversed(range(0, size, COPY_CHUNK_BYTES)):
        source.seek(offset)
        chunk = source.read(COPY_CHUNK_BYTES)
        source.truncate(offset)
        output.seek(offset)
        output.write(chunk)


def _dump_postgres(database: Database, output: IO[bytes]) -> None:
    from psycopg.conninfo import make_conninfo

    if not (pg_dump := shutil.which("pg_dump")):
        raise SetupError("a backup of Postgres needs pg_dump on the PATH; `inkstar export` needs nothing")
    with database.begin_read() as connection:
        selection = _build_selection_options(connection)
    url = database.url
    parameters: dict[str, Any] = {"user": url.username, "dbname": url.database, **url.query}
    # The password goes in the environment, because other users can read a command line.
    environment = os.environ | ({"PGPASSWORD": url.password} if url.password else {})
    command = [pg_dump, "--format=custom", "--no-owner", "--no-privileges", *selection]
    command.append(f"--dbname={make_conninfo(**parameters)}")
    result = subprocess.run(command, env=environment, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise UnavailableError(result.stderr.strip() or f"pg_dump exited with status {result.returncode}")


def _build_selection_options(connection: Connection) -> list[str]:
    """Return the pg_dump options that select Inkstar's tables and, unless it is `public`, their schema.

    `--table` omits CREATE SCHEMA. `--schema` includes it, but can exclude only relations, not functions or types.
    """
    row = connection.execute(SELECT_SCHEMA).first()
    if row is None:
        raise SetupError("the database has no Inkstar tables on its search_path: check --database-url")
    schema_oid, schema = row
    table_options = [f"--table={schema}.inkstar_*"]
    if schema == "public":
        return table_options
    if connection.scalar(COUNT_NON_RELATIONS, {"schema_oid": schema_oid}):
        logger.warning(
            "schema %s contains another application's functions or types, so the backup omits its definition:"
            " run CREATE SCHEMA %s before pg_restore",
            schema,
            schema,
        )
        return table_options
    other_relations = connection.scalars(SELECT_OTHER_RELATIONS, {"schema_oid": schema_oid})
    return [f"--schema={schema}", *(f"--exclude-table={schema}.{name}" for name in other_relations)]
