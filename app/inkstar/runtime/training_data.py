"""Read the data that models train on from the database."""

from collections.abc import Callable

from sqlalchemy import Connection

from inkstar.data.records import DataSettings
from inkstar.pipeline.corpus_builder import KeyedCorpus, TextColumn, build_keyed_corpus
from inkstar.pipeline.event_index import EventData, EventIndex, EventTypeTable
from inkstar.pipeline.snapshot import Snapshot
from inkstar.pipeline.training import ReviewChanges
from inkstar.runtime.catalogue import Catalogue
from inkstar.store.deltas import ChangeScope, find_outdated_keys, iter_changed_reviews, iter_visible_reviews
from inkstar.store.event_columns import find_users_with_event_changes, iter_event_columns, iter_user_event_columns
from inkstar.store.event_types import read_event_types
from inkstar.store.items import list_changed_items
from inkstar.store.state import DatabaseState


def read_catalogue(connection: Connection) -> Catalogue:
    catalogue = Catalogue()
    catalogue.apply_changes(list_changed_items(connection, 0))
    return catalogue


def read_all_reviews(
    connection: Connection,
    state: DatabaseState,
    data_settings: DataSettings,
    create_text_column: Callable[[], TextColumn] = list,
) -> KeyedCorpus:
    pages = iter_visible_reviews(connection, state.next_review)
    return build_keyed_corpus(pages, read_catalogue(connection), data_settings, create_text_column)


def read_review_changes(
    connection: Connection, since_sequence: int, scope: ChangeScope, catalogue: Catalogue, data_settings: DataSettings
) -> ReviewChanges:
    pages = iter_changed_reviews(connection, since_sequence, scope)
    return ReviewChanges(
        new_reviews=build_keyed_corpus(pages, catalogue, data_settings),
        outdated_keys=find_outdated_keys(connection, since_sequence, scope),
    )


def read_event_data(connection: Connection, state: DatabaseState, previous: Snapshot | None = None) -> EventData:
    """Return all events. With `previous`, only the users whose events changed after it are read."""
    if previous:
        user_keys = find_users_with_event_changes(connection, previous.metadata.event_sequence)
        new_index = EventIndex.from_columns(iter_user_event_columns(connection, user_keys))
        event_index = previous.event_index.replace_users(user_keys, new_index)
    else:
        event_index = EventIndex.from_columns(iter_event_columns(connection, state.next_event))
    return EventData(event_index, EventTypeTable.from_types(read_event_types(connection)), state.event_sequence)
