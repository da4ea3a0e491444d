"""Self-training: fit a ridge regression on n-grams to the lexicon's scores, which serve as pseudo-labels.

There is only one round, because a model that trains on its own predictions drifts from sentiment to topic.
"""

import numpy as np

from inkstar.numeric.arrays import Floats
from inkstar.numeric.ridge import RidgeFit, fit_ridge
from inkstar.sentiment.linear.config import SelfTrainingConfig
from inkstar.sentiment.linear.folds import FOLD_COUNT, FoldModels, TrainingRows, balance_classes, build_training_masks

LEXICON_ONLY_WEIGHT = 2.0
MIXTURE_BIN_COUNT = 200
MIXTURE_ITERATIONS = 30
MIN_COMPONENT_SIZE = 20  # reviews
VARIANCE_FLOOR = 0.01


def create_lexicon_only_models(feature_count: int) -> FoldModels:
    return FoldModels(
        weights=np.zeros((feature_count, FOLD_COUNT), np.float32),
        intercept=np.zeros(FOLD_COUNT),
        lexicon_weight=np.full(FOLD_COUNT, LEXICON_ONLY_WEIGHT),
    )


def _estimate_prior_boundary(margins: Floats, lexicon_score: Floats, prior_shift: float) -> float:
    """Return a boundary that slightly favors the majority class, with a lower bound on the size of each class.

    The regression is biased toward the majority class. The lexicon makes errors in both directions, so on imbalanced
    data most of its weak minority predictions are wrong. The lower bound is therefore the lexicon's count for the
    class, weighted by the absolute scores.
    """
    log_odds = np.log((np.count_nonzero(margins > 0) + 1) / (np.count_nonzero(margins < 0) + 1))
    min_negative_count = int(np.maximum(-lexicon_score, 0).sum())
    min_positive_count = int(np.maximum(lexicon_score, 0).sum())
    sorted_margins = np.concatenate([[-np.inf], np.sort(margins), [np.inf]])
    lowest, highest = sorted_margins[[min_negative_count, -1 - min_positive_count]]
    return float(np.clip(-prior_shift * log_odds, lowest, highest))


def _fit_mixture_boundary(margins: Floats, initial_boundary: float) -> tuple[float, float]:
    """Fit two Gaussians to `margins` by EM. Return the point where their posteriors are equal, and Ashman's D."""
    counts, edges = np.histogram(margins, MIXTURE_BIN_COUNT)
    centers = (edges[1:] + edges[:-1]) / 2
    responsibilities = np.stack([centers <= initial_boundary, centers > initial_boundary]).astype(float)
    for _ in range(MIXTURE_ITERATIONS):
        weights = responsibilities * counts
        sizes = weights.sum(axis=1, keepdims=True)
        if sizes.min() < MIN_COMPONENT_SIZE:
            return initial_boundary, 0
        means = (weights * centers).sum(axis=1, keepdims=True) / sizes
        squared_distances = (centers - means) ** 2
        variances = (weights * squared_distances).sum(axis=1, keepdims=True) / sizes + VARIANCE_FLOOR
        log_densities = np.log(sizes / np.sqrt(variances)) - squared_distances / (2 * variances)
        responsibilities = np.exp(log_densities - np.logaddexp(*log_densities))
    negative_mean, positive_mean = means.ravel()
    # Two clusters on one side of 0 are degrees of one polarity, such as short and long praise.
    if not negative_mean < 0 < positive_mean:
        return initial_boundary, 0
    is_between = (centers >= negative_mean) & (centers <= positive_mean)
    log_odds = (log_densities[1] - log_densities[0])[is_between]
    boundary = np.interp(0, log_odds, centers[is_between])
    return float(boundary), float((positive_mean - negative_mean) / np.sqrt(variances.mean()))


def _blend_centroids(fit: RidgeFit, rows: TrainingRows, config: SelfTrainingConfig) -> RidgeFit:
    """Average the regression with a centroid classifier, whose weight for a feature is its mean pseudo-label.

    The regression can fit the pseudo-labels with the lexicon's own words. Centroids also credit the words that
    merely co-occur with them, which is what self-training is meant to discover.
    """
    masks = build_training_masks(rows.fold).astype(np.float32)
    labels = rows.lexicon_score * np.abs(rows.lexicon_score)
    label_sums = rows.features.T @ (masks * (labels - labels.mean()).astype(np.float32)[:, None])
    centroids = label_sums / (rows.features.T @ masks + np.float32(config.centroid_damping))
    out_of_fold = np.arange(len(labels)), rows.fold
    ridge_margins = (rows.features @ fit.coefficients + fit.intercepts)[out_of_fold]
    centroid_margins = (rows.features @ centroids)[out_of_fold]
    # The centroid margins get the mean and the deviation of the regression's.
    scale = float(ridge_margins.std() / (centroid_margins.std() + 1e-6))
    offset = float(ridge_margins.mean() - scale * centroid_margins.mean())
    share = config.centroid_share
    return RidgeFit(
        coefficients=(1 - share) * fit.coefficients + share * scale * centroids,
        intercepts=(1 - share) * fit.intercepts + share * offset,
    )


def fit_pseudo_labels(rows: TrainingRows, config: SelfTrainingConfig) -> FoldModels:
    """Fit a model per fold without using ratings or corrections."""
    if len(rows.fold) < config.min_reviews:
        return create_lexicon_only_models(rows.features.shape[1])
    confidence = np.abs(rows.lexicon_score) ** config.confidence_exponent
    is_positive = rows.lexicon_score > 0
    sample_weights = confidence[:, None] * build_training_masks(rows.fold)
    sample_weights = balance_classes(sample_weights, is_positive, config.pseudo_label_balance_exponent)
    targets = np.tanh(config.pseudo_label_gain * rows.lexicon_score)
    fit = fit_ridge(rows.features, targets, sample_weights, config.pseudo_label_penalty, intercept_penalty=1)

    fit = _blend_centroids(fit, rows, config)
    minority_weight = min(confidence[is_positive].sum(), confidence[~is_positive].sum())
    shrinkage_factor = float(minority_weight / (minority_weight + config.pseudo_label_damping))
    models = FoldModels(
        weights=shrinkage_factor * fit.coefficients,
        intercept=shrinkage_factor * fit.intercepts,
        lexicon_weight=np.full(FOLD_COUNT, shrinkage_factor + (1 - shrinkage_factor) * LEXICON_ONLY_WEIGHT),
    )
    margins = models.compute_margins(rows)
    boundary = _estimate_prior_boundary(margins, rows.lexicon_score, shrinkage_factor * config.prior_shift)
    # Where reviewers are uniformly polite or harsh, the lexicon's 0 is misplaced, but the margins are bimodal.
    mixture_boundary, separation = _fit_mixture_boundary(margins, boundary)
    boundary += float(np.interp(separation, config.bimodality_range, (0, 1))) * (mixture_boundary - boundary)
    boundary = float(np.clip(boundary, -config.max_boundary_shift, config.max_boundary_shift))
    return models._replace(intercept=models.intercept - boundary)
