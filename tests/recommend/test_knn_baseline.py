from math import sqrt

import numpy as np
import pytest

from inkstar.parallel.chunks import serial_map
from inkstar.recommend.knn_baseline import KnnBaselineRecommender
from tests.recommend.datasets import ReviewRow, build_interactions, build_training_data, get_ranking

MATRIX = np.array([[1, 1, 0, 0], [1, 1, 1, 0], [1, 0, -1, 1], [-1, 0, 0, 1]])


def build_reviews(matrix, graded=False):
    """Ungraded reviews get mild scores, which the matrix must turn into 1 and -1."""
    entries = [(user, item, float(matrix[user, item])) for user, item in zip(*matrix.nonzero(), strict=True)]
    return [
        ReviewRow(user, item, explicit_rating=value) if graded else ReviewRow(user, item, value / 3)
        for user, item, value in entries
    ]


def compute_scores(matrix, method, graded=False, **neighbour_counts):
    rows = build_reviews(matrix, graded)
    item_count = matrix.shape[1]
    model = KnnBaselineRecommender.train(build_training_data(rows, item_count), serial_map, **neighbour_counts)
    ranking = get_ranking(model, [row for row in rows if row.user == 0], item_count, method, item_count, user=0)
    return dict(zip(ranking.items.tolist(), ranking.scores.tolist(), strict=True))


def test_equation_10():
    # User 3's cosine is negative, so user 0's neighbours are 1 and 2, whose means are 1 and 1/3.
    cosine_1 = 2 / sqrt(2 * 3)
    cosine_2 = 1 / sqrt(2 * 3)
    expected = {
        2: 1 + (cosine_1 * (1 - 1) + cosine_2 * (-1 - 1 / 3)) / (cosine_1 + cosine_2),
        3: 1 + (cosine_1 * (0 - 1) + cosine_2 * (1 - 1 / 3)) / (cosine_1 + cosine_2),
    }
    assert compute_scores(MATRIX, "user") == pytest.approx(expected, abs=1e-5)
    assert compute_scores(MATRIX, "auto") == compute_scores(MATRIX, "user")


def test_equation_10_uses_only_the_nearest_users():
    assert compute_scores(MATRIX, "user", user_neighbours=1) == pytest.approx({2: 1, 3: 0}, abs=1e-5)


def test_equation_11():
    # Item 3's cosines to items 0, 1 and 2 are 1/sqrt(6), 0 and 1/2. User 0 dislikes item 0 and has not seen item 2.
    matrix = np.array([[-1, 1, 0, 0], [1, 0, 1, 1], [0, 0, 0, 1], [1, 1, 0, 0], [0, 0, 1, 0]])
    assert compute_scores(matrix, "item")[3] == pytest.approx((-1 / sqrt(6) + 0 / 2) / (1 / sqrt(6) + 1 / 2), abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_both_equations_match_dense_arithmetic_on_graded_ratings(seed):
    random = np.random.default_rng(seed)
    matrix = random.uniform(-0.6, 1, (40, 30)) * (random.random((40, 30)) < 0.4)
    unseen = (matrix[0] == 0).nonzero()[0]

    def compute_neighbour_weights(rows, count):
        unit_rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        cosines = (unit_rows @ unit_rows.T - np.eye(len(rows))).clip(0)
        cosines *= cosines >= np.sort(cosines)[:, [-count]]
        return cosines / cosines.sum(axis=1, keepdims=True)

    means = matrix.sum(axis=1) / (matrix != 0).sum(axis=1)
    by_user = means[0] + compute_neighbour_weights(matrix, 10)[0] @ (matrix - means[:, None])
    by_item = compute_neighbour_weights(matrix.T, 20) @ matrix[0]
    for method, expected in (("user", by_user), ("item", by_item)):
        assert compute_scores(matrix, method, graded=True) == pytest.approx(
            {item: expected[item] for item in unseen}, abs=1e-5
        )


def test_similarities_are_cosines():
    model = KnnBaselineRecommender.train(build_training_data(build_reviews(MATRIX), 4), serial_map)
    users, cosines = model.find_similar_users(build_interactions(build_reviews(MATRIX)[:2]), 0, 5)
    assert (users.tolist(), cosines.tolist()) == ([1, 2], pytest.approx([2 / sqrt(6), 1 / sqrt(6)]))
    items, cosines = model.find_similar_items(1, np.ones(4, bool), 5)
    assert (items.tolist(), cosines.tolist()) == ([0, 2], pytest.approx([2 / sqrt(8), 1 / 2]))
