"""Writer of the rows that an import skipped, in a form that can be corrected and imported again."""

import json
from typing import IO

from inkstar.files.diagnostics import Interface
from inkstar.files.escaping import ERROR_COLUMN
from inkstar.files.report import BadRow, ImportReport
from inkstar.files.writers.spreadsheets import serialize_csv_rows, write_csv


def get_rejects_suffix(report: ImportReport) -> str:
    return ".jsonl" if report.format in ("json", "jsonl", "parquet") else ".csv"


def write_rejected_row(file: IO[bytes], report: ImportReport, bad_row: BadRow, interface: Interface = "cli") -> None:
    error, headers, cells = bad_row
    message = error.format_message(interface)
    if get_rejects_suffix(report) == ".csv":
        # The message is the first column, so that a row with too many cells keeps them all.
        if file.tell() == 0:
            write_csv(file, [ERROR_COLUMN, *(headers or report.headers)], [])
        file.write(serialize_csv_rows([[message, *cells]]))
        return
    line = cells[0]
    if headers:
        record = dict(zip(headers, cells, strict=True)) | {ERROR_COLUMN: message}
        line = json.dumps(record, ensure_ascii=False, default=str)
    file.write(line.encode() + b"\n")
