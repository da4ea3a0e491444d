"""The export format: JSON Lines, each a flat record as it would be posted, plus its `type`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator

from inkstar.data.events import EventRow, EventTypeName, EventTypeSettings
from inkstar.data.items import Item
from inkstar.data.records import CriterionRequest, DataSettings, Id, Name, Record, ReviewRow, from_microseconds
from inkstar.data.scale import Scale

VERSION = 1
OPTIONAL_ITEM_FIELDS = ("description", "attributes", "published_at")
ScaleText = Annotated[str, AfterValidator(lambda text: Scale.parse(text) and text)]


class SettingsLine(Record):
    """The first line. Ratings are meaningless without their scales."""

    version: int
    rating_scale: ScaleText
    criteria_scale: ScaleText


class CriterionLine(CriterionRequest):
    name: Name


class EventTypeLine(EventTypeSettings):
    name: EventTypeName


class UserLine(Record):
    """A hidden user. Any other user is created by their first review."""

    id: Id
    hidden: Literal[True]


LINE_MODELS: dict[str, type[Record]] = {
    "settings": SettingsLine,
    "criterion": CriterionLine,
    "event_type": EventTypeLine,
    "user": UserLine,
    "item": Item,
}
LINE_TYPES = {model: name for name, model in LINE_MODELS.items()}


def build_settings_line(settings: DataSettings) -> SettingsLine:
    return SettingsLine(
        version=VERSION, rating_scale=str(settings.rating_scale), criteria_scale=str(settings.criteria_scale)
    )


def build_review_record(row: ReviewRow) -> dict[str, Any]:
    """Return a review as it would be posted, with its label and `hidden` where they are set."""
    record: dict[str, Any] = {
        name: value for name, value in zip(ReviewRow._fields, row, strict=True) if value is not None
    }
    if row.criteria is not None:
        record["criteria"] = orjson.loads(row.criteria)
    if row.created_at is not None:
        record["created_at"] = _format_time(row.created_at)
    if not row.hidden:
        del record["hidden"]
    return record


def build_event_record(row: EventRow) -> dict[str, Any]:
    """Return an event as it would be posted."""
    record = {name: value for name, value in zip(EventRow._fields, row, strict=True) if value is not None}
    return record if row.created_at is None else record | {"created_at": _format_time(row.created_at)}


def build_item_record(item: Item) -> dict[str, Any]:
    """Return an item as it would be posted. The fields that version 0.1.0 lacks are omitted where they are empty."""
    return item.model_dump(
        mode="json", exclude={name for name in OPTIONAL_ITEM_FIELDS if getattr(item, name) in (None, {})}
    )


def serialize_events(rows: Iterable[EventRow]) -> bytes:
    """`type` is the line's type, so the event's is `event_type`."""
    return _serialize_lines(
        {"type": "event"} | build_event_record(row) | {"type": "event", "event_type": row.type} for row in rows
    )


def serialize_reviews(rows: Iterable[ReviewRow]) -> bytes:
    return _serialize_lines({"type": "review"} | build_review_record(row) for row in rows)


def serialize_records(records: Iterable[Record]) -> bytes:
    return _serialize_lines(
        {"type": LINE_TYPES[type(record)]}
        | (build_item_record(record) if isinstance(record, Item) else record.model_dump())
        for record in records
    )


def _format_time(microseconds: int) -> str:
    return from_microseconds(microseconds).isoformat().replace("+00:00", "Z")


def _serialize_lines(records: Iterable[dict[str, Any]]) -> bytes:
    return b"".join([orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records])
