"""Bound the work of a request: it scores a small backlog of changes itself, and leaves a large one to the worker."""

from typing import NamedTuple

from inkstar.pipeline.review_index import ReviewIndex
from inkstar.runtime.context import ReadContext
from inkstar.store.deltas import ChangeScope
from inkstar.store.reviews import ReviewScope, scan_reviews

MAX_LIVE_CHANGES = 2_000


class DatasetIndex(NamedTuple):
    review_index: ReviewIndex
    pending_change_count: int  # changes that `review_index` does not contain


def read_dataset_index(context: ReadContext) -> DatasetIndex:
    review_index = context.cache.snapshot.review_index
    pending_change_count = count_pending_changes(context)
    if pending_change_count > MAX_LIVE_CHANGES:
        return DatasetIndex(review_index, pending_change_count)
    return DatasetIndex(context.update_review_index(ChangeScope(), review_index), 0)


def read_scope_index(context: ReadContext, item_key: int | None) -> DatasetIndex:
    """Return the index of one item's reviews, or for None that of all reviews."""
    return read_dataset_index(context) if item_key is None else DatasetIndex(context.read_item_index(item_key), 0)


def exceeds_backlog_limit(context: ReadContext, scope: ReviewScope, review_index: ReviewIndex) -> bool:
    """Return whether more than MAX_LIVE_CHANGES reviews in `scope` changed after the snapshot.

    Args:
        review_index: The reviews in `scope` that the snapshot contains. Their count bounds the scan.
    """
    if count_pending_changes(context) <= MAX_LIVE_CHANGES:
        return False
    rows = scan_reviews(context.connection, scope, None, len(review_index.keys) + 2 * MAX_LIVE_CHANGES)
    snapshot_sequence = context.cache.snapshot.metadata.change_sequence
    return sum(change_sequence > snapshot_sequence for _, _, change_sequence in rows) > MAX_LIVE_CHANGES


def count_pending_changes(context: ReadContext) -> int:
    return context.state.counter - context.cache.snapshot.metadata.change_sequence
