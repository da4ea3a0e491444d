"""Each limit, against a real process whose memory is capped_api."""

import http.client
import json
import resource
from contextlib import closing

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkstar import limits
from inkstar.api.body_limits import ValueCounter
from tests.support.servers import CliProcess

MEMORY_HEADROOM_BYTES = 400 * 2**20
JSON_HEADERS = {"content-type": "application/json"}
REVIEW = {"user_id": "u", "item_id": "m"}


@pytest.fixture(scope="module")
def capped_api(tmp_path_factory):
    server = CliProcess(tmp_path_factory.mktemp("capped"), "serve", "--no-worker")
    try:
        server.wait_until_ready().api.request_json("POST", "/reviews", REVIEW | {"text": "很好"})
        cap = psutil.Process(server.pid).memory_info().data + MEMORY_HEADROOM_BYTES
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server.api
    finally:
        server.kill_group()


def generate_names(count):
    return [str(number) for number in range(count)]


def send_body(api, method, path, body, *, chunked):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    blocks = (content[start : start + 2**16] for start in range(0, len(content), 2**16))
    return api.request(method, path, content=blocks if chunked else content, headers=JSON_HEADERS)


LIMIT_CASES = {
    "id": (limits.MAX_ID_CHARACTERS, "POST /reviews", lambda n: REVIEW | {"id": "长" * n}),
    "text": (limits.MAX_REVIEW_CHARACTERS, "POST /reviews", lambda n: REVIEW | {"text": "😀" * n}),
    "text and pros": (
        limits.MAX_REVIEW_CHARACTERS,
        "POST /reviews",
        lambda n: REVIEW | {"text": "好" * (n - 1), "pros": "好"},
    ),
    "criteria": (
        limits.MAX_REVIEW_CRITERIA,
        "POST /reviews",
        lambda n: REVIEW | {"criteria": dict.fromkeys(generate_names(n), 3)},
    ),
    "reviews": (limits.MAX_BATCH_ENTRIES, "POST /reviews/batch", lambda n: [REVIEW] * n),
    "items": (limits.MAX_BATCH_ENTRIES, "POST /items/batch", lambda n: [{"id": "m"}] * n),
    "texts": (limits.MAX_BATCH_ENTRIES, "POST /sentiment", lambda n: {"texts": ["好"] * n}),
    "a text": (limits.MAX_REVIEW_CHARACTERS, "POST /sentiment", lambda n: {"texts": ["好" * n]}),
    "moderation": (limits.MAX_BATCH_ENTRIES, "POST /moderation", lambda n: {"user_ids": ["u"] * n, "hidden": False}),
    "title": (limits.MAX_TITLE_CHARACTERS, "PUT /items/m", lambda n: {"title": "长" * n}),
    "categories": (limits.MAX_ITEM_CATEGORIES, "PUT /items/m", lambda n: {"categories": generate_names(n)}),
    "words": (limits.MAX_CRITERION_KEYWORDS, "PUT /criteria/c", lambda n: {"words": generate_names(n)}),
    "n": (limits.MAX_LIST_ITEMS, "POST /recommendations", lambda n: {"n": n}),
    "offset": (limits.MAX_LIST_OFFSET, "POST /recommendations", lambda n: {"offset": n}),
    "candidates": (limits.MAX_LIST_ITEMS, "POST /recommendations", lambda n: {"candidates": generate_names(n)}),
    "liked": (limits.MAX_LIST_ITEMS, "POST /recommendations", lambda n: {"liked": generate_names(n)}),
}


@pytest.mark.parametrize("name", LIMIT_CASES)
def test_the_limit_is_accepted_and_one_more_is_rejected_with_its_value(capped_api, name):
    limit, route, build_body = LIMIT_CASES[name]
    assert send_body(capped_api, *route.split(), build_body(limit), chunked=True).is_success
    for chunked in (False, True):
        response = send_body(capped_api, *route.split(), build_body(limit + 1), chunked=chunked)
        assert response.status_code == 422
        assert str(limit) in response.json()["detail"]
        assert len(response.content) < 1_000


@pytest.mark.parametrize(
    "path",
    ["/users/u/recommendations?n=", "/users/u/similar?n=", "/items/m/similar?n=", "/reviews?limit=", "/items?limit="],
)
def test_a_list_has_a_maximum_length(capped_api, path):
    assert capped_api.get(f"{path}{limits.MAX_LIST_ITEMS}").is_success
    assert str(limits.MAX_LIST_ITEMS) in capped_api.get(f"{path}{limits.MAX_LIST_ITEMS + 1}").json()["detail"]


