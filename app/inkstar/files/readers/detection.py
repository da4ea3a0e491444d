"""Detection of a file's format by its content, whatever its name is."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from inkstar.files.column_mapping import list_headers
from inkstar.files.diagnostics import InvalidFileError
from inkstar.files.options import ReadOptions
from inkstar.files.readers.archives import extract_gzip, extract_only_file, list_zip_files
from inkstar.files.readers.base import TableReader
from inkstar.files.readers.decoding import detect_encoding, open_text_path
from inkstar.files.readers.delimited import DelimitedReader
from inkstar.files.readers.excel import ExcelReader, validate_xlsx_size
from inkstar.files.readers.json_records import JsonReader
from inkstar.files.report import ImportReport

GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
PARQUET_SIGNATURE = b"PAR1"
# JSON after a comment or a Markdown fence is still detected as JSON, so that the error names the real cause.
JSON_START_PATTERN = re.compile(r'\s*+(?:(?://|#|/\*|```).*\n\s*+)*+(?:\{\s*["\'}]|\[\s*[{\]])')
TEXT_SAMPLE_LENGTH = 2**20


def _read_signature(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4)
    except OSError as error:
        raise InvalidFileError.create("unreadable_file", reason=error.strerror) from None


def _extract_archive(path: Path, output_path: Path) -> Path:
    """Return `output_path` with the content of a gzip or zip file, or `path` for any other file."""
    signature = _read_signature(path)
    if signature.startswith(GZIP_SIGNATURE):
        extract_gzip(path, output_path)
        return output_path
    if signature == ZIP_SIGNATURE:
        entries = list_zip_files(path)
        if all(entry.filename != "xl/workbook.xml" for entry in entries):
            extract_only_file(path, entries, output_path)
            return output_path
    return path


def _create_reader(path: Path, options: ReadOptions) -> TableReader:
    signature = _read_signature(path)
    if signature == ZIP_SIGNATURE:
        validate_xlsx_size(path)
        return ExcelReader(path, "xlsx", options)
    if signature == XLS_SIGNATURE:
        return ExcelReader(path, "xls", options)
    if signature == PARQUET_SIGNATURE:
        if find_spec("pyarrow") is None:
            raise InvalidFileError.create("missing_extra", format="Parquet", extra="parquet")
        from inkstar.files.readers.parquet import ParquetReader

        return ParquetReader(path)
    with path.open("rb") as file:
        encoding = options.encoding or detect_encoding(file)
    with open_text_path(path, encoding, mark_invalid=True) as text:
        start = text.read(TEXT_SAMPLE_LENGTH)
    if not start.strip():
        raise InvalidFileError.create("empty_file")
    if "\0" in start[:8]:
        raise InvalidFileError.create("unknown_format")
    if JSON_START_PATTERN.match(start):
        return JsonReader(path, encoding, start, options)
    return DelimitedReader(path, encoding, options)


@contextmanager
def open_table(path: Path, options: ReadOptions, report: ImportReport) -> Iterator[TableReader]:
    """Open a file with the reader of its format, and record in `report` what was detected."""
    with tempfile.TemporaryDirectory(prefix="inkstar-") as directory:
        path = _extract_archive(path, Path(directory, "extracted"))
        with closing(_create_reader(path, options)) as reader:
            report.format = reader.format
            report.encoding = reader.encoding and reader.encoding.replace("_", "-")
            report.delimiter = reader.delimiter if len(reader.headers) > 1 else None
            report.headers = list_headers(reader.headers)
            report.ignored_sheets = list(reader.ignored_sheets)
            yield reader
