"""The ranker's inputs as of one date: similarity matrices from several sources, and non-personal item features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse
from inkstar.numeric.sparse import replace_values
from inkstar.numeric.statistics import compute_damped_means
from inkstar.parallel.chunks import ChunkMap
from inkstar.recommend.base import RankingTrainingData
from inkstar.recommend.biases import compute_auxiliary_quality, compute_quality, fit_item_biases
from inkstar.recommend.config import HybridConfig, Weights
from inkstar.recommend.feedback import AgeScale, Feedback, build_training_feedback
from inkstar.recommend.item_priors import UNRATED_LIKE_WEIGHT, ItemPrior, compute_global_mean
from inkstar.recommend.similarity.content import MetadataVectors, ReviewTerms, compute_text_similarity
from inkstar.recommend.similarity.ease import fit_ease
from inkstar.recommend.similarity.knn import InteractionMatrix, TopKBuilder, build_user_matrix
from inkstar.recommend.similarity.sequential import compute_sequential_similarity
from inkstar.recommend.sparse_rows import (
    create_empty_similarity,
    get_row_indices,
    keep_top_k,
    look_up_entries,
    sum_groups,
)
from inkstar.recommend.support import Credibility, compute_credibility
from inkstar.text.batching import count_characters

TREND_HALF_LIVES = {"long_trend": 0.15, "trend": 0.04, "short_trend": 0.008}
FRESHNESS_HALF_LIFE = 0.05
CONVERSION_DAMPING = 12
MAX_COLLABORATIVE_WEIGHT = 1.4  # of one user's many events on one item


@dataclass(frozen=True, slots=True)
class WeightedFeedback:
    """Feedback with each row's age and credibility."""

    feedback: Feedback
    shape: tuple[int, int]  # users, without the anonymous ones, and items
    age_scale: AgeScale
    ages: Floats
    credibility: Credibility

    @classmethod
    def from_feedback(cls, feedback: Feedback, shape: tuple[int, int], config: HybridConfig) -> Self:
        age_scale = AgeScale.from_times(feedback.times)
        return cls(
            feedback=feedback,
            shape=shape,
            age_scale=age_scale,
            ages=age_scale.compute_ages(feedback.times),
            credibility=compute_credibility(feedback, config.support),
        )

    def sum_by_item(self, values: Floats) -> Floats:
        """Sum one value per feedback row. The result has shape (items + 1,), with 0 for newer items."""
        return sum_groups(self.feedback.items, values, self.shape[1] + 1)

    def count_item_users(self) -> Floats:
        """Return each item's credibility-weighted number of users, shape (items,)."""
        return self.sum_by_item(self.credibility.weights)[:-1].astype(np.float32)

    def compute_conversion_scores(self) -> Floats:
        """Return the log of each item's damped fraction of users who consumed it, over the mean. Shape (items + 1,)."""
        weights = self.credibility.weights
        consumer_counts = self.sum_by_item(weights * self.feedback.is_consumed)
        mean_rate = float((consumer_counts.sum() + 1) / (weights.sum() + 1))
        rates = compute_damped_means(consumer_counts, self.sum_by_item(weights), CONVERSION_DAMPING, mean_rate)
        scores: Floats = np.log(rates / mean_rate).astype(np.float32)
        return scores

    def compute_collaborative_values(self, half_life: float) -> Floats:
        """Return values whose pairwise products are weighted by credibility and age."""
        weights = np.minimum(self.feedback.weights, MAX_COLLABORATIVE_WEIGHT)
        values: Floats = weights * np.sqrt(self.credibility.weights) * np.exp2(-self.ages / half_life)
        return values

    def compute_knn_similarity(
        self, config: HybridConfig, builder: TopKBuilder, row_mask: Bools | None = None
    ) -> tuple[Sparse, Sparse]:
        """Return the item-item cosines, and their asymmetric form, which favours popular neighbours.

        Args:
            row_mask: Compute only the entries in these items' rows and columns.
        """
        settings = config.collaborative
        history_lengths = np.bincount(self.feedback.users)[self.feedback.users]
        values = self.compute_collaborative_values(settings.knn_half_life) / (history_lengths + 3) ** 0.25
        matrix = InteractionMatrix.from_pairs(self.feedback, values, self.shape, settings)
        asymmetric = matrix.compute_item_similarity(
            builder, settings.knn_damping, settings.knn_source_exponent, row_mask
        )
        scales = matrix.compute_item_norms(settings.knn_damping) ** (2 * settings.knn_source_exponent - 1)
        cosines = _rescale_entries(asymmetric, scales)
        if row_mask is None:
            return cosines, asymmetric
        cosines = cosines.maximum(cosines.T)
        return cosines, _rescale_entries(cosines, 1 / scales)


