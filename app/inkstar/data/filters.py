"""The syntax of the `filter` parameter, such as `price<100` or `region=华东|华南`."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from inkstar.data.items import PUBLISHED_AT_FIELD
from inkstar.data.records import to_microseconds

EQUALITY_OPERATORS = ("=", "!=")
FILTER_PATTERN = re.compile(r"([^<>=!]+)(<=|>=|!=|<|>|=)(?![<>=])(.*)", re.DOTALL)
SEPARATOR_PATTERN = re.compile(r"(?<!\\)\|")
NUMBER_PATTERN = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
PARSE_CACHE_SIZE = 1_024


class Operand(NamedTuple):
    """A value in a filter. It has no type of its own: `42` equals both the number 42 and the string "42"."""

    text: str
    number: float | None  # None unless `text` is a number, or a date for `published_at` (then in microseconds)


class Condition(NamedTuple):
    """`=` holds if any value of the attribute `name` equals any operand, and `!=` is its negation."""

    name: str
    operator: str
    operands: tuple[Operand, ...]


@lru_cache(PARSE_CACHE_SIZE)
def parse_filter(expression: str, timezone: tzinfo) -> Condition:
    """Raise ValueError if `expression` is malformed. A date without an offset is in `timezone`."""
    match = FILTER_PATTERN.fullmatch(expression)
    if not match:
        raise ValueError(f"{expression!r} is not a name, one of =, !=, <, <=, > and >=, and a value, as in price<100")
    name = match[1].strip()
    operator = match[2]
    texts = [text.strip().replace("\\|", "|") for text in SEPARATOR_PATTERN.split(match[3])]
    if not all(texts):
        raise ValueError(f"{expression!r} has an empty value")
    if name == PUBLISHED_AT_FIELD:
        operands = [Operand(text, _parse_date(text, timezone)) for text in texts]
    else:
        operands = [Operand(text, float(text) if NUMBER_PATTERN.fullmatch(text) else None) for text in texts]
    if operator not in EQUALITY_OPERATORS and (len(operands) > 1 or operands[0].number is None):
        raise ValueError(f"the operator {operator} requires one number, not {match[3]!r}")
    return Condition(name, operator, tuple(operands))


def _parse_date(text: str, timezone: tzinfo) -> int:
    try:
        return to_microseconds(datetime.fromisoformat(text), timezone)
    except ValueError:
        raise ValueError(f"{text!r} is not a date: use 2024-03-15 or 2024-03-15T08:07:00Z") from None
