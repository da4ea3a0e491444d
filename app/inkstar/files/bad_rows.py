"""Collection of bad rows, which are either skipped or reject the file."""

from pydantic import ValidationError

from inkstar.errors import FieldError
from inkstar.files.diagnostics import CellError, InvalidFileError, RowError
from inkstar.files.report import BadRow, BadRowHandler, ImportReport

MAX_LISTED_ERRORS = 10


def convert_validation_error(error: ValidationError) -> CellError:
    """Return the first of pydantic's errors as a CellError."""
    detail = error.errors(include_url=False, include_input=False)[0]
    field = ".".join(map(str, detail["loc"][:2]))
    if detail["type"] == "missing":
        cell_error = CellError("missing_value", field=field)
    elif detail["type"] == "string_too_long":
        cell_error = CellError("value_too_long", max_length=detail["ctx"]["max_length"])
    else:
        cell_error = CellError("invalid_value", reason=detail["msg"].removeprefix("Value error, "))
    cell_error.field = field
    return cell_error


def get_first_field_error(error: ValidationError) -> FieldError:
    cell_error = convert_validation_error(error)
    return FieldError(cell_error.field or "", str(cell_error))


class BadRowCollector:
    """Passes bad rows to `skip`. Without `skip`, it collects the first MAX_LISTED_ERRORS and rejects the file.

    Args:
        can_skip: Whether the caller has a skip_bad option, which the error message then offers.
    """

    def __init__(self, report: ImportReport, skip: BadRowHandler | None, *, can_skip: bool) -> None:
        self._report = report
        self._skip = skip
        self._code = "bad_rows" if can_skip else "bad_rows_not_skippable"
        self._errors: list[RowError] = []

    def add(self, bad_row: BadRow) -> None:
        self._report.bad_rows += 1
        if len(self._errors) < MAX_LISTED_ERRORS:
            self._errors.append(bad_row.error)
        if self._skip:
            self._skip(bad_row)
        elif len(self._errors) == MAX_LISTED_ERRORS:
            raise InvalidFileError.create(self._code, row_errors=self._errors, count=f"{MAX_LISTED_ERRORS}+")

    def raise_if_rejected(self) -> None:
        """Reject the file if it has a bad row that is not skipped, or only bad rows. Call it after the last row."""
        if self._errors and not (self._skip and self._report.rows):
            code = "all_rows_bad" if self._skip else self._code
            raise InvalidFileError.create(code, row_errors=self._errors, count=str(self._report.bad_rows))