class ItemFeatures(NamedTuple):
    """Non-personal features. Each array has shape (items + 1,); the last entry is for items newer than the model."""

    support: Floats  # net likes by established users
    raw_features: dict[str, Floats]
    quality: Floats
    expected_ratings: Floats
    net_likes: Floats

    @classmethod
    def from_feedback(cls, weighted: WeightedFeedback, auxiliary_quality: Floats) -> Self:
        feedback = weighted.feedback
        support_weights = weighted.credibility.support_weights
        # Dislikes subtract, so that criticism makes no item popular.
        likes = support_weights * np.minimum(feedback.weights, MAX_COLLABORATIVE_WEIGHT)
        support = np.maximum(weighted.sum_by_item(likes), 0)
        raw_features = {"popularity": np.log1p(support)}
        for name, half_life in TREND_HALF_LIVES.items():
            recent_likes = weighted.sum_by_item(likes * np.exp2(-weighted.ages / half_life))
            raw_features[name] = np.log1p(3 * np.maximum(recent_likes, 0))
        item_ages = np.zeros(len(support), np.float32)
        np.maximum.at(item_ages, feedback.items, weighted.ages)
        like_fractions = support / (weighted.sum_by_item(np.maximum(support_weights, likes)) + 0.5)
        raw_features["freshness"] = np.exp2(-item_ages / FRESHNESS_HALF_LIFE) * like_fractions

        item_biases = fit_item_biases(feedback, feedback.ratings, weighted.credibility.weights, weighted.shape[1])
        votes = np.where(np.isnan(feedback.ratings), UNRATED_LIKE_WEIGHT * feedback.weights, feedback.ratings)
        return cls(
            support=support,
            raw_features=raw_features,
            quality=compute_quality(feedback, item_biases, auxiliary_quality),
            expected_ratings=item_biases + compute_global_mean(feedback.ratings),
            net_likes=weighted.sum_by_item(support_weights * votes),
        )

    def compute_ranker_features(self, half_support: float) -> dict[str, Floats]:
        """Return the centred features by the names in ITEM_FEATURE_WEIGHTS.

        With little support a feature is shrunk to its mean, so that no weight, of either sign, can promote the item.
        """
        confidence = self._compute_confidence(half_support)
        features = {"support": confidence - 1}
        for name, values in self.raw_features.items():
            features[name] = confidence * (values - (values * self.support).sum() / (self.support.sum() or 1))
        return features

    def compute_trend_scores(self, config: HybridConfig) -> Floats:
        """Return the support-weighted trend, shape (items,)."""
        return (self._compute_confidence(config.support.half_support) * self.raw_features["trend"])[:-1]

    def build_prior(self, weights: Weights, config: HybridConfig) -> ItemPrior:
        features = self.compute_ranker_features(config.support.half_support)
        terms = {name: weights[name] * values for name, values in features.items()}
        return ItemPrior.from_components(
            {
                "quality": config.quality_weight * self.quality,
                "popularity": terms["popularity"] + terms["support"],
                "trend": np.sum([terms[name] for name in TREND_HALF_LIVES], axis=0),
                "freshness": terms["freshness"],
            }
        )

    def _compute_confidence(self, half_support: float) -> Floats:
        return self.support**3 / (self.support**3 + half_support**3)


class FeatureSet(NamedTuple):
    """Everything that is computed from the feedback before one date."""

    weighted: WeightedFeedback
    similarities: dict[str, Sparse]  # by the names in SIMILARITY_WEIGHTS, and "audience"
    scales: dict[str, float]  # the factor that normalized each of them
    item_features: ItemFeatures
    auxiliary_quality: Floats
    text_vectors: Sparse  # shape (items, 2**HASH_BITS)


