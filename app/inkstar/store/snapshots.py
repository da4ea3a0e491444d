"""Snapshot storage: checksummed chunks are written first, and one transaction then publishes them."""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from inkstar.errors import InkstarError
from inkstar.pipeline.snapshot import SnapshotSummary
from inkstar.store.database import Database
from inkstar.store.state import DatabaseState, WriteTransaction
from inkstar.store.tables import snapshot_chunks, snapshots

CHUNK_BYTES = 2 * 2**20
CHECKPOINT_TIMEOUT_MILLISECONDS = 100


class CorruptSnapshotError(InkstarError):
    """A snapshot's chunks are missing or do not match their checksums."""


class PublishedSnapshot(NamedTuple):
    version: int
    change_sequence: int
    created_at: int
    chunk_count: int
    base_version: int | None  # for a refresh: the full rebuild that its chunks patch
    summary: SnapshotSummary | None  # None if release 0.1.0 wrote it


def list_published_snapshots(connection: Connection) -> list[PublishedSnapshot]:
    """Return the published snapshots, newest first."""
    return [
        PublishedSnapshot(
            version=row.version,
            change_sequence=row.counter,
            created_at=row.created_at,
            chunk_count=row.chunks,
            base_version=row.base_version,
            summary=SnapshotSummary(**json.loads(row.summary)) if row.summary else None,
        )
        for row in connection.execute(select(snapshots).order_by(snapshots.c.version.desc()))
    ]


def predates_erasure(snapshot: PublishedSnapshot, published: Sequence[PublishedSnapshot], state: DatabaseState) -> bool:
    """Return whether `snapshot` was trained before the last erasure, and so may contain the erased user's words."""
    base = next((other for other in published if other.version == snapshot.base_version), snapshot)
    return base.change_sequence < state.erased


def iter_chunks(connection: Connection, published: PublishedSnapshot) -> Iterator[bytes]:
    for position in range(published.chunk_count):
        checksum, data = _read_chunk(connection, published.version, position) or (None, None)
        if not isinstance(data, bytes) or zlib.crc32(data) != checksum:
            raise CorruptSnapshotError(f"model {published.version} is corrupt: chunk {position} fails its checksum")
        yield data


def read_snapshot(connection: Connection, published: PublishedSnapshot) -> bytes:
    return b"".join(iter_chunks(connection, published))


def _read_chunk(connection: Connection, version: int, position: int) -> Sequence[Any] | None:
    query = select(snapshot_chunks.c.checksum, snapshot_chunks.c.data).filter_by(version=version, position=position)
    if connection.dialect.name == "sqlite":
        return connection.execute(query).first()
    # Requests wait for the model, and SQLAlchemy would transfer its bytes as hexadecimal text.
    statement = str(query.compile(compile_kwargs={"literal_binds": True}))
    with connection.connection.cursor(binary=True) as cursor:  # type: ignore[attr-defined]
        row: Sequence[Any] | None = cursor.execute(statement).fetchone()
    return row


def write_chunk(connection: Connection, version: int, position: int, data: bytes) -> None:
    row = {"version": version, "position": position, "checksum": zlib.crc32(data), "data": data}
    connection.execute(insert(snapshot_chunks), row)


def publish_snapshot(
    transaction: WriteTransaction, published: PublishedSnapshot, retained_versions: Collection[int]
) -> None:
    """Publish a snapshot whose chunks are written, and unpublish every earlier one that is not retained."""
    transaction.connection.execute(delete(snapshots).where(snapshots.c.version.not_in(retained_versions)))
    row = {
        "version": published.version,
        "counter": published.change_sequence,
        "created_at": published.created_at,
        "chunks": published.chunk_count,
        "base_version": published.base_version,
        "summary": json.dumps(published.summary._asdict(), default=float) if published.summary else None,
    }
    transaction.connection.execute(insert(snapshots), row)
    transaction.state.model_version = published.version
    if transaction.state.pinned_version not in retained_versions:
        transaction.set_pinned_version(None)


def delete_orphaned_chunks(connection: Connection, limit: int | None) -> bool:
    """Delete up to `limit` chunks of unpublished snapshots, and return whether there were any."""
    query = select(snapshot_chunks.c.version, snapshot_chunks.c.position).where(
        snapshot_chunks.c.version.not_in(select(snapshots.c.version))
    )
    orphans = connection.execute(query.limit(limit)).all()
    for version, position in orphans:
        connection.execute(delete(snapshot_chunks).filter_by(version=version, position=position))
    return bool(orphans)


def reclaim_space(database: Database) -> None:
    """Free the pages of deleted chunks, which may contain an erased user's words. A long reader defers this."""
    if not database.is_sqlite:
        with database.connect() as connection:
            connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {snapshot_chunks.name}")
        return
    with database.hold_write_lock(), database.connect() as connection:
        previous_timeout = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
        connection.exec_driver_sql(f"PRAGMA busy_timeout={CHECKPOINT_TIMEOUT_MILLISECONDS}").close()
        try:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={previous_timeout}").close()
