"""Mapping of fields to columns by their values, for the fields that no known header names."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from inkstar.data.corpus import TEXT_FIELDS
from inkstar.files import values
from inkstar.files.column_mapping import COLUMN_ALIASES, build_ambiguity_error, map_columns, normalize_header
from inkstar.files.dates import NUMBER_PATTERN, TimeParser, parse_header_timezone
from inkstar.files.diagnostics import CellError
from inkstar.files.options import ReadOptions, RecordKind
from inkstar.files.readers.base import Row

PROFILED_CELL_COUNT = 50  # per column, for the checks that parse values
MIN_MATCHING_SHARE = 0.8
MIN_PROSE_LENGTH = 3  # in words; two Chinese characters count as one
MIN_TIMESTAMP_YEAR = 1995
MIN_ITEM_TITLE_REPEATS = 3
CONTENT_FIELDS = ("title", *TEXT_FIELDS, "rating", "criteria")

# Patterns for normalized headers. Each combines a subject with an attribute, in place of a list of whole names.
_REVIEW = r"(?:review|comment|评论|评价|点评)?"
_USER = r"(?:user|author|reviewer|customer|buyer|member|用户|买家|会员|作者)"
_ITEM = r"(?:item|product|goods|movie|film|book|game|app|hotel|shop|business|place|listing|商品|产品|宝贝)"
USER_ID_HEADER = re.compile(rf"{_REVIEW}{_USER}[a-z]{{0,8}}(?:id|编号)")
USER_NAME_HEADER = re.compile(rf"{_REVIEW}{_USER}(?:(?:user|display|screen|nick)?name|nick|昵称|名称?)?")
ITEM_ID_HEADER = re.compile(rf"{_ITEM}(?:id|sku|asin|handle|slug|code|key|no|number|编号|编码)")
_RATING_QUALIFIER = r"(?:total|overall|general|final|review|comment|user|customer|stars?|总体?|综合|整体)"
RATING_HEADER = re.compile(rf"{_RATING_QUALIFIER}*(?:score|rating|stars?|评?分|星级)(?:value|given)?")
THUMB_HEADER = re.compile(r"(?:is|would|do|是否)?(?:recommend(?:ed|s|ation)?|votedup|thumbs?(?:up)?|liked|推荐)")
PARENT_HEADER = re.compile(rf"{_REVIEW}(?:parent|父){_REVIEW}(?:id)?")
APPROVED_HEADER = re.compile(rf"{_REVIEW}(?:is)?(?:approved|published|visible)")
STATUS_HEADER = re.compile(rf"(?:{_REVIEW}|moderation|审核)(?:status|state|状态)")
HIDDEN_HEADER = re.compile(r"(?:is|是否)?(?:hidden|spam|deleted|隐藏)")
TITLE_HEADER = re.compile(r"title|summary|subject|heading|标题|標題")
PUBLICATION_HEADER = re.compile(
    r"(?:publi|releas|launch|listed|creat).*|timestamp|(?:上架|上映|出版|发布|创建)(?:时间|日期)"
)
CREATION_HEADER = re.compile(r"creat|publish|post|submit|writ|review|comment|发布|发表|创建|评论|评价")
# These are matched against the header as it is written, where word boundaries are visible.
IDENTIFIER_HEADER = re.compile(r"(?i:(?<![a-z])[a-z]?(?:id|no|qq)|number|code|phone|count|号|码)$|[a-z]I[dD]$|_\w*id$")
LATER_EVENT_HEADER = re.compile(
    r"(?i)updat|edit|modif|repl[yi]|respon|scrap|crawl|export|更新|修改|回复|追评|采集|导出"
)
NON_REVIEW_DATE_HEADER = re.compile(r"(?i)birth|join|regist|since|releas|生日|注册|上映|上架")
NON_REVIEW_TEXT_HEADER = re.compile(r"(?i)name|title|address|location|tag|categor|problem|名|标题|地址|标签|规格|型号")
WORD_PATTERN = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,2}|[^\W\d_]{2,}")
MACHINE_TEXT_PATTERN = re.compile(r"[\[{]|https?://|[!-~]+$")  # JSON, a URL, or one ASCII token


class ColumnProfile:
    """The cells of one column in the sampled rows. `cells` has None where a row lacks the column."""

    def __init__(self, header: str, cells: list[Any]) -> None:
        self.header = header
        self.name = normalize_header(header)
        self.cells = cells

    @cached_property
    def filled_cells(self) -> list[Any]:
        return [cell for cell in self.cells if values.normalize_cell(cell) not in values.BLANK_VALUES]

    @cached_property
    def distinct_values(self) -> set[str]:
        return set(map(values.normalize_cell, self.filled_cells))

    def is_mostly(self, predicate: Callable[[Any], object], min_share: float = MIN_MATCHING_SHARE) -> bool:
        cells = self.filled_cells[:PROFILED_CELL_COUNT]
        return bool(cells) and sum(bool(predicate(cell)) for cell in cells) >= min_share * len(cells)

    def has_only(self, vocabulary: Iterable[str]) -> bool:
        return bool(self.distinct_values) and self.distinct_values.issubset(vocabulary)

    def is_determined_by(self, key: ColumnProfile | None, min_repeat_count: int = 1) -> bool:
        """Return whether `min_repeat_count` rows repeat a `key`, and agree in this column, which then describes it."""
        if key is None:
            return False
        first_values: dict[str, Any] = {}
        agreements = []
        for key_cell, cell in zip(map(values.format_cell, key.cells), self.cells, strict=True):
            if cell in (None, ""):
                continue
            if key_cell in first_values:
                agreements.append(first_values[key_cell] == cell)
            first_values.setdefault(key_cell, cell)
        return len(agreements) >= min_repeat_count and sum(agreements) >= MIN_MATCHING_SHARE * len(agreements)


def profile_columns(headers: Sequence[str], rows: Sequence[Row]) -> list[ColumnProfile]:
    """Return a profile for each of `headers`. A row of JSON has its own headers."""
    records = [dict(zip(row_headers, cells, strict=False)) for _, row_headers, cells in rows]
    return [ColumnProfile(header.strip(), [record.get(header) for record in records]) for header in headers]


def contains_thumbs(column: ColumnProfile) -> bool:
    """Return whether a rating column contains thumbs. 0 and 1 could also be stars, unless the header says thumbs."""
    if not column.has_only(values.THUMB_VALUES) or column.has_only(values.RATING_WORDS):
        return False
    return bool(THUMB_HEADER.fullmatch(column.name)) or not column.has_only(("-1", "0", "1"))


def _is_number(cell: Any) -> bool:
    return bool(NUMBER_PATTERN.fullmatch(values.normalize_cell(cell)))


def _is_prose(cell: Any) -> bool:
    if not isinstance(cell, str) or MACHINE_TEXT_PATTERN.match(cell):
        return False
    return len(WORD_PATTERN.findall(cell[: values.MAX_PARSED_LENGTH])) >= MIN_PROSE_LENGTH


def _is_time(cell: Any) -> bool:
    try:
        time = TimeParser(None, list).parse(cell)
    except CellError as error:
        return error.diagnostic.code == "ambiguous_date"
    if time is None or not _is_number(cell):
        return time is not None
    # Five digits are more often a price or a count than an Excel serial day.
    has_timestamp_length = len(values.normalize_cell(cell).partition(".")[0]) >= len("20240315")
    return has_timestamp_length and MIN_TIMESTAMP_YEAR <= time.year <= datetime.now(UTC).year


def _is_written_rating(cell: Any) -> bool:
    """Return whether `cell` is a rating by its own form, such as `4 stars` or `★★★★☆`."""
    text = values.normalize_cell(cell)[: values.MAX_PARSED_LENGTH]
    if values.NUMERIC_RATING_PATTERN.fullmatch(text):
        return "star" in text or "星" in text
    return text in values.RATING_WORDS or ("★" in text and bool(values.STAR_SYMBOLS_PATTERN.fullmatch(text)))


def _prefer_columns(columns: list[ColumnProfile], predicate: Callable[[ColumnProfile], object]) -> list[ColumnProfile]:
    """Return the columns that satisfy `predicate`, or all of them if none does."""
    return [column for column in columns if predicate(column)] or columns


class _ColumnFinder:
    """Each `find_*` method returns the unmapped columns that fit one field."""

    def __init__(self, columns: list[ColumnProfile], mapping: dict[str, int]) -> None:
        self.mapped = {field: columns[index] for field, index in mapping.items()}
        self._columns = [column for column in columns if column.name]

    def _filter_unmapped(self, header_pattern: re.Pattern[str] | None = None) -> list[ColumnProfile]:
        unmapped = [column for column in self._columns if column not in self.mapped.values()]
        return [column for column in unmapped if not header_pattern or header_pattern.fullmatch(column.name)]

    def _find_identifier(self, header_pattern: re.Pattern[str]) -> list[ColumnProfile]:
        return [column for column in self._filter_unmapped(header_pattern) if column.filled_cells]

    def find_user_id(self) -> list[ColumnProfile]:
        return self._find_identifier(USER_ID_HEADER) or self._find_identifier(USER_NAME_HEADER)

    def find_item_id(self) -> list[ColumnProfile]:
        return self._find_identifier(ITEM_ID_HEADER)

    def find_time(self) -> list[ColumnProfile]:
        columns = [
            column
            for column in self._filter_unmapped()
            if not NON_REVIEW_DATE_HEADER.search(column.header)
            and column.is_mostly(_is_time)
            and not (IDENTIFIER_HEADER.search(column.header) and column.is_mostly(_is_number))
        ]
        columns = _prefer_columns(columns, lambda column: not LATER_EVENT_HEADER.search(column.header))
        columns = _prefer_columns(columns, lambda column: CREATION_HEADER.search(column.name))
        # The time of a reply or an edit, which most rows lack, is not the time of the review.
        columns = [
            column
            for column in columns
            if not LATER_EVENT_HEADER.search(column.header) or column.filled_cells == column.cells
        ]
        # Of `date` and `date_gmt`, the one that states its zone is exact.
        if len({re.sub("gmt|utc", "", column.name) for column in columns}) == 1:
            return _prefer_columns(columns, lambda column: parse_header_timezone(column.header))
        return columns

    def find_rating(self) -> list[ColumnProfile]:
        unmapped = self._filter_unmapped()
        return (
            [column for column in self._filter_unmapped(RATING_HEADER) if column.is_mostly(_is_number)]
            or [
                column for column in unmapped if column.is_mostly(_is_written_rating) and self._describes_review(column)
            ]
            or [column for column in unmapped if column.has_only(values.THUMB_WORDS)]
            or [column for column in self._filter_unmapped(THUMB_HEADER) if contains_thumbs(column)]
        )

    def find_text(self) -> list[ColumnProfile]:
        if "pros" in self.mapped or "cons" in self.mapped:
            return []
        return [
            column
            for column in self._filter_unmapped()
            if not NON_REVIEW_TEXT_HEADER.search(column.header)
            and not LATER_EVENT_HEADER.search(column.header)
            and column.is_mostly(_is_prose, min_share=0.5)
            and 2 * len(column.distinct_values) >= len(column.filled_cells)
            and not column.is_mostly(_is_time)
            and self._describes_review(column)
        ]

    def find_review_title(self) -> list[ColumnProfile]:
        return [column for column in self._filter_unmapped(TITLE_HEADER) if not self._is_item_title(column)][:1]

    def find_item_title(self) -> list[ColumnProfile]:
        """In ratings that were joined with a catalogue, `title` is the item's."""
        return [column for column in self._filter_unmapped() if column.name == "title" and self._is_item_title(column)]

    def _is_item_title(self, column: ColumnProfile) -> bool:
        # Beside a text, a title is usually the review's, and two reviews can both say "Five stars".
        min_repeat_count = MIN_ITEM_TITLE_REPEATS if "text" in self.mapped else 1
        return column.is_determined_by(self.mapped.get("item_id"), min_repeat_count)

    def find_publication_time(self) -> list[ColumnProfile]:
        """A column with only years or months is left to be an attribute."""
        return [
            column
            for column in self._filter_unmapped(PUBLICATION_HEADER)
            if column.filled_cells and all(map(_is_time, column.filled_cells))
        ][:1]

    def find_parent(self) -> list[ColumnProfile]:
        """A parent is a reply's target only if it is the id of a review; otherwise it may be a parent product."""
        review_ids = self.mapped["id"].distinct_values if "id" in self.mapped else set()
        return [
            column
            for column in self._filter_unmapped(PARENT_HEADER)
            if review_ids and (column.distinct_values <= {"0"} or self._references_reviews(column, review_ids))
        ]

    @staticmethod
    def _references_reviews(column: ColumnProfile, review_ids: set[str]) -> bool:
        has_top_level_rows = "0" in column.distinct_values or len(column.filled_cells) < len(column.cells)
        return has_top_level_rows and not column.distinct_values.isdisjoint(review_ids)

    def find_approved(self) -> list[ColumnProfile]:
        flags = [column for column in self._filter_unmapped(APPROVED_HEADER) if column.has_only(values.APPROVAL_VALUES)]
        statuses = [column for column in self._filter_unmapped(STATUS_HEADER) if column.has_only(values.APPROVAL_WORDS)]
        return (flags or statuses)[:1]

    def find_hidden(self) -> list[ColumnProfile]:
        return [column for column in self._filter_unmapped(HIDDEN_HEADER) if column.has_only(values.BOOLEAN_VALUES)][:1]

    def _describes_review(self, column: ColumnProfile) -> bool:
        return not any(column.is_determined_by(self.mapped.get(field)) for field in ("item_id", "user_id"))


