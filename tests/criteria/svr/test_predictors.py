"""Shimada and Endo's methods and baselines, on worked examples."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from inkstar.criteria.svr import predictors
from inkstar.data.scale import Scale


def build_task(training_counts, training_stars, test_counts, scale=None):
    return predictors.PredictionTask(
        training_counts=csr_array(np.array(training_counts, float)),
        training_stars=np.array(training_stars, float),
        test_counts=csr_array(np.array(test_counts, float)),
        scale=scale or Scale(),
    )


def test_sim_averages_the_reviews_whose_cosine_exceeds_the_threshold():
    # The first test review has cosines 0.71, 1 and 0.32 with the training reviews, and the second has 0 with all.
    task = build_task([[1, 0, 0, 0], [2, 2, 0, 0], [0, 1, 2, 0]], [5, 4, 1], [[1, 1, 0, 0], [0, 0, 0, 1]])
    assert predictors.predict_by_similarity(task, threshold=0.5) == pytest.approx([4.5, 10 / 3])
    assert predictors.predict_by_similarity(task, threshold=0.8) == pytest.approx([4, 10 / 3])


def test_the_default_cost_is_that_of_svmlight():
    assert predictors.compute_default_cost(csr_array([[3, 4], [1, 2]])) == pytest.approx(1 / 15)


@pytest.mark.parametrize(("copy_count", "expected"), [(1, [4, 2]), (10, [4.9, 1.1])])
def test_svr_is_bounded_by_cost_and_epsilon(copy_count, expected):
    # With one copy, each dual coefficient stops at C = 1. With ten, the fit reaches the epsilon tube.
    task = build_task([[1, 0], [0, 1]] * copy_count, [5, 1] * copy_count, [[1, 0], [0, 1]])
    assert predictors.predict_svr(task) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("predict", [predictors.predict_one_vs_one_svm, predictors.predict_maximum_entropy])
def test_classifiers_predict_whole_classes(predict):
    counts = np.eye(3).tolist()
    assert predict(build_task(counts * 5, [1, 2.5, 5] * 5, counts)).tolist() == [1, 3, 5]
    assert predict(build_task(counts, [4, 4, 4], counts)).tolist() == [4, 4, 4]
    assert predict(build_task(counts * 5, [2, 48, 97] * 5, counts, Scale(0, 100))).tolist() == [0, 50, 100]


def test_baselines_and_rounding():
    task = build_task([[1]] * 3, [1, 1, 4], [[1]], Scale(0, 5))
    assert predictors.predict_midpoint(task).tolist() == [3]
    assert predictors.predict_average(task).tolist() == [2]
    assert predictors.round_half_up(np.array([0.5, 2.5, 2.49])).tolist() == [1, 3, 2]
