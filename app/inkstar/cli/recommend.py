"""`inkstar recommend`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from inkstar import limits
from inkstar.cli.file_io import infer_output_format, open_output_file
from inkstar.cli.options import JsonFlag
from inkstar.cli.output import open_progress_bar, print_json, print_status, print_table
from inkstar.errors import InvalidInputError

if TYPE_CHECKING:
    from inkstar.schemas.files import ExportFormat
    from inkstar.schemas.recommendations import RecommendationResponse, ScoreContribution

COLUMNS = ("rank", "item_id", "title", "score", "predicted_stars", "source")


def recommend(
    user: Annotated[str | None, typer.Argument(metavar="USER", help="A user's id.")] = None,
    all_users: Annotated[
        bool, typer.Option("--all", help="Every user's list, as CSV or with --json as JSON Lines.")
    ] = False,
    count: Annotated[int, typer.Option("-n", "--n", min=1, max=limits.MAX_LIST_ITEMS, help="Items per list.")] = 10,
    method: Annotated[Literal["auto", "user", "item"], typer.Option(help="The ranking method.")] = "auto",
    category: Annotated[list[str] | None, typer.Option(help="Only items that have this category. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="An item id to exclude. Repeatable.")] = None,
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", metavar="CONDITION", help="Such as 'price<100' or in_stock=true. Repeatable."),
    ] = None,
    exclude_seen: Annotated[
        Literal["consumed", "all", "none"], typer.Option(help="Which of the user's own items to exclude.")
    ] = "consumed",
    diversity: Annotated[float, typer.Option(min=0, max=1, help="How strongly near-duplicates are penalized.")] = 0,
    variant: Annotated[
        str | None, typer.Option(metavar="LABEL", help="An A/B test arm. It adds the column recommendation_id.")
    ] = None,
    prefer: Annotated[list[str] | None, typer.Option(help="Boost items rated highly on it. Repeatable.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the terms of each item's score.")] = False,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write a .csv, .xlsx or .jsonl file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Recommend items to one user, or to all of them."""
    if (user is None) != all_users:
        raise InvalidInputError("specify either USER or --all")
    from inkstar.runtime.context import Runtime
    from inkstar.schemas.recommendations import RecommendationParams, RecommendationRequest
    from inkstar.service.recommendations import build_allowed_mask, recommend_for_all_users, recommend_items
    from inkstar.settings import load_settings

    output_format = (output and infer_output_format(output)) or ("jsonl" if as_json else "csv")
    if as_json and output_format != "jsonl":
        raise InvalidInputError(f"--json cannot write {output}: omit --json, or specify a .jsonl file")
    params = RecommendationParams(
        method=method,
        n=count,
        category=category or [],
        exclude=exclude or [],
        filter=filters or [],
        exclude_seen=exclude_seen,
        diversity=diversity,
        variant=variant,
        prefer=prefer or [],
        explain=explain,
    )
    columns = list(COLUMNS)
    if explain:
        columns.append("because")
    if variant is not None:
        columns.append("recommendation_id")
    with Runtime.open(load_settings()) as runtime, open_progress_bar() as report_progress:
        cache = runtime.get_current_cache()
        if not cache.snapshot.metadata.version:
            raise InvalidInputError("this database has no model yet: run `inkstar rebuild` first")
        build_allowed_mask(cache, params)  # rejects an invalid filter before any output is written

        def iter_responses() -> Iterator[RecommendationResponse]:
            if user is not None:
                yield recommend_items(runtime, RecommendationRequest(user_id=user, **dict(params)))
                return
            for response, fraction in recommend_for_all_users(runtime, params):
                report_progress("recommending", fraction)
                yield response

        if output:
            with open_output_file(output) as file:
                _write_responses(file, output_format, iter_responses(), columns)
            print_status(f"Wrote {output}.")
        elif all_users:
            _write_responses(sys.stdout.buffer, output_format, iter_responses(), columns)
        elif as_json:
            print_json(*iter_responses())
        else:
            print_table(columns, _iter_rows(next(iter_responses()), columns))


def _write_responses(
    file: IO[bytes], output_format: ExportFormat, responses: Iterable[RecommendationResponse], columns: list[str]
) -> None:
    import orjson

    from inkstar.files.writers.spreadsheets import write_sheet

    if output_format != "jsonl":
        rows = ([response["user_id"], *row] for response in responses for row in _iter_rows(response, columns))
        write_sheet(file, output_format, ["user_id", *columns], rows)
    else:
        file.writelines(orjson.dumps(response, option=orjson.OPT_APPEND_NEWLINE) for response in responses)


def _iter_rows(response: RecommendationResponse, columns: list[str]) -> Iterator[list[object]]:
    for rank, item in enumerate(response["items"], 1):
        values: dict[str, object] = {
            **item,
            "rank": rank,
            "because": "; ".join(map(_format_contribution, item.get("because", ()))),
            "recommendation_id": response["recommendation_id"],
        }
        yield [values[column] for column in columns]


def _format_contribution(contribution: ScoreContribution) -> str:
    label = contribution.get("title") or contribution.get("item_id") or contribution["kind"].replace("_", " ")
    return f"{label} {contribution['weight']:+.2f}"
