"""Requests that offer `Upgrade: h2c`, as Java's HttpClient and `curl --http2` do, are served over HTTP/1.1."""

import http.client
import json
import random
import re
import shutil
import socket
import subprocess
from contextlib import closing, suppress

import pytest

from tests.support.reviews import generate_reviews
from tests.support.servers import CliProcess

HEADERS = {
    "Connection": "Upgrade, HTTP2-Settings",
    "Upgrade": "h2c",
    "HTTP2-Settings": "AAMAAABkAAQCAAAAAAIAAAAA",
    "Content-Type": "application/json",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    process = CliProcess(tmp_path_factory.mktemp("upgrade"), "serve", "--no-worker")
    try:
        yield process.wait_until_ready()
    finally:
        process.kill_group()


def test_bodies_arrive_and_the_connection_is_reused(server):
    body = json.dumps({"texts": ["很好"] * 2}).encode().ljust(2**20)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        for content in (body, iter([body[:5], body[5:]]), body.strip()):
            connection.request("POST", "/sentiment", content, HEADERS)
            response = connection.getresponse()
            assert (response.status, response.will_close) == (200, False)
            assert len(json.load(response)["results"]) == 2


@pytest.mark.parametrize("seed", range(5))
def test_pipelined_requests_survive_any_split_and_a_body_is_never_a_request(server, seed):
    head = "Host: localhost\r\n" + "".join(f"{name}: {value}\r\n" for name, value in HEADERS.items())
    bodies = ['{"texts": ["good"]}', "GET /absent HTTP/1.1\r\nHost: localhost\r\n\r\n", '{"texts": []}']
    requests = [f"POST /sentiment HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies]
    requests.append(f"GET /health/live HTTP/1.1\r\n{head}Connection: close\r\n\r\n")
    stream = "".join(requests).encode()
    offsets = [0, *sorted(random.Random(seed).sample(range(len(stream)), seed * 10))]
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection, connection.makefile("rb") as output:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start, end in zip(offsets, [*offsets[1:], None], strict=True):
            connection.sendall(stream[start:end])
        assert re.findall(rb"HTTP/1.1 (\d+)", output.read()) == [b"200", b"422", b"200", b"200"]


def test_curl_http2(server):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    url = f"http://127.0.0.1:{server.port}/reviews/batch"
    options = ["--silent", "--noproxy", "*", "--http2", "-H", "Expect: 100-continue", "--json", "@-"]
    output = subprocess.check_output(
        ["curl", *options, url], input=json.dumps(generate_reviews(50)), text=True, timeout=60
    )
    assert json.loads(output).get("created") == 50, output


def test_connect_is_rejected(server):
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(b"CONNECT /items HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_headers_have_a_size_limit(server):
    with socket.create_connection(("127.0.0.1", server.port), 10) as connection:
        with suppress(ConnectionError):
            connection.sendall(b"GET /items HTTP/1.1\r\nHost: localhost\r\nX-Padding: " + b"a" * 2**18)
        assert connection.recv(100).startswith(b"HTTP/1.1 431")
