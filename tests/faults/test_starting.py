"""Concurrent startups, and startups that must fail."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from inkstar.errors import SetupError, UnavailableError
from inkstar.settings import load_settings
from inkstar.store.opening import open_database
from inkstar.worker.loop import Worker
from tests.support.inspection import execute_sql, fetch_rows, read_all_tables
from tests.support.reviews import generate_reviews
from tests.support.soak import select_count


def open_and_close_database(url, **settings):
    with open_database(load_settings(_env_file=None, database_url=url, **settings)):
        pass


@pytest.mark.parametrize("attempt", range(select_count(1, 3)))
def test_processes_that_start_together_migrate_once(launch, database_url, attempt):
    processes = [launch("migrate", "--json", database_url=database_url) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0] * 3, [process.log for process in processes]
    assert sorted(json.loads(process.log)["migrated"] for process in processes) == [False, False, True]
    assert fetch_rows(database_url, "SELECT count(*) FROM inkstar_state") == [(1,)]


def test_newer_schema_is_rejected_unchanged(launch, database_url):
    open_and_close_database(database_url)
    execute_sql(database_url, "UPDATE inkstar_alembic_version SET version_num = '9999'")
    before = read_all_tables(database_url)
    for process in [launch(command, database_url=database_url) for command in ("serve", "worker")]:
        assert process.wait(120) == 1
        assert process.log == "inkstar: a newer release of Inkstar wrote this database (schema 9999): upgrade Inkstar\n"
    assert read_all_tables(database_url) == before


def test_a_newer_releases_file_keeps_every_byte(sqlite_url):
    path = Path(sqlite_url.removeprefix("sqlite:///"))
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE inkstar_alembic_version AS SELECT '9999' AS version_num")
    before = path.read_bytes()
    with pytest.raises(SetupError, match="newer release"):
        open_and_close_database(sqlite_url)
    assert path.read_bytes() == before


def test_non_database_file_is_rejected_unchanged(sqlite_url):
    path = Path(sqlite_url.removeprefix("sqlite:///"))
    path.write_text("user,item,text\n" * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        open_and_close_database(sqlite_url)
    assert path.read_text() == "user,item,text\n" * 100


def test_missing_create_privilege_is_reported(postgres_url):
    role = postgres_url.rpartition("/")[2]
    execute_sql(postgres_url, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    with pytest.raises(UnavailableError, match="permission denied for schema public"):
        open_and_close_database(postgres_url.replace("inkstar@", f"{role}@"))


@pytest.mark.parametrize("setting", ["rating_scale", "criteria_scale"])
def test_scale_cannot_change_while_ratings_are_stored(serve, database_url, setting):
    first = serve(database_url=database_url, **{setting: "1-5"})
    other = serve(database_url=database_url, **{setting: "0-10"})
    other_worker = Worker(other.runtime.settings, other.runtime.database)
    first.add_reviews(generate_reviews(3))
    expected_error = f"has ratings on 1-5, and INKSTAR_{setting.upper()}=0-10 would change their meaning"
    with pytest.raises(SetupError, match=expected_error):
        open_and_close_database(database_url, **{setting: "0-10"})
    # A process that started before there were any ratings can neither add its own nor learn from them.
    assert expected_error in other.post("/reviews", json=generate_reviews(1, 3)[0]).json()["detail"]
    job = other.request_json("POST", "/rebuilds")
    other_worker.run_queued()
    assert expected_error in other.wait_for_rebuild(job["id"])["error"]
    assert len(first.request_json("GET", "/reviews")["reviews"]) == 3
