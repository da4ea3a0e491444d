"""Export reviews and items as spreadsheets, with the models' predictions."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import IO, Any

import numpy as np
import orjson

from inkstar.data.records import from_microseconds
from inkstar.data.scale import Scale
from inkstar.files.escaping import VIRTUAL_RATING_COLUMN
from inkstar.files.values import format_cell, join_categories
from inkstar.files.writers.spreadsheets import SheetFormat, SparseRow, write_sparse_sheet
from inkstar.numeric.arrays import Floats, Ints
from inkstar.pipeline.review_index import ReviewIndex, take_columns
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.schemas.reviews import ReviewFilter
from inkstar.schemas.sentiment import SentimentResponse
from inkstar.sentiment.base import Polarity, SentimentPredictions
from inkstar.service.review_listing import scan_matching_reviews
from inkstar.service.sentiment import POLARITY_NAMES, analyze_reviews, format_predictions
from inkstar.service.statistics import compute_criterion_stats, compute_group_means, round_values
from inkstar.store.deltas import ChangeScope, find_outdated_keys
from inkstar.store.exports import iter_item_pages
from inkstar.store.reviews import StoredReview, find_reviews_by_key

SENTIMENT_HEADERS = ("polarity", "sentiment_score", VIRTUAL_RATING_COLUMN, "reason")
REVIEW_HEADERS = (
    *("id", "user_id", "item_id", "item_title", "text", "pros", "cons", "rating", "created_at", "reply_to"),
    *("label", "hidden", *SENTIMENT_HEADERS, "title"),
)
COUNTED_POLARITIES = (Polarity.POSITIVE, Polarity.NEGATIVE, Polarity.NEUTRAL, Polarity.UNKNOWN)
ITEM_HEADERS = (
    *("item_id", "title", "categories", "hidden", "review_count", "stars", "real_stars", VIRTUAL_RATING_COLUMN),
    *(POLARITY_NAMES[polarity] for polarity in COUNTED_POLARITIES),
    *("description", "published_at"),
)
# Inferred ratings have their own columns, so that an import cannot mistake them for explicit ones.
INFERRED_PREFIX = "inferred."


class ReviewPredictions:
    """Reads predictions from the snapshot, and scores only the reviews that it lacks or that have changed since."""

    def __init__(self, context: ReadContext) -> None:
        self._cache = context.cache
        metadata = context.cache.snapshot.metadata
        index = context.cache.snapshot.review_index
        self._interactions = index.interactions
        # The row of `index` at each review key, or -1. The snapshot may be newer than the transaction.
        self._rows_by_key = np.full(context.state.next_review, -1, np.int32)
        has_current_criteria = context.cache.declared_keywords == metadata.declared_keywords
        if has_current_criteria and metadata.change_sequence <= context.state.counter:
            self._rows_by_key[index.keys] = np.arange(len(index.keys))
            self._rows_by_key[find_outdated_keys(context.connection, metadata.change_sequence, ChangeScope())] = -1
        inferred_rows = np.flatnonzero(~index.criterion_ratings.is_explicit)
        inferred_rows = inferred_rows[np.argsort(index.criterion_ratings.review_keys[inferred_rows], kind="stable")]
        self._inferred_keys = index.criterion_ratings.review_keys[inferred_rows]
        self._inferred_criteria = index.criterion_ratings.criterion[inferred_rows]
        self._inferred_ratings = index.criterion_ratings.rating[inferred_rows]
        self._criterion_headers = [INFERRED_PREFIX + name for name in index.criterion_names]

    def build_cells(self, reviews: Sequence[StoredReview]) -> list[SparseRow]:
        """Return `build_sentiment_cells` of each review, with only the mentioned criteria, as in the snapshot."""
        keys = np.array([review.key for review in reviews], np.int64)
        is_indexed = self._rows_by_key[keys] >= 0
        indexed_cells = self._iter_indexed_cells(keys[is_indexed])
        unindexed_reviews = list(compress(reviews, (~is_indexed).tolist()))
        sentiments = analyze_reviews(self._cache, unindexed_reviews, evidence=False, criteria=True)
        for sentiment in sentiments:
            sentiment["criteria"] = {name: entry for name, entry in sentiment["criteria"].items() if entry["mentioned"]}
        scored_cells = map(build_sentiment_cells, sentiments)
        return [next(indexed_cells if has_row else scored_cells) for has_row in is_indexed.tolist()]

    def _iter_indexed_cells(self, keys: Ints) -> Iterator[SparseRow]:
        data_settings = self._cache.data_settings
        interactions = take_columns(self._interactions, self._rows_by_key[keys])
        predictions = SentimentPredictions(
            polarity=interactions.polarity,
            reason=interactions.reason,
            score=interactions.score,
            rating=interactions.virtual_ratings,
        )
        sentiments = format_predictions(predictions, data_settings.rating_scale, self._cache.snapshot.metadata.version)
        starts = np.searchsorted(self._inferred_keys, keys)
        counts = np.searchsorted(self._inferred_keys, keys, side="right") - starts
        offsets = np.cumsum(counts) - counts
        rows = np.arange(counts.sum()) + np.repeat(starts - offsets, counts)
        headers = [self._criterion_headers[criterion] for criterion in self._inferred_criteria[rows].tolist()]
        ratings = _format_ratings(self._inferred_ratings[rows], data_settings.criteria_scale)
        named_cells = list(zip(headers, ratings, strict=True))
        for sentiment, offset, count in zip(sentiments, offsets.tolist(), counts.tolist(), strict=True):
            yield _build_overall_cells(sentiment), dict(named_cells[offset : offset + count])


def build_sentiment_cells(sentiment: SentimentResponse) -> SparseRow:
    """Return the cells under SENTIMENT_HEADERS, and the inferred criterion ratings by header."""
    criteria = sentiment["criteria"].items()
    inferred = {INFERRED_PREFIX + name: entry["stars"] for name, entry in criteria if entry["source"] == "inferred"}
    return _build_overall_cells(sentiment), inferred


def write_review_sheet(runtime: Runtime, review_filter: ReviewFilter, format: SheetFormat, file: IO[bytes]) -> None:
    with runtime.begin_read() as context:
        write_sparse_sheet(file, format, REVIEW_HEADERS, _iter_review_rows(context, review_filter))


def write_item_sheet(
    runtime: Runtime, review_filter: ReviewFilter | None, format: SheetFormat, file: IO[bytes]
) -> None:
    """With `review_filter`, only the matching reviews count, and only items that have one are listed."""
    with runtime.begin_read() as context:
        write_sparse_sheet(file, format, ITEM_HEADERS, _iter_item_rows(context, review_filter))


def _build_overall_cells(sentiment: SentimentResponse) -> list[Any]:
    return [sentiment["polarity"], sentiment["score"], sentiment["stars"], sentiment["reason"]]


def _iter_review_rows(context: ReadContext, review_filter: ReviewFilter) -> Iterator[SparseRow]:
    item_titles = context.cache.catalogue.titles
    timezone = context.cache.data_settings.timezone
    predictions = ReviewPredictions(context)
    for window in scan_matching_reviews(context, review_filter):
        reviews_by_key = find_reviews_by_key(context.connection, (match.key for match in window.matches))
        reviews = [reviews_by_key[match.key] for match in window.matches]
        for review, (sentiment_cells, named_cells) in zip(reviews, predictions.build_cells(reviews), strict=True):
            row = review.row
            if row.criteria:
                named_cells |= {f"criteria.{name}": rating for name, rating in orjson.loads(row.criteria).items()}
            cells = [
                row.id,
                row.user_id,
                row.item_id,
                item_titles[review.item_key],
                row.text,
                row.pros,
                row.cons,
                row.rating,
                from_microseconds(row.created_at or 0).astimezone(timezone),
                row.reply_to,
                row.label,
                row.hidden or review.user_hidden,
                *sentiment_cells,
                row.title,
            ]
            yield cells, named_cells


def _iter_item_rows(context: ReadContext, review_filter: ReviewFilter | None) -> Iterator[SparseRow]:
    index = _build_filtered_index(context, review_filter)
    item_count = len(context.cache.catalogue.ids)
    data_settings = context.cache.data_settings
    interactions = index.interactions
    review_counts = np.bincount(interactions.items, minlength=item_count).tolist()
    statistic_columns = [review_counts]
    for ratings in (
        compute_effective_ratings(interactions, context.cache.snapshot.metadata.rating_source),
        compute_effective_ratings(interactions, "real"),
        interactions.virtual_ratings,
    ):
        means = compute_group_means(interactions.items, ratings, item_count)
        statistic_columns.append(_format_ratings(means, data_settings.rating_scale))
    for polarity in COUNTED_POLARITIES:
        polarity_items = interactions.items[interactions.polarity == polarity]
        statistic_columns.append(np.bincount(polarity_items, minlength=item_count).tolist())
    criterion_columns = {}
    for name in compute_criterion_stats(context.cache, index):
        rows = index.criterion_ratings.criterion == index.criterion_names.index(name)
        means = compute_group_means(
            index.criterion_ratings.items[rows], index.criterion_ratings.rating[rows], item_count
        )
        criterion_columns[f"stars.{name}"] = _format_ratings(means, data_settings.criteria_scale)
    for page in iter_item_pages(context.connection, context.state):
        for row in page:
            if review_filter is not None and not review_counts[row.key]:
                continue
            item = row.to_item()
            cells = [
                item.id,
                item.title,
                join_categories(item.categories),
                item.hidden,
                *(column[row.key] for column in statistic_columns),
                item.description,
                item.published_at and item.published_at.astimezone(data_settings.timezone),
            ]
            named_cells = {
                name: column[row.key] for name, column in criterion_columns.items() if column[row.key] is not None
            }
            for name, value in item.attributes.items():
                named_cells[f"attributes.{name}"] = format_cell(value) if isinstance(value, list) else value
            yield cells, named_cells


def _build_filtered_index(context: ReadContext, review_filter: ReviewFilter | None) -> ReviewIndex:
    index = context.update_review_index(ChangeScope(), context.cache.snapshot.review_index)
    if review_filter is None:
        return index
    windows = scan_matching_reviews(context, review_filter)
    keys = np.fromiter((match.key for window in windows for match in window.matches), np.int64)
    return index.select_reviews(np.isin(index.keys, keys))


def _format_ratings(normalized_ratings: Floats, scale: Scale) -> list[Any]:
    """Return ratings on `scale`, with None for NaN."""
    return round_values(scale.denormalize_rating(normalized_ratings.astype(np.float64).clip(-1, 1)), 2)
