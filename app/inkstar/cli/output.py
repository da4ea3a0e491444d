"""Results go to standard output and progress to standard error. Control characters are escaped in both."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
ProgressCallback = Callable[[str, float | None], None]


def escape_control_characters(text: str) -> str:
    """Escape the control characters, which could inject terminal commands from a review."""
    return CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def print_status(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr)


def print_json(result: object) -> None:
    import orjson

    options = orjson.OPT_INDENT_2 | orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    sys.stdout.buffer.write(orjson.dumps(result, option=options))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", note: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(escape_control_characters, columns), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else escape_control_characters(str(cell)) for cell in row))
    # In a pipe nothing is wrapped or cut.
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000)
    if title:
        console.print(escape_control_characters(title), style="bold")
    console.print(table)
    if note:
        console.print(escape_control_characters(note), style="dim")


@contextmanager
def open_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that takes a stage name and the completed fraction, or None. It prints only to a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, fraction: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)

        def report_progress(stage: str, fraction: float | None) -> None:
            progress.update(
                task,
                description=escape_control_characters(stage),
                completed=fraction,
                total=None if fraction is None else 1,
            )

        yield report_progress
