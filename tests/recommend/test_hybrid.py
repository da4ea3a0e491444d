"""Ranking, learning and explanations in the default recommender."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from inkstar.recommend.config import DEFAULT_CONFIG, ITEM_FEATURE_WEIGHTS, SIMILARITY_WEIGHTS
from inkstar.recommend.ranker import SoftmaxLoss, ValidationSamples, get_default_weights
from tests.recommend.datasets import (
    GROUP_SIZE,
    ITEM_COUNT,
    QUERY_USER,
    ReviewRow,
    build_history,
    generate_taste_groups,
    get_group,
    get_ranking,
    train_hybrid,
)

REVIEWS = generate_taste_groups()
DEFAULT_WEIGHTS = get_default_weights(ITEM_FEATURE_WEIGHTS | SIMILARITY_WEIGHTS)


@pytest.fixture(scope="module")
def model():
    return train_hybrid(REVIEWS)


def test_too_few_reviews_leave_the_default_weights():
    model = train_hybrid(REVIEWS[:70])
    assert model.weights["auto"] == DEFAULT_WEIGHTS
    assert model.get_metrics()["validation_users"] == 0


def test_the_metrics_report_ndcg_overlap_and_coverage(model):
    metrics = model.get_metrics()
    assert metrics["validation_users"] > 50
    assert metrics["validation_ndcg_auto"] > 2 * metrics["validation_ndcg_popularity"]
    # Two users are in the same group a quarter of the time, and then share most of its 15 items.
    assert 0.1 < metrics["validation_overlap_auto"] < 0.3
    assert metrics["validation_coverage_auto"] > 0.95


def test_the_ranker_learns_that_users_follow_a_sequence():
    random = np.random.default_rng(0)
    starts = zip(random.integers(200, size=400).tolist(), random.integers(100, size=400).tolist(), strict=True)
    rows = [
        ReviewRow(user, (first_item + step) % 200, 0.8, time=time + 20 * step)
        for user, (first_item, time) in enumerate(starts)
        for step in range(6)
    ]
    model = train_hybrid(rows, 200)
    assert model.weights["auto"]["sequential"] > DEFAULT_WEIGHTS["sequential"]
    history = [ReviewRow(0, 50 + step, 0.8, time=step) for step in range(3)]
    assert get_ranking(model, history, item_count=200).items[0] == 53


def test_the_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    samples = ValidationSamples(
        item_features=random.normal(size=(len(ITEM_FEATURE_WEIGHTS), 4, 10)) / 4,
        similarities=random.normal(size=(len(SIMILARITY_WEIGHTS), 4, 10)) / 8,
        gains=np.tile(np.arange(10) % 5 == 0, (4, 1)).astype(float),
        is_padding=np.tile(np.arange(10) == 9, (4, 1)),
    )
    loss = SoftmaxLoss(samples, DEFAULT_CONFIG)
    weights = np.array(list(DEFAULT_WEIGHTS.values()))
    expected = approx_fprime(weights, lambda point: loss.compute_loss(point)[0], 1e-3)
    np.testing.assert_allclose(loss.compute_loss(weights)[1], expected, atol=5e-3)


@pytest.mark.parametrize("method", ["auto", "user", "item"])
def test_one_very_negative_review_lowers_its_group(model, method):
    ranking = get_ranking(model, build_history([0], -0.9), ITEM_COUNT, method, explain=True)
    assert 0 not in get_group(ranking.items[:30])
    assert ("review", 0) in [(part.kind, part.history_row) for part in ranking.contributions[-1] if part.weight < 0]


@pytest.mark.parametrize(("major_count", "minor_count"), [(2, 2), (3, 1), (4, 2)])
def test_a_list_reflects_two_tastes_in_proportion(model, major_count, minor_count):
    history = build_history([*range(major_count), *range(GROUP_SIZE, GROUP_SIZE + minor_count)])
    groups = get_group(get_ranking(model, history).items)
    assert set(groups) == {0, 1}
    assert np.mean(groups == 1) == pytest.approx(minor_count / (major_count + minor_count), abs=0.2)


@pytest.mark.parametrize(("method", "kind"), [("user", "similar_users"), ("item", "review")])
def test_in_a_neighbourhood_method_the_prior_only_breaks_ties(model, method, kind):
    for parts in get_ranking(model, build_history([0, 1]), 10, method, explain=True).contributions:
        assert parts[0].kind == kind
        assert all(abs(part.weight) < 1e-5 for part in parts if part.kind != kind)


def test_sentiment_separates_groups_where_everyone_reviews_everything():
    random = np.random.default_rng(0)
    item_count = 2 * GROUP_SIZE
    pairs = [(user, item) for user in range(60) for item in range(item_count) if random.random() < 0.8]
    rows = [ReviewRow(user, item, 0.8 if user % 2 == get_group(item) else -0.8) for user, item in pairs]
    history = build_history([0], 0.8) + build_history([GROUP_SIZE], -0.8)
    ranking = get_ranking(train_hybrid(rows, item_count), history, 28, item_count=item_count)
    assert get_group(ranking.items).tolist() == [0] * 14 + [1] * 14
    assert ranking.predicted_ratings[:14].mean() > ranking.predicted_ratings[14:].mean() + 0.05


def test_the_newest_review_has_the_most_weight(model):
    def get_first_review_weight(times):
        history = [ReviewRow(QUERY_USER, item, 0.9, time=time) for item, time in enumerate(times)]
        (parts,) = get_ranking(model, history, candidates=[2], explain=True).contributions
        return next(part.weight for part in parts if part.history_row == 0)

    assert get_first_review_weight([2, 1]) > get_first_review_weight([1, 2])


def test_a_user_who_rates_low_gets_lower_predictions(model):
    low, high = (get_ranking(model, build_history(range(5), rating), candidates=[30]) for rating in (0, 1))
    assert low.predicted_ratings[0] < high.predicted_ratings[0] - 0.3
