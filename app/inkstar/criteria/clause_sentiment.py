"""Clause-level sentiment: the lexicon's score plus a ridge model that is learned from review-level ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import vstack

from inkstar.criteria.clause_features import ClauseFeatures, NgramVocabulary
from inkstar.numeric.arrays import Floats, Ints
from inkstar.numeric.ridge import CrossFit, cross_fit_ridge
from inkstar.numeric.statistics import assign_folds, center_columns
from inkstar.text.ngrams import compute_fingerprints
from inkstar.text.tokenization import Tokens


@dataclass(frozen=True, slots=True)
class ClauseSentimentConfig:
    penalty: float = 2.0
    fold_count: int = 4
    min_document_frequency: int = 3
    max_coefficients: int = 2_000_000  # over all targets; limits the vocabulary
    learned_weight: float = 1.1  # of the standardized learned score, where the lexicon's score has weight 1


class ClauseSentimentFit(NamedTuple):
    vocabulary: NgramVocabulary
    encoded_batches: list[ClauseFeatures]
    tfidf_fit: CrossFit
    clause_sentiment: list[Floats]  # out of fold; per batch, shape (clauses,)
    coefficients: Floats  # shape (vocabulary columns, 1), for `NgramVocabulary.score_clauses`


def compute_overall_target(targets: Floats) -> Floats:
    """Return each review's mean centered rating, or NaN if it has none. `targets` has shape (reviews, criteria)."""
    counts = np.count_nonzero(~np.isnan(targets), axis=1)
    sums = np.nansum(center_columns(targets), axis=1)
    means: Floats = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
    return means


def assign_review_folds(tokens: Tokens, config: ClauseSentimentConfig) -> Ints:
    # With a power of 2 as the fold count, only the lowest bits would decide, and they are the least mixed.
    return assign_folds(compute_fingerprints(tokens) >> 16, config.fold_count)


def compute_clause_sentiment(clauses: ClauseFeatures, learned_scores: Floats) -> Floats:
    """Combine `learned_scores`, shape (clauses,), with the lexicon's scores into values from -1 to 1."""
    sentiment: Floats = np.tanh(learned_scores + clauses.lexicon_scores)
    return sentiment


def fit_clause_sentiment(
    batches: Sequence[ClauseFeatures], batch_folds: Sequence[Ints], targets: Floats, config: ClauseSentimentConfig
) -> ClauseSentimentFit:
    """Regress `targets` on TF-IDF features, and score each clause with the coefficients of the last target.

    The learned scores are scaled by their out-of-fold correlation with that target, so with little data the lexicon
    dominates.

    Args:
        batch_folds: Per batch, the fold index of each review.
        targets: Shape (reviews in all batches, targets), with NaN where unobserved. The last is the overall target.
    """
    max_vocabulary_size = config.max_coefficients // targets.shape[1]
    vocabulary = NgramVocabulary.from_batches(batches, config.min_document_frequency, max_vocabulary_size)
    encoded_batches = [vocabulary.encode_clauses(clauses) for clauses in batches]
    features = vstack(
        [vocabulary.compute_review_features(clauses, clauses.lexicon_scores).tfidf for clauses in encoded_batches],
        format="csr",
    )
    tfidf_fit = cross_fit_ridge(features, targets, np.concatenate(batch_folds), config.fold_count, config.penalty)

    batch_scores = []
    for clauses, review_folds in zip(encoded_batches, batch_folds, strict=True):
        scores_by_fold = vocabulary.score_clauses(clauses, tfidf_fit.last_target_coefficients)
        clause_folds = review_folds.repeat(clauses.clause_counts)
        batch_scores.append(scores_by_fold[np.arange(len(clause_folds)), clause_folds])
    predictions = tfidf_fit.out_of_fold_predictions[:, -1]
    overall_target = np.nan_to_num(targets[:, -1])
    norm_product = float(np.linalg.norm(predictions) * np.linalg.norm(overall_target) + 1e-6)
    correlation = max(float(predictions @ overall_target), 0) / norm_product
    scale = config.learned_weight * correlation / float(np.concatenate(batch_scores).std() + 1e-3)
    return ClauseSentimentFit(
        vocabulary=vocabulary,
        encoded_batches=encoded_batches,
        tfidf_fit=tfidf_fit,
        clause_sentiment=[
            compute_clause_sentiment(clauses, scale * scores)
            for clauses, scores in zip(encoded_batches, batch_scores, strict=True)
        ],
        coefficients=scale * tfidf_fit.coefficients[:, -1:],
    )
