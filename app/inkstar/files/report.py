"""The report of how a file was read, and the rows that were rejected."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, with_config

from inkstar.files.diagnostics import RowError
from inkstar.files.options import DateOrder, RecordKind

FileFormat = Literal["csv", "tsv", "xlsx", "xls", "json", "jsonl", "parquet"]
FileKind = Literal[RecordKind, "export"]


class BadRow(NamedTuple):
    error: RowError
    headers: tuple[str, ...]  # empty for a line that could not be split; its only cell is then the line
    cells: list[Any]


type BadRowHandler = Callable[[BadRow], None]


def ignore_bad_row(bad_row: BadRow) -> None:
    """A BadRowHandler for a preliminary pass; the main pass reports the same rows."""


@with_config(ConfigDict(json_schema_serialization_defaults_required=True))
@dataclass(slots=True)
class ImportReport:
    """How a file was read. It is filled in during the read, so a rejected file still reports its columns."""

    format: Annotated[FileFormat | None, Field(description="The format, detected from the content")] = None
    encoding: Annotated[str | None, Field(description="The encoding of a text file")] = None
    delimiter: Annotated[str | None, Field(description="The delimiter of a table with several columns")] = None
    kind: Annotated[FileKind | None, Field(description="What the file contains")] = None
    headers: Annotated[list[str], Field(description="The headers; in JSON, the keys of the first records")] = field(
        default_factory=list
    )
    columns: Annotated[dict[str, str], Field(description="The header of each mapped field")] = field(
        default_factory=dict
    )
    inferred_fields: Annotated[
        list[str], Field(description="The fields that were mapped by their values, not by a known header")
    ] = field(default_factory=list)
    ignored_columns: Annotated[list[str], Field(description="The headers that no field uses")] = field(
        default_factory=list
    )
    ignored_sheets: Annotated[list[str], Field(description="The visible sheets that were not read")] = field(
        default_factory=list
    )
    assumed_timezone: Annotated[str | None, Field(description="The zone applied to times without an offset")] = None
    date_order: Annotated[DateOrder | None, Field(description="The order applied to dates such as 03/04/2024")] = None
    first_rows: Annotated[list[dict[str, str]], Field(description="The first rows, as they are in the file")] = field(
        default_factory=list
    )
    sample: Annotated[list[dict[str, Any]], Field(description="The first records, as they would be stored")] = field(
        default_factory=list
    )
    rows: Annotated[int, Field(description="The number of valid rows")] = 0
    bad_rows: Annotated[int, Field(description="The number of invalid rows")] = 0
    anonymous_rows: Annotated[int, Field(description="The number of rows whose user is a placeholder")] = 0
