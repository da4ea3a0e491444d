"""Reader of Excel workbooks."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import python_calamine as calamine

from inkstar import limits
from inkstar.files.diagnostics import FileTooLargeError, InvalidFileError, Location
from inkstar.files.options import ReadOptions
from inkstar.files.readers.archives import BLOCK_BYTES, STREAMED_ZIP_METHODS, ZIP_ERRORS, validate_unpacked_size
from inkstar.files.readers.base import Row, TableReader
from inkstar.files.readers.header_detection import (
    build_missing_header_error,
    find_header,
    get_column_names,
    get_search_row_count,
)
from inkstar.files.report import BadRowHandler, FileFormat
from inkstar.files.values import format_cell

# A sheet is loaded as a full rectangle, so one distant cell could require hundreds of gigabytes.
MAX_CELLS = 32_000_000
CELL_REFERENCE_PATTERN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})["'](?![^<>]{0,200}/>)""")
MAX_TAG_BYTES = 1_000
CONFIDENT_HEADER_COUNT = 3  # a sheet with this many known headers is a table of records


def _validate_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise FileTooLargeError.create("too_many_cells", max_count=MAX_CELLS)


def _parse_column_letters(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**power for power, code in enumerate(reversed(letters.upper())))


def _scan_part(part: IO[bytes], unpacked_bytes: int) -> int:
    """Validate the size of one XML part, and return `unpacked_bytes` plus its size."""
    row_count = 0
    column_count = 0
    partial_tag = b""
    for block in iter(partial(part.read, BLOCK_BYTES), b""):
        unpacked_bytes += len(block)
        validate_unpacked_size(unpacked_bytes)
        block = partial_tag + block
        partial_tag = block[max(block.rfind(b"<"), len(block) - MAX_TAG_BYTES) :]
        if references := CELL_REFERENCE_PATTERN.findall(block):
            column_letters, row_numbers = zip(*references, strict=True)
            row_count = max(row_count, *map(int, set(row_numbers)))
            column_count = max(column_count, *map(_parse_column_letters, set(column_letters)))
        _validate_cell_count(row_count * column_count)
    return unpacked_bytes


def validate_xlsx_size(path: Path) -> None:
    """Reject an XLSX file that unpacks past the limits, before any of it is loaded."""
    try:
        with zipfile.ZipFile(path) as archive:
            validate_unpacked_size(sum(entry.file_size for entry in archive.infolist()))
            unpacked_bytes = 0
            for entry in archive.infolist():
                if entry.compress_type not in STREAMED_ZIP_METHODS:
                    raise InvalidFileError.create("damaged_file", format="xlsx")
                entry.file_size = 2 * limits.MAX_UPLOAD_BYTES  # measure the real size, whatever the archive declares
                with archive.open(entry) as part:
                    unpacked_bytes = _scan_part(part, unpacked_bytes)
    except ZIP_ERRORS:
        raise InvalidFileError.create("damaged_file", format="xlsx") from None


def _iter_sheet_rows(sheet: calamine.CalamineSheet) -> Iterator[list[Any]]:
    """Yield every row from row 1. A cell that is merged over several rows is repeated in each."""
    first_column = sheet.start[1] if sheet.start else 0
    merges_by_top_row: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        merges_by_top_row.setdefault(top, []).append((left - first_column, bottom))
    open_merges: dict[int, tuple[int, Any]] = {}  # column to the bottom row and the value
    rows: Iterable[list[Any]] = sheet.iter_rows(preserve_errors=True) if sheet.start else []
    for index, row in enumerate(rows):
        if calamine.CellError in map(type, row):
            row = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        if open_merges and any(cell != "" for cell in row):
            for column, (bottom, value) in open_merges.items():
                if index <= bottom:
                    row[column] = value
        for column, bottom in merges_by_top_row.get(index, ()):
            if 0 <= column < len(row):
                open_merges[column] = bottom, row[column]
        yield row


def _load_sheets(path: Path, format: str, sheet_name: str | None) -> Iterator[calamine.CalamineSheet]:
    """Yield the sheet named `sheet_name`, or else every visible worksheet."""
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            if sheet_name is not None and sheet_name not in workbook.sheet_names:
                raise InvalidFileError.create("unknown_sheet", sheet=sheet_name, sheets=workbook.sheet_names)
            cell_count = 0
            for metadata in workbook.sheets_metadata:
                is_visible = metadata.visible == calamine.SheetVisibleEnum.Visible
                is_selected = is_visible if sheet_name is None else metadata.name == sheet_name
                if is_selected and metadata.typ == calamine.SheetTypeEnum.WorkSheet:
                    sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
                    cell_count += sheet.height * sheet.width
                    _validate_cell_count(cell_count)
                    yield sheet
    except calamine.PasswordError:
        raise InvalidFileError.create("password_protected") from None
    except calamine.CalamineError:
        raise InvalidFileError.create("damaged_file", format=format) from None


class _Table(NamedTuple):
    sheet: calamine.CalamineSheet
    headers: tuple[str, ...]
    known_header_count: int
    first_data_index: int


class ExcelReader(TableReader):
    """Reads the sheet with the most known headers, and any other with the same headers.

    A position is a sheet name and a row number.
    """

    def __init__(self, path: Path, format: FileFormat, options: ReadOptions) -> None:
        self.format = format
        tables = []
        for sheet in _load_sheets(path, format, options.sheet):
            first_rows = islice(_iter_sheet_rows(sheet), get_search_row_count(options))
            text_rows = [list(map(format_cell, row)) for row in first_rows]
            if match := find_header(text_rows, options):
                headers = get_column_names(text_rows[match.row_index], options)
                first_data_index = match.row_index + 1 if options.header else match.row_index
                tables.append(_Table(sheet, headers, match.known_count, first_data_index))
        if not tables:
            raise build_missing_header_error(options)
        best = max(tables, key=lambda table: table.known_header_count)
        self.headers = best.headers
        self._tables = [table for table in tables if table.headers == best.headers]
        other_tables = [table for table in tables if table.headers != best.headers]
        self.ignored_sheets = [table.sheet.name for table in other_tables]
        min_known_count = min(best.known_header_count, CONFIDENT_HEADER_COUNT)
        if alternatives := [table.sheet.name for table in other_tables if table.known_header_count >= min_known_count]:
            raise InvalidFileError.create("ambiguous_sheets", sheets=[best.sheet.name, *alternatives])

    def get_location(self, position: tuple[str, int]) -> Location:
        return Location(sheet=position[0], line=position[1], row=position[1])

    def iter_rows(self, on_bad_row: BadRowHandler) -> Iterator[Row]:
        header_cells = list(self.headers)
        for table in self._tables:
            sheet_name = table.sheet.name
            rows = islice(_iter_sheet_rows(table.sheet), table.first_data_index, None)
            for row_number, cells in enumerate(rows, table.first_data_index + 1):
                if cells != header_cells and any(type(cell) is not str or cell.strip() for cell in cells):
                    yield (sheet_name, row_number), self.headers, cells
