"""The second phase of an import: store a staged file, or preview what storing it would change.

Each step is one short transaction, so that other writes proceed in between. Repeating an interrupted import
completes it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import Connection

from inkstar import limits
from inkstar.data.events import EventRow
from inkstar.data.items import Item
from inkstar.data.records import ReviewRow
from inkstar.errors import InvalidInputError
from inkstar.files.record_reader import RECORDS_PER_CHUNK
from inkstar.schemas.files import ImportCounts, ImportResponse, SkippedRow
from inkstar.service.import_staging import ProgressCallback, StagedImport, ignore_progress
from inkstar.service.review_matching import ReviewMatcher
from inkstar.settings import Settings
from inkstar.store.bulk_writes import write_chunks
from inkstar.store.criteria import declare_criterion, read_declared_criteria
from inkstar.store.database import Database, get_sqlite_path
from inkstar.store.deletions import find_erasure_times
from inkstar.store.erasures import find_erased_review_ids
from inkstar.store.event_types import check_event_type_limit, configure_event_type, read_configured_event_types
from inkstar.store.event_writes import import_events, plan_event_import
from inkstar.store.imports import ImportStatus, get_next_keys, insert_import, insert_key_ranges, update_import
from inkstar.store.items import UpsertCounts, find_items, upsert_items
from inkstar.store.migrate import HEAD, read_revision
from inkstar.store.review_writes import mark_users_changed, plan_review_upsert, redact_replies_to, upsert_reviews
from inkstar.store.state import WriteTransaction, begin_write
from inkstar.store.users import ensure_users, find_user_keys, find_visible_user_ids, set_users_hidden


class _Step(NamedTuple):
    """One chunk of records. `run` compares them with the database, and writes them if it gets a transaction."""

    record_type: str
    record_count: int
    run: Callable[[Connection, WriteTransaction | None], UpsertCounts]


@contextmanager
def open_database_for_preview(settings: Settings) -> Iterator[Database | None]:
    """Yield the database without creating or migrating it; None if it does not exist yet."""
    with closing(Database(settings.database_url, settings.lock_timeout)) as database:
        if database.is_sqlite and not get_sqlite_path(database.url).exists():
            yield None
            return
        with database.begin_read() as connection:
            revision = read_revision(connection)
        yield database if revision else None


def _has_current_schema(database: Database) -> bool:
    with database.begin_read() as connection:
        return read_revision(connection) == HEAD


class Importer:
    """Stores or previews one staged file, once.

    Args:
        database: None, or one with an older schema, serves only a preview.
        overwrite: Whether the file replaces the stored records that differ, and restores deleted ones.

    Raises:
        InvalidFileError: An id of the file belongs to another stored review.
    """

    def __init__(self, database: Database | None, staged: StagedImport, *, overwrite: bool) -> None:
        self._database = database
        self._staged = staged
        self._overwrite = overwrite
        self._is_export = staged.report.kind == "export"
        self._matcher = None
        if database and _has_current_schema(database):
            _validate_event_type_count(database, staged)
            self._matcher = ReviewMatcher(database, staged.reviews, staged.id_header, match_content=not self._is_export)
        self._totals: dict[str, Counter[str]] = {}
        self._created_criteria: list[str] = []
        self._reply_targets: set[str] = set()

    def preview(self, skipped: list[SkippedRow]) -> ImportResponse:
        if self._database and not self._matcher:
            return self._build_response(skipped, import_id=None, preview=None)  # a dry run must not migrate
        for step in self._iter_steps():
            counts = UpsertCounts(created=step.record_count)
            if self._database:
                with self._database.begin_read() as connection:
                    counts = step.run(connection, None)
            self._add_counts(step.record_type, counts)
        return self._build_response(skipped, import_id=None, preview=self._get_counts())

    def store(
        self, file_name: str | None, skipped: list[SkippedRow], report_progress: ProgressCallback = ignore_progress
    ) -> ImportResponse:
        assert self._database, "storing requires a database"
        report = self._staged.report
        file_name = file_name and "".join(filter(str.isprintable, file_name))[: limits.MAX_ID_CHARACTERS]
        with begin_write(self._database) as transaction:
            import_id = insert_import(transaction, file_name, report.kind or "", report.rows, report.bad_rows)
        total_count = sum(map(len, (self._staged.reviews, self._staged.events, self._staged.items)))
        completed_count = 0

        def write_step(transaction: WriteTransaction, step: _Step) -> None:
            nonlocal completed_count
            start_keys = get_next_keys(transaction.state)
            self._add_counts(step.record_type, step.run(transaction.connection, transaction))
            insert_key_ranges(transaction, import_id, start_keys)
            self._update_history(transaction, import_id, "incomplete")
            completed_count += step.record_count

        def report_stored_share() -> None:
            report_progress("storing", completed_count / max(total_count, completed_count, 1))

        write_chunks(self._database, self._iter_steps(), write_step, after_commit=report_stored_share)
        # This is last, because a `reply_to` can be the id of a review later in the file.
        for target_ids in batched(self._reply_targets, RECORDS_PER_CHUNK, strict=False):
            with begin_write(self._database) as transaction:
                _redact_erased_reply_targets(transaction, target_ids)
        with begin_write(self._database) as transaction:
            self._update_history(transaction, import_id, "completed")
        return self._build_response(skipped, import_id=import_id, preview=None)

    def _update_history(self, transaction: WriteTransaction, import_id: int, status: ImportStatus) -> None:
        values = {"status": status, "counts": self._get_counts(), "criteria": self._created_criteria}
        if not update_import(transaction, import_id, "incomplete", **values):
            raise InvalidInputError(f"import {import_id} was undone while it was running")

    def _add_counts(self, record_type: str, counts: UpsertCounts) -> None:
        self._totals.setdefault(record_type, Counter()).update(counts._asdict())

    def _get_counts(self) -> dict[str, ImportCounts]:
        return {
            record_type: ImportCounts(
                created=total["created"], replaced=total["replaced"], unchanged=total["unchanged"], kept=total["kept"]
            )
            for record_type, total in self._totals.items()
        }

    def _build_response(
        self, skipped: list[SkippedRow], *, import_id: int | None, preview: dict[str, ImportCounts] | None
    ) -> ImportResponse:
        spools = (self._staged.reviews, self._staged.events)
        return ImportResponse(
            reading=self._staged.report,
            dry_run=import_id is None,
            repeated_ids=sum(int((~spool.get_last_occurrence_mask()).sum()) for spool in spools),
            stored={} if import_id is None else self._get_counts(),
            skipped=skipped,
            preview=preview,
            import_id=import_id,
        )

    def _iter_steps(self) -> Iterator[_Step]:
        """Criteria are first, since only they can still be rejected. Hidden users precede their reviews."""
        staged = self._staged
        if staged.criteria:
            yield _Step("criteria", len(staged.criteria), self._import_criteria)
        if staged.event_types:
            yield _Step("event_types", len(staged.event_types), self._import_event_types)
        for user_ids in batched(dict.fromkeys(staged.hidden_users), RECORDS_PER_CHUNK, strict=False):
            yield _Step("users", len(user_ids), partial(self._import_hidden_users, user_ids))
        merged_items = _merge_repeated_items(staged)
        for records in staged.items.iter_chunks():
            items = {item_id: merged_items.get(item_id, fields) for item_id, fields in records}
            yield _Step("items", len(items), partial(self._import_items, items))
        for records in staged.reviews.iter_chunks():
            yield _Step("reviews", len(records), partial(self._import_reviews, list(map(ReviewRow._make, records))))
        for records in staged.events.iter_chunks():
            yield _Step("events", len(records), partial(self._import_events, list(map(EventRow._make, records))))

    def _classify(self, stored: dict[str, Any], imported: dict[str, Any]) -> tuple[list[str], UpsertCounts]:
        """Return the names in `imported` to write, and the counts."""
        new_names = [name for name in imported if name not in stored]
        changed_names = [name for name in imported if name in stored and stored[name] != imported[name]]
        replaced_names = changed_names if self._overwrite else []
        counts = UpsertCounts(
            created=len(new_names),
            replaced=len(replaced_names),
            unchanged=len(imported) - len(new_names) - len(changed_names),
            kept=len(changed_names) - len(replaced_names),
        )
        return new_names + replaced_names, counts

    def _import_criteria(self, connection: Connection, transaction: WriteTransaction | None) -> UpsertCounts:
        declared = read_declared_criteria(connection)
        names, counts = self._classify(declared, self._staged.criteria)
        if transaction:
            self._created_criteria = [name for name in names if name not in declared]
            for name in names:
                declare_criterion(transaction, name, self._staged.criteria[name])
        return counts

    def _import_event_types(self, connection: Connection, transaction: WriteTransaction | None) -> UpsertCounts:
        names, counts = self._classify(read_configured_event_types(connection), self._staged.event_types)
        if transaction:
            for name in names:
                configure_event_type(transaction, name, self._staged.event_types[name])
        return counts

    def _import_hidden_users(
        self, user_ids: Sequence[str], connection: Connection, transaction: WriteTransaction | None
    ) -> UpsertCounts:
        """A stored user who is visible may have been unhidden since the export, so hiding them needs `overwrite`."""
        stored_keys = find_user_keys(connection, user_ids)
        visible_keys = list(find_visible_user_ids(connection, stored_keys.values()))
        missing_ids = [user_id for user_id in user_ids if user_id not in stored_keys]
        erased_ids = {
            user_id
            for user_id, erased_at in find_erasure_times(connection, missing_ids).items()
            if not self._overwrite or erased_at >= self._staged.started_at
        }
        new_ids = [user_id for user_id in missing_ids if user_id not in erased_ids]
        replaced_keys = visible_keys if self._overwrite else []
        if transaction:
            keys = [*ensure_users(transaction, new_ids).values(), *replaced_keys]
            mark_users_changed(transaction, set_users_hidden(transaction, keys, True))
        return UpsertCounts(
            created=len(new_ids),
            replaced=len(replaced_keys),
            unchanged=len(stored_keys) - len(visible_keys),
            kept=len(visible_keys) - len(replaced_keys) + len(erased_ids),
        )

    def _import_items(
        self, fields_by_id: dict[str, dict[str, Any]], connection: Connection, transaction: WriteTransaction | None
    ) -> UpsertCounts:
        """A field that the file does not mention stays. Without `overwrite`, the file only fills in blank fields."""
        stored_rows = find_items(connection, fields_by_id)
        items = []
        outcomes: Counter[str] = Counter()
        for item_id, fields in fields_by_id.items():
            item = Item.model_validate(fields)
            outcome = "created"
            if item_id in stored_rows:
                stored = stored_rows[item_id].to_item()
                overwritten = stored.apply_patch(item)
                overwritten.categories = list(dict.fromkeys(overwritten.categories))
                item = overwritten if self._overwrite else _fill_blank_fields(stored, overwritten, self._is_export)
                outcome = (
                    "replaced"
                    if vars(item) != vars(stored)
                    else "unchanged"
                    if vars(overwritten) == vars(stored)
                    else "kept"
                )
                if len(item.attributes) > limits.MAX_ITEM_ATTRIBUTES:
                    outcome = "kept"
            outcomes[outcome] += 1
            if outcome in ("created", "replaced"):
                items.append(item)
        if transaction:
            upsert_items(transaction, items)
        return UpsertCounts(**outcomes)

    def _import_reviews(
        self, rows: list[ReviewRow], connection: Connection, transaction: WriteTransaction | None
    ) -> UpsertCounts:
        assert self._matcher, "the database has the current schema"
        rows = self._matcher.resolve_ids(connection, rows)
        self._reply_targets.update(row.reply_to for row in rows if row.reply_to)
        erased_ids = find_erased_review_ids(connection, rows, self._staged.started_at, overwrite=self._overwrite)
        if erased_ids:
            rows = [row for row in rows if row.id not in erased_ids]
        if transaction:
            counts = upsert_reviews(transaction, rows, self._staged.data_settings, overwrite=self._overwrite)
        else:
            counts = plan_review_upsert(connection, rows, overwrite=self._overwrite).counts
        return counts._replace(kept=counts.kept + len(erased_ids))

    def _import_events(
        self, rows: list[EventRow], connection: Connection, transaction: WriteTransaction | None
    ) -> UpsertCounts:
        if transaction:
            return import_events(transaction, rows, self._staged.started_at, overwrite=self._overwrite)
        return plan_event_import(connection, rows, self._staged.started_at, overwrite=self._overwrite)


def validate_against_database(database: Database | None, staged: StagedImport) -> None:
    """Raise the errors that the Importer's constructor would raise, without matching the reviews."""
    if database and _has_current_schema(database):
        _validate_event_type_count(database, staged)
        if staged.id_header:
            ReviewMatcher(database, staged.reviews, staged.id_header, match_content=False)


