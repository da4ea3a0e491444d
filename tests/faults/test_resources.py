"""Expensive and abandoned requests, against a server process whose memory is capped."""

import json
import os
import resource
import signal
import socket
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.support.files import build_json_lines_text
from tests.support.inspection import fetch_rows
from tests.support.servers import run_cli, wait_until
from tests.support.workbooks import build_shared_string_workbook, build_stray_cell_workbook, build_wide_workbook

SPARE_MEMORY_BYTES = 400 * 2**20
SMALL_FILE = "user,item,text\nu,m,good\n"


@pytest.fixture
def temporary_directory(tmp_path, monkeypatch):
    directory = tmp_path / "tmp"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    return directory


@pytest.fixture
def start_server(launch, temporary_directory):
    def start(database_url):
        server = launch("serve", "--no-worker", database_url=database_url, lock_timeout=60).wait_until_ready()
        limit = psutil.Process(server.pid).memory_info().data + SPARE_MEMORY_BYTES
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (limit, limit))
        return server

    return start


def send_request(server, request_line, body=b"", content_length=None):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"{request_line} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {content_length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def build_reviews(count):
    return [{"id": f"r{index}", "user_id": "u", "item_id": "m", "text": "质量很好" * 20} for index in range(count)]


def list_logged_statuses(server, route):
    entries = [json.loads(line) for line in server.log.splitlines() if line.startswith("{") and line.endswith("}")]
    return [entry["status"] for entry in entries if entry.get("route") == route]


def list_nonempty_files(directory):
    """Unlike `Path.rglob` with `stat`, tolerate files that disappear during the scan."""
    paths = []
    for parent, _, names in directory.walk():
        for name in names:
            with suppress(FileNotFoundError):
                if (parent / name).stat().st_size:
                    paths.append(parent / name)
    return paths


def wait_until_empty(directory):
    wait_until(lambda: not any(directory.iterdir()), 15)


def test_a_workbook_past_the_memory_limit_is_refused(start_server, database_url, temporary_directory):
    server = start_server(database_url)
    for content, dry_run in ((build_shared_string_workbook(), True), (build_stray_cell_workbook(), False)):
        response = server.api.post("/imports", content=content, params={"dry_run": dry_run})
        assert response.status_code == 413
        assert "more memory than the limit" in response.json()["detail"]
    assert server.api.post("/imports", content=SMALL_FILE).json()["stored"]["reviews"]["created"] == 1
    assert not any(temporary_directory.iterdir())


@pytest.mark.parametrize(
    ("command", "build"), [("import", build_wide_workbook), ("analyze", build_stray_cell_workbook)]
)
def test_a_command_reports_a_workbook_past_the_memory_limit(tmp_path, monkeypatch, command, build):
    monkeypatch.setenv("RUST_BACKTRACE", "1")
    (tmp_path / "large.xlsx").write_bytes(build())
    result = run_cli(command, "large.xlsx", cwd=tmp_path, timeout=60)
    assert result.returncode == 1
    assert "more memory than the limit" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_sentiment_limits_its_work_and_its_response(start_server, sqlite_url):
    api = start_server(sqlite_url).api
    api.request_json("PUT", "/criteria/taste", {"words": ["good", "bad"]})
    for option in ("evidence", "criteria"):
        response = api.post("/sentiment", json={"texts": ["good,bad," * 350] * 10_000, option: True})
        assert (response.status_code, "20,000,000" in response.text) == (413, True)
    response = api.post("/sentiment", json={"texts": ["good,bad," * 200] * 10_000, "evidence": True, "criteria": True})
    assert (response.status_code, "response would exceed" in response.text) == (413, True)

    options = {"evidence": True, "criteria": True}
    texts = ["It tastes good, and it arrived early.", "太差了，非常失望"]
    expected = api.request_json("POST", "/sentiment", {"texts": texts} | options)["results"]
    assert api.request_json("POST", "/sentiment", {"texts": texts * 5_000} | options)["results"] == expected * 5_000


