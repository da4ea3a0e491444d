"""Write events. A change advances the `event_sequence` of its user, so events need no tombstones."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from inkstar.data.events import IMPRESSION_TYPE_KEY, EventRow, format_generated_id, parse_generated_id
from inkstar.data.recommendation_ids import decode_recommendation_id
from inkstar.data.records import get_current_microseconds
from inkstar.store.database import insert_rows
from inkstar.store.deletions import find_deleted_ids, find_erased_rows, remember_deleted
from inkstar.store.event_types import ensure_event_types
from inkstar.store.events import find_events
from inkstar.store.items import UpsertCounts, ensure_items
from inkstar.store.state import WriteTransaction
from inkstar.store.statements import InStatement, build_in_clause
from inkstar.store.tables import events, users, variants
from inkstar.store.upserts import UpsertPlan, plan_upsert
from inkstar.store.users import ensure_users

# Separates the hashes of deleted events from those of reviews. No id contains a control character.
DELETION_PREFIX = "event\n"
UPDATE_USERS = InStatement(update(users), users.c.key)


def upsert_events(
    transaction: WriteTransaction, rows: Sequence[EventRow], *, overwrite: bool = True
) -> tuple[UpsertCounts, list[str]]:
    """Store `rows`, and return the counts and each row's id. Of rows with equal ids, the last wins.

    Without `overwrite`, a stored event is not replaced and a deleted one is not restored.
    """
    plan = _plan_event_upsert(transaction.connection, rows, overwrite=overwrite)
    generated_ids = iter(_apply_plan(transaction, plan))
    return plan.counts, [row.id or next(generated_ids) for row in rows]


def import_events(
    transaction: WriteTransaction, rows: Sequence[EventRow], import_started_at: int, *, overwrite: bool
) -> UpsertCounts:
    """Store `rows` like `upsert_events`, except those of erased users, which count as kept."""
    plan = _plan_import(transaction.connection, rows, import_started_at, overwrite=overwrite)
    _apply_plan(transaction, plan)
    return plan.counts


def plan_event_import(
    connection: Connection, rows: Sequence[EventRow], import_started_at: int, *, overwrite: bool
) -> UpsertCounts:
    """Return the counts that `import_events` would return, without writing."""
    return _plan_import(connection, rows, import_started_at, overwrite=overwrite).counts


def delete_events(transaction: WriteTransaction, condition: ColumnElement[bool], *, remember: bool = True) -> int:
    """Delete the matching events and return their count. With `remember`, an import does not restore them."""
    columns = (events.c.id, events.c.created_at, events.c.nonce, events.c.user_key, events.c.type_key)
    rows = transaction.connection.execute(delete(events).where(condition).returning(*columns)).all()
    if remember and rows:
        event_ids = (event_id or format_generated_id(created_at, nonce) for event_id, created_at, nonce, _, _ in rows)
        remember_deleted(transaction.connection, (DELETION_PREFIX + event_id for event_id in event_ids))
    _record_changes(transaction, [user_key for *_, user_key, type_key in rows if type_key != IMPRESSION_TYPE_KEY])
    return len(rows)


def delete_event(transaction: WriteTransaction, key: int) -> None:
    delete_events(transaction, events.c.key == key)


def delete_item_events(transaction: WriteTransaction, item_key: int, limit: int) -> int:
    """Delete up to `limit` events of the item, and return their count."""
    keys = select(events.c.key).where(events.c.item_key == item_key).limit(limit)
    return delete_events(transaction, events.c.key.in_(keys))


def delete_expired_events(transaction: WriteTransaction, before: int, limit: int) -> int:
    """Delete up to `limit` events created before the time `before`, in microseconds, and return their count."""
    keys = select(events.c.key).where(events.c.created_at < before).order_by(events.c.created_at).limit(limit)
    return delete_events(transaction, events.c.key.in_(keys), remember=False)


def has_expired_events(connection: Connection, before: int) -> bool:
    oldest_time = connection.scalar(select(func.min(events.c.created_at)))
    return oldest_time is not None and oldest_time < before


def mark_user_events_changed(transaction: WriteTransaction, user_keys: Iterable[int]) -> None:
    """Invalidate a snapshot's events of users who were hidden or shown."""
    connection = transaction.connection
    query = select(users.c.key).where(build_in_clause(connection, users.c.key, user_keys), users.c.event_sequence > 0)
    if keys_with_events := list(connection.scalars(query)):
        _record_changes(transaction, keys_with_events)
        transaction.require_retraining()


def _plan_import(
    connection: Connection, rows: Sequence[EventRow], import_started_at: int, *, overwrite: bool
) -> UpsertPlan[EventRow]:
    erased_rows, _ = find_erased_rows(connection, rows, import_started_at, overwrite=overwrite)
    erased_set = set(erased_rows)
    remaining_rows = [row for row in rows if row not in erased_set] if erased_set else rows
    plan = _plan_event_upsert(connection, remaining_rows, overwrite=overwrite)
    return plan._replace(counts=plan.counts._replace(kept=plan.counts.kept + len(erased_rows)))