def contains_events(headers: Sequence[str], columns: list[ColumnProfile], options: ReadOptions) -> bool:
    """Return whether the rows have an event type, and neither texts nor ratings."""
    if "type" in options.columns or "type" in options.constants:
        return True
    type_index = map_columns(headers, {"type": COLUMN_ALIASES["events"]["type"]}, options).get("type")
    if type_index is None or not columns[type_index].filled_cells:
        return False
    # A JSON record can have the `type` of an export's line.
    if columns[type_index].name == "type" and not columns[type_index].distinct_values.isdisjoint(("review", "item")):
        return False
    finder = _ColumnFinder(columns, map_columns(headers, COLUMN_ALIASES["reviews"], options))
    content = [column for field, column in finder.mapped.items() if field.startswith(CONTENT_FIELDS)]
    if any(column.filled_cells for column in content) or any(
        field.startswith(CONTENT_FIELDS) for field in options.constants
    ):
        return False
    # Any table can have a `type`, so that name requires that no other column looks like a review.
    return columns[type_index].name != "type" or not (finder.find_text() or finder.find_rating())


def infer_columns(
    kind: RecordKind, headers: Sequence[str], columns: list[ColumnProfile], options: ReadOptions
) -> ReadOptions:
    """Return `options` with a column for each field that only the values identify.

    Args:
        columns: The profile of each of `headers`.

    Raises:
        InvalidFileError: Two columns fit one field.
    """
    finder = _ColumnFinder(columns, map_columns(headers, COLUMN_ALIASES[kind], options))
    inferred = {}
    # A column such as `comments` can be a count.
    text_column = finder.mapped.get("text")
    is_count = text_column and text_column.name != "text" and text_column.is_mostly(_is_number, min_share=1)
    if is_count and "text" not in options.columns:
        del finder.mapped["text"]
        inferred["text"] = ""
    find_by_field = {
        "user_id": finder.find_user_id,
        "item_id": finder.find_item_id,
        "created_at": finder.find_time,
        "rating": finder.find_rating,
        "item_title": finder.find_item_title,
        "title": finder.find_review_title,
        "text": finder.find_text,
        "reply_to": finder.find_parent,
        "approved": finder.find_approved,
        "hidden": finder.find_hidden,
    }
    if kind == "items":
        find_by_field = {"id": finder.find_item_id, "published_at": finder.find_publication_time}
    elif kind == "events":
        find_by_field = {field: find_by_field[field] for field in ("user_id", "item_id", "created_at")}
    for field, find_columns in find_by_field.items():
        if field in finder.mapped or field in options.columns or field in options.constants:
            continue
        candidates = find_columns()
        if len(candidates) > 1:
            raise build_ambiguity_error(field, [column.header for column in candidates])
        if candidates:
            finder.mapped[field] = candidates[0]
            inferred[field] = candidates[0].header
    return replace(options, columns={**options.columns, **inferred})
