"""Parsers of cell values. Each returns None for a blank cell and raises CellError for an invalid one.

A `typed` parser is for JSON and Parquet, where a string is exact. A `table` parser is for CSV and workbooks.
"""

import json
import re
import unicodedata
from functools import lru_cache
from typing import Any

import orjson

from inkstar.data.scale import Scale
from inkstar.files.diagnostics import CellError, truncate_value

DATABASE_NULLS = {"", "null", "\\n", "nan", "none"}
BLANK_VALUES = DATABASE_NULLS | {"na", "n/a", "#n/a", "nat", "-", "--", "—", "无", "暂无", "未评分", "暂无评分"}
MAX_PARSED_LENGTH = 200  # of a rating, a date or a header; it bounds the time of the patterns

ROUNDED_ID_PATTERN = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")
FORMULA_ERROR_PATTERN = re.compile(r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")
EXCEL_SIGNIFICANT_DIGITS = 15

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d{1,2}|\.\d*)?|\.\d+)(?:e[-+]?\d\d?)?"
_UNIT = r"(?:stars?|points?|分|[颗顆]?星[级級]?|★|⭐)"
NUMERIC_RATING_PATTERN = re.compile(rf"(?:rated )?({_NUMBER}) ?{_UNIT}?(?: ?(?:/|out of|of) ?({_NUMBER}) ?{_UNIT}?)?")
CSS_CLASS_RATING_PATTERN = re.compile(r"(?:[a-z_ -]*(?:star|str|rating))[_-]?([0-5])[_-]?([05])?(?:-t| [a-z_ -]+)?")
STAR_SYMBOLS_PATTERN = re.compile(r"([★⭐🌟*]+)(½?)(☆*)")
RATING_WORDS = {"很差": 1, "较差": 2, "还行": 3, "推荐": 4, "力荐": 5, "較差": 2, "還行": 3, "推薦": 4, "力薦": 5}
CHINESE_NUMERALS = str.maketrans("一二两三四五", "122345", "\ufe0f")


def _build_boolean_map(true_values: str, false_values: str) -> dict[str, bool]:
    return dict.fromkeys(true_values.split("|"), True) | dict.fromkeys(false_values.split("|"), False)


BOOLEAN_VALUES = _build_boolean_map("true|yes|y|1|是", "false|no|n|0|否")
THUMB_WORDS = _build_boolean_map(
    "recommended|thumbs up|thumb up|like|liked|👍|推荐|推薦|赞",
    "not recommended|thumbs down|thumb down|dislike|disliked|👎|不推荐|不推薦|踩",
)
THUMB_VALUES = THUMB_WORDS | BOOLEAN_VALUES | _build_boolean_map("up", "down|-1")
APPROVAL_WORDS = _build_boolean_map(
    "approved|approve|published|publish|visible|active|ok|已通过|通过|已发布|显示|正常",
    "spam|trash|post-trashed|pending|hold|unapproved|rejected|unpublished|hidden|deleted|待审核|未通过|已删除|隐藏|屏蔽",
)
APPROVAL_VALUES = APPROVAL_WORDS | BOOLEAN_VALUES


def format_cell(cell: object) -> str:
    """Return `cell` as a spreadsheet displays it."""
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, separators=(",", ":"), default=str)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def normalize_cell(cell: object) -> str:
    """Return the form in which `cell` is looked up in a vocabulary, such as BLANK_VALUES."""
    return format_cell(cell).strip().lower()


def parse_typed_id(cell: Any) -> Any:
    if type(cell) is not float:
        return None if cell == "" else cell
    if abs(cell) >= 10**EXCEL_SIGNIFICANT_DIGITS:
        raise CellError("rounded_id", value=truncate_value(cell))
    return format_cell(cell)


def parse_table_id(cell: Any) -> Any:
    if type(cell) is not str:
        if type(cell) in (int, float):
            return parse_typed_id(float(cell))
        raise CellError("invalid_id", value=truncate_value(cell))
    if cell.isalnum():
        return cell
    cell = cell.strip()
    if ROUNDED_ID_PATTERN.fullmatch(cell):
        raise CellError("rounded_id", value=truncate_value(cell))
    if FORMULA_ERROR_PATTERN.fullmatch(cell):
        raise CellError("formula_error", value=cell)
    # Shops export ="007" to keep Excel from dropping the zeros.
    if cell.startswith('="') and cell.endswith('"'):
        cell = cell[2:-1]
    return cell or None


def parse_optional_id(cell: Any) -> Any:
    """Parse an id, or None for a database's NULL, which would otherwise be an id that many rows share."""
    value = parse_table_id(cell)
    return None if value is None or value.lower() in DATABASE_NULLS else value


def parse_parent_id(cell: Any) -> Any:
    """Parse the target of a reply. Databases write 0 for a row that has no parent."""
    value = None if cell is None else parse_optional_id(cell)
    return None if value is None or value == "0" or value.lower() in BLANK_VALUES else value


def parse_exact_text(cell: Any) -> str | None:
    return format_cell(cell) or None


