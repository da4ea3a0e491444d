"""An immutable set of trained models, and its conversion to and from plain arrays. No pickle is involved."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from inkstar.criteria.base import CriteriaModel
from inkstar.errors import InkstarError
from inkstar.numeric.arrays import Arrays, add_key_prefix, pack_json, select_by_prefix, unpack_json
from inkstar.pipeline.event_index import EventIndex
from inkstar.pipeline.presets import PRESETS, PresetName
from inkstar.pipeline.review_index import ReviewIndex
from inkstar.recommend.base import RatingSource, Recommender
from inkstar.sentiment.base import SentimentModel

# Increment it when the meaning of a model's arrays changes. A snapshot of another format is rebuilt.
FORMAT = 4


class IncompatibleSnapshotError(InkstarError):
    """Another release wrote this snapshot."""


class SnapshotMetadata(NamedTuple):
    version: int  # 0 for the lexicon-only model that serves before the first rebuild
    change_sequence: int  # the last change that the snapshot contains
    trained_sequence: int  # the last change that the last full rebuild trained on
    preset: PresetName
    rating_source: RatingSource
    fingerprint: str  # of the ModelConfig
    declared_keywords: dict[str, list[str]]
    event_sequence: int = 0  # the last event change that the snapshot contains
    trained_event_sequence: int = 0  # the last one that the last full rebuild trained on


@dataclass(frozen=True)
class Snapshot:
    metadata: SnapshotMetadata
    sentiment: SentimentModel
    criteria: CriteriaModel
    recommender: Recommender
    review_index: ReviewIndex
    event_index: EventIndex

    def to_arrays(self) -> Arrays:
        return {
            "format": np.array(FORMAT),
            "metadata": pack_json(self.metadata._asdict()),
            **add_key_prefix("sentiment", self.sentiment.to_arrays()),
            **add_key_prefix("criteria", self.criteria.to_arrays()),
            **add_key_prefix("recommender", self.recommender.to_arrays()),
            **add_key_prefix("review_index", self.review_index.to_arrays()),
            **add_key_prefix("event_index", self.event_index._asdict()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, sibling: Snapshot | None = None) -> Self:
        """Restore a snapshot.

        Args:
            sibling: A snapshot that derives from the same full rebuild. Its text models are equal, and are reused.
        """
        if arrays["format"] != FORMAT:
            raise IncompatibleSnapshotError(f"the model has format {arrays['format']}, and this release reads {FORMAT}")
        metadata = SnapshotMetadata(**unpack_json(arrays["metadata"]))
        preset = PRESETS[metadata.preset]
        if sibling:
            sentiment = sibling.sentiment
            criteria = sibling.criteria
        else:
            sentiment = preset.sentiment.from_arrays(select_by_prefix("sentiment", arrays))
            criteria = preset.criteria.from_arrays(select_by_prefix("criteria", arrays))
        return cls(
            metadata=metadata,
            sentiment=sentiment,
            criteria=criteria,
            recommender=preset.recommender.from_arrays(select_by_prefix("recommender", arrays)),
            review_index=ReviewIndex.from_arrays(select_by_prefix("review_index", arrays)),
            event_index=EventIndex(**select_by_prefix("event_index", arrays)),
        )

    def summarize(self) -> SnapshotSummary:
        return SnapshotSummary(
            preset=self.metadata.preset,
            rating_source=self.metadata.rating_source,
            review_count=len(self.review_index.keys),
            event_count=self.event_index.count_events(),
            sentiment_metrics=self.sentiment.get_metrics(),
            recommender_metrics=self.recommender.get_metrics(),
        )


class SnapshotSummary(NamedTuple):
    """Stored as JSON beside a snapshot, so that listing models loads none of them. The field names are its keys."""

    preset: PresetName
    rating_source: RatingSource
    review_count: int
    event_count: int
    sentiment_metrics: dict[str, float]
    recommender_metrics: dict[str, float]
