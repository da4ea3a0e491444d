"""The entry point of every import: reads a file as chunks of valid records."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from inkstar import limits
from inkstar.data.events import Event, EventRow, EventTypeSettings, ImportedEventIds
from inkstar.data.items import Item
from inkstar.data.records import DataSettings, Label, Review, ReviewRow
from inkstar.data.scale import Scale
from inkstar.files import export_format, values
from inkstar.files.anonymous_users import build_anonymous_user_id, is_placeholder
from inkstar.files.bad_rows import BadRowCollector, convert_validation_error
from inkstar.files.column_mapping import COLUMN_ALIASES, list_headers
from inkstar.files.column_plan import REPORTED_ROW_COUNT, plan_columns
from inkstar.files.dates import TimeParser
from inkstar.files.diagnostics import CellError, InvalidFileError, RowError, truncate_value
from inkstar.files.escaping import is_exported_sheet
from inkstar.files.options import ReadOptions
from inkstar.files.rating_scales import infer_file_scale
from inkstar.files.readers.base import MAX_COLUMNS, TableReader
from inkstar.files.readers.detection import open_table
from inkstar.files.report import BadRow, BadRowHandler, ImportReport, ignore_bad_row
from inkstar.files.row_parser import RowParser, build_cell_parsers, parse_constants

# A chunk is stored in one transaction. Each commit rewrites much of the indexes, so smaller chunks cost far more.
RECORDS_PER_CHUNK = limits.MAX_BATCH_ENTRIES
CHARACTERS_PER_CHUNK = 2_000_000
TIME_FIELDS = {"reviews": "created_at", "events": "created_at", "items": "published_at"}
EXPORTED_REVIEW_ALIASES = {"title": [["title"]], "label": [["label"]], "hidden": [["hidden"]]}
_validate_review = Review.__pydantic_validator__.validate_python
_validate_event = Event.__pydantic_validator__.validate_python


@dataclass(slots=True)
class RecordChunk:
    reviews: list[ReviewRow] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)  # `model_fields_set` has the fields that the file gave
    events: list[EventRow] = field(default_factory=list)
    event_types: dict[str, EventTypeSettings] = field(default_factory=dict)
    criteria: list[export_format.CriterionLine] = field(default_factory=list)
    hidden_users: list[str] = field(default_factory=list)


def read_records(
    path: Path,
    options: ReadOptions,
    settings: DataSettings,
    report: ImportReport,
    skip: BadRowHandler | None = None,
    *,
    can_skip: bool = True,
) -> Iterator[RecordChunk]:
    """Yield the valid records of a file, and fill in `report`.

    FileError can be raised after any number of chunks, so store none before the last.

    Args:
        skip: Receives each bad row. Without it, a bad row rejects the file.
        can_skip: Whether the caller has a skip_bad option, which an error message then offers.
    """
    with open_table(path, options, report) as table:
        bad_rows = BadRowCollector(report, skip, can_skip=can_skip)
        settings = settings._replace(timezone=options.parse_timezone() or settings.timezone)
        yield from _RecordReader(table, options, settings, report).iter_chunks(bad_rows)
        bad_rows.raise_if_rejected()


class _RecordReader:
    def __init__(self, table: TableReader, options: ReadOptions, settings: DataSettings, report: ImportReport) -> None:
        self._table = table
        self._settings = settings
        self._report = report
        self._kind, self._options, inferred_parsers = plan_columns(table, options, settings, report)
        self._time_parser = TimeParser(options.date_order, partial(self._iter_column, TIME_FIELDS[self._kind]))
        default_parsers = build_cell_parsers(settings, options, self._time_parser, is_typed=table.is_typed)
        self._cell_parsers = default_parsers | inferred_parsers
        self._constants = parse_constants(options, settings)
        self._get_row_parser = lru_cache(maxsize=1024)(self._create_row_parser)
        self._exported_settings = settings
        self._item_fields: dict[str, dict[str, Any]] = {}
        self._event_ids = ImportedEventIds()
        self._anonymous_event_indices: list[int] = []
        self._chunk = RecordChunk()
        self._chunk_characters = 0
        if table.headers and report.kind != "export":
            self._get_row_parser(table.headers, False)  # reports the ignored columns of a file without rows

    def _create_row_parser(self, headers: tuple[str, ...], is_export_line: bool) -> RowParser:
        aliases = COLUMN_ALIASES[self._kind]
        if self._kind == "reviews" and (is_export_line or is_exported_sheet(headers)):
            aliases = aliases | EXPORTED_REVIEW_ALIASES
        options = replace(self._options, exact_user_ids=True) if is_export_line else self._options
        parser = RowParser(self._table, headers, aliases, options, self._cell_parsers, self._constants)
        report = self._report
        report.columns |= {name: headers[index].strip() for name, index in parser.columns.items()}
        used_headers = {*report.columns.values(), *(headers[index] for _, index in parser.overflow_columns)}
        if is_export_line:
            used_headers.add("type")
        seen_headers = dict.fromkeys([*report.ignored_columns, *list_headers(headers)])
        report.ignored_columns = [header for header in seen_headers if header not in used_headers][:MAX_COLUMNS]
        return parser

    def _iter_column(self, field_name: str) -> Iterator[Any]:
        """Yield every cell of one field, in a separate pass over the file."""
        for _, headers, cells in self._table.iter_rows(ignore_bad_row):
            index = self._get_row_parser(headers, False).columns.get(field_name, len(cells))
            if index < len(cells):
                yield cells[index]

    def iter_chunks(self, bad_rows: BadRowCollector) -> Iterator[RecordChunk]:
        report = self._report
        has_line_types = self._table.is_typed and self._kind != "events"
        add_record = {"reviews": self._add_review, "items": self._add_item, "events": self._add_event}[self._kind]
        for position, headers, cells in self._table.iter_rows(bad_rows.add):
            parser = None
            try:
                line_type = cells[headers.index("type")] if has_line_types and "type" in headers else None
                if line_type in (None, "review") or not self._add_export_line(dict(zip(headers, cells, strict=True))):
                    parser = self._get_row_parser(headers, line_type == "review")
                    add_record(parser, parser.parse_row(cells))
            except (CellError, ValidationError) as error:
                cell_error = convert_validation_error(error) if isinstance(error, ValidationError) else error
                column = parser.get_header(cell_error.field) if parser else cell_error.field or None
                if column and cell_error.field == "user_id" and cell_error.diagnostic.code == "missing_value":
                    cell_error = CellError("missing_user", header=column)
                location = replace(self._table.get_location(position), column=column)
                bad_rows.add(BadRow(RowError(location, cell_error.diagnostic), headers, cells))
                continue
            report.rows += 1
            if report.rows % RECORDS_PER_CHUNK == 0 or self._chunk_characters > CHARACTERS_PER_CHUNK:
                yield self._finish_chunk()
        report.date_order = self._time_parser.applied_order
        yield self._finish_chunk()

    def _finish_chunk(self) -> RecordChunk:
        chunk = self._chunk
        chunk.events = self._event_ids.assign(chunk.events)
        for index in self._anonymous_event_indices:
            row = chunk.events[index]
            chunk.events[index] = row._replace(user_id=build_anonymous_user_id(row.user_id, row.id or ""))
        self._anonymous_event_indices.clear()
        self._chunk = RecordChunk()
        self._chunk_characters = 0
        return chunk

    def _get_timezone(self, parser: RowParser, time: datetime | None) -> tzinfo:
        """Return the zone for times without an offset, and report it if `time` is one."""
        timezone = parser.timezone or self._settings.timezone
        if time and not time.tzinfo and not self._report.assumed_timezone:
            self._report.assumed_timezone = str(timezone)
        return timezone

    def _add_review(self, parser: RowParser, fields: dict[str, Any]) -> None:
        extras = (
            {name: fields.pop(name) for name in parser.extra_fields if name in fields} if parser.extra_fields else None
        )
        review: Review = _validate_review(fields)
        if review.rating is not None or review.criteria:
            self._validate_ratings(review)
        row = review.to_row(self._get_timezone(parser, review.created_at))
        if parser.detects_placeholders and is_placeholder(row.user_id):
            row = row._replace(user_id=build_anonymous_user_id(row.user_id, row.id))
            self._report.anonymous_rows += 1
        if extras:
            row = self._apply_extra_fields(row, extras)
        self._chunk.reviews.append(row)
        self._chunk_characters += len(row.text or "") + len(row.pros or "") + len(row.cons or "")
        if len(self._report.sample) < REPORTED_ROW_COUNT:
            self._report.sample.append(export_format.build_review_record(row))

    def _validate_ratings(self, review: Review) -> None:
        settings = self._settings
        exported = self._exported_settings
        if exported is not settings:
            if review.rating is not None:
                _validate_exported_scale("RATING_SCALE", exported.rating_scale, settings.rating_scale)
            if review.criteria:
                _validate_exported_scale("CRITERIA_SCALE", exported.criteria_scale, settings.criteria_scale)
        if review.rating is not None and review.rating not in settings.rating_scale:
            parameters = {"value": review.rating, "scale": str(settings.rating_scale)}
            if self._file_scale:
                raise CellError("rating_on_other_scale", **parameters, file_scale=str(self._file_scale)).with_field(
                    "rating"
                )
            raise CellError("rating_out_of_range", **parameters, setting="RATING_SCALE").with_field("rating")
        for name, rating in review.criteria.items() if review.criteria else ():
            if rating not in settings.criteria_scale:
                scale = str(settings.criteria_scale)
                error = CellError("rating_out_of_range", value=rating, scale=scale, setting="CRITERIA_SCALE")
                raise error.with_field(f"criteria.{name}")

    @cached_property
    def _file_scale(self) -> Scale | None:
        return infer_file_scale(self._iter_column("rating"), self._settings.rating_scale)

    def _apply_extra_fields(self, row: ReviewRow, extras: dict[str, Any]) -> ReviewRow:
        label = extras.pop("label", None)
        is_hidden = extras.pop("hidden", False) | (not extras.pop("approved", True))
        if label not in (None, *get_args(Label)):
            raise CellError("invalid_choice", value=truncate_value(label), choices=list(get_args(Label))).with_field(
                "label"
            )
        if extras:
            self._describe_item(row.item_id, extras)
        return row._replace(label=label, hidden=is_hidden) if label or is_hidden else row

    def _describe_item(self, item_id: str, extras: dict[str, Any]) -> None:
        """Add the item that a review's row describes. A blank cell keeps the value of an earlier row."""
        known_fields = self._item_fields.get(item_id, {})
        fields = known_fields | {name.removeprefix("item_"): value for name, value in extras.items() if value}
        if fields != known_fields:
            self._chunk.items.append(Item(id=item_id, **fields))
            self._item_fields[item_id] = fields

    def _add_item(self, parser: RowParser, fields: dict[str, Any]) -> None:
        item = Item.model_validate(fields)
        if item.published_at and not item.published_at.tzinfo:
            item.published_at = item.published_at.replace(tzinfo=self._get_timezone(parser, item.published_at))
        self._chunk.items.append(item)
        self._chunk_characters += len(item.description or "")
        if len(self._report.sample) < REPORTED_ROW_COUNT:
            self._report.sample.append({"id": item.id} | export_format.build_item_record(item))

    def _add_event(self, parser: RowParser, fields: dict[str, Any]) -> None:
        event: Event = _validate_event(fields)
        row = event.to_row(self._get_timezone(parser, event.created_at))
        if parser.detects_placeholders and is_placeholder(row.user_id):
            self._anonymous_event_indices.append(len(self._chunk.events))
            self._report.anonymous_rows += 1
        self._chunk.events.append(row)
        if len(self._report.sample) < REPORTED_ROW_COUNT:
            self._report.sample.append(export_format.build_event_record(row))

    def _add_export_line(self, fields: dict[str, Any]) -> bool:
        """Add a line of an export that is not a review. Return False if `type` is an ordinary column instead."""
        line_type = values.format_cell(fields.pop("type"))
        if line_type == "event" and (self._report.kind == "export" or "event_type" in fields):
            fields["type"] = fields.pop("event_type", None)
            self._chunk.events.append(_validate_event(fields).to_row(self._settings.timezone))
            return True
        model = export_format.LINE_MODELS.get(line_type)
        if self._report.kind != "export" and (model is None or not fields.keys() <= model.model_fields.keys()):
            return False
        if model is export_format.SettingsLine and fields.get("version") != export_format.VERSION:
            raise InvalidFileError.create("unsupported_export_version", version=export_format.VERSION)
        if model is None:
            choices = ["review", "event", *export_format.LINE_MODELS]
            raise CellError("invalid_choice", value=truncate_value(line_type), choices=choices).with_field("type")
        match model.model_validate(fields):
            case export_format.SettingsLine() as line:
                self._exported_settings = self._settings._replace(
                    rating_scale=Scale.parse(line.rating_scale), criteria_scale=Scale.parse(line.criteria_scale)
                )
            case export_format.CriterionLine() as criterion:
                self._chunk.criteria.append(criterion)
            case export_format.EventTypeLine() as event_type:
                self._chunk.event_types[event_type.name] = EventTypeSettings(**event_type.model_dump(exclude={"name"}))
            case export_format.UserLine() as user:
                self._chunk.hidden_users.append(user.id)
            case Item() as item:
                self._chunk.items.append(item)
        return True


def _validate_exported_scale(setting: str, file_scale: Scale, scale: Scale) -> None:
    if file_scale != scale:
        raise InvalidFileError.create(
            "export_scale_mismatch", setting=setting, file_scale=str(file_scale), scale=str(scale)
        )
