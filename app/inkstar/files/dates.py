"""Parsing of dates and times. An ambiguous date is resolved by the other dates in its file, or rejected."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, get_args
from zoneinfo import ZoneInfo

from dateutil import parser

from inkstar.data.records import EPOCH
from inkstar.files.diagnostics import CellError, truncate_value
from inkstar.files.options import DateOrder
from inkstar.files.values import BLANK_VALUES, MAX_PARSED_LENGTH, format_cell

DATE_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
SHORT_DATE_PATTERN = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?!\d)")
YEAR_FIRST_DATE_PATTERN = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?!\d) ?[日号]?")
TIME_OF_DAY_PATTERN = re.compile(
    r"[ ,tT]*(?:(?:星期|周). ?)?(?P<prefix>上午|凌晨|早上|中午|下午|晚上)? ?"
    r"(?P<hour>\d\d?)[:时時点](?P<minute>\d\d?)(?:[:分](?:(?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?秒?)?)?"
    r" ?(?P<suffix>[aApP][mM]|上午|下午)?"
)
_OFFSET = r"(?P<sign>[-+]) ?(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
# dateutil follows POSIX, in which GMT+8 is west of Greenwich, so these offsets are parsed here.
NAMED_OFFSET_PATTERN = re.compile(rf" ?\(?(?:UTC|GMT) ?{_OFFSET}\)?(?: \(.*\)$)?")
TRAILING_OFFSET_PATTERN = re.compile(
    rf"(?<=:\d\d)(?P<time_suffix>(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:{_OFFSET}|UTC|GMT|Z)(?: \(.*\))?$"
)
HEADER_TIMEZONE_PATTERN = re.compile(
    rf"(?i)(?<![a-z])(?:UTC|GMT)(?: ?{_OFFSET})?(?![a-z])|(?-i:(?<=[a-z])(?:U[Tt][Cc]|G[Mm][Tt])$)"
)
# Web pages put a label before the time of a review, and the time of its last edit after it.
LABEL_PATTERN = re.compile(
    r"(?i)^(?:(?:reviewed|posted|published|written)(?: in .+?(?= on ))?(?: on|:)? |[发發][表布佈][于於]:? ?)"
    r"|(?<=\S) ?\(?(?:更新[于於]|编辑于|編輯於|edited|updated).*$"
)
NUMBER_PATTERN = re.compile(r"\d+(?:[.,]\d+)?")
EXCEL_EPOCH = datetime.fromisoformat("1899-12-30")
SECONDS_PER_DAY = 86_400
# A text that parses to the same time with both defaults contains the whole date.
PARSER_DEFAULTS = datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-02")


def parse_numeric_time(number: float) -> datetime:
    """Parse an Excel serial day, digits such as 20240315, or Unix time in seconds down to nanoseconds."""
    if 20_000 <= number < 80_000:
        return EXCEL_EPOCH + timedelta(seconds=round(number * SECONDS_PER_DAY))
    if any(19 * unit <= number < 22 * unit for unit in (10**6, 10**10, 10**12)):  # 20240315, then 0807 or 080700
        digits = format_cell(number)
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
    for units_per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / units_per_second < 10**10:
            return EPOCH + timedelta(microseconds=round(number * 10**6) // units_per_second)
    raise ValueError(f"{number} is not a time")


def parse_header_timezone(header: str) -> tzinfo | None:
    """Return the time zone that a header such as `date_gmt` or `Time (UTC+8)` states."""
    if "北京时间" in header:
        return ZoneInfo("Asia/Shanghai")
    match = HEADER_TIMEZONE_PATTERN.search(header[:MAX_PARSED_LENGTH])
    return _build_timezone(match) if match and int(match["hours"] or 0) < 15 else None


def join_date_and_time(date_cell: Any, time_cell: Any) -> Any:
    """Combine the cells of a date column and a time column."""
    if isinstance(time_cell, float) and 0 <= time_cell < 1:
        time_cell = timedelta(seconds=round(time_cell * SECONDS_PER_DAY))
    time_text = _normalize_text(format_cell(time_cell))
    if time_text.lower() in BLANK_VALUES:
        return date_cell
    if not TIME_OF_DAY_PATTERN.match(time_text):
        return time_cell
    return f"{format_cell(date_cell).strip().removesuffix(' 00:00:00')} {time_text}"


def _normalize_text(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell[:MAX_PARSED_LENGTH]).split())


def _build_timezone(match: re.Match[str]) -> timezone:
    offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    if not offset:
        return UTC
    return timezone(-offset if match["sign"] == "-" else offset)


def _resolve_timezone(name: str | None, offset_seconds: int | None) -> timezone | None:
    if name and offset_seconds is None:
        raise ValueError(f"the time zone name {name} is ambiguous")  # CST is both China's and Chicago's
    return None if offset_seconds is None else timezone(timedelta(seconds=offset_seconds))


def _get_dates_by_order(match: re.Match[str], orders: Iterable[DateOrder]) -> dict[DateOrder, date]:
    """Return the date of a SHORT_DATE_PATTERN match under each of `orders` in which it is valid."""
    dates = {}
    for order in orders:
        parts = dict(zip(order, match.group(1, 3, 4), strict=True))
        year = int(parts["y"])
        if len(parts["y"]) == 1:
            continue
        if len(parts["y"]) == 2:
            year += 2000 if year < 70 else 1900
        with suppress(ValueError):
            dates[order] = date(year, int(parts["m"]), int(parts["d"]))
    return dates


def _parse_time_of_day(text: str) -> time:
    if not text.strip():
        return time()
    match = TIME_OF_DAY_PATTERN.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a time of day")
    hour = int(match["hour"])
    day_period = (match["prefix"] or match["suffix"] or "").lower()
    if day_period == "晚上" and hour == 12:
        raise ValueError("晚上12点 can be the midnight at either end of the day")
    if day_period == "中午":
        hour += 12 if hour < 3 else 0
    elif day_period and hour <= 12:
        hour = hour % 12 + (12 if day_period in ("pm", "下午", "晚上") else 0)
    microsecond = int((match["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(match["minute"]), int(match["second"] or 0), microsecond)


class TimeParser:
    """Parses the times of one file.

    Args:
        order: The order of day, month and year in a date such as 03/04/2024, or None to infer it.
        iter_all_cells: Iterates over all the file's time cells. It is called at most once, to infer the order.
    """

    def __init__(self, order: DateOrder | None, iter_all_cells: Callable[[], Iterable[Any]]) -> None:
        self._possible_orders: tuple[DateOrder, ...] | None = (order,) if order else None
        self._iter_all_cells = iter_all_cells
        self.applied_order: DateOrder | None = None

    def parse(self, cell: Any) -> datetime | None:
        # Fast path for ISO 8601.
        if type(cell) is str and cell[4:5] == "-" == cell[7:8] and cell[10:11] in " T":
            try:
                return datetime.fromisoformat(cell)
            except ValueError:
                pass
        try:
            return self._parse_any_format(cell)
        except CellError:
            raise
        except ValueError, OverflowError:
            value = truncate_value(cell)
            if self.applied_order and SHORT_DATE_PATTERN.match(value):
                raise CellError("date_order_mismatch", value=value, order=self.applied_order) from None
            raise CellError("invalid_date", value=value) from None

    def _parse_any_format(self, cell: Any) -> datetime | None:
        if cell is None or isinstance(cell, datetime):
            return cell
        if type(cell) in (int, float):
            return parse_numeric_time(cell)
        text = _normalize_text(str(cell))
        if text.lower() in BLANK_VALUES:
            return None
        if NUMBER_PATTERN.fullmatch(text):
            return parse_numeric_time(int(text) if text.isdigit() else float(text.replace(",", ".")))
        try:
            return self._parse_text(text)
        except CellError:
            raise
        except ValueError:
            return self._parse_text(LABEL_PATTERN.sub("", text))

    def _parse_text(self, text: str) -> datetime:
        if ("GMT" in text or "UTC" in text) and (match := NAMED_OFFSET_PATTERN.search(text)):
            local_text = text[: match.start()] + text[match.end() :]
        elif match := TRAILING_OFFSET_PATTERN.search(text):
            local_text = text[: match.start()] + match["time_suffix"]
        else:
            return self._parse_local_time(text)
        return self._parse_local_time(local_text).replace(tzinfo=_build_timezone(match))

    def _parse_local_time(self, text: str) -> datetime:
        if match := YEAR_FIRST_DATE_PATTERN.match(text):
            return datetime.combine(date(*map(int, match.groups())), _parse_time_of_day(text[match.end() :]))
        if match := SHORT_DATE_PATTERN.match(text):
            return datetime.combine(self._parse_short_date(match), _parse_time_of_day(text[match.end() :]))
        if not re.search(r"[A-Za-z]{3}|\d{8}T", text):
            raise ValueError(f"{text!r} has no month name")
        first, second = (parser.parse(text, default=default, tzinfos=_resolve_timezone) for default in PARSER_DEFAULTS)
        if first != second:
            raise ValueError(f"{text!r} is a partial date")
        return first

    def _parse_short_date(self, match: re.Match[str]) -> date:
        if self._possible_orders is None:
            self._possible_orders = self._infer_orders()
        dates = _get_dates_by_order(match, self._possible_orders)
        if not dates:
            raise ValueError(f"{match[0]!r} is not valid in any of the orders {self._possible_orders}")
        order, day = next(iter(dates.items()))
        for other_order, other_day in dates.items():
            if other_day != day:
                alternatives = [str(day), str(other_day)]
                raise CellError(
                    "ambiguous_date", value=match[0], dates=alternatives, order=order, other_order=other_order
                )
        self.applied_order = order
        return day

    def _infer_orders(self) -> tuple[DateOrder, ...]:
        """Return the orders that fit the file's dates. The first order that excludes the others applies to all."""
        orders = DATE_ORDERS
        for cell in self._iter_all_cells():
            if isinstance(cell, str) and (
                match := SHORT_DATE_PATTERN.match(LABEL_PATTERN.sub("", _normalize_text(cell)))
            ):
                # No locale writes the month first with dots.
                conventional_orders = [order for order in orders if match[2] != "." or order != "mdy"]
                orders = tuple(_get_dates_by_order(match, conventional_orders)) or orders
                if len(orders) == 1:
                    break
        return orders
