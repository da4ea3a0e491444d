"""Erase users, and record a hash of each so that an import does not restore them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from inkstar.data.records import ReviewRow
from inkstar.store.deletions import find_deleted_ids, find_erased_rows, record_erasure, remember_deleted
from inkstar.store.event_writes import delete_events
from inkstar.store.review_writes import delete_reviews, redact_replies_to
from inkstar.store.reviews import select_reviews
from inkstar.store.state import WriteTransaction
from inkstar.store.tables import events, reviews
from inkstar.store.users import User, remove_user


def erase_user_data(transaction: WriteTransaction, user: User) -> None:
    connection = transaction.connection
    user_reviews = select_reviews(connection, reviews.c.user_key == user.key)
    remember_deleted(connection, (review.row.hash_content() for review in user_reviews))
    redact_replies_to(transaction, user.id, user.key)
    delete_reviews(transaction, reviews.c.user_key == user.key)
    delete_events(transaction, events.c.user_key == user.key)
    remove_user(transaction, user.key)
    record_erasure(connection, user.id)
    transaction.set_pinned_version(None)


def find_erased_review_ids(
    connection: Connection, rows: Sequence[ReviewRow], import_started_at: int, *, overwrite: bool
) -> set[str]:
    """Return the ids of the `rows` that an import must skip because their user was erased.

    A row that is dated after the erasure and does not repeat an erased review is imported: that user has written again.
    """
    erased_rows, later_rows = find_erased_rows(connection, rows, import_started_at, overwrite=overwrite)
    if later_rows:
        # A wrong time zone can date an erased review after the erasure.
        erased_hashes = find_deleted_ids(connection, (row.hash_content() for row in later_rows))
        erased_rows += [row for row in later_rows if row.hash_content() in erased_hashes]
    return {row.id for row in erased_rows}
