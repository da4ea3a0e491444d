"""User-based and item-based collaborative filtering as in Zhang et al. 2013, sections 5 and 6.1.2.

A missing entry of the rating matrix is 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.data.interactions import Events, Interactions
from inkstar.numeric.arrays import (
    Arrays,
    Bools,
    Floats,
    Ints,
    Sparse,
    add_key_prefix,
    pack_json,
    select_by_prefix,
    unpack_json,
)
from inkstar.numeric.sparse import pack_sparse, replace_values, unpack_sparse
from inkstar.parallel.chunks import ChunkMap
from inkstar.recommend.base import Neighbours, Query, Ranking, RankingTrainingData, RatingSource
from inkstar.recommend.config import DEFAULT_CONFIG, CollaborativeConfig
from inkstar.recommend.explanation import Evidence, explain_scores
from inkstar.recommend.features import ItemFeatures, WeightedFeedback
from inkstar.recommend.feedback import build_training_feedback
from inkstar.recommend.item_priors import ItemPrior, compute_item_means
from inkstar.recommend.ratings import (
    UserItemRatings,
    compute_effective_ratings,
    merge_users,
    separate_anonymous_users,
    vote_ratings,
)
from inkstar.recommend.selection import SMALL_PREFERENCE_WEIGHT, TIE_BREAK_WEIGHT, CandidateScores, select_items
from inkstar.recommend.similarity.knn import InteractionMatrix, TopKBuilder, find_row_neighbours
from inkstar.recommend.sparse_rows import (
    gather_weighted_rows,
    get_row_indices,
    get_top_k_indices,
    sum_columns,
    transpose_matrix,
)

USER_NEIGHBOUR_COUNT = 10
ITEM_NEIGHBOUR_COUNT = 20
LIMITS = CollaborativeConfig()  # only its bounds on row lengths and block sizes apply


@dataclass(frozen=True, slots=True)
class KnnBaselineRecommender:
    rating_source: RatingSource
    graded: bool  # whether the matrix holds graded ratings, as it does if any review has an explicit rating
    user_neighbour_count: int
    interactions: InteractionMatrix
    user_means: Floats
    cosines: Sparse  # row i holds w(i, j) for the items j in N(i)
    normalized_cosines: Sparse  # row j holds w(i, j) over the sum of N(i), for each N(i) that contains j
    prior: ItemPrior
    item_means: Floats
    trend_scores: Floats

    @classmethod
    def train(
        cls,
        data: RankingTrainingData,
        chunk_map: ChunkMap,
        user_neighbours: int = USER_NEIGHBOUR_COUNT,
        item_neighbours: int = ITEM_NEIGHBOUR_COUNT,
    ) -> Self:
        item_count = len(data.titles)
        user_count = int(data.interactions.users.max(initial=-1)) + 1
        graded = not np.isnan(compute_effective_ratings(data.interactions, "real")).all()
        entries = vote_ratings(separate_anonymous_users(data.interactions, user_count), data.rating_source, graded)
        interactions = InteractionMatrix.from_pairs(entries, entries.ratings, (user_count, item_count), LIMITS)
        cosines = interactions.compute_item_similarity(
            TopKBuilder(item_neighbours, LIMITS.max_block_entries, chunk_map)
        )
        cosines = replace_values(cosines, np.minimum(cosines.data, 1))
        rows = get_row_indices(cosines)
        normalized_cosines = replace_values(cosines, cosines.data / np.bincount(rows, cosines.data)[rows])
        item_means = compute_item_means(entries, item_count)
        net_likes = np.bincount(entries.items, entries.ratings, item_count + 1)
        return cls(
            rating_source=data.rating_source,
            graded=graded,
            user_neighbour_count=user_neighbours,
            interactions=interactions,
            user_means=np.bincount(entries.users, entries.ratings) / np.maximum(np.bincount(entries.users), 1),
            cosines=cosines,
            normalized_cosines=transpose_matrix(normalized_cosines),
            prior=ItemPrior.from_likes(item_means, net_likes),
            item_means=item_means,
            trend_scores=_compute_trend_scores(data),
        )

    def refresh(self, data: RankingTrainingData, chunk_map: ChunkMap) -> Self:
        """Train again, since nothing is tuned and no text is read."""
        return self.train(data, chunk_map, self.user_neighbour_count)

    def rank_items(self, query: Query) -> Ranking:
        entries = self._vote_history(query.history)
        recent = self._select_recent(entries)
        offset = 0.0
        if query.method == "item":
            # Equation 11: the terms w(i, j) R(u, j), each divided by the sum of w(i, j) over N(i).
            evidence = Evidence(
                gather_weighted_rows(self.normalized_cosines, recent.items, recent.ratings), recent.rows
            )
        else:
            # Equation 10: the terms w(u, v) R(v, i), and the users' means, which are the same for every item.
            users, cosines = self.interactions.find_nearest_users(
                recent.items, recent.ratings, query.user, self.user_neighbour_count
            )
            weights = cosines / cosines.sum()
            evidence = Evidence(gather_weighted_rows(self.interactions.by_user, users, weights), source_rows=None)
            if len(users):
                offset = float(entries.ratings.mean() - weights @ self.user_means.take(users))
        items, personal_scores = sum_columns(evidence.rows, self.cosines.shape[0])
        candidates = CandidateScores(
            items=items,
            personal_scores=personal_scores,
            prior=self.prior,
            prior_weight=TIE_BREAK_WEIGHT if len(items) else 1,
            preference_weight=SMALL_PREFERENCE_WEIGHT,
            adjustments={},
            offset=offset,
        )
        selection = select_items(query, candidates, self.cosines)
        means = self.item_means.take(selection.items, mode="clip")
        predictions = np.where(selection.personal_scores != 0, selection.personal_scores + offset, means)
        return Ranking(
            items=selection.items,
            scores=selection.scores,
            predicted_ratings=predictions.clip(-1, 1),
            is_personal=selection.is_personal,
            contributions=explain_scores(query, candidates, selection, [evidence]) if query.explain else None,
        )

    def predict_ratings(self, history: Interactions, items: Ints) -> Floats:
        """Return the items' damped mean ratings: the equations predict only within a list."""
        return self.item_means.take(items, mode="clip")

    def find_similar_items(self, item: int, allowed: Bools, count: int) -> Neighbours:
        return find_row_neighbours(self.cosines, item, allowed, count)

    def find_shared_terms(self, item: int, others: Ints, documents: Documents, count: int = 5) -> list[list[str]]:
        """Return no terms, since these similarities do not use text."""
        return [[] for _ in others]

    def find_similar_users(
        self, history: Interactions, user: int | None, count: int, events: Events | None = None
    ) -> Neighbours:
        recent = self._select_recent(self._vote_history(history))
        return self.interactions.find_nearest_users(recent.items, recent.ratings, user, count)

    def get_trend_scores(self) -> Floats:
        return self.trend_scores

    def get_metrics(self) -> dict[str, float]:
        return {"cells": self.interactions.by_user.nnz, "graded": float(self.graded)}

    def to_arrays(self) -> Arrays:
        return {
            "settings": pack_json([self.rating_source, self.graded, self.user_neighbour_count]),
            "user_means": self.user_means,
            "item_means": self.item_means,
            "trend_scores": self.trend_scores,
            **add_key_prefix("interactions", self.interactions.to_arrays()),
            **pack_sparse("cosines", self.cosines),
            **pack_sparse("normalized_cosines", self.normalized_cosines),
            **add_key_prefix("prior", self.prior.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        rating_source, graded, user_neighbour_count = unpack_json(arrays["settings"])
        return cls(
            rating_source=rating_source,
            graded=graded,
            user_neighbour_count=user_neighbour_count,
            interactions=InteractionMatrix.from_arrays(select_by_prefix("interactions", arrays)),
            user_means=arrays["user_means"],
            cosines=unpack_sparse("cosines", arrays),
            normalized_cosines=unpack_sparse("normalized_cosines", arrays),
            prior=ItemPrior.from_arrays(select_by_prefix("prior", arrays)),
            item_means=arrays["item_means"],
            trend_scores=arrays["trend_scores"],
        )

    def _vote_history(self, history: Interactions) -> UserItemRatings:
        return vote_ratings(merge_users(history), self.rating_source, self.graded)

    def _select_recent(self, entries: UserItemRatings) -> UserItemRatings:
        """Return one user's newest entries among the items that the model knows."""
        known = entries.take(entries.items < self.cosines.shape[0])
        if len(known.items) <= LIMITS.max_items_per_user:
            return known
        return known.take(get_top_k_indices(known.items, known.times.astype(float), LIMITS.max_items_per_user))


def _compute_trend_scores(data: RankingTrainingData) -> Floats:
    """The trending ranking is not part of the paper, so it is the same in both presets."""
    feedback, user_count = build_training_feedback(data)
    weighted = WeightedFeedback.from_feedback(feedback, (user_count, len(data.titles)), DEFAULT_CONFIG)
    return ItemFeatures.from_feedback(weighted, np.zeros(len(data.titles) + 1)).compute_trend_scores(DEFAULT_CONFIG)
