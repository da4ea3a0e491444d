"""Calibration: the decision boundary, and the mapping from margins to scores and virtual ratings."""

import numpy as np

from inkstar.numeric.arrays import Floats, Ints

SCORE_GAIN = 1.2
KNOT_SCORES = np.linspace(-1, 1, 11)
DEFAULT_CURVE = KNOT_SCORES
CURVE_DAMPING = 2.0  # pseudo-observations of DEFAULT_CURVE at each knot
CANDIDATE_BOUNDARIES = np.linspace(-0.5, 0.5, 41)
BOUNDARY_BANDWIDTH = 0.08


def convert_to_scores(margins: Floats) -> Floats:
    return np.asarray(np.tanh(SCORE_GAIN * margins))


def fit_boundary(margins: Floats, ratings: Floats, damping: float) -> float:
    """Return the margin that separates positive from negative normalized `ratings` with the best smoothed macro-F1.

    The result is shrunk toward 0: by half when the minority class has `damping` reviews.
    """
    is_high = ratings > 0
    is_low = ratings < 0
    minority_count = min(is_high.sum(), is_low.sum())
    if not minority_count:
        return 0
    positive_probability = (1 + np.tanh((margins[:, None] - CANDIDATE_BOUNDARIES) / (2 * BOUNDARY_BANDWIDTH))) / 2
    true_positives = positive_probability[is_high].sum(axis=0)
    true_negatives = (1 - positive_probability[is_low]).sum(axis=0)
    correct_counts = np.stack([true_positives, true_negatives])
    error_count = is_high.sum() + is_low.sum() - correct_counts.sum(axis=0)
    macro_f1 = (correct_counts / (2 * correct_counts + error_count)).sum(axis=0)
    return float(CANDIDATE_BOUNDARIES[macro_f1.argmax()] * minority_count / (minority_count + damping))


def fit_rating_curve(margins: Floats, ratings: Floats) -> Floats:
    """Return the normalized rating at each of KNOT_SCORES, by isotonic regression on kernel-weighted means."""
    from scipy.optimize import isotonic_regression

    knot_distances = np.abs(convert_to_scores(margins)[:, None] - KNOT_SCORES)
    kernel_weights = np.maximum(1 - knot_distances / (KNOT_SCORES[1] - KNOT_SCORES[0]), 0)
    total_weights = kernel_weights.sum(axis=0) + CURVE_DAMPING
    means = ((kernel_weights * ratings[:, None]).sum(axis=0) + CURVE_DAMPING * DEFAULT_CURVE) / total_weights
    return np.asarray(isotonic_regression(means, weights=total_weights).x)


def interpolate_ratings(curves: Floats, curve_index: Ints, score: Floats) -> Floats:
    """Evaluate `curves[curve_index]` at `score` for each review. `curves` has shape (curves, knots)."""
    position = (score + 1) * ((len(KNOT_SCORES) - 1) / 2)
    left_knot = np.minimum(position.astype(np.intp), len(KNOT_SCORES) - 2)
    left_rating = curves[curve_index, left_knot]
    right_rating = curves[curve_index, left_knot + 1]
    rating: Floats = left_rating + (right_rating - left_rating) * (position - left_knot)
    return rating
