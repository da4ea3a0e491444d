"""A full rebuild beside the baseline's training, and a refresh beside a full rebuild."""

import itertools
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.speed.harness import (
    Dataset,
    list_child_processes,
    measure_seconds,
    print_result,
    read_peak_megabytes,
    read_rows,
    run_command,
    start_server,
)
from inkstar import limits
from tests.support.servers import ApiClient, wait_until

BASELINE_ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}
REBUILD_TIMEOUT_SECONDS = 3600
REFRESH_FRACTION = 0.01
STREAMED_REVIEW_COUNT = 40
STREAM_INTERVAL_SECONDS = 2


def rebuild_model(api: ApiClient) -> None:
    """Request a full rebuild, and return once the process serves the new model."""
    path = f"/rebuilds/{api.request_json('POST', '/rebuilds')['id']}"
    job = wait_until(lambda: (job := api.request_json("GET", path))["finished_at"] and job, REBUILD_TIMEOUT_SECONDS)
    assert job["status"] == "succeeded", job


def measure_rebuild(dataset: Dataset, *, with_baseline: bool) -> float:
    """Print the time and peak memory of a full rebuild, and return the time in seconds."""
    with start_server(dataset) as server:
        wait_until(lambda: server.api.request_json("GET", "/health")["worker"] == "idle")
        seconds = measure_seconds(rebuild_model, server.api)
        megabytes = sum(read_peak_megabytes(child.pid) for child in list_child_processes(server))
    result = f"{seconds:.1f} s, {megabytes:,} MB"
    if not with_baseline:
        print_result("full rebuild", result)
        return seconds
    command = [sys.executable, "-m", "benchmarks.speed.baseline", dataset.database_url]
    output = subprocess.check_output(command, cwd=dataset.directory, env=BASELINE_ENVIRONMENT)
    baseline_seconds, baseline_megabytes = map(float, output.split())
    baseline = f"{baseline_seconds:.1f} s, {baseline_megabytes:,.0f} MB"
    print_result("full rebuild", result, baseline, baseline_seconds / seconds)
    return seconds


def measure_refresh(dataset: Dataset, rebuild_seconds: float) -> None:
    """The new reviews are a sample of the stored ones, with new ids and with their users shuffled."""
    rng = random.Random(0)
    sample = [row for row in read_rows(dataset.reviews_path) if rng.random() < REFRESH_FRACTION]
    user_ids = rng.sample([row["user_id"] for row in sample], len(sample))
    latest_time = max(row["created_at"] for row in sample)
    new_reviews = [
        row | {"id": f"new-{row['id']}", "user_id": user_id, "created_at": latest_time}
        for row, user_id in zip(sample, user_ids, strict=True)
    ]
    with start_server(dataset) as server:
        for batch in itertools.batched(new_reviews, limits.MAX_BATCH_ENTRIES, strict=False):
            server.api.add_reviews(batch)
    with start_server(dataset, auto_rebuild=True) as server:
        wait_until(lambda: not server.api.request_json("GET", "/health")["backlog"], REBUILD_TIMEOUT_SECONDS)
        served_at = datetime.now(UTC)
        job = server.api.request_json("GET", "/rebuilds")["rebuilds"][0]
    assert job["kind"] == "refresh", job
    seconds = (served_at - datetime.fromisoformat(job["started_at"])).total_seconds()
    work = "refresh after 1% new reviews, beside the full rebuild"
    print_result(work, f"{seconds:.1f} s", f"{rebuild_seconds:.1f} s", rebuild_seconds / seconds)


def measure_refresh_writes(dataset: Dataset) -> None:
    """Print the bytes that the API and the worker write to storage while single reviews arrive."""
    run_command(dataset, "import", dataset.reviews_path)
    run_command(dataset, "rebuild")
    with start_server(dataset, auto_rebuild=True) as server:
        wait_until(lambda: server.api.request_json("GET", "/health")["worker"] == "idle")

        def count_written_bytes() -> int:
            processes = [psutil.Process(server.pid), *list_child_processes(server)]
            return sum(process.io_counters().write_bytes for process in processes)

        initial_bytes = count_written_bytes()
        for row in itertools.islice(read_rows(dataset.reviews_path), STREAMED_REVIEW_COUNT):
            server.api.request_json("POST", "/reviews", row | {"id": f"new-{row['id']}"})
            time.sleep(STREAM_INTERVAL_SECONDS)
        megabytes = (count_written_bytes() - initial_bytes) / 2**20
    work = f"disk writes for {STREAMED_REVIEW_COUNT} reviews, one every {STREAM_INTERVAL_SECONDS} s"
    print_result(work, f"{megabytes:,.1f} MB")
