"""Unknown query parameters, the Allow header and the media types of static files."""

import mimetypes
import re

import pytest

from tests.support.servers import serve_in_thread


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serve_in_thread(database_url=f"sqlite:///{tmp_path_factory.mktemp('routing')}/inkstar.db") as api:
        yield api


@pytest.fixture(scope="module")
def paths(client):
    """The OpenAPI operations by path, with 1 for each path parameter."""
    return {
        re.sub(r"{.*?}", "1", path): item for path, item in client.request_json("GET", "/openapi.json")["paths"].items()
    }


def test_every_route_rejects_an_unknown_parameter_and_accepts_its_own(client, paths):
    for path, operations in paths.items():
        for method, operation in operations.items():
            names = [parameter["name"] for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
            response = client.request(method, path, params=dict.fromkeys([*names, "_", "max_price"], "1"))
            assert response.status_code == 422, (method, path)
            assert [error["field"] for error in response.json()["errors"]] == ["max_price"]


def test_a_rejected_request_has_no_effect(client):
    client.request_json("PUT", "/items/kept", {})
    assert client.delete("/items/kept?dry_run=true").status_code == 422
    assert client.get("/items/kept").status_code == 200


@pytest.mark.parametrize(
    ("url", "expected_ending"),
    [
        ("/reviews?userId=u", "did you mean 'user_id'?"),
        ("/reviews?item=m", "did you mean 'item_id'?"),
        ("/items?categories=a", "did you mean 'category'?"),
        ("/users/u/recommendations?exclude[]=m", "did you mean 'exclude'?"),
        ("/users/u/similar?limit=3", "limit: unknown query parameter; this route accepts n"),
        ("/model?价格", "价格: unknown query parameter; this route accepts none"),
        ("/items/m?item_id=n", "this route accepts none"),
    ],
)
def test_the_error_names_the_valid_parameters(client, url, expected_ending):
    assert client.get(url).json()["detail"].endswith(expected_ending)


def test_the_cache_buster_and_encoded_names_change_nothing(client):
    client.request_json("PUT", "/items/m", {"categories": ["日料 a+b&c"]})
    page = client.get("/items?_=1&%63ategory=日料+a%2Bb%26c&").json()
    assert [item["id"] for item in page["items"]] == ["m"]
    for url in ("/export?_=1", "/health?_=1", "/users/u/recommendations?n=1&_", "/?utm_source=mail"):
        assert client.get(url).status_code == 200, url


def test_allow_lists_every_method(client, paths):
    def get_allowed_methods(path):
        response = client.request("TRACE", path)
        assert response.status_code == 405
        return set(response.headers["allow"].split(", "))

    for path, operations in paths.items():
        assert get_allowed_methods(path) >= {method.upper() for method in operations}
    assert get_allowed_methods("/reviews") == get_allowed_methods("/ui/login") == {"GET", "HEAD", "POST"}
    assert get_allowed_methods("/static/ui/logo.svg") == {"GET", "HEAD"}


def test_static_media_types_ignore_the_hosts_registry(serve, sqlite_url):
    expected_types = {
        "ui/dashboard.js": "text/javascript",
        "ui/dashboard.css": "text/css",
        "ui/logo.svg": "image/svg+xml",
        "swagger/swagger-ui-bundle.js": "text/javascript",
        "swagger/favicon.png": "image/png",
    }
    for name in expected_types:
        mimetypes.add_type("text/plain", f".{name.rpartition('.')[2]}")
    api = serve(database_url=sqlite_url)
    actual_types = {name: api.head(f"/static/{name}").headers["content-type"].split(";")[0] for name in expected_types}
    assert actual_types == expected_types
