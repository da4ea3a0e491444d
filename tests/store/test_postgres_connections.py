"""Postgres URLs and session settings."""

import socket
from urllib.parse import quote

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkstar.errors import InkstarError
from inkstar.store.database import parse_url
from tests.support.inspection import connect_database, fetch_rows
from tests.support.postgres import Postgres
from tests.support.servers import run_cli

SELECT_SESSION = "SELECT current_user, current_database(), current_setting('search_path')"
DEFAULT_SEARCH_PATH = '"$user", public'


@pytest.fixture
def url_fields(postgres, postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute('DROP ROLE IF EXISTS "me@corp"; CREATE ROLE "me@corp" LOGIN')
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))  # reserved but not listening, so connections are refused
        yield {
            "port": postgres.port,
            "closed_port": closed_socket.getsockname()[1],
            "database": postgres_url.rpartition("/")[2],
            "socket": quote(str(postgres.directory), safe=""),
            "raw_socket": postgres.directory,
        }


def test_valid_urls_connect(url_fields, subtests):
    templates = [
        "postgresql://inkstar@127.0.0.1:{closed_port},127.0.0.1:{port}/{database}",
        "postgresql://inkstar@/{database}?host=127.0.0.1,127.0.0.1&port={port}",
        "postgresql://inkstar@/{database}?hostaddr=127.0.0.1,127.0.0.1&port={closed_port},{port}",
        "postgresql://inkstar@{socket}:{port}/{database}",
        "postgresql:///{database}?host={raw_socket}&port={port}&user=inkstar",
        "postgresql://127.0.0.1:{port}/{database}?user=me@corp",
        "postgresql://127.0.0.1:{port}?dbname={database}&user=me@corp",
        "postgresql://inkstar:secret@127.0.0.1:{port}/{database}?application_name=a@b",
        # SQLAlchemy's spellings, which libpq rejects or reads differently.
        "postgresql+psycopg://inkstar@127.0.0.1:{port}/{database}?sslmode=&prepare_threshold=0",
        "postgres+psycopg2://me@corp:a/b?c#d%e f@127.0.0.1:{port}/{database}",
        "postgresql://inkstar@/{database}?host=127.0.0.1:{closed_port}&host=127.0.0.1:{port}",
        "postgresql://inkstar@/{database}?host=127.0.0.1:{port}",
        "postgresql://inkstar@127.0.0.1:{port}/{database}?options=-c%20search_path%3Dreco",
        "postgresql://inkstar@127.0.0.1:{port}/{database}?options=-c+search_path%3Dreco",
        "postgresql://inkstar@127.0.0.1:{port}/{database}?options=-c search_path=reco",
    ]
    for template in templates:
        with subtests.test(template):
            expected_user = "me@corp" if "me@corp" in template else "inkstar"
            expected_search_path = "reco" if "reco" in template else DEFAULT_SEARCH_PATH
            expected = (expected_user, url_fields["database"], expected_search_path)
            url = template.format(**url_fields)
            assert parse_url(url).host in (None, "127.0.0.1")  # never connect to a misparsed host
            assert fetch_rows(url, SELECT_SESSION) == [expected]


def test_backup_accepts_several_hosts_and_a_socket(url_fields, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(postgres.binaries), prepend=":")
    url = "postgresql://inkstar@127.0.0.1:{closed_port},{socket}:{port}/{database}".format(**url_fields)
    for arguments in (["migrate"], ["backup", tmp_path / "backup"]):
        result = run_cli(*arguments, database_url=url)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "backup").read_bytes().startswith(b"PGDMP")


def test_several_hosts_select_the_primary(postgres):
    standby = Postgres(postgres.binaries)
    try:
        (standby.directory / "data/standby.signal").touch()
        standby.start()
        url = f"postgresql://inkstar@127.0.0.1:{standby.port},127.0.0.1:{postgres.port}/postgres"
        assert fetch_rows(url, "SELECT inet_server_port()") == [(postgres.port,)]
        assert fetch_rows(f"{url}?target_session_attrs=any", "SELECT inet_server_port()") == [(standby.port,)]
    finally:
        standby.remove()


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_an_encoded_password_round_trips(password):
    encoded = quote(password, safe="")
    assert parse_url(f"postgresql://user:{encoded}@127.0.0.1/db").password == password
    assert parse_url(f"postgresql://user@127.0.0.1/db?password={encoded}").password == password


@settings(derandomize=True, deadline=None)
@given(st.text("ab1/?#:&=+[], ", min_size=1))
def test_an_unencoded_password_round_trips(password):
    url = parse_url(f"postgresql://user:{password}@127.0.0.1/db")
    assert (url.password, url.database, dict(url.query)) == (password, "db", {"host": "127.0.0.1"})


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:s3cret/db",
        "postgresql://user:s3cret@[::1/db",
        "postgresql://user:s3cret%00@127.0.0.1/db",
        "postgresql://user:s3cret?user=s3cret@127.0.0.1/db",
        "postgresql://user@127.0.0.1/db?password=a&s3cret=b",
        "postgresql://user:s3cret@/db?host=127.0.0.1,127.0.0.1&port=1,2,3",
    ],
)
def test_an_invalid_url_is_rejected_without_its_password(url):
    with pytest.raises(InkstarError, match="INKSTAR_DATABASE_URL") as error:
        parse_url(url)
    assert "s3cret" not in error.value.detail


@pytest.mark.parametrize(
    ("configured", "expected"),
    [("off", "on"), ("local", "on"), ("remote_write", "on"), ("on", "on"), ("remote_apply", "remote_apply")],
)
def test_writes_never_weaken_synchronous_commit(postgres, configured, expected):
    with connect_database(f"{postgres.url('postgres')}?options=-c%20synchronous_commit%3D{configured}") as database:
        with database.begin_write() as connection:
            assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == expected
        with database.connect() as connection:
            assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == configured
