"""Means, damped means and cross-validation folds."""

import numpy as np

from inkstar.numeric.arrays import Floats, Ints


def center_columns(values: Floats) -> Floats:
    """Subtract from each column the mean of its values that are not NaN. Unlike `np.nanmean`, this never warns."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    centered: Floats = values - np.nansum(values, axis=0) / np.maximum(counts, 1)
    return centered


def compute_damped_means(sums: Floats, counts: Ints | Floats, damping: float, prior_mean: float = 0) -> Floats:
    """Return each group's mean after adding `damping` pseudo-observations of `prior_mean` (a Bayesian average).

    Args:
        sums: Sum of each group's values, shape (groups,).
        counts: Number of values in each group, shape (groups,).
    """
    means: Floats = (sums + damping * prior_mean) / (counts + damping)
    return means


def assign_folds(hashes: Ints, fold_count: int) -> Ints:
    """Map text hashes to fold indices. Duplicate texts share a fold, so none leaks into its own training set."""
    return (hashes % fold_count).astype(np.intp)
