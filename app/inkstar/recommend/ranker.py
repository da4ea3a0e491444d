"""Learning to rank: fit the score's weights with a listwise softmax loss, shrunk toward their defaults."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats
from inkstar.recommend.config import ITEM_FEATURE_WEIGHTS, SIMILARITY_WEIGHTS, HybridConfig, WeightBounds, Weights

MIN_WEIGHT_SCALE = 0.3  # added to a default's magnitude to give the unit in which its change is penalized
MAX_ITERATIONS = 30


class ValidationSamples(NamedTuple):
    """The candidates of sampled users, with their features."""

    item_features: Floats  # shape (ITEM_FEATURE_WEIGHTS, users, candidates)
    similarities: Floats  # shape (SIMILARITY_WEIGHTS, users, candidates)
    gains: Floats  # shape (users, candidates); how much the user went on to like the item, or 0
    is_padding: Bools  # shape (users, candidates)

    @classmethod
    def concatenate(cls, parts: Sequence[ValidationSamples]) -> ValidationSamples:
        return cls._make(np.concatenate(arrays, axis=-2) for arrays in zip(*parts, strict=True))


class SoftmaxLoss:
    """The negative log-likelihood of picking each user's targets from their candidates. Users count equally."""

    def __init__(self, samples: ValidationSamples, config: HybridConfig) -> None:
        self.samples = samples
        self.affinity_weight = config.affinity_weight
        self.probability_floor = config.validation.probability_floor
        self.targets = (samples.gains / np.count_nonzero(samples.gains, axis=1, keepdims=True)).astype(np.float32)
        self.offsets = np.where(samples.is_padding, np.float32(-100), np.float32(0))

    def compute_loss(self, weights: Floats) -> tuple[float, Floats]:
        """Return the loss and its gradient. `weights` has the item features' weights, then the similarities'."""
        item_features, similarities, _, _ = self.samples
        feature_weights, similarity_weights = np.split(weights.astype(np.float32), [len(item_features)])
        # `einsum` does not call BLAS, whose rounding depends on the thread count.
        affinity = np.einsum("f,fuc->uc", similarity_weights, similarities)
        scores = self.offsets + np.einsum("f,fuc->uc", feature_weights, item_features)
        scores += self.affinity_weight * np.arcsinh(affinity)
        probabilities = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        loss = -(self.targets * np.log1p(probabilities / self.probability_floor)).sum(dtype=float)

        effective_targets = self.targets * probabilities / (probabilities + self.probability_floor)
        score_gradients = probabilities * effective_targets.sum(axis=1, keepdims=True) - effective_targets
        affinity_gradients = score_gradients * self.affinity_weight / np.sqrt(1 + affinity**2)
        feature_gradient = np.einsum("fuc,uc->fu", item_features, score_gradients).sum(axis=1, dtype=float)
        similarity_gradient = np.einsum("fuc,uc->fu", similarities, affinity_gradients).sum(axis=1, dtype=float)
        return float(loss), np.concatenate((feature_gradient, similarity_gradient))


def get_default_weights(bounds: Mapping[str, WeightBounds]) -> Weights:
    return {name: bound.default for name, bound in bounds.items()}


def fit_weights(samples: ValidationSamples | None, config: HybridConfig, use_item_features: bool) -> Weights:
    """Return the weights by name: the defaults if there are no `samples`."""
    from scipy.optimize import Bounds, minimize  # slow to import

    bounds = (ITEM_FEATURE_WEIGHTS if use_item_features else {}) | SIMILARITY_WEIGHTS
    if samples is None:
        return get_default_weights(bounds)
    if not use_item_features:
        samples = samples._replace(item_features=samples.item_features[:0])
    defaults, minimums, maximums = np.array(list(bounds.values())).T
    scales = np.abs(defaults) + MIN_WEIGHT_SCALE
    softmax_loss = SoftmaxLoss(samples, config)
    shrinkage = config.validation.shrinkage

    def compute_objective(changes: Floats) -> tuple[float, Floats]:
        loss, gradient = softmax_loss.compute_loss(defaults + changes * scales)
        return loss + shrinkage * float(changes @ changes) / 2, gradient * scales + shrinkage * changes

    result = minimize(
        compute_objective,
        np.zeros(len(defaults)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds((minimums - defaults) / scales, (maximums - defaults) / scales),
        options={"maxiter": MAX_ITERATIONS, "ftol": 1e-4},
    )
    return dict(zip(bounds, (defaults + result.x * scales).round(3).tolist(), strict=True))
