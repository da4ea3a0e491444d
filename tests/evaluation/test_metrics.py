from math import log2

import numpy as np
import pytest

from inkstar.data.interactions import Interactions
from inkstar.evaluation.holdout import GroundTruth
from inkstar.evaluation.metrics import RankingMetrics, estimate_ratio, estimate_rmse


def build_ground_truth(users, items, explicit_ratings=np.nan, scores=np.nan):
    zeros = np.zeros(len(users), np.int8)
    scores = np.full(len(users), scores, np.float32)
    interactions = Interactions(
        users=np.array(users, np.int32),
        items=np.array(items, np.int32),
        times=zeros.astype(np.int64),
        explicit_ratings=np.full(len(users), explicit_ratings, np.float32),
        virtual_ratings=scores,
        score=scores,
        polarity=zeros,
        reason=zeros,
    )
    return GroundTruth.from_interactions(interactions)


def test_ranking_metrics_match_a_worked_example():
    ground_truth = build_ground_truth([0, 0, 0, 0, 0, 1], [1, 2, 3, 9, 8, 1], explicit_ratings=[1, 0, 0.5, 1, 1, -1])
    metrics = RankingMetrics.from_lists(ground_truth, np.arange(2), [np.array([2, 1, 3]), np.array([1, 5, 6])], 3)
    # User 1 liked nothing, and so counts only in the dislike rate.
    assert metrics.estimate_mean(metrics.precision).value == pytest.approx(2 / 3)
    assert metrics.estimate_mean(metrics.recall).value == pytest.approx(2 / 4)
    assert metrics.estimate_mean(metrics.ndcg).value == pytest.approx((1 / log2(3) + 1 / 2) / (1 + 1 / log2(3) + 1 / 2))
    assert metrics.dislike_rate.value == pytest.approx(2 / 4)


def test_without_explicit_ratings_any_review_that_is_not_negative_is_a_like():
    ground_truth = build_ground_truth([0] * 4, range(4), scores=[0.1, 0, -0.1, np.nan])
    assert not ground_truth.uses_explicit_ratings
    assert ground_truth.liked.tolist() == [True, True, False, True]


def test_confidence_interval_matches_the_normal_approximation():
    estimate = estimate_ratio(np.arange(400) % 2.0, np.ones(400))
    assert estimate == pytest.approx((0.5, 0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.006)


@pytest.mark.parametrize("denominators", [[2.0], [0.0, 0.0, 2.0], [1.0, 5.0, 2.0, 0.0]])
def test_resampling_keeps_pairs_together_and_skips_undefined_ratios(denominators):
    assert estimate_ratio(3 * np.array(denominators), np.array(denominators)) == (3, 3, 3)


def test_zero_denominator_gives_no_estimate():
    assert estimate_ratio(np.zeros(3), np.zeros(3)) is None
    assert estimate_rmse([np.array([np.nan])]) is None


def test_rmse_skips_reviews_without_a_rating():
    assert estimate_rmse([np.array([1.0, np.nan]), np.array([-7.0])]).value == 5
