"""A backup that is made while the service writes, and its restore as the operations page gives it."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

from inkstar.errors import InvalidInputError, SetupError, UnavailableError
from inkstar.store.backup import create_backup
from inkstar.store.database import Database
from tests.support.inspection import execute_sql, fetch_rows, read_all_tables
from tests.support.postgres import find_binaries
from tests.support.reviews import generate_reviews
from tests.support.servers import run_cli
from tests.support.traffic import Traffic


@pytest.fixture(autouse=True)
def _postgres_tools(monkeypatch):
    if binaries := find_binaries():
        monkeypatch.setenv("PATH", str(binaries), prepend=os.pathsep)


def restored(backup, original_url, request):
    if original_url.startswith("sqlite"):
        return f"sqlite:///{shutil.copy(backup, backup.with_name('restored.db'))}"
    url = request.getfixturevalue("postgres").create_database()
    subprocess.run(["pg_restore", "--single-transaction", "--no-owner", f"--dbname={url}", backup], check=True)
    return url


def test_a_backup_under_writes_restores_to_one_moment(seeded_client, serve, database_url, tmp_path, request):
    backup = tmp_path / "backup"
    with Traffic(seeded_client.base_url.port) as traffic:
        traffic.wait_for_writes()
        earlier = set(traffic.acknowledged)
        result = run_cli("backup", backup, cwd=tmp_path, database_url=database_url)
        assert result.returncode == 0, result.stderr
        traffic.wait_for_writes()
    assert set(traffic.statuses) == {200, 201}
    assert backup.stat().st_mode & 0o077 == 0

    url = restored(backup, database_url, request)
    missing = traffic.find_lost_writes(url)
    assert missing  # what was written afterwards
    assert set(missing) <= traffic.acknowledged.keys() - earlier
    [(count,)] = fetch_rows(url, "SELECT count(*) FROM inkstar_reviews")
    assert fetch_rows(url, "SELECT next_review FROM inkstar_state") == [(count,)]
    api = serve(database_url=url)
    assert api.request_json("GET", "/users/u1/recommendations")["model_version"] == 1
    assert api.request_json("GET", "/reviews/r7") == seeded_client.request_json("GET", "/reviews/r7")
    api.add_reviews(generate_reviews(10, 300))
    api.rebuild()
    assert api.request_json("GET", "/model")["reviews"] == count + 10


def test_a_backup_leaves_out_the_sites_own_tables(serve, postgres_url, tmp_path, request):
    serve(database_url=postgres_url)
    execute_sql(postgres_url, "CREATE TABLE orders (id int)")
    create_backup(Database(postgres_url), tmp_path / "backup")
    tables = set(read_all_tables(restored(tmp_path / "backup", postgres_url, request)))
    assert tables == set(read_all_tables(postgres_url)) - {"orders"}


def test_a_backup_never_replaces_a_file(sqlite_url, tmp_path):
    (tmp_path / "backup").write_text("last night's")
    with pytest.raises(InvalidInputError, match="exists"):
        create_backup(Database(sqlite_url), tmp_path / "backup")
    assert (tmp_path / "backup").read_text() == "last night's"


def test_a_backup_rejects_the_name_of_an_auxiliary_file(serve, sqlite_url, tmp_path):
    serve(database_url=sqlite_url)
    with pytest.raises(InvalidInputError, match="the database's own files"):
        create_backup(Database(sqlite_url), tmp_path / "inkstar.db-journal")


def test_a_failed_backup_leaves_no_file(database_url, tmp_path):
    with pytest.raises((SetupError, UnavailableError), match=r"no database|does not exist"):
        create_backup(Database(f"{database_url}_absent"), tmp_path / "backup")
    assert not list(tmp_path.iterdir())


def test_a_sqlite_backup_opens_without_auxiliary_files(serve, sqlite_url, tmp_path):
    serve(database_url=sqlite_url).add_reviews(generate_reviews(50))
    execute_sql(sqlite_url, "CREATE TABLE padding AS SELECT randomblob(10000000) AS data")
    create_backup(Database(sqlite_url), tmp_path / "backup")
    with closing(sqlite3.connect(tmp_path / "backup")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchall() == [("delete",)]
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert read_all_tables(f"sqlite:///{tmp_path}/backup") == read_all_tables(sqlite_url)


def test_a_backup_works_without_anonymous_files(serve, database_url, tmp_path, monkeypatch, request):
    serve(database_url=database_url).add_reviews(generate_reviews(50))
    backup = tmp_path / "backups" / "backup"
    backup.parent.mkdir()
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # fails with EISDIR, as on a kernel without the flag
    create_backup(Database(database_url), backup)
    assert list(backup.parent.iterdir()) == [backup]
    assert backup.stat().st_mode & 0o777 == 0o600
    assert read_all_tables(restored(backup, database_url, request)) == read_all_tables(database_url)


@pytest.mark.parametrize(
    ("schema", "encoded_schema"), [("reco", "reco"), ('"Reco.v2"', "%22Reco.v2%22")], ids=["plain", "quoted"]
)
def test_a_backup_of_a_custom_schema_restores(serve, postgres_url, tmp_path, request, schema, encoded_schema):
    options = f"?options=-c%20search_path%3D{encoded_schema}"
    url = postgres_url + options
    execute_sql(postgres_url, f"CREATE SCHEMA {schema}")
    serve(database_url=url).add_reviews(generate_reviews(50))
    expected_tables = read_all_tables(url)
    execute_sql(url, 'CREATE TABLE "Orders" (id serial PRIMARY KEY); CREATE VIEW order_ids AS SELECT id FROM "Orders"')
    result = run_cli("backup", tmp_path / "backup", database_url=url)
    assert result.returncode == 0, result.stderr
    assert read_all_tables(restored(tmp_path / "backup", url, request) + options) == expected_tables


def test_a_backup_omits_other_applications_functions(serve, postgres, postgres_url, tmp_path):
    options = "?options=-c%20search_path%3Dreco"
    url = postgres_url + options
    execute_sql(postgres_url, "CREATE SCHEMA reco")
    serve(database_url=url).add_reviews(generate_reviews(50))
    expected_tables = read_all_tables(url)
    execute_sql(
        url, "CREATE TABLE orders (id int); CREATE FUNCTION list_orders() RETURNS SETOF orders RETURN NULL::orders"
    )
    result = run_cli("backup", tmp_path / "backup", database_url=url)
    assert "run CREATE SCHEMA reco before pg_restore" in result.stderr
    restored_url = postgres.create_database()
    execute_sql(restored_url, "CREATE SCHEMA reco")
    subprocess.run(["pg_restore", "--single-transaction", f"--dbname={restored_url}", tmp_path / "backup"], check=True)
    assert read_all_tables(restored_url + options) == expected_tables


def get_written_byte_count(pid, directory):
    """Return the size of the files in `directory`, unlinked ones included, that process `pid` has open or has named."""
    with suppress(FileNotFoundError):
        descriptors = [path for path in Path(f"/proc/{pid}/fd").iterdir() if path.readlink().is_relative_to(directory)]
        return sum(path.stat().st_size for path in [*descriptors, *directory.rglob("*")] if path.is_file())
    return 0


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_backup_leaves_no_file(serve, launch, database_url, tmp_path, signal_number):
    serve(database_url=database_url)
    if database_url.startswith("sqlite"):
        execute_sql(database_url, "CREATE TABLE inkstar_padding AS SELECT zeroblob(100000000) AS data")
    else:
        with psycopg.connect(database_url) as connection:
            rows = "SELECT repeat(md5(n::text), 100000) AS data FROM generate_series(1, 30) AS n"
            connection.execute(f"CREATE TABLE inkstar_padding AS {rows}")
    output_directory = tmp_path / "backups"
    output_directory.mkdir()
    process = launch("backup", output_directory / "backup", database_url=database_url)
    while not get_written_byte_count(process.pid, output_directory):
        assert process.poll() is None, process.log
        time.sleep(0.001)
    process.send_signal(signal_number)
    assert process.wait() != 0
    assert not list(output_directory.iterdir())
