"""Owners and modes of a SQLite database and its auxiliary files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from inkstar.errors import UnavailableError
from tests.support.inspection import connect_database, execute_sql, fetch_rows
from tests.support.reviews import generate_reviews
from tests.support.servers import run_cli

FILE_NAMES = ["inkstar.db", "inkstar.db-wal", "inkstar.db-shm", "inkstar.db-lock", "inkstar.db-queue"]
SERVICE_UID = 61001
OTHER_UID = 61002
SHARED_GID = 61003
# Imports precede setuid, because the interpreter and the checkout may be readable only by root.
WRITE_AS_USER = """
import os, sys
import sqlalchemy.dialects.sqlite
from inkstar.errors import InkstarError
from inkstar.store.database import Database

database = Database(sys.argv[1])
uid, *groups = map(int, sys.argv[2:])
os.setgroups(groups)
os.setgid(uid)
os.setuid(uid)
try:
    with database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE inkstar_state SET counter = counter + 1")
except InkstarError as error:
    sys.exit(error.detail)
database.close()
"""


@pytest.fixture(autouse=True)
def _set_default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


@pytest.fixture
def data_directory():
    """A directory of the service user. Other users cannot enter pytest's tmp_path."""
    if os.geteuid() != 0:
        pytest.skip("switching users requires root")
    with tempfile.TemporaryDirectory(prefix="inkstar-owners-") as directory:
        os.chown(directory, SERVICE_UID, SERVICE_UID)
        yield Path(directory)


def get_modes(directory):
    return [(directory / name).stat().st_mode & 0o777 for name in FILE_NAMES]


def import_as_root(directory):
    url = f"sqlite:///{directory}/inkstar.db"
    (directory / "reviews.csv").write_text("user_id,item_id,rating\nu1,m1,5\n")
    result = run_cli("import", "reviews.csv", cwd=directory, database_url=url)
    assert result.returncode == 0, result.stderr
    return url


def write_as_user(url, uid, *groups):
    """Commit a write in a process of user `uid`, and return its error output."""
    command = [sys.executable, "-c", WRITE_AS_USER, url, str(uid), *map(str, groups)]
    return subprocess.run(command, capture_output=True, text=True).stderr


def test_a_new_database_is_private(serve, sqlite_url, tmp_path):
    serve(database_url=sqlite_url).add_reviews(generate_reviews(1))
    assert get_modes(tmp_path) == [0o600] * 5


@pytest.mark.parametrize(
    ("mode", "expected_mode", "expected_lock_mode"),
    [(0o644, 0o600, 0o600), (0o640, 0o640, 0o600), (0o660, 0o660, 0o660), (0o664, 0o660, 0o660), (0o666, 0o660, 0o660)],
    ids=oct,
)
def test_an_existing_database_loses_world_access(serve, sqlite_url, tmp_path, mode, expected_mode, expected_lock_mode):
    serve(database_url=sqlite_url).add_reviews(generate_reviews(1))
    for name in FILE_NAMES:
        (tmp_path / name).chmod(mode)
    serve(database_url=sqlite_url).add_reviews(generate_reviews(1, 1))
    assert get_modes(tmp_path) == [expected_mode] * 3 + [expected_lock_mode] * 2


def test_a_file_that_is_not_a_database_keeps_its_mode(sqlite_url, tmp_path):
    (tmp_path / "inkstar.db").write_text("user_id,item_id\n" * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        fetch_rows(sqlite_url, "SELECT 1")
    assert (tmp_path / "inkstar.db").stat().st_mode & 0o777 == 0o644


def test_the_service_user_writes_after_an_import_by_root(data_directory):
    url = import_as_root(data_directory)
    assert write_as_user(url, SERVICE_UID) == ""
    execute_sql(url, "UPDATE inkstar_state SET counter = counter + 1")
    assert {path.stat().st_uid for path in data_directory.glob("inkstar.db*")} == {SERVICE_UID}


@pytest.mark.parametrize("lock_mode", [0o600, 0o644], ids=oct)
def test_lock_files_of_a_previous_owner_are_replaced(data_directory, lock_mode):
    url = import_as_root(data_directory)
    os.chown(data_directory / "inkstar.db", SERVICE_UID, SERVICE_UID)
    for name in FILE_NAMES[3:]:
        os.chown(data_directory / name, 0, 0)
        (data_directory / name).chmod(lock_mode)
    assert write_as_user(url, SERVICE_UID) == ""


def test_group_members_share_the_lock_files(data_directory):
    url = import_as_root(data_directory)
    for path, mode in [(data_directory, 0o2770), (data_directory / "inkstar.db", 0o660)]:
        os.chown(path, SERVICE_UID, SHARED_GID)
        path.chmod(mode)
    assert write_as_user(url, OTHER_UID, SHARED_GID) == ""
    assert write_as_user(url, SERVICE_UID, SHARED_GID) == ""
    status = (data_directory / "inkstar.db-lock").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (OTHER_UID, SHARED_GID, 0o660)


def test_a_permission_error_names_the_file(data_directory):
    url = import_as_root(data_directory)
    os.chown(data_directory, 0, 0)
    data_directory.chmod(0o1777)  # the sticky bit prevents replacing root's files
    os.chown(data_directory / "inkstar.db-lock", 0, 0)
    assert f"{data_directory}/inkstar.db-lock: " in write_as_user(url, SERVICE_UID)
    os.chown(data_directory / "inkstar.db-lock", SERVICE_UID, SERVICE_UID)
    os.chown(data_directory / "inkstar.db", 0, 0)
    assert f"permission on {data_directory}/inkstar.db)" in write_as_user(url, SERVICE_UID)


def test_the_write_lock_excludes_a_second_writer(sqlite_url):
    with connect_database(sqlite_url) as first, connect_database(sqlite_url, lock_timeout=0.05) as second:
        with first.hold_write_lock(), pytest.raises(UnavailableError, match="locked"), second.hold_write_lock():
            pass
        with second.begin_write() as connection:
            connection.exec_driver_sql("CREATE TABLE example (id int)")
