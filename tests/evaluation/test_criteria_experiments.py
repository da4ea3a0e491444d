import pickle
import random

import numpy as np
import pytest

from inkstar.data.scale import Scale
from inkstar.evaluation.criteria_experiments import compute_rating_metrics, run_criteria_experiments
from inkstar.parallel.chunks import serial_map
from tests.criteria.corpora import HOTELS, PHONES, build_corpus, generate_reviews


def map_through_pickle(function, shared, chunks):
    return serial_map(*pickle.loads(pickle.dumps((function, shared, list(chunks)))))


def get_average_mse(table):
    [row] = (row for row in table.rows if row[0] == "MSE (average)")
    return dict(zip(table.columns[1:], row[1:], strict=True))


def test_equation_3_and_the_accuracies_match_a_worked_example():
    stars = np.array([[5, 1], [4, np.nan], [3, 2], [1, np.nan]])
    predicted_stars = np.array([[9, 2.5], [4.5, 1], [2.5, 1.4], [3, 1]])  # rounds to 5, 5, 3, 3 and to 3, 1
    mse_by_criterion, *summary = compute_rating_metrics(predicted_stars, stars, np.array([0, 0, 1, 1]), Scale())
    assert mse_by_criterion == [(0 + 1 + 0 + 4) / 4, (4 + 1) / 2]
    # The folds' MSEs are (0.5 + 4) / 2 and (2 + 1) / 2. Exact: 2 of 4 and 0 of 2. Same polarity: 3 of 4 and 1 of 2.
    assert summary == pytest.approx([1.875, 0.375, 25, 62.5])


def test_all_three_tables_are_produced():
    methods, variance, patterns = run_criteria_experiments(
        build_corpus(generate_reviews(PHONES, 100)), Scale(), map_through_pickle
    )
    assert [row[0] for row in methods.rows[:2]] == ["MSE: 信号", "MSE: 屏幕"]
    errors = get_average_mse(methods)
    assert list(errors) == ["Midpoint", "Average", "SVR", "SVM", "ME", "SIM", "Inkstar"]
    assert errors["Midpoint"] == 4
    assert errors["Inkstar"] < errors["SVR"] < errors["Average"]
    # Only word pairs associate 不错 with its criterion.
    assert get_average_mse(variance)["var 0.5"] == get_average_mse(patterns)["length 4"] < errors["SVR"]
    assert all(len(row) == len(table.columns) for table in (methods, variance, patterns) for row in table.rows)


def test_no_method_sees_the_test_ratings():
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfg", k=6)) for _ in range(400)]
    reviews = [
        {"text": " ".join(rng.sample(words, 4) * 2), "criteria": {"noise": rng.choice([1, 5])}} for _ in range(150)
    ]
    for table in run_criteria_experiments(build_corpus(reviews), Scale(), serial_map):
        assert min(get_average_mse(table).values()) > 3


@pytest.mark.parametrize("reviews", [[], [{"text": "很好"}] * 20, generate_reviews(HOTELS, 1)])
def test_too_few_ratings_give_no_tables(reviews):
    assert run_criteria_experiments(build_corpus(reviews), Scale(), serial_map) == []


@pytest.mark.parametrize("reviews", [generate_reviews(HOTELS, 5), [{"text": "the", "criteria": {"a": 3}}] * 6])
def test_the_smallest_corpora_give_finite_metrics(reviews):
    tables = run_criteria_experiments(build_corpus(reviews), Scale(), serial_map)
    assert len(tables) == 3
    assert all(np.isfinite(row[1:]).all() for table in tables for row in table.rows)
