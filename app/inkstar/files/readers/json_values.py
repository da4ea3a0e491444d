"""Streaming of the values in a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, TextIO

import ijson
import orjson

from inkstar import limits
from inkstar.files.diagnostics import Diagnostic, FileTooLargeError, InvalidFileError, Location
from inkstar.files.readers.base import build_unparsed_row
from inkstar.files.readers.decoding import INVALID_BYTE_MARKER, iter_lines
from inkstar.files.report import BadRowHandler

type Events = Iterator[tuple[str, Any]]
type NumberedValue = tuple[int, Any, bool]  # a line number, a value, and whether it can contain SURROGATE_MARKER

BLOCK_LENGTH = 2**16
MAX_DEPTH = 100
# Python writes NaN for a missing number, and pandas users save it.
LENIENT_DECODER = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))
# ijson rejects NaN and integers past 64 bits, which are valid ids. The lookbehind matches only the end of a key.
UNSUPPORTED_NUMBER_PATTERN = re.compile(r'"(?<=[^\\\s:,\[{]"):\s*(NaN|\d{19,})(?=\s*[,}])')
# ijson silently replaces an unpaired surrogate escape. The first two alternatives skip the valid escapes.
SURROGATE_ESCAPE_PATTERN = re.compile(r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")
SURROGATE_MARKER = "\U0010ffff\ufdd0"  # two noncharacters


def iter_json_lines(text: TextIO, on_bad_row: BadRowHandler) -> Iterator[NumberedValue]:
    """Yield the value of each line that is not blank."""
    for line_number, line in enumerate(iter_lines(text, limits.MAX_JSON_BYTES), 1):
        try:
            value = orjson.loads(line)
        except orjson.JSONDecodeError:
            line = line.lstrip("\ufeff").strip()
            if not line:
                continue
            value = _parse_line_leniently(line, text.encoding)
            if isinstance(value, Diagnostic):
                on_bad_row(
                    build_unparsed_row(Location(line=line_number), value, line.replace(INVALID_BYTE_MARKER, "\ufffd"))
                )
            else:
                yield line_number, value, True
        else:
            yield line_number, value, False


def _parse_line_leniently(line: str, encoding: str) -> Any:
    """Return the value of a line that orjson rejected, or a Diagnostic."""
    if INVALID_BYTE_MARKER in line:
        return Diagnostic.create("invalid_bytes", encoding=encoding)
    try:
        return LENIENT_DECODER.decode(_mark_unpaired_surrogates(line).removesuffix(","))
    except json.JSONDecodeError as error:
        return Diagnostic.create("invalid_json", reason=error.msg)
    except ValueError, RecursionError:
        return Diagnostic.create("invalid_json", reason="nested too deeply, or a number too long")


def _mark_unpaired_surrogates(text: str) -> str:
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return SURROGATE_ESCAPE_PATTERN.sub(lambda match: SURROGATE_MARKER if match[1] else match[0], text)


def _replace_unsupported_number(match: re.Match[str]) -> str:
    replacement = "null" if match[1] == "NaN" else f'"{match[1]}"'
    return match[0].removesuffix(match[1]) + replacement


class JsonStream:
    """Iterates over the elements of top-level arrays, and over any other top-level values.

    Args:
        by_line: Feed the parser one line at a time. That is slower, and makes line numbers exact.
    """

    def __init__(self, text: TextIO, *, by_line: bool) -> None:
        self._text = text
        self._by_line = by_line
        self._value_length = 0
        self._has_marker = False
        self._line_number = 1

    def iter_values(self) -> Iterator[NumberedValue]:
        """Yield each value with the line number at its start."""
        # ijson.items would build the values, but its memory grows with the square of the nesting depth.
        events = ijson.basic_parse(ijson.from_iter(self._iter_chunks()), multiple_values=True, use_float=True)
        try:
            for event, value in events:
                # `_build_value` consumes nested arrays, so these two events belong to a top-level array.
                if event not in ("start_array", "end_array"):
                    self._value_length = 0
                    line_number = self._line_number
                    yield line_number, _build_value(event, value, events, depth=0), self._has_marker
        except ijson.JSONError as error:
            reason = str(error).partition("\n")[0].rpartition(": ")[2].rstrip(".")
            raise InvalidFileError.create(
                "invalid_json", Location(line=self._line_number), reason=reason[:100]
            ) from None

    def _iter_chunks(self) -> Iterator[bytes]:
        for block in self._iter_blocks():
            block = UNSUPPORTED_NUMBER_PATTERN.sub(_replace_unsupported_number, _mark_unpaired_surrogates(block))
            self._has_marker = self._has_marker or SURROGATE_MARKER in block
            encoded = block.encode()
            for chunk in encoded.splitlines(keepends=True) if self._by_line else [encoded]:
                yield chunk
                self._line_number += chunk.count(b"\n")

    def _iter_blocks(self) -> Iterator[str]:
        """Yield blocks that end after a comma, so that no number or escape is split."""
        pending: list[str] = []
        for block in iter(partial(self._text.read, BLOCK_LENGTH), ""):
            self._value_length += len(block)
            if self._value_length > limits.MAX_JSON_BYTES:
                location = Location(line=self._line_number)
                raise FileTooLargeError.create(
                    "json_value_too_large", location, max_megabytes=limits.MAX_JSON_BYTES // 2**20
                )
            head, comma, tail = block.rpartition(",")
            if comma:
                yield "".join([*pending, head, comma])
                pending.clear()
            pending.append(tail)
        if remainder := "".join(pending):
            yield remainder


def _build_value(event: str, value: Any, events: Events, depth: int) -> Any:
    """Return the value that starts with `event`, consuming the rest of its `events`."""
    if depth > MAX_DEPTH:
        raise ijson.JSONError("nested too deeply")
    if event == "start_map":
        members = {}
        for event, key in events:
            if event == "end_map":
                break
            event, value = next(events)
            is_container = event == "start_map" or event == "start_array"
            members[key] = _build_value(event, value, events, depth + 1) if is_container else value
        return members
    if event == "start_array":
        elements = []
        for event, value in events:
            if event == "end_array":
                break
            elements.append(_build_value(event, value, events, depth + 1))
        return elements
    return value
