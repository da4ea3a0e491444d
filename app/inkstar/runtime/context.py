"""The entry point of every use case: the database, and this process's cache of the model and the catalogue."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Self

import numpy as np
from sqlalchemy import Connection

from inkstar.data.interactions import Interactions
from inkstar.data.records import DataSettings
from inkstar.errors import UnavailableError
from inkstar.numeric.arrays import Ints
from inkstar.pipeline.config import ModelConfig
from inkstar.pipeline.corpus_builder import build_keyed_corpus
from inkstar.pipeline.event_index import EventIndex, EventTypeTable
from inkstar.pipeline.review_index import ReviewIndex, concatenate_rows, take_columns
from inkstar.pipeline.snapshot import Snapshot
from inkstar.pipeline.training import SnapshotBuilder, TextModels
from inkstar.runtime.catalogue import Catalogue
from inkstar.runtime.model_cache import ModelCache
from inkstar.runtime.model_loading import LoadedModel, load_preferred_model
from inkstar.runtime.shared_memory import DIRECTORY_VARIABLE, BufferLoader, load_private_buffer, load_shared_buffer
from inkstar.runtime.training_data import read_review_changes
from inkstar.settings import Settings
from inkstar.store.criteria import read_declared_criteria
from inkstar.store.database import Database
from inkstar.store.deltas import ChangeScope
from inkstar.store.event_columns import read_user_events
from inkstar.store.event_types import read_event_types
from inkstar.store.hidden_reviews import load_hidden_review_items
from inkstar.store.items import list_changed_items
from inkstar.store.opening import open_database
from inkstar.store.rebuilds import queue_rebuild
from inkstar.store.scales import register_scales, resolve_data_settings
from inkstar.store.state import DatabaseState, begin_write, read_state
from inkstar.store.users import CacheVersion

logger = logging.getLogger(__name__)
# If criteria were declared after the snapshot, a user or an item with up to this many reviews is rated again.
MAX_RERATED_REVIEWS = 5_000
MODEL_POLL_INTERVAL_SECONDS = 1
_get_version_fields = attrgetter(*CacheVersion._fields)


@dataclass(frozen=True)
class ReadContext:
    """A read transaction, with a cache that is at least as new."""

    connection: Connection
    state: DatabaseState
    cache: ModelCache

    def update_review_index(self, scope: ChangeScope, review_index: ReviewIndex) -> ReviewIndex:
        """Apply the changes after the snapshot to `review_index`, which is the snapshot's part for `scope`."""
        cache = self.cache
        since_sequence = cache.snapshot.metadata.change_sequence
        has_new_criteria = cache.declared_keywords != cache.snapshot.metadata.declared_keywords
        if has_new_criteria and scope != ChangeScope() and len(review_index.keys) <= MAX_RERATED_REVIEWS:
            review_index = review_index.select_item(-1)  # empty
            since_sequence = 0
        if self.state.counter <= since_sequence:
            return review_index
        changes = read_review_changes(self.connection, since_sequence, scope, cache.catalogue, cache.data_settings)
        if scope.user_key is None:
            new_index = cache.models.index_reviews(changes.new_reviews)
        else:  # recommendations read a user's index, and need no tags
            predictions = cache.models.predict_sentiment(changes.new_reviews.corpus)
            new_index = cache.models.build_review_index(changes.new_reviews, predictions)
        return review_index.apply_changes(changes.outdated_keys, new_index)

    def read_history(self, user_key: int | None) -> tuple[Ints, Interactions]:
        """Return a user's current review keys and interactions, without the cost of rating criteria."""
        cache = self.cache
        since_sequence = cache.snapshot.metadata.change_sequence
        keys, interactions = cache.snapshot.review_index.get_history(user_key)
        if user_key is None or self.state.counter <= since_sequence:
            return keys, interactions
        scope = ChangeScope(user_key=user_key)
        changes = read_review_changes(self.connection, since_sequence, scope, cache.catalogue, cache.data_settings)
        new_keys, corpus = changes.new_reviews
        new_interactions = Interactions.from_corpus(corpus, cache.models.predict_sentiment(corpus))
        keep_mask = ~np.isin(keys, changes.outdated_keys)
        return (
            np.concatenate([keys[keep_mask], new_keys]),
            concatenate_rows(take_columns(interactions, keep_mask), new_interactions),
        )

    def read_events(self, user_key: int | None) -> EventIndex:
        """Return a user's current events."""
        if user_key is None or self.state.event_sequence <= self.cache.snapshot.metadata.event_sequence:
            return self.cache.get_user_events(user_key)
        return self.cache.get_user_events(user_key, read_user_events(self.connection, user_key))

    def read_item_index(self, item_key: int) -> ReviewIndex:
        review_index = self.cache.snapshot.review_index.select_item(item_key)
        return self.update_review_index(ChangeScope(item_key=item_key), review_index)

    def read_user_index(self, user_key: int) -> ReviewIndex:
        review_index = self.cache.snapshot.review_index.select_user(user_key)
        return self.update_review_index(ChangeScope(user_key=user_key), review_index)


