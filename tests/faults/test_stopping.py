"""Graceful and forced termination of `serve` and its child processes."""

import http.client
import json
import os
import signal
import socket
from contextlib import closing

import psutil
import pytest

from inkstar.data.records import get_current_microseconds
from tests.support.inspection import fetch_rows
from tests.support.reviews import generate_reviews
from tests.support.servers import wait_until


def get_worker_pids(server):
    return [
        entry["pid"] for entry in map(json.loads, server.log.splitlines()) if entry["message"] == "started a worker"
    ]


def wait_for_worker(server):
    wait_until(lambda: server.api.request_json("GET", "/health")["worker"] != "absent", 120)


def wait_for_exit(processes):
    def has_exited(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_exited, processes)))


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize("whole_group", [False, True], ids=["as docker does", "as systemd does"])
def test_sigterm_finishes_requests_and_releases_the_lease(launch, request, whole_group):
    url = request.getfixturevalue("sqlite_url" if whole_group else "postgres_url")
    server = launch("serve", database_url=url, lease_seconds=3600).wait_until_ready()
    wait_for_worker(server)
    children, body = psutil.Process(server.pid).children(recursive=True), json.dumps(generate_reviews(100)).encode()
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), "Expect": "100-continue"}
        connection.request("POST", "/reviews/batch", body[:100], headers)
        assert connection.sock.recv(100, socket.MSG_PEEK).startswith(b"HTTP/1.1 100")
        (os.killpg if whole_group else os.kill)(server.pid, signal.SIGTERM)
        wait_until(lambda: refuses_connections(server.port))
        connection.send(body[100:])
        assert json.load(connection.getresponse())["created"] == 100
    assert server.wait(60) == 0
    wait_for_exit(children)
    assert fetch_rows(url, "SELECT count(*) FROM inkstar_reviews") == [(100,)]
    assert fetch_rows(url, "SELECT expires_at FROM inkstar_lease")[0][0] <= get_current_microseconds()
    assert {json.loads(line)["level"] for line in server.log.splitlines()} == {"info"}


def test_serve_restarts_its_worker_and_no_child_outlives_it(launch, sqlite_url):
    server = launch("serve", "--workers", 2, database_url=sqlite_url, lease_seconds=2).wait_until_ready()
    wait_for_worker(server)
    os.kill(get_worker_pids(server)[0], signal.SIGKILL)
    assert server.api.rebuild()["model_version"] == 1
    assert len(get_worker_pids(server)) == 2
    assert "the worker exited with code -9; restarting it" in server.log

    children = psutil.Process(server.pid).children(recursive=True)
    assert get_worker_pids(server)[-1] in [child.pid for child in children]
    server.kill()
    wait_for_exit(children)
    assert refuses_connections(server.port)
