"""Validation windows: the features as of a past date, with the items that users went on to like."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inkstar.data.interactions import Interactions
from inkstar.numeric.arrays import Floats, Ints
from inkstar.recommend.base import Query
from inkstar.recommend.candidates import METHODS, CandidateScorer
from inkstar.recommend.config import ITEM_FEATURE_WEIGHTS, SIMILARITY_WEIGHTS, HybridConfig
from inkstar.recommend.exposure import compute_overlap
from inkstar.recommend.features import FeatureBuilder, FeatureSet
from inkstar.recommend.feedback import Feedback
from inkstar.recommend.profile import UserProfile
from inkstar.recommend.ranker import ValidationSamples
from inkstar.recommend.selection import select_items
from inkstar.recommend.sparse_rows import gather_weighted_rows, get_top_k_indices, group_columns, sum_groups


class ValidationWindow(NamedTuple):
    features: FeatureSet  # from the feedback before the window
    targets: Feedback  # the likes in the window, of items that were known before it
    users: Ints  # a shuffled sample of the users who have both

    def get_history(self, user: int) -> Feedback:
        return self.features.weighted.feedback.select_user(user)


def iter_validation_windows(builder: FeatureBuilder) -> Iterator[ValidationWindow]:
    """Yield the windows in which enough users returned, oldest first."""
    config = builder.config.validation
    feedback = builder.feedback
    times = np.sort(feedback.times)
    if not len(times):
        return
    window_count = min(max(config.max_total_interactions // len(times), 1), config.max_windows)
    fractions = 1 - config.window_fraction * np.arange(window_count, 0, -1)
    start_times = times[(len(times) * fractions).astype(np.intp)].tolist()
    for start_time, end_time in zip(start_times, [*start_times[1:], np.inf], strict=True):
        is_past = feedback.times < start_time
        is_known = np.bincount(feedback.items[is_past], minlength=builder.shape[1]) > 0
        targets = feedback.take(
            ~is_past & (feedback.times < end_time) & (feedback.weights > 0) & is_known[feedback.items]
        )
        has_history = np.bincount(feedback.users[is_past]) >= config.min_history_length
        users = np.intersect1d(has_history.nonzero()[0], targets.users)
        if len(users) >= config.min_users:
            users = np.random.default_rng(0).permutation(users)[: config.max_users // max(window_count, 2)]
            yield ValidationWindow(features=builder.build_features(start_time), targets=targets, users=users)


def build_validation_samples(window: ValidationWindow, config: HybridConfig) -> ValidationSamples:
    """Retrieve each user's candidates from every source, and keep the users for whom they include a target."""
    features = window.features
    item_count = features.weighted.shape[1]
    ranker_features = features.item_features.compute_ranker_features(config.support.training_half_support)
    item_features = np.stack([ranker_features[name] for name in ITEM_FEATURE_WEIGHTS]).astype(np.float32)
    prior_candidates = _select_prior_candidates(features, item_features, config)
    shape = (len(window.users), min(config.validation.candidate_count, item_count))
    similarities = np.zeros((len(SIMILARITY_WEIGHTS), *shape), np.float32)
    items = np.full(shape, item_count)
    gains = np.zeros(shape, np.float32)
    item_gains = np.zeros(item_count, np.float32)
    for row, user in enumerate(window.users.tolist()):
        history = window.get_history(user)
        profile = UserProfile.from_feedback(history, item_count, config)
        sources = [
            gather_weighted_rows(features.similarities[name], profile.items, profile.weights)
            for name in SIMILARITY_WEIGHTS
        ]
        parts = [*(source.columns for source in sources), prior_candidates, history.items]
        candidates, groups = group_columns(np.concatenate(parts), item_count)
        *source_groups, prior_positions, seen_positions = np.split(
            groups, np.cumsum([len(part) for part in parts[:-1]])
        )
        sums = np.stack(
            [
                sum_groups(indices, source.values, len(candidates))
                for indices, source in zip(source_groups, sources, strict=True)
            ]
        )
        # Each source is scaled by its maximum, so that all of them contribute candidates.
        priorities = (sums / np.maximum(sums.max(axis=1, keepdims=True), 1e-9)).sum(axis=0)
        priorities[prior_positions] = np.inf
        priorities[seen_positions] = -np.inf
        top = get_top_k_indices(candidates, priorities, shape[1])
        top = top[priorities[top] > -np.inf]
        items[row, : len(top)] = candidates[top]
        similarities[:, row, : len(top)] = sums[:, top]
        targets = window.targets.select_user(user)
        item_gains[targets.items] = _compute_gains(targets)
        gains[row, : len(top)] = item_gains[candidates[top]]
        item_gains[targets.items] = 0
    has_target = gains.any(axis=1)
    return ValidationSamples(
        item_features=item_features[:, items[has_target]],
        similarities=similarities[:, has_target],
        gains=gains[has_target],
        is_padding=items[has_target] == item_count,
    )


