"""A refresh stores a patch, and every process restores the same snapshot from it."""

import numpy as np

from inkstar.runtime.model_loading import load_preferred_model
from inkstar.runtime.training_data import read_event_data
from inkstar.store.rebuilds import queue_rebuild
from inkstar.store.state import begin_write
from inkstar.worker.loop import Worker
from tests.support.inspection import fetch_rows
from tests.support.reviews import generate_reviews


def run_refresh(api, worker):
    with begin_write(api.runtime.database) as transaction:
        rebuild = queue_rebuild(transaction, "automatic", "refresh")
    worker.run_queued()
    assert (
        api.request_json("GET", f"/rebuilds/{rebuild.id}").items() >= {"kind": "refresh", "status": "succeeded"}.items()
    )


def test_a_refresh_is_small_and_loads_as_the_worker_built_it(api, database_url):
    api.add_reviews(generate_reviews(1_000))
    events = [{"id": f"e{n}", "user_id": f"u{n % 50}", "item_id": f"m{n % 7}", "type": "view"} for n in range(200)]
    api.request_json("POST", "/events/batch", events)
    api.rebuild()
    worker = Worker(api.runtime.settings, api.runtime.database)
    for step in range(2):
        api.add_reviews(generate_reviews(2, 1_000 + 2 * step))
        api.request_json("DELETE", f"/events/e{step}")
        api.request_json("POST", "/events", {"user_id": f"new{step}", "item_id": "m3", "type": f"share{step}"})
        run_refresh(api, worker)
        expected = worker._model.snapshot.to_arrays()
        with api.runtime.begin_read() as context:
            for snapshot in (context.cache.snapshot, load_preferred_model(context.connection).model.snapshot):
                np.testing.assert_equal(snapshot.to_arrays(), expected)
            all_events = read_event_data(context.connection, context.state).event_index
            np.testing.assert_equal(context.cache.snapshot.event_index, all_events)
    sizes = dict(
        fetch_rows(database_url, "SELECT version, sum(length(data)) FROM inkstar_snapshot_chunks GROUP BY version")
    )
    assert sizes[3] < sizes[1] / 10
    assert api.request_json("GET", "/model").items() >= {"reviews": 1_004, "events": 200}.items()


def test_an_attribute_update_leaves_nothing_to_rebuild(api):
    api.add_reviews(generate_reviews(100))
    api.rebuild()
    api.request_json("PATCH", "/items/batch", [{"id": f"m{n}", "attributes": {"price": n}} for n in range(20)])
    with api.runtime.begin_read() as context:
        worker = Worker(api.runtime.settings, api.runtime.database)
        worker.run_queued()
        assert worker._get_due_kind(context.state) is None
