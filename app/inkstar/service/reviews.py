"""Store, read and delete reviews."""

from collections.abc import Iterator, Sequence

import orjson
from pydantic import ValidationError
from sqlalchemy import Connection

from inkstar.data.records import DataSettings, Review, ReviewRow, from_microseconds
from inkstar.errors import FieldError, InvalidInputError, NotFoundError
from inkstar.runtime.context import Runtime
from inkstar.schemas.common import BatchResponse
from inkstar.schemas.reviews import ReviewRequest, ReviewResponse
from inkstar.schemas.sentiment import SentimentResponse
from inkstar.service.sentiment import analyze_reviews
from inkstar.store import review_writes
from inkstar.store.items import UpsertCounts
from inkstar.store.reviews import StoredReview, find_reviews
from inkstar.store.scales import resolve_data_settings
from inkstar.store.state import WriteTransaction, begin_write


def create_concurrent_reviews(runtime: Runtime, reviews: Sequence[Review]) -> list[tuple[ReviewResponse, bool]]:
    """Store the reviews of separate requests with one commit, and score them in one pass.

    Return each review's response and whether it is new, as if the requests had been processed in order.
    """
    rows = [review.to_row(runtime.settings.timezone) for review in reviews]
    generated_ids = {row.id for row, review in zip(rows, reviews, strict=True) if review.id is None}
    stored_reviews: list[StoredReview] = []
    is_new: list[bool] = []
    with begin_write(runtime.database) as transaction:
        data_settings = resolve_data_settings(transaction.state, runtime.settings.data_settings)
        for review in reviews:
            if field_errors := review.find_scale_errors(data_settings):
                raise InvalidInputError.from_field_errors(field_errors)
        for run in _split_independent_runs(rows):
            review_ids = [row.id for row in run]
            existing_reviews = find_reviews(transaction.connection, review_ids)
            _upsert_posted_reviews(transaction, run, generated_ids, data_settings)
            reviews_by_id = find_reviews(transaction.connection, review_ids)
            stored_reviews += [reviews_by_id[review_id] for review_id in review_ids]
            is_new += [review_id not in existing_reviews for review_id in review_ids]
    sentiments = analyze_reviews(runtime.get_current_cache(), stored_reviews, evidence=True, criteria=True)
    responses = map(build_review_response, stored_reviews, sentiments, strict=True)
    return list(zip(responses, is_new, strict=True))


def create_reviews(runtime: Runtime, entries: Sequence[object]) -> BatchResponse:
    """Store all of `entries` or none. They are validated here, so that one error names every invalid index."""
    data_settings = runtime.read_data_settings()
    rows = []
    field_errors = []
    generated_ids = set()
    for index, entry in enumerate(entries):
        try:
            review = ReviewRequest.model_validate(entry)
        except ValidationError as error:
            first_error = error.errors(include_url=False)[0]
            field_errors.append(FieldError.from_location((index, *first_error["loc"]), first_error["msg"]))
            continue
        for field, message in review.find_scale_errors(data_settings)[:1]:
            field_errors.append(FieldError.from_location((index, field), message))
        row = review.to_row(data_settings.timezone)
        rows.append(row)
        if review.id is None:
            generated_ids.add(row.id)
    if field_errors:
        raise InvalidInputError.from_field_errors(field_errors)
    with begin_write(runtime.database) as transaction:
        counts = _upsert_posted_reviews(transaction, rows, generated_ids, data_settings)
    review_ids = [row.id for row in rows]
    return {"created": counts.created, "replaced": counts.replaced, "unchanged": counts.unchanged, "ids": review_ids}


def get_review(runtime: Runtime, review_id: str) -> ReviewResponse:
    [review] = find_concurrent_reviews(runtime, [review_id])
    if review is None:
        raise NotFoundError.from_id("review", review_id)
    return review


def find_concurrent_reviews(runtime: Runtime, review_ids: Sequence[str]) -> list[ReviewResponse | None]:
    """Read and score the reviews of separate requests in one pass. The result is None for an unknown id."""
    with runtime.begin_read() as context:
        stored_reviews = list(find_reviews(context.connection, review_ids).values())
    sentiments = analyze_reviews(context.cache, stored_reviews, evidence=True, criteria=True, opinions=True)
    responses = {
        stored.row.id: build_review_response(stored, sentiment)
        for stored, sentiment in zip(stored_reviews, sentiments, strict=True)
    }
    return [responses.get(review_id) for review_id in review_ids]


def delete_review(runtime: Runtime, review_id: str) -> None:
    with begin_write(runtime.database) as transaction:
        review_writes.delete_review(transaction, require_review(transaction.connection, review_id).key)


def require_review(connection: Connection, review_id: str) -> StoredReview:
    if stored := find_reviews(connection, [review_id]).get(review_id):
        return stored
    raise NotFoundError.from_id("review", review_id)


def build_review_response(stored: StoredReview, sentiment: SentimentResponse) -> ReviewResponse:
    row = stored.row
    return {
        "id": row.id,
        "user_id": row.user_id,
        "item_id": row.item_id,
        "title": row.title,
        "text": row.text,
        "pros": row.pros,
        "cons": row.cons,
        "rating": row.rating,
        "criteria": orjson.loads(row.criteria) if row.criteria else None,
        "created_at": from_microseconds(row.created_at or 0),
        "reply_to": row.reply_to,
        "label": row.label,
        "hidden": row.hidden or stored.user_hidden,
        "sentiment": sentiment,
    }


def _split_independent_runs(rows: Sequence[ReviewRow]) -> Iterator[list[ReviewRow]]:
    """Split `rows` into consecutive runs in which no two rows share an id, or a user and an item."""
    run: list[ReviewRow] = []
    identities: set[object] = set()
    for row in rows:
        row_identities = {row.id, (row.user_id, row.item_id)}
        if identities & row_identities:
            yield run
            run = []
            identities = set()
        run.append(row)
        identities |= row_identities
    yield run


def _upsert_posted_reviews(
    transaction: WriteTransaction, rows: list[ReviewRow], generated_ids: set[str], data_settings: DataSettings
) -> UpsertCounts:
    """Store `rows`, of which those with `generated_ids` were posted without an id.

    Repeating such a row without a date is a retry only while it is the user's newest review of the item. After a
    different review, as in ratings of 5, 1 and 5, it is the user's current opinion and becomes the newest again.
    """
    last_rows = {(row.user_id, row.item_id): row for row in rows if row.created_at is None and row.reply_to is None}
    renewable_ids = generated_ids.intersection(row.id for row in last_rows.values())
    first_new_key = transaction.state.next_review
    counts = review_writes.upsert_reviews(transaction, rows, data_settings)
    if not renewable_ids or counts.created == len(rows):
        return counts
    renewed_keys = review_writes.renew_superseded_reviews(transaction, renewable_ids, data_settings)
    replaced_count = sum(key < first_new_key for key in renewed_keys)
    return counts._replace(replaced=counts.replaced + replaced_count, unchanged=counts.unchanged - replaced_count)
