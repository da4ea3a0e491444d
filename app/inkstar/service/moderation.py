"""An operator's corrections: set a review's label, and hide reviews and users."""

from inkstar.data.records import Label
from inkstar.errors import FieldError, InvalidInputError
from inkstar.runtime.context import Runtime
from inkstar.schemas.reviews import ModerationRequest, ModerationResponse
from inkstar.schemas.sentiment import SentimentResponse
from inkstar.service.reviews import require_review
from inkstar.service.sentiment import analyze_reviews
from inkstar.store.review_writes import mark_users_changed, set_label, set_reviews_hidden
from inkstar.store.reviews import find_reviews
from inkstar.store.state import begin_write
from inkstar.store.users import find_user_keys, set_users_hidden


def set_review_label(runtime: Runtime, review_id: str, label: Label | None) -> SentimentResponse:
    with begin_write(runtime.database) as transaction:
        stored = require_review(transaction.connection, review_id)
        set_label(transaction, stored.key, label)
    corrected = stored._replace(row=stored.row._replace(label=label))
    return analyze_reviews(runtime.get_current_cache(), [corrected], evidence=True, criteria=True)[0]


def apply_moderation(runtime: Runtime, request: ModerationRequest) -> ModerationResponse:
    """Apply all of `request` or none, so that a mistyped id does not silently leave spam visible."""
    with begin_write(runtime.database) as transaction:
        reviews = find_reviews(transaction.connection, request.review_ids)
        user_keys = find_user_keys(transaction.connection, request.user_ids)
        lookups = (("review", request.review_ids, reviews), ("user", request.user_ids, user_keys))
        field_errors = [
            FieldError(f"{kind}_ids[{index}]", f"no {kind} has the id {record_id!r}")
            for kind, record_ids, stored_ids in lookups
            for index, record_id in enumerate(record_ids)
            if record_id not in stored_ids
        ]
        if field_errors:
            raise InvalidInputError.from_field_errors(field_errors)
        review_count = set_reviews_hidden(transaction, (review.key for review in reviews.values()), request.hidden)
        changed_user_keys = set_users_hidden(transaction, user_keys.values(), request.hidden)
        mark_users_changed(transaction, changed_user_keys)
    return {"reviews": review_count, "users": len(changed_user_keys), "hidden": request.hidden}
