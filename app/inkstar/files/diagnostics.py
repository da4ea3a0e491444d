"""Error codes for file reading, with their English messages.

An error is a code and its parameters, so that the dashboard can translate it and each interface can name its own
options.
"""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from inkstar.errors import FieldError, InkstarError, InvalidInputError, TooLargeError

type Interface = Literal["cli", "http"]

_QUOTING_ADVICE = 'put the whole cell in quotes, and write each quote inside it twice ("")'
_HEADER_ADVICE = "If these are not the headers, add [[header_row NUMBER]] or [[no_header]]"
_MISSING_COLUMN = "no column contains {field}: name one with [[column {field}=HEADER]]"

# `[[name value]]` stands for an import option, which `Diagnostic.format_message` spells for one interface.
MESSAGE_TEMPLATES = {
    # Options
    "invalid_option_pair": "[[{option} FIELD=VALUE]] expects a field and a value, not {value!r}",
    "unknown_field": "{kind} have no field {field!r}: choose from {fields}",
    "constant_id": "[[set id=VALUE]] would give every row the same id: name a column with [[column id=HEADER]]",
    "invalid_constant": "[[set {field}={value}]] is not a valid {field}",
    "unknown_encoding": "{encoding!r} is not a known encoding: try utf-8, gbk, big5 or utf-16",
    "unknown_timezone": "{timezone!r} is not a time zone: use a name such as Asia/Shanghai",
    "invalid_scale": "[[file_scale {value}]] is not a valid scale: write the minimum and the maximum, such as 1-10",
    "header_options_conflict": "[[header_row {row}]] and [[no_header]] cannot be combined",
    "header_row_empty": "[[header_row {row}]]: that row is empty or does not exist",
    # Files
    "unreadable_file": "the file cannot be read: {reason}",
    "empty_file": "the file is empty",
    "unknown_format": "this is not CSV, TSV, XLSX, JSON or Parquet. If it is text, add [[encoding NAME]]",
    "damaged_file": "the {format} file is damaged or truncated: export or copy it again",
    "password_protected": "the file has a password: save a copy without one",
    "archive_file_count": "the zip archive contains {count} files, not 1: extract it, or save it as .xlsx or CSV",
    "unsupported_compression": "the zip archive is not compressed with deflate: extract it first",
    "missing_extra": "reading {format} requires the extra {extra!r}: pip install 'inkstar[{extra}]'",
    "invalid_bytes": "a byte is not valid {encoding}, so the file is damaged or has another encoding. "
    "Correct the line, save the file as UTF-8, or name its encoding with [[encoding NAME]]",
    "unknown_sheet": "there is no sheet {sheet!r}, only {sheets}",
    "ambiguous_sheets": "the sheets {sheets} contain different tables: choose one with [[sheet NAME]]",
    "unclosed_quote": f"a quote opens here and is not closed properly: {_QUOTING_ADVICE}",
    "invalid_json": "this is not valid JSON ({reason}): correct it, or export the file again",
    "unsupported_export_version": "this export is not in format version {version}: upgrade Inkstar to read it",
    "export_scale_mismatch": "the export's ratings are on the scale {file_scale}, and {setting} is {scale}, which "
    "would change their meaning: import it with INKSTAR_{setting}={file_scale}",
    # Limits
    "unpacked_too_large": "the file unpacks to more than the limit of {max_gigabytes:g} GB: split it",
    "row_too_long": "the row is longer than the limit of {max_length:,} characters",
    "cell_too_long": "a cell is longer than the limit of {max_length:,} characters",
    "too_many_columns": "a file has at most {max_count} columns",
    "too_many_cells": "the workbook spans more than the limit of {max_count:,} cells: "
    "save it as CSV, or choose one sheet with [[sheet NAME]]",
    "json_value_too_large": "a JSON value is larger than the limit of {max_megabytes} MB: "
    "save the records as a plain array or as JSON Lines",
    # Columns
    "unknown_column": "[[column {field}={header}]]: there is no such column. The columns are {headers}",
    "missing_column": f"{_MISSING_COLUMN}. The columns are {{headers}}. {_HEADER_ADVICE}",
    "missing_id_column": f"{_MISSING_COLUMN}, or give every row the same with [[set {{field}}=VALUE]]. "
    f"The columns are {{headers}}. {_HEADER_ADVICE}",
    "missing_content": "no column contains text or ratings: name one with [[column text=HEADER]], or state that "
    "there is none with [[column text=]]. The columns are {headers}",
    "ambiguous_columns": "the columns {headers} could each be {field}: "
    "choose one with [[column {field}=HEADER]], or none with [[column {field}=]]",
    "duplicate_columns": "several columns are named {header!r}, and each could be {field}: rename or remove one",
    "scale_mismatch": "the file's ratings range from {minimum:g} to {maximum:g}, but RATING_SCALE is {scale}: "
    "use that scale with [[rating_scale {file_scale}]], or convert the ratings with [[file_scale {file_scale}]]",
    "duplicate_id": "column {header!r}: records of different users or items have the id {id!r}. Nothing was stored: "
    "if this column is not their id, add [[column id=]]; to keep only the last of each, add [[column id={header}]]",
    "id_conflict": "column {header!r}: the id {id!r}, of a review by {user_id!r}, already belongs to another review, "
    "by {other_user_id!r}. Nothing was stored: if this column only numbers the rows, add [[column id=]]; "
    "otherwise delete the other review, or undo its import",
    # Rows
    "bad_rows": "Bad rows: {count}. Nothing was stored: "
    "correct the file, leave a column out with [[column FIELD=]], or add [[skip_bad]]",
    "bad_rows_not_skippable": "Bad rows: {count}. Correct the file, or leave a column out with [[column FIELD=]]",
    "all_rows_bad": "Every row is bad ({count}), so nothing was stored",
    "misaligned_row": "the row has {cell_count} cells and the header {header_count}: "
    "put any cell that contains the delimiter or a line break in quotes, and omit no cell",
    "text_after_quote": f"text follows a closing quote: {_QUOTING_ADVICE}",
    "invalid_record": 'a record is a JSON object of up to {max_count} keys, such as {{"user_id": …}}',
    "unpaired_surrogate": "an escape such as \\ud83d is half of a character, as when an emoji is truncated: remove it",
    # Cells
    "missing_value": "{field} is empty: fill it in",
    "missing_user": "user_id is empty: fill it in, or make such rows anonymous with [[column user_id={header}]] "
    "and [[set user_id=anonymous]]",
    "value_too_long": "the value is longer than the limit of {max_length} characters",
    "invalid_value": "{reason}",
    "rounded_id": "{value!r} is an id that was rounded as a number, as Excel does, and its last digits are lost: "
    "export the file again with this column as text",
    "invalid_id": "{value!r} is not an id; the spreadsheet may have converted it: format this column as text",
    "formula_error": "{value} is a formula's error, not an id: correct the formula",
    "invalid_rating": "{value!r} is not a rating: write a number, such as 4 or 4.5",
    "rating_maximum_mismatch": "{value!r} is out of {maximum:g}, but the scale is {scale}: "
    "correct the rating, or state the file's scale with [[file_scale MIN-{maximum:g}]]",
    "rating_out_of_range": "{value:g} is outside {setting}, {scale}: correct the rating, or change that setting",
    "rating_on_other_scale": "{value:g} is outside RATING_SCALE, {scale}: correct the rating. If the file's scale is "
    "{file_scale}, use it with [[rating_scale {file_scale}]], or convert it with [[file_scale {file_scale}]]",
    "rating_outside_file_scale": "{value:g} is outside [[file_scale {file_scale}]]",
    "invalid_number": "{value!r} is not a number, unlike the other values of its column",
    "invalid_criteria": 'write JSON such as {{"服务": 4}}, or use [[column criteria.NAME=HEADER]]',
    "invalid_choice": "{value!r} is not one of {choices}",
    "invalid_date": "{value!r} is not a full date: write it as 2024-03-15 08:07, or with +08:00 after it",
    "date_order_mismatch": "{value!r} is not a full date in the order {order}: write it as 2024-03-15 08:07",
    "ambiguous_date": "{value!r} can be read as {dates}: add [[date_order {order}]] for the first, "
    "or [[date_order {other_order}]] for the second",
}
OPTION_PATTERN = re.compile(r"\[\[(.+?)\]\]")
MAX_LISTED_VALUES = 40
MAX_VALUE_LENGTH = 40


