"""The trained parameters: a linear model for each language and fold."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from inkstar.numeric.arrays import Arrays, Bools, Floats, Ints
from inkstar.numeric.statistics import assign_folds
from inkstar.sentiment.lexicon_scoring import ParsedBatch
from inkstar.sentiment.linear.features import compute_feature_keys, list_review_features
from inkstar.sentiment.linear.folds import FOLD_COUNT
from inkstar.sentiment.prediction import sum_by_review
from inkstar.text.ngrams import compute_fingerprints
from inkstar.text.normalization import CharacterKind


class FeatureScores(NamedTuple):
    """A row per review."""

    model_index: Ints  # language * FOLD_COUNT + fold
    margin: Floats  # without the intercept and the lexicon term
    norm: Floats  # of the TF-IDF vector, by which the feature weights are divided


@dataclass(frozen=True, slots=True)
class LinearSentimentModel:
    keys: Ints  # sorted; the last is a sentinel for all features that were not seen in training
    idf: Floats  # per key
    weights: Floats  # shape (keys, folds), already multiplied by the IDF
    intercept: Floats  # this and the following fields are per model index
    lexicon_weight: Floats
    rating_curves: Floats  # shape (models, knots)
    has_both_classes: Bools  # it was trained on enough high and low ratings to predict without a lexicon

    def find_rows(self, keys: Ints) -> Ints:
        """Return the row of each key, or the sentinel's row."""
        rows = self.keys.searchsorted(keys)
        return np.where(self.keys[rows] == keys, rows, len(self.keys) - 1)

    def score_features(self, batch: ParsedBatch) -> FeatureScores:
        review_count = batch.tokens.review_count
        fold = assign_folds(compute_fingerprints(batch.tokens), FOLD_COUNT)
        model_index = batch.language * FOLD_COUNT + fold
        if len(self.keys) == 1:
            return FeatureScores(model_index, margin=np.zeros(review_count), norm=np.ones(review_count))
        keys, review = list_review_features(batch)
        # The keys are sorted, so each distinct key is looked up once.
        is_run_bound = np.ones(len(keys) + 1, bool)
        is_run_bound[1:-1] = keys[1:] != keys[:-1]
        run_bounds = is_run_bound.nonzero()[0]
        rows = self.find_rows(keys.take(run_bounds[:-1]))
        run_lengths = run_bounds[1:] - run_bounds[:-1]
        review = review.astype(np.intp)
        squared_idf = np.square(self.idf.take(rows)).astype(np.float64)
        norm = np.sqrt(sum_by_review(review, squared_idf.repeat(run_lengths), review_count))
        weight_indices = (rows * FOLD_COUNT).repeat(run_lengths)
        weight_indices += fold.take(review)
        weight_sums = sum_by_review(review, self.weights.take(weight_indices), review_count)
        return FeatureScores(model_index, margin=weight_sums / norm, norm=norm)

    def compute_vocabulary_coverage(self, batch: ParsedBatch) -> Floats:
        """Return the share of each review's words and characters that were seen in training."""
        tokens = batch.tokens
        in_vocabulary = self.find_rows(compute_feature_keys(batch).unigrams) < len(self.keys) - 1
        in_vocabulary &= tokens.kinds >= CharacterKind.HAN.value
        counts = np.bincount(tokens.review[in_vocabulary], minlength=tokens.review_count)
        return np.asarray(counts / np.maximum(batch.token_count, 1))

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)
