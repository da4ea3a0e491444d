"""The read key reveals neither a user's reviews nor hidden text."""

import pytest

from inkstar.errors import UnavailableError
from tests.support.reviews import generate_reviews
from tests.support.servers import ApiClient


@pytest.fixture
def admin(serve, database_url):
    api = serve(database_url=database_url, api_key="api-key", read_key="read-key")
    api.add_reviews(generate_reviews(200))
    return api


@pytest.fixture
def reader(admin):
    with ApiClient(admin.base_url.port, "read-key") as client:
        yield client


def test_explaining_a_users_list_needs_the_api_key(admin, reader):
    admin.rebuild()
    for value in ("true", "1", "on"):
        assert reader.get("/users/u1/recommendations", params={"explain": value}).status_code == 403
    for body in ({"user_id": "u1"}, {"user_id": "u1", "liked": ["m1"]}, {"user_id": "absent"}):
        assert reader.post("/recommendations", json=body | {"explain": True}).status_code == 403
    assert reader.get_recommended_ids("u1", explain=False) == admin.get_recommended_ids("u1", explain=True)
    assert "review_id" in admin.get("/users/u1/recommendations?explain=true&method=item").text

    # A visitor's explanation cites only the items in the request.
    items = reader.request_json("POST", "/recommendations", {"liked": ["m1"], "explain": True, "method": "item"})[
        "items"
    ]
    terms = [term for item in items for term in item["because"] if "item_id" in term]
    assert {(term["item_id"], term["review_id"]) for term in terms} == {("m1", None)}


@pytest.mark.parametrize("moderation", [{"review_ids": ["spam"]}, {"user_ids": ["spammer"]}], ids=["review", "user"])
def test_a_hidden_review_is_not_found(admin, reader, moderation):
    not_found = reader.get("/reviews/spam/sentiment")
    admin.add_reviews([{"id": "spam", "user_id": "spammer", "item_id": "new", "text": "非常好吃"}])
    admin.rebuild()
    assert "好吃" in reader.get("/reviews/spam/sentiment").text
    assert "好吃" in reader.get("/items/new/summary").text

    admin.request_json("POST", "/moderation", moderation)
    response = reader.get("/reviews/spam/sentiment")
    assert (response.status_code, response.text) == (404, not_found.text)
    assert "好吃" not in reader.get("/items/new/summary").text
    assert "好吃" in admin.get("/reviews/spam/sentiment").text


def test_an_outage_does_not_name_the_database_host(admin, reader, monkeypatch):
    def raise_outage():
        raise UnavailableError('the database cannot be used: connection to "db.internal" failed')

    monkeypatch.setattr(admin.runtime.database, "connect", raise_outage)
    assert reader.get("/items").json()["detail"] == "the database cannot be used"
    assert "db.internal" in admin.get("/items").json()["detail"]
