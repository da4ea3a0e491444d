"""Requests and responses of events, event types and click reports."""

from datetime import date, datetime
from typing import Annotated, TypedDict

from pydantic import Field

from inkstar import limits
from inkstar.data.events import Event, EventTypeName
from inkstar.data.records import Name
from inkstar.schemas.common import QueryParams, RequestTime, add_example

EVENT_EXAMPLE = {
    "id": "order-17",
    "user_id": "u1",
    "item_id": "m7",
    "type": "purchase",
    "created_at": "2026-03-15T08:07:00Z",
    "recommendation_id": None,
}
EVENT_TYPE_EXAMPLE = {"name": "purchase", "weight": 1, "consumed": True}
CLICK_STATS_EXAMPLE = {
    "method": "auto",
    "variant": "b",
    "users": 100,
    "impressions": 1000,
    "clicks": 50,
    "purchases": 0,
    "click_rate": {"value": 0.05, "low": 0.038, "high": 0.065},
    "purchase_rate": {"value": 0, "low": 0, "high": 0.004},
}


class EventRequest(Event):
    """One action of a user on an item."""

    created_at: RequestTime | None = Field(None, description=Event.model_fields["created_at"].description)


@add_example(**EVENT_EXAMPLE)
class EventResponse(TypedDict):
    """A stored event."""

    id: Annotated[str, Field(description="The id that was sent, or a generated one")]
    user_id: Annotated[str, Field(description="The user who acted")]
    item_id: Annotated[str, Field(description="The item that was acted on")]
    type: Annotated[str, Field(description="The name of the event type")]
    created_at: Annotated[datetime, Field(description="The time of the event, in UTC")]
    recommendation_id: Annotated[str | None, Field(description="The list that led to the event")]


class EventListParams(QueryParams):
    user_id: Name | None = Field(None, description="Only this user's events")
    item_id: Name | None = Field(None, description="Only this item's events")
    type: EventTypeName | None = Field(None, description="Only events of this type")
    since: RequestTime | None = Field(None, description="Created at or after this time")
    until: RequestTime | None = Field(None, description="Created before this time")
    limit: int = Field(50, ge=1, le=limits.MAX_LIST_ITEMS, description="The maximum number of events in the page")
    cursor: Annotated[str, Field(pattern=r"^-?[0-9]{1,18}_[0-7][0-9a-f]{15}$")] | None = Field(
        None, description="The `next_cursor` of the previous page"
    )


@add_example(events=[EVENT_EXAMPLE], next_cursor=None)
class EventListResponse(TypedDict):
    """A page of events. It may be short, or empty, and still have a `next_cursor`."""

    events: Annotated[list[EventResponse], Field(description="Newest first")]
    next_cursor: Annotated[str | None, Field(description="The `cursor` of the next page; null after the last")]


@add_example(**EVENT_TYPE_EXAMPLE)
class EventTypeResponse(TypedDict):
    """An event type with its effective settings."""

    name: Annotated[str, Field(description="The `type` of its events")]
    weight: Annotated[float, Field(description="1 counts as much as a positive review, and -1 as a negative one")]
    consumed: Annotated[bool, Field(description="Whether `exclude_seen=consumed` leaves the item out")]


@add_example(event_types=[EVENT_TYPE_EXAMPLE])
class EventTypeListResponse(TypedDict):
    """All event types."""

    event_types: Annotated[list[EventTypeResponse], Field(description="The built-in types, then the site's own")]


class ClickReportParams(QueryParams):
    since: RequestTime | None = Field(
        None, description="The start of the period. By default it has 30 days, the last of which has the newest event"
    )
    until: RequestTime | None = Field(None, description="The exclusive end of the period. By default, the end of today")


class RateEstimate(TypedDict):
    """A rate with its 95% confidence interval, which accounts for correlation between the events of one user."""

    value: Annotated[float, Field(description="The count divided by the impressions")]
    low: Annotated[float, Field(description="The lower bound")]
    high: Annotated[float, Field(description="The upper bound")]


class ClickStats(TypedDict):
    """The events that lists of one method and variant led to."""

    method: Annotated[str, Field(description="The method or ranking that produced the lists")]
    variant: Annotated[str | None, Field(description="The `variant` that the lists were requested with")]
    users: Annotated[int, Field(description="The number of users with an impression, click or purchase")]
    impressions: Annotated[int, Field(description="The number of `impression` events")]
    clicks: Annotated[int, Field(description="The number of `click` events")]
    purchases: Annotated[int, Field(description="The number of `purchase` events")]
    click_rate: Annotated[
        RateEstimate | None, Field(description="Clicks per impression; null with no impressions, or fewer than clicks")
    ]
    purchase_rate: Annotated[
        RateEstimate | None,
        Field(description="Purchases per impression; null with no impressions, or fewer than purchases"),
    ]


class DailyClickStats(ClickStats):
    """The events of one day that lists of one method and variant led to."""

    day: Annotated[date, Field(description="The day of the events, in TIMEZONE")]


@add_example(
    since="2026-03-15T00:00:00Z",
    until="2026-03-16T00:00:00Z",
    totals=[CLICK_STATS_EXAMPLE],
    days=[CLICK_STATS_EXAMPLE | {"day": "2026-03-15"}],
)
class ClickReportResponse(TypedDict):
    """The events that have a `recommendation_id`, except those of hidden users."""

    since: Annotated[datetime, Field(description="The start of the period")]
    until: Annotated[datetime, Field(description="The exclusive end of the period")]
    totals: Annotated[list[ClickStats], Field(description="One entry per method and variant")]
    days: Annotated[list[DailyClickStats], Field(description="One entry per day, method and variant; oldest first")]
