"""Bring a database to this release's schema, once, however many processes start together."""

from pathlib import Path

from sqlalchemy import Connection, column, func, inspect, select, table

from inkstar.errors import SetupError
from inkstar.store.database import Database
from inkstar.store.tables import VERSION_TABLE

# A constant, so that a start with nothing to migrate need not import Alembic.
HEAD = "0003"
MIGRATION_LOCK = int.from_bytes(b"inkstar")


def get_migrations_directory() -> Path:
    """Return the directory, which is inside the package in a wheel and beside app/ in a checkout."""
    package = Path(__file__).parents[1]
    return package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"


def migrate_database(database: Database) -> bool:
    """Return whether a migration ran. A newer release's database is rejected unchanged."""
    with database.begin_read() as connection:
        revision = read_revision(connection)
    if revision == HEAD:
        _enable_write_ahead_log(database)
        return False

    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", str(get_migrations_directory()).replace("%", "%%"))
    if revision and revision not in {
        script.revision for script in ScriptDirectory.from_config(config).walk_revisions()
    }:
        raise SetupError(f"a newer release of Inkstar wrote this database (schema {revision}): upgrade Inkstar")
    _enable_write_ahead_log(database)
    with database.begin_write() as connection:
        if not database.is_sqlite:
            _prepare_postgres(connection)
        if read_revision(connection) == HEAD:
            return False
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    return True


def _enable_write_ahead_log(database: Database) -> None:
    """Enable WAL on a new or restored file, so that readers and the writer do not block each other."""
    with database.connect() as connection:
        if database.is_sqlite and connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            with database.hold_write_lock():
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")


def _prepare_postgres(connection: Connection) -> None:
    encoding = connection.scalar(select(func.current_setting("server_encoding")))
    if encoding != "UTF8":
        raise SetupError(f"the database's encoding is {encoding}: create it with ENCODING 'UTF8'")
    connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
    connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))


def read_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    return revision
