"""Imports over HTTP. Each runs in a subprocess with a memory limit."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from http import HTTPStatus
from itertools import accumulate
from pathlib import Path

from inkstar import limits
from inkstar.data.records import DataSettings
from inkstar.errors import TooLargeError
from inkstar.files.diagnostics import FileError
from inkstar.files.report import BadRow, BadRowHandler, ImportReport
from inkstar.files.writers.rejects import get_rejects_suffix, write_rejected_row
from inkstar.parallel.subprocesses import Cancellation, disable_cancellation, limit_memory, run_in_subprocess
from inkstar.runtime.context import Runtime
from inkstar.schemas.files import ImportParams, ImportProblem, ImportResponse, RowProblem, SkippedRow
from inkstar.service.import_staging import StagedImport, append_skipped_row, format_location, stage_file
from inkstar.service.imports import Importer
from inkstar.service.read_limits import compute_memory_limit, translate_memory_error
from inkstar.settings import Settings
from inkstar.store.opening import open_database


def import_upload(runtime: Runtime, path: Path, params: ImportParams, cancellation: Cancellation) -> ImportResponse:
    """Import `path`. Its parent must be a scratch directory, and receives temporary files."""
    job = partial(_import_file, runtime.settings, runtime.read_data_settings(), path, params)
    with translate_memory_error([path]):
        return run_in_subprocess(job, path.parent, cancellation)


def save_rejected_rows(runtime: Runtime, path: Path, params: ImportParams, cancellation: Cancellation) -> Path:
    """Write the bad rows of `path` to a file beside it, and return that file's path."""
    job = partial(_write_rejected_rows, runtime.read_data_settings(), path, params)
    with translate_memory_error([path]):
        return run_in_subprocess(job, path.parent, cancellation)


def build_import_problem(error: FileError) -> ImportProblem:
    error.set_interface("http")
    problem = ImportProblem(
        type="about:blank",
        title=HTTPStatus(error.status).phrase,
        status=error.status,
        detail=error.detail,
        code=error.diagnostic.code,
        parameters=error.diagnostic.parameters,
        location=format_location(error.location) if error.location else None,
        reading=error.report,
    )
    if error.row_errors:
        problem["errors"] = [
            RowProblem(
                field=str(row_error.location),
                location=format_location(row_error.location),
                message=row_error.diagnostic.format_message("http"),
                code=row_error.diagnostic.code,
                parameters=row_error.diagnostic.parameters,
            )
            for row_error in error.row_errors
        ]
    return problem


@contextmanager
def _stage_upload(
    data_settings: DataSettings, path: Path, params: ImportParams, report: ImportReport, skip: BadRowHandler | None
) -> Iterator[StagedImport]:
    """Stage `path` under the memory limit. A FileError, also from the caller's block, gets `report`."""
    try:
        with ExitStack() as stack:
            with limit_memory(compute_memory_limit([path])):
                staged = stack.enter_context(stage_file(path, params.to_read_options(), data_settings, report, skip))
            yield staged
    except FileError as error:
        with suppress(TooLargeError):
            _validate_report_size(report, [])
            error.report = report
        raise


def _import_file(settings: Settings, data_settings: DataSettings, path: Path, params: ImportParams) -> ImportResponse:
    skipped: list[SkippedRow] = []
    skip = partial(append_skipped_row, skipped, "http") if params.skip_bad else None
    with _stage_upload(data_settings, path, params, ImportReport(), skip) as staged:
        _validate_report_size(staged.report, skipped)
        with open_database(settings) as database:
            importer = Importer(database, staged, overwrite=params.overwrite)
            if params.dry_run:
                return importer.preview(skipped)
            disable_cancellation()  # a proxy's timeout must not leave the file partly stored
            return importer.store(params.file_name, skipped)


def _write_rejected_rows(data_settings: DataSettings, path: Path, params: ImportParams) -> Path:
    report = ImportReport()
    output_path = path.with_name("rejected")
    with output_path.open("wb") as file:

        def write_row(bad_row: BadRow) -> None:
            write_rejected_row(file, report, bad_row, "http")

        try:
            with _stage_upload(data_settings, path, params, report, write_row):
                pass
        except FileError as error:
            if error.diagnostic.code != "all_rows_bad":
                raise
    return output_path.rename(output_path.with_suffix(get_rejects_suffix(report)))


def _validate_report_size(report: ImportReport, skipped: list[SkippedRow]) -> None:
    """The report quotes headers and cells, which a small compressed file can make very long."""
    parts = json.JSONEncoder(default=str).iterencode([asdict(report), skipped])
    if any(size > limits.MAX_RESPONSE_BYTES for size in accumulate(map(len, parts))):
        raise TooLargeError(
            "the file's headers, first rows and skipped rows exceed the response limit of "
            f"{limits.MAX_RESPONSE_BYTES // 2**20} MB: remove the columns that are not imported"
        )
