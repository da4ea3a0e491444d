"""The history of imports, and undoing one."""

from collections import Counter

from inkstar.data.records import from_microseconds, get_current_microseconds
from inkstar.errors import NotFoundError
from inkstar.runtime.context import Runtime
from inkstar.schemas.files import ImportListParams, ImportListResponse, ImportSummary, UndoImportResponse
from inkstar.store import imports as store
from inkstar.store import tables
from inkstar.store.criteria import declare_criterion
from inkstar.store.database import Database
from inkstar.store.event_writes import delete_events
from inkstar.store.items import remove_items
from inkstar.store.review_writes import delete_reviews
from inkstar.store.state import WriteTransaction, begin_write

# An item or a user is deleted only once nothing refers to it.
UNDO_ORDER: tuple[store.RecordType, ...] = ("reviews", "events", "items", "users")


def list_imports(runtime: Runtime, params: ImportListParams) -> ImportListResponse:
    with runtime.database.connect() as connection:
        rows = store.list_imports(connection, int(params.cursor) if params.cursor else None, params.limit + 1)
    page = rows[: params.limit]
    next_cursor = str(page[-1].id) if len(rows) > params.limit else None
    return ImportListResponse(imports=list(map(_summarize_import, page)), next_cursor=next_cursor)


def _summarize_import(row: store.ImportRow) -> ImportSummary:
    return ImportSummary(
        id=row.id,
        file_name=row.file_name,
        kind=row.kind,
        status=row.status,
        created_at=from_microseconds(row.created_at),
        undone_at=None if row.undone_at is None else from_microseconds(row.undone_at),
        rows=row.row_count,
        bad_rows=row.bad_row_count,
        stored=row.counts,
    )


def undo_import(database: Database, import_id: int) -> UndoImportResponse:
    """Delete the records that an import created, in short transactions. Repeating an interrupted undo completes it.

    The deletions are not remembered, so the file can be imported again. An import that is still running stops.
    """
    deleted: Counter[str] = Counter()
    with begin_write(database) as transaction:
        row = store.find_import(transaction.connection, import_id)
        if row is None:
            raise NotFoundError(f"no import has the id {import_id}")
        if row.status == "undone":
            return UndoImportResponse(deleted={})
        store.update_import(transaction, import_id, row.status, status="undoing", criteria=[])
        for name in row.criteria:
            deleted["criteria"] += declare_criterion(transaction, name, None) is not None
        key_ranges = store.list_key_ranges(transaction.connection, import_id)
    item_sequence = max((key_range.change_sequence for key_range in key_ranges), default=0)
    for key_range in sorted(key_ranges, key=lambda key_range: UNDO_ORDER.index(key_range.record_type)):
        with begin_write(database) as transaction:
            deleted[key_range.record_type] += _delete_range(transaction, key_range, item_sequence, row.kind == "export")
    with begin_write(database) as transaction:
        store.delete_key_ranges(transaction, import_id)
        store.update_import(transaction, import_id, "undoing", status="undone", undone_at=get_current_microseconds())
        if deleted.total():
            transaction.require_retraining()
    return UndoImportResponse(deleted=dict(deleted))


def _delete_range(transaction: WriteTransaction, key_range: store.KeyRange, item_sequence: int, is_export: bool) -> int:
    """Return the number of deleted records. An item that changed after `item_sequence` stays."""
    match key_range.record_type:
        case "reviews":
            return delete_reviews(
                transaction, store.build_range_clause(tables.reviews.c.key, key_range), remember=False
            )
        case "events":
            return delete_events(transaction, store.build_range_clause(tables.events.c.key, key_range), remember=False)
        case "items":
            keys = store.find_unused_item_keys(transaction.connection, key_range, item_sequence)
            remove_items(transaction, keys)
            return len(keys)
        case "users":
            # Only an export creates hidden users. Any other was hidden by a moderator, and must stay so.
            return store.delete_unused_users(transaction, key_range, include_hidden=is_export)
