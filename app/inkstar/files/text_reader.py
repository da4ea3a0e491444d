"""Reads only the texts of a file, and keeps its own columns, for `inkstar analyze`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from inkstar import limits
from inkstar.data.corpus import TEXT_FIELDS, Documents
from inkstar.files.bad_rows import BadRowCollector
from inkstar.files.column_mapping import COLUMN_ALIASES, map_columns, validate_columns
from inkstar.files.diagnostics import CellError, InvalidFileError, RowError
from inkstar.files.options import ReadOptions
from inkstar.files.readers.base import TableReader, validate_column_count
from inkstar.files.readers.detection import open_table
from inkstar.files.report import BadRow, ImportReport, ignore_bad_row
from inkstar.files.row_parser import RowParser
from inkstar.files.values import format_cell

TEXT_ALIASES = {field: COLUMN_ALIASES["reviews"][field] for field in TEXT_FIELDS}
MIN_ROUNDED_INTEGER = 10**11  # a spreadsheet displays longer integers in scientific notation


class TextFile:
    """The text column is never inferred from values: in a file without a header, that would drop the first text."""

    def __init__(self, table: TableReader, options: ReadOptions, report: ImportReport) -> None:
        self._table = table
        self._report = report
        self.headers = table.headers
        if table.is_typed:  # any record can add a key
            self.headers = tuple(dict.fromkeys(key for _, keys, _ in table.iter_rows(ignore_bad_row) for key in keys))
            validate_column_count(len(self.headers))
        for field in options.columns:
            if field not in TEXT_ALIASES:
                raise InvalidFileError.create("unknown_field", kind="texts", field=field, fields=list(TEXT_ALIASES))
        if len(self.headers) == 1 and not options.header:
            options = replace(options, columns={"text": self.headers[0]})
        required_fields = () if map_columns(self.headers, TEXT_ALIASES, options) else ("text",)
        validate_columns(self.headers, TEXT_ALIASES, required_fields, options)
        self._parser = RowParser(
            table, self.headers, TEXT_ALIASES, options, dict.fromkeys(TEXT_FIELDS, format_cell), {}
        )
        report.columns = {field: self.headers[index].strip() for field, index in self._parser.columns.items()}

    def iter_rows(self) -> Iterator[tuple[list[Any], dict[str, str]]]:
        """Yield each row's cells under `headers`, and its text, pros and cons."""
        bad_rows = BadRowCollector(self._report, None, can_skip=False)
        width = len(self.headers)
        for position, headers, cells in self._table.iter_rows(bad_rows.add):
            if self._table.is_typed:
                record = dict(zip(headers, cells, strict=True))
                cells = [record.get(header) for header in self.headers]
            try:
                fields = self._parser.parse_row(cells)
                if sum(map(len, fields.values())) > limits.MAX_REVIEW_CHARACTERS:
                    raise CellError("value_too_long", max_length=limits.MAX_REVIEW_CHARACTERS)
            except CellError as error:
                bad_rows.add(BadRow(RowError(self._table.get_location(position), error.diagnostic), headers, cells))
            else:
                padding = [None] * (width - len(cells))
                yield [*map(_convert_to_output_cell, cells[:width]), *padding], fields
        bad_rows.raise_if_rejected()

    def read_documents(self) -> Documents:
        rows = [fields for _, fields in self.iter_rows()]
        self._report.rows = len(rows)
        text, pros, cons = ([fields.get(field, "") for fields in rows] for field in TEXT_FIELDS)
        return Documents(text=text, pros=pros, cons=cons, is_reply=np.zeros(len(rows), bool))


def _convert_to_output_cell(value: Any) -> Any:
    if type(value) is float and value.is_integer():
        value = int(value)
    is_long_integer = type(value) is int and abs(value) >= MIN_ROUNDED_INTEGER
    return format_cell(value) if is_long_integer or isinstance(value, dict | list | bytes) else value


@contextmanager
def open_text_file(path: Path, options: ReadOptions, report: ImportReport) -> Iterator[TextFile]:
    options = replace(options, whole_lines=not (options.header or options.columns))
    with open_table(path, options, report) as table:
        yield TextFile(table, options, report)
