"""The queue and history of rebuilds."""

from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from inkstar.data.records import get_current_microseconds
from inkstar.store.state import WriteTransaction
from inkstar.store.tables import rebuilds

RebuildStatus = Literal["queued", "running", "succeeded", "failed"]
RebuildTrigger = Literal["request", "automatic", "repair"]
RebuildKind = Literal["full", "refresh"]
RebuildStage = Literal[
    "reading reviews",
    "learning sentiment",
    "judging reviews",
    "learning criteria",
    "rating criteria",
    "finding neighbours",
    "publishing",
]
MAX_REBUILD_HISTORY = 100


class Rebuild(NamedTuple):
    """The field names are the columns of the rebuilds table."""

    id: int
    status: RebuildStatus
    trigger: RebuildTrigger
    kind: RebuildKind
    stage: RebuildStage | None
    progress: float
    error: str | None
    attempts: int
    requested_at: int
    started_at: int | None
    finished_at: int | None
    model_version: int | None
    model_settings: str | None = None  # JSON of the worker's `ModelConfig.describe_settings`, once the rebuild starts


def queue_rebuild(transaction: WriteTransaction, trigger: RebuildTrigger, kind: RebuildKind) -> Rebuild:
    """Queue a rebuild, or return a full rebuild that is already queued, which covers this request too."""
    queued_query = select(rebuilds).where(rebuilds.c.status == "queued", rebuilds.c.kind == "full").limit(1)
    if row := transaction.connection.execute(queued_query).first():
        return Rebuild(**row._asdict())
    rebuild = Rebuild(
        id=transaction.state.next_rebuild,
        status="queued",
        trigger=trigger,
        kind=kind,
        stage=None,
        progress=0,
        error=None,
        attempts=0,
        requested_at=get_current_microseconds(),
        started_at=None,
        finished_at=None,
        model_version=None,
    )
    transaction.state.next_rebuild += 1
    transaction.connection.execute(insert(rebuilds), rebuild._asdict())
    transaction.connection.execute(delete(rebuilds).where(rebuilds.c.id <= rebuild.id - MAX_REBUILD_HISTORY))
    return rebuild


def find_next_rebuild(connection: Connection) -> Rebuild | None:
    """Return the oldest unfinished rebuild. If the lease holder finds it running, it was interrupted."""
    query = select(rebuilds).where(rebuilds.c.status.in_(("queued", "running")))
    row = connection.execute(query.order_by(rebuilds.c.id).limit(1)).first()
    return Rebuild(**row._asdict()) if row else None


def find_rebuild(connection: Connection, rebuild_id: int) -> Rebuild | None:
    row = connection.execute(select(rebuilds).where(rebuilds.c.id == rebuild_id)).first()
    return Rebuild(**row._asdict()) if row else None


def list_recent_rebuilds(connection: Connection, limit: int) -> list[Rebuild]:
    return [
        Rebuild(**row._asdict())
        for row in connection.execute(select(rebuilds).order_by(rebuilds.c.id.desc()).limit(limit))
    ]


def update_rebuild(connection: Connection, rebuild_id: int, **values: object) -> None:
    connection.execute(update(rebuilds).where(rebuilds.c.id == rebuild_id).values(**values))


def finish_rebuild(transaction: WriteTransaction, rebuild_id: int, error: str | None = None) -> None:
    outcome: dict[str, object]
    if error is None:
        transaction.state.rebuilds_succeeded += 1
        outcome = {
            "status": "succeeded",
            "stage": None,
            "progress": 1,
            "model_version": transaction.state.model_version,
        }
    else:
        transaction.state.rebuilds_failed += 1
        outcome = {"status": "failed", "error": error}
    update_rebuild(transaction.connection, rebuild_id, finished_at=get_current_microseconds(), **outcome)
