"""Convert review rows to the columns that the models read."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson

from inkstar.data.corpus import Corpus, Documents
from inkstar.data.records import DataSettings, ReviewRow
from inkstar.numeric.arrays import Ints
from inkstar.pipeline.spooled_texts import SpooledTexts
from inkstar.sentiment.base import Polarity

REVIEW_ROW_COLUMNS = ("created_at", "rating", "label", "reply_to", "criteria", "title", "text", "pros", "cons")
CORPUS_COLUMNS = ("key", "user_key", "item_key", *REVIEW_ROW_COLUMNS)
POLARITY_BY_LABEL = {polarity.name.lower() if polarity else None: polarity.value for polarity in Polarity}

type RowPage = Sequence[Sequence[Any]]
type TextColumn = list[str] | SpooledTexts


class KeyedCorpus(NamedTuple):
    keys: Ints  # the review key of each row of `corpus`
    corpus: Corpus


class ItemColumns(Protocol):
    """Item metadata, indexed by item key."""

    @property
    def titles(self) -> Sequence[str]: ...

    @property
    def categories(self) -> Sequence[Sequence[str]]: ...

    @property
    def descriptions(self) -> Sequence[str]: ...


class KeyedReview(Protocol):
    @property
    def key(self) -> int: ...

    @property
    def user_key(self) -> int: ...

    @property
    def item_key(self) -> int: ...

    @property
    def row(self) -> ReviewRow: ...


def build_keyed_corpus(
    pages: Iterable[RowPage],
    items: ItemColumns,
    data_settings: DataSettings,
    create_text_column: Callable[[], TextColumn] = list,
) -> KeyedCorpus:
    """Build a corpus from `pages` of rows with CORPUS_COLUMNS. Each page is converted before the next is read."""
    array_pages: list[dict[str, Any]] = []
    texts = {name: create_text_column() for name in ("text", "pros", "cons")}
    criteria: list[dict[str, float] | None] = []
    # There are few distinct sets of criterion ratings, so equal sets share one dictionary.
    ratings_by_json: dict[str | None, dict[str, float] | None] = {None: None}
    for page in chain([()], pages):
        values = list(zip(*page, strict=True)) or [()] * len(CORPUS_COLUMNS)
        columns = dict(zip(CORPUS_COLUMNS, values, strict=True))
        array_pages.append(_convert_numeric_columns(columns, data_settings))
        if any(columns["title"]):
            columns["text"] = tuple(map(prepend_title, columns["title"], columns["text"], strict=True))
        for name, column in texts.items():
            column.extend([text or "" for text in columns[name]])
        for encoded in set(columns["criteria"]).difference(ratings_by_json):
            ratings_by_json[encoded] = {
                name: data_settings.criteria_scale.normalize_rating(rating)
                for name, rating in orjson.loads(encoded).items()
            }
        criteria.extend(map(ratings_by_json.__getitem__, columns["criteria"]))
    arrays = {name: np.concatenate([page[name] for page in array_pages]) for name in array_pages[0]}
    corpus = Corpus(
        documents=Documents(text=texts["text"], pros=texts["pros"], cons=texts["cons"], is_reply=arrays["is_reply"]),
        users=arrays["users"],
        items=arrays["items"],
        times=arrays["times"],
        explicit_ratings=arrays["explicit_ratings"],
        corrections=arrays["corrections"],
        criteria=criteria,
        titles=items.titles,
        categories=items.categories,
        descriptions=items.descriptions,
    )
    return KeyedCorpus(arrays["keys"], corpus)


def build_corpus(reviews: Iterable[KeyedReview], items: ItemColumns, data_settings: DataSettings) -> Corpus:
    page = [format_corpus_row(review.key, review.user_key, review.item_key, review.row) for review in reviews]
    return build_keyed_corpus([page], items, data_settings).corpus


def format_corpus_row(key: int, user_key: int, item_key: int, row: ReviewRow) -> tuple[Any, ...]:
    """Return the values of CORPUS_COLUMNS."""
    return (key, user_key, item_key, *(getattr(row, name) for name in REVIEW_ROW_COLUMNS))


def prepend_title(title: str | None, text: str | None) -> str:
    """Return the text that the models read: a review's title is its first line."""
    return f"{title}\n{text or ''}" if title else text or ""


def locate_span(title: str | None, field: str, start: int, end: int) -> tuple[str, int, int]:
    """Map a span of a corpus document to the stored review's field and offsets. This inverts `prepend_title`."""
    if not title or field != "text":
        return field, start, end
    if start < len(title):
        return "title", start, min(end, len(title))
    text_offset = len(title) + 1
    return field, max(start - text_offset, 0), end - text_offset


def _convert_numeric_columns(columns: dict[str, Any], data_settings: DataSettings) -> dict[str, Any]:
    ratings = data_settings.rating_scale.normalize_rating(np.array(columns["rating"], np.float64))
    return {
        "keys": np.array(columns["key"], np.int64),
        "users": np.array(columns["user_key"], np.int32),
        "items": np.array(columns["item_key"], np.int32),
        "times": np.array(columns["created_at"], np.int64) // 10**6,
        "explicit_ratings": ratings.astype(np.float32),
        "corrections": np.array([POLARITY_BY_LABEL[label] for label in columns["label"]], np.int8),
        "is_reply": np.array([reply_to is not None for reply_to in columns["reply_to"]], bool),
    }
