"""Sequential co-occurrence: items that are close together in users' histories, above all one after the other."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from inkstar.numeric.arrays import Floats, Ints, Sparse
from inkstar.recommend.config import CollaborativeConfig
from inkstar.recommend.feedback import Feedback
from inkstar.recommend.similarity.knn import TopKBuilder

SOURCE_EXPONENT = 0.5  # of an item's total co-occurrence weight, by which its row is divided
TARGET_EXPONENT = 0.3  # likewise for its column


class _Sequences(NamedTuple):
    """All histories in time order, concatenated, with one window of padding at each end."""

    users: Ints
    items: Ints
    source_weights: Floats
    target_weights: Floats
    item_positions: Sparse  # the columns of row i are the positions of item i
    offsets: Ints  # the window around a position
    offset_weights: Floats


def compute_sequential_similarity(
    feedback: Feedback, values: Floats, item_count: int, config: CollaborativeConfig, builder: TopKBuilder
) -> Sparse:
    """Sum `value_i * value_j / sqrt(distance)` over nearby interactions. `values` has shape (feedback rows,)."""
    window = config.sequence_window
    order = np.lexsort((np.abs(feedback.rows), feedback.times, feedback.users))
    users = feedback.users[order].astype(np.int32)
    items = feedback.items[order].astype(np.int32)
    weights = values[order]
    context_sizes = np.minimum(np.bincount(users) - 1, 2 * window)[users]
    item_totals = 1 + np.bincount(items, 4 * weights**2 * np.sqrt(context_sizes), item_count)[items]
    positions = np.arange(len(items), dtype=np.int32) + window
    shape = (item_count, len(items) + 2 * window)
    offsets = np.delete(np.arange(-window, window + 1, dtype=np.int32), window)
    direction_weights = np.where(offsets > 0, config.sequence_forward_weight, 1)
    sequences = _Sequences(
        users=np.pad(users, window, constant_values=-1),
        items=np.pad(items, window, constant_values=-1),
        source_weights=np.pad(weights / item_totals**SOURCE_EXPONENT, window).astype(np.float32),
        target_weights=np.pad(weights / item_totals**TARGET_EXPONENT, window).astype(np.float32),
        item_positions=csr_array((np.ones(len(items), np.float32), (items, positions)), shape=shape),
        offsets=offsets,
        offset_weights=(direction_weights / np.sqrt(np.abs(offsets))).astype(np.float32),
    )
    row_costs = np.diff(sequences.item_positions.indptr) * len(offsets)
    return builder.build_matrix(_compute_block, sequences, row_costs)


def _compute_block(sequences: _Sequences, block: slice) -> Sparse:
    item_positions = sequences.item_positions[block]
    sources = item_positions.indices[:, None]
    windows = sources + sequences.offsets
    is_same_user = sequences.users[windows] == sequences.users[sources]
    targets = windows[is_same_user]
    values = (sequences.source_weights[sources] * sequences.offset_weights)[is_same_user]
    values *= sequences.target_weights[targets]
    entry_starts = np.concatenate(([0], is_same_user.sum(axis=1).cumsum()))
    row_starts = entry_starts[item_positions.indptr].astype(np.int32)
    shape = (item_positions.shape[0], sequences.item_positions.shape[0])
    matrix = csr_array((values, sequences.items[targets], row_starts), shape=shape)
    # The product sums duplicate entries without the sort that `sum_duplicates` does.
    summed: Sparse = matrix @ eye_array(shape[1], dtype=np.float32, format="csr")
    return summed
