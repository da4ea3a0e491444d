"""Read the rows that changed after a change sequence, usually that of a snapshot."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, select

from inkstar.pipeline.corpus_builder import CORPUS_COLUMNS, RowPage
from inkstar.store.statements import build_in_clause
from inkstar.store.tables import reviews, tombstones, users

PAGE_ROWS = 20_000
_VISIBLE_REVIEWS = (
    select(*(reviews.c[name] for name in CORPUS_COLUMNS))
    .where(~reviews.c.hidden, reviews.c.user_key.not_in(select(users.c.key).where(users.c.hidden)))
    .order_by(reviews.c.key)
)


class ChangeScope(NamedTuple):
    """One user's reviews, one item's, or by default all reviews."""

    user_key: int | None = None
    item_key: int | None = None

    def build_change_conditions(self, table: Table, since_sequence: int) -> list[ColumnElement[bool]]:
        key_conditions = [table.c[name] == key for name, key in self._asdict().items() if key is not None]
        # `+ 0` makes Postgres use the user or item index: its statistics lag behind a large import.
        return [*key_conditions, (table.c.changed + 0 if key_conditions else table.c.changed) > since_sequence]


def iter_visible_reviews(connection: Connection, key_limit: int) -> Iterator[RowPage]:
    """Yield pages of rows with CORPUS_COLUMNS, for the review keys below `key_limit`."""
    for start in range(0, key_limit, PAGE_ROWS):
        yield connection.execute(_VISIBLE_REVIEWS.where(reviews.c.key.between(start, start + PAGE_ROWS - 1))).all()


def iter_changed_reviews(connection: Connection, since_sequence: int, scope: ChangeScope) -> Iterator[RowPage]:
    keys = sorted(
        connection.scalars(select(reviews.c.key).where(*scope.build_change_conditions(reviews, since_sequence)))
    )
    # A join, because listing the hidden users would cost a scan of them all for each request.
    query = select(*_VISIBLE_REVIEWS.selected_columns).join(users).where(~reviews.c.hidden, ~users.c.hidden)
    for start in range(0, len(keys), PAGE_ROWS):
        page = build_in_clause(connection, reviews.c.key, keys[start : start + PAGE_ROWS])
        yield connection.execute(query.where(page).order_by(reviews.c.key)).all()


def find_outdated_keys(connection: Connection, since_sequence: int, scope: ChangeScope) -> list[int]:
    return list(
        connection.scalars(
            select(tombstones.c.review_key).where(*scope.build_change_conditions(tombstones, since_sequence))
        )
    )


def prune_tombstones(connection: Connection, max_sequence: int, limit: int) -> bool:
    """Delete about `limit` tombstones up to `max_sequence`, and return whether more may remain."""
    query = select(tombstones.c.changed).where(tombstones.c.changed <= max_sequence).order_by(tombstones.c.changed)
    last_sequence = connection.scalar(query.offset(limit).limit(1))
    connection.execute(
        delete(tombstones).where(tombstones.c.changed <= (max_sequence if last_sequence is None else last_sequence))
    )
    return last_sequence is not None
