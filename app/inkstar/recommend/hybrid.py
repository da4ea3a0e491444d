"""The default recommender: collaborative and content-based candidates, a learned linear ranker, and selection."""

from dataclasses import dataclass, replace
from typing import Any, Self
from zlib import crc32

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
from inkstar.recommend.biases import predict_item_ratings
from inkstar.recommend.candidates import CandidateScorer
from inkstar.recommend.config import DEFAULT_CONFIG, HybridConfig, Weights
from inkstar.recommend.explanation import explain_scores, recover_shared_terms
from inkstar.recommend.features import FeatureBuilder, FeatureSet, ItemFeatures, WeightedFeedback, combine_similarities
from inkstar.recommend.feedback import AgeScale, build_training_feedback
from inkstar.recommend.profile import UserProfile, build_user_feedback
from inkstar.recommend.ranker import ValidationSamples, fit_weights
from inkstar.recommend.selection import bound_similarities, select_items
from inkstar.recommend.similarity.content import MetadataVectors, join_fields
from inkstar.recommend.similarity.knn import TopKBuilder, find_row_neighbours
from inkstar.recommend.sparse_rows import (
    GroupedRows,
    gather_rows,
    get_row_indices,
    group_columns,
    keep_top_k,
    pad_similarity,
)
from inkstar.recommend.validation import build_validation_samples, evaluate_scorer, iter_validation_windows

FULL_TEXT_COVERAGE = 0.5  # fraction of the items with review text from which the configuration applies unchanged
# The per-item fields that are stored as plain arrays.
ITEM_ARRAYS = ("expected_ratings", "trend_scores", "auxiliary_quality", "indexed_user_counts", "metadata_checksums")


