"""The overview, and the rebuild status that it polls."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from inkstar.api.dependencies import RuntimeDependency
from inkstar.dashboard.rendering import render_template
from inkstar.runtime.context import Runtime
from inkstar.schemas.operations import HealthResponse, RebuildResponse
from inkstar.service.health import get_health
from inkstar.service.models import get_model
from inkstar.service.overview import get_overview
from inkstar.service.rebuilds import list_rebuilds

router = APIRouter()
REBUILD_COUNT = 4


class RebuildStatus(NamedTuple):
    health: HealthResponse
    rebuilds: list[RebuildResponse]


def get_rebuild_status(runtime: Runtime) -> RebuildStatus:
    with runtime.begin_read() as context:
        health = get_health(context)
    return RebuildStatus(health, list_rebuilds(runtime.database, REBUILD_COUNT)["rebuilds"])


@router.get("/")
def render_overview(
    request: Request, runtime: RuntimeDependency, days: Literal["", "30", "90", "365"] = ""
) -> Response:
    # Read the status first, so that the page's next poll detects a model that is published in between.
    rebuild_status = get_rebuild_status(runtime)
    overview = get_overview(runtime, int(days) if days else None)
    return render_template(
        request, "overview", days=days, overview=overview, model=get_model(runtime), rebuild_status=rebuild_status
    )


@router.get("/ui/rebuilds")
def render_rebuilds(request: Request, runtime: RuntimeDependency) -> Response:
    return render_template(request, "partials/rebuilds", rebuild_status=get_rebuild_status(runtime))
