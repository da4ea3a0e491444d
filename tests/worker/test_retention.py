from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

from inkstar.store.snapshots import PublishedSnapshot
from inkstar.store.state import DatabaseState
from inkstar.worker.retention import DAY_MICROSECONDS, select_retained_versions

STATE = DatabaseState(**{field.name: 0 for field in fields(DatabaseState)})


def simulate_publishing(days, full_every, state=STATE):
    """Publish ten snapshots a day, and return the versions that remain."""
    published = []
    for version in range(1, 10 * days + 1):
        base_version = version - (version - 1) % full_every
        new = PublishedSnapshot(
            version=version,
            change_sequence=version,
            created_at=(version - 1) * DAY_MICROSECONDS // 10,
            chunk_count=1,
            base_version=None if base_version == version else base_version,
            summary=None,
        )
        retained_versions = select_retained_versions(published, new, version - 1, state)
        published = [new, *(snapshot for snapshot in published if snapshot.version in retained_versions)]
    return [snapshot.version for snapshot in published]


def test_recent_and_daily_full_rebuilds_are_retained():
    assert simulate_publishing(days=6, full_every=1) == [60, 59, 58, 50, 40, 30]


def test_refreshes_do_not_displace_full_rebuilds():
    assert simulate_publishing(days=1, full_every=4) == [10, 9, 5, 1]


def test_a_pinned_refresh_is_retained_with_its_base():
    assert simulate_publishing(9, 5, replace(STATE, pinned_version=3)) == [90, 89, 86, 81, 76, 66, 56, 3, 1]


def test_no_model_trained_before_an_erasure_is_retained():
    assert simulate_publishing(2, 5, replace(STATE, erased=13)) == [20, 19, 16]


def test_the_worker_deletes_expired_events(serve, database_url):
    api = serve(database_url=database_url, event_retention_days=30)
    now = datetime.now(UTC)
    events = [
        {"user_id": "u", "item_id": f"m{age}", "type": "view", "created_at": (now - timedelta(days=age)).isoformat()}
        for age in (1, 29, 31, 400)
    ]
    api.request_json("POST", "/events/batch", events)
    api.rebuild()
    assert {event["item_id"] for event in api.request_json("GET", "/events")["events"]} == {"m1", "m29"}
    assert api.request_json("GET", "/model")["events"] == 2