def test_the_evidence_of_one_review_is_bounded_and_keeps_both_polarities(api):
    api.request_json("PUT", "/criteria/taste", {"words": ["good", "bad"]})
    review = {"user_id": "u", "item_id": "m", "text": "good," * 9_000 + "bad"}
    sentiment = api.request_json("POST", "/reviews", review)["sentiment"]
    assert len(sentiment["evidence"]) == 1_000
    assert len(sentiment["criteria"]["taste"]["evidence"]) == 100
    assert sentiment["evidence"][-1]["text"] == "bad"


def test_abandoned_exports_are_dropped_and_block_no_other_request(start_server, database_url, temporary_directory):
    server = start_server(database_url)
    server.api.add_reviews(build_reviews(10_000))
    with ExitStack() as connections:
        for _ in range(60):
            connections.enter_context(send_request(server, "GET /export?format=xlsx"))
        wait_until(lambda: 503 in list_logged_statuses(server, "/export"), 15)
        assert server.api.is_ready()
        server.api.add_reviews(build_reviews(1))
    wait_until(lambda: len(list_logged_statuses(server, "/export")) == 60)
    assert list_logged_statuses(server, "/export").count(499) >= 20
    wait_until_empty(temporary_directory)
    assert server.api.get("/export").text.count('"type":"review"') == 10_000


def test_an_abandoned_import_is_dropped_unless_it_has_begun_to_store(start_server, sqlite_url, temporary_directory):
    server = start_server(sqlite_url)
    send_request(server, "POST /imports", build_json_lines_text(build_reviews(20_000)).encode()).close()
    wait_until(lambda: list_logged_statuses(server, "/imports"))
    assert fetch_rows(sqlite_url, "SELECT count(*) FROM inkstar_reviews") == [(0,)]

    with send_request(server, "POST /imports", build_json_lines_text(build_reviews(30_000)).encode()):
        wait_until(lambda: fetch_rows(sqlite_url, "SELECT count(*) FROM inkstar_reviews") != [(0,)])
    wait_until(lambda: len(list_logged_statuses(server, "/imports")) == 2)
    assert fetch_rows(sqlite_url, "SELECT count(*) FROM inkstar_reviews") == [(30_000,)]
    wait_until_empty(temporary_directory)


def test_a_killed_server_leaves_no_export_and_no_upload(start_server, database_url, temporary_directory):
    server = start_server(database_url)
    server.api.add_reviews(build_reviews(10_000))
    with (
        send_request(server, "POST /imports", b"x" * 500_000, content_length=10**6),
        send_request(server, "GET /export?format=xlsx"),
    ):
        wait_until(lambda: len(list_nonempty_files(temporary_directory)) >= 2)
        server.kill()
        wait_until_empty(temporary_directory)


def test_a_restart_removes_what_a_killed_container_left(start_server, sqlite_url, temporary_directory):
    server = start_server(sqlite_url)
    with send_request(server, "POST /imports", b"x" * 500_000, content_length=10**6):
        wait_until(lambda: list_nonempty_files(temporary_directory))
        for child in psutil.Process(server.pid).children(recursive=True):
            child.kill()
        server.kill_group()
    assert list_nonempty_files(temporary_directory)
    start_server(sqlite_url)
    assert not any(temporary_directory.iterdir())


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_export_command_leaves_no_file(
    launch, serve, sqlite_url, tmp_path, temporary_directory, signal_number
):
    serve(database_url=sqlite_url).add_reviews(build_reviews(10_000))
    output_directory = tmp_path / "output"
    output_directory.mkdir()
    process = launch("export", "-o", output_directory / "reviews.xlsx", database_url=sqlite_url)
    wait_until(lambda: list_nonempty_files(temporary_directory))
    os.killpg(process.pid, signal_number)
    assert process.wait(60) != 0
    wait_until_empty(temporary_directory)
    wait_until_empty(output_directory)
