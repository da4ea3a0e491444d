"""Reversible escaping that keeps a spreadsheet from evaluating a CSV cell as a formula or converting it."""

import re
from collections.abc import Sequence

# Only files that Inkstar wrote have one of these two columns.
VIRTUAL_RATING_COLUMN = "virtual_stars"
ERROR_COLUMN = "import_problem"
OVERFLOW_SUFFIX = "_continued"  # of the header of a column with the text that exceeds a workbook's cell limit

FORMULA_PATTERN = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@＝＋－＠])")
NEGATIVE_NUMBER_PATTERN = re.compile(r"-\d{1,11}(?:\.\d+)?")
# Excel drops leading zeros, rounds long numbers, and converts 1E5 to a number and 3-4 to a date.
CONVERTIBLE_PATTERN = re.compile(r"(?:0\d+|\d{12,}|\d+[eE][-+]?\d+|\d{1,4}[-/]\d{1,2})\t*")


def escape_cell(text: str) -> str:
    if FORMULA_PATTERN.match(text) and not NEGATIVE_NUMBER_PATTERN.fullmatch(text):
        return f"'{text}"
    return f"{text}\t" if CONVERTIBLE_PATTERN.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    if text.startswith("'") and FORMULA_PATTERN.match(text):
        return text[1:]
    return text.removesuffix("\t") if CONVERTIBLE_PATTERN.fullmatch(text) else text


def has_escaped_cells(headers: Sequence[str]) -> bool:
    return VIRTUAL_RATING_COLUMN in headers or ERROR_COLUMN in headers


def is_exported_sheet(headers: Sequence[str]) -> bool:
    """Return whether `headers` are those of Inkstar's own spreadsheet export, in which every character is exact."""
    return VIRTUAL_RATING_COLUMN in headers and "hidden" in headers
