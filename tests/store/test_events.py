import random
from itertools import batched

import numpy as np
import pytest

from inkstar import limits
from inkstar.data.events import BUILTIN_TYPE_KEYS, EventRow, ImportedEventIds
from inkstar.data.recommendation_ids import encode_recommendation_id
from inkstar.settings import load_settings
from inkstar.store import event_columns
from inkstar.store.event_writes import delete_expired_events, has_expired_events, upsert_events
from inkstar.store.opening import open_database
from inkstar.store.state import begin_write, read_state

SECOND = 10**6


@pytest.fixture
def database(database_url):
    with open_database(load_settings(_env_file=None, database_url=database_url)) as database:
        yield database


def add_events(database, rows):
    with begin_write(database) as transaction:
        upsert_events(transaction, rows)
    return transaction.state


def test_events_advance_only_their_own_sequence_and_impressions_none(database):
    state = add_events(database, [EventRow(None, user_id, "m", "view", None) for user_id in "ab"])
    assert (state.counter, state.event_sequence) == (0, 2)
    state = add_events(database, [EventRow(None, "a", "m", "impression", None), EventRow(None, "b", "m", "cart", None)])
    assert (state.counter, state.event_sequence) == (0, 3)
    with database.begin_read() as connection:
        assert event_columns.find_users_with_event_changes(connection, 2) == [1]


def test_request_reads_a_bounded_number_of_each_type_and_training_reads_all(database, monkeypatch):
    view_count = limits.MAX_EVENTS_PER_TYPE + 50
    views = [EventRow(None, "u", "viewed", "view", time * SECOND) for time in range(view_count, 0, -1)]
    others = [EventRow(None, "u", "bought", "purchase", 0), EventRow(None, "u", "shown", "impression", 0)]
    state = add_events(database, views + others)
    monkeypatch.setattr(event_columns, "PAGE_EVENTS", 400)
    with database.begin_read() as connection:
        recent = event_columns.read_user_events(connection, 0)
        pages = list(event_columns.iter_event_columns(connection, state.next_event))
        assert event_columns.find_event_items(connection, 0, [BUILTIN_TYPE_KEYS["purchase"]]) == [1]
    assert recent.times.tolist() == [0, *range(51, view_count + 1)]
    assert np.concatenate([page.times for page in pages]).tolist() == [*range(view_count, 0, -1), 0]


def test_expiry_deletes_the_oldest_events_in_bounded_steps(database):
    add_events(database, [EventRow(None, f"u{time}", "m", "view", time * SECOND) for time in range(5)])
    for expected_count in (2, 1, 0):
        with begin_write(database) as transaction:
            assert has_expired_events(transaction.connection, 3 * SECOND) == bool(expected_count)
            assert delete_expired_events(transaction, 3 * SECOND, limit=2) == expected_count
    with database.begin_read() as connection:
        [page] = event_columns.iter_event_columns(connection, read_state(connection).next_event)
        assert page.times.tolist() == [3, 4]
        assert event_columns.find_users_with_event_changes(connection, 5) == [0, 1, 2]


def test_imported_ids_are_distinct_and_independent_of_order_and_chunk_size():
    rng = random.Random(0)
    rows = [EventRow(None, rng.choice("abc"), rng.choice("xy"), "view", rng.choice([None, -1, 5])) for _ in range(300)]
    results = []
    for chunk_size in (1, 7, 300):
        rng.shuffle(rows)
        generator = ImportedEventIds()
        results.append({row for chunk in batched(rows, chunk_size, strict=False) for row in generator.assign(chunk)})
    assert len({row.id for row in results[0]}) == len(rows)
    assert results[0] == results[1] == results[2]


def test_export_restores_events_with_their_ids_and_respects_deletions(api, serve, tmp_path):
    event = {"user_id": "u", "item_id": "m", "type": "share"}
    attributed = event | {"id": "order", "recommendation_id": encode_recommendation_id("auto", "b", 2)}
    event_ids = api.request_json("POST", "/events/batch", [event, event, attributed, event | {"user_id": "erased"}])[
        "ids"
    ]
    api.request_json("PUT", "/event-types/share", {"weight": 2})
    export = api.get("/export").content
    restored = serve(database_url=f"sqlite:///{tmp_path}/restored.db")
    for _ in range(2):
        restored.post("/imports", content=export).raise_for_status()
        assert restored.get("/export").content == export
    assert restored.request_json("GET", "/event-types") == api.request_json("GET", "/event-types")

    api.request_json("DELETE", f"/events/{event_ids[0]}")
    api.request_json("DELETE", "/users/erased")
    for overwrite, expected_ids in ((False, event_ids[1:3]), (True, event_ids)):
        api.post("/imports", content=export, params={"overwrite": overwrite}).raise_for_status()
        assert {event["id"] for event in api.request_json("GET", "/events")["events"]} == set(expected_ids)
