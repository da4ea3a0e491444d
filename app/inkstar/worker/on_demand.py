"""Run a full rebuild and wait for it, whether or not a worker is running."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from inkstar.errors import SetupError, UnavailableError
from inkstar.pipeline.config import ModelConfig
from inkstar.schemas.operations import RebuildResponse
from inkstar.service.rebuilds import get_rebuild, request_rebuild
from inkstar.settings import Settings
from inkstar.store.database import Database
from inkstar.store.lease import LeaseLostError
from inkstar.store.rebuilds import find_rebuild
from inkstar.worker.loop import Worker

POLL_INTERVAL_SECONDS = 0.1


def rebuild_now(
    settings: Settings, database: Database, report_progress: Callable[[str, float], None]
) -> RebuildResponse:
    """Raise SetupError if another worker takes the rebuild and differs in a model setting that `settings` sets."""
    model_settings = ModelConfig.from_settings(settings).describe_settings()
    requested_settings = {name: value for name, value in model_settings.items() if name in settings.model_fields_set}
    worker = Worker(settings, database)
    rebuild = request_rebuild(database)
    stop_event = threading.Event()

    def poll_progress() -> None:
        while not stop_event.wait(POLL_INTERVAL_SECONDS):
            with suppress(UnavailableError):
                latest = get_rebuild(database, rebuild["id"])
                report_progress(latest["stage"] or "waiting for the worker", latest["progress"])

    progress_thread = threading.Thread(target=poll_progress, name="progress")
    progress_thread.start()
    try:
        while True:
            with suppress(LeaseLostError):  # the worker that took over will finish it
                worker.run_queued()
            rebuild = get_rebuild(database, rebuild["id"])
            _check_worker_settings(database, rebuild["id"], requested_settings)
            if rebuild["finished_at"]:
                return rebuild
            time.sleep(POLL_INTERVAL_SECONDS)
    finally:
        stop_event.set()
        progress_thread.join()


def _check_worker_settings(database: Database, rebuild_id: int, requested_settings: dict[str, str]) -> None:
    with database.connect() as connection:
        rebuild = find_rebuild(connection, rebuild_id)
    if not rebuild or not rebuild.model_settings:
        return
    worker_settings = json.loads(rebuild.model_settings)
    differences = [
        f"INKSTAR_{name.upper()}={worker_settings[name]}, not {value}"
        for name, value in requested_settings.items()
        if worker_settings[name] != value
    ]
    if differences:
        raise SetupError(
            f"the requested model was not built: the running worker took rebuild {rebuild_id} and uses "
            f"{'; '.join(differences)}. Restart `inkstar serve` or `inkstar worker` with the requested settings"
        )
