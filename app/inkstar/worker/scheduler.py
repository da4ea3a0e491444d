"""Decide when an automatic rebuild is due, and whether it is a full rebuild or a refresh."""

from dataclasses import dataclass

from inkstar.pipeline.snapshot import SnapshotMetadata
from inkstar.store.rebuilds import RebuildKind
from inkstar.store.state import DatabaseState

DEBOUNCE_SECONDS = 1
MAX_DELAY_SECONDS = 5
COOLDOWN_FACTOR = 3  # times the duration of the last rebuild
MIN_RETRY_SECONDS = 5
MAX_RETRY_SECONDS = 600
# A refresh computes only some of a new item's similarities, which lowers quality after a few percent of changes.
FULL_REBUILD_CHURN = 0.03
# In that fraction, an event counts as this much of a review.
EVENT_CHURN_WEIGHT = 0.1


def get_due_rebuild_kind(
    state: DatabaseState, metadata: SnapshotMetadata | None, fingerprint: str, review_count: int, event_count: int
) -> RebuildKind | None:
    """Return None if nothing changed. `metadata` and the counts describe the last snapshot."""
    if metadata is None:
        return "full" if state.counter or state.event_sequence else None
    # The tombstones that a refresh needs are retained only for snapshots that are still published.
    is_superseded = metadata.version != state.model_version
    if is_superseded or metadata.fingerprint != fingerprint or state.retrain_after > metadata.trained_sequence:
        return "full"
    if state.counter == metadata.change_sequence and state.event_sequence == metadata.event_sequence:
        return None
    event_change_count = state.event_sequence - metadata.trained_event_sequence
    change_count = state.counter - metadata.trained_sequence + EVENT_CHURN_WEIGHT * event_change_count
    row_count = review_count + EVENT_CHURN_WEIGHT * event_count
    return "full" if change_count >= FULL_REBUILD_CHURN * row_count else "refresh"


@dataclass
class RebuildScheduler:
    """Debounce a burst of writes into one rebuild, but delay no rebuild by more than MAX_DELAY_SECONDS."""

    interval: float | None  # the cooldown in seconds; None derives it from the last rebuild's duration
    _cooldown_end_time: float = 0
    _failure_count: int = 0
    _change_sequence: int = -1
    _last_change_time: float = 0
    _first_change_time: float | None = None

    def is_due(self, change_sequence: int, now: float) -> bool:
        """Call this repeatedly while changes are pending. `now` is a monotonic time in seconds."""
        if change_sequence != self._change_sequence:
            self._change_sequence = change_sequence
            self._last_change_time = now
        if self._first_change_time is None:
            self._first_change_time = now
        is_debounced = now - self._last_change_time >= DEBOUNCE_SECONDS
        is_overdue = now - self._first_change_time >= MAX_DELAY_SECONDS
        return (is_debounced or is_overdue) and now >= self._cooldown_end_time

    def record_rebuild(self, duration_seconds: float, succeeded: bool, now: float) -> None:
        self._first_change_time = None
        self._failure_count = 0 if succeeded else self._failure_count + 1
        cooldown_seconds = COOLDOWN_FACTOR * duration_seconds if self.interval is None else self.interval
        if not succeeded:
            backoff_seconds = MIN_RETRY_SECONDS * 2 ** min(self._failure_count - 1, 10)
            cooldown_seconds = max(cooldown_seconds, min(backoff_seconds, MAX_RETRY_SECONDS))
        self._cooldown_end_time = now + cooldown_seconds
