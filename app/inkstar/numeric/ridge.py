"""Many weighted ridge regressions on one sparse feature matrix, solved together by conjugate gradients."""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Floats, Ints, Sparse
from inkstar.numeric.statistics import center_columns
from inkstar.parallel.chunks import ChunkMap, iter_slices

ITERATION_COUNT = 12
MODELS_PER_CHUNK = 8
TARGETS_PER_PASS = 9
EPSILON = np.float32(1e-20)


class RidgeFit(NamedTuple):
    """The predictions are `features @ coefficients + intercepts`."""

    coefficients: Floats  # shape (features, models)
    intercepts: Floats  # shape (models,)


class CrossFit(NamedTuple):
    """Ridge models of centered targets: a prediction is the difference from the target's mean."""

    coefficients: Floats  # shape (features, targets), fitted on all folds
    intercepts: Floats  # shape (targets,)
    out_of_fold_predictions: Floats  # shape (samples, targets); meaningful only where the target is observed
    last_target_coefficients: Floats  # shape (features, folds); column k is fitted without fold k


def fit_ridge(
    features: Sparse, targets: Floats, sample_weights: Floats, penalty: float, intercept_penalty: float = 0
) -> RidgeFit:
    """Fit one model per column of `sample_weights`, with one pass over `features` serving all of them.

    The models share no arithmetic and the iteration count is fixed, so a sample with weight 0 has no effect at all on
    that model. Cross-validation relies on this.

    Args:
        features: Shape (samples, features).
        targets: Finite values, shape (samples,) if the models share them, else (samples, models).
        sample_weights: Shape (samples, models).
        penalty: L2 penalty on the coefficients.
        intercept_penalty: L2 penalty on the intercepts. Infinity fixes them at 0.
    """
    sample_weights = sample_weights.astype(np.float32)
    total_weights = sample_weights.sum(axis=0) + np.float32(intercept_penalty) + EPSILON

    def center_and_weight(values: Floats) -> Floats:
        means = _dot_columns(sample_weights, values) / total_weights
        return np.asarray(sample_weights * (values - means))

    targets = targets.astype(np.float32).reshape(len(sample_weights), -1)
    targets = np.broadcast_to(targets, sample_weights.shape)
    residual = features.T @ center_and_weight(targets)
    squared_residual = _dot_columns(residual, residual)
    direction = residual.copy()
    coefficients = np.zeros_like(residual)
    for _ in range(ITERATION_COUNT):
        hessian_product = features.T @ center_and_weight(features @ direction)
        hessian_product += np.float32(penalty) * direction
        step_size = squared_residual / (_dot_columns(direction, hessian_product) + EPSILON)
        coefficients += step_size * direction
        residual -= step_size * hessian_product
        previous_squared_residual = squared_residual
        squared_residual = _dot_columns(residual, residual)
        direction *= squared_residual / (previous_squared_residual + EPSILON)
        direction += residual
    intercepts = _dot_columns(sample_weights, targets - features @ coefficients) / total_weights
    return RidgeFit(coefficients=coefficients, intercepts=intercepts)


def fit_ridge_in_chunks(
    features: Sparse,
    targets: Floats,
    sample_weights: Floats,
    penalty: float,
    intercept_penalty: float,
    chunk_map: ChunkMap,
) -> RidgeFit:
    """Run `fit_ridge` through `chunk_map`, MODELS_PER_CHUNK models at a time. `targets` has shape (samples,)."""
    chunks = (sample_weights[:, models] for models in iter_slices(sample_weights.shape[1], MODELS_PER_CHUNK))
    fits = list(chunk_map(_fit_chunk, (features, targets, penalty, intercept_penalty), chunks))
    return RidgeFit(
        coefficients=np.hstack([fit.coefficients for fit in fits]),
        intercepts=np.concatenate([fit.intercepts for fit in fits]),
    )


def cross_fit_ridge(features: Sparse, targets: Floats, folds: Ints, fold_count: int, penalty: float) -> CrossFit:
    """Fit each target on all samples, and once without each fold.

    Args:
        features: Shape (samples, features).
        targets: Shape (samples, targets), with NaN where a target is not observed.
        folds: Fold index of each sample, shape (samples,).
    """
    target_count = targets.shape[1]
    coefficients = np.zeros((features.shape[1], target_count), np.float32)
    intercepts = np.zeros(target_count, np.float32)
    out_of_fold_predictions = np.zeros(targets.shape, np.float32)
    for columns in iter_slices(target_count, TARGETS_PER_PASS):
        # A pass reads only the samples that observe one of its targets.
        rows = np.flatnonzero(~np.isnan(targets[:, columns]).all(axis=1))
        pass_features = features if len(rows) == len(targets) else features[rows]
        # No sample is in fold `fold_count`, so that fold's models train on all samples.
        is_held_out = folds[rows, None] == np.arange(fold_count + 1)
        fold_targets = np.where(is_held_out[:, :, None], np.nan, targets[rows, None, columns])
        model_shape = fold_targets.shape[1:]
        fit = _fit_centered(pass_features, fold_targets.reshape(len(rows), -1), penalty)
        predictions = pass_features @ fit.coefficients + fit.intercepts
        out_of_fold_predictions[rows, columns] = predictions.reshape(fold_targets.shape)[is_held_out]
        fold_coefficients = fit.coefficients.reshape(features.shape[1], *model_shape)
        coefficients[:, columns] = fold_coefficients[:, fold_count]
        intercepts[columns] = fit.intercepts.reshape(model_shape)[fold_count]
    return CrossFit(
        coefficients=coefficients,
        intercepts=intercepts,
        out_of_fold_predictions=out_of_fold_predictions,
        last_target_coefficients=fold_coefficients[:, :fold_count, -1],
    )


def _fit_centered(features: Sparse, targets: Floats, penalty: float) -> RidgeFit:
    centered_targets = np.nan_to_num(center_columns(targets))
    return fit_ridge(features, centered_targets, (~np.isnan(targets)).astype(np.float32), penalty)


def _fit_chunk(shared: tuple[Sparse, Floats, float, float], sample_weights: Floats) -> RidgeFit:
    features, targets, penalty, intercept_penalty = shared
    return fit_ridge(features, targets, sample_weights, penalty, intercept_penalty)


def _dot_columns(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->j", left, right)
    return products
