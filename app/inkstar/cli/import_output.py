"""Output of the commands that read files: the printed report and the file of rejected rows."""

import os
import shutil
from itertools import count
from pathlib import Path
from typing import IO

from inkstar.cli.file_io import open_output_file
from inkstar.cli.output import escape_control_characters, print_table
from inkstar.files.report import BadRow, ImportReport
from inkstar.files.writers.rejects import get_rejects_suffix, write_rejected_row
from inkstar.schemas.files import ImportResponse, SkippedRow
from inkstar.service.import_staging import append_skipped_row

MAX_PRINTED_CELL_LENGTH = 60
MAX_PRINTED_ERRORS = 5
KEPT_HINT = " as stored or deleted, although the file differs (--overwrite stores them, erased users' reviews too)"


class RejectedRows:
    """Collects one file's bad rows in `buffer`, a temporary file."""

    def __init__(self, input_file: Path, report: ImportReport, buffer: IO[bytes]) -> None:
        self._stem = input_file.stem.lstrip("-") or "input"
        self._report = report
        self._buffer = buffer
        self.skipped: list[SkippedRow] = []

    def add(self, bad_row: BadRow) -> None:
        append_skipped_row(self.skipped, "cli", bad_row)
        write_rejected_row(self._buffer, self._report, bad_row)

    def save(self) -> Path | None:
        """Write the rows, if there are any, to an unused name in the current directory, and return its path."""
        if not self.skipped:
            return None
        suffix = get_rejects_suffix(self._report)
        numbers = (f"-{number}" if number > 1 else "" for number in count(1))
        paths = (Path(f"{self._stem}.rejected{number}{suffix}") for number in numbers)
        path = next(path for path in paths if not os.path.lexists(path))
        self._buffer.seek(0)
        with open_output_file(path) as file:
            shutil.copyfileobj(self._buffer, file)
        return path


def _print_line(line: str) -> None:
    print(escape_control_characters(line))


def print_read_report(file: Path, report: ImportReport) -> None:
    kind = f" of {report.kind}" if report.kind else ""
    file_format = ", ".join(filter(None, (report.format, report.encoding)))
    _print_line(f"{file}: {report.rows:,} rows{kind} ({file_format})")
    columns = (name if name == header else f"{name}={header}" for name, header in report.columns.items())
    anonymous_hint = "(--exact-user-ids treats placeholders such as 0 as users)"
    details = {
        "Columns": ", ".join(columns),
        "Inferred from values": ", ".join(report.inferred_fields),
        "Ignored columns": ", ".join(report.ignored_columns),
        "Ignored sheets": ", ".join(report.ignored_sheets),
        "Time zone assumed": report.assumed_timezone and f"{report.assumed_timezone} (change it with --timezone)",
        "Date order": report.date_order,
        "Anonymous rows": report.anonymous_rows and f"{report.anonymous_rows:,} {anonymous_hint}",
    }
    for label, value in details.items():
        if value:
            _print_line(f"  {label}: {value}")


def print_import_result(file: Path, response: ImportResponse, rejects_path: Path | None) -> None:
    report = response.reading
    print_read_report(file, report)
    if response.repeated_ids:
        _print_line(f"  Repeated: {response.repeated_ids:,} reviews have the id or the content of a later row")
    if report.bad_rows:
        destination = f", written to {rejects_path}" if rejects_path else ""
        _print_line(f"  Bad rows skipped: {report.bad_rows:,}{destination}")
        for skipped in response.skipped[:MAX_PRINTED_ERRORS]:
            _print_line(f"    {skipped['place']}: {skipped['message']}")
    for record_type, counts in response.stored.items():
        outcomes = ", ".join(f"{number:,} {name}" for name, number in counts.items() if number or name == "created")
        _print_line(f"  {record_type.capitalize()}: {outcomes}{KEPT_HINT if counts['kept'] else ''}")
    for record_type, counts in (response.preview or {}).items():
        changed_count = counts["replaced"] + counts["kept"]
        outcomes = f"{counts['created']:,} new, {changed_count:,} changed, {counts['unchanged']:,} unchanged"
        hint = f"; {counts['kept']:,} would be kept{KEPT_HINT}" if counts["kept"] else ""
        _print_line(f"  {record_type.capitalize()}: {outcomes}{hint}")
    if response.dry_run:
        if fields := list(dict.fromkeys(name for record in report.sample for name in record)):
            rows = (
                [str(record.get(name, ""))[:MAX_PRINTED_CELL_LENGTH] for name in fields] for record in report.sample
            )
            print_table(fields, rows)
        _print_line("This was a dry run: nothing was stored.")
    elif any(counts["created"] for counts in response.stored.values()):
        _print_line(f"  To undo: inkstar import --undo {response.import_id}")
