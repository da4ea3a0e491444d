"""Cross-fitting: each text belongs to one fold, and is predicted by the model that was trained on the other folds."""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse

FOLD_COUNT = 5
LEXICON_WEIGHT = 0.25
SHORT_REVIEW_TOKENS = 12
SHORT_REVIEW_WEIGHT = 0.6
SHORT_REVIEW_GAIN = 3


class TrainingRows(NamedTuple):
    """The training reviews of one language, a row each."""

    features: Sparse  # TF-IDF, shape (reviews, features)
    lexicon_score: Floats
    token_count: Ints
    fold: Ints
    explicit_rating: Floats  # normalized, NaN where there is none
    corrected_label: Floats  # 1, 0 or -1, and NaN where there is none

    def select(self, mask: Bools) -> TrainingRows:
        return TrainingRows._make([self.features[np.flatnonzero(mask)], *(column[mask] for column in self[1:])])


class FoldModels(NamedTuple):
    """A linear model per fold: `margin = features @ weights + intercept + lexicon_weight * lexicon_feature`."""

    weights: Floats  # shape (features, folds)
    intercept: Floats  # shape (folds,)
    lexicon_weight: Floats  # shape (folds,)

    def compute_learned_margins(self, rows: TrainingRows) -> Floats:
        """Return each review's out-of-fold margin without the lexicon term."""
        margins: Floats = (rows.features @ self.weights + self.intercept)[np.arange(len(rows.fold)), rows.fold]
        return margins

    def compute_margins(self, rows: TrainingRows) -> Floats:
        lexicon_feature = compute_lexicon_feature(rows.lexicon_score, rows.token_count)
        return self.compute_learned_margins(rows) + self.lexicon_weight[rows.fold] * lexicon_feature


def build_training_masks(fold: Ints) -> Bools:
    """Return which reviews train each fold's model, shape (reviews, folds)."""
    masks: Bools = fold[:, None] != np.arange(FOLD_COUNT)
    return masks


def compute_lexicon_feature(lexicon_score: Floats, token_count: Ints) -> Floats:
    """Scale the lexicon score, with more weight in short reviews.

    A short review has few n-grams, whose noise must not outweigh even a weak lexicon score.
    """
    shortness = 1 / (1 + np.square(np.square(token_count / SHORT_REVIEW_TOKENS)))
    short_review_term = SHORT_REVIEW_WEIGHT * shortness * np.tanh(SHORT_REVIEW_GAIN * lexicon_score)
    feature: Floats = LEXICON_WEIGHT * lexicon_score + short_review_term
    return feature


def balance_classes(sample_weights: Floats, is_positive: Bools, exponent: float) -> Floats:
    """Upweight the minority class in each column of `sample_weights`, of shape (reviews, models).

    An `exponent` of 1 gives both classes the same total, like the paper's ratio control, and 0 changes nothing.
    """
    class_totals = np.stack([sample_weights[~is_positive].sum(axis=0), sample_weights[is_positive].sum(axis=0)]) + 1
    class_factors = (class_totals.mean(axis=0) / class_totals) ** exponent
    balanced_weights: Floats = sample_weights * class_factors[is_positive.astype(np.intp)]
    return balanced_weights
