"""The interface that every format implements: rows of cells under headers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from inkstar.files.diagnostics import Diagnostic, FileTooLargeError, Location, RowError
from inkstar.files.report import BadRow, BadRowHandler, FileFormat

type Row = tuple[Any, tuple[str, ...], list[Any]]  # a position for `get_location`, the headers, the cells
MAX_COLUMNS = 2_000


class TableReader(ABC):
    """A file as a table.

    Attributes:
        headers: In JSON, the keys of the first records.
        is_typed: Whether cells have types, as in JSON, so that a string is exact.
        is_padded: Whether spaces around cells are layout, as they are around the headers.
    """

    format: FileFormat
    headers: tuple[str, ...]
    is_typed = False
    is_padded = False
    encoding: str | None = None
    delimiter: str | None = None
    ignored_sheets: Sequence[str] = ()

    @abstractmethod
    def iter_rows(self, on_bad_row: BadRowHandler) -> Iterator[Row]:
        """Yield the rows that are not blank. Each call starts at the first row, and calls can overlap."""

    @abstractmethod
    def get_location(self, position: Any) -> Location:
        """Return the location of the row that `iter_rows` yielded with `position`."""

    def close(self) -> None:  # noqa: B027
        """Release the files that the reader keeps open."""


def build_unparsed_row(location: Location, diagnostic: Diagnostic, text: str) -> BadRow:
    """Return the BadRow for `text` that could not be split into cells."""
    return BadRow(RowError(location, diagnostic), (), [text])


def validate_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise FileTooLargeError.create("too_many_columns", max_count=MAX_COLUMNS)
