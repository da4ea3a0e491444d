"""Train a snapshot from reviews: sentiment first, then criteria and the recommender."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

from inkstar.criteria.base import CriteriaModel, CriteriaTrainingData
from inkstar.data.corpus import Corpus
from inkstar.data.interactions import Interactions
from inkstar.opinions.tags import NO_TAG_ROWS, TagRows
from inkstar.parallel.chunks import ChunkMap, create_deferred_map, serial_map
from inkstar.pipeline.config import ModelConfig
from inkstar.pipeline.corpus_builder import KeyedCorpus
from inkstar.pipeline.event_index import NO_EVENTS, EventData
from inkstar.pipeline.inference import find_mentions, predict_and_tag, predict_sentiment
from inkstar.pipeline.presets import PRESETS
from inkstar.pipeline.review_index import ReviewIndex
from inkstar.pipeline.snapshot import Snapshot, SnapshotMetadata
from inkstar.recommend.base import RankingTrainingData
from inkstar.sentiment.base import SentimentModel, SentimentPredictions, SentimentTrainingData


class ReviewChanges(NamedTuple):
    """The review changes after a snapshot."""

    new_reviews: KeyedCorpus  # created or updated
    outdated_keys: list[int]  # updated or deleted


class TextModels(NamedTuple):
    sentiment: SentimentModel
    criteria: CriteriaModel

    def predict_sentiment(self, corpus: Corpus, chunk_map: ChunkMap = serial_map) -> SentimentPredictions:
        return _predict_with_corrections(self.sentiment, corpus, chunk_map)

    def build_review_index(
        self,
        reviews: KeyedCorpus,
        predictions: SentimentPredictions,
        chunk_map: ChunkMap = serial_map,
        tags: TagRows = NO_TAG_ROWS,
    ) -> ReviewIndex:
        mentions = find_mentions(self.criteria, self.sentiment, reviews.corpus, predictions, chunk_map)
        names = list(self.criteria.names)
        return ReviewIndex.from_predictions(reviews.keys, reviews.corpus, predictions, mentions, names, tags)

    def index_reviews(self, reviews: KeyedCorpus, chunk_map: ChunkMap = serial_map) -> ReviewIndex:
        """Predict the sentiment, the criteria and the tags of `reviews`."""
        predictions, tags = predict_and_tag(self.sentiment, reviews.corpus, chunk_map)
        return self.build_review_index(reviews, predictions, chunk_map, tags)


@dataclass(frozen=True)
class SnapshotBuilder:
    """`report_stage` receives the name of each stage as it starts. The names are values of the rebuild API."""

    config: ModelConfig
    chunk_map: ChunkMap = serial_map
    report_stage: Callable[[str], None] = lambda stage: None

    def train_text_models(self, corpus: Corpus, declared_keywords: dict[str, list[str]]) -> TextModels:
        sentiment, predictions = self.train_sentiment(corpus)
        return TextModels(sentiment, self.train_criteria(sentiment, predictions, corpus, declared_keywords))

    def build_snapshot(
        self,
        reviews: KeyedCorpus,
        declared_keywords: dict[str, list[str]],
        version: int,
        change_sequence: int,
        events: EventData = NO_EVENTS,
    ) -> Snapshot:
        """Train every model on `reviews`, which are the visible reviews as of `change_sequence`."""
        corpus = reviews.corpus
        sentiment = self._fit_sentiment(corpus)
        self.report_stage("judging reviews")
        predictions, tags = predict_and_tag(sentiment, corpus, self.chunk_map)
        ranking_data = self._build_ranking_data(Interactions.from_corpus(corpus, predictions), corpus, events)
        # The recommender and the criteria model are independent, and each has long single-threaded phases.
        executor = ThreadPoolExecutor(1, "recommender")
        training = executor.submit(PRESETS[self.config.preset].recommender.train, ranking_data, self.chunk_map)
        executor.shutdown(wait=False)
        criteria = self.train_criteria(sentiment, predictions, corpus, declared_keywords)
        self.report_stage("rating criteria")
        deferred_map = create_deferred_map(training.done, self.chunk_map)
        review_index = TextModels(sentiment, criteria).build_review_index(reviews, predictions, deferred_map, tags)
        self.report_stage("finding neighbours")
        metadata = SnapshotMetadata(
            version=version,
            change_sequence=change_sequence,
            trained_sequence=change_sequence,
            preset=self.config.preset,
            rating_source=self.config.rating_source,
            fingerprint=self.config.fingerprint,
            declared_keywords=declared_keywords,
            event_sequence=events.event_sequence,
            trained_event_sequence=events.event_sequence,
        )
        return Snapshot(
            metadata=metadata,
            sentiment=sentiment,
            criteria=criteria,
            recommender=training.result(),
            review_index=review_index,
            event_index=events.event_index,
        )

    def refresh_snapshot(
        self,
        previous: Snapshot,
        changes: ReviewChanges,
        version: int,
        change_sequence: int,
        events: EventData = NO_EVENTS,
    ) -> Snapshot:
        """Apply `changes` to `previous`, and keep its text models and tuned parameters. `events` are all events."""
        corpus = changes.new_reviews.corpus
        models = TextModels(previous.sentiment, previous.criteria)
        self.report_stage("judging reviews")
        new_index = models.index_reviews(changes.new_reviews, self.chunk_map)
        review_index = previous.review_index.apply_changes(changes.outdated_keys, new_index)
        self.report_stage("finding neighbours")
        ranking_data = self._build_ranking_data(review_index.interactions, corpus, events)
        return replace(
            previous,
            metadata=previous.metadata._replace(
                version=version, change_sequence=change_sequence, event_sequence=events.event_sequence
            ),
            recommender=previous.recommender.refresh(ranking_data, self.chunk_map),
            review_index=review_index,
            event_index=events.event_index,
        )

    def train_sentiment(self, corpus: Corpus) -> tuple[SentimentModel, SentimentPredictions]:
        """Return the trained model and its predictions for `corpus`."""
        model = self._fit_sentiment(corpus)
        self.report_stage("judging reviews")
        return model, _predict_with_corrections(model, corpus, self.chunk_map)

    def _fit_sentiment(self, corpus: Corpus) -> SentimentModel:
        self.report_stage("learning sentiment")
        training_data = SentimentTrainingData(
            documents=corpus.documents,
            explicit_ratings=corpus.explicit_ratings,
            corrections=corpus.corrections,
            custom_lexicon=self.config.custom_lexicon,
            items=corpus.items,
        )
        return PRESETS[self.config.preset].sentiment.train(training_data, self.chunk_map)

    def train_criteria(
        self,
        sentiment: SentimentModel,
        predictions: SentimentPredictions,
        corpus: Corpus,
        declared_keywords: dict[str, list[str]],
    ) -> CriteriaModel:
        self.report_stage("learning criteria")
        training_data = CriteriaTrainingData(corpus, predictions, declared_keywords, self.config.criteria_scale)
        return PRESETS[self.config.preset].criteria.train(training_data, sentiment, self.chunk_map)

    def _build_ranking_data(self, interactions: Interactions, corpus: Corpus, events: EventData) -> RankingTrainingData:
        return RankingTrainingData(
            interactions=interactions,
            documents=corpus.documents,
            titles=corpus.titles,
            categories=corpus.categories,
            rating_source=self.config.rating_source,
            events=events.to_events(),
            descriptions=corpus.descriptions,
        )


def _predict_with_corrections(model: SentimentModel, corpus: Corpus, chunk_map: ChunkMap) -> SentimentPredictions:
    return predict_sentiment(model, corpus.documents, chunk_map).apply_corrections(corpus.corrections)
