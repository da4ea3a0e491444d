"""Classify the reviews or events of one write by comparing them with the stored ones."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from inkstar.data.events import EventRow
from inkstar.data.records import ReviewRow
from inkstar.store.items import UpsertCounts


class UpsertPlan[Row](NamedTuple):
    new_rows: list[Row]
    replacements: dict[int, Row]  # by the key of the stored record
    counts: UpsertCounts


def plan_upsert[Row: (ReviewRow, EventRow)](
    rows: Sequence[Row],
    stored_rows: Iterable[tuple[int, Row]],
    merge_row: Callable[[Row, Row], Row],
    find_deleted_ids: Callable[[list[Row]], set[str]],
    *,
    overwrite: bool,
) -> UpsertPlan[Row]:
    """Plan the write of `rows`. Of rows with equal ids the last wins, and a row without an id is always new.

    Args:
        stored_rows: The key and the row of each stored record that has the id of one of `rows`.
        merge_row: Returns the replacement, given a stored row and the row with its id.
        find_deleted_ids: Returns the ids of the given rows that repeat a deleted record.
        overwrite: Whether to replace stored records and restore deleted ones.
    """
    last_rows = {index if row.id is None else row.id: row for index, row in enumerate(rows)}
    distinct_count = len(last_rows)
    differing_rows = {}
    for key, stored_row in stored_rows:
        merged_row = merge_row(stored_row, last_rows.pop(stored_row.id or ""))
        if merged_row != stored_row:
            differing_rows[key] = merged_row
    new_rows = list(last_rows.values())
    if not overwrite and (deleted_ids := find_deleted_ids(new_rows)):
        new_rows = [row for row in new_rows if row.id not in deleted_ids]
    replacements = differing_rows if overwrite else {}
    unchanged_count = distinct_count - len(last_rows) - len(differing_rows)
    counts = UpsertCounts(
        created=len(new_rows),
        replaced=len(replacements),
        unchanged=unchanged_count,
        kept=distinct_count - len(new_rows) - len(replacements) - unchanged_count,
    )
    return UpsertPlan(new_rows, replacements, counts)
