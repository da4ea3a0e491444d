"""Reader of JSON and JSON Lines: finds the records in arrays, envelopes and objects keyed by id."""

import json
from collections import deque
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from inkstar.files.column_mapping import MAP_FIELDS, count_known_headers
from inkstar.files.diagnostics import Diagnostic, InvalidFileError, Location
from inkstar.files.options import ReadOptions
from inkstar.files.readers.base import MAX_COLUMNS, Row, TableReader, build_unparsed_row
from inkstar.files.readers.decoding import open_text_path
from inkstar.files.readers.json_values import SURROGATE_MARKER, JsonStream, NumberedValue, iter_json_lines
from inkstar.files.report import BadRowHandler, ignore_bad_row

HEADER_SAMPLE_RECORDS = 200
KEY_COLUMN = "key"  # a record's key, in an object keyed by id
MAX_ENVELOPE_DEPTH = 2


def flatten_record(record: dict[str, Any]) -> dict[str, Any]:
    """Flatten one level: {"user": {"id": 1}} has the column user.id, and MongoDB's {"$date": …} is its value."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if type(value) is dict and key.lower() not in MAP_FIELDS:
            flat |= {key if name.startswith("$") else f"{key}.{name}": member for name, member in value.items()}
        else:
            flat[key] = value
    return flat


def _validate_record(record: Any, may_have_marker: bool) -> Diagnostic | None:
    if type(record) is not dict or len(record) > MAX_COLUMNS:
        return Diagnostic.create("invalid_record", max_count=MAX_COLUMNS)
    if may_have_marker and SURROGATE_MARKER in json.dumps(record, ensure_ascii=False):
        return Diagnostic("unpaired_surrogate")
    return None


def _is_json_lines(start: str) -> bool:
    """Return whether one of the first two lines is a whole object. The other can be damaged."""
    lines = [line.rstrip() for line in start.lstrip().split("\n", 2)[:2]]
    has_whole_object = any(line.startswith("{") and line.endswith("}") for line in lines)
    return has_whole_object and lines[0].startswith("{") and lines[0] != "{"


class JsonReader(TableReader):
    """A position is the number of a top-level value (its line, in JSON Lines) and the number of a record."""

    encoding: str
    is_typed = True

    def __init__(self, path: Path, encoding: str, start: str, options: ReadOptions) -> None:
        self._path = path
        self._options = options
        self.encoding = encoding
        self.format = "jsonl" if _is_json_lines(start) else "json"
        self._value_lines: list[int] = []
        self._remaining_value_lines = self._iter_value_lines()
        first_rows = islice(self.iter_rows(ignore_bad_row), HEADER_SAMPLE_RECORDS)
        self.headers = tuple(dict.fromkeys(key for _, keys, _ in first_rows for key in keys))

    def close(self) -> None:
        self._remaining_value_lines.close()

    def get_location(self, position: tuple[int, int | None]) -> Location:
        value_number, record_number = position
        if self.format == "jsonl":
            return Location(line=value_number, record=record_number)
        # Tracking lines is slow, so a second parser does it, and only as far as the last error.
        missing_count = max(value_number - len(self._value_lines), 0)
        self._value_lines.extend(islice(self._remaining_value_lines, missing_count))
        return Location(line=self._value_lines[value_number - 1], record=record_number)

    def _iter_value_lines(self) -> Generator[int]:
        with open_text_path(self._path, self.encoding) as text:
            for line_number, _, _ in JsonStream(text, by_line=True).iter_values():
                yield line_number

    def _iter_values(self, on_bad_row: BadRowHandler) -> Iterator[NumberedValue]:
        """Yield the top-level values. Outside JSON Lines, they are numbered consecutively."""
        if self.format == "jsonl":
            # Only when the user states the encoding are invalid bytes the fault of one line.
            with open_text_path(self._path, self.encoding, mark_invalid=self._options.encoding is not None) as text:
                yield from iter_json_lines(text, on_bad_row)
            return
        try:
            with open_text_path(self._path, self.encoding) as text:
                values = JsonStream(text, by_line=False).iter_values()
                for value_number, (_, value, may_have_marker) in enumerate(values, 1):
                    yield value_number, value, may_have_marker
        except InvalidFileError:
            deque(self._iter_value_lines(), maxlen=0)  # raises the same error, with its exact line
            raise

    def iter_rows(self, on_bad_row: BadRowHandler) -> Iterator[Row]:
        may_be_envelope = True
        record_count = 0
        for value_number, value, may_have_marker in self._iter_values(on_bad_row):
            nested_records = self._find_records(value, MAX_ENVELOPE_DEPTH) if may_be_envelope else None
            # A file of API pages has one envelope per page. After one plain record, the search stops.
            may_be_envelope = nested_records is not None or type(value) is not dict
            is_numbered = nested_records is not None or self.format == "json"
            for record in nested_records or (value,):
                record_count += 1
                position = value_number, record_count if is_numbered else None
                if diagnostic := _validate_record(record, may_have_marker):
                    text = json.dumps(record, ensure_ascii=False).replace(SURROGATE_MARKER, "\ufffd")
                    on_bad_row(build_unparsed_row(self.get_location(position), diagnostic, text))
                    continue
                cells = list(record.values())
                if dict in map(type, cells):
                    record = flatten_record(record)
                    cells = list(record.values())
                if cells:
                    yield position, tuple(record), cells

    def _find_records(self, value: Any, depth: int) -> list[Any] | None:
        """Return the records inside `value`, or None if it is itself a record or contains none."""
        if type(value) is not dict or not value:
            return None
        scalar_keys = [key for key, member in value.items() if not isinstance(member, list | dict)]
        if self._count_known(scalar_keys[:MAX_COLUMNS]) > 1:
            return None
        if not scalar_keys and (records := self._convert_table_object(value)):
            return records
        # An envelope, such as {"data": {"reviews": […]}}.
        candidates = [member for member in value.values() if _is_record_list(member)]
        if not candidates and depth > 1:
            candidates = [records for member in value.values() if (records := self._find_records(member, depth - 1))]
        return candidates[0] if len(candidates) == 1 else None

    def _convert_table_object(self, value: dict[str, Any]) -> list[Any] | None:
        """Return the records of an object that is keyed by id, or by column as pandas writes it by default."""
        members = list(value.values())
        if not all(type(member) is dict for member in members):
            return None
        first = members[0]
        if self._count_known(list(islice(value, MAX_COLUMNS))) > 1:
            if self._count_known(list(islice(first, MAX_COLUMNS))) or any(
                member.keys() != first.keys() for member in members
            ):
                return None
            return [{column: cells[index] for column, cells in value.items()} for index in first]
        scalar_keys = [key for key, member in islice(first.items(), MAX_COLUMNS) if not isinstance(member, list | dict)]
        is_envelope = any(map(_is_record_list, first.values())) and self._count_known(scalar_keys) < 2
        if self._count_known(scalar_keys) and not is_envelope:
            return [{KEY_COLUMN: key} | record for key, record in value.items()]
        return None

    def _count_known(self, keys: list[str]) -> int:
        return count_known_headers(keys, self._options)


def _is_record_list(value: Any) -> bool:
    return bool(isinstance(value, list) and value and isinstance(value[0], dict) and value[0])
