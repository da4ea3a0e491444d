"""Calibration: make a list reflect a user's tastes in proportion, where a plain sum lets the largest take all."""

import numpy as np

from inkstar.numeric.arrays import Floats, Ints
from inkstar.recommend.sparse_rows import SparseRows


def calibrate_scores(
    scores: Floats, rows: SparseRows, groups: Ints, history_weights: Floats, pool_size: int, strength: float
) -> None:
    """Redistribute the `pool_size` highest positive `scores`, in place, in the order of a Sainte-Laguë apportionment.

    Each candidate is attributed to the history items in proportion to what they added to its score. Its quotient is
    the number of better candidates with the same attribution, plus a half, over those history items' weight.

    Args:
        scores: Shape (candidates,), with 0 for the items that the user has seen.
        rows: The weighted similarity row of each history item.
        groups: The candidate of each entry in `rows`.
        history_weights: Shape (history items,).
        strength: From 0, which changes nothing, to 1.
    """
    first_position = max(len(scores) - pool_size, 0)
    pool = scores.argpartition(first_position)[first_position:]
    pool = pool.compress(scores.take(pool) > 0)
    pool = pool.take(scores.take(pool).argsort()[::-1])
    pool_scores = scores.take(pool)
    pool_positions = np.zeros(len(scores), np.intp)  # 0 for a candidate outside the pool
    pool_positions[pool] = np.arange(1, len(pool) + 1)
    contributions = np.zeros((len(history_weights), len(pool) + 1))
    contributions[rows.get_row_positions(), pool_positions.take(groups)] = rows.values
    attributions = np.maximum(contributions[:, 1:], 1e-12)
    attributions /= np.add.reduce(attributions)
    seat_counts = attributions.cumsum(axis=1) - 0.5 * attributions
    quotients = (1 / (np.abs(history_weights) + 1e-9)) @ (attributions * seat_counts)
    order = quotients.argsort(kind="stable")
    scores[pool.take(order)] = strength * pool_scores + (1 - strength) * pool_scores.take(order)