def _validate_event_type_count(database: Database, staged: StagedImport) -> None:
    if staged.event_type_names:
        with database.connect() as connection:
            check_event_type_limit(connection, staged.event_type_names)


def _redact_erased_reply_targets(transaction: WriteTransaction, target_ids: Sequence[str]) -> None:
    erased_ids = find_erasure_times(transaction.connection, target_ids).keys()
    for user_id in erased_ids - find_user_keys(transaction.connection, erased_ids).keys():
        redact_replies_to(transaction, user_id, None)


def _merge_repeated_items(staged: StagedImport) -> dict[str, dict[str, Any]]:
    """Return the fields of each item that has several rows. A blank cell keeps the value of an earlier row."""
    merged: dict[str, dict[str, Any]] = {}
    for item_id, fields in staged.items.iter_duplicates():
        earlier = merged.get(item_id, {})
        filled = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
        merged[item_id] = fields | earlier | filled
        if "attributes" in earlier and "attributes" in filled:
            merged[item_id]["attributes"] = earlier["attributes"] | filled["attributes"]
    return merged


def _fill_blank_fields(stored: Item, overwritten: Item, is_export: bool) -> Item:
    blank_names = [name for name in ("title", "description", "published_at") if getattr(stored, name) is None]
    fields = {name: getattr(overwritten, name) for name in blank_names}
    fields["categories"] = stored.categories or overwritten.categories
    fields["attributes"] = overwritten.attributes | stored.attributes
    # An item that an export calls hidden may have been unhidden since.
    was_never_described = not (stored.title or stored.categories or is_export)
    fields["hidden"] = stored.hidden or (was_never_described and overwritten.hidden)
    return stored.model_copy(update=fields)
