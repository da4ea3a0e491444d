"""The service's recommender for a notebook: the same reader, training and ranking, without a database."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import narwhals
import numpy as np
import orjson
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from inkstar.data.records import DataSettings
from inkstar.data.scale import Scale
from inkstar.errors import InkstarError
from inkstar.files.lexicon import read_custom_lexicon
from inkstar.files.options import ReadOptions, RecordKind
from inkstar.numeric.arrays import Bools
from inkstar.parallel.pools import open_chunk_pool
from inkstar.parallel.scratch import create_scratch_directory
from inkstar.pipeline.config import ModelConfig
from inkstar.pipeline.event_index import EventData, EventIndex
from inkstar.pipeline.file_corpus import Dataset, DatasetBuilder
from inkstar.pipeline.presets import PresetName
from inkstar.pipeline.training import SnapshotBuilder
from inkstar.recommend.base import Method, Query, RatingSource

type Records = Iterable[Mapping[str, Any]] | str | PathLike[str] | Any  # or a data frame
ExcludeSeen = Literal["consumed", "all", "none"]


class RecommendedItem(NamedTuple):
    item_id: str
    title: str | None
    score: float
    predicted_stars: float
    source: Literal["personal", "popular"]


class SimilarItem(NamedTuple):
    item_id: str
    title: str | None
    score: float


class Recommender(BaseEstimator):  # type: ignore[misc]
    """Recommends items from reviews and events. The parameters are the service's settings of the same names.

    Args:
        preset: "default" or "paper".
        ratings: The ratings to train on: "auto", "virtual", "real" or "both".
        rating_scale: The scale of the reviews' ratings and of `predicted_stars`.
        criteria_scale: The scale of the reviews' ratings per criterion.
        lexicon: A directory with positive.txt and negative.txt, or a mapping from word to 1 or -1.
        timezone: The IANA time zone of times without a UTC offset.

    Attributes:
        metrics_: The validation metrics of the fit, as in `GET /model`.
    """

    def __init__(
        self,
        preset: PresetName = "default",
        ratings: RatingSource = "auto",
        rating_scale: str = "1-5",
        criteria_scale: str = "1-5",
        lexicon: str | PathLike[str] | Mapping[str, float] | None = None,
        timezone: str = "UTC",
    ) -> None:
        self.preset = preset
        self.ratings = ratings
        self.rating_scale = rating_scale
        self.criteria_scale = criteria_scale
        self.lexicon = lexicon
        self.timezone = timezone

    def fit(self, reviews: Records | None = None, events: Records | None = None, items: Records | None = None) -> Self:
        """Train on data frames, lists of dicts or file paths. Columns are mapped as in `inkstar import`.

        Raises:
            ValueError: A parameter or a record is invalid, or there is no review and no event.
        """
        _check_choice("preset", self.preset, PresetName)
        _check_choice("ratings", self.ratings, RatingSource)
        data_settings = DataSettings(Scale.parse(self.rating_scale), Scale.parse(self.criteria_scale))
        dataset = self._read_dataset({"items": items, "reviews": reviews, "events": events}, data_settings)
        if not len(dataset.reviews.keys) and not len(dataset.events.users):
            raise ValueError("reviews and events are both empty")
        lexicon = read_custom_lexicon(Path(self.lexicon)) if isinstance(self.lexicon, str | PathLike) else self.lexicon
        config = ModelConfig(
            preset=self.preset,
            rating_source=self.ratings,
            criteria_scale=data_settings.criteria_scale,
            custom_lexicon=dict(lexicon) if lexicon else None,
            builtin_criteria={},
        )
        self._events = EventData(EventIndex.from_columns([dataset.events]), dataset.event_types)
        with open_chunk_pool() as chunk_map:
            builder = SnapshotBuilder(config, chunk_map)
            snapshot = builder.build_snapshot(dataset.reviews, {}, version=1, change_sequence=0, events=self._events)
        self._model = snapshot.recommender
        self._review_index = snapshot.review_index
        self._rating_scale = data_settings.rating_scale
        self._user_keys = dataset.user_keys
        self._items = dataset.items
        self._item_keys = {item.id: key for key, item in enumerate(dataset.items)}
        self._visible_mask: Bools = np.array([not item.hidden for item in dataset.items])
        self.metrics_ = snapshot.recommender.get_metrics()
        return self

    def recommend_items(
        self,
        user_id: str | int,
        n: int = 10,
        *,
        method: Method = "auto",
        exclude_seen: ExcludeSeen = "consumed",
        diversity: float = 0,
    ) -> list[RecommendedItem]:
        """Return up to `n` items, best first. An unknown user gets the popular ones. Options are as in the API."""
        self._check_request(n)
        _check_choice("method", method, Method)
        _check_choice("exclude_seen", exclude_seen, ExcludeSeen)
        if not 0 <= diversity <= 1:
            raise ValueError(f"diversity must be from 0 to 1, got {diversity!r}")
        user_key = self._user_keys.get(str(user_id))
        _, history = self._review_index.get_history(user_key)
        events = self._events.event_index.select_user(user_key).to_events(self._events.types)
        allowed = self._visible_mask.copy()
        if exclude_seen != "none":
            allowed[events.items if exclude_seen == "all" else events.items[events.consumed]] = False
        query = Query(
            history=history,
            user=user_key,
            allowed=allowed,
            count=n,
            method=method,
            events=events,
            buy_again=exclude_seen == "none",
            diversity=diversity,
        )
        ranking = self._model.rank_items(query)
        ratings = self._rating_scale.denormalize_rating(ranking.predicted_ratings)
        return [
            RecommendedItem(
                item_id=self._items[key].id,
                title=self._items[key].title,
                score=round(float(score), 6),
                predicted_stars=round(float(rating), 2),
                source="personal" if is_personal else "popular",
            )
            for key, score, rating, is_personal in zip(
                ranking.items, ranking.scores, ratings, ranking.is_personal, strict=True
            )
        ]

    def find_similar_items(self, item_id: str | int, n: int = 10) -> list[SimilarItem]:
        """Return up to `n` items, most similar first. Raise KeyError for an unknown item."""
        self._check_request(n)
        if (item_key := self._item_keys.get(str(item_id))) is None:
            raise KeyError(f"no item has the id {item_id!r}")
        keys, similarities = self._model.find_similar_items(item_key, self._visible_mask.copy(), n)
        return [
            SimilarItem(item_id=self._items[key].id, title=self._items[key].title, score=round(float(similarity), 6))
            for key, similarity in zip(keys, similarities, strict=True)
        ]

    def _check_request(self, n: int) -> None:
        check_is_fitted(self)
        if not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(f"n must be a positive integer, got {n!r}")

    def _read_dataset(self, records_by_kind: dict[RecordKind, Records | None], data_settings: DataSettings) -> Dataset:
        builder = DatasetBuilder(data_settings)
        for kind, records in records_by_kind.items():
            try:
                with _open_as_file(kind, records) as path:
                    if path:
                        builder.add_file(path, ReadOptions(kind=kind, timezone=self.timezone, exact_user_ids=True))
            except InkstarError as error:
                raise ValueError(f"{kind}: {error.detail}") from None
        return builder.build_dataset()


def _check_choice(parameter: str, value: str, literal_type: Any) -> None:
    if value not in (choices := get_args(literal_type)):
        raise ValueError(f"{parameter} must be one of {', '.join(choices)}, got {value!r}")


@contextmanager
def _open_as_file(kind: RecordKind, records: Records | None) -> Iterator[Path | None]:
    """Yield a path from which the importer can read `records`, or None if there are none."""
    if records is None or isinstance(records, str | PathLike):
        yield None if records is None else Path(records)
        return
    frame = narwhals.from_native(records, eager_only=True, pass_through=True)
    rows = frame.iter_rows(named=True) if isinstance(frame, narwhals.DataFrame) else records
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    with create_scratch_directory() as directory:
        path = directory / f"{kind}.jsonl"
        with path.open("wb") as file:
            for row in rows:
                if not isinstance(row, Mapping):
                    raise ValueError(f"{kind} must be a data frame, a list of dicts or a path, but contains {row!r}")
                file.write(orjson.dumps(dict(row), default=_convert_cell, option=options))
        yield path if path.stat().st_size else None


def _convert_cell(value: object) -> object:
    """Convert a value that has no JSON form, such as pandas' NA, NaT and Timestamp, or a Decimal."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.isoformat() if isinstance(value, date) else str(value)
