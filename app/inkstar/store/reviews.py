"""Read reviews in the form in which they were posted."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from inkstar.data.records import ReviewRow
from inkstar.store.statements import InStatement
from inkstar.store.tables import items, reviews, users


class StoredReview(NamedTuple):
    key: int
    user_key: int
    item_key: int
    user_hidden: bool
    row: ReviewRow


class ReviewCursor(NamedTuple):
    """A review's position in a listing, which is in descending order of these fields."""

    created_at: int
    key: int


class ReviewScope(NamedTuple):
    """The filters of a listing that an index serves."""

    user_key: int | None = None
    item_key: int | None = None
    since: int | None = None
    until: int | None = None  # exclusive


JOINED_COLUMNS = {"user_id": users.c.id, "item_id": items.c.id}
SELECT_REVIEWS = select(
    reviews.c.key,
    reviews.c.user_key,
    reviews.c.item_key,
    users.c.hidden,
    *(JOINED_COLUMNS[name] if name in JOINED_COLUMNS else reviews.c[name] for name in ReviewRow._fields),
).select_from(reviews.join(users).join(items))
SELECT_BY_ID = InStatement(SELECT_REVIEWS, reviews.c.id)
SELECT_BY_KEY = InStatement(SELECT_REVIEWS, reviews.c.key)
SELECT_IDS_BY_KEY = InStatement(select(reviews.c.key, reviews.c.id), reviews.c.key)


def find_reviews(connection: Connection, review_ids: Iterable[str]) -> dict[str, StoredReview]:
    return {review.row.id: review for review in _build_reviews(SELECT_BY_ID.execute(connection, review_ids).all())}


def find_reviews_by_key(connection: Connection, keys: Iterable[int]) -> dict[int, StoredReview]:
    return {review.key: review for review in _build_reviews(SELECT_BY_KEY.execute(connection, keys).all())}


def find_review_ids(connection: Connection, keys: Iterable[int]) -> dict[int, str]:
    return SELECT_IDS_BY_KEY.fetch_mapping(connection, keys)


def select_reviews(connection: Connection, condition: ColumnElement[bool]) -> list[StoredReview]:
    return _build_reviews(connection.execute(SELECT_REVIEWS.where(condition)).all())


def scan_reviews(
    connection: Connection, scope: ReviewScope, after: ReviewCursor | None, limit: int
) -> list[tuple[int, int, int]]:
    """Return (created_at, key, changed) of up to `limit` reviews that follow `after`, with an index-only scan."""
    query = select(reviews.c.created_at, reviews.c.key, reviews.c.changed)
    query = query.order_by(reviews.c.created_at.desc(), reviews.c.key.desc())
    if scope.user_key is not None:
        query = query.where(reviews.c.user_key == scope.user_key)
    if scope.item_key is not None:
        query = query.where(reviews.c.item_key == scope.item_key)
    if scope.since is not None:
        query = query.where(reviews.c.created_at >= scope.since)
    if scope.until is not None:
        query = query.where(reviews.c.created_at < scope.until)
    if after is None:
        rows = list(connection.execute(query.limit(limit)).all())
    else:
        # Two seeks, because an import without dates gives a million reviews one time, and SQLite would scan them.
        same_time = query.where(reviews.c.created_at == after.created_at, reviews.c.key < after.key)
        earlier = query.where(reviews.c.created_at < after.created_at)
        rows = list(connection.execute(same_time.limit(limit)).all())
        rows += connection.execute(earlier.limit(limit - len(rows))).all()
    return [(created_at, key, changed) for created_at, key, changed in rows]


def _build_reviews(records: Iterable[Sequence[Any]]) -> list[StoredReview]:
    """Convert the rows of SELECT_REVIEWS."""
    return [StoredReview(record[0], record[1], record[2], record[3], ReviewRow._make(record[4:])) for record in records]
