"""The state row, whose change counter orders all writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from operator import attrgetter

from sqlalchemy import Connection, select, update

from inkstar.store import tables
from inkstar.store.database import Database


@dataclass(slots=True)
class DatabaseState:
    """The state row. Each field has the name of its column."""

    counter: int  # advances by the number of changed reviews and items, so a difference is a backlog
    items_changed: int  # incremented by each write to the items, which store it in `changed`
    criteria_changed: int  # change sequence of the last write to a criterion
    retrain_after: int  # change sequence of the last write that requires a full rebuild
    erased: int  # change sequence of the last erasure; older snapshots must be deleted
    model_version: int
    next_user: int
    next_item: int
    next_review: int
    next_rebuild: int
    rebuilds_succeeded: int
    rebuilds_failed: int
    rating_scale: str | None  # the scales of the stored ratings
    criteria_scale: str | None
    default_rating_scale: str | None  # the last configured scales, which apply until ratings are stored
    default_criteria_scale: str | None
    scale_version: int  # incremented when any of the four scales changes
    pinned_version: int | None = None  # the model to serve instead of the newest
    pin_sequence: int = 0  # incremented when `pinned_version` changes
    next_event: int = 0
    event_sequence: int = 0  # advances by the number of events added or deleted, except impressions
    event_types_version: int = 0  # incremented when an event type is added or configured


STATE_COLUMNS = tuple(field.name for field in fields(DatabaseState))
READ_STATE = select(*(tables.state.c[name] for name in STATE_COLUMNS))
# Locking this row until the commit makes change sequences commit in order, on Postgres too.
LOCK_STATE = READ_STATE.with_for_update()
WRITE_STATE = update(tables.state)
_get_state_values = attrgetter(*STATE_COLUMNS)


class WriteTransaction:
    """A transaction that holds the state row's lock. Each review and item that it writes gets `change_sequence`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._initial_values = tuple(connection.execute(LOCK_STATE).one())
        self.state = DatabaseState(*self._initial_values)
        self.change_sequence = self.state.counter + 1

    def count_changes(self, row_count: int) -> None:
        self.state.counter += row_count

    def require_retraining(self) -> None:
        self.state.retrain_after = self.change_sequence
        self.state.counter = max(self.state.counter, self.change_sequence)

    def set_pinned_version(self, version: int | None) -> None:
        if version != self.state.pinned_version:
            self.state.pinned_version = version
            self.state.pin_sequence += 1

    def save(self) -> None:
        columns = zip(STATE_COLUMNS, self._initial_values, _get_state_values(self.state), strict=True)
        if changed_values := {name: value for name, initial_value, value in columns if value != initial_value}:
            self.connection.execute(WRITE_STATE, changed_values)


@contextmanager
def begin_write(database: Database) -> Iterator[WriteTransaction]:
    with database.begin_write() as connection:
        transaction = WriteTransaction(connection)
        yield transaction
        transaction.save()


def read_state(connection: Connection) -> DatabaseState:
    return DatabaseState(*connection.execute(READ_STATE).one())
