"""Weigh each interaction by how established its user is, which limits shilling by new accounts."""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Floats
from inkstar.recommend.config import SupportConfig
from inkstar.recommend.feedback import Feedback


class Credibility(NamedTuple):
    """Factors from 0 to 1."""

    user_maturity: Floats  # per user: 0 for a new account, and 1 after `SupportConfig.maturity_seconds`
    weights: Floats  # per feedback row: for similarity and quality
    support_weights: Floats  # per feedback row: for popularity, trend and freshness; at most `weights`


def compute_credibility(feedback: Feedback, config: SupportConfig) -> Credibility:
    user_maturity = _compute_user_maturity(feedback, config)
    maturity = user_maturity[feedback.users]
    new_user_counts = np.bincount(feedback.items, 1 - maturity)[feedback.items]
    weights = maturity + (1 - maturity) * config.new_user_weight / np.sqrt(np.maximum(new_user_counts, 1))

    # Items that only their promoters know do not make an account established.
    is_known_item = np.bincount(feedback.items, maturity)[feedback.items] >= config.min_item_users
    other_item_counts = np.bincount(feedback.users, is_known_item)[feedback.users] - is_known_item
    activity = np.interp(other_item_counts, (0, config.established_item_count), (config.min_user_weight, 1))

    # Where most reviews have no rating, as in an unsupported language, they are all the evidence there is.
    is_unrated = feedback.is_review & np.isnan(feedback.ratings)
    unrated_fraction = int(is_unrated.sum()) / max(int(feedback.is_review.sum()), 1)
    readability = np.where(is_unrated, max(config.unrated_review_weight, unrated_fraction), 1)
    return Credibility(user_maturity=user_maturity, weights=weights, support_weights=weights * activity * readability)


def _compute_user_maturity(feedback: Feedback, config: SupportConfig) -> Floats:
    """Return each user's account age, from their first interaction to the dataset's last, over the maturity period."""
    user_count = int(feedback.users.max(initial=-1)) + 1
    time_span = int(np.ptp(feedback.times)) if user_count else 0
    if not time_span:
        return np.ones(user_count, np.float32)
    account_ages = np.zeros(user_count, np.int64)
    np.maximum.at(account_ages, feedback.users, feedback.times.max() - feedback.times)
    period = min(config.maturity_seconds, config.max_maturity_fraction * time_span)
    maturity: Floats = np.minimum(account_ages / period, 1).astype(np.float32)
    return maturity
