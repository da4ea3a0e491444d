"""`inkstar evaluate`."""

from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkstar import limits
from inkstar.cli.file_io import prefix_errors_with_file, run_reader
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
from inkstar.errors import InvalidInputError, SetupError
from inkstar.evaluation.tables import Cell, Estimate, Table
from inkstar.files.options import ReadOptions, parse_pairs

if TYPE_CHECKING:
    from inkstar.service.evaluation import EvaluationData

SUITE_HELP = (
    "ranking and events: the accuracy of recommendations, tested on later reviews or later events. "
    "selc and filtering: the first paper's experiments. criteria: the second paper's tables. "
    "By default, those of ranking, events and criteria for which there is data."
)


def evaluate(
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="Reviews, events or an export. By default, the database."),
    ] = None,
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A file of events to add.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A file of items to add.")
    ] = None,
    suite: Annotated[
        Literal["ranking", "events", "selc", "filtering", "criteria", "all"] | None, typer.Option(help=SUITE_HELP)
    ] = None,
    count: Annotated[int, typer.Option("-n", "--n", min=1, max=limits.MAX_LIST_ITEMS, help="Items per list.")] = 10,
    split_at: Annotated[
        datetime | None, typer.Option(help="The start of the test period. By default, it is the newest fifth.")
    ] = None,
    column: ColumnOption = None,
    constants: ConstantOption = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    no_header: NoHeaderFlag = False,
    header_row: HeaderRow = None,
    date_order: DateOrderOption = None,
    file_scale: FileScaleOption = None,
    exact_user_ids: ExactUserIdsFlag = False,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", file_okay=False, help="Save a plot per table.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure Inkstar on your own reviews and events, or rerun the papers' experiments on them. Stores nothing."""
    if plots and not find_spec("matplotlib"):
        raise SetupError("--plots needs Inkstar's `plots` extra: in a checkout, pip install '.[plots]'")
    if items and not (file or events):
        raise InvalidInputError("--items needs a FILE or --events; the database has its own items")
    from inkstar.data.records import to_microseconds
    from inkstar.service import evaluation
    from inkstar.settings import load_settings

    file_options = ReadOptions(
        columns=parse_pairs(column or (), "--column"),
        constants=parse_pairs(constants or (), "--set"),
        encoding=encoding,
        sheet=sheet,
        header=not no_header,
        header_row=header_row,
        date_order=date_order,
        file_scale=file_scale,
        exact_user_ids=exact_user_ids,
    )
    event_options = ReadOptions(kind="events", date_order=date_order, exact_user_ids=exact_user_ids)
    sources = [
        (items, ReadOptions(kind="items", date_order=date_order)),
        (file, file_options),
        (events, event_options if file else replace(file_options, kind="events")),
    ]
    options_by_path = {path: options for path, options in sources if path}
    settings = load_settings()
    split_seconds = to_microseconds(split_at, settings.timezone) // 10**6 if split_at else None
    tables: list[Table] = []
    skip_reasons: dict[str, str] = {}
    with open_progress_bar() as report_progress:
        report_progress("reading", None)
        if options_by_path:
            data = run_reader(partial(_read_files, options_by_path), list(options_by_path))
        else:
            settings = evaluation.adopt_stored_scales(settings)
            data = evaluation.read_stored_data(settings)
        suites = evaluation.select_suites(data, suite)
        report_progress("evaluating", 0)
        for index, result in enumerate(evaluation.run_suites(data, settings, suites, count, split_seconds)):
            report_progress("evaluating", (index + 1) / len(suites))
            if isinstance(result, str):
                skip_reasons[suites[index]] = result
            else:
                tables += result
    messages = [f"no {name} evaluation: {reason}" for name, reason in skip_reasons.items()]
    if not tables:
        raise InvalidInputError("; ".join(messages))
    for message in messages:
        print_status(message)
    _print_results(tables, skip_reasons, plots, as_json=as_json)


def _read_files(options_by_path: dict[Path, ReadOptions]) -> EvaluationData:
    """Run in a subprocess."""
    from inkstar.parallel.subprocesses import limit_memory
    from inkstar.pipeline.file_corpus import DatasetBuilder
    from inkstar.service.evaluation import convert_dataset
    from inkstar.service.read_limits import compute_memory_limit
    from inkstar.settings import load_settings

    builder = DatasetBuilder(load_settings().data_settings)
    with limit_memory(compute_memory_limit(list(options_by_path))):
        for path, options in options_by_path.items():
            with prefix_errors_with_file(path):
                builder.add_file(path, options)
    return convert_dataset(builder.build_dataset())


def _print_results(
    tables: list[Table], skip_reasons: dict[str, str], plot_directory: Path | None, *, as_json: bool
) -> None:
    if as_json:
        print_json({"tables": list(map(_serialize_table, tables)), "skipped": skip_reasons})
    else:
        for table in tables:
            print_table(table.columns, (list(map(_format_cell, row)) for row in table.rows), table.title, table.note)
            print()
    if plot_directory:
        from inkstar.evaluation.plots import save_plots

        print_status(f"Saved {len(save_plots(tables, plot_directory))} plots in {plot_directory}.")


def _serialize_table(table: Table) -> dict[str, object]:
    rows = [[cell._asdict() if isinstance(cell, Estimate) else cell for cell in row] for row in table.rows]
    return asdict(table) | {"rows": rows}


def _format_cell(cell: Cell) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, Estimate):
        return f"{cell.value:.3g} ({cell.low:.3g} to {cell.high:.3g})"
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)
