"""The paper's methods (section 3.1) and baselines (section 4.2). Each predicts one criterion, in stars.

scikit-learn is slow to import, so each function imports what it needs.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from inkstar.data.scale import Scale
from inkstar.numeric.arrays import Floats, Sparse

SVR_EPSILON = 0.1
MIN_SIMILARITY = 0.2
MAX_CLASS_INTERVALS = 10  # one class per point of a 0-100 scale would need 5,050 one-vs-one SVMs


class PredictionTask(NamedTuple):
    training_counts: Sparse  # shape (training reviews, features)
    training_stars: Floats  # shape (training reviews,)
    test_counts: Sparse  # shape (test reviews, features)
    scale: Scale


def round_half_up(stars: Floats) -> Floats:
    rounded: Floats = np.floor(stars + 0.5)
    return rounded


def compute_neutral_stars(scale: Scale) -> float:
    """Return the middle of `scale`, rounded half up."""
    return float(np.floor((scale.low + scale.high) / 2 + 0.5))


def compute_default_cost(counts: Sparse) -> float:
    """Return SVMlight's default C: the reciprocal of the mean squared row norm."""
    return counts.shape[0] / max(float(np.square(counts.data).sum()), 1)


def fit_svr(counts: Sparse, stars: Floats) -> tuple[Floats, float]:
    """Fit linear support vector regression on centered `stars`, and return the coefficients and the intercept."""
    from sklearn.svm import LinearSVR

    mean_stars = float(stars.mean())
    if not counts.nnz:
        return np.zeros(counts.shape[1]), mean_stars
    svr = LinearSVR(C=compute_default_cost(counts), epsilon=SVR_EPSILON, random_state=0)
    _fit_estimator(svr, counts, stars - mean_stars)
    return svr.coef_, mean_stars + float(svr.intercept_[0])


def predict_midpoint(task: PredictionTask) -> Floats:
    return np.full(task.test_counts.shape[0], compute_neutral_stars(task.scale))


def predict_average(task: PredictionTask) -> Floats:
    return np.full(task.test_counts.shape[0], task.training_stars.mean())


def predict_svr(task: PredictionTask) -> Floats:
    coefficients, intercept = fit_svr(task.training_counts, task.training_stars)
    stars: Floats = task.test_counts @ coefficients + intercept
    return stars


def predict_one_vs_one_svm(task: PredictionTask) -> Floats:
    from sklearn.multiclass import OneVsOneClassifier
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=compute_default_cost(task.training_counts), loss="hinge", random_state=0)
    return _predict_classes(OneVsOneClassifier(svm), task)


def predict_maximum_entropy(task: PredictionTask) -> Floats:
    from sklearn.linear_model import LogisticRegression

    return _predict_classes(LogisticRegression(max_iter=50), task)


def predict_by_similarity(task: PredictionTask, threshold: float = MIN_SIMILARITY) -> Floats:
    """SIM: average the training reviews whose cosine (Equation 1) exceeds `threshold`, or all of them if none does."""
    from sklearn.metrics.pairwise import cosine_similarity

    stars = predict_average(task)
    if not task.training_counts.nnz:
        return stars
    is_neighbour = cosine_similarity(task.test_counts, task.training_counts, dense_output=False) > threshold
    neighbour_counts = is_neighbour @ np.ones(len(task.training_stars))
    np.divide(is_neighbour @ task.training_stars, neighbour_counts, out=stars, where=neighbour_counts > 0)
    return stars


def _predict_classes(classifier: Any, task: PredictionTask) -> Floats:
    class_width = np.ceil((task.scale.high - task.scale.low) / MAX_CLASS_INTERVALS)
    classes = round_half_up(task.training_stars / class_width).astype(int)
    if not task.training_counts.nnz or len(np.unique(classes)) < 2:
        return predict_average(task)
    _fit_estimator(classifier, task.training_counts, classes)
    return np.asarray(classifier.predict(task.test_counts) * class_width, float)


def _fit_estimator(estimator: Any, counts: Sparse, targets: Any) -> None:
    from sklearn.exceptions import ConvergenceWarning

    # The iteration limit is what bounds the training time, so reaching it is expected.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(counts, targets)
