"""The database is down, locked or full: a clear 503, nothing lost, and recovery without a restart."""

import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg

from inkstar.store import database as database_module
from tests.support.inspection import count_orphaned_chunks, execute_sql, fetch_rows, load_snapshots
from tests.support.pausing_worker import start_pausing_worker
from tests.support.reviews import generate_reviews
from tests.support.servers import wait_until
from tests.support.soak import select_count
from tests.support.traffic import Traffic


def assert_unavailable(response, cause):
    assert (response.status_code, response.headers["retry-after"]) == (503, "2")
    assert cause in response.json()["detail"]


def assert_serving(api, version):
    response = api.request_json("GET", "/users/u1/recommendations")
    assert response["model_version"] == version
    assert response["items"]
    assert api.request_json("POST", "/sentiment", {"texts": ["非常满意"]})["results"][0]["polarity"] == "positive"
    assert api.is_ready()


@contextmanager
def stop_postgres(postgres, mode):
    postgres.stop(mode)
    try:
        yield
    finally:
        postgres.start()


def test_postgres_restarts_under_load(launch, postgres, postgres_url, report_metrics):
    server = launch("serve", database_url=postgres_url, lease_seconds=2).wait_until_ready()
    api, modes = server.api, ["fast", "immediate"] * select_count(1, 4)
    api.add_reviews(generate_reviews(300))
    api.rebuild()
    with Traffic(server.port) as traffic:
        for mode in modes:
            traffic.wait_for_writes()
            job, refused = api.request_json("POST", "/rebuilds")["id"], traffic.statuses[503]
            with stop_postgres(postgres, mode):
                wait_until(lambda before=refused: traffic.statuses[503] > before + 3)
                assert_unavailable(api.get("/users/u1/recommendations"), "the database cannot be used")
                assert api.get("/health/ready").json()["detail"] == "the database cannot be used"
                assert api.get("/health/live").is_success
                assert "inkstar_database_up 0.0" in api.get("/metrics").text
            assert api.wait_for_rebuild(job)["status"] == "succeeded"
        traffic.wait_for_writes()
    lost = traffic.find_lost_writes(postgres_url)
    report_metrics(
        restarts=len(modes), acknowledged=len(traffic.acknowledged), lost=len(lost), refused=traffic.statuses[503]
    )
    assert not lost
    assert set(traffic.responses) == {(200, None), (201, None), (503, "2")}
    assert server.log.count("started a worker") == 1
    assert "request failed: the database cannot be used" in server.log


@contextmanager
def lock_database(url):
    """Hold the write lock, like an open transaction in a SQL shell."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield
    else:
        with psycopg.connect(url) as connection:
            connection.execute("LOCK inkstar_state, inkstar_lease IN EXCLUSIVE MODE")
            yield


def test_a_locked_database_refuses_writes_and_still_serves(seeded_client, serve, database_url):
    api = serve(database_url=database_url, lock_timeout=0.3)
    with lock_database(database_url):
        assert_unavailable(api.post("/reviews", json=generate_reviews(1, 300)[0]), "lock")
        assert_unavailable(api.post("/events", json={"user_id": "u1", "item_id": "m1", "type": "view"}), "lock")
        assert_serving(api, 1)
    assert api.post("/reviews", json=generate_reviews(1, 300)[0]).status_code == 201


def test_writers_that_wait_leave_connections_for_readers(seeded_client, serve, database_url, monkeypatch):
    monkeypatch.setattr(database_module, "POOL_OPTIONS", {"pool_size": 8, "max_overflow": 0, "pool_timeout": 10})
    api = serve(database_url=database_url, lock_timeout=120)
    with ThreadPoolExecutor(12) as pool, lock_database(database_url):
        writes = [pool.submit(api.post, "/reviews/batch", json=[review]) for review in generate_reviews(12, 300)]
        for _ in range(20):
            assert_serving(api, 1)
        assert not any(write.done() for write in writes)
    assert [write.result().status_code for write in writes] == [200] * 12


def test_a_short_lock_only_delays_a_rebuild(seeded_client, database_url, tmp_path):
    job, flag = seeded_client.request_json("POST", "/rebuilds")["id"], tmp_path / "paused"
    with start_pausing_worker(flag, database_url=database_url, lease_seconds=2, lock_timeout=0.3):
        wait_until(flag.exists, 120)
        with lock_database(database_url):
            flag.unlink()
            wait_until(lambda: "standing by" in flag.with_suffix(".log").read_text())
        wait_until(flag.exists, 120)
        flag.unlink()
        assert seeded_client.wait_for_rebuild(job)["status"] == "succeeded"


def limit_file_size(processes, size):
    for process in processes:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_sqlite_on_a_full_disk(launch, sqlite_url):
    """RLIMIT_FSIZE simulates a full disk."""
    settings = {"database_url": sqlite_url, "auto_rebuild": False, "lease_seconds": 2}
    server, worker = launch("serve", "--no-worker", **settings), launch("worker", **settings)
    api = server.wait_until_ready().api
    api.add_reviews(generate_reviews(3_000))
    api.rebuild()
    wait_until(lambda: "rebuild succeeded" in worker.log)

    limit_file_size([server, worker], 100_000)
    assert_unavailable(api.post("/reviews/batch", json=generate_reviews(3_000, 3_000)), "disk")
    assert api.request_json("GET", "/health")["status"] == "degraded"
    assert_unavailable(api.post("/imports", content=b"user,item\n" + b"u,m\n" * 50_000), "temporary")
    assert_unavailable(api.get("/export"), "temporary")
    limit_file_size([server], resource.RLIM_INFINITY)
    job = api.request_json("POST", "/rebuilds")["id"]
    wait_until(lambda: "disk" in worker.log, 120)
    assert_serving(api, 1)

    limit_file_size([worker], resource.RLIM_INFINITY)
    api.wait_for_rebuild(job)
    api.add_reviews(generate_reviews(10, 3_000))
    api.rebuild()
    assert api.request_json("GET", "/model")["reviews"] == 3_010
    assert fetch_rows(sqlite_url, "PRAGMA integrity_check") == [("ok",)]


def test_postgres_on_a_full_disk(launch, serve, postgres_url):
    """A trigger raises the error that Postgres gives when it cannot extend a table."""
    api = serve(database_url=postgres_url)
    api.add_reviews(generate_reviews(300))
    api.rebuild()
    function_body = "BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END"
    execute_sql(
        postgres_url, f"CREATE FUNCTION raise_disk_full() RETURNS trigger LANGUAGE plpgsql AS $$ {function_body} $$"
    )
    for table in ("inkstar_reviews", "inkstar_snapshot_chunks"):
        execute_sql(
            postgres_url, f"CREATE TRIGGER raise_disk_full BEFORE INSERT ON {table} EXECUTE FUNCTION raise_disk_full()"
        )
    launch("worker", database_url=postgres_url, auto_rebuild=False)

    assert_unavailable(api.post("/reviews", json=generate_reviews(1, 300)[0]), "No space left on device")
    assert "the last write failed; the log has the cause" in api.request_json("GET", "/health")["problems"]
    job = api.wait_for_rebuild(api.request_json("POST", "/rebuilds")["id"])
    assert job["status"] == "failed"
    assert "No space left on device" in job["error"]
    assert_serving(api, 1)

    execute_sql(postgres_url, "DROP FUNCTION raise_disk_full CASCADE")
    api.add_reviews(generate_reviews(10, 300))
    api.rebuild()
    assert len(load_snapshots(postgres_url)[0].review_index.keys) == 310
    assert count_orphaned_chunks(postgres_url) == 0
