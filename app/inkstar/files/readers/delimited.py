"""Reader of CSV, TSV and other delimited text."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

from inkstar.files.diagnostics import Diagnostic, FileTooLargeError, InvalidFileError, Location, RowError
from inkstar.files.escaping import has_escaped_cells, unescape_cell
from inkstar.files.options import ReadOptions
from inkstar.files.readers.base import Row, TableReader, build_unparsed_row
from inkstar.files.readers.decoding import INVALID_BYTE_MARKER, iter_lines, open_text_path
from inkstar.files.readers.header_detection import (
    HeaderMatch,
    build_missing_header_error,
    find_header,
    get_column_names,
    get_search_row_count,
)
from inkstar.files.report import BadRow, BadRowHandler

DOUBLE_COLON = "::"  # MovieLens's delimiter; such files have no quoting
FULLWIDTH_COMMA = "，"
DELIMITERS = (",", "\t", ";", DOUBLE_COLON, "|", FULLWIDTH_COMMA)
NO_DELIMITER = "\x1f"  # for a file of one column
MAX_ROW_LENGTH = 2**20
MAX_SAMPLE_LENGTH = 2**22


def _parse_rows(
    lines: Iterable[str], delimiter: str, *, skip_spaces: bool, strict: bool = False
) -> Iterator[list[str]]:
    if delimiter == DOUBLE_COLON:
        return (line.rstrip("\r\n").split(delimiter) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_spaces, strict=strict)


class _LineTracker:
    """Feeds lines to the CSV parser, and records those of the current row in `row_lines`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self.row_lines: list[str] = []

    def __iter__(self) -> Iterator[str]:
        row_lines = self.row_lines
        row_length = 0
        for line in self._lines:
            row_length = row_length + len(line) if row_lines else len(line)
            if row_length > MAX_ROW_LENGTH:
                raise FileTooLargeError.create("row_too_long", max_length=MAX_ROW_LENGTH)
            row_lines.append(line)
            yield line


def _split_sample(lines: list[str], delimiter: str, row_count: int) -> tuple[list[list[str]], list[int]]:
    """Return the first `row_count` rows of `lines`, and the line index at which each starts and the last ends."""
    tracker = _LineTracker(lines)
    rows = []
    line_indices = [0]
    # The main pass reports a row that cannot be parsed.
    with suppress(csv.Error, FileTooLargeError):
        for row in islice(_parse_rows(tracker, delimiter, skip_spaces=True), row_count):
            rows.append(row)
            line_indices.append(line_indices[-1] + len(tracker.row_lines))
            tracker.row_lines.clear()
    return rows, line_indices


