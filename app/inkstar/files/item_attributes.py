"""Item attributes from a catalogue's columns. A column's type is inferred from its values."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson
from pydantic import ValidationError

from inkstar.data.items import Item
from inkstar.files import values
from inkstar.files.column_inference import ColumnProfile
from inkstar.files.diagnostics import CellError

# No leading zero and at most 15 digits: anything else is a code, whose digits a number would change.
NUMBER_PATTERN = re.compile(r"[$¥￥€£]? ?(-?(?:0|[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d{0,14})(?:\.\d+)?) ?元?")
RECBOLE_TYPE_PATTERN = re.compile(r":(?:token|float)(?:_seq)?$")
BOOLEAN_WORDS = {word: value for word, value in values.BOOLEAN_VALUES.items() if not word.isdigit()}
MAX_INFERRED_LENGTH = 200  # a longer text is prose, which no filter compares


def _is_blank(cell: Any) -> bool:
    return cell == [] or values.normalize_cell(cell) in values.DATABASE_NULLS


def parse_typed_attribute(cell: Any) -> Any:
    if _is_blank(cell):
        return None
    return cell if isinstance(cell, str | int | float | list | dict) else values.format_cell(cell)


def _parse_text(cell: Any) -> str | None:
    return None if _is_blank(cell) else values.format_cell(cell).strip()


def _parse_number(cell: Any) -> int | float | None:
    text = values.normalize_cell(cell)
    if text in values.BLANK_VALUES:
        return None
    if type(cell) is float and not cell.is_integer():
        return cell
    if not (match := NUMBER_PATTERN.fullmatch(text)):
        raise CellError("invalid_number", value=text[: values.MAX_PARSED_LENGTH])
    number = float(match[1].replace(",", ""))
    return int(number) if number.is_integer() else number


def _parse_decimal_comma(cell: Any) -> int | float | None:
    return _parse_number(values.format_cell(cell).replace(",", "."))


def _parse_list(cell: Any) -> Any:
    text = values.format_cell(cell).strip()
    if _is_blank(text):
        return None
    return values.parse_categories(text if text.startswith("[") else f"{text}|") or None


def _is_list(cell: Any) -> bool:
    return isinstance(cell, str) and ("|" in cell or cell.startswith(('["', "['")))


def _accepts_all(parse: Callable[[Any], Any], column: ColumnProfile) -> bool:
    with suppress(CellError):
        return all(parse(value) is not None for value in column.distinct_values)
    return False


def infer_attribute_parser(column: ColumnProfile, *, is_typed: bool) -> Callable[[Any], Any]:
    """Return one parser for the whole column, so that a filter compares like with like."""
    if is_typed:
        return parse_typed_attribute
    if column.header.endswith(":token_seq"):
        return lambda cell: values.parse_token_sequence(cell) or None
    if column.has_only(BOOLEAN_WORDS):
        return values.parse_boolean
    for parse in (_parse_number, _parse_decimal_comma):
        if column.filled_cells and _accepts_all(parse, column):
            return parse
    return _parse_list if any(map(_is_list, column.filled_cells)) else _parse_text


def parse_single_attribute(cell: Any) -> Any:
    """Parse a value that has no column to infer its type from."""
    return infer_attribute_parser(ColumnProfile("", [cell]), is_typed=False)(cell)


def parse_attributes(cell: Any) -> Any:
    """Parse a cell that contains all the attributes as a JSON object."""
    if not isinstance(cell, str):
        return cell
    try:
        return None if _is_blank(cell) else orjson.loads(cell)
    except orjson.JSONDecodeError as error:
        raise CellError("invalid_json", reason=error.msg) from None


def select_attribute_columns(columns: list[ColumnProfile], max_count: int, *, is_typed: bool) -> dict[str, str]:
    """Return the header of each attribute name, for those of `columns` whose sampled values are valid and short."""
    headers: dict[str, str] = {}
    for column in columns:
        name = RECBOLE_TYPE_PATTERN.sub("", column.header)
        if len(headers) >= max_count or not name or name.startswith("Unnamed: ") or name in headers:
            continue
        parse = infer_attribute_parser(column, is_typed=is_typed)
        if all(len(value) <= MAX_INFERRED_LENGTH for value in column.distinct_values):
            with suppress(CellError, ValidationError):
                attributes = [value for cell in column.filled_cells if (value := parse(cell)) is not None]
                for value in {repr(value): value for value in attributes}.values():
                    Item(id="sample", attributes={name: value})
                if attributes:
                    headers[name] = column.header
    return headers
