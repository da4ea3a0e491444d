"""Requests over HTTP: beside the baseline's routes, and while a rebuild or an import runs."""

import itertools
import json
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from benchmarks.speed.baseline import open_write_database
from benchmarks.speed.harness import (
    API_KEY,
    Dataset,
    measure_seconds,
    print_result,
    read_peak_megabytes,
    read_rows,
    start_server,
)
from benchmarks.speed.load import LoadResult, build_workloads, read_load_result, start_load
from benchmarks.speed.rebuilds import BASELINE_ENVIRONMENT, rebuild_model
from inkstar import limits
from tests.support.postgres import find_free_port
from tests.support.servers import ApiClient, CliProcess, wait_until

ROUND_COUNT = 3
ROUND_SECONDS = 4
WRITE_INTERVAL_SECONDS = 0.05
IMPORTED_ROW_COUNT = 200_000
BATCHED_EVENT_COUNT = 200_000
LIST_WORKLOAD = "GET /users/{id}/recommendations"
# The baseline has no such route.
UNCOMPARED_WORKLOAD = "GET /reviews/{id}/sentiment"


def measure_requests(dataset: Dataset, *, with_baseline: bool) -> None:
    """Rounds alternate between the two servers, and the median round of each is printed."""
    with ExitStack() as stack:
        server = stack.enter_context(start_server(dataset))
        baseline_ports = [stack.enter_context(_start_baseline(dataset))] if with_baseline else []
        for name, request_lines in build_workloads(dataset).items():
            ports = [server.port] if name == UNCOMPARED_WORKLOAD else [server.port, *baseline_ports]
            result, *baselines = _measure_median_rounds(dataset, request_lines, ports)
            if baselines:
                ratio = result.requests_per_second / baselines[0].requests_per_second
                print_result(f"`{name}`", result, baselines[0], ratio)
            else:
                print_result(f"`{name}`", result)
        print_result("peak memory of the API process", f"{read_peak_megabytes(server.pid):,} MB")


def measure_event_batches(dataset: Dataset) -> None:
    """`POST /events/batch` beside json.loads and a bare executemany, each with one commit per batch."""
    rows = itertools.islice(read_rows(dataset.reviews_path), BATCHED_EVENT_COUNT)
    events = [{"user_id": row["user_id"], "item_id": row["item_id"], "type": "view"} for row in rows]
    bodies = [json.dumps(batch) for batch in itertools.batched(events, limits.MAX_BATCH_ENTRIES, strict=False)]
    with start_server(dataset) as server:

        def post_batch(body: str) -> None:
            headers = {"Content-Type": "application/json"}
            server.api.post("/events/batch", content=body, headers=headers).raise_for_status()

        seconds = sum(measure_seconds(post_batch, body) for body in bodies)
    with closing(open_write_database(dataset.directory / "events.db")) as connection:

        def insert_batch(body: str) -> None:
            with connection:
                statement = "INSERT INTO events VALUES (:user_id, :item_id, :type, unixepoch())"
                connection.executemany(statement, json.loads(body))

        baseline_seconds = sum(measure_seconds(insert_batch, body) for body in bodies)
    rates = (f"{len(events) / duration:,.0f}/s" for duration in (seconds, baseline_seconds))
    print_result("`POST /events/batch` (times as long)", *rates, seconds / baseline_seconds)


def measure_requests_during_jobs(dataset: Dataset) -> None:
    upload_path = dataset.directory / "upload.jsonl"
    rows = itertools.islice(read_rows(dataset.reviews_path), IMPORTED_ROW_COUNT)
    copies = (row | {"id": f"copy-{row['id']}", "user_id": f"copy-{row['user_id']}"} for row in rows)
    upload_path.write_text("".join(json.dumps(row) + "\n" for row in copies))
    request_lines = build_workloads(dataset)[LIST_WORKLOAD]
    with start_server(dataset) as server, upload_path.open("rb") as upload:
        idle_reads, idle_writes = _measure_during(
            dataset, server, request_lines, lambda: time.sleep(ROUND_COUNT * ROUND_SECONDS)
        )
        print_result("reads and writes with no job", f"{idle_reads}; {idle_writes}")
        jobs: dict[str, Callable[[], object]] = {
            "a rebuild": lambda: rebuild_model(server.api),
            "an import": lambda: server.api.post("/imports", content=upload, timeout=None).raise_for_status(),
        }
        for name, job in jobs.items():
            reads, writes = _measure_during(dataset, server, request_lines, job)
            work = f"during {name} (p99 over that with no job)"
            print_result(work, f"{reads}; {writes}", ratio=reads.p99_ms / idle_reads.p99_ms)


def _measure_during(
    dataset: Dataset, server: CliProcess, request_lines: list[str], job: Callable[[], object]
) -> tuple[LoadResult, str]:
    """Return the load result and a description of the write latencies while `job` runs."""
    wrk = start_load(dataset, request_lines, server.port, seconds=3600)
    latencies_ms = []
    with ThreadPoolExecutor(1) as pool, ApiClient(server.port, API_KEY) as api:
        future = pool.submit(job)
        while not future.done():
            review = {"id": f"live-{time.time_ns()}", "user_id": "writer", "item_id": "written", "text": "很好吃"}
            latencies_ms.append(measure_seconds(api.request_json, "POST", "/reviews", review) * 1000)
            time.sleep(WRITE_INTERVAL_SECONDS)
    wrk.send_signal(signal.SIGINT)
    future.result()
    writes = f"writes: median {statistics.median(latencies_ms):.0f} ms, maximum {max(latencies_ms):.0f} ms"
    return read_load_result(wrk), writes


def _measure_median_rounds(dataset: Dataset, request_lines: list[str], ports: list[int]) -> list[LoadResult]:
    rounds = [
        [read_load_result(start_load(dataset, request_lines, port, ROUND_SECONDS)) for port in ports]
        for _ in range(ROUND_COUNT)
    ]
    return [sorted(results)[ROUND_COUNT // 2] for results in zip(*rounds, strict=True)]


@contextmanager
def _start_baseline(dataset: Dataset) -> Iterator[int]:
    """Serve the baseline, and yield its port."""
    port = find_free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", "benchmarks.speed.baseline:create_app"]
    command += [f"--port={port}", "--log-level=error"]
    environment = BASELINE_ENVIRONMENT | {"BASELINE_DATABASE_URL": dataset.database_url}
    with subprocess.Popen(command, cwd=dataset.directory, env=environment) as process, ApiClient(port) as api:
        try:
            wait_until(lambda: api.is_ready() is not None)
            yield port
        finally:
            process.terminate()
