"""Conversion of the cells under one set of headers into a record's fields."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from inkstar.data.corpus import TEXT_FIELDS
from inkstar.data.records import DataSettings
from inkstar.files import values
from inkstar.files.column_mapping import (
    ATTRIBUTE_PREFIX,
    CRITERION_PREFIX,
    MODERATION_FIELDS,
    TIME_OF_DAY_FIELD,
    Aliases,
    map_columns,
)
from inkstar.files.dates import TimeParser, join_date_and_time, parse_header_timezone
from inkstar.files.diagnostics import CellError, InvalidFileError
from inkstar.files.escaping import OVERFLOW_SUFFIX, is_exported_sheet
from inkstar.files.item_attributes import parse_attributes, parse_single_attribute, parse_typed_attribute
from inkstar.files.options import ReadOptions
from inkstar.files.readers.base import TableReader

type CellParsers = dict[str, Callable[[Any], Any]]

# Fields of a review's row that are not fields of the posted Review.
EXTRA_REVIEW_FIELDS = ("item_title", "item_categories", "label", *MODERATION_FIELDS)


def build_cell_parsers(
    settings: DataSettings, options: ReadOptions, time_parser: TimeParser, *, is_typed: bool
) -> CellParsers:
    """Return the parser of each field. A key such as CRITERION_PREFIX serves all the fields with that prefix."""
    parse_id = values.parse_typed_id if is_typed else values.parse_table_id
    parse_title = values.parse_typed_text if is_typed else values.parse_padded_text
    parse_rating = partial(values.parse_rating, settings.rating_scale)
    if file_scale := options.parse_file_scale():
        parse_rating = partial(values.parse_rescaled_rating, file_scale, settings.rating_scale)
    return dict.fromkeys(TEXT_FIELDS, values.parse_typed_text if is_typed else values.parse_table_text) | {
        "id": values.parse_typed_id if is_typed else values.parse_optional_id,
        "user_id": parse_id,
        "item_id": parse_id,
        "reply_to": values.parse_typed_id if is_typed else values.parse_parent_id,
        "rating": parse_rating,
        "criteria": partial(values.parse_criteria, settings.criteria_scale),
        CRITERION_PREFIX: partial(values.parse_rating, settings.criteria_scale),
        "created_at": time_parser.parse,
        "title": parse_title,
        "item_title": parse_title,
        "categories": values.parse_categories,
        "item_categories": values.parse_categories,
        "description": values.parse_description,
        "published_at": time_parser.parse,
        "attributes": parse_attributes,
        ATTRIBUTE_PREFIX: parse_typed_attribute if is_typed else parse_single_attribute,
        "type": values.parse_event_type,
        "recommendation_id": values.parse_typed_id if is_typed else values.parse_optional_id,
        "label": values.parse_exact_text,
        "hidden": values.parse_boolean,
        "approved": values.parse_approval,
    }


def parse_constants(options: ReadOptions, settings: DataSettings) -> dict[str, Any]:
    """Return the values of `options.constants` that are not blank."""
    parsers = build_cell_parsers(settings, options, TimeParser(options.date_order, list), is_typed=False)
    constants = {}
    for field, text in options.constants.items():
        try:
            constants[field] = _get_parser(parsers, field)(text)
        except CellError:
            raise InvalidFileError.create("invalid_constant", field=field, value=text) from None
    return {field: value for field, value in constants.items() if value is not None}


def _get_parser(parsers: CellParsers, field: str) -> Callable[[Any], Any]:
    return parsers.get(field) or parsers[field.partition(".")[0] + "."]


class RowParser:
    """Parses the rows that have `headers`. A table has one RowParser; JSON has one per set of keys.

    Attributes:
        columns: The column index of each field.
        extra_fields: Those of EXTRA_REVIEW_FIELDS that the rows can have.
        overflow_columns: Pairs of a column's index and the index of the column that continues its text.
        detects_placeholders: Whether a user id such as NULL is anonymous.
        timezone: The zone that the header of the time column states.
    """

    def __init__(
        self,
        reader: TableReader,
        headers: Sequence[str],
        aliases: Aliases,
        options: ReadOptions,
        parsers: CellParsers,
        constants: dict[str, Any],
    ) -> None:
        self._headers = headers
        self._constants = constants
        self.detects_placeholders = not (options.exact_user_ids or is_exported_sheet(headers))
        self.columns = map_columns(headers, aliases, options)
        parsers = parsers | self._get_parser_overrides(reader)
        self._cell_parsers = [
            (index, field, _get_parser(parsers, field))
            for field, index in self.columns.items()
            if field != TIME_OF_DAY_FIELD
        ]
        fields = [*self.columns, *constants]
        self._member_fields = [(field, *field.split(".", 1)) for field in dict.fromkeys(fields) if "." in field]
        self.extra_fields = [field for field in fields if field in EXTRA_REVIEW_FIELDS]
        self._time_of_day_index = self.columns.get(TIME_OF_DAY_FIELD)
        self.overflow_columns = [
            (headers.index(name), index)
            for index, header in enumerate(headers)
            if (name := header.removesuffix(OVERFLOW_SUFFIX)) != header and name in headers
        ]
        self._width = len(headers)
        while reader.delimiter and self._width > 1 and not headers[self._width - 1].strip():
            self._width -= 1
        self.timezone = parse_header_timezone(self.get_header("created_at") or self.get_header("published_at") or "")

    def _get_parser_overrides(self, reader: TableReader) -> CellParsers:
        if is_exported_sheet(self._headers):
            return dict.fromkeys(
                ("id", "user_id", "item_id", "reply_to", "title", *TEXT_FIELDS), values.parse_exact_text
            )
        overrides: CellParsers = dict.fromkeys(TEXT_FIELDS, values.parse_padded_text) if reader.is_padded else {}
        for field in ("categories", "item_categories"):
            if (self.get_header(field) or "").endswith(":token_seq"):
                overrides[field] = values.parse_token_sequence
        return overrides

    def get_header(self, field: str | None) -> str | None:
        """Return the header of the column of `field`, or of its parent for a field such as criteria.NAME."""
        field = field or ""
        index = self.columns.get(field, self.columns.get(field.partition(".")[0]))
        return None if index is None else self._headers[index].strip()

    def parse_row(self, cells: list[Any]) -> dict[str, Any]:
        """Return the fields that are not blank."""
        if len(cells) != self._width:
            cells = self._align_cells(cells)
        if self.overflow_columns or self._time_of_day_index is not None:
            cells = self._join_split_cells(cells)
        fields = self._constants.copy()
        for index, field, parse in self._cell_parsers:
            try:
                value = parse(cells[index])
            except CellError as error:
                error.field = field
                raise
            if value is not None:
                fields[field] = value
        for field, parent, member in self._member_fields:
            if field in fields:
                value = fields.pop(field)
                members = fields.get(parent, {})
                fields[parent] = members | {member: value} if isinstance(members, dict) else members
        return fields

    def _align_cells(self, cells: list[Any]) -> list[Any]:
        """Pad `cells` to the header's width. Reject a row in which a cell may be in the wrong column."""
        if len(cells) > self._width:
            is_misaligned = any(cell.strip() for cell in cells[self._width :])
        else:
            last_index = len(cells) - 1
            # A valid rating or time in the last cell shows that the cells before it are aligned.
            anchor_indices = (self.columns.get("rating"), self.columns.get("created_at"))
            ends_at_anchor = last_index in anchor_indices and cells[last_index].strip()
            is_misaligned = last_index < max(self.columns.values(), default=0) and not ends_at_anchor
        if is_misaligned:
            raise CellError("misaligned_row", cell_count=len(cells), header_count=self._width)
        return cells + [""] * (len(self._headers) - len(cells))

    def _join_split_cells(self, cells: list[Any]) -> list[Any]:
        cells = cells.copy()
        for index, overflow_index in self.overflow_columns:
            cells[index] = values.format_cell(cells[index]) + values.format_cell(cells[overflow_index])
        if self._time_of_day_index is not None and (index := self.columns.get("created_at", -1)) >= 0:
            cells[index] = join_date_and_time(cells[index], cells[self._time_of_day_index])
        return cells
