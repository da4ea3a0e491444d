"""Open the database that the settings name, ready for use."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import URL

from inkstar.errors import SetupError
from inkstar.settings import Settings
from inkstar.store.database import Database, get_sqlite_path
from inkstar.store.migrate import migrate_database
from inkstar.store.scales import check_scales
from inkstar.store.state import read_state


def require_database(url: URL) -> None:
    """Raise SetupError if the SQLite file is missing: an export or a backup would create and copy an empty one."""
    if url.get_backend_name() == "sqlite" and not get_sqlite_path(url).exists():
        raise SetupError(f"there is no database at {url.database}: name yours with --database-url")


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    with closing(Database(settings.database_url, settings.lock_timeout)) as database:
        migrate_database(database)
        with database.begin_read() as connection:
            check_scales(connection, read_state(connection), settings.data_settings)
        yield database
