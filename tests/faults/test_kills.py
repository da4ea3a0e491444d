"""SIGKILL and SIGSTOP, at random moments and just before a snapshot is published."""

import os
import random
import signal
import time

from inkstar.errors import UnavailableError
from tests.support.inspection import (
    connect_database,
    count_orphaned_chunks,
    fetch_rows,
    load_snapshots,
    read_all_tables,
)
from tests.support.pausing_worker import start_pausing_worker
from tests.support.rebuilds import run_queued_rebuilds
from tests.support.reviews import generate_reviews
from tests.support.servers import wait_until
from tests.support.soak import select_count
from tests.support.traffic import Traffic


def test_random_kills_lose_nothing(launch, database_url, report_metrics):
    """The long form makes 100 kills on each database."""
    rng = random.Random(database_url.partition(":")[0])
    settings = {"database_url": database_url, "lease_seconds": 2}
    commands = {"api": ("serve", "--no-worker"), "worker": ("worker",)}
    running = {name: launch(*command, **settings) for name, command in commands.items()}
    running["api"].wait_until_ready().api.add_reviews(generate_reviews(1_000))
    running["api"].api.rebuild()
    kills, interrupted_count, recoveries = 0, 0, []

    def get_rebuild_status(rebuild_id):
        return fetch_rows(database_url, f"SELECT status FROM inkstar_rebuilds WHERE id = {rebuild_id}")[0][0]

    with Traffic(running["api"].port, interval_seconds=0.05) as traffic:
        while kills < select_count(3, 100):
            traffic.wait_for_writes(5)
            job = running["api"].api.request_json("POST", "/rebuilds")["id"]
            wait_until(lambda rebuild_id=job: get_rebuild_status(rebuild_id) != "queued")
            time.sleep(rng.uniform(0, 0.25))
            killed_names = rng.choice([["api"], ["worker"], *[list(commands)] * 4]) if kills else list(commands)
            for name in killed_names:
                running[name].kill_group()
                time.sleep(rng.uniform(0, 0.1))
            kills += len(killed_names)
            interrupted_count += "worker" in killed_names and get_rebuild_status(job) == "running"
            assert load_snapshots(database_url)
            restarted = time.monotonic()
            running |= {name: launch(*commands[name], **settings) for name in killed_names}
            traffic.ports[0] = running["api"].wait_until_ready().port
            assert running["api"].api.wait_for_rebuild(job)["status"] == "succeeded"  # which waits a minute at most
            recoveries.append(time.monotonic() - restarted)
            assert running["api"].api.request_json("GET", "/health")["problems"] in ([], ["no worker is running"])
        traffic.wait_for_writes(5)
    lost, api = traffic.find_lost_writes(database_url), running["api"].api
    report_metrics(
        kills=kills,
        acknowledged=len(traffic.acknowledged),
        lost=len(lost),
        interrupted_rebuilds=interrupted_count,
        slowest_recovery=f"{max(recoveries):.1f} s",
    )
    assert not lost
    assert set(traffic.statuses) == {200, 201}
    api.rebuild()
    assert [(api.request_json("GET", "/model")["reviews"],)] == fetch_rows(
        database_url, "SELECT count(*) FROM inkstar_reviews"
    )
    assert [(api.request_json("GET", "/model")["events"],)] == fetch_rows(
        database_url, "SELECT count(*) FROM inkstar_events"
    )
    assert fetch_rows(database_url, "SELECT rebuilds_failed FROM inkstar_state") == [(0,)]
    assert not fetch_rows(database_url, "SELECT id FROM inkstar_rebuilds WHERE \"trigger\" = 'repair'")
    if database_url.startswith("sqlite"):
        assert fetch_rows(database_url, "PRAGMA integrity_check") == [("ok",)]


def test_unpublished_snapshot_is_never_served(seeded_client, database_url, tmp_path):
    seeded_client.add_reviews(generate_reviews(50, 300))
    job, flag = seeded_client.request_json("POST", "/rebuilds")["id"], tmp_path / "paused"
    with start_pausing_worker(flag, database_url=database_url, lease_seconds=2) as worker:
        wait_until(flag.exists, 120)
        worker.kill()
    assert count_orphaned_chunks(database_url) > 1
    assert seeded_client.request_json("GET", "/model")["model_version"] == 1

    assert take_over_rebuild(seeded_client, job)["status"] == "succeeded"
    assert seeded_client.request_json("GET", "/model")["reviews"] == 350
    assert [snapshot.metadata.version for snapshot in load_snapshots(database_url)] == [2, 1]
    assert count_orphaned_chunks(database_url) == 0


def test_resumed_worker_with_expired_lease_cannot_publish(seeded_client, database_url, tmp_path):
    job, flag = seeded_client.request_json("POST", "/rebuilds")["id"], tmp_path / "paused"
    with start_pausing_worker(flag, database_url=database_url, lease_seconds=2, auto_rebuild=False) as worker:
        wait_until(flag.exists, 120)
        wait_until(lambda: suspend_between_writes(worker, database_url))
        seeded_client.add_reviews(generate_reviews(50, 300))
        assert take_over_rebuild(seeded_client, job)["model_version"] == 2
        before = read_all_tables(database_url)

        flag.unlink()
        worker.send_signal(signal.SIGCONT)
        wait_until(lambda: "another worker has taken over" in flag.with_suffix(".log").read_text())
        after = read_all_tables(database_url)
    del before["inkstar_lease"], after["inkstar_lease"]
    assert after == before
    assert seeded_client.request_json("GET", "/model")["reviews"] == 350


def take_over_rebuild(api, job):
    """Run the worker in this process as soon as the lease has expired."""
    wait_until(lambda: api.request_json("GET", "/health")["worker"] == "absent")
    run_queued_rebuilds(api)
    return api.wait_for_rebuild(job)


def suspend_between_writes(process, url):
    """Return whether `process` was suspended outside a write transaction; otherwise resume it."""
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        with connect_database(url, lock_timeout=1) as database, database.begin_write() as connection:
            connection.exec_driver_sql("UPDATE inkstar_lease SET fence = fence")
    except UnavailableError:
        process.send_signal(signal.SIGCONT)
        return False
    return True
