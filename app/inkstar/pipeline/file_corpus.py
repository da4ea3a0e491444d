"""Read files into the arrays that the models train on, without a database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inkstar.data.corpus import Corpus
from inkstar.data.events import IMPRESSION, EventColumns, EventRow, EventTypeSettings, get_default_event_type
from inkstar.data.items import Item
from inkstar.data.records import DataSettings, ReviewRow, get_current_microseconds
from inkstar.errors import InvalidInputError
from inkstar.files.options import ReadOptions
from inkstar.files.record_reader import RecordChunk, read_records
from inkstar.files.report import ImportReport
from inkstar.numeric.arrays import Ints, concatenate_columns
from inkstar.pipeline.corpus_builder import KeyedCorpus, build_keyed_corpus, format_corpus_row
from inkstar.pipeline.event_index import EMPTY_COLUMNS, EventTypeTable
from inkstar.pipeline.review_index import take_columns


class ItemTable(NamedTuple):
    titles: Sequence[str]
    categories: Sequence[Sequence[str]]
    descriptions: Sequence[str]


class Dataset(NamedTuple):
    """The visible records that importing the files into an empty database would store."""

    reviews: KeyedCorpus
    events: EventColumns  # without impressions
    event_types: EventTypeTable
    user_keys: dict[str, int]
    items: list[Item]  # by item key


@dataclass
class DatasetBuilder:
    """Collects the records of several files. Keys are assigned in the order of first mention, as in a database."""

    data_settings: DataSettings
    _now: int = field(default_factory=get_current_microseconds)
    _reviews: dict[str, ReviewRow] = field(default_factory=dict)
    _items: dict[str, Item] = field(default_factory=dict)
    _hidden_users: set[str] = field(default_factory=set)
    _event_pages: list[tuple[Ints, ...]] = field(default_factory=list)  # the id hashes, then the EventColumns
    _type_settings: dict[str, EventTypeSettings] = field(default_factory=dict)
    _user_keys: dict[str, int] = field(default_factory=dict)
    _item_keys: dict[str, int] = field(default_factory=dict)
    _type_keys: dict[str, int] = field(default_factory=lambda: {IMPRESSION: 0})

    def add_file(self, path: Path, options: ReadOptions) -> None:
        for chunk in read_records(path, options, self.data_settings, ImportReport(), can_skip=False):
            self._add_chunk(chunk)

    def build_dataset(self) -> Dataset:
        items = [self._items.get(item_id) or Item(id=item_id) for item_id in self._item_keys]
        item_table = ItemTable(
            titles=[item.title or "" for item in items],
            categories=[item.categories for item in items],
            descriptions=[item.description or "" for item in items],
        )
        rows = [
            format_corpus_row(key, self._user_keys[row.user_id], self._item_keys[row.item_id], row)
            for key, row in enumerate(self._reviews.values())
            if not row.hidden and row.user_id not in self._hidden_users
        ]
        event_types = [
            get_default_event_type(name)._replace(
                **self._type_settings.get(name, EventTypeSettings()).model_dump(exclude_none=True)
            )
            for name in self._type_keys
        ]
        return Dataset(
            reviews=build_keyed_corpus([rows], item_table, self.data_settings),
            events=self._select_visible_events(),
            event_types=EventTypeTable.from_types(event_types),
            user_keys=self._user_keys,
            items=items,
        )

    def _add_chunk(self, chunk: RecordChunk) -> None:
        self._hidden_users.update(chunk.hidden_users)
        self._type_settings |= chunk.event_types
        _assign_keys(self._user_keys, [*chunk.hidden_users, *(row.user_id for row in chunk.reviews)])
        _assign_keys(self._item_keys, [*(item.id for item in chunk.items), *(row.item_id for row in chunk.reviews)])
        for item in chunk.items:
            self._items[item.id] = self._items.get(item.id, item).apply_patch(item)
        for row in chunk.reviews:
            # A repeated review takes its last position, which orders reviews that have the same time.
            self._reviews.pop(row.id, None)
            self._reviews[row.id] = row._replace(created_at=self._now) if row.created_at is None else row
        self._event_pages.append(self._convert_events(chunk.events))

    def _convert_events(self, rows: Sequence[EventRow]) -> tuple[Ints, ...]:
        microseconds = [self._now if row.created_at is None else row.created_at for row in rows]
        columns = EventColumns(
            users=np.array(_assign_keys(self._user_keys, (row.user_id for row in rows)), np.int32),
            items=np.array(_assign_keys(self._item_keys, (row.item_id for row in rows)), np.int32),
            types=np.array(_assign_keys(self._type_keys, (row.type for row in rows)), np.int16),
            times=np.array(microseconds, np.int64) // 10**6,
        )
        return np.array([hash(row.id) for row in rows], np.int64), *columns

    def _select_visible_events(self) -> EventColumns:
        id_hashes, *columns = concatenate_columns([(np.zeros(0, np.int64), *EMPTY_COLUMNS), *self._event_pages])
        _, indices_from_end = np.unique(id_hashes[::-1], return_index=True)
        last_occurrences = np.sort(len(id_hashes) - 1 - indices_from_end)
        events = take_columns(EventColumns(*columns), last_occurrences)
        is_hidden = np.isin(events.users, [self._user_keys[user_id] for user_id in self._hidden_users])
        return take_columns(events, ~is_hidden & (events.types != self._type_keys[IMPRESSION]))


def read_corpus(path: Path, options: ReadOptions, data_settings: DataSettings) -> Corpus:
    """Return the visible reviews and the items of one file."""
    builder = DatasetBuilder(data_settings)
    builder.add_file(path, options)
    corpus = builder.build_dataset().reviews.corpus
    if not len(corpus):
        raise InvalidInputError("the file holds no reviews")
    return corpus


def _assign_keys(keys: dict[str, int], names: Iterable[str]) -> list[int]:
    """Return the key of each of `names`, and add the new ones to `keys`."""
    return [keys.setdefault(name, len(keys)) for name in names]
