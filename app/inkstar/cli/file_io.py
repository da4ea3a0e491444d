"""Input and output files of the commands: pipes, atomic replacement, and protection of the database."""

import gzip
import io
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, NoReturn, cast

from inkstar.api.key_file import KEY_FILE_NAME
from inkstar.errors import InvalidInputError, TooLargeError

KEPT_HINT = " as stored or deleted (--overwrite replaces them, and restores deleted reviews and erased users)"
SQLITE_HEADER = b"SQLite format 3\0"
# A database, SQLite's side files, and Inkstar's own.
DATABASE_SUFFIXES = ("", "-wal", "-shm", "-journal", "-lock", "-queue")


@contextmanager
def prefix_errors_with_file(file: Path) -> Iterator[None]:
    try:
        yield
    except (InvalidInputError, TooLargeError) as error:
        other_errors = "".join(f"\n  {location}: {message}" for location, message in error.field_errors[1:])
        raise type(error)(f"{file}: {error.detail}{other_errors}") from None


@contextmanager
def use_scratch_directory() -> Iterator[Path]:
    """Keep this process's temporary files in a directory that is removed even after SIGKILL."""
    from inkstar.parallel.scratch import create_scratch_directory, redirect_temporary_files

    with create_scratch_directory() as directory, redirect_temporary_files(directory):
        yield directory


@contextmanager
def open_input_path(file: Path) -> Iterator[Path]:
    """Yield a path that a subprocess can read more than once. A pipe or a file descriptor is copied first."""
    is_descriptor = str(file).startswith(("/dev/fd/", "/dev/stdin", "/proc/self/fd/"))
    if str(file) != "-" and not (is_descriptor or file.is_fifo() or file.is_char_device()):
        yield file
        return
    with use_scratch_directory() as directory:
        path = directory / "piped"
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as pipe, path.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield path


def infer_output_format(output: Path) -> Literal["jsonl", "csv", "xlsx"] | None:
    """Return None for a name without a suffix. An unknown suffix is rejected: it may be `.xls` or `.db`."""
    match Path(output.name.lower().removesuffix(".gz")).suffix:
        case "":
            return None
        case ".jsonl" | ".ndjson" | ".json":
            return "jsonl"
        case ".csv":
            return "csv"
        case ".xlsx":
            return "xlsx"
    raise InvalidInputError(f"{output.name} must end in .jsonl, .csv or .xlsx")


def validate_output_path(output: Path) -> None:
    """Reject any SQLite database and its side files. The content identifies a database, so every spelling matches."""
    target = output.resolve()
    if target.name.lower() == KEY_FILE_NAME:
        raise InvalidInputError(f"{output} is the name of the API key file: choose another output path")
    for suffix in DATABASE_SUFFIXES:
        if not target.name.lower().endswith(suffix):
            continue
        database = target.parent / target.name[: len(target.name) - len(suffix)]
        if database.is_file():
            with database.open("rb") as file:
                if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
                    raise InvalidInputError(f"{output} belongs to the database {database}: choose another output path")


class _UnseekableGzipFile(gzip.GzipFile):
    """GzipFile accepts a forward seek, from which `zipfile` wrongly concludes that it can seek backward."""

    def seek(self, offset: int, whence: int = 0) -> NoReturn:
        raise io.UnsupportedOperation("seek")

    def tell(self) -> NoReturn:
        raise io.UnsupportedOperation("tell")


@contextmanager
def open_output_file(output: Path | None) -> Iterator[IO[bytes]]:
    """Yield standard output, or an owner-only file that is renamed to `output` once complete. `.gz` compresses it."""
    from inkstar.parallel.scratch import create_scratch_directory

    with use_scratch_directory():
        if output is None or str(output) == "-":
            yield sys.stdout.buffer
            return
        if output.exists() and not output.is_file():
            with output.open("wb") as device:
                yield device
            return
        target = output.resolve()
        if not target.parent.is_dir():
            raise InvalidInputError(f"the directory {output.parent} does not exist")
        validate_output_path(output)
        with create_scratch_directory(target.parent) as directory:
            partial_path = directory / target.name
            partial_path.touch(0o600)
            is_compressed = output.suffix.lower() == ".gz"
            with _UnseekableGzipFile(partial_path, "wb", 4) if is_compressed else partial_path.open("wb") as file:
                yield cast(IO[bytes], file)
            partial_path.replace(target)


def run_reader[Result](function: Callable[[], Result], paths: list[Path]) -> Result:
    """Run `function` in a subprocess. Native code aborts at the memory limit for `paths`, which a parent can report."""
    from inkstar.parallel.subprocesses import run_in_subprocess
    from inkstar.service.read_limits import translate_memory_error

    with use_scratch_directory() as directory, translate_memory_error(paths):
        try:
            return run_in_subprocess(function, directory)
        finally:
            _restore_cursor()


def _restore_cursor() -> None:
    """The progress bar of a killed subprocess leaves the terminal's cursor hidden."""
    if sys.stderr.isatty():
        from rich.console import Console

        Console(stderr=True).show_cursor()
