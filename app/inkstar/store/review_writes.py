"""Write reviews. An update or a deletion inserts a tombstone, which invalidates the review in older snapshots."""

from collections.abc import Iterable, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Connection, delete, exists, select, tuple_, update

from inkstar.data.records import DataSettings, Label, ReviewRow, get_current_microseconds
from inkstar.store.database import insert_rows
from inkstar.store.deletions import find_deleted_ids, remember_deleted
from inkstar.store.event_writes import mark_user_events_changed
from inkstar.store.items import UpsertCounts, ensure_items
from inkstar.store.reviews import StoredReview, find_reviews, select_reviews
from inkstar.store.scales import claim_scale
from inkstar.store.state import WriteTransaction
from inkstar.store.statements import build_in_clause
from inkstar.store.tables import reviews, tombstones
from inkstar.store.upserts import UpsertPlan, plan_upsert
from inkstar.store.users import ensure_users

ERASED_REPLY_TARGET = "[erased]"


def upsert_reviews(
    transaction: WriteTransaction, rows: Sequence[ReviewRow], data_settings: DataSettings, *, overwrite: bool = True
) -> UpsertCounts:
    """Store `rows`. Of rows with equal ids, the last wins.

    Without `overwrite`, a stored review is not replaced and a deleted one is not restored.
    """
    plan = plan_review_upsert(transaction.connection, rows, overwrite=overwrite)
    if plan.replacements:
        is_replaced = build_in_clause(transaction.connection, reviews.c.key, plan.replacements)
        delete_reviews(transaction, is_replaced, remember=False)
    rows_by_key = plan.replacements | dict(enumerate(plan.new_rows, transaction.state.next_review))
    if rows_by_key:
        _insert_reviews(transaction, rows_by_key, data_settings)
        transaction.state.next_review += len(plan.new_rows)
        transaction.count_changes(len(plan.new_rows))
    return plan.counts


def plan_review_upsert(connection: Connection, rows: Sequence[ReviewRow], *, overwrite: bool) -> UpsertPlan[ReviewRow]:
    """Return what `upsert_reviews` would write, without writing."""
    stored_reviews = find_reviews(connection, (row.id for row in rows))
    stored_rows = [(review.key, review.row) for review in stored_reviews.values()]
    return plan_upsert(
        rows, stored_rows, merge_review, partial(_find_deleted_review_ids, connection), overwrite=overwrite
    )


def merge_review(stored: ReviewRow, row: ReviewRow) -> ReviewRow:
    """Return the row that replaces `stored`. It stays hidden, and keeps its label unless its text changed."""
    has_same_text = (stored.text, stored.pros, stored.cons) == (row.text, row.pros, row.cons)
    # Adding a title keeps the label, because version 0.1.0 stored no titles.
    keeps_label = has_same_text and stored.title in (None, row.title)
    return row._replace(
        created_at=stored.created_at if row.created_at is None else row.created_at,
        label=row.label or (stored.label if keeps_label else None),
        hidden=row.hidden or stored.hidden,
    )


def renew_superseded_reviews(
    transaction: WriteTransaction, review_ids: Iterable[str], data_settings: DataSettings
) -> list[int]:
    """Make each review the newest again if its user has a later review of the item. Return their previous keys."""
    connection = transaction.connection
    later = reviews.alias("later")
    is_superseded = exists().where(
        later.c.user_key == reviews.c.user_key,
        later.c.item_key + 0 == reviews.c.item_key,  # `+ 0` selects the user index: an item has far more reviews
        later.c.reply_to.is_(None),
        later.c.created_at.between(reviews.c.created_at, get_current_microseconds()),
        tuple_(later.c.created_at, later.c.key) > tuple_(reviews.c.created_at, reviews.c.key),
    )
    superseded = select_reviews(connection, build_in_clause(connection, reviews.c.id, review_ids) & is_superseded)
    previous_keys = [review.key for review in superseded]
    if superseded:
        delete_reviews(transaction, build_in_clause(connection, reviews.c.key, previous_keys), remember=False)
        # New keys, because the models order reviews of the same second by key.
        rows = [review.row._replace(created_at=None) for review in superseded]
        _insert_reviews(transaction, dict(enumerate(rows, transaction.state.next_review)), data_settings)
        transaction.state.next_review += len(rows)
    return previous_keys


def delete_reviews(transaction: WriteTransaction, condition: ColumnElement[bool], *, remember: bool = True) -> int:
    """Delete the matching reviews and return their count. With `remember`, an import does not restore them."""
    connection = transaction.connection
    row_count = _insert_tombstones(transaction, condition)
    if row_count:
        if remember:
            remember_deleted(connection, _list_deletion_ids(select_reviews(connection, condition)))
        connection.execute(delete(reviews).where(condition))
    return row_count


def delete_review(transaction: WriteTransaction, key: int) -> None:
    delete_reviews(transaction, reviews.c.key == key)


def delete_item_reviews(transaction: WriteTransaction, item_key: int, limit: int) -> int:
    """Delete up to `limit` reviews of the item, and return their count."""
    keys = transaction.connection.scalars(select(reviews.c.key).where(reviews.c.item_key == item_key).limit(limit))
    return delete_reviews(transaction, build_in_clause(transaction.connection, reviews.c.key, keys))


