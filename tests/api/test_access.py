"""Authentication and authorization. The routes are read from the application, so a new route is tested too."""

import hmac
import re
import socket
import time
from types import SimpleNamespace

import psutil
import pytest
from fastapi.routing import iter_route_contexts

from inkstar import server
from inkstar.api import authentication
from inkstar.errors import ForbiddenError, SetupError, UnauthorizedError
from inkstar.settings import load_settings
from tests.support.servers import ApiClient, serve_in_thread

KEY, READ_KEY = "the-api-key", "the-read-key"
PROBES = {"GET /health", "GET /health/live", "GET /health/ready"}
PUBLIC = {"GET /docs", "GET /docs/openapi.json", "GET /openapi.json", "GET /ui/login", "POST /ui/login"}
PUBLIC |= {"GET /static/swagger/{file}", "GET /static/ui/{file}"}
READ_KEY_ROUTES = {
    "GET /users/{user_id}/recommendations",
    "POST /recommendations",
    "GET /rankings/top_rated",
    "GET /rankings/trending",
    "GET /rankings/newest",
    "POST /sentiment",
    "GET /reviews/{review_id}/sentiment",
    "GET /items",
    "GET /items/{item_id}",
    "GET /items/{item_id}/similar",
    "GET /items/{item_id}/summary",
    "GET /metrics",
}


def create_settings(**values):
    return load_settings(_env_file=None, **values)


def probe_routes(api, **headers):
    """Return the routes that accept a request with `headers`, and the statuses with which the others reject it."""
    accepted_routes = set()
    rejection_statuses = set()
    for route in iter_route_contexts(server.create_app(create_settings()).routes):
        pattern = route.path if route.methods else f"{route.path}/{{file}}"
        for method in route.methods or ["GET"]:
            # An id that contains slashes must not match a route with a lower access level.
            for name in ("1", "1%2Frecommendations", "..%2Fhealth"):
                request_headers = {name.replace("_", "-"): value for name, value in headers.items()}
                response = api.request(method, re.sub(r"{.*?}", name, pattern), headers=request_headers)
                if response.status_code in (401, 403) and "problem" in response.headers["content-type"]:
                    rejection_statuses.add(response.status_code)
                else:
                    accepted_routes.add(f"{'GET' if method == 'HEAD' else method} {pattern}")
    return accepted_routes, rejection_statuses


@pytest.fixture(scope="module")
def anonymous_client(tmp_path_factory):
    """A client without a key, of a server with both."""
    url = f"sqlite:///{tmp_path_factory.mktemp('anonymous_client')}/inkstar.db"
    with (
        serve_in_thread(database_url=url, api_key=KEY, read_key=READ_KEY) as api,
        ApiClient(api.base_url.port) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def no_auth_client(tmp_path_factory):
    with serve_in_thread(database_url=f"sqlite:///{tmp_path_factory.mktemp('no_auth_client')}/inkstar.db") as api:
        yield api


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"authorization": "Bearer", "x_api_key": ""},
        {"authorization": f"Bearer {KEY[:-1]}", "x_api_key": f"{KEY}x"},
        {"authorization": f"Basic {KEY}", "cookie": f"{authentication.SESSION_COOKIE}=99999999999.0"},
    ],
    ids=["none", "empty", "near miss", "wrong scheme"],
)
def test_without_the_key_only_probes_and_public_pages_are_accessible(anonymous_client, headers):
    assert probe_routes(anonymous_client, **headers) == (PROBES | PUBLIC, {401})


@pytest.mark.parametrize("headers", [{"authorization": f"bearer {READ_KEY}"}, {"x_api_key": READ_KEY}])
def test_the_read_key_is_accepted_only_by_the_listed_routes(anonymous_client, headers):
    assert probe_routes(anonymous_client, **headers) == (PROBES | PUBLIC | READ_KEY_ROUTES, {403})


def test_the_api_key_is_accepted_by_every_route(anonymous_client):
    accepted_routes, rejection_statuses = probe_routes(anonymous_client, x_api_key=KEY)
    assert {"GET /", "GET /export", "DELETE /users/{user_id}", "POST /ui/upload"} <= accepted_routes
    assert not rejection_statuses


def test_a_401_says_how_to_send_the_key(anonymous_client):
    response = anonymous_client.get("/reviews", params={"api_key": KEY})
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert "X-API-Key" in response.json()["detail"]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
        {"sec_fetch_site": "cross-site", "sec_fetch_dest": "script"},
        {"sec_fetch_site": "same-site", "origin": "http://127.0.0.1:1"},
        {"host": "localhost.example", "sec_fetch_site": "same-origin"},
        {"x_forwarded_for": "127.0.0.1"},
    ],
    ids=["origin", "sandbox", "script tag", "another port", "DNS rebinding", "proxy"],
)
def test_with_no_key_other_sites_and_proxies_reach_only_probes(no_auth_client, headers):
    assert probe_routes(no_auth_client, **headers) == (PROBES, {403})


