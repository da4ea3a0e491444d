"""Writers of CSV and XLSX files that open correctly in Excel, and in which text is never a formula."""

import csv
import io
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import batched, starmap
from pathlib import Path
from typing import IO, Any, Literal

from inkstar.errors import InvalidInputError
from inkstar.files.escaping import OVERFLOW_SUFFIX, escape_cell
from inkstar.files.values import format_cell

SheetFormat = Literal["csv", "xlsx"]
type Rows = Iterable[Sequence[Any]]  # of text, numbers, booleans, times and None
type SparseRow = tuple[Sequence[Any], dict[str, Any]]  # the cells under the headers, and further cells by name

MAX_SPARSE_COLUMNS = 500
OTHER_COLUMNS_HEADER = "other_columns"
MAX_SHEET_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767  # in UTF-16 code units
BATCH_ROWS = 1_000
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]")
AFTER_ESCAPE_PREFIX = r"(?<=_x[0-9A-Fa-f]{4})"
ESCAPE_PREFIX_END = re.compile(AFTER_ESCAPE_PREFIX + "(?=_)")
CONTROL_AFTER_PREFIX = re.compile(AFTER_ESCAPE_PREFIX + CONTROL_CHARACTER.pattern)


def get_sheet_format(path: Path) -> SheetFormat:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InvalidInputError(f"{path.name} must end in .csv or .xlsx")
    return "csv" if path.suffix.lower() == ".csv" else "xlsx"


def write_sheet(file: IO[bytes], format: SheetFormat, headers: Sequence[str], rows: Rows) -> None:
    write = write_csv if format == "csv" else write_xlsx
    write(file, headers, rows)


def write_sparse_sheet(file: IO[bytes], format: SheetFormat, headers: Sequence[str], rows: Iterable[SparseRow]) -> None:
    """Write each named cell to a column after `headers`. Past MAX_SPARSE_COLUMNS, the rarest share one as JSON."""
    name_counts: Counter[str] = Counter()
    with _buffer_rows(rows, lambda row: name_counts.update(row[1].keys())) as buffered_rows:
        names = sorted(name for name, _ in name_counts.most_common(MAX_SPARSE_COLUMNS))
        shared_headers = [OTHER_COLUMNS_HEADER] if len(name_counts) > len(names) else []

        def densify_row(cells: Sequence[Any], named_cells: dict[str, Any]) -> list[Any]:
            dense_cells = [*cells, *[named_cells.pop(name, None) for name in names]]
            if shared_headers:
                dense_cells.append(format_cell(named_cells or None))
            return dense_cells

        write_sheet(file, format, [*headers, *names, *shared_headers], starmap(densify_row, buffered_rows))


@contextmanager
def _buffer_rows(rows: Iterable[Any], inspect_row: Callable[[Any], None]) -> Iterator[Iterator[Any]]:
    """Call `inspect_row` on all `rows`, then replay them from disk. This serves a header that depends on every row."""
    with tempfile.TemporaryFile() as buffer:
        batch_count = 0
        for batch in batched(rows, BATCH_ROWS, strict=False):
            for row in batch:
                inspect_row(row)
            pickle.dump(batch, buffer)
            batch_count += 1
        buffer.seek(0)
        yield (row for _ in range(batch_count) for row in pickle.load(buffer))


def serialize_csv_rows(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([escape_cell(cell) if type(cell) is str else cell for cell in row] for row in rows)
    return text.getvalue().encode(errors="replace")


def write_csv(file: IO[bytes], headers: Sequence[str], rows: Rows) -> None:
    # Without the byte-order mark, Excel reads UTF-8 as the system's code page.
    file.write("\ufeff".encode() + serialize_csv_rows([headers]))
    file.writelines(map(serialize_csv_rows, batched(rows, BATCH_ROWS, strict=False)))


def write_xlsx(file: IO[bytes], headers: Sequence[str], rows: Rows) -> None:
    """Write rows past MAX_SHEET_ROWS to further sheets, and text past MAX_CELL_LENGTH to overflow columns."""
    overflow_counts: dict[int, int] = {}  # column index to its number of overflow columns

    def count_overflow(row: Sequence[Any]) -> None:
        for column, cell in enumerate(row):
            if type(cell) is str and len(cell) > MAX_CELL_LENGTH // 2:
                overflow_counts[column] = max(overflow_counts.get(column, 0), len(_split_text(cell)) - 1)

    with (
        _buffer_rows(rows, count_overflow) as buffered_rows,
        tempfile.TemporaryDirectory(prefix="inkstar-") as directory,
    ):
        overflow_headers = [
            headers[column] + OVERFLOW_SUFFIX for column, count in overflow_counts.items() for _ in range(count)
        ]
        split_rows = (_split_long_cells(row, overflow_counts) for row in buffered_rows)
        _write_workbook(file, directory, [*headers, *overflow_headers], split_rows)


def _split_text(text: str) -> list[str]:
    """Split `text` into parts of at most MAX_CELL_LENGTH, never inside a surrogate pair."""
    parts = []
    while True:
        code_units = text[:MAX_CELL_LENGTH].encode("utf-16-le", "replace")
        part = code_units[: 2 * MAX_CELL_LENGTH].decode("utf-16-le", "ignore")
        parts.append(part)
        text = text[len(part) :]
        if not text:
            return parts


def _split_long_cells(row: Sequence[Any], overflow_counts: dict[int, int]) -> Sequence[Any]:
    cells = list(row)
    for column, count in overflow_counts.items():
        cells[column], *overflow = _split_text(row[column]) if type(row[column]) is str else [row[column]]
        cells += [*overflow, *[None] * (count - len(overflow))]
    return cells


def _write_workbook(file: IO[bytes], temporary_directory: str, headers: Sequence[str], rows: Rows) -> None:
    import xlsxwriter

    options = {
        "constant_memory": True,
        "tmpdir": temporary_directory,
        "use_zip64": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "nan_inf_to_errors": True,
    }
    workbook = xlsxwriter.Workbook(file, options)
    text_format = workbook.add_format()
    header_format = workbook.add_format({"bold": True})

    def add_sheet() -> Any:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for column, header in enumerate(headers):
            sheet.set_column(column, column, 60 if header in ("text", "pros", "cons") else 19)
            sheet.write_string(0, column, header, header_format)
        return sheet

    def write_text(row_index: int, column: int, text: str) -> None:
        """Work around XlsxWriter, which leaves the second of two overlapping _xHHHH_ escapes unescaped."""
        if "_x" in text:
            runs = ESCAPE_PREFIX_END.split(text)
            # No run holds a complete escape. Runs cannot hold control characters, which would be escaped twice.
            if len(runs) > 1 and not CONTROL_CHARACTER.search(text):
                sheet.write_rich_string(row_index, column, *(part for run in runs for part in (text_format, run)))
                return
            text = CONTROL_AFTER_PREFIX.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        sheet.write_string(row_index, column, text)

    sheet = add_sheet()
    row_index = 0
    for row in rows:
        row_index += 1
        if row_index == MAX_SHEET_ROWS:
            sheet = add_sheet()
            row_index = 1
        for column, cell in enumerate(row):
            if cell is None or cell == "":
                continue
            if isinstance(cell, str):
                write_text(row_index, column, cell)
            elif isinstance(cell, datetime):
                sheet.write_datetime(row_index, column, cell)
            else:
                sheet.write(row_index, column, cell)
    workbook.close()
