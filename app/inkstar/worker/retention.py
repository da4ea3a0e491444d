"""Choose the snapshots to retain, and delete expired data."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from inkstar.data.records import get_current_microseconds
from inkstar.store import deltas, snapshots
from inkstar.store.database import Database
from inkstar.store.event_writes import delete_expired_events
from inkstar.store.lease import begin_fenced, begin_fenced_write
from inkstar.store.snapshots import PublishedSnapshot, predates_erasure
from inkstar.store.state import DatabaseState

RECENT_FULL_REBUILDS = 3
# On a busy site the recent rebuilds span minutes, so the last one of some earlier days is retained too.
DAILY_FULL_REBUILDS = 3
DAY_MICROSECONDS = 86_400 * 10**6
CHUNKS_PER_TRANSACTION = 2
TOMBSTONES_PER_TRANSACTION = 5_000
EVENTS_PER_TRANSACTION = 5_000
EVENT_EXPIRY_INTERVAL_SECONDS = 3_600


def select_retained_versions(
    published: Sequence[PublishedSnapshot], new: PublishedSnapshot, previous_version: int, state: DatabaseState
) -> set[int]:
    """Return the versions in `published`, which is sorted newest first, that remain after `new` is published.

    Args:
        previous_version: The newest snapshot that the worker could load, or 0. It remains as the fallback.
    """
    usable = [
        snapshot
        for snapshot in published
        if snapshot.version <= previous_version and not predates_erasure(snapshot, published, state)
    ]
    full_rebuilds = [snapshot for snapshot in (new, *usable) if snapshot.base_version is None]
    last_by_day = {snapshot.created_at // DAY_MICROSECONDS: snapshot for snapshot in reversed(full_rebuilds)}
    earlier_days = sorted(last_by_day.keys() - {new.created_at // DAY_MICROSECONDS}, reverse=True)
    retained = [
        new,
        *full_rebuilds[:RECENT_FULL_REBUILDS],
        *(last_by_day[day] for day in earlier_days[:DAILY_FULL_REBUILDS]),
        *(snapshot for snapshot in usable if snapshot.version in (previous_version, state.pinned_version)),
    ]
    versions = {snapshot.version for snapshot in retained}
    base_versions = {snapshot.base_version for snapshot in retained if snapshot.base_version}
    return (versions | base_versions) - {new.version}


def prune_snapshots(database: Database, fencing_token: int) -> None:
    """Delete the chunks and tombstones that no published snapshot needs, in short transactions."""
    has_more = True
    while has_more:
        with begin_fenced(database, fencing_token) as connection:
            has_more = snapshots.delete_orphaned_chunks(connection, CHUNKS_PER_TRANSACTION)
            if not has_more:
                published = snapshots.list_published_snapshots(connection)
                oldest_sequence = min((snapshot.change_sequence for snapshot in published), default=0)
                has_more = deltas.prune_tombstones(connection, oldest_sequence, TOMBSTONES_PER_TRANSACTION)


@dataclass
class EventExpiry:
    """Delete the events that are older than `retention_days`, once per EVENT_EXPIRY_INTERVAL_SECONDS."""

    database: Database
    retention_days: float | None
    _next_run_time: float = -math.inf

    def delete_due_events(self, fencing_token: int, timeout_seconds: float) -> None:
        """Stop after about `timeout_seconds`. The next call then continues."""
        start_time = time.monotonic()
        if self.retention_days is None or start_time < self._next_run_time:
            return
        cutoff = get_current_microseconds() - round(self.retention_days * DAY_MICROSECONDS)
        while time.monotonic() - start_time < timeout_seconds:
            with begin_fenced_write(self.database, fencing_token) as transaction:
                deleted_count = delete_expired_events(transaction, cutoff, EVENTS_PER_TRANSACTION)
            if not deleted_count:
                self._next_run_time = start_time + EVENT_EXPIRY_INTERVAL_SECONDS
                return