def evaluate_scorer(scorer: CandidateScorer, window: ValidationWindow, no_history: Interactions) -> dict[str, float]:
    """Return the NDCG, overlap and coverage of the first pages that `scorer` serves to the window's users."""
    page_size = scorer.config.exposure.page_size
    users = window.users[: scorer.config.validation.max_evaluated_users].tolist()
    user_counts = window.features.weighted.count_item_users()
    popular_items = np.argsort(-user_counts, kind="stable")
    lists: dict[str, list[Ints]] = {name: [] for name in (*METHODS, "popularity")}
    for user in users:
        profile = scorer.build_profile(window.get_history(user))
        allowed = user_counts > 0
        allowed[profile.feedback.items] = False
        head = popular_items[: page_size + len(profile.feedback.items)]
        lists["popularity"].append(head[allowed[head]][:page_size])
        for method in METHODS:
            query = Query(history=no_history, user=user, allowed=allowed.copy(), count=page_size)
            candidates = scorer.score_candidates(profile, method, user).candidates
            lists[method].append(select_items(query, candidates, scorer.matrices["similar"]).items)

    targets = [set(window.targets.select_user(user).items.tolist()) for user in users]
    metrics = {f"validation_ndcg_{name}": _compute_ndcg(pages, targets, page_size) for name, pages in lists.items()}
    for method in METHODS:
        listed_count = len(np.unique(np.concatenate(lists[method])))
        metrics[f"validation_overlap_{method}"] = compute_overlap(lists[method], page_size)
        metrics[f"validation_coverage_{method}"] = listed_count / np.count_nonzero(user_counts)
    return {"validation_users": len(users)} | {name: round(float(value), 4) for name, value in metrics.items()}


def _select_prior_candidates(features: FeatureSet, item_features: Floats, config: HybridConfig) -> Ints:
    """Return the best known items by each item feature, and by their default combination."""
    default_weights = np.array([bounds.default for bounds in ITEM_FEATURE_WEIGHTS.values()])
    rankings = [(default_weights[:, None] * item_features).sum(axis=0), *item_features]
    known_items = features.weighted.count_item_users().nonzero()[0]
    count = config.validation.candidates_per_feature
    top = [known_items[get_top_k_indices(known_items, scores[known_items], count)] for scores in rankings]
    return np.unique(np.concatenate(top))


def _compute_gains(targets: Feedback) -> Floats:
    """Return 1 for a top rating, 0.5 for a neutral one, and 0.75 for a purchase."""
    return np.where(np.isnan(targets.ratings), 0.75 * np.minimum(targets.weights, 1), (1 + targets.ratings) / 2)


def _compute_ndcg(lists: list[Ints], targets: list[set[int]], page_size: int) -> float:
    discounts = (1 / np.log2(np.arange(page_size) + 2)).tolist()
    total = 0.0
    for items, relevant in zip(lists, targets, strict=True):
        dcg = sum(discounts[rank] for rank, item in enumerate(items.tolist()) if item in relevant)
        total += dcg / sum(discounts[: len(relevant)])
    return total / len(lists)
