"""Flags that commands share. This module imports no large library, so that `--help` is fast."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any

import typer

from inkstar.files.options import DateOrder

# Keys have no flag: other users of a machine can read a command line.
SETTING_FLAGS = {
    "database_url": ("URL", "sqlite:///FILE or postgresql://…  (default sqlite:///inkstar.db)"),
    "preset": ("NAME", "default, or paper for the papers' algorithms"),
    "ratings": ("SOURCE", "The ratings that the recommender uses: auto, virtual, real or both"),
    "rating_scale": ("LOW-HIGH", "The scale of overall stars  (default 1-5)"),
    "criteria_scale": ("LOW-HIGH", "The scale of stars per criterion  (default 1-5)"),
    "criteria_sets": ("NAMES", "Built-in criteria to turn on, such as restaurants-zh,hotels-en"),
    "lexicon": ("DIRECTORY", "A directory with positive.txt and negative.txt"),
    "timezone": ("ZONE", "For times without an offset, such as Asia/Shanghai  (default UTC)"),
    "auto_rebuild": ("BOOL", "Whether the worker rebuilds by itself after changes  (default true)"),
    "rebuild_interval": ("SECONDS", "The minimum interval between automatic rebuilds"),
    "dask_scheduler": ("ADDRESS", "Distribute rebuilds over a Dask cluster"),
}
WORKER_SETTINGS = ("auto_rebuild", "rebuild_interval", "dask_scheduler")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="FIELD=HEADER", help="Name a field's column, also as criteria.NAME=HEADER. FIELD= drops it."
    ),
]
ConstantOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Give every row a value, such as item_id=m7.")
]
EncodingOption = Annotated[str | None, typer.Option(metavar="NAME", help="Such as gbk or big5. By default, detected.")]
SheetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet to read.")]
NoHeaderFlag = Annotated[bool, typer.Option("--no-header", help="The file has no header; its columns are 1, 2, 3…")]
HeaderRow = Annotated[
    int | None, typer.Option(metavar="NUMBER", min=1, max=10_000, help="The header's row, as a spreadsheet numbers it.")
]
FileScaleOption = Annotated[
    str | None, typer.Option(metavar="MIN-MAX", help="Convert the file's ratings from this scale, such as 1-10.")
]
ExactUserIdsFlag = Annotated[
    bool, typer.Option("--exact-user-ids", help="Treat placeholders such as 0 and NULL as ordinary users.")
]
DateOrderOption = Annotated[DateOrder | None, typer.Option(help="How to read dates such as 03/04/2024.")]


def add_setting_flags(command: Callable[..., None], *, runs_worker: bool = False) -> Callable[..., None]:
    """Give a command a flag per setting. Each sets its INKSTAR_* variable, which child processes inherit."""
    names = [name for name in SETTING_FLAGS if runs_worker or name not in WORKER_SETTINGS]

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        for name in names:
            if (value := arguments.pop(name)) is not None:
                os.environ[f"INKSTAR_{name.upper()}"] = value
        command(**arguments)

    signature = inspect.signature(command)
    flags = [_build_flag_parameter(name, *SETTING_FLAGS[name]) for name in names]
    run_command.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *flags])  # type: ignore[attr-defined]
    run_command.__annotations__ = command.__annotations__ | {flag.name: flag.annotation for flag in flags}
    return run_command


def _build_flag_parameter(name: str, metavar: str, description: str) -> inspect.Parameter:
    option = typer.Option(metavar=metavar, help=description, rich_help_panel="Settings (also INKSTAR_* or .env)")
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
    )
