"""Errors that a user can act on. The API turns them into problem documents, the command line into one message."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

MAX_FIELD_LENGTH = 300


class FieldError(NamedTuple):
    field: str
    message: str

    @classmethod
    def from_location(cls, path: Sequence[str | int], message: str) -> Self:
        """Build from the `loc` and `msg` of a pydantic error."""
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
        return cls(field[:MAX_FIELD_LENGTH], message.removeprefix("Value error, "))


class InkstarError(Exception):
    status: ClassVar[int] = 500

    def __init__(self, detail: str, field_errors: Sequence[FieldError] = ()) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field_errors = field_errors


class UnauthorizedError(InkstarError):
    """The key is missing or wrong."""

    status = 401


class ForbiddenError(InkstarError):
    """The caller may not use this route."""

    status = 403


class NotFoundError(InkstarError):
    """No record has this id."""

    status = 404

    @classmethod
    def from_id(cls, kind: str, record_id: str) -> Self:
        return cls(f"no {kind} has the id {record_id!r}")


class TooLargeError(InkstarError):
    """The input exceeds a size limit."""

    status = 413


class MediaTypeError(InkstarError):
    """The body has the wrong content type."""

    status = 415


class InvalidInputError(InkstarError):
    """The input is invalid, and nothing was stored."""

    status = 422

    @classmethod
    def from_field_errors(cls, field_errors: Sequence[FieldError]) -> Self:
        suffix = f" (and {len(field_errors) - 1} more)" if field_errors[1:] else ""
        return cls(f"{field_errors[0].field}: {field_errors[0].message}{suffix}", field_errors)


class UnavailableError(InkstarError):
    """The database is temporarily unavailable; retry."""

    status = 503


class SetupError(InkstarError):
    """The settings, the installation and the database are incompatible."""
