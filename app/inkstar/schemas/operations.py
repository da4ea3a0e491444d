"""Responses for health checks and rebuilds."""

from datetime import datetime
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from inkstar.schemas.common import add_example
from inkstar.store.rebuilds import RebuildKind, RebuildStage, RebuildStatus, RebuildTrigger

WorkerStatus = Literal["idle", "rebuilding", "absent"]


@add_example(
    status="ok", problems=[], model_version=3, pinned_version=None, model_age_seconds=41.5, backlog=12, worker="idle"
)
class HealthResponse(TypedDict):
    status: Annotated[Literal["ok", "degraded"], Field(description="`degraded` while `problems` is not empty")]
    problems: Annotated[list[str], Field(description="One message per current problem")]
    model_version: Annotated[int, Field(description="The serving model; 0 before the first rebuild")]
    pinned_version: Annotated[int | None, Field(description="The pinned model; null while the newest one serves")]
    model_age_seconds: Annotated[float | None, Field(description="Time since that model was published")]
    backlog: Annotated[int, Field(description="Number of changes, events included, that are newer than that model")]
    worker: Annotated[WorkerStatus, Field(description="The state of the lease holder")]


@add_example(
    id=7,
    status="running",
    trigger="request",
    kind="full",
    stage="judging reviews",
    progress=0.3,
    error=None,
    requested_at="2027-01-04T08:00:00Z",
    started_at="2027-01-04T08:00:01Z",
    finished_at=None,
    model_version=None,
)
class RebuildResponse(TypedDict):
    id: Annotated[int, Field(description="The rebuild's id")]
    status: Annotated[RebuildStatus, Field(description="`succeeded` and `failed` are final")]
    trigger: Annotated[RebuildTrigger, Field(description="Its cause; `repair` replaces an unreadable model")]
    kind: Annotated[RebuildKind, Field(description="`full` retrains every model; `refresh` applies only the changes")]
    stage: Annotated[RebuildStage | None, Field(description="The stage that is running, or that failed")]
    progress: Annotated[float, Field(description="The estimated completed fraction, from 0 to 1")]
    error: Annotated[str | None, Field(description="The cause, if it failed")]
    requested_at: Annotated[datetime, Field(description="When it was queued")]
    started_at: Annotated[datetime | None, Field(description="When its last attempt started")]
    finished_at: Annotated[datetime | None, Field(description="When it succeeded or failed")]
    model_version: Annotated[int | None, Field(description="The model that it published")]


class RebuildListResponse(TypedDict):
    rebuilds: Annotated[list[RebuildResponse], Field(description="Newest first")]


class ProbeResponse(TypedDict):
    status: Annotated[Literal["ok"], Field(description="Always `ok`; a failed probe returns 503")]
