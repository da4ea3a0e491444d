"""The events of every visible user, aggregated by user, item and type."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from inkstar.data.events import EventColumns, EventType
from inkstar.data.interactions import Events
from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.pipeline.review_index import take_columns

EMPTY_COLUMNS = EventColumns(
    users=np.zeros(0, np.int32), items=np.zeros(0, np.int32), types=np.zeros(0, np.int16), times=np.zeros(0, np.int64)
)


class EventTypeTable(NamedTuple):
    """The event types, indexed by type key."""

    names: list[str]
    weights: Floats
    consumed: Bools

    @classmethod
    def from_types(cls, event_types: Sequence[EventType]) -> Self:
        return cls(
            names=[event_type.name for event_type in event_types],
            weights=np.array([event_type.weight for event_type in event_types], np.float32),
            consumed=np.array([event_type.consumed for event_type in event_types], bool),
        )


class EventIndex(NamedTuple):
    """One row per user, item and type, in that order, so a user's events are a slice. Field names are snapshot keys."""

    users: Ints
    items: Ints
    types: Ints  # keys into an EventTypeTable
    times: Ints  # of the latest event, in seconds since 1970
    counts: Ints

    @classmethod
    def from_columns(cls, pages: Iterable[EventColumns] = ()) -> Self:
        """Aggregate pages of single events, in any order."""
        users, items, types, times = concatenate_columns([EMPTY_COLUMNS, *pages])
        codes = users.astype(np.int64)
        for column in (items, types):
            codes *= int(column.max(initial=0)) + 1
            codes += column
        order = np.argsort(codes)
        codes = codes[order]
        is_first = np.ones(len(codes), bool)
        is_first[1:] = codes[1:] != codes[:-1]
        starts = np.flatnonzero(is_first)
        first_rows = order[starts]
        return cls(
            users=users[first_rows],
            items=items[first_rows],
            types=types[first_rows],
            times=np.maximum.reduceat(times[order], starts),
            counts=np.diff(starts, append=len(codes)).astype(np.int32),
        )

    def count_events(self) -> int:
        return int(self.counts.sum())

    def select_user(self, user: int | None) -> EventIndex:
        if user is None or not len(self.users):
            return EMPTY_EVENT_INDEX
        start, stop = self.users.searchsorted(np.array([user, user + 1], self.users.dtype))
        return take_columns(self, slice(start, stop))

    def replace_users(self, user_keys: Sequence[int], new_index: EventIndex) -> EventIndex:
        """Return an index in which the rows of `user_keys` are those of `new_index`."""
        if not user_keys:
            return self
        unchanged = take_columns(self, ~np.isin(self.users, user_keys))
        positions = np.searchsorted(unchanged.users, new_index.users)
        return EventIndex(*(np.insert(old, positions, new) for old, new in zip(unchanged, new_index, strict=True)))

    def to_events(self, event_types: EventTypeTable) -> Events:
        """Return the same rows, with each type's weight and `consumed` flag."""
        return Events(
            users=self.users,
            items=self.items,
            times=self.times,
            weights=event_types.weights[self.types],
            consumed=event_types.consumed[self.types],
            counts=self.counts,
        )


EMPTY_EVENT_INDEX = EventIndex.from_columns()


class EventData(NamedTuple):
    """The events to train on, as of the database's `event_sequence`."""

    event_index: EventIndex = EMPTY_EVENT_INDEX
    types: EventTypeTable = EventTypeTable.from_types([])
    event_sequence: int = 0

    def to_events(self) -> Events | None:
        return self.event_index.to_events(self.types) if len(self.event_index.users) else None


NO_EVENTS = EventData()


def convert_single_events(columns: EventColumns, event_types: EventTypeTable) -> Events | None:
    """Return a row per event, for a split by date, or None if there are no events."""
    counts = np.ones(len(columns.users), np.int32)
    return EventData(EventIndex(**columns._asdict(), counts=counts), event_types).to_events()