def _plan_event_upsert(connection: Connection, rows: Sequence[EventRow], *, overwrite: bool) -> UpsertPlan[EventRow]:
    stored_events = find_events(connection, (row.id for row in rows if row.id))
    find_deleted = partial(_find_deleted_event_ids, connection)
    return plan_upsert(rows, stored_events.values(), _merge_event, find_deleted, overwrite=overwrite)


def _merge_event(stored: EventRow, row: EventRow) -> EventRow:
    return row._replace(created_at=stored.created_at) if row.created_at is None else row


def _find_deleted_event_ids(connection: Connection, rows: list[EventRow]) -> set[str]:
    prefixed_ids = find_deleted_ids(connection, (DELETION_PREFIX + row.id for row in rows if row.id))
    return {prefixed_id.removeprefix(DELETION_PREFIX) for prefixed_id in prefixed_ids}


def _apply_plan(transaction: WriteTransaction, plan: UpsertPlan[EventRow]) -> list[str]:
    """Return the ids generated for the new rows that have none. A replacement keeps its key."""
    if plan.replacements:
        is_replaced = build_in_clause(transaction.connection, events.c.key, plan.replacements)
        delete_events(transaction, is_replaced, remember=False)
        _insert_events(transaction, plan.replacements, plan.replacements.values())
    if not plan.new_rows:
        return []
    first_key = transaction.state.next_event
    transaction.state.next_event += len(plan.new_rows)
    return _insert_events(transaction, range(first_key, transaction.state.next_event), plan.new_rows)


def _insert_events(transaction: WriteTransaction, keys: Iterable[int], rows: Collection[EventRow]) -> list[str]:
    """Insert `rows` under `keys`, and return the ids generated for the rows that have none."""
    event_ids, user_ids, item_ids, type_names, times, recommendation_ids = zip(*rows, strict=True)
    user_keys = ensure_users(transaction, dict.fromkeys(user_ids))
    item_keys = ensure_items(transaction, dict.fromkeys(item_ids))
    type_keys = ensure_event_types(transaction, set(type_names))
    attributions = _ensure_attributions(transaction.connection, set(recommendation_ids))
    now = get_current_microseconds()
    # Adding the key orders the events of one batch, which may share a time.
    nonce_base = secrets.randbits(62)
    generated_ids = []
    records = []
    columns = zip(keys, event_ids, user_ids, item_ids, type_names, times, recommendation_ids, strict=True)
    for key, event_id, user_id, item_id, type_name, created_at, recommendation_id in columns:
        if created_at is None:
            created_at = now
        if event_id is None:
            nonce = nonce_base + key
            generated_ids.append(format_generated_id(created_at, nonce))
        elif (position := parse_generated_id(event_id)) and position[0] == created_at:
            nonce = position[1]
            event_id = None
        else:
            nonce = key
        variant_key, model_version = attributions[recommendation_id]
        user_key = user_keys[user_id]
        item_key = item_keys[item_id]
        records.append(
            (key, created_at, nonce, user_key, item_key, type_keys[type_name], variant_key, model_version, event_id)
        )
    insert_rows(transaction.connection, events, records)
    _record_changes(transaction, [record[3] for record in records if record[5] != IMPRESSION_TYPE_KEY])
    return generated_ids


def _ensure_attributions(
    connection: Connection, recommendation_ids: set[str | None]
) -> dict[str | None, tuple[int | None, int | None]]:
    """Create the missing variants, and return the variant key and the model version of each recommendation id."""
    attributions: dict[str | None, tuple[int | None, int | None]] = {None: (None, None)}
    decoded_ids = {token: decode_recommendation_id(token) for token in recommendation_ids if token}
    if not decoded_ids:
        return attributions
    names = {(method, variant or "") for method, variant, _ in decoded_ids.values()}
    has_method = build_in_clause(connection, variants.c.method, {method for method, _ in names})
    has_variant = build_in_clause(connection, variants.c.variant, {variant for _, variant in names})
    stored_variants = connection.execute(select(variants).where(has_method, has_variant))
    keys = {(method, variant): key for key, method, variant in stored_variants}
    if new_names := sorted(names - keys.keys()):
        first_key = connection.scalar(select(func.max(variants.c.key) + 1)) or 0
        new_keys = {name: key for key, name in enumerate(new_names, first_key)}
        insert_rows(connection, variants, [(key, *name) for name, key in new_keys.items()])
        keys |= new_keys
    for token, (method, variant, model_version) in decoded_ids.items():
        attributions[token] = (keys[method, variant or ""], model_version)
    return attributions


def _record_changes(transaction: WriteTransaction, user_keys: list[int]) -> None:
    """Advance the event sequence. `user_keys` has one entry per changed event."""
    if user_keys:
        transaction.state.event_sequence += len(user_keys)
        UPDATE_USERS.execute(
            transaction.connection, sorted(set(user_keys)), event_sequence=transaction.state.event_sequence
        )
