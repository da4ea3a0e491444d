"""Item attributes, and the filters on them."""

import pytest

from inkstar import limits
from tests.support.reviews import generate_reviews

ITEMS = [
    {
        "id": f"m{index}",
        "categories": ["水果" if index % 3 == 0 else "零食"],
        "attributes": {
            "price": index * 10,
            "in_stock": index % 2 == 0,
            "region": ["华东", "华南", "华北"][index % 4 :],
        },
        "published_at": f"2024-01-{index + 1:02}",
    }
    for index in range(30)
]
LIST_PATHS = ("/users/u1/recommendations", "/users/unknown/recommendations", "/items/m0/similar")


def get_item_ids(client, path, **params):
    return [item["item_id"] for item in client.request_json("GET", path, **params)["items"]]


@pytest.fixture
def client(api):
    api.request_json("POST", "/items/batch", ITEMS)
    api.add_reviews(generate_reviews(200))
    api.rebuild()
    return api


def test_a_filtered_list_is_the_full_list_without_the_failing_items(client):
    expected_indices = {
        ("price<100",): range(10),
        ("price >= 100", "in_stock=true"): range(10, 30, 2),
        ("region=华东|华南", "category!=水果"): [index for index in range(30) if index % 4 < 2 and index % 3],
        ("region!=华北",): range(3, 30, 4),
        ("published_at>=2024-01-21",): range(20, 30),
    }
    for filters, indices in expected_indices.items():
        matching_ids = [f"m{index}" for index in indices]
        assert [item["id"] for item in client.request_json("GET", "/items", filter=filters)["items"]] == matching_ids
        for path in LIST_PATHS:
            allowed_ids = set(get_item_ids(client, path, n=100)) & set(matching_ids)
            filtered_ids = get_item_ids(client, path, n=100, filter=filters)
            assert set(filtered_ids) == allowed_ids
            assert get_item_ids(client, path, n=3, offset=1, filter=filters) == filtered_ids[1:4]
        items = client.request_json("POST", "/recommendations", {"filter": filters, "n": 100})["items"]
        assert {item["item_id"] for item in items} == set(matching_ids)


def test_an_attribute_update_applies_to_the_next_request_on_every_replica_and_needs_no_rebuild(
    client, serve, database_url
):
    replica = serve(database_url=database_url)
    for path in LIST_PATHS:
        first_id = get_item_ids(replica, path, filter="in_stock=true")[0]
        for in_stock in (False, True):
            client.request_json("PATCH", f"/items/{first_id}", {"attributes": {"in_stock": in_stock}})
            assert (first_id in get_item_ids(replica, path, filter="in_stock=true")) == in_stock
    patches = [{"id": item["id"], "attributes": {"price": 1}} for item in ITEMS]
    assert client.request_json("PATCH", "/items/batch", patches)["replaced"] == 30
    assert replica.get_recommended_ids("u1", filter="price>1") == []
    assert client.request_json("GET", "/health")["backlog"] == 0
    client.request_json("PATCH", "/items/m1", {"description": "酸甜"})
    assert client.request_json("GET", "/health")["backlog"] == 1


def test_patch_merges_attributes_and_put_replaces_them(serve, database_url):
    api = serve(database_url=database_url, timezone="Asia/Shanghai")
    item = api.request_json("PUT", "/items/m", {"attributes": {"a": 1, "b": "59", "c": None}, "published_at": 20240315})
    assert (item["attributes"], item["published_at"]) == ({"a": 1, "b": "59"}, "2024-03-14T16:00:00Z")
    patched_item = api.request_json("PATCH", "/items/m", {"attributes": {"a": True, "b": None, "d": []}})
    assert patched_item == item | {"attributes": {"a": True, "d": []}}
    assert api.get_recommended_ids("u", filter=["a=true", "d!=x", "published_at=2024-03-15"]) == ["m"]
    assert api.request_json("PUT", "/items/m", {"title": "t"})["attributes"] == {}


def test_an_invalid_item_is_rejected_with_its_field_and_stores_nothing(serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    full_attributes = {f"a{index}": 1 for index in range(limits.MAX_ITEM_ATTRIBUTES)}
    expected = api.request_json("PUT", "/items/m", {"attributes": full_attributes})
    invalid_values = [{"x": 1}, [1], [["x"]], 2**53 + 1, "x" * 1001, ["x"] * 257]
    invalid_bodies = [
        *({"attributes": {"a0": value}} for value in invalid_values),
        *({"attributes": {"a0": None, name: 1}} for name in ("", "a<b", " a", "category", "published_at")),
        *({"attributes": value} for value in (None, [], {"one_too_many": 1})),
        *({"description": value} for value in ("\0", "x" * 20_001)),
        *({"published_at": value} for value in ("yesterday", 2024)),
    ]
    for body in invalid_bodies:
        [field] = body
        [error] = api.patch("/items/m", json=body).json()["errors"]
        assert error["field"].startswith(field), body
        [error] = api.patch("/items/batch", json=[{"id": "m", "title": "t"}, {"id": "m"} | body]).json()["errors"]
        assert error["field"].startswith(f"[1].{field}"), body
    assert api.request_json("GET", "/items/m") == expected


def test_an_invalid_filter_is_rejected_with_its_cause(serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    api.request_json("POST", "/items/batch", ITEMS)
    expected_messages = {
        "prise<100": "did you mean 'price'?",
        "price": "as in price<100",
        "price==100": "as in price<100",
        "price<": "empty value",
        "price<1|2": "requires one number",
        "price<100&in_stock=true": "requires one number",
        "price=cheap": "only numbers",
        "in_stock=1": "only booleans",
        "region>3": "only strings",
        "published_at>soon": "not a date",
    }
    for expression, expected in expected_messages.items():
        for path in (*LIST_PATHS, "/items"):
            response = api.get(path, params={"filter": ["price>0", expression]})
            [error] = response.json()["errors"]
            assert (response.status_code, error["field"]) == (422, "filter[1]")
            assert expected in error["message"]
