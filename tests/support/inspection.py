"""Read or modify a database directly, bypassing the service."""

from contextlib import closing, contextmanager

from sqlalchemy import inspect, text

from inkstar.runtime.model_loading import load_model
from inkstar.store.database import Database
from inkstar.store.snapshots import list_published_snapshots


@contextmanager
def connect_database(url, lock_timeout=60):
    with closing(Database(url, lock_timeout)) as database:
        yield database


def fetch_rows(url, statement):
    with connect_database(url) as database, database.connect() as connection:
        return [tuple(row) for row in connection.execute(text(statement))]


def execute_sql(url, statement, **parameters):
    with connect_database(url) as database, database.begin_write() as connection:
        connection.execute(text(statement), parameters)


def read_all_tables(url):
    with connect_database(url) as database, database.begin_read() as connection:
        names = inspect(connection).get_table_names()
        return {name: sorted(connection.execute(text(f"SELECT * FROM {name}")), key=repr) for name in names}


def load_snapshots(url):
    """Load the published snapshots, newest first. Raises if one is corrupt."""
    with connect_database(url) as database, database.begin_read() as connection:
        return [load_model(connection, published).snapshot for published in list_published_snapshots(connection)]


def count_orphaned_chunks(url):
    published = "SELECT version FROM inkstar_snapshots"
    return fetch_rows(url, f"SELECT count(*) FROM inkstar_snapshot_chunks WHERE version NOT IN ({published})")[0][0]


def find_locations_containing(url, word):
    """Return the names of the tables and snapshot arrays that contain the ASCII string `word`."""
    locations = {name for name, rows in read_all_tables(url).items() if word in repr([tuple(row) for row in rows])}
    for snapshot in load_snapshots(url):
        for name, array in snapshot.to_arrays().items():
            if any(word.encode(encoding) in array.tobytes() for encoding in ("ascii", "utf-32-le")):
                locations.add(f"model {snapshot.metadata.version}: {name}")
    return locations
