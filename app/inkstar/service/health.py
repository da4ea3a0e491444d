"""Health and readiness checks."""

import time

from sqlalchemy import Connection

from inkstar.data.records import get_current_microseconds
from inkstar.errors import UnavailableError
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.schemas.operations import HealthResponse, WorkerStatus
from inkstar.store.lease import is_lease_held
from inkstar.store.rebuilds import find_next_rebuild, list_recent_rebuilds
from inkstar.store.snapshots import list_published_snapshots
from inkstar.store.write_probe import find_write_problem, probe_directory

WRITE_FAILURE_REPORT_SECONDS = 5


def check_ready(context: ReadContext) -> None:
    if context.state.model_version and not context.cache.snapshot.metadata.version:
        raise UnavailableError(f"model {context.state.model_version} cannot be loaded; the worker will rebuild it")


def get_health(context: ReadContext) -> HealthResponse:
    connection = context.connection
    state = context.state
    metadata = context.cache.snapshot.metadata
    worker_status = _get_worker_status(connection)
    finished_rebuilds = [rebuild for rebuild in list_recent_rebuilds(connection, 3) if rebuild.finished_at]
    problems = []
    if worker_status == "absent":
        problems.append("no worker is running")
    if finished_rebuilds and finished_rebuilds[0].status == "failed":
        problems.append(f"rebuild {finished_rebuilds[0].id} failed")
    expected_version = state.pinned_version or state.model_version
    is_cache_newer = context.cache.version.pin_sequence > state.pin_sequence or (
        not state.pinned_version and metadata.version > state.model_version
    )
    if metadata.version != expected_version and not is_cache_newer:
        problems.append(f"model {expected_version} cannot be loaded, so model {metadata.version} is serving")
    age_by_version = {
        published.version: round((get_current_microseconds() - published.created_at) / 1e6, 1)
        for published in list_published_snapshots(connection)
    }
    backlog = state.counter - metadata.change_sequence + state.event_sequence - metadata.event_sequence
    return {
        "status": "degraded" if problems else "ok",
        "problems": problems,
        "model_version": metadata.version,
        "pinned_version": state.pinned_version,
        "model_age_seconds": age_by_version.get(metadata.version),
        "backlog": max(0, backlog),
        "worker": worker_status,
    }


def _get_worker_status(connection: Connection) -> WorkerStatus:
    if not is_lease_held(connection):
        return "absent"
    rebuild = find_next_rebuild(connection)
    return "rebuilding" if rebuild and rebuild.status == "running" else "idle"


def check_health(runtime: Runtime) -> HealthResponse:
    """Return the result of `get_health` plus the problems that make writes fail."""
    with runtime.begin_read() as context:
        report = get_health(context)
        write_problem = find_write_problem(context.connection)
    failed_at = runtime.database.write_failed_at
    if write_problem:
        report["problems"].append(write_problem)
    elif failed_at is not None and time.monotonic() - failed_at < WRITE_FAILURE_REPORT_SECONDS:
        # Covers causes that the probe cannot detect, such as a lock timeout or a full tablespace.
        report["problems"].append("the last write failed; the log has the cause")
    if cause := probe_directory(None):
        report["problems"].append(f"the temporary directory rejects writes: {cause}")
    if report["problems"]:
        report["status"] = "degraded"
    return report
