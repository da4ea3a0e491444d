"""Top-N ranking metrics and RMSE, with confidence intervals from a bootstrap over users."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkstar.evaluation.holdout import GroundTruth
from inkstar.evaluation.tables import Estimate
from inkstar.numeric.arrays import Floats, Ints

RESAMPLE_COUNT = 1000
RESAMPLES_PER_BATCH = 100  # bounds the memory


def estimate_ratio(numerators: Floats, denominators: Floats) -> Estimate | None:
    """Return `sum(numerators) / sum(denominators)` with a 95% percentile interval, or None if the divisor is 0.

    Args:
        numerators: Shape (users,).
        denominators: Non-negative, shape (users,).
    """
    from scipy.stats import bootstrap  # slow to import

    if not denominators.sum():
        return None
    value = float(numerators.sum() / denominators.sum())
    if len(numerators) == 1:
        return Estimate(value=value, low=value, high=value)
    # The statistic is the pair of sums, because the ratio is undefined in a resample whose denominators are all 0.
    numerator_sums, denominator_sums = bootstrap(
        (np.stack([numerators, denominators]),),
        np.sum,
        axis=1,
        n_resamples=RESAMPLE_COUNT,
        batch=RESAMPLES_PER_BATCH,
        method="percentile",
        rng=np.random.default_rng(0),
    ).bootstrap_distribution
    is_defined = denominator_sums > 0
    low, high = np.percentile(numerator_sums[is_defined] / denominator_sums[is_defined], (2.5, 97.5))
    return Estimate(value=value, low=float(low), high=float(high))


def estimate_rmse(errors: Sequence[Floats]) -> Estimate | None:
    """Return the root mean square error. `errors` has one array per user, with NaN where there is no true rating."""
    squared_error_sums = np.array([np.nansum(user_errors**2) for user_errors in errors])
    rating_counts = np.array([np.count_nonzero(~np.isnan(user_errors)) for user_errors in errors], float)
    mse = estimate_ratio(squared_error_sums, rating_counts)
    return None if mse is None else Estimate._make(value**0.5 for value in mse)


class RankingMetrics(NamedTuple):
    """The metrics of each user's recommendation list. Every field has shape (users,)."""

    has_likes: Floats  # 1 if the user liked any test item, else 0
    precision: Floats
    recall: Floats
    ndcg: Floats
    reviewed_count: Floats  # recommended items that the user reviewed in the test set
    dislike_count: Floats  # those of them that the user did not like

    @classmethod
    def from_lists(
        cls, ground_truth: GroundTruth, users: Ints, recommendations: Sequence[Ints], count: int
    ) -> RankingMetrics:
        """Score the first `count` items of each list. `recommendations` has one array of item indices per user."""
        discounts = 1 / np.log2(np.arange(count) + 2)
        metrics = cls._make(np.zeros((len(cls._fields), len(users))))
        for row, (user, items) in enumerate(zip(users.tolist(), recommendations, strict=True)):
            user_truth = ground_truth.select_user(user)
            liked_items = user_truth.entries.items[user_truth.liked]
            is_hit = np.isin(items[:count], liked_items)
            ideal_dcg = discounts[: max(len(liked_items), 1)].sum()
            metrics.has_likes[row] = len(liked_items) > 0
            metrics.precision[row] = is_hit.sum() / count
            metrics.recall[row] = is_hit.sum() / max(len(liked_items), 1)
            metrics.ndcg[row] = discounts[: len(is_hit)] @ is_hit / ideal_dcg
            metrics.reviewed_count[row] = np.isin(items[:count], user_truth.entries.items).sum()
            metrics.dislike_count[row] = metrics.reviewed_count[row] - is_hit.sum()
        return metrics

    def estimate_mean(self, values: Floats) -> Estimate | None:
        """Average `values`, such as `self.ndcg`, over the users who liked at least one test item."""
        return estimate_ratio(values, self.has_likes)

    @property
    def dislike_rate(self) -> Estimate | None:
        return estimate_ratio(self.dislike_count, self.reviewed_count)
