"""Load stored snapshots. A refresh is stored as a patch to the arrays of its last full rebuild, its base."""

import logging
from dataclasses import dataclass
from typing import IO, NamedTuple

import psycopg
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from inkstar.errors import InkstarError
from inkstar.numeric.arrays import Arrays
from inkstar.pipeline.array_format import decode_patch, merge_arrays, parse_arrays, write_arrays
from inkstar.pipeline.snapshot import IncompatibleSnapshotError, Snapshot
from inkstar.runtime.shared_memory import BufferLoader, load_private_buffer
from inkstar.store.snapshots import (
    CorruptSnapshotError,
    PublishedSnapshot,
    iter_chunks,
    list_published_snapshots,
    read_snapshot,
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedModel:
    snapshot: Snapshot
    base_version: int  # its own version, for a full rebuild
    base_arrays: Arrays


class LoadResult(NamedTuple):
    model: LoadedModel | None
    found_corruption: bool  # whether a preferred snapshot was corrupt


def load_preferred_model(
    connection: Connection,
    current: LoadedModel | None = None,
    pinned_version: int | None = None,
    load_buffer: BufferLoader = load_private_buffer,
) -> LoadResult:
    """Return the first readable snapshot: `pinned_version`, then the newest. Without any, return `current`."""
    found_corruption = False
    snapshots = list_published_snapshots(connection)
    for published in sorted(snapshots, key=lambda published: published.version != pinned_version):
        if current and published.version == current.snapshot.metadata.version:
            break
        try:
            return LoadResult(load_model(connection, published, current, load_buffer), found_corruption)
        except (CorruptSnapshotError, IncompatibleSnapshotError) as error:
            fields = {"model_version": published.version}
            logger.error("cannot load a model: %s", error.detail, extra={"fields": fields})
            # A rebuild repairs only the newest snapshot.
            found_corruption |= isinstance(error, CorruptSnapshotError) and published is snapshots[0]
    return LoadResult(current, found_corruption)


def load_model(
    connection: Connection,
    published: PublishedSnapshot,
    current: LoadedModel | None = None,
    load_buffer: BufferLoader = load_private_buffer,
) -> LoadedModel:
    """Load `published`. If `current` has the same base, only the patch is read."""
    base_version = published.base_version or published.version
    sibling = current if current and current.base_version == base_version else None
    snapshots = {snapshot.version: snapshot for snapshot in list_published_snapshots(connection)}
    if base_version not in snapshots:
        raise CorruptSnapshotError(f"model {published.version} is corrupt: its base, model {base_version}, is missing")

    def write_base(file: IO[bytes]) -> None:
        file.writelines(iter_chunks(connection, snapshots[base_version]))

    def write_changed_arrays(file: IO[bytes]) -> None:
        patch = parse_arrays(read_snapshot(connection, published))
        write_arrays(decode_patch(base_arrays, patch), file)

    try:
        base_arrays = sibling.base_arrays if sibling else parse_arrays(load_buffer(f"model-{base_version}", write_base))
        arrays = base_arrays
        if published.base_version:
            changed_arrays = parse_arrays(load_buffer(f"model-{published.version}", write_changed_arrays))
            arrays = merge_arrays(base_arrays, changed_arrays)
        snapshot = Snapshot.from_arrays(arrays, sibling.snapshot if sibling else None)
    except InkstarError, MemoryError, OSError, SQLAlchemyError, psycopg.Error:
        raise
    except Exception as error:
        # The checksums matched, so invalid content is a difference between releases.
        raise IncompatibleSnapshotError(
            f"this release cannot read the model's arrays ({type(error).__name__})"
        ) from error
    return LoadedModel(snapshot=snapshot, base_version=base_version, base_arrays=base_arrays)
