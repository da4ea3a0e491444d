"""Request rebuilds and read their status."""

from inkstar.data.records import from_microseconds
from inkstar.errors import NotFoundError
from inkstar.schemas.operations import RebuildListResponse, RebuildResponse
from inkstar.store import rebuilds
from inkstar.store.database import Database
from inkstar.store.state import begin_write


def request_rebuild(database: Database) -> RebuildResponse:
    with begin_write(database) as transaction:
        return _format_rebuild(rebuilds.queue_rebuild(transaction, "request", "full"))


def get_rebuild(database: Database, rebuild_id: int) -> RebuildResponse:
    with database.connect() as connection:
        if rebuild := rebuilds.find_rebuild(connection, rebuild_id):
            return _format_rebuild(rebuild)
    raise NotFoundError(f"no rebuild has the id {rebuild_id}; the last {rebuilds.MAX_REBUILD_HISTORY} are kept")


def list_rebuilds(database: Database, limit: int) -> RebuildListResponse:
    with database.connect() as connection:
        return {"rebuilds": [_format_rebuild(rebuild) for rebuild in rebuilds.list_recent_rebuilds(connection, limit)]}


def _format_rebuild(rebuild: rebuilds.Rebuild) -> RebuildResponse:
    return {
        "id": rebuild.id,
        "status": rebuild.status,
        "trigger": rebuild.trigger,
        "kind": rebuild.kind,
        "stage": rebuild.stage,
        "progress": rebuild.progress,
        "error": rebuild.error,
        "requested_at": from_microseconds(rebuild.requested_at),
        "started_at": from_microseconds(rebuild.started_at) if rebuild.started_at else None,
        "finished_at": from_microseconds(rebuild.finished_at) if rebuild.finished_at else None,
        "model_version": rebuild.model_version,
    }
