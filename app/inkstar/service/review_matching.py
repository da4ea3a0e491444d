"""Record linkage between a file's reviews and the stored ones, so that one review stays one review.

A generated id is a hash of the review's fields, so it changes with the time zone and with the mapped columns. Such a
row is matched to its stored review by content. An id from a file can also belong to an unrelated review.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC
from itertools import batched, compress
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection

from inkstar.data.records import ANONYMOUS_USER_PREFIX, Review, ReviewRow
from inkstar.files.anonymous_users import get_source_user_id, is_placeholder
from inkstar.files.diagnostics import InvalidFileError
from inkstar.files.spool import Spool
from inkstar.store import imports as store
from inkstar.store.database import Database
from inkstar.store.reviews import find_reviews, find_reviews_by_key

GENERATED_ID_LENGTH = 32
GENERATED_ID_PATTERN = re.compile(f"[0-9a-f]{{{GENERATED_ID_LENGTH}}}")
# Two time zones differ by a multiple of 15 minutes. A whole day is more likely a daily repetition.
TIMEZONE_STEP_MICROSECONDS = 15 * 60 * 10**6
DAY_MICROSECONDS = 24 * 3600 * 10**6
USERS_PER_QUERY = 2_000
MAX_CANDIDATES_PER_KEY = 50
OPTIONAL_FIELDS = ("title", "text", "pros", "cons", "rating", "criteria", "reply_to")


def validate_same_review(row: ReviewRow, other: ReviewRow, id_header: str) -> None:
    """Reject two reviews with one id, unless `row` can be an edit of `other` or `other` under a corrected item id."""
    user_id = get_source_user_id(row.user_id)
    other_user_id = get_source_user_id(other.user_id)
    has_other_origin = row.item_id != other.item_id or (
        _may_be_anonymous_row_number(row) and row.created_at != other.created_at
    )
    if user_id != other_user_id or (has_other_origin and row.text != other.text):
        raise InvalidFileError.create(
            "id_conflict", id=row.id, header=id_header, user_id=user_id, other_user_id=other_user_id
        )


def _may_be_anonymous_row_number(row: ReviewRow) -> bool:
    """Return whether neither the id nor the user tells `row` apart from a review in another file."""
    return row.user_id.startswith(ANONYMOUS_USER_PREFIX) and row.id.isdigit()


def _validate_stored_ids(connection: Connection, records: list[tuple[Any, ...]], id_header: str) -> set[str]:
    """Reject a record whose id belongs to another stored review. Return the ids that are stored."""
    owners = store.find_review_owners(connection, [record[0] for record in records])
    rows_to_compare = {
        record[0]: ReviewRow._make(record)
        for record in records
        if (owner := owners.get(record[0])) and (owner != record[1:3] or record[1].startswith(ANONYMOUS_USER_PREFIX))
    }
    for review_id, stored in find_reviews(connection, rows_to_compare).items():
        validate_same_review(rows_to_compare[review_id], stored.row, id_header)
    return set(owners)


def _compute_match_keys(user_id: str, item_id: str, text: str | None, created_at: int | None) -> list[int]:
    """Return hashes of which a review and its stored version share at least one. `user_id` is as in the file."""
    if not is_placeholder(user_id):
        keys = [hash((user_id, item_id))]
    else:
        # A placeholder can have thousands of reviews of one item, so its keys are narrower.
        keys = [hash((user_id, item_id, text))] if text else []
        if created_at is not None:
            keys.append(hash((user_id, item_id, created_at % TIMEZONE_STEP_MICROSECONDS)))
    if _has_fraction_of_second(created_at):
        keys.append(hash((user_id, created_at)))
    return keys


def _has_fraction_of_second(time: int | None) -> bool:
    return time is not None and time % 10**6 != 0


def _was_stored_without_time(stored: ReviewRow) -> bool:
    """Return whether `stored.created_at` is only the time of its import, as its generated id then shows."""
    review = Review.model_construct(
        **{name: getattr(stored, name) for name in OPTIONAL_FIELDS if name != "criteria"},
        user_id=get_source_user_id(stored.user_id),
        item_id=stored.item_id,
        criteria=orjson.loads(stored.criteria) if stored.criteria else None,
    )
    return review.to_row(UTC).id == stored.id


def _is_same_review(row: ReviewRow, stored: ReviewRow) -> bool:
    """Return whether two reviews with a common match key differ only by a time zone, or by fields that one lacks."""
    shared_fields = [name for name in OPTIONAL_FIELDS if getattr(row, name) and getattr(stored, name)]
    if any(getattr(row, name) != getattr(stored, name) for name in shared_fields):
        return False
    if row.rating != stored.rating and None not in (row.rating, stored.rating):  # a rating can be 0
        return False
    if row.item_id != stored.item_id:
        # Another column is the item now, such as the product instead of its variant.
        return "text" in shared_fields and row.created_at == stored.created_at
    if row.created_at is not None and stored.created_at is not None:
        shift = abs(row.created_at - stored.created_at)
        if shift < DAY_MICROSECONDS and shift % TIMEZONE_STEP_MICROSECONDS == 0:
            return True
        if not _was_stored_without_time(stored):
            return False
    # Without comparable times, the two must agree on something, unless one has no content at all.
    is_empty = [not any(getattr(review, name) for name in OPTIONAL_FIELDS) for review in (row, stored)]
    return bool(shared_fields) or any(is_empty)


class ReviewMatcher:
    """Matches the reviews in `spool` to the stored ones. The constructor only reads, in short queries.

    Args:
        id_header: The header of the file's id column, if it has one.
        match_content: Whether rows with a new id are matched by content. An export's ids are exact.

    Raises:
        InvalidFileError: An id of the file belongs to another stored review.
    """

    def __init__(self, database: Database, spool: Spool, id_header: str | None, *, match_content: bool) -> None:
        self._id_header = id_header
        self._matched_review_keys: set[int] = set()
        self._row_counts_by_start: Counter[int] = Counter()
        # Candidates are the stored reviews that no row claims by id: parallel arrays, sorted by match key.
        self._match_keys = np.empty(0, np.int64)
        self._review_keys = np.empty(0, np.int64)
        with database.connect() as connection:
            if store.has_reviews(connection):
                user_ids = self._find_users_of_new_ids(connection, spool)
                if match_content:
                    self._index_candidates(connection, spool, user_ids)

    def _find_users_of_new_ids(self, connection: Connection, spool: Spool) -> set[str]:
        """Validate the ids that are stored. Return the users, as in the file, of the other rows."""
        user_ids: set[str] = set()
        # The records stay plain tuples (id, user id, item id, …), since this pass visits every row.
        for records in spool.iter_chunks():
            review_ids = [record[0] for record in records]
            if self._id_header:
                stored_ids = _validate_stored_ids(connection, records, self._id_header)
            elif store.count_stored_reviews(connection, review_ids) == len(records):
                continue
            else:
                stored_ids = store.find_stored_review_ids(connection, review_ids)
            user_ids.update(record[1] for record in records if record[0] not in stored_ids)
        return set(map(get_source_user_id, user_ids))

    def _index_candidates(self, connection: Connection, spool: Spool, user_ids: set[str]) -> None:
        match_keys = array("q")
        review_keys = array("q")
        # Two reviews that both have an id from a file are different reviews.
        id_length = GENERATED_ID_LENGTH if self._id_header else None

        def add_candidates(user_id_batch: Iterable[str], *, with_text: bool) -> None:
            stored = store.find_review_identities(connection, user_id_batch, with_text=with_text, id_length=id_length)
            for review in compress(stored, ~spool.contains_id([review.id for review in stored])):
                user_id = get_source_user_id(review.user_id)
                for match_key in _compute_match_keys(user_id, review.item_id, review.text, review.created_at):
                    match_keys.append(match_key)
                    review_keys.append(review.key)

        placeholders = set(filter(is_placeholder, user_ids))
        for batch in batched(user_ids - placeholders, USERS_PER_QUERY, strict=False):
            add_candidates(batch, with_text=False)
        if placeholders:
            add_candidates(placeholders, with_text=True)  # stored as users by version 0.1.0, or with exact_user_ids
            for page in store.iter_user_ids_with_prefix(connection, ANONYMOUS_USER_PREFIX):
                add_candidates((name for name in page if get_source_user_id(name) in placeholders), with_text=True)
        order = np.lexsort((review_keys, match_keys))
        self._match_keys = np.asarray(match_keys)[order]
        self._review_keys = np.asarray(review_keys)[order]

    def resolve_ids(self, connection: Connection, rows: list[ReviewRow]) -> list[ReviewRow]:
        """Return `rows`. Each that repeats a stored review under a new id gets that review's id and missing fields."""
        if not len(self._match_keys):
            return rows
        candidate_keys = self._find_candidate_keys(rows)
        stored_ids = store.find_stored_review_ids(connection, (rows[index].id for index in candidate_keys))
        candidate_keys = {index: keys for index, keys in candidate_keys.items() if rows[index].id not in stored_ids}
        candidates = find_reviews_by_key(connection, {key for keys in candidate_keys.values() for key in keys})
        resolved_rows = rows.copy()
        for index, keys in candidate_keys.items():
            row = rows[index]
            unmatched_keys = (key for key in keys if key in candidates and key not in self._matched_review_keys)
            for key in unmatched_keys:
                stored = candidates[key].row
                if (self._id_header is None or GENERATED_ID_PATTERN.fullmatch(stored.id)) and _is_same_review(
                    row, stored
                ):
                    self._matched_review_keys.add(key)
                    resolved_rows[index] = _merge_matched_review(row, stored)
                    break
        return resolved_rows

    def _find_candidate_keys(self, rows: Sequence[ReviewRow]) -> dict[int, list[int]]:
        """Return the keys of the candidates of each row index that has any."""
        row_indices = []
        match_keys = []
        for index, row in enumerate(rows):
            for match_key in _compute_match_keys(
                get_source_user_id(row.user_id), row.item_id, row.text, row.created_at
            ):
                row_indices.append(index)
                match_keys.append(match_key)
        key_array = np.array(match_keys, np.int64)
        starts = np.searchsorted(self._match_keys, key_array).tolist()
        ends = np.searchsorted(self._match_keys, key_array, "right").tolist()
        candidate_keys: dict[int, list[int]] = {}
        for index, start, end in zip(row_indices, starts, ends, strict=True):
            if start < end:
                candidate_keys.setdefault(index, []).extend(self._get_candidate_window(start, end))
        return candidate_keys

    def _get_candidate_window(self, start: int, end: int) -> list[int]:
        """Return at most MAX_CANDIDATES_PER_KEY of the candidates from `start` to `end`, which share a match key."""
        if end - start > MAX_CANDIDATES_PER_KEY:
            # Rows and candidates are both in file order, so the nth row with this key is near the nth candidate.
            offset = self._row_counts_by_start[start] - MAX_CANDIDATES_PER_KEY // 2
            self._row_counts_by_start[start] += 1
            start = min(start + max(offset, 0), end - MAX_CANDIDATES_PER_KEY)
            end = start + MAX_CANDIDATES_PER_KEY
        window: list[int] = self._review_keys[start:end].tolist()
        return window


def _merge_matched_review(row: ReviewRow, stored: ReviewRow) -> ReviewRow:
    missing_fields = {name: getattr(stored, name) for name in OPTIONAL_FIELDS if getattr(row, name) is None}
    user_id = stored.user_id if stored.user_id.startswith(ANONYMOUS_USER_PREFIX) else row.user_id
    return row._replace(id=stored.id, user_id=user_id, **missing_fields)
