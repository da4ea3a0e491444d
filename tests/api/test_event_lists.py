"""How events affect lists, before and after the rebuild that includes them."""

import pytest

from inkstar import limits
from inkstar.schemas.recommendations import RecommendationParams
from inkstar.service.histories import look_up_users
from inkstar.service.recommendations import recommend_from_cache
from tests.support.demo_data import generate_demo_items, generate_demo_reviews

CATEGORY_BY_ITEM = {item["id"]: item["categories"][0] for item in generate_demo_items()}


@pytest.fixture
def client(api):
    api.request_json("POST", "/items/batch", generate_demo_items())
    api.add_reviews(generate_demo_reviews(users=200))
    api.rebuild()
    return api


def post_events(client, user_id, event_type, item_ids):
    events = [{"user_id": user_id, "item_id": item_id, "type": event_type} for item_id in item_ids]
    return client.request_json("POST", "/events/batch", events)["ids"]


def find_excluded_items(client, user_id, **params):
    """Return the items that are missing from the user's list, which must be the same on the fast and slow paths."""
    items = client.request_json("GET", f"/users/{user_id}/recommendations", n=200, **params)["items"]
    assert client.request_json("POST", "/recommendations", {"user_id": user_id, "n": 200, **params})["items"] == items
    return CATEGORY_BY_ITEM.keys() - {item["item_id"] for item in items}


def test_exclude_seen_follows_events_their_deletion_and_their_type_settings(client):
    client.add_reviews([{"user_id": "shopper", "item_id": "i1", "text": "很好吃"}])
    client.rebuild()
    [purchase_id] = post_events(client, "shopper", "purchase", ["i2"])
    for event_type, item_id in {"dislike": "i3", "view": "i4", "rent": "i5", "impression": "i6"}.items():
        post_events(client, "shopper", event_type, [item_id])
    for _ in ("before the rebuild", "after the rebuild"):
        assert find_excluded_items(client, "shopper") == {"i1", "i2", "i3"}
        assert find_excluded_items(client, "shopper", exclude_seen="all") == {"i1", "i2", "i3", "i4", "i5"}
        [lookup] = look_up_users(client.runtime, ["shopper"])
        assert recommend_from_cache(client.runtime, "shopper", lookup, RecommendationParams()) is not None
        client.rebuild()
    client.request_json("PUT", "/event-types/rent", {"weight": 0, "consumed": True})
    assert find_excluded_items(client, "shopper") == {"i1", "i2", "i3", "i5"}
    client.request_json("DELETE", f"/events/{purchase_id}")
    assert find_excluded_items(client, "shopper") == {"i1", "i3", "i5"}


def test_a_purchase_stays_excluded_for_a_hidden_user_and_past_the_read_limit(client):
    post_events(client, "hidden", "purchase", ["i1"])
    client.request_json("POST", "/moderation", {"user_ids": ["hidden"]})
    client.request_json(
        "POST", "/events", {"user_id": "frequent", "item_id": "i1", "type": "purchase", "created_at": "2020-01-01"}
    )
    post_events(client, "frequent", "purchase", ["i2"] * limits.MAX_EVENTS_PER_TYPE)
    for _ in ("before the rebuild", "after the rebuild"):
        assert find_excluded_items(client, "hidden") == {"i1"}
        assert find_excluded_items(client, "frequent") == {"i1", "i2"}
        client.rebuild()


def test_an_event_on_a_new_item_is_served_and_is_deleted_with_the_item(api, monkeypatch):
    monkeypatch.setattr("inkstar.service.items.DELETE_CHUNK_ROWS", 3)
    post_events(api, "u", "view", ["kept", *["deleted"] * 7])
    assert sorted(api.get_recommended_ids("u")) == ["deleted", "kept"]
    api.request_json("DELETE", "/items/deleted")
    assert [event["item_id"] for event in api.request_json("GET", "/events")["events"]] == ["kept"]
    assert api.get_recommended_ids("u") == ["kept"]


def test_a_recommendation_id_attributes_events_to_its_method_and_variant(client):
    for path in ("/users/u1/recommendations", "/items/i1/similar"):
        response = client.request_json("GET", path, variant="对照组")
        event = {"user_id": "u1", "item_id": response["items"][0]["item_id"], "type": "impression"}
        client.request_json("POST", "/events", event | {"recommendation_id": response["recommendation_id"]})
    totals = client.request_json("GET", "/reports/clicks")["totals"]
    assert {(row["method"], row["variant"], row["impressions"]) for row in totals} == {
        ("auto", "对照组", 1),
        ("similar", "对照组", 1),
    }


def test_a_user_with_only_events_gets_a_personal_list_on_the_next_request(client):
    match_count = 0
    for category in set(CATEGORY_BY_ITEM.values()):
        item_ids = [item_id for item_id in CATEGORY_BY_ITEM if CATEGORY_BY_ITEM[item_id] == category][:4]
        post_events(client, category, "purchase", item_ids)
        post_events(client, category, "view", item_ids)
        items = client.request_json("GET", f"/users/{category}/recommendations", explain=True)["items"]
        match_count += sum(CATEGORY_BY_ITEM[item["item_id"]] == category for item in items)
        assert items[0]["source"] == "personal"
        terms = [term for item in items for term in item["because"] if term["kind"] == "event"]
        assert {term["event_type"] for term in terms} == {"purchase"}
        assert {term["item_id"] for term in terms} <= set(item_ids)
        assert client.request_json("GET", f"/users/{category}")["reviews"] == 0
        assert client.request_json("GET", f"/users/{category}/similar")["users"]
    # By chance, 8 of the 60 items would be in the user's category.
    assert match_count >= 20


def test_a_buy_again_list_starts_with_the_most_purchased_item(client):
    post_events(client, "shopper", "purchase", ["i7", "i8", "i8", "i8", "i8"])
    assert client.get_recommended_ids("shopper", exclude_seen="none", n=2) == ["i8", "i7"]
    assert find_excluded_items(client, "u1", exclude_seen="none") == set()


def test_a_batched_lookup_reads_every_users_events_when_one_user_exceeds_the_row_limit(api):
    event_counts = {"before": 2, "frequent": 2_000, "after": 3}
    for user_id, count in event_counts.items():
        post_events(api, user_id, "view", ["i1"] * count)
    lookups = look_up_users(api.runtime, ["after", "frequent", "unknown", "before", "after"])
    counts = [lookup.live_events and len(lookup.live_events.items) for lookup in lookups]
    assert counts == [3, limits.MAX_EVENTS_PER_TYPE, None, 2, 3]
