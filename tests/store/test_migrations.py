from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from inkstar.store.database import Database
from inkstar.store.migrate import HEAD, get_migrations_directory, migrate_database
from inkstar.store.tables import VERSION_TABLE, metadata


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        yield database


def test_the_migrations_build_the_tables_that_the_code_declares(database):
    assert ScriptDirectory(str(get_migrations_directory())).get_current_head() == HEAD
    assert (migrate_database(database), migrate_database(database)) == (True, False)
    with database.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_it_shares_a_database_with_a_sites_own_tables(database, database_url, serve):
    with database.begin_write() as connection:
        connection.exec_driver_sql("CREATE TABLE reviews (body TEXT)")
        connection.exec_driver_sql("INSERT INTO reviews VALUES ('existing')")
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES ('abc123')")
    api = serve(database_url=database_url)
    api.add_reviews([{"user_id": "u", "item_id": "i", "text": "很好"}])
    api.rebuild()
    with database.connect() as connection:
        existing = [name for name in inspect(connection).get_table_names() if not name.startswith("inkstar_")]
        assert sorted(existing) == ["alembic_version", "reviews"]
        assert connection.exec_driver_sql("SELECT * FROM reviews, alembic_version").all() == [("existing", "abc123")]