@pytest.mark.parametrize(
    ("path", "limit", "limit_text"),
    [("/reviews/batch", limits.MAX_JSON_BYTES, "32 MB"), ("/imports", limits.MAX_UPLOAD_BYTES, "1024 MB")],
)
def test_a_declared_length_is_rejected_before_the_body_is_sent(capped_api, path, limit, limit_text):
    with closing(http.client.HTTPConnection("127.0.0.1", capped_api.base_url.port, timeout=60)) as connection:
        connection.request("POST", path, headers=JSON_HEADERS | {"content-length": str(limit + 1)})
        response = connection.getresponse()
        assert (response.status, json.load(response)["detail"]) == (413, f"the body is past the limit of {limit_text}")


def test_a_chunked_body_is_rejected_before_it_ends(capped_api):
    with closing(http.client.HTTPConnection("127.0.0.1", capped_api.base_url.port, timeout=60)) as connection:
        connection.request("POST", "/reviews", headers=JSON_HEADERS | {"transfer-encoding": "chunked"})
        for _ in range(limits.MAX_JSON_BYTES // 2**20 + 1):
            connection.send(b"100000\r\n" + b" " * 2**20 + b"\r\n")
        assert connection.getresponse().status == 413


def test_the_largest_batch_fits_under_the_cap(capped_api):
    batch = [REVIEW | {"id": name, "text": "a" * 3_200} for name in generate_names(limits.MAX_BATCH_ENTRIES)]
    body = json.dumps(batch).encode().ljust(limits.MAX_JSON_BYTES)
    assert (
        send_body(capped_api, "POST", "/reviews/batch", body, chunked=True).json()["created"]
        == limits.MAX_BATCH_ENTRIES
    )


EXPENSIVE_BODIES = {
    "tiny values": ("/reviews/batch", lambda: b"[" + b"{}," * 10_000_000 + b"{}]", 413),
    "deep nesting": ("/reviews/batch", lambda: b"[" * 400_000 + b"]" * 400_000, 422),
    "a long number": ("/reviews", lambda: b'{"user_id": ' + b"9" * 10_000_000 + b"}", 422),
    "many entries": ("/reviews/batch", lambda: [0] * 990_000, 422),
    "many criteria": ("/reviews", lambda: REVIEW | {"criteria": dict.fromkeys(generate_names(990_000), "")}, 422),
    "many bad texts": ("/sentiment", lambda: {"texts": [0] * 990_000}, 422),
    "unknown fields": ("/reviews", lambda: dict.fromkeys(generate_names(990_000), 0), 422),
    "unknown fields in each": ("/reviews/batch", lambda: [dict.fromkeys(generate_names(95), 0)] * 10_000, 422),
    "invalid ratings in each": (
        "/reviews/batch",
        lambda: [REVIEW | {"criteria": dict.fromkeys(generate_names(64), "")}] * 10_000,
        422,
    ),
    "off the scale in each": (
        "/reviews/batch",
        lambda: [REVIEW | {"criteria": dict.fromkeys(generate_names(64), 9)}] * 10_000,
        422,
    ),
    "unknown fields in each item": ("/items/batch", lambda: [dict.fromkeys(generate_names(95), 0)] * 10_000, 422),
    "bad categories in each": ("/items/batch", lambda: [{"id": "m", "categories": [0] * 64}] * 10_000, 422),
    "not a number": ("/reviews", lambda: b'{"user_id": "u", "item_id": "m", "rating": NaN}', 422),
    "a lone surrogate": ("/reviews", lambda: b'{"user_id": "\\ud800", "item_id": "m", "\\udfff": 1}', 422),
    "not UTF-8": ("/reviews", lambda: '{"user_id": "用户", "item_id": "m"}'.encode("gbk"), 422),
}


@pytest.mark.parametrize("name", EXPENSIVE_BODIES)
def test_a_body_that_is_expensive_to_parse_or_to_report_is_rejected(capped_api, name):
    path, body, status = EXPENSIVE_BODIES[name]
    response = send_body(capped_api, "POST", path, body(), chunked=True)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert capped_api.is_ready()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('\\",[{a', max_size=8), min_size=1, max_size=6), st.integers(1, 7))
def test_values_are_counted_at_any_chunk_boundary(texts, size):
    body, counter = json.dumps(texts).encode(), ValueCounter()
    assert [counter.feed(body[start : start + size]) for start in range(0, len(body), size)][-1] == len(texts)
