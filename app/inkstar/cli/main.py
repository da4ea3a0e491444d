"""The `inkstar` command. Commands import what they need when they run, so that it starts quickly."""

import io
import signal
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from inkstar.cli import evaluate, files, models, operations, recommend
from inkstar.cli.options import add_setting_flags
from inkstar.cli.output import print_status
from inkstar.errors import InkstarError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

REBUILDING_COMMANDS = (operations.serve, operations.worker, operations.rebuild)
COMMANDS: tuple[Callable[..., None], ...] = (
    *REBUILDING_COMMANDS,
    files.import_,
    files.export,
    files.analyze,
    recommend.recommend,
    evaluate.evaluate,
    models.models,
    operations.migrate,
    operations.backup,
)
app.command()(operations.demo)
for command in COMMANDS:
    app.command(command.__name__.rstrip("_"))(add_setting_flags(command, runs_worker=command in REBUILDING_COMMANDS))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"inkstar {version('inkstar')}")
        raise typer.Exit


def _exit_on_signal(signal_number: int, _frame: object) -> NoReturn:
    """Raise SystemExit, so that context managers remove partial files and stop child processes."""
    # A repeated signal (`timeout` sends two) must not interrupt the cleanup. Child processes would inherit SIG_IGN.
    signal.signal(signal_number, lambda *_: None)
    sys.exit(128 + signal_number)


@app.callback()
def configure_process(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Recommendations from what people write. Try `inkstar demo`, or `inkstar import FILE` and `inkstar serve`."""
    if context.invoked_subcommand not in ("serve", "worker"):  # these two install their own handlers
        signal.signal(signal.SIGTERM, _exit_on_signal)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that cannot show Chinese must not fail the command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except InkstarError as error:
        print_status(f"inkstar: {error.detail}")
        sys.exit(1)
    except ValueError as error:
        from pydantic import ValidationError

        if not isinstance(error, ValidationError):
            raise
        print_status("inkstar: " + "; ".join(f"{detail['loc'][0]}: {detail['msg']}" for detail in error.errors()))
        sys.exit(1)
    except OSError as error:
        print_status(f"inkstar: {error.filename}: {error.strerror}" if error.filename else f"inkstar: {error}")
        sys.exit(1)
