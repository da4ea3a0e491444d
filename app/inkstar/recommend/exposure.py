"""Exposure control: per-item penalties that limit how much of their first page two users have in common."""

from collections.abc import Sequence

import numpy as np

from inkstar.numeric.arrays import Floats, Ints
from inkstar.recommend.config import ExposureConfig
from inkstar.recommend.sparse_rows import find_kth_largest

INITIAL_STEP = 0.2  # the largest change of a penalty in one iteration
STEP_DECAY = 0.97
MIN_PENALTY = 0.1  # smaller ones are dropped, which keeps the penalized items few
MIN_OVERLAP_FACTOR = 3  # the limit is at least this many times the overlap of random lists


def compute_overlap(lists: Sequence[Ints], page_size: int) -> float:
    """Return the mean fraction of `page_size` items that two of `lists` have in common."""
    if len(lists) < 2:
        return 0.0
    counts = np.bincount(np.concatenate(lists))
    return float((counts * (counts - 1)).sum() / (len(lists) * (len(lists) - 1) * page_size))


def fit_exposure_penalties(
    items: Ints, scores: Floats, item_count: int, max_overlap: float, config: ExposureConfig
) -> Floats:
    """Maximize the total score of the first pages subject to `max_overlap`, by a subgradient method.

    The overlap is the sum of the squared fractions of pages that contain each item. At the optimum, an item's penalty
    is therefore its fraction times one Lagrange multiplier.

    Args:
        items: Each sampled user's best items, shape (users, pool size). `item_count` is the padding.
        scores: Their scores, with -inf for padding.

    Returns:
        Shape (item_count,). All are 0 if the overlap is within the limit.
    """
    page_size = config.page_size
    max_overlap = max(max_overlap, MIN_OVERLAP_FACTOR * page_size / max(item_count, 1))
    distinct_items, indices = np.unique(items, return_inverse=True)
    penalties = np.zeros(len(distinct_items))
    multiplier = 0.0
    for iteration in range(config.iterations):
        pages = np.argpartition(penalties[indices] - scores, page_size, axis=1)[:, :page_size]
        counts = np.bincount(np.take_along_axis(indices, pages, axis=1).ravel(), minlength=len(distinct_items))
        fractions = counts / len(items) * (distinct_items < item_count)
        overlap = max(float(np.square(fractions).sum()) / page_size, 1e-9)
        if not iteration and overlap <= max_overlap:
            break
        step = INITIAL_STEP * STEP_DECAY**iteration
        multiplier = max(multiplier + step * float(np.clip(6 * np.log(overlap / max_overlap), -2, 2)), 0)
        penalties += np.clip((multiplier * fractions - penalties) / 2, -step, step)
    result = np.zeros(item_count + 1, np.float32)
    result[distinct_items] = penalties * (penalties >= MIN_PENALTY)
    return result[:-1]


def refund_first_page(penalties: Floats, scores: Floats, config: ExposureConfig) -> Floats:
    """Return `penalties`, reduced for the items that reach the first page despite them.

    A penalty decides whether an item is on the page; its position there follows its merit.

    Args:
        scores: The scores before penalties, with -inf for items that the user has seen.
    """
    penalized_scores = scores - penalties
    is_on_page = penalized_scores >= find_kth_largest(penalized_scores, config.page_size)
    refunded: Floats = penalties * (1 - config.first_page_refund * is_on_page)
    return refunded
