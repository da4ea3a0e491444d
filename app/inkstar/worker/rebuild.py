"""One rebuild: read the data, train and publish. Nothing that is served changes before the last transaction."""

import io
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from inkstar.data.records import get_current_microseconds
from inkstar.numeric.arrays import Arrays
from inkstar.parallel.pools import open_chunk_pool
from inkstar.pipeline.array_format import create_patch, write_arrays
from inkstar.pipeline.config import ModelConfig
from inkstar.pipeline.snapshot import Snapshot
from inkstar.pipeline.spooled_texts import SpooledTexts
from inkstar.pipeline.training import SnapshotBuilder
from inkstar.runtime.model_loading import LoadedModel
from inkstar.runtime.training_data import read_all_reviews, read_catalogue, read_event_data, read_review_changes
from inkstar.settings import Settings
from inkstar.store import snapshots
from inkstar.store.criteria import read_declared_criteria
from inkstar.store.database import Database
from inkstar.store.deltas import ChangeScope
from inkstar.store.lease import begin_fenced, begin_fenced_write
from inkstar.store.rebuilds import finish_rebuild, update_rebuild
from inkstar.store.scales import check_scales, resolve_data_settings
from inkstar.store.state import read_state
from inkstar.worker.retention import prune_snapshots, select_retained_versions

# The fraction of a full rebuild that is usually complete when each stage starts.
STAGE_PROGRESS = {
    "reading reviews": 0.0,
    "learning sentiment": 0.1,
    "judging reviews": 0.25,
    "learning criteria": 0.5,
    "rating criteria": 0.65,
    "finding neighbours": 0.85,
    "publishing": 0.95,
}


@dataclass(frozen=True)
class RebuildTask:
    settings: Settings
    config: ModelConfig
    database: Database
    fencing_token: int
    rebuild_id: int

    def run(self, previous: LoadedModel | None, *, refresh: bool) -> LoadedModel:
        """Publish a full rebuild or, with `refresh`, a refresh of `previous`. Return the new model."""
        previous_version = previous.snapshot.metadata.version if previous else 0
        if previous and refresh:
            snapshot = self._train(previous.snapshot)
            patch = create_patch(previous.base_arrays, snapshot.to_arrays())
            self._publish(snapshot, patch, previous.base_version, previous_version)
            return replace(previous, snapshot=snapshot)
        snapshot = self._train(None)
        arrays = snapshot.to_arrays()
        self._publish(snapshot, arrays, None, previous_version)
        return LoadedModel(snapshot=snapshot, base_version=snapshot.metadata.version, base_arrays=arrays)

    def _train(self, previous: Snapshot | None) -> Snapshot:
        """Refresh `previous`, or train in full if it is None."""
        self._report_stage("reading reviews")
        with ExitStack() as stack:
            with self.database.begin_read() as connection:
                state = read_state(connection)
                check_scales(connection, state, self.settings.data_settings)
                data_settings = resolve_data_settings(state, self.settings.data_settings)
                events = read_event_data(connection, state, previous)
                if previous:
                    since_sequence = previous.metadata.change_sequence
                    catalogue = read_catalogue(connection)
                    changes = read_review_changes(connection, since_sequence, ChangeScope(), catalogue, data_settings)
                else:
                    declared_keywords = self.config.builtin_criteria | read_declared_criteria(connection)
                    reviews = read_all_reviews(
                        connection, state, data_settings, lambda: stack.enter_context(closing(SpooledTexts()))
                    )
            config = self.config.with_criteria_scale(data_settings.criteria_scale)
            chunk_map = stack.enter_context(open_chunk_pool(self.settings.dask_scheduler))
            builder = SnapshotBuilder(config, chunk_map, self._report_stage)
            version = state.model_version + 1
            if previous:
                return builder.refresh_snapshot(previous, changes, version, state.counter, events)
            return builder.build_snapshot(reviews, declared_keywords, version, state.counter, events)

    def _report_stage(self, stage: str) -> None:
        with begin_fenced(self.database, self.fencing_token) as connection:
            update_rebuild(connection, self.rebuild_id, stage=stage, progress=STAGE_PROGRESS[stage])

    def _publish(self, snapshot: Snapshot, arrays: Arrays, base_version: int | None, previous_version: int) -> None:
        """Store `arrays`, which are those of `snapshot` or a patch to `base_version`, and publish them."""
        self._report_stage("publishing")
        prune_snapshots(self.database, self.fencing_token)
        chunk_count = self._write_chunks(snapshot.metadata.version, arrays)
        new = snapshots.PublishedSnapshot(
            version=snapshot.metadata.version,
            change_sequence=snapshot.metadata.change_sequence,
            created_at=get_current_microseconds(),
            chunk_count=chunk_count,
            base_version=base_version,
            summary=snapshot.summarize(),
        )
        with begin_fenced_write(self.database, self.fencing_token) as transaction:
            published = snapshots.list_published_snapshots(transaction.connection)
            retained_versions = select_retained_versions(published, new, previous_version, transaction.state)
            snapshots.publish_snapshot(transaction, new, retained_versions)
            if not retained_versions:
                # An erasure is complete when its rebuild reports success, so this cannot wait for pruning.
                snapshots.delete_orphaned_chunks(transaction.connection, None)
            finish_rebuild(transaction, self.rebuild_id)

    def _write_chunks(self, version: int, arrays: Arrays) -> int:
        """Write each chunk in its own transaction, so that other writes are not blocked. Return the chunk count."""
        content = io.BytesIO()
        write_arrays(arrays, content)
        content.seek(0)
        chunk_count = 0
        while data := content.read(snapshots.CHUNK_BYTES):
            with begin_fenced(self.database, self.fencing_token) as connection:
                snapshots.write_chunk(connection, version, chunk_count, data)
            chunk_count += 1
        return chunk_count