def parse_table_text(cell: Any) -> str | None:
    text = cell if type(cell) is str else format_cell(cell)
    return text.replace("\r\n", "\n") or None


def parse_padded_text(cell: Any) -> str | None:
    return parse_table_text(format_cell(cell).strip())


def parse_typed_text(cell: Any) -> Any:
    return format_cell(cell) if type(cell) in (int, float) else cell


def parse_description(cell: Any) -> Any:
    """Parse a text, or a list of paragraphs."""
    if isinstance(cell, list):
        return "\n".join(map(format_cell, cell)) or None
    return parse_padded_text(cell)


def parse_event_type(cell: Any) -> str | None:
    return format_cell(cell).strip() or None


def parse_rating(scale: Scale, cell: Any) -> Any:
    """Parse a rating. `scale` is compared with a maximum that the cell states; the range is not checked."""
    if type(cell) is str:
        return _parse_rating_text(scale, cell[:MAX_PARSED_LENGTH]) if cell else None
    if cell is None or type(cell) in (int, float):
        return cell
    raise CellError("invalid_rating", value=truncate_value(cell))


@lru_cache(maxsize=1024)
def _parse_rating_text(scale: Scale, cell: str) -> float | None:
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().translate(CHINESE_NUMERALS).split())
    if text in BLANK_VALUES:
        return None
    if match := NUMERIC_RATING_PATTERN.fullmatch(text.replace("星半", ".5星")):
        rating = float(match[1].replace(",", "."))
        maximum = float(match[2].replace(",", ".")) if match[2] else scale.high
    # NFKC would expand ½, so the symbols are matched in the original cell.
    elif match := STAR_SYMBOLS_PATTERN.fullmatch("".join(cell.translate(CHINESE_NUMERALS).split())):
        rating = len(match[1]) + len(match[2]) / 2
        maximum = len(match[0]) if match[3] else scale.high
    elif match := CSS_CLASS_RATING_PATTERN.fullmatch(text):
        rating = float(f"{match[1]}.{match[2] or 0}")
        maximum = 5
    elif text in RATING_WORDS:
        rating = float(RATING_WORDS[text])
        maximum = 5
    else:
        raise CellError("invalid_rating", value=truncate_value(cell))
    if maximum != scale.high:
        raise CellError("rating_maximum_mismatch", value=truncate_value(cell), maximum=maximum, scale=str(scale))
    return rating


def parse_rescaled_rating(file_scale: Scale, scale: Scale, cell: Any) -> float | None:
    """Parse a rating on `file_scale`, and map it linearly to `scale`."""
    rating = parse_rating(file_scale, cell)
    if rating is None:
        return None
    if rating not in file_scale:
        raise CellError("rating_outside_file_scale", value=rating, file_scale=str(file_scale))
    return round(scale.denormalize_rating(file_scale.normalize_rating(float(rating))), 6)


def parse_thumb(scale: Scale, cell: Any) -> float | None:
    """Parse a thumb up as the maximum of `scale`, and a thumb down as its minimum."""
    is_up = _parse_choice(THUMB_VALUES, ["recommended", "not recommended"], cell)
    if is_up is None:
        return None
    return float(scale.high if is_up else scale.low)


def parse_criteria(scale: Scale, cell: Any) -> Any:
    """Parse a JSON object that maps criteria to ratings."""
    if isinstance(cell, str):
        if normalize_cell(cell) in BLANK_VALUES:
            return None
        try:
            cell = orjson.loads(cell)
        except orjson.JSONDecodeError:
            raise CellError("invalid_criteria") from None
    if not isinstance(cell, dict):
        return cell
    return {name: rating for name, value in cell.items() if (rating := parse_rating(scale, value)) is not None}


def parse_categories(cell: Any) -> Any:
    if cell is None or isinstance(cell, list):
        return cell
    text = format_cell(cell).strip()
    if text.startswith("[") and text.endswith("]"):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            text = re.sub(r"['\"]", "", text[1:-1])  # the repr of a Python list
    names = text.split("|") if "|" in text else re.split(r"[,;，；、]| / ", text)
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def parse_token_sequence(cell: Any) -> list[str]:
    """Parse RecBole's `token_seq` type, a list that is separated by spaces."""
    return list(dict.fromkeys(format_cell(cell).split()))


def join_categories(names: list[str]) -> str:
    """Return the simplest cell that `parse_categories` parses to `names`."""
    joined = "|".join(names)
    return joined if parse_categories(joined) == names else format_cell(names)


def parse_boolean(cell: Any) -> bool | None:
    return _parse_choice(BOOLEAN_VALUES, ["true", "false"], cell)


def parse_approval(cell: Any) -> bool | None:
    """Parse a moderation status as whether the review is visible."""
    return _parse_choice(APPROVAL_VALUES, ["approved", "pending", "spam", "true", "false"], cell)


def _parse_choice(vocabulary: dict[str, bool], listed_choices: list[str], cell: Any) -> bool | None:
    text = normalize_cell(cell)
    if text not in vocabulary and text not in BLANK_VALUES:
        raise CellError("invalid_choice", value=truncate_value(cell), choices=listed_choices)
    return vocabulary.get(text)
