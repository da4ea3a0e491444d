"""The user-item bias model, and what derives from it: item quality and predicted ratings."""

import numpy as np

from inkstar.numeric.arrays import Floats, Ints, Sparse
from inkstar.numeric.statistics import compute_damped_means
from inkstar.recommend.feedback import Feedback
from inkstar.recommend.item_priors import ITEM_DAMPING
from inkstar.recommend.profile import UserProfile
from inkstar.recommend.sparse_rows import GroupedRows, keep_top_k

USER_DAMPING = 3
BIAS_ITERATIONS = 3
MIN_STANDARD_DEVIATION = 0.03  # smaller differences between items are not magnified
FULL_RELIABILITY = 0.55  # reliability of the item biases at which quality is not shrunk
QUALITY_NEIGHBOUR_COUNT = 30
SIMILARITY_DAMPING = 4.0  # total similarity at which a user's residuals on similar items count half


def fit_item_biases(feedback: Feedback, values: Floats, sample_weights: Floats, item_count: int) -> Floats:
    """Fit damped item biases to `values`, net of user biases and ignoring NaN.

    Args:
        values: Shape (feedback rows,), like `sample_weights`.

    Returns:
        Shape (item_count + 1,). The last entry is 0, for items that are newer than the model.
    """
    observed = ~np.isnan(values)
    item_biases: Floats = np.zeros(item_count + 1)
    if not observed.any():
        return item_biases
    users = feedback.users[observed].astype(np.intp)
    items = feedback.items[observed].astype(np.intp)
    weights = sample_weights[observed]
    residuals = values[observed] - values[observed].mean()
    user_counts = np.bincount(users)
    item_counts = np.bincount(items, weights, item_count + 1)
    for _ in range(BIAS_ITERATIONS):
        user_sums = np.bincount(users, residuals - item_biases[items])
        user_biases = compute_damped_means(user_sums, user_counts, USER_DAMPING)
        item_sums = np.bincount(items, weights * (residuals - user_biases[users]), item_count + 1)
        item_biases = compute_damped_means(item_sums, item_counts, ITEM_DAMPING)
    return item_biases


def compute_auxiliary_quality(
    feedback: Feedback, sample_weights: Floats, text_lengths: Floats, text_similarity: Sparse
) -> Floats:
    """Estimate item quality from two signals that supplement noisy virtual ratings. Shape (items + 1,).

    One is the item's bias in review length. Long reviews mean delight in some datasets and anger in others, so it is
    weighted by its correlation with the rating bias. The other is the quality of the items with similar review text.

    Args:
        text_lengths: Characters per feedback row, or NaN without text.
    """
    item_count = text_similarity.shape[0]
    length_biases = fit_item_biases(feedback, np.log1p(text_lengths), sample_weights, item_count)
    rating_biases = fit_item_biases(feedback, feedback.ratings, sample_weights, item_count)
    rated_items = _get_rated_items(feedback)
    length_scores = _standardize_values(length_biases, rated_items)
    rating_scores = _standardize_values(rating_biases, rated_items)
    correlation = (length_scores * rating_scores)[rated_items].sum() / max(len(rated_items), 1)
    scores = length_scores * float(np.clip(3 * correlation, -0.8, 0.8))
    neighbours = keep_top_k(text_similarity, text_similarity.data, QUALITY_NEIGHBOUR_COUNT)
    neighbour_sums = neighbours @ (rating_scores + scores)[:-1]
    scores[:-1] += compute_damped_means(neighbour_sums, neighbours.sum(axis=1), damping=1)
    return scores


def compute_quality(feedback: Feedback, item_biases: Floats, auxiliary_quality: Floats) -> Floats:
    """Return standardized item quality, shrunk where items differ little more than by chance. Shape (items + 1,)."""
    rated_items = _get_rated_items(feedback)
    if not len(rated_items):
        return np.zeros_like(item_biases)
    residuals = feedback.ratings[~np.isnan(feedback.ratings)] - item_biases[rated_items]
    rating_counts = np.bincount(rated_items)[rated_items]
    noise_variance = residuals.var() * np.mean(rating_counts / (rating_counts + ITEM_DAMPING) ** 2)
    reliability = 1 - noise_variance / max(float(item_biases[rated_items].var()), MIN_STANDARD_DEVIATION**2)
    shrinkage_factor = float(np.clip(reliability / FULL_RELIABILITY, 0.5, 1)) ** 3
    combined = _standardize_values(item_biases, rated_items) + auxiliary_quality
    return shrinkage_factor * _standardize_values(combined, rated_items)


def predict_item_ratings(
    items: Ints, expected_ratings: Floats, profile: UserProfile, similarities: GroupedRows, item_groups: Ints
) -> Floats:
    """Predict normalized ratings as the item's expected rating, plus the user's bias and residuals on similar items.

    Args:
        expected_ratings: Shape (model's items + 1,); the last entry is for newer items.
        similarities: The similarity row of each of the profile's items.
        item_groups: The group of each of `items` in `similarities`, or its `group_count` for an item in no row.
    """
    predictions = expected_ratings.take(items, mode="clip")
    is_rated = ~np.isnan(profile.ratings)
    if rating_count := np.count_nonzero(is_rated):
        residuals = np.where(is_rated, profile.ratings - expected_ratings.take(profile.items), 0)
        user_bias = float(np.add.reduce(residuals)) / (rating_count + USER_DAMPING)
        residual_sums = similarities.sum_weighted_rows((residuals - user_bias) * is_rated).take(item_groups)
        similarity_sums = similarities.sum_weighted_rows(is_rated).take(item_groups)
        predictions = predictions + user_bias + residual_sums / (similarity_sums + SIMILARITY_DAMPING)
    return np.minimum(np.maximum(predictions, -1), 1)


def _get_rated_items(feedback: Feedback) -> Ints:
    return feedback.items[~np.isnan(feedback.ratings)]


def _standardize_values(item_values: Floats, rated_items: Ints) -> Floats:
    standard_deviation = float(item_values[rated_items].std()) if len(rated_items) else 0
    return item_values / max(standard_deviation, MIN_STANDARD_DEVIATION)