def truncate_value(value: object) -> str:
    """Return `value` as a string that is short enough for a message."""
    text = str(value).strip()
    return text if len(text) <= MAX_VALUE_LENGTH else text[:MAX_VALUE_LENGTH] + "…"


def _format_option(option: str, interface: Interface) -> str:
    name, _, value = option.partition(" ")
    if interface == "cli":
        return f"--{name.replace('_', '-')} {value}".rstrip()
    if name == "rating_scale":  # a setting, which a request cannot change
        return f"INKSTAR_RATING_SCALE={value} on the server"
    return f"{name}={value or 'true'}"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """A key of MESSAGE_TEMPLATES and its parameters, which are strings, numbers or lists of strings."""

    code: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def create(cls, code: str, /, **parameters: Any) -> Self:
        """Create a diagnostic. List parameters are truncated, since they can come from a file."""
        for name, value in parameters.items():
            if isinstance(value, list):
                parameters[name] = [truncate_value(entry) for entry in value[:MAX_LISTED_VALUES]]
        return cls(code, parameters)

    def format_message(self, interface: Interface = "cli") -> str:
        values = {
            name: ", ".join(map(repr, value)) if isinstance(value, list) else value
            for name, value in self.parameters.items()
        }
        # Splitting before formatting keeps a parameter's value from being parsed as an option.
        parts = [part.format_map(values) for part in OPTION_PATTERN.split(MESSAGE_TEMPLATES[self.code])]
        parts[1::2] = [_format_option(option, interface) for option in parts[1::2]]
        return "".join(parts)


