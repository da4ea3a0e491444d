"""Describe the stored models and the learned lexicon, and pin the model to serve."""

from sqlalchemy import Connection

from inkstar.data.records import from_microseconds
from inkstar.errors import FieldError, InvalidInputError
from inkstar.pipeline.snapshot import IncompatibleSnapshotError, SnapshotSummary
from inkstar.runtime.context import Runtime
from inkstar.runtime.model_loading import load_model
from inkstar.schemas.models import (
    LexiconParams,
    LexiconResponse,
    LexiconWord,
    ModelListResponse,
    ModelResponse,
    StoredModel,
)
from inkstar.store.snapshots import CorruptSnapshotError, PublishedSnapshot, list_published_snapshots, predates_erasure
from inkstar.store.state import DatabaseState, begin_write, read_state


def get_lexicon(runtime: Runtime, params: LexiconParams) -> LexiconResponse:
    snapshot = runtime.get_current_cache().snapshot
    words: list[LexiconWord] = [
        {"text": text, "weight": round(float(weight), 3), "reviews": int(review_count), "seeded": bool(is_seeded)}
        for text, weight, review_count, is_seeded in snapshot.sentiment.get_learned_words()
        if params.polarity in (None, "positive" if weight > 0 else "negative" if weight < 0 else "neutral")
        and (params.contains or "") in text
    ]
    page = words[params.offset : params.offset + params.n]
    return {"model_version": snapshot.metadata.version, "total": len(words), "words": page}


def get_model(runtime: Runtime) -> ModelResponse:
    snapshot = runtime.get_current_cache().snapshot
    return _format_summary(snapshot.metadata.version, snapshot.summarize())


def list_models(runtime: Runtime) -> ModelListResponse:
    with runtime.begin_read() as context:
        published = list_published_snapshots(context.connection)
    models: list[StoredModel] = [
        {
            **_format_summary(snapshot.version, snapshot.summary),
            "kind": "refresh" if snapshot.base_version else "full",
            "created_at": from_microseconds(snapshot.created_at),
        }
        for snapshot in published
        if snapshot.summary
    ]
    return {
        "active_version": context.cache.snapshot.metadata.version,
        "pinned_version": context.state.pinned_version,
        "models": models,
    }


def pin_model(runtime: Runtime, version: int) -> ModelListResponse:
    """Serve model `version` on every replica, until it is unpinned or a user is erased."""
    with runtime.database.begin_read() as connection:
        snapshot = _get_pinnable_snapshot(connection, read_state(connection), version)
        try:
            load_model(connection, snapshot)
        except (CorruptSnapshotError, IncompatibleSnapshotError) as error:
            raise _build_version_error(f"model {version} cannot be loaded: {error.detail}") from None
    with begin_write(runtime.database) as transaction:
        # A rebuild or an erasure may have committed during the load.
        _get_pinnable_snapshot(transaction.connection, transaction.state, version)
        transaction.set_pinned_version(version)
    return list_models(runtime)


def unpin_model(runtime: Runtime) -> None:
    with begin_write(runtime.database) as transaction:
        transaction.set_pinned_version(None)


def _get_pinnable_snapshot(connection: Connection, state: DatabaseState, version: int) -> PublishedSnapshot:
    published = list_published_snapshots(connection)
    snapshot = next((snapshot for snapshot in published if snapshot.version == version), None)
    if not snapshot:
        stored_versions = ", ".join(str(snapshot.version) for snapshot in published) or "none"
        raise _build_version_error(f"model {version} is not stored; the stored versions are: {stored_versions}")
    if predates_erasure(snapshot, published, state):
        raise _build_version_error(f"model {version} was trained before a user was erased; the next rebuild deletes it")
    return snapshot


def _build_version_error(message: str) -> InvalidInputError:
    return InvalidInputError.from_field_errors([FieldError("version", message)])


def _format_summary(version: int, summary: SnapshotSummary) -> ModelResponse:
    return {
        "model_version": version,
        "preset": summary.preset,
        "ratings": summary.rating_source,
        "reviews": summary.review_count,
        "events": summary.event_count,
        "sentiment": summary.sentiment_metrics,
        "recommender": summary.recommender_metrics,
    }
