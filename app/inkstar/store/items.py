"""The items table."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, tzinfo
from typing import Any, NamedTuple, Self

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, null, select, update

from inkstar import limits
from inkstar.data.items import Item
from inkstar.data.records import from_microseconds, to_microseconds
from inkstar.errors import FieldError, InvalidInputError
from inkstar.store.database import insert_rows
from inkstar.store.state import WriteTransaction
from inkstar.store.statements import InStatement, build_in_clause
from inkstar.store.tables import items, reviews, users

_SELECT_KEYS = InStatement(select(items.c.id, items.c.key), items.c.id)
_UPDATE_ITEM = update(items).where(items.c.key == bindparam("item_key"))


class ItemRow(NamedTuple):
    """An item as it is stored."""

    key: int
    id: str | None  # None once deleted
    title: str | None
    categories: list[str]
    hidden: bool
    description: str | None = None
    attributes: str | None = None  # a JSON object with sorted keys
    published_at: int | None = None  # microseconds since 1970

    @classmethod
    def from_item(cls, key: int, item: Item, timezone: tzinfo) -> Self:
        """A `published_at` without an offset is in `timezone`."""
        attributes = {name: value for name, value in item.attributes.items() if value is not None}
        return cls(
            key=key,
            id=item.id,
            title=item.title,
            categories=list(dict.fromkeys(item.categories)),
            hidden=item.hidden,
            description=item.description,
            attributes=orjson.dumps(attributes, option=orjson.OPT_SORT_KEYS).decode() if attributes else None,
            published_at=None if item.published_at is None else to_microseconds(item.published_at, timezone),
        )

    def to_item(self) -> Item:
        return Item.model_construct(
            id=self.id or "",
            title=self.title,
            categories=self.categories,
            hidden=self.hidden,
            description=self.description,
            attributes=orjson.loads(self.attributes or "{}"),
            published_at=None if self.published_at is None else from_microseconds(self.published_at),
        )

    def get_model_inputs(self) -> tuple[object, ...]:
        """Return the fields whose change makes the model outdated. The others are only read when serving."""
        return self.id, self.title, self.categories, self.hidden, self.description


class UpsertCounts(NamedTuple):
    """The number of records with each outcome in one write."""

    created: int = 0
    replaced: int = 0
    unchanged: int = 0
    kept: int = 0  # records that differ from the stored ones, which were not overwritten


def list_changed_items(connection: Connection, since: int, *, with_descriptions: bool = True) -> list[ItemRow]:
    """Return the items written after the state row's `items_changed` was `since`, including deleted items."""
    return _select_items(connection, items.c.changed > since, with_descriptions=with_descriptions)


def find_items(connection: Connection, item_ids: Iterable[str]) -> dict[str | None, ItemRow]:
    return {row.id: row for row in _select_items(connection, build_in_clause(connection, items.c.id, item_ids))}


def find_items_by_key(connection: Connection, keys: Iterable[int]) -> list[ItemRow]:
    """Return the items that are not deleted, in key order."""
    return sorted(_select_items(connection, build_in_clause(connection, items.c.key, keys) & items.c.id.is_not(None)))


def read_earliest_review_texts(connection: Connection, item_key: int, review_count: int) -> list[str]:
    """Return the non-empty text fields of the item's earliest `review_count` visible reviews, excluding replies."""
    query = (
        select(reviews.c.title, reviews.c.text, reviews.c.pros, reviews.c.cons)
        .join(users)
        .where(reviews.c.item_key == item_key, ~reviews.c.hidden, ~users.c.hidden, reviews.c.reply_to.is_(None))
        .order_by(reviews.c.created_at, reviews.c.key)
        .limit(review_count)
    )
    return [text for row in connection.execute(query) for text in row if text]


def ensure_items(transaction: WriteTransaction, item_ids: Collection[str]) -> dict[str, int]:
    """Insert the items that do not exist, and return the key of each of `item_ids`, which must be distinct."""
    existing_keys: dict[str, int] = _SELECT_KEYS.fetch_mapping(transaction.connection, item_ids)
    new_ids = [item_id for item_id in item_ids if item_id not in existing_keys]
    new_keys = {item_id: key for key, item_id in enumerate(new_ids, transaction.state.next_item)}
    _insert_items(transaction, [ItemRow(key, item_id, None, [], hidden=False) for item_id, key in new_keys.items()])
    return existing_keys | new_keys


