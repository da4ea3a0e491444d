"""Routes of events, event types and click reports."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response

from inkstar import limits
from inkstar.api.dependencies import PathId, RuntimeDependency, build_json_response
from inkstar.data.events import EventTypeSettings
from inkstar.schemas.common import BatchResponse
from inkstar.schemas.events import (
    ClickReportParams,
    ClickReportResponse,
    EventListParams,
    EventListResponse,
    EventRequest,
    EventResponse,
    EventTypeListResponse,
    EventTypeResponse,
)
from inkstar.service import click_reports, events

router = APIRouter(tags=["events"])


@router.post(
    "/events",
    status_code=201,
    response_model=EventResponse,
    responses={200: {"model": EventResponse, "description": "An event with this id was already stored"}},
)
async def create_event(request: Request, event: EventRequest) -> Response:
    """Store one event. It is durable, and affects the user's lists, once the response is sent."""
    content, is_new = await request.app.state.event_batcher.submit(event)
    return build_json_response(content, 201 if is_new else 200)


@router.post("/events/batch", response_model=BatchResponse)
def create_events(
    runtime: RuntimeDependency, batch: Annotated[list[EventRequest], Body(max_length=limits.MAX_BATCH_ENTRIES)]
) -> Response:
    """Store all of the events or none. Of events with equal ids, the last wins."""
    return build_json_response(events.create_events(runtime, batch))


@router.get("/events", response_model=EventListResponse)
def list_events(runtime: RuntimeDependency, params: Annotated[EventListParams, Query()]) -> Response:
    """List events, newest first."""
    return build_json_response(events.list_events(runtime, params))


@router.get("/events/{event_id}")
def get_event(runtime: RuntimeDependency, event_id: PathId) -> EventResponse:
    """Return one event."""
    return events.get_event(runtime, event_id)


@router.delete("/events/{event_id}", status_code=204)
def delete_event(runtime: RuntimeDependency, event_id: PathId) -> None:
    """Delete one event. An import does not restore it."""
    events.delete_event(runtime, event_id)


@router.get("/event-types")
def list_event_types(runtime: RuntimeDependency) -> EventTypeListResponse:
    """List the built-in event types and those that the site has used or configured."""
    return events.list_event_types(runtime)


@router.put("/event-types/{name}")
def configure_event_type(runtime: RuntimeDependency, name: PathId, settings: EventTypeSettings) -> EventTypeResponse:
    """Replace the settings of an event type. They apply to its stored events too, and start a full rebuild."""
    return events.configure_event_type(runtime, name, settings)


@router.get("/reports/clicks")
def get_click_report(runtime: RuntimeDependency, params: Annotated[ClickReportParams, Query()]) -> ClickReportResponse:
    """Count the impressions, clicks and purchases that have a `recommendation_id`, by method, variant and day."""
    return click_reports.get_click_report(runtime, params)