class DelimitedReader(TableReader):
    """Detects the delimiter and the header row together. A position is a line number and a row number."""

    delimiter: str
    encoding: str

    def __init__(self, path: Path, encoding: str, options: ReadOptions) -> None:
        self._path = path
        self.encoding = encoding
        # Only when the user states the encoding are invalid bytes the fault of one row.
        self._marks_invalid = options.encoding is not None
        lines = self._read_sample(get_search_row_count(options))
        # Excel takes this first line as an instruction, and does not show it as a row.
        hint_line_count = 1 if lines and lines[0].lower().startswith("sep=") and len(lines[0].rstrip()) <= 5 else 0
        lines = lines[hint_line_count:]

        delimiter, match, line_indices = self._detect_delimiter(lines, options)
        header_lines = lines[line_indices[match.row_index] : line_indices[match.row_index + 1]]
        if INVALID_BYTE_MARKER in "".join(header_lines):
            location = Location(line=hint_line_count + line_indices[match.row_index] + 1)
            raise InvalidFileError.create("invalid_bytes", location, encoding=encoding)
        self._skips_spaces = f"{delimiter} " in header_lines[0]
        self.headers = get_column_names(
            next(_parse_rows(header_lines, delimiter, skip_spaces=self._skips_spaces)), options
        )
        self.is_padded = self._skips_spaces or all(header != header.strip() for header in self.headers[:-1] or [""])
        self._rows_above = match.row_index + 1 if options.header else 0
        self._lines_above = hint_line_count + line_indices[self._rows_above]
        self.delimiter = delimiter if len(self.headers) > 1 else NO_DELIMITER
        self.format = "tsv" if self.delimiter == "\t" else "csv"

    def _read_sample(self, row_count: int) -> list[str]:
        """Return the first lines; a row can span several."""
        lines = []
        sample_length = 0
        with open_text_path(self._path, self.encoding, mark_invalid=self._marks_invalid) as text:
            for line in islice(iter_lines(text, MAX_ROW_LENGTH), 10 * row_count):
                lines.append(line)
                sample_length += len(line)
                if sample_length > MAX_SAMPLE_LENGTH:
                    break
        return lines

    @staticmethod
    def _detect_delimiter(lines: list[str], options: ReadOptions) -> tuple[str, HeaderMatch, list[int]]:
        """Return the delimiter that gives the best header, that header, and the line index of each row."""
        candidates = []
        for delimiter in (NO_DELIMITER,) if options.whole_lines else DELIMITERS:
            # Only a header can show that a full-width comma is a delimiter and not punctuation.
            if delimiter == FULLWIDTH_COMMA and not options.header:
                continue
            rows, line_indices = _split_sample(lines, delimiter, get_search_row_count(options))
            if match := find_header(rows, options):
                candidates.append((delimiter, match, line_indices))
        if not candidates:
            raise build_missing_header_error(options)
        return max(candidates, key=lambda candidate: candidate[1][:-1])

    def get_location(self, position: tuple[int, int]) -> Location:
        return Location(line=position[0], row=position[1])

    def iter_rows(self, on_bad_row: BadRowHandler) -> Iterator[Row]:
        headers = self.headers
        header_cells = list(headers)
        is_escaped = has_escaped_cells(headers)
        marks_invalid = self._marks_invalid
        line_number = self._lines_above + 1
        with open_text_path(self._path, self.encoding, mark_invalid=marks_invalid) as text:
            tracker = _LineTracker(islice(iter_lines(text, MAX_ROW_LENGTH), self._lines_above, None))
            row_lines = tracker.row_lines
            parser = _parse_rows(tracker, self.delimiter, skip_spaces=self._skips_spaces, strict=True)
            for row_number in count(self._rows_above + 1):
                line_number += len(row_lines)
                position = line_number, row_number
                row_lines.clear()
                try:
                    cells = next(parser)
                except StopIteration:
                    return
                except csv.Error:
                    cells = self._recover_row(self.get_location(position), row_lines, on_bad_row)
                if not cells or not (cells[0].strip() or "".join(cells).strip(" \t\r\n")):
                    continue
                # Concatenated files repeat the header, and perhaps the byte-order mark.
                if cells[-1] == header_cells[-1] and [cells[0].lstrip("\ufeff"), *cells[1:]] == header_cells:
                    continue
                if marks_invalid and INVALID_BYTE_MARKER in "".join(row_lines):
                    error = RowError(
                        self.get_location(position), Diagnostic.create("invalid_bytes", encoding=self.encoding)
                    )
                    on_bad_row(BadRow(error, headers, [cell.replace(INVALID_BYTE_MARKER, "\ufffd") for cell in cells]))
                    continue
                yield position, headers, list(map(unescape_cell, cells)) if is_escaped else cells

    def _recover_row(self, location: Location, lines: list[str], on_bad_row: BadRowHandler) -> list[str]:
        """Return the cells of a row that the strict parser rejected, or no cells after reporting it as bad."""
        try:
            # With its quotes balanced, the row ends before the extra line.
            row_count = len(
                list(csv.reader([lines[0], "\n"], delimiter=self.delimiter, skipinitialspace=self._skips_spaces))
            )
        except csv.Error:
            raise FileTooLargeError.create("cell_too_long", location, max_length=csv.field_size_limit()) from None
        if len(lines) > 1 or row_count == 1:
            # The start of the next row is unknown, so this row cannot be skipped.
            raise InvalidFileError.create("unclosed_quote", location)
        line = lines[0].rstrip("\r\n")
        if self.delimiter in ("\t", NO_DELIMITER):  # such files are often written without quoting
            return line.split(self.delimiter)
        on_bad_row(
            build_unparsed_row(location, Diagnostic("text_after_quote"), line.replace(INVALID_BYTE_MARKER, "\ufffd"))
        )
        return []