@dataclass(frozen=True, slots=True)
class FeatureBuilder:
    """Reads the training data once, and builds the features as of any date."""

    feedback: Feedback
    shape: tuple[int, int]
    text_lengths: Ints  # per review
    virtual_fraction: float  # of the reviews, whose rating comes from text
    review_terms: ReviewTerms
    metadata: MetadataVectors
    config: HybridConfig
    chunk_map: ChunkMap

    @classmethod
    def from_training_data(cls, data: RankingTrainingData, config: HybridConfig, chunk_map: ChunkMap) -> Self:
        feedback, user_count = build_training_feedback(data)
        text_lengths = count_characters(data.documents, review_overhead=0)
        explicit_ratings = data.interactions.explicit_ratings[feedback.rows[feedback.is_review]]
        is_virtual = np.isnan(explicit_ratings) | (data.rating_source == "virtual")
        return cls(
            feedback=feedback,
            shape=(user_count, len(data.titles)),
            text_lengths=text_lengths,
            virtual_fraction=float(is_virtual.sum() / max(len(is_virtual), 1)),
            review_terms=ReviewTerms.from_feedback(data, feedback, text_lengths, config.content, chunk_map),
            metadata=MetadataVectors.from_catalogue(data, config.content, chunk_map),
            config=config,
            chunk_map=chunk_map,
        )

    def build_features(self, end_time: float = np.inf) -> FeatureSet:
        config = self.config
        settings = config.collaborative
        item_count = self.shape[1]
        feedback = self.feedback.take(self.feedback.times < end_time)
        weighted = WeightedFeedback.from_feedback(feedback, self.shape, config)
        builder = TopKBuilder(config.get_neighbour_count(item_count), settings.max_block_entries, self.chunk_map)

        text_vectors = self.review_terms.compute_item_vectors(item_count, end_time, config.content)
        ease_values = weighted.compute_collaborative_values(settings.ease_half_life)
        user_matrix = build_user_matrix(feedback, ease_values, self.shape)
        user_matrix = keep_top_k(user_matrix, feedback.times, settings.max_items_per_user)
        sequence_values = weighted.compute_collaborative_values(settings.sequence_half_life)
        audience, knn = weighted.compute_knn_similarity(config, builder)
        similarities = {
            "audience": audience,
            "knn": knn,
            "ease": fit_ease(user_matrix, builder.count, settings),
            "sequential": compute_sequential_similarity(feedback, sequence_values, item_count, settings, builder),
            "text": compute_text_similarity(text_vectors, config.content, builder),
        }
        scales = {name: _compute_scale(matrix) for name, matrix in similarities.items()}
        for name, matrix in similarities.items():
            matrix.data *= scales[name]
        similarities["metadata"] = self.metadata.compute_similarity(
            weighted.count_item_users(), config.content, builder
        )

        text_lengths = np.zeros(len(feedback.rows))
        text_lengths[feedback.is_review] = self.text_lengths[feedback.rows[feedback.is_review]]
        text_lengths[text_lengths == 0] = np.nan
        # Explicit ratings need no auxiliary estimate.
        auxiliary_quality = self.virtual_fraction * compute_auxiliary_quality(
            feedback, weighted.credibility.weights, text_lengths, similarities["text"]
        )
        return FeatureSet(
            weighted=weighted,
            similarities=similarities,
            scales=scales,
            item_features=ItemFeatures.from_feedback(weighted, auxiliary_quality),
            auxiliary_quality=auxiliary_quality,
            text_vectors=self.review_terms.to_hashed_columns(text_vectors),
        )


def combine_similarities(
    similarities: Mapping[str, Sparse], weights: Mapping[str, Weights], count: int, content_priority: float
) -> dict[str, Sparse]:
    """Return a weighted sum of `similarities` per entry of `weights`, truncated to `count` entries per row.

    Args:
        content_priority: Weight of the "similar" matrix in selecting the entries of "auto", which must cover it.
    """
    matrices: dict[str, Sparse] = {}
    for name in ("similar", "item", "auto"):
        total = create_empty_similarity(similarities["knn"].shape[0])
        for source in sorted(similarities.keys() & weights[name].keys()):
            total = total + similarities[source] * np.float32(weights[name][source])
        priorities = total.data
        if name == "auto":
            priorities = priorities + content_priority * look_up_entries(matrices["similar"], total)
        matrices[name] = keep_top_k(total, priorities, count)
    return matrices


def _compute_scale(similarity: Sparse) -> float:
    """Return the factor that makes the mean row maximum 1, so that weights carry over from one date to another."""
    if not similarity.nnz:
        return 1.0
    row_starts = similarity.indptr[:-1][np.diff(similarity.indptr) > 0]
    return 1 / float(np.maximum.reduceat(similarity.data, row_starts).mean())


def _rescale_entries(matrix: Sparse, scales: Floats) -> Sparse:
    """Multiply entry (i, j) by `scales[i] / scales[j]`."""
    return replace_values(matrix, matrix.data * scales[get_row_indices(matrix)] / scales[matrix.indices])
