"""Parameters and responses of imports and exports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

from fastapi.exceptions import RequestValidationError
from pydantic import ConfigDict, Field, ValidationError, model_validator

from inkstar import limits
from inkstar.data.records import Name, Record
from inkstar.files.diagnostics import MESSAGE_TEMPLATES
from inkstar.files.options import DateOrder, ReadOptions, RecordKind, parse_pairs
from inkstar.files.report import FileKind, ImportReport
from inkstar.schemas.common import QueryParams
from inkstar.schemas.reviews import ReviewFilter
from inkstar.store.imports import ImportStatus

ExportFormat = Literal["jsonl", "csv", "xlsx"]
ErrorCode = Annotated[str, Field(description="The kind of error", json_schema_extra={"enum": [*MESSAGE_TEMPLATES]})]
ErrorParameters = Annotated[dict[str, Any], Field(description="The values that the message of `code` names")]
MAX_HEADER_ROW = 10_000


class ImportParams(Record):
    """The options of an import. `inkstar import` has the same as flags."""

    kind: RecordKind | None = Field(None, description="What the file contains. By default, inferred from the columns")
    column: list[str] = Field(
        [], description="FIELD=HEADER, criteria.NAME=HEADER or attributes.NAME=HEADER; FIELD= leaves a field out"
    )
    set: list[str] = Field([], description="FIELD=VALUE, for every row")
    encoding: str | None = Field(None, description="Such as gbk or big5. By default, detected")
    sheet: str | None = Field(None, description="The workbook's sheet to read")
    no_header: bool = Field(False, description="The file has no header; its columns are named 1, 2, 3…")
    header_row: int | None = Field(
        None, ge=1, le=MAX_HEADER_ROW, description="The header's row number, as a spreadsheet shows it"
    )
    date_order: DateOrder | None = Field(None, description="The order of dates such as 03/04/2024")
    timezone: str | None = Field(None, description="For times without an offset, instead of TIMEZONE")
    file_scale: str | None = Field(
        None, description="The scale of the file's ratings, such as 1-10. They are converted to RATING_SCALE"
    )
    exact_user_ids: bool = Field(False, description="Treat placeholders such as 0 and NULL as ordinary users")
    dry_run: bool = Field(False, description="Validate the file and report what would be stored; store nothing")
    skip_bad: bool = Field(False, description="Store the valid rows, and list the others")
    overwrite: bool = Field(False, description="Replace the stored records that differ from the file's")
    file_name: Name | None = Field(None, description="For the history of imports. By default, that of a form's file")

    def to_read_options(self) -> ReadOptions:
        return ReadOptions(
            kind=self.kind,
            columns=parse_pairs(self.column, "column"),
            constants=parse_pairs(self.set, "set"),
            encoding=self.encoding,
            sheet=self.sheet,
            header=not self.no_header,
            header_row=self.header_row,
            date_order=self.date_order,
            timezone=self.timezone,
            file_scale=self.file_scale,
            exact_user_ids=self.exact_user_ids,
        )

    def merge_form_fields(self, fields: list[tuple[str, str]]) -> ImportParams:
        merged = self.model_dump()
        for name, value in fields:
            merged[name] = [*merged[name], value] if name in ("column", "set") else value
        try:
            return self.model_validate(merged)
        except ValidationError as error:
            details = [{**detail, "loc": ("body", *detail["loc"])} for detail in error.errors()]
            raise RequestValidationError(details) from None


class FileLocation(TypedDict):
    """A position in a file. All numbers start at 1."""

    line: Annotated[int, Field(description="The text line on which the row starts; in a workbook, the row")]
    row: Annotated[int | None, Field(description="The row number that a spreadsheet shows; null in JSON")]
    record: Annotated[int | None, Field(description="The record's number, in a JSON array or envelope")]
    sheet: Annotated[str | None, Field(description="The sheet, in a workbook")]
    column: Annotated[str | None, Field(description="The column's header, if one cell is invalid")]


class RowErrorFields(TypedDict):
    location: Annotated[FileLocation, Field(description="Where the row is")]
    message: Annotated[str, Field(description="The cause and its remedy, in English")]
    code: ErrorCode
    parameters: ErrorParameters


class SkippedRow(RowErrorFields):
    line: Annotated[int, Field(description="The same as `location.line`")]
    place: Annotated[str, Field(description="`location` as English text")]
    cells: Annotated[list[str], Field(description="The row's first cells, truncated")]


class ImportCounts(TypedDict):
    """What became of the records of one type."""

    created: Annotated[int, Field(description="Records that are new")]
    replaced: Annotated[int, Field(description="Records that changed a stored one")]
    unchanged: Annotated[int, Field(description="Records that equal the stored one")]
    kept: Annotated[
        int, Field(description="Records that differ from the stored one, or were deleted; `overwrite` stores them")
    ]


@dataclass
class ImportResponse:
    """The result of an import or of a dry run."""

    reading: Annotated[ImportReport, Field(description="How the file was read")]
    dry_run: Annotated[bool, Field(description="Whether this was a dry run")]
    repeated_ids: Annotated[int, Field(description="The number of reviews that a later row with their id replaced")]
    stored: Annotated[dict[str, ImportCounts], Field(description="The counts by record type; empty after a dry run")]
    skipped: Annotated[list[SkippedRow], Field(description="The first bad rows; `reading.bad_rows` counts them all")]
    preview: Annotated[dict[str, ImportCounts] | None, Field(description="After a dry run, what `stored` would be")]
    import_id: Annotated[
        int | None, Field(description="The id for `DELETE /imports/{import_id}`; null after a dry run")
    ]


class RowProblem(RowErrorFields):
    field: Annotated[str, Field(description="`location` as English text")]


class ImportProblem(TypedDict):
    """The problem document of a rejected file."""

    type: Annotated[str, Field(description="Always about:blank")]
    title: Annotated[str, Field(description="The HTTP status phrase")]
    status: Annotated[int, Field(description="The HTTP status code")]
    detail: Annotated[str, Field(description="The cause and its remedy, in English")]
    code: ErrorCode
    parameters: ErrorParameters
    location: Annotated[FileLocation | None, Field(description="Where the error is, unless `errors` says so")]
    errors: NotRequired[Annotated[list[RowProblem], Field(description="The first bad rows")]]
    reading: Annotated[ImportReport | None, Field(description="How the file was read, up to the error")]


class ImportSummary(TypedDict):
    """A past import."""

    id: Annotated[int, Field(description="The import's id")]
    file_name: Annotated[str | None, Field(description="The file's name, if it was given")]
    kind: Annotated[FileKind, Field(description="What the file contained")]
    status: Annotated[ImportStatus, Field(description="`incomplete` is an import that is running or was interrupted")]
    created_at: Annotated[datetime, Field(description="When storing began")]
    undone_at: Annotated[datetime | None, Field(description="When the import was undone")]
    rows: Annotated[int, Field(description="The number of valid rows")]
    bad_rows: Annotated[int, Field(description="The number of skipped rows")]
    stored: Annotated[dict[str, ImportCounts], Field(description="The counts by record type")]


class ImportListParams(QueryParams):
    limit: int = Field(50, ge=1, le=limits.MAX_LIST_ITEMS, description="The maximum number of imports")
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = Field(
        None, description="The `next_cursor` of the previous page"
    )


class ImportListResponse(TypedDict):
    imports: Annotated[list[ImportSummary], Field(description="The imports, newest first")]
    next_cursor: Annotated[str | None, Field(description="The `cursor` of the next page; null on the last")]


class UndoImportResponse(TypedDict):
    deleted: Annotated[dict[str, int], Field(description="The number of deleted records, by record type")]


class ExportParams(ReviewFilter):
    format: ExportFormat = Field("jsonl", description="`jsonl` contains everything; the others add sentiment")
    per: Literal["review", "item"] = Field("review", description="What a row of CSV or XLSX is")

    model_config = ConfigDict(extra="forbid")

    @property
    def is_filtered(self) -> bool:
        return any(getattr(self, name) not in (None, "", []) for name in ReviewFilter.model_fields)

    @property
    def file_name(self) -> str:
        return "inkstar.jsonl" if self.format == "jsonl" else f"inkstar-{self.per}s.{self.format}"

    @model_validator(mode="after")
    def _validate_format(self) -> Self:
        if self.format == "jsonl" and (self.is_filtered or self.per == "item"):
            raise ValueError("JSON Lines always contains everything: for filters or a row per item, choose csv or xlsx")
        return self
