from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from inkstar.api.dependencies import RuntimeDependency
from inkstar.api.metrics import render_metrics
from inkstar.schemas.operations import HealthResponse, ProbeResponse, RebuildListResponse, RebuildResponse
from inkstar.service import health, rebuilds
from inkstar.store.rebuilds import MAX_REBUILD_HISTORY

router = APIRouter(tags=["operations"])


@router.post("/rebuilds", status_code=202)
def create_rebuild(runtime: RuntimeDependency, response: Response) -> RebuildResponse:
    """Queue a full rebuild. Once it has succeeded, the model covers every write made before this request."""
    rebuild = rebuilds.request_rebuild(runtime.database)
    response.headers["Location"] = f"/rebuilds/{rebuild['id']}"
    return rebuild


@router.get("/rebuilds")
def list_rebuilds(
    runtime: RuntimeDependency,
    limit: Annotated[int, Query(description="Maximum number of rebuilds", ge=1, le=MAX_REBUILD_HISTORY)] = 20,
) -> RebuildListResponse:
    """List the recent rebuilds, newest first."""
    return rebuilds.list_rebuilds(runtime.database, limit)


@router.get("/rebuilds/{rebuild_id}")
def get_rebuild(
    runtime: RuntimeDependency,
    rebuild_id: Annotated[int, Path(description="The id from `POST /rebuilds`", ge=0, le=2**53)],
) -> RebuildResponse:
    """Get the status and progress of a rebuild."""
    rebuild = rebuilds.get_rebuild(runtime.database, rebuild_id)
    runtime.get_current_cache()  # so that the next request does not wait for the new model to load
    return rebuild


@router.get("/health")
def get_health(runtime: RuntimeDependency) -> HealthResponse:
    """Report the state of the model and the worker, and any problems."""
    return health.check_health(runtime)


@router.get("/health/live")
async def check_liveness() -> ProbeResponse:
    """Return 200 while the process is running."""
    return {"status": "ok"}


@router.get("/health/ready")
def check_readiness(runtime: RuntimeDependency) -> ProbeResponse:
    """Return 200 if the database responds and, once a model is published, one is loaded."""
    with runtime.begin_read() as context:
        health.check_ready(context)
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(runtime: RuntimeDependency) -> Response:
    """Return the metrics in Prometheus's text format."""
    return Response(render_metrics(runtime), media_type=CONTENT_TYPE_LATEST)
