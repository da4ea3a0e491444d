"""A train/test split of a corpus, and the queries that evaluate a recommender on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from inkstar.data.corpus import Corpus
from inkstar.data.interactions import Interactions
from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.parallel.chunks import ChunkMap
from inkstar.pipeline.inference import predict_sentiment
from inkstar.recommend.base import Method, Query, Ranking, RankingTrainingData, RatingSource, Recommender
from inkstar.recommend.ratings import UserItemRatings, average_ratings
from inkstar.sentiment.base import SentimentModel, SentimentTrainingData, is_item_review

MIN_LIKED_RATING = 0.5 - 1e-6  # 4 stars on a 1-5 scale, as a normalized rating


class GroundTruth(NamedTuple):
    """The user-item pairs of the test set, and whether the user liked the item."""

    entries: UserItemRatings
    liked: Bools  # shape (entries,)
    uses_explicit_ratings: bool

    @classmethod
    def from_interactions(cls, interactions: Interactions) -> GroundTruth:
        """Use only explicit ratings if at least half the reviews have one; else fall back on the text's sentiment."""
        rated_count = np.count_nonzero(~np.isnan(interactions.explicit_ratings))
        uses_explicit_ratings = bool(2 * rated_count >= max(len(interactions.explicit_ratings), 1))
        entries = average_ratings(interactions, "real" if uses_explicit_ratings else "auto")
        if uses_explicit_ratings:
            entries = entries.take(~np.isnan(entries.ratings))
        explicit_ratings = interactions.explicit_ratings[entries.rows]
        is_negative = interactions.score[entries.rows] < 0
        liked = np.where(np.isnan(explicit_ratings), ~is_negative, explicit_ratings >= MIN_LIKED_RATING)
        return cls(entries=entries, liked=liked, uses_explicit_ratings=uses_explicit_ratings)

    def take(self, rows: Bools | slice) -> GroundTruth:
        return self._replace(entries=self.entries.take(rows), liked=self.liked[rows])

    def select_user(self, user: int) -> GroundTruth:
        return self.take(self.entries.get_user_slice(user))

    @property
    def description(self) -> str:
        if self.uses_explicit_ratings:
            return "The ground truth is real stars: a like is in the top quarter of the scale, such as 4 or 5 on 1-5."
        return "Most test reviews have no stars, so the ground truth is their sentiment: a like is any but negative."


@dataclass(frozen=True, slots=True)
class Holdout:
    training_data: RankingTrainingData  # sorted by user, so that a user's history is a slice
    ground_truth: GroundTruth
    catalogue_mask: Bools  # shape (items,); true for the items that have a training review

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        test_mask: Bools,
        sentiment_type: type[SentimentModel],
        rating_source: RatingSource,
        custom_lexicon: Mapping[str, float] | None,
        chunk_map: ChunkMap,
    ) -> Self:
        """Split `corpus`, and train a sentiment model on its training set.

        Args:
            test_mask: Shape (reviews,); true for the test reviews. No training step sees their text, ratings or
                labels, or the metadata of an item that has only test reviews.
        """
        training_set = corpus.take(np.flatnonzero(~test_mask))
        sentiment_data = SentimentTrainingData(
            documents=training_set.documents,
            explicit_ratings=training_set.explicit_ratings,
            corrections=training_set.corrections,
            custom_lexicon=custom_lexicon,
        )
        sentiment_model = sentiment_type.train(sentiment_data, chunk_map)

        def build_interactions(subset: Corpus) -> Interactions:
            predictions = predict_sentiment(sentiment_model, subset.documents, chunk_map)
            return Interactions.from_corpus(subset, predictions.apply_corrections(subset.corrections))

        training_set = training_set.take(np.argsort(training_set.users, kind="stable"))
        interactions = build_interactions(training_set)
        item_count = len(corpus.titles)
        catalogue_mask = np.bincount(interactions.items[is_item_review(interactions.reason)], minlength=item_count) > 0
        training_data = RankingTrainingData(
            interactions=interactions,
            documents=training_set.documents,
            titles=[title if catalogue_mask[item] else "" for item, title in enumerate(corpus.titles)],
            categories=[names if catalogue_mask[item] else () for item, names in enumerate(corpus.categories)],
            rating_source=rating_source,
        )

        ground_truth = GroundTruth.from_interactions(build_interactions(corpus.take(np.flatnonzero(test_mask))))
        test_pairs = ground_truth.entries.users.astype(np.int64) * item_count + ground_truth.entries.items
        training_pairs = interactions.users.astype(np.int64) * item_count + interactions.items
        # No list can contain an unknown item, or an item that its user reviewed in the training set.
        is_recommendable = catalogue_mask[ground_truth.entries.items] & ~np.isin(test_pairs, training_pairs)
        return cls(
            training_data=training_data, ground_truth=ground_truth.take(is_recommendable), catalogue_mask=catalogue_mask
        )

    def get_history(self, user: int) -> Interactions:
        """Return the training interactions of `user`."""
        interactions = self.training_data.interactions
        start, end = interactions.users.searchsorted(np.array([user, user + 1], interactions.users.dtype))
        return Interactions._make(column[start:end] for column in interactions)

    def rank_items(
        self, model: Recommender, method: Method, user: int, count: int, candidates: Ints | None = None
    ) -> Ranking:
        """Rank the item indices in `candidates`, or the whole catalogue, for `user`."""
        allowed = self.catalogue_mask.copy()
        if candidates is not None:
            allowed[:] = False
            allowed[candidates] = True
        return model.rank_items(Query(self.get_history(user), user=user, allowed=allowed, count=count, method=method))

    def recommend_items(self, model: Recommender, method: Method, users: Ints, count: int) -> list[Ints]:
        """Return the top `count` item indices for each of `users`."""
        return [self.rank_items(model, method, user, count).items for user in users.tolist()]

    def recommend_popular_items(self, users: Ints, count: int) -> list[Ints]:
        """Return the popularity baseline: for each user, the `count` most reviewed items outside their history."""
        interactions = self.training_data.interactions
        reviewed_items = interactions.items[is_item_review(interactions.reason)]
        review_counts = np.bincount(reviewed_items, minlength=len(self.catalogue_mask))
        popular_items = np.argsort(-review_counts, kind="stable")[: np.count_nonzero(self.catalogue_mask)]
        recommendations: list[Ints] = []
        for user in users.tolist():
            seen_items = self.get_history(user).items
            candidates = popular_items[: count + len(seen_items)]
            recommendations.append(candidates[~np.isin(candidates, seen_items)][:count])
        return recommendations

    def predict_ratings(self, model: Recommender, method: Method, user: int) -> Floats:
        """Return the predicted normalized rating for each ground truth entry of `user`, in the same order."""
        items = self.ground_truth.select_user(user).entries.items
        ranking = self.rank_items(model, method, user, len(items), candidates=items)
        return ranking.predicted_ratings[ranking.items.argsort()]
