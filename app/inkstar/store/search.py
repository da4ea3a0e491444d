"""Queries for the review filters and the user search that no listing index serves."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, select

from inkstar.data.records import ANONYMOUS_USER_PREFIX
from inkstar.store.reviews import ReviewScope
from inkstar.store.statements import build_in_clause
from inkstar.store.tables import reviews, users

_LISTING_ROWS = select(reviews.c.created_at, reviews.c.key, reviews.c.changed, reviews.c.user_key, reviews.c.item_key)


class ListingRow(NamedTuple):
    created_at: int
    key: int
    change_sequence: int
    user_key: int
    item_key: int

    def is_in_scope(self, scope: ReviewScope) -> bool:
        return (
            scope.user_key in (None, self.user_key)
            and scope.item_key in (None, self.item_key)
            and (scope.since is None or self.created_at >= scope.since)
            and (scope.until is None or self.created_at < scope.until)
        )


def list_hidden_reviews(connection: Connection, scope: ReviewScope) -> list[ListingRow]:
    """Return the hidden reviews in `scope`, including those of hidden users, newest first."""
    has_hidden_user = reviews.c.user_key.in_(select(users.c.key).where(users.c.hidden))
    # With the scope in the query, the planner would scan the scope's index and not the small index of hidden reviews.
    rows = connection.execute(_LISTING_ROWS.where(reviews.c.hidden).union(_LISTING_ROWS.where(has_hidden_user)))
    return sorted((review for review in map(ListingRow._make, rows) if review.is_in_scope(scope)), reverse=True)


def list_reviews_by_key(
    connection: Connection, review_keys: Iterable[int], scope: ReviewScope
) -> list[tuple[int, int, int]]:
    """Return (created_at, key, changed) of those `review_keys` that are in `scope`, newest first."""
    rows = connection.execute(_LISTING_ROWS.where(build_in_clause(connection, reviews.c.key, review_keys)))
    return sorted((row[:3] for row in map(ListingRow._make, rows) if row.is_in_scope(scope)), reverse=True)


def find_review_item_keys(connection: Connection, review_keys: Iterable[int]) -> dict[int, int]:
    query = select(reviews.c.key, reviews.c.item_key).where(build_in_clause(connection, reviews.c.key, review_keys))
    return dict(connection.execute(query).all())


def iter_review_texts(connection: Connection, review_keys: Iterable[int]) -> Iterator[tuple[int, str]]:
    """Yield the review key and the text of each non-empty title, text, pros and cons."""
    query = select(reviews.c.key, reviews.c.title, reviews.c.text, reviews.c.pros, reviews.c.cons)
    for key, *texts in connection.execute(query.where(build_in_clause(connection, reviews.c.key, review_keys))):
        yield from ((key, text) for text in texts if text)


def find_changed_review_keys(connection: Connection, review_ids: Iterable[str], change_sequence: int) -> dict[str, int]:
    """Return the keys, by id, of those `review_ids` that were written after `change_sequence`."""
    query = select(reviews.c.id, reviews.c.key, reviews.c.changed)
    rows = connection.execute(query.where(build_in_clause(connection, reviews.c.id, review_ids)))
    return {row.id: row.key for row in rows if row.changed > change_sequence}


def list_anonymous_user_keys(connection: Connection) -> list[int]:
    # A range uses the index of ids on both databases, and LIKE does not.
    has_prefix = (users.c.id >= ANONYMOUS_USER_PREFIX) & (users.c.id <= f"{ANONYMOUS_USER_PREFIX}\U0010ffff")
    return list(connection.scalars(select(users.c.key).where(has_prefix)))
