"""List and count the reviews that match a filter, newest first."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np

from inkstar.data.records import to_microseconds
from inkstar.opinions.tags import parse_tag_id
from inkstar.pipeline.corpus_builder import build_corpus
from inkstar.runtime.backlog import read_scope_index
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.schemas.reviews import ReviewFilter, ReviewListParams, ReviewListResponse
from inkstar.service.reviews import build_review_response
from inkstar.service.sentiment import POLARITY_NAMES, analyze_reviews
from inkstar.service.statistics import select_current_criteria
from inkstar.store.reviews import ReviewCursor, ReviewScope, find_reviews_by_key, scan_reviews
from inkstar.store.search import find_review_item_keys, iter_review_texts, list_hidden_reviews, list_reviews_by_key
from inkstar.store.users import find_user
from inkstar.text.search import fold_text

# A selective filter must not scan the whole table: after this many rows, a page ends early with a cursor.
MAX_SCANNED_ROWS = 50_000
MAX_WINDOW_ROWS = 8_000
WINDOW_GROWTH_FACTOR = 4
MAX_LOOKUP_KEYS = 10_000


class IndexRow(NamedTuple):
    created_at: int
    key: int
    change_sequence: int


class ScanWindow(NamedTuple):
    matches: list[ReviewCursor]
    end: ReviewCursor  # the last row that was scanned
    row_count: int


class MatchCount(NamedTuple):
    value: int
    is_exact: bool  # False if the scan stopped at MAX_SCANNED_ROWS, which makes `value` a lower bound


def list_reviews(runtime: Runtime, params: ReviewListParams, *, evidence: bool = False) -> ReviewListResponse:
    after = ReviewCursor(*map(int, params.cursor.split("_"))) if params.cursor else None
    matches: list[ReviewCursor] = []
    next_cursor = None
    scanned_count = 0
    with runtime.begin_read() as context:
        for window in scan_matching_reviews(context, params, after, params.limit + 1):
            matches += window.matches
            scanned_count += window.row_count
            if len(matches) > params.limit or scanned_count >= MAX_SCANNED_ROWS:
                next_cursor = matches[params.limit - 1] if len(matches) > params.limit else window.end
                break
        keys = [match.key for match in matches[: params.limit]]
        reviews_by_key = find_reviews_by_key(context.connection, keys)
    reviews = [reviews_by_key[key] for key in keys]
    sentiments = analyze_reviews(context.cache, reviews, evidence=evidence, criteria=False)
    return {
        "reviews": list(map(build_review_response, reviews, sentiments, strict=True)),
        "next_cursor": f"{next_cursor.created_at}_{next_cursor.key}" if next_cursor else None,
    }


def count_matching_reviews(runtime: Runtime, review_filter: ReviewFilter) -> MatchCount:
    match_count = 0
    scanned_count = 0
    with runtime.begin_read() as context:
        for window in scan_matching_reviews(context, review_filter):
            match_count += len(window.matches)
            if scanned_count >= MAX_SCANNED_ROWS:
                return MatchCount(match_count, is_exact=False)
            scanned_count += window.row_count
    return MatchCount(match_count, is_exact=True)


def scan_matching_reviews(
    context: ReadContext,
    review_filter: ReviewFilter,
    after: ReviewCursor | None = None,
    window_size: int = MAX_WINDOW_ROWS,
) -> Iterator[ScanWindow]:
    """Scan the reviews that follow `after`, in windows that grow from `window_size` rows."""
    if (scope := _resolve_scope(context, review_filter)) is None:
        return
    allowed_keys = _find_opinion_keys(context, review_filter, scope)
    ignores_visibility = review_filter.hidden is None and allowed_keys is None
    hidden_reviews = [] if ignores_visibility else list_hidden_reviews(context.connection, scope)
    excluded_keys = set() if review_filter.hidden else {review.key for review in hidden_reviews}
    if review_filter.hidden:
        hidden_rows = [(review.created_at, review.key, review.change_sequence) for review in hidden_reviews]
        windows = _split_windows(hidden_rows, after)
    elif allowed_keys is not None and len(allowed_keys) <= MAX_LOOKUP_KEYS:
        # A scan for a rare tag would return many empty pages.
        windows = _split_windows(list_reviews_by_key(context.connection, allowed_keys, scope), after)
    else:
        windows = _scan_index(context, scope, after, window_size)
    for window in windows:
        rows = [row for row in window if row.key not in excluded_keys]
        if allowed_keys is not None:
            rows = [row for row in rows if row.key in allowed_keys]
        rows = _apply_filter(context, review_filter, rows)
        matches = [ReviewCursor(row.created_at, row.key) for row in rows]
        yield ScanWindow(matches, ReviewCursor(window[-1].created_at, window[-1].key), len(window))


def _resolve_scope(context: ReadContext, review_filter: ReviewFilter) -> ReviewScope | None:
    """Return the filters that an index serves, or None if the user or the item does not exist."""
    user = find_user(context.connection, review_filter.user_id) if review_filter.user_id else None
    item_keys = context.cache.catalogue.find_keys([review_filter.item_id] if review_filter.item_id else [])
    if (review_filter.user_id and not user) or (review_filter.item_id and not item_keys):
        return None
    timezone = context.cache.data_settings.timezone
    return ReviewScope(
        user_key=user.key if user else None,
        item_key=item_keys[0] if item_keys else None,
        since=to_microseconds(review_filter.since, timezone) if review_filter.since else None,
        until=to_microseconds(review_filter.until, timezone) if review_filter.until else None,
    )


def _find_opinion_keys(context: ReadContext, review_filter: ReviewFilter, scope: ReviewScope) -> set[int] | None:
    """Return the keys that match the tag and criterion filters, or None if there is no such filter.

    They come from the index that summaries and reports count in, so that a count and its list are equal.
    """
    has_criterion_filter = review_filter.criterion or review_filter.criterion_polarity
    if not review_filter.tag and not has_criterion_filter:
        return None
    review_index = read_scope_index(context, scope.item_key).review_index
    key_sets = []
    if review_filter.tag:
        review_tags = review_index.review_tags
        key_sets.append(set(review_tags.review_keys[review_tags.tag == parse_tag_id(review_filter.tag)].tolist()))
    if has_criterion_filter:
        ratings = select_current_criteria(context.cache, review_index)
        is_selected = [review_filter.criterion in (None, name) for name in review_index.criterion_names]
        mask = np.array(is_selected, bool)[ratings.criterion]
        if review_filter.criterion_polarity:
            mask &= ratings.compute_signs() == (1 if review_filter.criterion_polarity == "positive" else -1)
        key_sets.append(set(ratings.review_keys[mask].tolist()))
    return set.intersection(*key_sets)


def _split_windows(rows: list[tuple[int, int, int]], after: ReviewCursor | None) -> Iterator[list[IndexRow]]:
    """Split those of `rows`, which are sorted newest first, that follow `after`."""
    remaining_rows = (IndexRow._make(row) for row in rows if after is None or row[:2] < after)
    return map(list, batched(remaining_rows, MAX_WINDOW_ROWS, strict=False))


def _scan_index(
    context: ReadContext, scope: ReviewScope, after: ReviewCursor | None, window_size: int
) -> Iterator[list[IndexRow]]:
    while window := list(map(IndexRow._make, scan_reviews(context.connection, scope, after, window_size))):
        yield window
        if len(window) < window_size:
            return
        after = ReviewCursor(window[-1].created_at, window[-1].key)
        window_size = min(window_size * WINDOW_GROWTH_FACTOR, MAX_WINDOW_ROWS)


def _apply_filter(context: ReadContext, review_filter: ReviewFilter, rows: list[IndexRow]) -> list[IndexRow]:
    """Apply the filters that no index serves."""
    if review_filter.category and rows:
        rows = _filter_by_categories(context, rows, review_filter.category)
    if review_filter.contains and rows:
        rows = _filter_by_phrase(context, rows, review_filter.contains)
    if review_filter.polarity and rows:
        rows = _filter_by_polarity(context, rows, POLARITY_NAMES.index(review_filter.polarity))
    return rows


def _filter_by_categories(context: ReadContext, rows: list[IndexRow], categories: list[str]) -> list[IndexRow]:
    item_mask = context.cache.catalogue.get_existing_mask(categories)
    item_keys = find_review_item_keys(context.connection, (row.key for row in rows))
    return [row for row in rows if item_mask[item_keys[row.key]]]


def _filter_by_phrase(context: ReadContext, rows: list[IndexRow], phrase: str) -> list[IndexRow]:
    folded_phrase = fold_text(phrase)
    texts = iter_review_texts(context.connection, (row.key for row in rows))
    # A phrase of only invisible characters folds to the empty string, which every text contains.
    matching_keys = {
        key for key, text in texts if (folded_phrase in fold_text(text) if folded_phrase else phrase in text)
    }
    return [row for row in rows if row.key in matching_keys]


def _filter_by_polarity(context: ReadContext, rows: list[IndexRow], expected_polarity: int) -> list[IndexRow]:
    cache = context.cache
    _, keys, change_sequences = np.array(rows).T
    polarity_by_key = cache.snapshot.review_index.polarity_by_key
    polarities = np.asarray(polarity_by_key[np.minimum(keys, len(polarity_by_key) - 1)])
    is_unscored = (polarities < 0) | (change_sequences > cache.snapshot.metadata.change_sequence)
    unscored_keys = keys[is_unscored].tolist()
    reviews_by_key = find_reviews_by_key(context.connection, unscored_keys)
    corpus = build_corpus((reviews_by_key[key] for key in unscored_keys), cache.catalogue, cache.data_settings)
    polarities[is_unscored] = cache.models.predict_sentiment(corpus).polarity
    return [rows[index] for index in np.flatnonzero(polarities == expected_polarity).tolist()]
