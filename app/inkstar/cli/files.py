"""Commands that read and write files."""

import io
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkstar.cli.file_io import (
    infer_output_format,
    open_input_path,
    open_output_file,
    prefix_errors_with_file,
    run_reader,
)
from inkstar.cli.options import (
    ColumnOption,
    ConstantOption,
    DateOrderOption,
    EncodingOption,
    ExactUserIdsFlag,
    FileScaleOption,
    HeaderRow,
    JsonFlag,
    NoHeaderFlag,
    SheetOption,
)
from inkstar.cli.output import open_progress_bar, print_json, print_status, print_table
from inkstar.errors import InvalidInputError
from inkstar.files.options import ReadOptions, RecordKind, parse_pairs

if TYPE_CHECKING:
    from inkstar.files.report import ImportReport
    from inkstar.schemas.files import ImportResponse

Filter = Annotated[str | None, typer.Option(rich_help_panel="Filters, for CSV and XLSX")]


def import_(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE…", help="A dash reads standard input.")] = None,
    column: ColumnOption = None,
    constants: ConstantOption = None,
    kind: Annotated[RecordKind | None, typer.Option(help="By default, inferred from the columns.")] = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    no_header: NoHeaderFlag = False,
    header_row: HeaderRow = None,
    date_order: DateOrderOption = None,
    file_scale: FileScaleOption = None,
    exact_user_ids: ExactUserIdsFlag = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be stored; store nothing.")] = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Store the valid rows, and write the others to NAME.rejected.csv here.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the stored records that differ from the file's.")
    ] = False,
    list_history: Annotated[bool, typer.Option("--list", help="List past imports, instead of importing.")] = False,
    undo: Annotated[
        int | None, typer.Option(metavar="ID", min=1, max=2**63 - 1, help="Delete what a past import created.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Import reviews, events, items or an export from CSV, TSV, XLSX, JSON, JSON Lines or Parquet, compressed or not.

    If any file is bad, nothing is stored. Importing a file again adds nothing twice.
    """
    if bool(files) + list_history + (undo is not None) != 1:
        raise typer.BadParameter("give exactly one of FILE, --list and --undo ID")
    if undo is not None and dry_run:
        raise typer.BadParameter("--undo has no --dry-run; --list shows what each import created")
    if not files:
        _run_history_command(undo, as_json=as_json)
        return
    options = ReadOptions(
        kind=kind,
        columns=parse_pairs(column or (), "column"),
        constants=parse_pairs(constants or (), "set"),
        encoding=encoding,
        sheet=sheet,
        header=not no_header,
        header_row=header_row,
        date_order=date_order,
        file_scale=file_scale,
        exact_user_ids=exact_user_ids,
    )
    with ExitStack() as stack:
        paths = [stack.enter_context(open_input_path(file)) for file in files]
        modes = {"dry_run": dry_run, "skip_bad": skip_bad, "overwrite": overwrite, "as_json": as_json}
        run_reader(partial(_import_files, files, paths, options, **modes), paths)


def _run_history_command(undo_id: int | None, *, as_json: bool) -> None:
    """Undo the import `undo_id`, or list the imports if it is None."""
    from inkstar import limits
    from inkstar.runtime.context import Runtime
    from inkstar.schemas.files import ImportListParams
    from inkstar.service.import_history import list_imports, undo_import
    from inkstar.settings import load_settings
    from inkstar.store.database import parse_url
    from inkstar.store.opening import require_database

    settings = load_settings()
    require_database(parse_url(settings.database_url))
    with Runtime.open(settings) as runtime:
        if undo_id is not None:
            result = undo_import(runtime.database, undo_id)
            if as_json:
                print_json(result)
            else:
                print(f"Undid import {undo_id}. Deleted: {_format_counts(result['deleted'])}")
            return
        history = list_imports(runtime, ImportListParams(limit=limits.MAX_LIST_ITEMS))
    if as_json:
        print_json(history)
        return
    rows = (
        [
            entry["id"],
            f"{entry['created_at']:%Y-%m-%d %H:%M} UTC",
            entry["file_name"],
            entry["status"],
            _format_counts({record_type: counts["created"] for record_type, counts in entry["stored"].items()}),
        ]
        for entry in history["imports"]
    )
    print_table(["id", "time", "file", "status", "created"], rows)


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {record_type}" for record_type, count in counts.items() if count) or "nothing"


def _import_files(
    files: list[Path],
    paths: list[Path],
    options: ReadOptions,
    *,
    dry_run: bool,
    skip_bad: bool,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Run in a subprocess. `files` are the arguments as typed, and `paths` are where their content is."""
    from inkstar.cli.import_output import RejectedRows, print_import_result
    from inkstar.files.report import ImportReport
    from inkstar.parallel.subprocesses import collect_garbage_rarely, limit_memory
    from inkstar.service.import_staging import StagedImport, stage_file, validate_ids_across_files
    from inkstar.service.imports import Importer, open_database_for_preview, validate_against_database
    from inkstar.service.read_limits import compute_memory_limit
    from inkstar.settings import load_settings
    from inkstar.store.opening import open_database
    from inkstar.store.scales import load_data_settings

    if isinstance(sys.stdout, io.TextIOWrapper):  # as in the parent process
        sys.stdout.reconfigure(errors="backslashreplace")
    collect_garbage_rarely()
    settings = load_settings()
    data_settings = load_data_settings(settings)
    with ExitStack() as stack, open_progress_bar() as report_progress:
        staged_files: list[StagedImport] = []
        rejected_rows = []
        for file, path in zip(files, paths, strict=True):
            report = ImportReport()
            rejected = RejectedRows(file, report, stack.enter_context(tempfile.TemporaryFile()))
            with prefix_errors_with_file(file), limit_memory(compute_memory_limit(paths)):
                skip = rejected.add if skip_bad else None
                staged = stack.enter_context(stage_file(path, options, data_settings, report, skip, report_progress))
                validate_ids_across_files(staged, staged_files)
            staged_files.append(staged)
            rejected_rows.append(rejected)

        database = stack.enter_context(open_database_for_preview(settings) if dry_run else open_database(settings))
        for file, staged in list(zip(files, staged_files, strict=True))[1:]:
            # Every file is compared with the database before the first is stored.
            with prefix_errors_with_file(file):
                validate_against_database(database, staged)
        results: list[tuple[Path, ImportResponse, Path | None]] = []
        for file, staged, rejected in zip(files, staged_files, rejected_rows, strict=True):
            with prefix_errors_with_file(file):
                importer = Importer(database, staged, overwrite=overwrite)
            if dry_run:
                results.append((file, importer.preview(rejected.skipped), None))
            else:
                rejects_path = rejected.save()
                results.append((file, importer.store(file.name, rejected.skipped, report_progress), rejects_path))
    if as_json:
        print_json(
            [{"file": str(file), **vars(response), "rejects": path and str(path)} for file, response, path in results]
        )
    else:
        for result in results:
            print_import_result(*result)
    sys.stdout.flush()  # the parent kills this process


def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    format: Annotated[
        Literal["jsonl", "csv", "xlsx"] | None, typer.Option(help="By default, from the output's suffix, else jsonl.")
    ] = None,
    per: Annotated[Literal["review", "item"], typer.Option(help="What a row of CSV or XLSX is.")] = "review",
    user_id: Filter = None,
    item_id: Filter = None,
    polarity: Filter = None,
    since: Filter = None,
    until: Filter = None,
    contains: Filter = None,
) -> None:
    """Export everything as JSON Lines, which `import` restores exactly; or a spreadsheet with sentiment."""
    from pydantic import ValidationError

    from inkstar.files.bad_rows import get_first_field_error
    from inkstar.runtime.context import Runtime
    from inkstar.schemas.files import ExportParams
    from inkstar.service.exports import write_export
    from inkstar.settings import load_settings
    from inkstar.store.database import parse_url
    from inkstar.store.opening import require_database

    filters = {"user_id": user_id, "item_id": item_id, "polarity": polarity, "contains": contains}
    output_format: str = format or (output and infer_output_format(output)) or "jsonl"
    try:
        params = ExportParams.model_validate(dict(filters, since=since, until=until, format=output_format, per=per))
    except ValidationError as error:
        field, message = get_first_field_error(error)
        raise InvalidInputError(f"--{field.replace('_', '-')}: {message}" if field else message) from None
    if output_format == "xlsx" and not output and sys.stdout.isatty():
        raise InvalidInputError("a workbook cannot be shown on a terminal: add -o FILE.xlsx")
    settings = load_settings()
    require_database(parse_url(settings.database_url))
    with Runtime.open(settings) as runtime, open_output_file(output) as file:
        write_export(runtime, params, file)
        if output_format != "jsonl" and not runtime.get_current_cache().snapshot.metadata.version:
            print_status(
                "No model has been built yet, so sentiment comes from the lexicon alone: `inkstar rebuild` builds one."
            )
    if output:
        print_status(f"Wrote {output}.")


def analyze(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Any file that `import` reads, with a text column.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="A .csv or .xlsx. By default, CSV is printed.")
    ] = None,
    column: ColumnOption = None,
    criterion: Annotated[
        list[str] | None, typer.Option(metavar="NAME=WORD,…", help="Also rate a criterion, with these keywords.")
    ] = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    no_header: NoHeaderFlag = False,
    header_row: HeaderRow = None,
    as_json: Annotated[bool, typer.Option("--json", help="With -o, print how the file was read as JSON.")] = False,
) -> None:
    """Learn from a file's reviews, and write it back with sentiment and criterion columns. Needs no database."""
    from inkstar.cli.import_output import print_read_report
    from inkstar.files.values import parse_categories

    if as_json and not output:
        raise InvalidInputError("--json needs -o OUT, because the rows would be printed too")
    if output and output.exists() and output.resolve() == file.resolve():
        raise InvalidInputError("the output would replace the file itself: choose another name")
    options = ReadOptions(
        columns=parse_pairs(column or (), "column"),
        encoding=encoding,
        sheet=sheet,
        header=not no_header,
        header_row=header_row,
    )
    declared_keywords = {
        name: parse_categories(words or name) for name, words in parse_pairs(criterion or (), "criterion").items()
    }
    with prefix_errors_with_file(file), open_input_path(file) as path:
        report = run_reader(partial(_analyze_file, path, output, options, declared_keywords), [path])
    if as_json:
        print_json(report)
    elif output:
        print_read_report(file, report)
        print_status(f"Wrote {output}.")


def _analyze_file(
    path: Path, output: Path | None, options: ReadOptions, declared_keywords: dict[str, list[str]]
) -> ImportReport:
    """Run in a subprocess."""
    from inkstar.files.writers.spreadsheets import get_sheet_format
    from inkstar.parallel.pools import open_chunk_pool
    from inkstar.service.file_analysis import analyze_file
    from inkstar.settings import load_settings

    settings = load_settings()
    format = get_sheet_format(output) if output else "csv"
    with open_output_file(output) as file, open_chunk_pool() as pool, open_progress_bar() as report_progress:
        report = analyze_file(
            path, options, settings, declared_keywords, (file, format), pool, lambda stage: report_progress(stage, None)
        )
        file.flush()
    return report
