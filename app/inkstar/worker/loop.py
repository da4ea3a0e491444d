"""The worker loop: acquire the lease, then run the queued rebuilds and those that become due."""

import json
import logging
import math
import threading
import time
from contextlib import suppress

from inkstar.data.records import get_current_microseconds
from inkstar.errors import InkstarError, UnavailableError
from inkstar.pipeline.config import ModelConfig
from inkstar.runtime.model_loading import LoadedModel, load_preferred_model
from inkstar.settings import Settings
from inkstar.store import rebuilds
from inkstar.store.database import Database
from inkstar.store.lease import LeaseLostError, begin_fenced, begin_fenced_write, check_fencing_token, release_lease
from inkstar.store.rebuilds import Rebuild, RebuildKind, RebuildTrigger
from inkstar.store.scales import register_scales, resolve_data_settings
from inkstar.store.snapshots import reclaim_space
from inkstar.store.state import DatabaseState, read_state
from inkstar.worker.lease import hold_lease
from inkstar.worker.memory import release_memory
from inkstar.worker.rebuild import RebuildTask
from inkstar.worker.retention import EventExpiry, prune_snapshots
from inkstar.worker.scheduler import RebuildScheduler, get_due_rebuild_kind

logger = logging.getLogger(__name__)
POLL_INTERVAL_SECONDS = 0.2
STANDBY_INTERVAL_SECONDS = 0.5
MAX_EXPIRY_SECONDS = 5  # spent on deleting expired events between two rebuilds
# A rebuild that repeatedly kills its worker, for example by exhausting memory, must fail instead of looping.
MAX_ATTEMPTS = 5
# The same holds for one that a persistent database error, such as a full disk, keeps interrupting.
MAX_OUTAGE_ATTEMPTS = 3