@pytest.mark.parametrize(
    "header", ["Forwarded", "Via", "X-Forwarded-Host", "X-Forwarded-Prefix", "X-Real-IP", "CF-Connecting-IP"]
)
def test_each_forwarding_header_is_detected(no_auth_client, header):
    assert "INKSTAR_API_KEY" in no_auth_client.get("/reviews", headers={header: "anything"}).json()["detail"]


def test_a_proxy_that_adds_no_header_is_detected_by_its_http_version(no_auth_client):
    with (
        socket.create_connection(("127.0.0.1", no_auth_client.base_url.port)) as proxy,
        proxy.makefile("rb") as response,
    ):
        proxy.sendall(b"GET /reviews HTTP/1.0\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        assert re.search(rb" 403 .*HTTP/1\.0.*INKSTAR_API_KEY", response.read(), re.DOTALL)


def test_with_no_key_loopback_clients_are_accepted(no_auth_client):
    port = no_auth_client.base_url.port
    for host in (f"127.0.0.1:{port}", f"localhost:{port}", f"[::1]:{port}"):
        assert no_auth_client.post("/rebuilds", headers={"host": host, "origin": f"http://{host}"}).status_code == 202
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert no_auth_client.get("/docs", headers=link).status_code == 200
    assert no_auth_client.post("/rebuilds", headers=link).status_code == 403


@pytest.mark.parametrize("media_type", ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data", ""])
def test_form_media_types_are_rejected(no_auth_client, media_type):
    body = b'{"id": "r1", "user_id": "u", "item_id": "m"}'
    assert no_auth_client.post("/reviews", content=body, headers={"content-type": media_type}).status_code == 415
    assert no_auth_client.get("/reviews/r1").status_code == 404


def test_with_no_key_a_remote_client_is_rejected():
    with pytest.raises(ForbiddenError, match="another machine"):
        authentication.Authenticator(create_settings()).authorize_request(
            "GET", "/items", {b"host": b"localhost"}, "192.0.2.1"
        )


def test_a_session_expires_and_ends_with_its_key(monkeypatch):
    authenticator = authentication.Authenticator(create_settings(api_key=KEY))
    headers = {b"cookie": f"{authentication.SESSION_COOKIE}={authenticator.create_session()}".encode()}
    authenticator.authorize_request("GET", "/reviews", headers, "127.0.0.1")
    with pytest.raises(ForbiddenError):
        authenticator.authorize_request(
            "POST", "/rebuilds", headers | {b"origin": b"https://elsewhere.example"}, "127.0.0.1"
        )
    with pytest.raises(UnauthorizedError):
        authentication.Authenticator(create_settings(api_key="a new key")).authorize_request(
            "GET", "/reviews", headers, "127.0.0.1"
        )
    later = time.time() + authentication.SESSION_SECONDS + 1
    monkeypatch.setattr(authentication, "time", SimpleNamespace(time=lambda: later))
    with pytest.raises(UnauthorizedError):
        authenticator.authorize_request("GET", "/reviews", headers, "127.0.0.1")


def test_keys_are_compared_in_constant_time(monkeypatch):
    compared_lengths = []
    monkeypatch.setattr(hmac, "compare_digest", lambda *pair: compared_lengths.append(tuple(map(len, pair))))
    authenticator = authentication.Authenticator(create_settings(api_key=KEY))
    assert not authenticator.is_api_key(b"x")
    assert not authenticator.is_api_key(KEY.encode())
    assert compared_lengths == [(32, 32)] * 2


@pytest.mark.parametrize("keys", [{"api_key": " "}, {"read_key": READ_KEY}, {"api_key": KEY, "read_key": f"{KEY} "}])
def test_ineffective_key_settings_are_rejected(keys):
    with pytest.raises(SetupError, match="INKSTAR_API_KEY"):
        create_settings(**keys)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
@pytest.mark.parametrize("no_auth", [False, True])
def test_no_start_on_another_address_without_a_key(host, no_auth, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "_check_port_available", lambda *_: pytest.fail("run_server did not reject the host"))
    with pytest.raises(SetupError, match="set INKSTAR_API_KEY"):
        server.run_server(host, 8000, 1, with_worker=False, no_auth=no_auth)


def test_it_listens_on_loopback_by_default(launch, sqlite_url):
    process = launch("serve", "--no-worker", database_url=sqlite_url).wait_until_ready()
    sockets = psutil.Process(process.pid).net_connections()
    assert [tuple(socket.laddr) for socket in sockets if socket.status == "LISTEN"] == [("127.0.0.1", process.port)]
