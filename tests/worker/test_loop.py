"""Automatic rebuilds, and `inkstar rebuild` with and without one."""

import json
import signal
from types import SimpleNamespace

import pytest

from inkstar.pipeline.training import SnapshotBuilder
from inkstar.worker import loop
from tests.support.rebuilds import run_queued_rebuilds
from tests.support.reviews import generate_reviews
from tests.support.servers import run_cli, wait_until


def list_rebuild_outcomes(api):
    return [
        (job["trigger"], job["kind"], job["status"])
        for job in reversed(api.request_json("GET", "/rebuilds")["rebuilds"])
    ]


def wait_for_rebuild_kind(api, change):
    """Make a change, and return the kind of the one rebuild that follows."""
    previous_count = len(list_rebuild_outcomes(api))
    change()
    wait_until(
        lambda: (jobs := list_rebuild_outcomes(api)[previous_count:]) and jobs[-1][2] in ("succeeded", "failed"), 120
    )
    [(trigger, kind, status)] = list_rebuild_outcomes(api)[previous_count:]
    assert (trigger, status, api.request_json("GET", "/health")["backlog"]) == ("automatic", "succeeded", 0)
    return kind


def test_the_worker_follows_changes_and_settings(api, launch, database_url):
    settings = {"database_url": database_url, "rebuild_interval": 0}
    worker = launch("worker", **settings)
    assert wait_for_rebuild_kind(api, lambda: api.add_reviews(generate_reviews(300))) == "full"
    assert wait_for_rebuild_kind(api, lambda: api.add_reviews(generate_reviews(5, 300))) == "refresh"
    assert api.request_json("GET", "/model")["reviews"] == 305
    assert (
        wait_for_rebuild_kind(api, lambda: api.request_json("PUT", "/reviews/r1/label", {"polarity": "neutral"}))
        == "full"
    )

    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    assert api.request_json("GET", "/health")["worker"] == "absent"
    assert wait_for_rebuild_kind(api, lambda: launch("worker", ratings="virtual", **settings)) == "full"
    assert api.request_json("GET", "/model")["ratings"] == "virtual"


@pytest.mark.parametrize("auto_rebuild", [True, False])
def test_no_rebuild_runs_without_changes_or_with_auto_rebuild_off(serve, sqlite_url, monkeypatch, auto_rebuild):
    api = serve(database_url=sqlite_url, auto_rebuild=auto_rebuild)
    api.add_reviews(generate_reviews(50))
    api.rebuild()
    api.add_reviews(generate_reviews(50) if auto_rebuild else generate_reviews(50, 50))
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    worker = loop.Worker(api.runtime.settings, api.runtime.database)

    def advance_clock(seconds):
        clock.now += 600
        if clock.now > 86_400:
            worker.stop()

    monkeypatch.setattr(worker._stop_event, "wait", advance_clock)
    monkeypatch.setattr(loop, "time", clock)
    worker.run_until_stopped()
    assert clock.now > 86_400
    assert list_rebuild_outcomes(api) == [("request", "full", "succeeded")]


def test_a_request_during_a_rebuild_gets_one_of_its_own(api, monkeypatch):
    api.add_reviews(generate_reviews(50))
    first_id = api.request_json("POST", "/rebuilds")["id"]
    train_criteria = SnapshotBuilder.train_criteria
    later_ids = []
    assert api.request_json("POST", "/rebuilds")["id"] == first_id

    def train_while_more_arrives(*arguments):
        if not later_ids:
            api.add_reviews(generate_reviews(5, 50))
            later_ids.append(api.request_json("POST", "/rebuilds")["id"])
        return train_criteria(*arguments)

    monkeypatch.setattr(SnapshotBuilder, "train_criteria", train_while_more_arrives)
    run_queued_rebuilds(api)
    assert [api.wait_for_rebuild(job)["model_version"] for job in (first_id, *later_ids)] == [1, 2]
    assert api.request_json("GET", "/model")["reviews"] == 55


def test_the_rebuild_command_works_alone_or_through_a_worker(api, launch, database_url, tmp_path):
    api.add_reviews(generate_reviews(100))
    alone = run_cli("rebuild", cwd=tmp_path, database_url=database_url)
    assert (alone.returncode, alone.stdout) == (0, "Model 1 is published.\n"), alone.stderr
    assert api.request_json("GET", "/health")["worker"] == "absent"

    worker = launch("worker", database_url=database_url)
    wait_until(lambda: "holding the lease" in worker.log, 120)
    job = json.loads(run_cli("rebuild", "--json", cwd=tmp_path, database_url=database_url).stdout)
    assert (job["status"], job["model_version"]) == ("succeeded", 2)
    wait_until(lambda: "rebuild succeeded" in worker.log)