@dataclass(frozen=True, slots=True)
class Location:
    """A position in a file. All numbers start at 1.

    Attributes:
        line: The text line on which the row starts; in a workbook or Parquet file, the row.
        row: The row number that a spreadsheet shows. It is lower than `line` after a cell with a line break.
        record: The record's number in JSON, where one line can contain many.
    """

    line: int
    row: int | None = None
    record: int | None = None
    sheet: str | None = None
    column: str | None = None

    def __str__(self) -> str:
        if self.sheet is not None:
            text = f"sheet {self.sheet!r}, row {self.row}"
        elif self.row not in (None, self.line):
            text = f"row {self.row} (line {self.line})"
        else:
            text = f"line {self.line}"
        if self.record is not None:
            text += f", record {self.record}"
        return text if self.column is None else f"{text}, column {self.column!r}"


@dataclass(frozen=True, slots=True)
class RowError:
    location: Location
    diagnostic: Diagnostic

    def format_message(self, interface: Interface = "cli") -> str:
        return f"{self.location}: {self.diagnostic.format_message(interface)}"


class CellError(ValueError):
    """One row is invalid. `field` names the field at fault, if there is one."""

    def __init__(self, code: str, /, **parameters: Any) -> None:
        self.diagnostic = Diagnostic.create(code, **parameters)
        self.field: str | None = None

    def with_field(self, field: str) -> Self:
        self.field = field
        return self

    def __str__(self) -> str:
        return self.diagnostic.format_message()


class FileError(InkstarError):
    """A whole file is rejected. `detail` names command-line flags until `set_interface` is called."""

    diagnostic: Diagnostic
    location: Location | None
    row_errors: list[RowError]
    report: Any = None  # the ImportReport so far, where the caller has set it

    @classmethod
    def create(
        cls, code: str, location: Location | None = None, row_errors: list[RowError] | None = None, **parameters: Any
    ) -> Self:
        # The constructor keeps the signature of InkstarError, so that the error can be pickled.
        error = cls("")
        error.diagnostic = Diagnostic.create(code, **parameters)
        error.location = location
        error.row_errors = row_errors or []
        error.set_interface("cli")
        return error

    def set_interface(self, interface: Interface) -> None:
        """Reword `detail` and `field_errors` with the option names of `interface`."""
        self.detail = self.diagnostic.format_message(interface)
        if self.location:
            self.detail = f"{self.location}: {self.detail}"
        if self.row_errors:
            self.detail = f"{self.row_errors[0].format_message(interface)}. {self.detail}"
        self.field_errors = [
            FieldError(str(error.location), error.diagnostic.format_message(interface)) for error in self.row_errors
        ]
        self.args = (self.detail,)


class InvalidFileError(FileError, InvalidInputError):
    """The file or its read options are invalid."""


class FileTooLargeError(FileError, TooLargeError):
    """The file exceeds a size limit."""