class Runtime:
    def __init__(self, settings: Settings, database: Database, load_buffer: BufferLoader = load_private_buffer) -> None:
        self.settings = settings
        self.database = database
        self.model_config = ModelConfig.from_settings(settings)
        register_scales(database, settings.data_settings)
        # The last known value, for code that cannot query. Prefer a context's, or `read_conventions`.
        self.data_settings = self.read_data_settings()
        self.cache: ModelCache | None = None
        self._model: LoadedModel | None = None
        self._load_buffer = load_buffer
        self._catalogue = Catalogue()
        self._update_lock = threading.Lock()

    @classmethod
    @contextmanager
    def open(cls, settings: Settings) -> Iterator[Self]:
        with ExitStack() as stack:
            database = stack.enter_context(open_database(settings))
            if directory := os.environ.get(DIRECTORY_VARIABLE):
                runtime = cls(settings, database, partial(load_shared_buffer, Path(directory)))
                stack.enter_context(runtime._poll_for_models())
            else:
                runtime = cls(settings, database)
            yield runtime

    @contextmanager
    def begin_read(self) -> Iterator[ReadContext]:
        with self.database.begin_read() as connection:
            state = read_state(connection)
            yield ReadContext(connection, state, self._get_cache(connection, state))

    def read_data_settings(self) -> DataSettings:
        """Return the data settings with the database's current scales, without loading the model."""
        with self.database.connect() as connection:
            return resolve_data_settings(read_state(connection), self.settings.data_settings)

    def get_current_cache(self) -> ModelCache:
        """Return the updated cache, for work that needs no open transaction."""
        with self.begin_read() as context:
            return context.cache

    @contextmanager
    def _poll_for_models(self) -> Iterator[None]:
        """Update the cache in the background, so that an idle process keeps no superseded model mapped."""
        stop_event = threading.Event()

        def poll_until_stopped() -> None:
            while not stop_event.wait(MODEL_POLL_INTERVAL_SECONDS):
                try:
                    self.get_current_cache()
                except UnavailableError:
                    pass  # requests and probes report an outage
                except Exception:
                    logger.exception("cannot update the model cache")

        thread = threading.Thread(target=poll_until_stopped, name="model-poller", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join(MODEL_POLL_INTERVAL_SECONDS)

    def _get_cache(self, connection: Connection, state: DatabaseState) -> ModelCache:
        version = CacheVersion(*_get_version_fields(state))
        if (cache := self.cache) and cache.version.covers(version):
            return cache
        with self._update_lock:
            if not (self.cache and self.cache.version.covers(version)):
                self.cache = self._build_cache(connection, state, version)
            return self.cache

    def _build_cache(self, connection: Connection, state: DatabaseState, version: CacheVersion) -> ModelCache:
        """Reload the parts of `self.cache` that are older than `version`."""
        previous = self.cache

        def has_changed(*names: str) -> bool:
            return not previous or any(getattr(previous.version, name) != getattr(version, name) for name in names)

        self.data_settings = resolve_data_settings(state, self.settings.data_settings)
        if has_changed("items_changed"):
            since_sequence = previous.version.items_changed if previous else 0
            self._catalogue.apply_changes(list_changed_items(connection, since_sequence, with_descriptions=False))
        if previous and not has_changed("event_types_version"):
            event_types = previous.event_types
        else:
            event_types = EventTypeTable.from_types(read_event_types(connection))
        if previous and not has_changed("model_version", "pin_sequence", "criteria_changed"):
            return replace(previous, version=version, data_settings=self.data_settings, event_types=event_types)
        if has_changed("model_version", "pin_sequence"):
            self._load_model(connection, state)
        declared_keywords = self.model_config.builtin_criteria | read_declared_criteria(connection)
        if self._model:
            snapshot = self._model.snapshot
        else:
            snapshot = previous.snapshot if previous else self._build_untrained_snapshot(declared_keywords)
        criteria = snapshot.criteria
        if declared_keywords != snapshot.metadata.declared_keywords:
            criteria = criteria.with_declared_keywords(declared_keywords)
        return ModelCache(
            version=version,
            snapshot=snapshot,
            models=TextModels(snapshot.sentiment, criteria),
            declared_keywords=declared_keywords,
            catalogue=self._catalogue,
            data_settings=self.data_settings,
            event_types=event_types,
            hidden_review_items=load_hidden_review_items(connection),
        )

    def _load_model(self, connection: Connection, state: DatabaseState) -> None:
        result = load_preferred_model(connection, self._model, state.pinned_version, self._load_buffer)
        self._model = result.model
        if result.found_corruption:
            with suppress(UnavailableError), begin_write(self.database) as transaction:
                queue_rebuild(transaction, "repair", "full")

    def _build_untrained_snapshot(self, declared_keywords: dict[str, list[str]]) -> Snapshot:
        no_reviews = build_keyed_corpus([], Catalogue(), self.data_settings)
        builder = SnapshotBuilder(self.model_config.with_criteria_scale(self.data_settings.criteria_scale))
        return builder.build_snapshot(no_reviews, declared_keywords, version=0, change_sequence=0)
