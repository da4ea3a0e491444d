"""Supervised training on explicit ratings and manual corrections, on top of the self-trained model.

A fold's weights, boundary and rating curve are all independent of the ratings of the reviews in that fold.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from inkstar.numeric.arrays import Bools, Floats
from inkstar.numeric.ridge import fit_ridge, fit_ridge_in_chunks
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.linear.calibration import DEFAULT_CURVE, fit_boundary, fit_rating_curve
from inkstar.sentiment.linear.config import SelfTrainingConfig
from inkstar.sentiment.linear.folds import (
    FOLD_COUNT,
    FoldModels,
    TrainingRows,
    balance_classes,
    build_training_masks,
    compute_lexicon_feature,
)

FOLD_PAIRS = list(combinations(range(FOLD_COUNT), 2))


class SupervisedFit(NamedTuple):
    models: FoldModels
    rating_curves: Floats  # shape (folds, knots)
    has_both_classes: Bools  # per fold: enough high and low ratings to predict without a lexicon


def _calibrate_folds(pair_margins: Floats, rows: TrainingRows, damping: float) -> tuple[Floats, Floats]:
    """Return each fold's boundary and rating curve, by nested cross-validation on the other folds.

    Args:
        pair_margins: Margins from the models that leave out each of FOLD_PAIRS, shape (reviews, pairs).
    """
    pair_index = np.zeros((FOLD_COUNT, FOLD_COUNT), np.intp)
    for index, (first_fold, second_fold) in enumerate(FOLD_PAIRS):
        pair_index[first_fold, second_fold] = pair_index[second_fold, first_fold] = index
    boundaries = np.zeros(FOLD_COUNT)
    curves = []
    for fold in range(FOLD_COUNT):
        other_rows = np.flatnonzero(rows.fold != fold)
        margins = pair_margins[other_rows, pair_index[fold, rows.fold[other_rows]]]
        ratings = rows.explicit_rating[other_rows]
        boundaries[fold] = fit_boundary(margins, ratings, damping)
        curves.append(fit_rating_curve(margins - boundaries[fold], ratings))
    return boundaries, np.array(curves)


def fit_ratings(base: FoldModels, rows: TrainingRows, config: SelfTrainingConfig, chunk_map: ChunkMap) -> SupervisedFit:
    """Fit the residuals of `base` on the rated reviews, and calibrate the sum."""
    rows = rows.select(~np.isnan(rows.explicit_rating) & np.isnan(rows.corrected_label))
    ratings = rows.explicit_rating
    if not len(ratings):
        return SupervisedFit(base, np.tile(DEFAULT_CURVE, (FOLD_COUNT, 1)), np.zeros(FOLD_COUNT, bool))
    fold_masks = build_training_masks(rows.fold)
    pair_masks = [fold_masks[:, first_fold] & fold_masks[:, second_fold] for first_fold, second_fold in FOLD_PAIRS]
    training_masks = np.column_stack([fold_masks, *pair_masks])
    # Ratings of a single class carry no information about the boundary.
    minority_counts = np.minimum(training_masks[ratings > 0].sum(axis=0), training_masks[ratings < 0].sum(axis=0))
    shrinkage_factors = minority_counts / (minority_counts + config.rating_damping)

    # The two terms of the base margin are extra features, so that the regression can rescale them.
    base_margins = base.compute_margins(rows)
    lexicon_feature = compute_lexicon_feature(rows.lexicon_score, rows.token_count)
    base_terms = np.column_stack([base.compute_learned_margins(rows), lexicon_feature]).astype(np.float32)
    features = csr_array(hstack([rows.features, csr_array(base_terms)], format="csr"))
    residuals = np.clip(config.rating_gain * ratings, -1, 1) - base_margins
    sample_weights = balance_classes(training_masks.astype(np.float32), ratings > 0, config.rating_balance_exponent)
    fit = fit_ridge_in_chunks(
        features, residuals, sample_weights, config.rating_penalty, config.rating_intercept_penalty, chunk_map
    )
    coefficients = fit.coefficients * shrinkage_factors.astype(np.float32)
    intercepts = fit.intercepts * shrinkage_factors
    adjusted_margins = base_margins[:, None] + features @ coefficients + intercepts
    boundaries, curves = _calibrate_folds(adjusted_margins[:, FOLD_COUNT:], rows, config.rating_damping)

    fold_coefficients = coefficients[:, :FOLD_COUNT]
    base_scale = 1 + fold_coefficients[-2]
    models = FoldModels(
        weights=base_scale * base.weights + fold_coefficients[:-2],
        intercept=base_scale * base.intercept + intercepts[:FOLD_COUNT] - boundaries,
        lexicon_weight=base.lexicon_weight + fold_coefficients[-1],
    )
    return SupervisedFit(models, curves, has_both_classes=minority_counts[:FOLD_COUNT] >= config.min_ratings_per_class)


def fit_corrections(base: FoldModels, rows: TrainingRows, config: SelfTrainingConfig) -> FoldModels:
    """Adjust the weights to agree with the manual labels. Unlike a rating, a correction trains every fold."""
    rows = rows.select(~np.isnan(rows.corrected_label))
    if not len(rows.corrected_label):
        return base
    lexicon_terms = compute_lexicon_feature(rows.lexicon_score, rows.token_count)[:, None] * base.lexicon_weight
    residuals = rows.corrected_label[:, None] - (rows.features @ base.weights + base.intercept + lexicon_terms)
    # Corrections are a biased sample, so they must not move the intercept.
    sample_weights = np.ones_like(residuals)
    fit = fit_ridge(rows.features, residuals, sample_weights, config.correction_penalty, intercept_penalty=np.inf)
    return base._replace(weights=base.weights + fit.coefficients)
