"""Decides how a table is read, from its headers, a sample of its rows and the user's options."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from inkstar import limits
from inkstar.data.records import DataSettings
from inkstar.files import values
from inkstar.files.column_inference import (
    CONTENT_FIELDS,
    ColumnProfile,
    contains_events,
    contains_thumbs,
    infer_columns,
    profile_columns,
)
from inkstar.files.column_mapping import (
    ATTRIBUTE_PREFIX,
    COLUMN_ALIASES,
    REQUIRED_FIELDS,
    infer_kind,
    list_headers,
    map_columns,
    validate_columns,
    validate_field_names,
)
from inkstar.files.diagnostics import InvalidFileError
from inkstar.files.escaping import ERROR_COLUMN, is_exported_sheet
from inkstar.files.item_attributes import infer_attribute_parser, select_attribute_columns
from inkstar.files.options import ReadOptions, RecordKind
from inkstar.files.readers.base import MAX_COLUMNS, Row, TableReader
from inkstar.files.report import ImportReport, ignore_bad_row
from inkstar.files.row_parser import CellParsers

REPORTED_ROW_COUNT = 5
PROFILED_ROW_COUNT = 1_000
MAX_PROFILED_LENGTH = 2**23


class ColumnPlan(NamedTuple):
    """`options` includes the inferred columns. `parsers` replaces the default parser of some fields."""

    kind: RecordKind
    options: ReadOptions
    parsers: CellParsers


def plan_columns(table: TableReader, options: ReadOptions, settings: DataSettings, report: ImportReport) -> ColumnPlan:
    """Return the plan, and record it in `report` step by step, so that a rejected file reports what was found."""
    sample_rows = _sample_rows(table)
    report.first_rows = [
        {header.strip(): values.format_cell(cell) for header, cell in zip(headers, cells, strict=False)}
        for _, headers, cells in sample_rows[:REPORTED_ROW_COUNT]
    ]
    if table.is_typed and {"type", "version", "rating_scale"} <= set(table.headers):
        report.kind = "export"
        validate_field_names("reviews", options)
        return ColumnPlan("reviews", options, {})
    headers = table.headers[:MAX_COLUMNS]
    columns = profile_columns(headers, sample_rows)
    kind = infer_kind(headers, options)
    if kind == "reviews" and not options.kind and contains_events(headers, columns, options):
        kind = "events"
    report.kind = kind
    if kind == "items" and options.columns.get("item_id"):  # the name that the other kinds use
        given_columns = {"id" if field == "item_id" else field: header for field, header in options.columns.items()}
        options = replace(options, columns=given_columns)
    validate_field_names(kind, options)
    if not headers:
        return ColumnPlan(kind, options, {})

    given_fields = {*options.columns, *options.constants}
    _map_and_report(table, kind, options, report)
    if not is_exported_sheet(headers):
        options = infer_columns(kind, headers, columns, options)
        if kind == "items":
            options = _add_attribute_columns(table, columns, options)
    report.inferred_fields = [
        field for field, header in options.columns.items() if header and field not in given_fields
    ]
    mapping = _map_and_report(table, kind, options, report)
    validate_columns(table.headers, COLUMN_ALIASES[kind], REQUIRED_FIELDS[kind], options)
    if kind == "reviews":
        _validate_content(table, mapping, given_fields)

    parsers: CellParsers = {}
    for field, index in mapping.items():
        if field == "reply_to" and field in report.inferred_fields:
            parsers[field] = values.parse_parent_id  # 0 is no parent, in JSON too
        elif field == "rating" and index < len(columns) and contains_thumbs(columns[index]):
            parsers[field] = partial(values.parse_thumb, settings.rating_scale)
        elif field.startswith(ATTRIBUTE_PREFIX) and index < len(columns):
            parsers[field] = infer_attribute_parser(columns[index], is_typed=table.is_typed)
    return ColumnPlan(kind, options, parsers)


def _sample_rows(table: TableReader) -> list[Row]:
    rows = []
    total_length = 0
    for row in islice(table.iter_rows(ignore_bad_row), PROFILED_ROW_COUNT):
        rows.append(row)
        total_length += len(str(row[2])) + len(table.headers)
        if total_length > MAX_PROFILED_LENGTH:
            break
    return rows


def _map_and_report(table: TableReader, kind: RecordKind, options: ReadOptions, report: ImportReport) -> dict[str, int]:
    mapping = map_columns(table.headers, COLUMN_ALIASES[kind], options)
    report.columns = {field: table.headers[index].strip() for field, index in mapping.items()}
    return mapping


def _add_attribute_columns(table: TableReader, columns: list[ColumnProfile], options: ReadOptions) -> ReadOptions:
    """Return `options` with every suitable unmapped column as an attribute, unless `attributes` is left out."""
    if "attributes" in options.columns:
        return options
    mapping = map_columns(table.headers, COLUMN_ALIASES["items"], options)
    unmapped = [
        column
        for index, column in enumerate(columns)
        if index not in mapping.values() and column.header != ERROR_COLUMN
    ]
    unique = [column for column in unmapped if list_headers(table.headers).count(column.header) == 1]
    mapped_count = sum(field.startswith(ATTRIBUTE_PREFIX) for field in (*mapping, *options.constants))
    headers = select_attribute_columns(unique, limits.MAX_ITEM_ATTRIBUTES - mapped_count, is_typed=table.is_typed)
    inferred = {ATTRIBUTE_PREFIX + name: header for name, header in headers.items()}
    inferred = {field: header for field, header in inferred.items() if field not in {*mapping, *options.constants}}
    return replace(options, columns=inferred | dict(options.columns))


def _validate_content(table: TableReader, mapping: dict[str, int], given_fields: set[str]) -> None:
    """Reject reviews without text or ratings beside unmapped columns, since one of those may be the text."""
    has_content = any(field.startswith(CONTENT_FIELDS) for field in (*mapping, *given_fields))
    unmapped = {header.strip() for index, header in enumerate(table.headers) if index not in mapping.values()}
    if not has_content and unmapped - {"", "type", ERROR_COLUMN}:
        raise InvalidFileError.create("missing_content", headers=list_headers(table.headers))