class Worker:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._config = ModelConfig.from_settings(settings)
        register_scales(database, settings.data_settings)
        self._scheduler = RebuildScheduler(settings.rebuild_interval)
        self._event_expiry = EventExpiry(database, settings.event_retention_days)
        self._model: LoadedModel | None = None
        self._event_count = 0  # of `_model`
        self._fencing_token: int | None = None
        self._stop_event = threading.Event()

    def run_until_stopped(self) -> None:
        logged_error = None
        while not self._stop_event.is_set():
            try:
                with hold_lease(self._database, self._settings.lease_seconds) as fencing_token:
                    if fencing_token is not None:
                        logged_error = None
                        self._fencing_token = fencing_token
                        logger.info("holding the lease", extra={"fields": {"fence": fencing_token}})
                        self._run_as_leader(fencing_token)
            except (LeaseLostError, UnavailableError) as error:
                if error.detail != logged_error and not self._stop_event.is_set():
                    logger.warning("standing by: %s", error.detail)
                logged_error = error.detail
            self._stop_event.wait(STANDBY_INTERVAL_SECONDS)

    def stop(self) -> None:
        """Stop from another thread. A running rebuild can no longer publish, and the next worker restarts it."""
        self._stop_event.set()
        if self._fencing_token is not None:
            with suppress(LeaseLostError, UnavailableError):
                release_lease(self._database, self._fencing_token)

    def run_queued(self) -> None:
        """Run the queued rebuilds, unless another worker holds the lease."""
        with hold_lease(self._database, self._settings.lease_seconds) as fencing_token:
            if fencing_token is not None:
                self._load_published_model(fencing_token)
                self._event_expiry.delete_due_events(fencing_token, math.inf)
                while rebuild := self._find_queued_rebuild(fencing_token):
                    self._run_rebuild(fencing_token, rebuild)

    def _run_as_leader(self, fencing_token: int) -> None:
        self._load_published_model(fencing_token)
        while not self._stop_event.is_set():
            self._event_expiry.delete_due_events(fencing_token, MAX_EXPIRY_SECONDS)
            if rebuild := self._find_queued_rebuild(fencing_token) or self._queue_due_rebuild(fencing_token):
                self._run_rebuild(fencing_token, rebuild)
            else:
                self._stop_event.wait(POLL_INTERVAL_SECONDS)

    def _load_published_model(self, fencing_token: int) -> None:
        """Load the newest snapshot, and queue a repair if it is unreadable."""
        with self._database.begin_read() as connection:
            self._set_model(load_preferred_model(connection, self._model).model)
            published_version = read_state(connection).model_version
        if published_version != (self._model.snapshot.metadata.version if self._model else 0):
            self._queue_rebuild(fencing_token, "repair", "full")

    def _find_queued_rebuild(self, fencing_token: int) -> Rebuild | None:
        with self._database.connect() as connection:
            check_fencing_token(connection, fencing_token)
            return rebuilds.find_next_rebuild(connection)

    def _queue_due_rebuild(self, fencing_token: int) -> Rebuild | None:
        if not self._settings.auto_rebuild:
            return None
        with self._database.connect() as connection:
            state = read_state(connection)
        if (kind := self._get_due_kind(state)) and self._scheduler.is_due(
            state.counter + state.event_sequence, time.monotonic()
        ):
            return self._queue_rebuild(fencing_token, "automatic", kind)
        return None

    def _get_due_kind(self, state: DatabaseState) -> RebuildKind | None:
        snapshot = self._model.snapshot if self._model else None
        return get_due_rebuild_kind(
            state,
            metadata=snapshot.metadata if snapshot else None,
            fingerprint=self._update_config(state).fingerprint,
            review_count=len(snapshot.review_index.keys) if snapshot else 0,
            event_count=self._event_count,
        )

    def _set_model(self, model: LoadedModel | None) -> None:
        self._model = model
        self._event_count = model.snapshot.event_index.count_events() if model else 0

    def _update_config(self, state: DatabaseState) -> ModelConfig:
        """Return the config with the criteria scale that applies at `state`."""
        data_settings = resolve_data_settings(state, self._settings.data_settings)
        self._config = self._config.with_criteria_scale(data_settings.criteria_scale)
        return self._config

    def _queue_rebuild(self, fencing_token: int, trigger: RebuildTrigger, kind: RebuildKind) -> Rebuild:
        with begin_fenced_write(self._database, fencing_token) as transaction:
            return rebuilds.queue_rebuild(transaction, trigger, kind)

    def _run_rebuild(self, fencing_token: int, rebuild: Rebuild) -> None:
        start_time = time.monotonic()
        error: str | None
        if rebuild.attempts >= MAX_ATTEMPTS:
            error = f"its worker stopped midway {rebuild.attempts} times; memory may be short"
        else:
            error = self._attempt_rebuild(fencing_token, rebuild)
        if error:
            with begin_fenced_write(self._database, fencing_token) as transaction:
                rebuilds.finish_rebuild(transaction, rebuild.id, error)
        duration_seconds = time.monotonic() - start_time
        self._scheduler.record_rebuild(duration_seconds, error is None, time.monotonic())
        fields = {"rebuild": rebuild.id, "kind": rebuild.kind, "seconds": round(duration_seconds, 2)}
        if error:
            logger.error("rebuild failed: %s", error, extra={"fields": fields})
        else:
            logger.info("rebuild succeeded", extra={"fields": fields})
        release_memory()
        prune_snapshots(self._database, fencing_token)
        reclaim_space(self._database)

    def _attempt_rebuild(self, fencing_token: int, rebuild: Rebuild) -> str | None:
        """Return the error message, or None on success."""
        with begin_fenced(self._database, fencing_token) as connection:
            state = read_state(connection)
            # A refresh may have been queued before an erasure, or under other settings.
            kind = "full" if self._get_due_kind(state) == "full" else rebuild.kind
            # Marked as running before any read, so that the rebuild covers every write made while it was queued.
            rebuilds.update_rebuild(
                connection,
                rebuild.id,
                status="running",
                kind=kind,
                attempts=rebuild.attempts + 1,
                started_at=get_current_microseconds(),
                model_settings=json.dumps(self._update_config(state).describe_settings()),
            )
        task = RebuildTask(
            settings=self._settings,
            config=self._config,
            database=self._database,
            fencing_token=fencing_token,
            rebuild_id=rebuild.id,
        )
        try:
            self._set_model(task.run(self._model, refresh=kind == "refresh"))
        except InkstarError as error:
            is_retriable = isinstance(error, UnavailableError) and rebuild.attempts + 1 < MAX_OUTAGE_ATTEMPTS
            if is_retriable or isinstance(error, LeaseLostError):
                raise  # the next lease holder restarts the rebuild
            return error.detail
        except Exception as error:
            logger.exception("a rebuild raised an exception", extra={"fields": {"rebuild": rebuild.id}})
            return f"{type(error).__name__} while rebuilding; the worker's log has the traceback"
        return None