def redact_replies_to(transaction: WriteTransaction, user_id: str, user_key: int | None) -> None:
    """Redact `user_id` in other users' `reply_to`. Call before deleting the reviews of `user_key`, if there are any.

    `reply_to` holds a user id or a review id. If another user's review has or had the id `user_id`, a reply names the
    user only on an item that the user reviewed and that review is not about.
    """
    condition = reviews.c.reply_to == user_id
    review = find_reviews(transaction.connection, [user_id]).get(user_id)
    is_ambiguous = review.user_key != user_key if review else find_deleted_ids(transaction.connection, [user_id])
    if is_ambiguous:
        user_reviews = reviews.alias("user_reviews")
        reviewed_items = select(user_reviews.c.item_key).where(user_reviews.c.user_key == user_key)
        condition &= reviews.c.item_key.in_(reviewed_items)
        if review:
            condition &= reviews.c.item_key != review.item_key
    _update_reviews(transaction, condition, reply_to=ERASED_REPLY_TARGET)


def set_label(transaction: WriteTransaction, key: int, label: Label | None) -> None:
    _update_reviews(transaction, (reviews.c.key == key) & reviews.c.label.is_distinct_from(label), label=label)


def set_reviews_hidden(transaction: WriteTransaction, keys: Iterable[int], hidden: bool) -> int:
    """Return the number of reviews whose `hidden` flag changed."""
    is_selected = build_in_clause(transaction.connection, reviews.c.key, keys)
    return _update_reviews(transaction, is_selected & (reviews.c.hidden != hidden), hidden=hidden)


def mark_users_changed(transaction: WriteTransaction, user_keys: Sequence[int]) -> None:
    """Invalidate a snapshot's reviews and events of users who were hidden or shown."""
    _update_reviews(transaction, build_in_clause(transaction.connection, reviews.c.user_key, user_keys))
    mark_user_events_changed(transaction, user_keys)


def _list_deletion_ids(deleted_reviews: Sequence[StoredReview]) -> list[str]:
    """Return the reviews' ids, and the undated id of each that has a text and a generated id.

    The undated id identifies the review under any date or time zone. A bare rating gets none: users repeat those.
    """
    rows = [review.row for review in deleted_reviews]
    text_rows = [row for row in rows if (row.title or row.text or row.pros or row.cons) and row.has_generated_id()]
    return [row.id for row in rows] + [row.generate_id(created_at=None) for row in text_rows]


def _find_deleted_review_ids(connection: Connection, rows: list[ReviewRow]) -> set[str]:
    """Return the ids of the rows that repeat a deleted review, under its id or with another date."""
    dated_rows = [row for row in rows if row.created_at is not None]
    deleted_ids = find_deleted_ids(connection, (row.id for row in rows))
    if undated_ids := find_deleted_ids(connection, (row.generate_id(created_at=None) for row in dated_rows)):
        repeated_rows = (row for row in dated_rows if row.generate_id(created_at=None) in undated_ids)
        deleted_ids.update(row.id for row in repeated_rows if row.has_generated_id())
    return deleted_ids


def _insert_reviews(
    transaction: WriteTransaction, rows_by_key: dict[int, ReviewRow], data_settings: DataSettings
) -> None:
    rows = rows_by_key.values()
    if any(row.rating is not None for row in rows):
        claim_scale(transaction, data_settings, "rating_scale")
    if any(row.criteria for row in rows):
        claim_scale(transaction, data_settings, "criteria_scale")
    user_keys = ensure_users(transaction, dict.fromkeys(row.user_id for row in rows))
    item_keys = ensure_items(transaction, dict.fromkeys(row.item_id for row in rows))
    now = get_current_microseconds()
    records = [
        (
            key,
            row.id,
            user_keys[row.user_id],
            item_keys[row.item_id],
            transaction.change_sequence,
            now if row.created_at is None else row.created_at,
            row.rating,
            row.label,
            row.hidden,
            row.reply_to,
            row.criteria,
            row.text,
            row.pros,
            row.cons,
            row.title,
        )
        for key, row in rows_by_key.items()
    ]
    insert_rows(transaction.connection, reviews, records)


def _update_reviews(transaction: WriteTransaction, condition: ColumnElement[bool], **values: object) -> int:
    """Apply an operator's change, which requires retraining. Return the number of matching reviews."""
    row_count = _insert_tombstones(transaction, condition)
    if row_count:
        statement = update(reviews).where(condition).values(changed=transaction.change_sequence, **values)
        transaction.connection.execute(statement)
        transaction.require_retraining()
    return row_count


def _insert_tombstones(transaction: WriteTransaction, condition: ColumnElement[bool]) -> int:
    """Return the number of matching reviews. One that this transaction wrote is in no snapshot, and gets none."""
    query = select(reviews.c.changed, reviews.c.key, reviews.c.user_key, reviews.c.item_key).where(condition)
    matches = transaction.connection.execute(query).all()
    change_sequence = transaction.change_sequence
    records = [(change_sequence, *keys) for changed, *keys in matches if changed < change_sequence]
    insert_rows(transaction.connection, tombstones, records)
    transaction.count_changes(len(records))
    return len(matches)
