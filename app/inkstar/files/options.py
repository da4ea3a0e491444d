"""The options with which a file is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo

from inkstar.data.scale import Scale
from inkstar.files.diagnostics import InvalidFileError

RecordKind = Literal["reviews", "items", "events"]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Overrides of what the reader detects.

    Attributes:
        columns: Maps a field to its header. An empty header leaves the field out.
        constants: Maps a field to the value that every row gets.
        header: Whether the file has a header row. Without one, the columns are named 1, 2, 3…
        timezone: The zone of times without an offset, instead of TIMEZONE.
        header_row: The header's row number as a spreadsheet shows it, starting at 1.
        file_scale: The scale of the file's ratings, such as "1-10". They are converted to RATING_SCALE.
        exact_user_ids: Whether placeholders such as 0 and NULL are ordinary users.
        whole_lines: Whether a line of text is one cell, whatever delimiters it contains.
    """

    kind: RecordKind | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    sheet: str | None = None
    header: bool = True
    date_order: DateOrder | None = None
    timezone: str | None = None
    header_row: int | None = None
    file_scale: str | None = None
    exact_user_ids: bool = False
    whole_lines: bool = False

    def __post_init__(self) -> None:
        if self.header_row is not None and not self.header:
            raise InvalidFileError.create("header_options_conflict", row=self.header_row)

    def parse_timezone(self) -> ZoneInfo | None:
        try:
            return ZoneInfo(self.timezone) if self.timezone else None
        except KeyError, ValueError, OSError:
            raise InvalidFileError.create("unknown_timezone", timezone=self.timezone) from None

    def parse_file_scale(self) -> Scale | None:
        try:
            return Scale.parse(self.file_scale) if self.file_scale else None
        except ValueError:
            raise InvalidFileError.create("invalid_scale", value=self.file_scale) from None


def parse_pairs(pairs: Iterable[str], option: str) -> dict[str, str]:
    """Parse the `FIELD=VALUE` values of the repeatable option named `option`."""
    parsed = {}
    for pair in pairs:
        name, separator, value = pair.partition("=")
        if not separator:
            raise InvalidFileError.create("invalid_option_pair", option=option.removeprefix("--"), value=pair)
        parsed[name.strip()] = value.strip()
    return parsed