@dataclass(frozen=True, slots=True)
class HybridRecommender:
    rating_source: RatingSource
    weights: dict[str, Weights]  # per matrix of the scorer; those of "auto" include the item features'
    validation_metrics: dict[str, float]
    scorer: CandidateScorer
    item_terms: Sparse  # shape (items, 2**HASH_BITS)
    expected_ratings: Floats  # shape (items + 1,)
    trend_scores: Floats  # shape (items,)
    # What a refresh needs from the last full training:
    scales: dict[str, float]
    age_scale: AgeScale
    auxiliary_quality: Floats  # shape (items + 1,)
    indexed_user_counts: Floats  # per item, as of when its neighbours were last computed
    metadata_checksums: Ints  # likewise

    @classmethod
    def train(cls, data: RankingTrainingData, chunk_map: ChunkMap, config: HybridConfig = DEFAULT_CONFIG) -> Self:
        builder = FeatureBuilder.from_training_data(data, config, chunk_map)
        config = _adapt_to_text_coverage(builder)
        builder = replace(builder, config=config)
        weights, validation_metrics = _fit_ranker(builder, data)
        features = builder.build_features()
        term_weights = features.text_vectors + builder.metadata.titles + builder.metadata.descriptions
        return cls(
            rating_source=data.rating_source,
            weights=weights,
            validation_metrics=validation_metrics,
            scorer=_build_scorer(features, weights, config),
            item_terms=keep_top_k(term_weights, term_weights.data, config.content.max_stored_terms),
            expected_ratings=features.item_features.expected_ratings,
            trend_scores=features.item_features.compute_trend_scores(config),
            scales=features.scales,
            age_scale=features.weighted.age_scale,
            auxiliary_quality=features.auxiliary_quality,
            indexed_user_counts=features.weighted.count_item_users(),
            metadata_checksums=_compute_metadata_checksums(data),
        )

    def refresh(self, data: RankingTrainingData, chunk_map: ChunkMap) -> Self:
        """Recompute the item features and user neighbours, and the similarities of the items that changed much."""
        config = self.scorer.config
        item_count = len(data.titles)
        padding = (0, item_count - self.scorer.item_count)
        feedback, user_count = build_training_feedback(data)
        weighted = WeightedFeedback.from_feedback(feedback, (user_count, item_count), config)
        user_counts = weighted.count_item_users()
        indexed_counts = np.pad(self.indexed_user_counts, padding)
        checksums = _compute_metadata_checksums(data)
        is_stale = np.abs(user_counts - indexed_counts) > config.refresh_change_fraction * (indexed_counts + 1)
        is_stale |= checksums != np.pad(self.metadata_checksums, padding)

        matrices = {name: pad_similarity(matrix, item_count) for name, matrix in self.scorer.matrices.items()}
        if is_stale.any():
            updates = self._compute_updates(data, weighted, is_stale, chunk_map)
            # An item that lost most of its users, as after the removal of spam, loses its old similarities too.
            is_valid = ~is_stale | (user_counts >= indexed_counts / 2)
            max_count = config.get_neighbour_count(item_count) + config.refresh_neighbours
            for name, matrix in matrices.items():
                valid_values = matrix.data * (is_valid[get_row_indices(matrix)] & is_valid[matrix.indices])
                merged = replace_values(matrix, valid_values).maximum(updates[name])
                matrices[name] = keep_top_k(merged, merged.data, max_count)

        auxiliary_quality = np.pad(self.auxiliary_quality, padding)
        item_features = ItemFeatures.from_feedback(weighted, auxiliary_quality)
        return replace(
            self,
            scorer=CandidateScorer.from_features(
                weighted, item_features, matrices, self.weights["auto"], self.age_scale, config
            ),
            expected_ratings=item_features.expected_ratings,
            trend_scores=item_features.compute_trend_scores(config),
            auxiliary_quality=auxiliary_quality,
            indexed_user_counts=np.where(is_stale, user_counts, indexed_counts),
            metadata_checksums=checksums,
        )

    def rank_items(self, query: Query) -> Ranking:
        profile = self._build_profile(query.history, query.events)
        request = self.scorer.score_candidates(profile, query.method, query.user, query.buy_again)
        selection = select_items(query, request.candidates, self.scorer.matrices["similar"])
        if request.content_rows is None:
            predicted_ratings = self._predict_ratings(profile, selection.items)
        else:
            predicted_ratings = predict_item_ratings(
                selection.items, self.expected_ratings, profile, request.content_rows, selection.candidate_positions
            )
        contributions = (
            explain_scores(query, request.candidates, selection, request.evidence) if query.explain else None
        )
        return Ranking(
            items=selection.items,
            scores=selection.scores,
            predicted_ratings=predicted_ratings,
            is_personal=selection.is_personal,
            contributions=contributions,
        )

    def predict_ratings(self, history: Interactions, items: Ints) -> Floats:
        return self._predict_ratings(self._build_profile(history, events=None), items)

    def find_similar_items(self, item: int, allowed: Bools, count: int) -> Neighbours:
        items, similarities = find_row_neighbours(self.scorer.matrices["similar"], item, allowed, count)
        return Neighbours(indices=items, similarities=bound_similarities(similarities))

    def find_shared_terms(self, item: int, others: Ints, documents: Documents, count: int = 5) -> list[list[str]]:
        texts = join_fields(documents, self.scorer.config.content)
        return recover_shared_terms(self.item_terms, item, others, texts, count)

    def find_similar_users(
        self, history: Interactions, user: int | None, count: int, events: Events | None = None
    ) -> Neighbours:
        profile = self._build_profile(history, events)
        return self.scorer.interactions.find_nearest_users(profile.items, profile.weights, user, count)

    def get_trend_scores(self) -> Floats:
        return self.trend_scores

    def get_metrics(self) -> dict[str, float]:
        return self.validation_metrics | {f"weight_{name}": weight for name, weight in self.weights["auto"].items()}

    def to_arrays(self) -> Arrays:
        settings = {
            "rating_source": self.rating_source,
            "weights": self.weights,
            "validation_metrics": self.validation_metrics,
            "scales": self.scales,
            "config": self.scorer.config.to_dict(),
        }
        return {
            "settings": pack_json(settings),
            "age_quantiles": self.age_scale.quantiles,
            **{name: getattr(self, name) for name in ITEM_ARRAYS},
            **pack_sparse("item_terms", self.item_terms),
            **add_key_prefix("scorer", self.scorer.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        settings = unpack_json(arrays["settings"])
        config = HybridConfig.from_dict(settings.pop("config"))
        item_arrays: dict[str, Any] = {name: arrays[name] for name in ITEM_ARRAYS}
        return cls(
            scorer=CandidateScorer.from_arrays(select_by_prefix("scorer", arrays), config),
            item_terms=unpack_sparse("item_terms", arrays),
            age_scale=AgeScale(arrays["age_quantiles"]),
            **settings,
            **item_arrays,
        )

    def _build_profile(self, history: Interactions, events: Events | None) -> UserProfile:
        return self.scorer.build_profile(build_user_feedback(history, events, self.rating_source))

    def _predict_ratings(self, profile: UserProfile, items: Ints) -> Floats:
        rows = gather_rows(self.scorer.matrices["similar"], profile.items)
        item_count = self.scorer.item_count
        columns, groups = group_columns(np.concatenate((np.minimum(items, item_count), rows.columns)), item_count + 1)
        similarities = GroupedRows(groups[len(items) :], rows.values, rows.lengths, len(columns))
        return predict_item_ratings(items, self.expected_ratings, profile, similarities, groups[: len(items)])

    def _compute_updates(
        self, data: RankingTrainingData, weighted: WeightedFeedback, is_stale: Bools, chunk_map: ChunkMap
    ) -> dict[str, Sparse]:
        """Return, per matrix of the scorer, the stale items' rows and columns from the two inexpensive sources."""
        config = self.scorer.config
        builder = TopKBuilder(config.refresh_neighbours, config.collaborative.max_block_entries, chunk_map)
        audience, knn = weighted.compute_knn_similarity(config, builder, row_mask=is_stale)
        metadata = MetadataVectors.from_catalogue(data, config.content, chunk_map)
        similarities = {
            "audience": audience * np.float32(self.scales["audience"]),
            "knn": knn * np.float32(self.scales["knn"]),
            "metadata": metadata.compute_similarity(weighted.count_item_users(), config.content, builder, is_stale),
        }
        # The kNN similarity is the estimate of the other collaborative sources too.
        similarities["ease"] = similarities["sequential"] = similarities["knn"] * np.float32(0.5)
        return combine_similarities(similarities, self.weights, config.refresh_neighbours, config.content_priority)


def _adapt_to_text_coverage(builder: FeatureBuilder) -> HybridConfig:
    """Where few items have review text, the audience defines similar items, and the ranker relies less on them."""
    config = builder.config
    coverage = len(np.unique(builder.review_terms.items)) / max(len(np.unique(builder.feedback.items)), 1)
    return replace(
        config,
        audience_weight=float(np.interp(coverage, (0, FULL_TEXT_COVERAGE), (1, config.audience_weight))),
        content_weight=float(
            np.interp(coverage, (0, FULL_TEXT_COVERAGE), (config.min_content_weight, config.content_weight))
        ),
    )


def _fit_ranker(builder: FeatureBuilder, data: RankingTrainingData) -> tuple[dict[str, Weights], dict[str, float]]:
    """Return the weights of each matrix, and the metrics that they reach in the newest validation window."""
    config = builder.config
    parts = []
    newest_window = None
    for newest_window in iter_validation_windows(builder):
        parts.append(build_validation_samples(newest_window, config))
    samples = ValidationSamples.concatenate(parts) if parts else None
    weights = {
        "auto": fit_weights(samples, config, use_item_features=True),
        "item": fit_weights(samples, config, use_item_features=False),
        "similar": {"text": 1.0, "metadata": 1.0, "audience": config.audience_weight},
    }
    if newest_window is None:
        return weights, {"validation_users": 0}
    scorer = _build_scorer(newest_window.features, weights, config)
    return weights, evaluate_scorer(scorer, newest_window, no_history=data.interactions.take(slice(0)))


def _build_scorer(features: FeatureSet, weights: dict[str, Weights], config: HybridConfig) -> CandidateScorer:
    weighted = features.weighted
    neighbour_count = config.get_neighbour_count(weighted.shape[1])
    matrices = combine_similarities(features.similarities, weights, neighbour_count, config.content_priority)
    return CandidateScorer.from_features(
        weighted, features.item_features, matrices, weights["auto"], weighted.age_scale, config
    )


def _compute_metadata_checksums(data: RankingTrainingData) -> Ints:
    """Return a CRC-32 of each item's title, description and categories, which is 0 if it has none."""
    fields = zip(data.titles, data.descriptions or [""] * len(data.titles), data.categories, strict=True)
    texts = ("".join((title, description, *categories)) for title, description, categories in fields)
    return np.array([crc32(text.encode(errors="replace")) for text in texts], np.uint32)
