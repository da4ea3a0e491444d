"""A client that stops sending is disconnected; a slow client that makes progress, or a slow server, is not."""

import asyncio
import select
import socket
import tempfile
import threading
import time
from contextlib import contextmanager, suppress

import pytest
import uvicorn

from inkstar.api import protocol
from inkstar.server import create_app
from inkstar.settings import load_settings
from tests.support.postgres import find_free_port
from tests.support.servers import wait_until

TIMEOUT_SECONDS = 0.5
POST = b"POST /sentiment HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
PROBE = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    database_url = f"sqlite:///{tmp_path_factory.mktemp('timeouts')}/inkstar.db"
    app = create_app(load_settings(_env_file=None, database_url=database_url))

    async def delay_marked_requests(scope, receive, send):
        if (b"x-delay", b"1") in scope.get("headers", ()):
            await asyncio.sleep(2 * TIMEOUT_SECONDS)
        await app(scope, receive, send)

    options = {"http": protocol.HttpProtocol, "ws": "none", "log_config": None, "timeout_keep_alive": 120}
    server = uvicorn.Server(uvicorn.Config(delay_marked_requests, port=find_free_port(), **options))
    thread = threading.Thread(target=server.run)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(protocol, "READ_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield server.config.port
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def send_bytes(port, data):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(data)
        yield connection


def read_until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while block := connection.recv(2**16):
            received += block
    return received


def read_probe_response(connection):
    received = b""
    while not received.endswith(b"}"):
        block = connection.recv(2**16)
        assert block, f"the connection was closed after {received!r}"
        received += block
    return received


INCOMPLETE_REQUESTS = {
    "request line": b"GET /ite",
    "headers": POST,
    "body": POST + b"Content-Length: 100000\r\n\r\n{",
    "chunked body": POST + b"Transfer-Encoding: chunked\r\n\r\nffff\r\n{",
    "after 100 Continue": POST + b"Expect: 100-continue\r\nContent-Length: 100000\r\n\r\n",
    "upgrade": POST + b"Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 100000\r\n\r\n{",
}


@pytest.mark.parametrize("name", INCOMPLETE_REQUESTS)
def test_an_incomplete_request_gets_408(port, name):
    with send_bytes(port, INCOMPLETE_REQUESTS[name]) as connection:
        response = read_until_closed(connection)
    assert b"HTTP/1.1 408" in response
    assert b"within 0.5 s" in response


def test_a_connection_without_a_request_is_closed(port):
    with send_bytes(port, b"") as connection:
        assert read_until_closed(connection) == b""


@pytest.mark.parametrize("start", [POST + b"X-Padding: ", INCOMPLETE_REQUESTS["body"]], ids=["headers", "body"])
def test_single_bytes_do_not_extend_the_timeout(port, start):
    with send_bytes(port, start) as connection:
        for _ in range(200):
            if select.select([connection], [], [], TIMEOUT_SECONDS / 10)[0]:
                break
            connection.sendall(b"a")
        else:
            pytest.fail("the connection is still open after 20 timeouts")
        assert read_until_closed(connection).startswith(b"HTTP/1.1 408")


def test_an_idle_connection_stays_open_and_its_next_request_times_out(port):
    with send_bytes(port, PROBE) as connection:
        read_probe_response(connection)
        time.sleep(2 * TIMEOUT_SECONDS)
        connection.sendall(PROBE)
        assert read_probe_response(connection).startswith(b"HTTP/1.1 200")
        connection.sendall(POST)
        assert read_until_closed(connection).startswith(b"HTTP/1.1 408")


def test_a_stalled_upload_leaves_no_file(port, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    request = b"POST /imports HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000\r\n\r\nuser_id,item_id\n"
    with send_bytes(port, request) as connection:
        assert read_until_closed(connection).startswith(b"HTTP/1.1 408")
    wait_until(lambda: not list(tmp_path.iterdir()))


def test_a_slow_body_that_makes_progress_is_accepted(port):
    block_count = 40
    start = b'{"texts": []}'
    head = b"Connection: close\r\nContent-Length: %d\r\n\r\n" % (len(start) + block_count * 1024)
    with send_bytes(port, POST + head + start) as connection:
        for _ in range(block_count):
            time.sleep(2 * TIMEOUT_SECONDS / block_count)
            connection.sendall(b" " * 1024)
        assert read_until_closed(connection).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("body_bytes", [20, 2**21], ids=["slow handler", "backpressure"])
def test_the_servers_own_delay_is_not_a_timeout(port, body_bytes):
    head = b"X-Delay: 1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % body_bytes
    with send_bytes(port, POST + head + b'{"texts": []}'.ljust(body_bytes)) as connection:
        assert read_until_closed(connection).startswith(b"HTTP/1.1 200")
