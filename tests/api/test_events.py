from concurrent.futures import ThreadPoolExecutor

import pytest

from inkstar import limits
from inkstar.data.recommendation_ids import encode_recommendation_id
from inkstar.store import events as event_store

EVENT = {"user_id": "u1", "item_id": "m1", "type": "view"}


def list_all_events(api, **params):
    page = api.request_json("GET", "/events", **params)
    events = page["events"]
    while page["next_cursor"]:
        page = api.request_json("GET", "/events", cursor=page["next_cursor"], **params)
        events += page["events"]
    return events


def test_event_lifecycle(api):
    sent = EVENT | {
        "created_at": "1969-03-15T08:07:00Z",
        "recommendation_id": encode_recommendation_id("auto", "乙", 3),
    }
    response = api.post("/events", json=sent | {"type": "VIEW"})
    event = response.json()
    assert (response.status_code, event) == (201, sent | {"id": event["id"]})
    assert api.request_json("GET", f"/events/{event['id']}") == event
    assert api.post("/events", json=event).status_code == 200
    assert list_all_events(api) == [event]
    assert api.request_json("GET", "/reviews")["reviews"] == []
    assert api.request_json("GET", "/items/m1")["id"] == "m1"

    api.request_json("DELETE", f"/events/{event['id']}")
    assert api.delete(f"/events/{event['id']}").status_code == 404
    assert list_all_events(api) == []


def test_only_an_id_makes_a_post_idempotent(api):
    first, retry = (api.post("/events", json=EVENT | {"id": 7}) for _ in range(2))
    assert (first.status_code, retry.status_code, retry.json()) == (201, 200, first.json())
    batch = [
        EVENT,
        EVENT,
        EVENT | {"id": "7", "type": "cart"},
        EVENT | {"id": "8"},
        EVENT | {"id": "8", "type": "like"},
    ]
    result = api.request_json("POST", "/events/batch", batch)
    assert (result["created"], result["replaced"], result["unchanged"]) == (3, 1, 0)
    stored = {event["id"]: event for event in list_all_events(api)}
    assert [stored[event_id]["type"] for event_id in result["ids"]] == ["view", "view", "cart", "like", "like"]
    assert len(stored) == 4
    assert stored["7"]["created_at"] == first.json()["created_at"]


def test_invalid_batch_names_the_field_and_stores_nothing(api):
    invalid_values = {"type": "x" * 65, "user_id": "", "recommendation_id": "abc", "created_at": "soon", "kind": 1}
    for field, value in invalid_values.items():
        response = api.post("/events/batch", json=[EVENT, EVENT | {field: value}])
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, f"[1].{field}")
    too_many_types = [EVENT | {"type": f"t{index}"} for index in range(limits.MAX_EVENT_TYPES)]
    assert api.post("/events/batch", json=too_many_types).json()["errors"][0]["field"] == "type"
    assert list_all_events(api) == []
    assert api.get("/users/u1").status_code == 404


def test_pages_contain_each_matching_event_once(api, monkeypatch):
    monkeypatch.setattr(event_store, "MAX_SCANNED_EVENTS", 5)
    batch = [
        {
            "user_id": f"u{index % 2}",
            "item_id": f"m{index % 3}",
            "type": ("view", "view", "impression", "view", "share")[index % 5],
            "created_at": f"2024-03-{1 + index % 7:02}T00:00:00Z",
        }
        | ({"id": f"e{index}"} if index % 4 else {})
        for index in range(60)
    ]
    api.request_json("POST", "/events/batch", batch)
    events = list_all_events(api, limit=1000)
    assert [event["created_at"] for event in events] == sorted((event["created_at"] for event in batch), reverse=True)
    for params in (
        {},
        {"user_id": "u1"},
        {"item_id": "m1"},
        {"type": "share"},
        {"item_id": "m1", "type": "view"},
        {"user_id": "u0", "item_id": "m2", "type": "view"},
        {"user_id": "unknown"},
        {"type": "unknown"},
    ):
        expected = [event for event in events if params.items() <= event.items()]
        assert list_all_events(api, limit=4, **params) == expected, params
    expected = [event for event in events if event["created_at"].startswith("2024-03-02")]
    assert list_all_events(api, since="2024-03-02", until="2024-03-03") == expected


def test_event_type_settings(api):
    api.request_json("POST", "/events", EVENT | {"type": "share"})
    expected = {"name": "view", "weight": 0.2, "consumed": True}
    assert api.request_json("PUT", "/event-types/view", {"consumed": True}) == expected
    types = api.request_json("GET", "/event-types")["event_types"]
    assert expected in types
    assert types[-1] == {"name": "share", "weight": 0.3, "consumed": False}
    assert api.request_json("PUT", "/event-types/view", {})["consumed"] is False
    for name, weight in (("impression", 1), ("view", 11), ("view", "1"), ("x" * 65, 1)):
        assert api.put(f"/event-types/{name}", json={"weight": weight}).status_code == 422


@pytest.mark.parametrize("record_path", ["/users/u1", "/items/m1"])
def test_events_are_deleted_with_their_user_or_item(api, record_path):
    other = {"id": "other", "user_id": "u2", "item_id": "m2", "type": "view"}
    api.request_json("POST", "/events/batch", [EVENT, EVENT | {"type": "impression"}, other])
    api.request_json("DELETE", record_path)
    assert [event["id"] for event in list_all_events(api)] == ["other"]


def test_concurrent_posts_get_their_own_results(api):
    custom_types = [EVENT | {"type": f"t{index}"} for index in range(limits.MAX_EVENT_TYPES - 8)]
    api.request_json("POST", "/events/batch", custom_types)
    bodies = [
        {"id": f"e{index // 2}", "user_id": "u2", "item_id": f"m{index // 2}", "type": "view" if index < 36 else "new"}
        for index in range(40)
    ]
    bodies = bodies[::2] + bodies[1::2]
    with ThreadPoolExecutor(40) as executor:
        responses = list(executor.map(lambda body: api.post("/events", json=body), bodies))
    assert sorted(response.status_code for response in responses) == [200] * 18 + [201] * 18 + [422] * 4
    stored = {event["id"]: event for event in list_all_events(api, user_id="u2")}
    for body, response in zip(bodies, responses, strict=True):
        assert stored.get(body["id"]) == (response.json() if body["type"] == "view" else None)
