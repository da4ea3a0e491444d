"""Retrieve and score the candidates of one request, for each method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, get_args

import numpy as np

from inkstar.numeric.arrays import Arrays, Floats, Ints, Sparse, add_key_prefix, select_by_prefix
from inkstar.numeric.sparse import pack_sparse, unpack_sparse
from inkstar.recommend.base import Method
from inkstar.recommend.calibration import calibrate_scores
from inkstar.recommend.config import DAY_SECONDS, HybridConfig, Weights
from inkstar.recommend.explanation import Evidence
from inkstar.recommend.exposure import compute_overlap, fit_exposure_penalties, refund_first_page
from inkstar.recommend.features import ItemFeatures, WeightedFeedback
from inkstar.recommend.feedback import AgeScale, Feedback
from inkstar.recommend.item_priors import ItemPrior
from inkstar.recommend.profile import UserProfile
from inkstar.recommend.selection import SMALL_PREFERENCE_WEIGHT, TIE_BREAK_WEIGHT, CandidateScores
from inkstar.recommend.similarity.knn import InteractionMatrix
from inkstar.recommend.sparse_rows import (
    GroupedRows,
    SparseRows,
    find_entry_positions,
    gather_weighted_rows,
    get_top_k_indices,
    group_columns,
    look_up_entries,
)

METHODS: tuple[Method, ...] = get_args(Method)
MATRIX_NAMES = ("auto", "item", "similar")
VECTOR_NAMES = ("content_values", "neighbour_weights", "rarity_weights", "conversion_scores")
PRIOR_CANDIDATE_COUNT = 40  # the prior's best items, which compete for the first page of every `auto` list
NEIGHBOURHOOD_SCALE = 100.0  # puts neighbourhood sums in the logarithmic range of asinh, where penalties are ratios
MIN_NEIGHBOUR_WEIGHT = 0.02  # of a new account
NEIGHBOUR_DAMPING = 5  # added to a user's or an item's interaction count
RECENT_AGE = 0.2  # users who were active since then are sampled for exposure control


class ScoredRequest(NamedTuple):
    candidates: CandidateScores
    evidence: list[Evidence]
    content_rows: GroupedRows | None = None  # the profile's similarity to the candidates, where it was computed


@dataclass(frozen=True)
class CandidateScorer:
    config: HybridConfig
    matrices: dict[str, Sparse]  # item-item, by the names in MATRIX_NAMES
    content_values: Floats  # the "similar" matrix at the entries of "auto", so that a request gathers only once
    interactions: InteractionMatrix  # the values in `by_user` decay with age
    neighbour_weights: Floats  # shape (users,)
    rarity_weights: Floats  # shape (items,)
    conversion_scores: Floats  # shape (items + 1,)
    prior: ItemPrior
    cold_start_prior: ItemPrior
    exposure_penalties: dict[str, Floats]  # per method, shape (items,)

    @classmethod
    def from_features(
        cls,
        weighted: WeightedFeedback,
        item_features: ItemFeatures,
        matrices: dict[str, Sparse],
        weights: Weights,
        age_scale: AgeScale,
        config: HybridConfig,
    ) -> Self:
        """Assemble a scorer, and fit its exposure penalties on a sample of recently active users.

        Args:
            weights: The item feature weights of `auto`.
            age_scale: That of the last full training, so that a refresh leaves the stored interactions unchanged.
        """
        feedback = weighted.feedback
        settings = config.collaborative
        decay = np.exp2(-age_scale.compute_ages(feedback.times) / settings.neighbour_half_life)
        maturity = np.zeros(weighted.shape[0], np.float32)
        known_maturity = weighted.credibility.user_maturity[: len(maturity)]
        maturity[: len(known_maturity)] = known_maturity
        # A neighbour with few other items has little to recommend.
        history_lengths = np.bincount(feedback.users, minlength=len(maturity))[: len(maturity)].astype(np.float32)
        activity = history_lengths / (history_lengths + NEIGHBOUR_DAMPING)
        scorer = cls(
            config=config,
            matrices=matrices,
            content_values=look_up_entries(matrices["similar"], matrices["auto"]),
            interactions=InteractionMatrix.from_pairs(
                feedback, feedback.weights, weighted.shape, settings, by_user_values=feedback.weights * decay
            ),
            neighbour_weights=activity * np.maximum(maturity, MIN_NEIGHBOUR_WEIGHT),
            rarity_weights=(weighted.count_item_users() + NEIGHBOUR_DAMPING) ** -settings.rarity_exponent,
            conversion_scores=weighted.compute_conversion_scores(),
            prior=item_features.build_prior(weights, config),
            cold_start_prior=ItemPrior.from_likes(item_features.expected_ratings, item_features.net_likes),
            exposure_penalties={method: np.zeros(weighted.shape[1], np.float32) for method in METHODS},
        )
        return replace(scorer, exposure_penalties=scorer._fit_exposure(weighted))

    @property
    def item_count(self) -> int:
        return len(self.prior.order)

    def build_profile(self, feedback: Feedback) -> UserProfile:
        return UserProfile.from_feedback(feedback, self.item_count, self.config)

    def score_candidates(
        self, profile: UserProfile, method: Method, user: int | None, buy_again: bool = False
    ) -> ScoredRequest:
        """Score the items that the profile leads to. No score depends on the request's filters or length."""
        request, own_positions = (
            self._score_auto(profile) if method == "auto" else self._score_neighbourhood(profile, method, user)
        )
        candidates = request.candidates
        if self._is_exposure_limited[method] and request.evidence:
            scores = candidates.sum_scores()
            scores[own_positions] = -np.inf
            penalties = self.exposure_penalties[method].take(candidates.items, mode="clip")
            candidates.adjustments["exposure"] = -refund_first_page(penalties, scores, self.config.exposure)
        if buy_again:
            candidates.adjustments["repeat"] = np.zeros(len(candidates.items))
            candidates.adjustments["repeat"][own_positions] = self._score_repeats(profile.feedback)
        return request

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {name: getattr(self, name) for name in VECTOR_NAMES}
        for name, matrix in self.matrices.items():
            arrays |= pack_sparse(f"matrices/{name}", matrix)
        arrays |= add_key_prefix("interactions", self.interactions.to_arrays())
        arrays |= add_key_prefix("prior", self.prior.to_arrays())
        arrays |= add_key_prefix("cold_start_prior", self.cold_start_prior.to_arrays())
        return arrays | add_key_prefix("exposure_penalties", self.exposure_penalties)

    @classmethod
    def from_arrays(cls, arrays: Arrays, config: HybridConfig) -> Self:
        return cls(
            config=config,
            matrices={name: unpack_sparse(f"matrices/{name}", arrays) for name in MATRIX_NAMES},
            interactions=InteractionMatrix.from_arrays(select_by_prefix("interactions", arrays)),
            prior=ItemPrior.from_arrays(select_by_prefix("prior", arrays)),
            cold_start_prior=ItemPrior.from_arrays(select_by_prefix("cold_start_prior", arrays)),
            exposure_penalties=select_by_prefix("exposure_penalties", arrays),
            **{name: arrays[name] for name in VECTOR_NAMES},
        )

    @cached_property
    def _prior_candidates(self) -> Ints:
        """The prior's best items, and all penalized ones, since only a candidate can be penalized."""
        return np.union1d(self.prior.order[:PRIOR_CANDIDATE_COUNT], self.exposure_penalties["auto"].nonzero()[0])

    @cached_property
    def _is_exposure_limited(self) -> dict[str, bool]:
        return {method: bool(penalties.any()) for method, penalties in self.exposure_penalties.items()}

    def _score_auto(self, profile: UserProfile) -> tuple[ScoredRequest, Ints]:
        """Return the scores, and the positions of the user's own items among the candidates."""
        config = self.config
        matrix = self.matrices["auto"]
        positions, lengths = find_entry_positions(matrix, profile.items)
        if not len(positions):
            return self._score_cold_start(profile)
        columns = matrix.indices.take(positions)
        items, groups, own_positions = self._group_candidates((columns, self._prior_candidates), profile)
        groups = groups[: len(columns)]
        affinity_rows = SparseRows(columns, profile.weights.repeat(lengths) * matrix.data.take(positions), lengths)
        content_values = self.content_values.take(positions)
        content_weights = profile.preferences * (config.content_weight / (len(lengths) + config.content_damping))
        content_rows = SparseRows(columns, content_weights.repeat(lengths) * content_values, lengths)
        scores = self._transform_affinity(np.bincount(groups, affinity_rows.values, len(items)))
        scores = scores + np.bincount(groups, content_rows.values, len(items))
        if len(lengths) > 1:
            own_scores = scores.take(own_positions)
            scores[own_positions] = 0
            calibrate_scores(
                scores,
                affinity_rows,
                groups,
                profile.weights,
                config.calibration_pool_size,
                config.calibration_strength,
            )
            scores[own_positions] = own_scores
        request = ScoredRequest(
            candidates=CandidateScores(items, scores, self.prior, 1.0, config.preference_weight, adjustments={}),
            evidence=[Evidence(affinity_rows, profile.rows), Evidence(content_rows, profile.rows, is_linear=True)],
            content_rows=GroupedRows(groups, content_values, lengths, len(items)),
        )
        return request, own_positions

    def _score_neighbourhood(
        self, profile: UserProfile, method: Method, user: int | None
    ) -> tuple[ScoredRequest, Ints]:
        if method == "user":
            evidence = self._gather_user_evidence(profile, user)
        else:
            rows = gather_weighted_rows(self.matrices["item"], profile.items, profile.weights * NEIGHBOURHOOD_SCALE)
            evidence = [Evidence(rows, profile.rows)]
        values = np.concatenate([source.rows.values for source in evidence])
        if not len(values):
            return self._score_cold_start(profile)
        items, groups, own_positions = self._group_candidates([source.rows.columns for source in evidence], profile)
        scores = self._transform_affinity(np.bincount(groups[: len(values)], values, len(items))).astype(float)
        candidates = CandidateScores(
            items, scores, self.cold_start_prior, TIE_BREAK_WEIGHT, self.config.preference_weight, adjustments={}
        )
        return ScoredRequest(candidates, evidence), own_positions

    def _score_cold_start(self, profile: UserProfile) -> tuple[ScoredRequest, Ints]:
        items = profile.feedback.items
        candidates = CandidateScores(
            items, np.zeros(len(items)), self.cold_start_prior, 1.0, SMALL_PREFERENCE_WEIGHT, adjustments={}
        )
        return ScoredRequest(candidates, evidence=[]), np.arange(len(items))

    def _group_candidates(self, column_parts: Sequence[Ints], profile: UserProfile) -> tuple[Ints, Ints, Ints]:
        """Return the distinct columns and own items, the position of each column, and that of each own item."""
        own_items = profile.feedback.items  # ascending, and not empty
        columns = np.concatenate((*column_parts, own_items), dtype=np.intp)
        items, groups = group_columns(columns, max(self.item_count, int(own_items[-1]) + 1))
        return items, groups, groups[-len(own_items) :]

    def _transform_affinity(self, affinity: Floats) -> Floats:
        """Compress large sums, so that many similar history items do not outweigh everything else."""
        return self.config.affinity_weight * np.arcsinh(affinity, dtype=np.float32)

    def _gather_user_evidence(self, profile: UserProfile, user: int | None) -> list[Evidence]:
        """Similar users supply the candidates, and the items similar to the user's dislikes count against them."""
        neighbour_count = self.config.collaborative.user_neighbour_count
        query_values = profile.weights * self.rarity_weights.take(profile.items) ** 2
        users, cosines = self.interactions.find_nearest_users(
            profile.items, query_values, user, neighbour_count, self.neighbour_weights
        )
        vote_weights = cosines * (NEIGHBOURHOOD_SCALE / (float(cosines @ cosines) ** 0.5 or 1))
        votes = gather_weighted_rows(self.interactions.by_user, users, vote_weights)
        votes.values[:] *= self.rarity_weights.take(votes.columns)
        evidence = [Evidence(votes, source_rows=None)]
        if len(dislikes := (profile.weights < 0).nonzero()[0]):
            weights = profile.weights.take(dislikes) * (NEIGHBOURHOOD_SCALE / 4)
            rows = gather_weighted_rows(self.matrices["item"], profile.items.take(dislikes), weights)
            evidence.append(Evidence(rows, profile.rows.take(dislikes)))
        return evidence

    def _score_repeats(self, feedback: Feedback) -> Floats:
        """Score each own item for buying again, by its accumulated weight, its last use and its conversion rate."""
        config = self.config
        days = (feedback.times.max(initial=0) - feedback.times) / DAY_SECONDS
        scores = config.repeat_frequency_weight * feedback.weights**2
        scores += config.repeat_recency_weight / (1 + days / config.repeat_half_life_days)
        scores += config.repeat_conversion_weight * self.conversion_scores.take(feedback.items, mode="clip")
        return np.where(feedback.weights > 0, scores, -config.repeat_recency_weight)

    def _fit_exposure(self, weighted: WeightedFeedback) -> dict[str, Floats]:
        config = self.config.exposure
        feedback = weighted.feedback
        is_returning = np.bincount(feedback.users) > 1
        users = np.unique(feedback.users[(weighted.ages < RECENT_AGE) & is_returning[feedback.users]])
        if len(users) < config.min_users:
            users = is_returning.nonzero()[0]
        if len(users) < config.min_users:
            return self.exposure_penalties
        sampled_users: list[int] = np.random.default_rng(0).permutation(users)[: config.max_users].tolist()
        profiles = [self.build_profile(feedback.select_user(user)) for user in sampled_users]
        review_fraction = feedback.is_review.mean()
        auto_overlap = float(np.interp(review_fraction, (0, 1), (config.max_event_overlap, config.max_review_overlap)))
        penalties = dict(self.exposure_penalties)
        for method in METHODS:
            max_overlap = auto_overlap * (1 if method == "auto" else config.neighbourhood_overlap_factor)
            items = np.full((len(sampled_users), config.pool_size), self.item_count)
            scores = np.full(items.shape, -np.inf)
            for row, (user, profile) in enumerate(zip(sampled_users, profiles, strict=True)):
                top_items, top_scores = self._get_unseen_candidates(profile, method, user, config.pool_size)
                items[row, : len(top_items)] = top_items
                scores[row, : len(top_items)] = top_scores
                if row + 1 == config.min_users:
                    # In a large catalogue the overlap is usually far below the limit, which a small sample shows.
                    pages = list(items[: row + 1, : config.page_size])
                    if compute_overlap(pages, config.page_size) < max_overlap / 3:
                        break
            else:
                penalties[method] = fit_exposure_penalties(items, scores, self.item_count, max_overlap, config)
        return penalties

    def _get_unseen_candidates(
        self, profile: UserProfile, method: Method, user: int, count: int
    ) -> tuple[Ints, Floats]:
        """Return the `count` best candidates outside the user's history, and their scores."""
        candidates = self.score_candidates(profile, method, user).candidates
        is_unseen = ~np.isin(candidates.items, profile.feedback.items)
        items = candidates.items[is_unseen]
        scores = candidates.sum_scores()[is_unseen]
        top = get_top_k_indices(items, scores, count)
        return items[top], scores[top]