def upsert_items(transaction: WriteTransaction, records: Sequence[Item], timezone: tzinfo = UTC) -> UpsertCounts:
    """Create or replace items. Among duplicate ids, the last one is stored."""
    records_by_id = {item.id: item for item in records}
    stored_rows = find_items(transaction.connection, records_by_id)
    replacements = [
        (row, ItemRow.from_item(row.key, records_by_id[item_id], timezone))
        for item_id, row in stored_rows.items()
        if item_id
    ]
    replaced_count = _replace_items(transaction, replacements)
    new_items = [item for item in records_by_id.values() if item.id not in stored_rows]
    new_rows = [
        ItemRow.from_item(key, item, timezone) for key, item in enumerate(new_items, transaction.state.next_item)
    ]
    _insert_items(transaction, new_rows)
    transaction.count_changes(len(new_rows))
    return UpsertCounts(created=len(new_rows), replaced=replaced_count, unchanged=len(stored_rows) - replaced_count)


def patch_items(transaction: WriteTransaction, patches: Sequence[Item], timezone: tzinfo) -> UpsertCounts:
    """Apply `patches` in order. Raise InvalidInputError with the index of each patch that cannot be applied."""
    stored_rows = find_items(transaction.connection, {patch.id for patch in patches})
    patched_items = {item_id: row.to_item() for item_id, row in stored_rows.items()}
    errors = []
    for index, patch in enumerate(patches):
        if patch.id not in patched_items:
            errors.append(FieldError(f"[{index}].id", f"no item has the id {patch.id!r}"))
            continue
        item = patched_items[patch.id].apply_patch(patch)
        if len(item.attributes) > limits.MAX_ITEM_ATTRIBUTES:
            message = (
                f"the item would have {len(item.attributes)} attributes; the limit is {limits.MAX_ITEM_ATTRIBUTES}"
            )
            errors.append(FieldError(f"[{index}].attributes", message))
            continue
        patched_items[patch.id] = item
    if errors:
        raise InvalidInputError.from_field_errors(errors)
    replacements = [
        (row, ItemRow.from_item(row.key, patched_items[item_id], timezone)) for item_id, row in stored_rows.items()
    ]
    replaced_count = _replace_items(transaction, replacements)
    return UpsertCounts(replaced=replaced_count, unchanged=len(stored_rows) - replaced_count)


def hide_item(transaction: WriteTransaction, row: ItemRow) -> None:
    _replace_items(transaction, [(row, row._replace(hidden=True))])


def remove_items(transaction: WriteTransaction, keys: Sequence[int]) -> None:
    """Clear the items' rows, which remain as tombstones. Their reviews and events must already be deleted."""
    _update_items(transaction, [ItemRow(key, id=None, title=None, categories=[], hidden=True) for key in keys])
    transaction.count_changes(len(keys))


def _select_items(
    connection: Connection, condition: ColumnElement[bool], *, with_descriptions: bool = True
) -> list[ItemRow]:
    columns = [null() if name == "description" and not with_descriptions else items.c[name] for name in ItemRow._fields]
    return [
        ItemRow(key, item_id, title, orjson.loads(categories) if categories else [], *other_fields)
        for key, item_id, title, categories, *other_fields in connection.execute(select(*columns).where(condition))
    ]


def _insert_items(transaction: WriteTransaction, rows: list[ItemRow]) -> None:
    """The keys of `rows` must be consecutive from the state row's `next_item`."""
    if not rows:
        return
    transaction.state.items_changed += 1
    transaction.state.next_item += len(rows)
    column_names = items.c.keys()
    values = (_to_column_values(transaction, row) | {"key": row.key} for row in rows)
    insert_rows(transaction.connection, items, [tuple(map(entry.get, column_names)) for entry in values])


def _replace_items(transaction: WriteTransaction, replacements: list[tuple[ItemRow, ItemRow]]) -> int:
    """Write each (old, new) pair that differs, and return their number.

    Only changes to model inputs advance the change counter, so that a price update triggers no rebuild.
    """
    changed_pairs = [(old, new) for old, new in replacements if old != new]
    _update_items(transaction, [new for _, new in changed_pairs])
    transaction.count_changes(sum(old.get_model_inputs() != new.get_model_inputs() for old, new in changed_pairs))
    return len(changed_pairs)


def _update_items(transaction: WriteTransaction, rows: list[ItemRow]) -> None:
    if not rows:
        return
    transaction.state.items_changed += 1
    values = [_to_column_values(transaction, row) | {"item_key": row.key} for row in rows]
    transaction.connection.execute(_UPDATE_ITEM, values)


def _to_column_values(transaction: WriteTransaction, row: ItemRow) -> dict[str, Any]:
    """Return the value of every column except the key."""
    return {
        "id": row.id,
        "title": row.title,
        "categories": orjson.dumps(row.categories).decode() if row.categories else None,
        "hidden": row.hidden,
        "changed": transaction.state.items_changed,
        "attributes": row.attributes,
        "description": row.description,
        "published_at": row.published_at,
    }
