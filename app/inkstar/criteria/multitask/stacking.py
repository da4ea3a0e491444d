"""Stacking: a hierarchical tanh regression that combines a few features per review and criterion into a rating."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inkstar.criteria.clause_features import ClauseFeatures
from inkstar.criteria.mentions import ParsedReviews
from inkstar.numeric.arrays import Floats

# The prior weight of each feature. The features are scaled so that one penalty suits all of them.
CRITERION_PRIORS = {"tfidf": 0.5, "sentiment_weighted": 0.5, "mention_score": 0.6, "is_mentioned": 0}
OVERALL_PRIORS = {"tfidf": 0.3, "sentiment_weighted": 0.2, "tfidf_magnitude": 0}
CLAUSE_PRIORS = {"mean": 0.3, "min": 0.2, "max": 0.2}
REVIEW_PRIORS = {
    "score": 0.2,
    "virtual_rating": 0.2,
    "positive_score": 0,
    "negative_score": 0,
    "text_length": 0,
    "pros_length": 0,
    "cons_length": 0,
}
# A row of weights holds the intercept, then the features in this order.
PRIOR_WEIGHTS = np.array(
    [0, *CRITERION_PRIORS.values(), *OVERALL_PRIORS.values(), *CLAUSE_PRIORS.values(), *REVIEW_PRIORS.values()]
)
OUTPUT_SCALE = 1.05  # lets a prediction reach -1 and 1, which tanh alone cannot
LINE_SEARCH_STEP_SIZES = (1, 0.3, 0.05)


@dataclass(frozen=True, slots=True)
class StackingConfig:
    shared_penalty: float = 5.0  # toward PRIOR_WEIGHTS
    criterion_penalty: float = 10.0  # toward the shared weights
    intercept_penalty: float = 0.5
    newton_iterations: int = 6


class StackingFeatures(NamedTuple):
    per_criterion: Floats  # shape (reviews, criteria, CRITERION_PRIORS)
    per_review: Floats  # shape (reviews, OVERALL_PRIORS + CLAUSE_PRIORS + REVIEW_PRIORS)


def compute_review_features(reviews: ParsedReviews, clauses: ClauseFeatures) -> Floats:
    """Return the features that need no trained coefficients, shape (reviews, REVIEW_PRIORS)."""
    review_starts = clauses.review_offsets[:-1]
    features = np.zeros((clauses.review_count, len(REVIEW_PRIORS)), np.float32)
    features[:, 0] = reviews.sentiment_predictions.score
    features[:, 1] = reviews.sentiment_predictions.rating
    features[:, 2] = np.add.reduceat(np.maximum(clauses.lexicon_scores, 0), review_starts)
    features[:, 3] = np.add.reduceat(np.minimum(clauses.lexicon_scores, 0), review_starts)
    features[:, 2:4] = 2 * np.tanh(features[:, 2:4] / np.sqrt(4 * clauses.clause_counts)[:, None])
    text = reviews.tokens.text
    features[text.review, 4 + text.field] = 0.6 * np.log(np.bincount(reviews.tokens.section))
    return np.where(np.isnan(features), np.float32(0), features / 2)


def compute_mention_features(reviews: ParsedReviews, criterion_count: int) -> Floats:
    """Return `mention_score` and `is_mentioned` for the rated criteria, shape (reviews, criterion_count, 2)."""
    clauses = reviews.criterion_clauses.take(np.flatnonzero(reviews.criterion_clauses.criterion < criterion_count))
    flat_indices = clauses.review.astype(np.intp) * criterion_count + clauses.criterion
    size = len(reviews.documents) * criterion_count
    counts = np.bincount(flat_indices, minlength=size)
    score_sums = np.bincount(flat_indices, weights=clauses.score, minlength=size)
    scores = np.tanh(score_sums / np.sqrt(np.maximum(counts, 1)))
    return np.column_stack([scores, 0.3 * (counts > 0)]).astype(np.float32).reshape(-1, criterion_count, 2)


def summarize_clause_sentiment(clauses: ClauseFeatures, clause_sentiment: Floats) -> Floats:
    """Return the scaled mean, minimum and maximum of `clause_sentiment` per review, shape (reviews, 3)."""
    review_starts = clauses.review_offsets[:-1]
    means = clauses.average_by_review(clause_sentiment)
    minima = np.minimum.reduceat(clause_sentiment, review_starts)
    maxima = np.maximum.reduceat(clause_sentiment, review_starts)
    return np.column_stack([0.5 * means, 0.2 * minima, 0.2 * maxima])


def assemble_features(
    *,
    tfidf_predictions: Floats,
    sentiment_weighted_predictions: Floats,
    mention_features: Floats,
    clause_summary: Floats,
    review_features: Floats,
) -> StackingFeatures:
    """Arrange the features as PRIOR_WEIGHTS does. Predictions have shape (reviews, criteria + 1), overall last."""
    per_criterion = [tfidf_predictions[:, :-1, None], sentiment_weighted_predictions[:, :-1, None], mention_features]
    overall = [tfidf_predictions[:, -1], sentiment_weighted_predictions[:, -1], np.abs(tfidf_predictions[:, -1])]
    return StackingFeatures(
        per_criterion=np.concatenate(per_criterion, axis=2),
        per_review=np.column_stack([*overall, clause_summary, review_features]),
    )


def predict_ratings(features: StackingFeatures, weights: Floats) -> Floats:
    """Return normalized ratings, shape (reviews, criteria). `weights` has shape (criteria, PRIOR_WEIGHTS)."""
    first_review_column = 1 + len(CRITERION_PRIORS)
    criterion_terms = np.einsum("rcf,cf->rc", features.per_criterion, weights[:, 1:first_review_column])
    review_terms = np.einsum("rf,cf->rc", features.per_review, weights[:, first_review_column:])
    ratings: Floats = OUTPUT_SCALE * np.tanh(weights[:, 0] + criterion_terms + review_terms)
    return ratings


def fit_weights(features: StackingFeatures, targets: Floats, config: StackingConfig) -> Floats:
    """Fit weights per criterion, shrunk toward weights shared by all criteria, which are shrunk toward the prior.

    Args:
        targets: Normalized ratings, shape (reviews, criteria), with NaN where unobserved.

    Returns:
        Shape (criteria, PRIOR_WEIGHTS).
    """
    design_matrices = []
    feature_means = []
    scaled_targets = []
    for criterion, ratings in enumerate(targets.T):
        rows = np.flatnonzero(~np.isnan(ratings))
        columns = [np.zeros(len(rows)), features.per_criterion[rows, criterion], features.per_review[rows]]
        design_matrix = np.column_stack(columns)
        feature_means.append(design_matrix.mean(axis=0))
        design_matrix -= feature_means[-1]
        design_matrix[:, 0] = 1
        design_matrices.append(design_matrix)
        scaled_targets.append(ratings[rows] / OUTPUT_SCALE)

    offsets = np.array([np.arctanh(values.mean()) for values in scaled_targets])
    shared_weights = _fit_tanh_regression(
        design_matrix=np.vstack(design_matrices),
        targets=np.concatenate(scaled_targets),
        offsets=offsets.repeat([len(values) for values in scaled_targets]),
        prior_weights=PRIOR_WEIGHTS,
        penalty=config.shared_penalty,
        config=config,
    )
    weights = np.zeros((targets.shape[1], len(PRIOR_WEIGHTS)))
    for criterion, offset in enumerate(offsets):
        weights[criterion] = _fit_tanh_regression(
            design_matrix=design_matrices[criterion],
            targets=scaled_targets[criterion],
            offsets=offset,
            prior_weights=shared_weights,
            penalty=config.criterion_penalty,
            config=config,
        )
        weights[criterion, 0] += offset - weights[criterion] @ feature_means[criterion]
    return weights


def _fit_tanh_regression(
    design_matrix: Floats,
    targets: Floats,
    offsets: Floats,
    prior_weights: Floats,
    penalty: float,
    config: StackingConfig,
) -> Floats:
    """Fit `targets ≈ tanh(offsets + design_matrix @ weights)` by Newton's method: fractional logistic regression."""
    penalties = np.append(config.intercept_penalty, np.full(len(prior_weights) - 1, penalty))

    def compute_loss(weights: Floats) -> float:
        margins = offsets + design_matrix @ weights
        data_loss = (np.logaddexp(margins, -margins) - targets * margins).sum()
        return float(data_loss + penalties @ (weights - prior_weights) ** 2 / 2)

    weights = prior_weights.astype(float)
    for _ in range(config.newton_iterations):
        predictions = np.tanh(offsets + design_matrix @ weights)
        negative_gradient = design_matrix.T @ (targets - predictions) - penalties * (weights - prior_weights)
        hessian = (design_matrix.T * (1 - predictions**2)) @ design_matrix + np.diag(penalties)
        step = np.linalg.solve(hessian, negative_gradient)
        # A full step can overshoot where tanh is flat.
        weights = min((weights + step_size * step for step_size in LINE_SEARCH_STEP_SIZES), key=compute_loss)
    return weights
