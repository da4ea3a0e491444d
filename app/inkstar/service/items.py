"""Create, read, update and delete items, and find similar items."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from inkstar.data.corpus import Documents
from inkstar.data.items import Item
from inkstar.data.recommendation_ids import encode_recommendation_id
from inkstar.errors import FieldError, InvalidInputError, NotFoundError
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.schemas.common import BatchResponse
from inkstar.schemas.items import (
    ItemListParams,
    ItemListResponse,
    ItemResponse,
    SimilarItem,
    SimilarItemsParams,
    SimilarItemsResponse,
)
from inkstar.service.recommendations import build_allowed_mask
from inkstar.service.statistics import round_values
from inkstar.store import items as store
from inkstar.store.event_writes import delete_item_events
from inkstar.store.review_writes import delete_item_reviews
from inkstar.store.state import begin_write

DELETE_CHUNK_ROWS = 2_000
# The model stores hashes of terms, whose spelling is recovered from this many reviews of the item.
TERM_SOURCE_REVIEW_COUNT = 200


def put_items(runtime: Runtime, items: Sequence[Item]) -> BatchResponse:
    with begin_write(runtime.database) as transaction:
        return _format_counts(store.upsert_items(transaction, items, runtime.data_settings.timezone))


def put_item(runtime: Runtime, item: Item) -> tuple[ItemResponse, bool]:
    """Return the stored item, and whether it was created."""
    with begin_write(runtime.database) as transaction:
        counts = store.upsert_items(transaction, [item], runtime.data_settings.timezone)
        return _format_item(_get_row(transaction.connection, item.id)), counts.created == 1


def patch_items(runtime: Runtime, patches: Sequence[Item]) -> BatchResponse:
    with begin_write(runtime.database) as transaction:
        return _format_counts(store.patch_items(transaction, patches, runtime.data_settings.timezone))


def patch_item(runtime: Runtime, patch: Item) -> ItemResponse:
    with begin_write(runtime.database) as transaction:
        _get_row(transaction.connection, patch.id)
        try:
            store.patch_items(transaction, [patch], runtime.data_settings.timezone)
        except InvalidInputError as error:
            field, message = error.field_errors[0]
            raise InvalidInputError.from_field_errors([FieldError(field.removeprefix("[0]."), message)]) from None
        return _format_item(_get_row(transaction.connection, patch.id))


def get_item(runtime: Runtime, item_id: str) -> ItemResponse:
    with runtime.database.connect() as connection:
        return _format_item(_get_row(connection, item_id))


def list_items(runtime: Runtime, params: ItemListParams) -> ItemListResponse:
    """Return a page of items in insertion order, including hidden items."""
    start_key = int(params.cursor or 0)
    with runtime.begin_read() as context:
        mask = context.cache.catalogue.get_existing_mask(params.category)
        context.cache.catalogue.apply_filters(mask, params.filter, runtime.data_settings.timezone)
        keys = np.flatnonzero(mask[start_key:])[: params.limit + 1] + start_key
        rows = store.find_items_by_key(context.connection, keys[: params.limit].tolist())
    next_cursor = str(keys[-1]) if len(keys) > params.limit else None
    return {"items": [_format_item(row) for row in rows], "next_cursor": next_cursor}


def delete_item(runtime: Runtime, item_id: str) -> None:
    """Delete an item with its reviews and events.

    The item is hidden while short transactions delete them, so that other writers are not blocked.
    """
    while True:
        with begin_write(runtime.database) as transaction:
            row = _get_row(transaction.connection, item_id)
            review_count = delete_item_reviews(transaction, row.key, DELETE_CHUNK_ROWS)
            event_count = delete_item_events(transaction, row.key, DELETE_CHUNK_ROWS)
            if max(review_count, event_count) < DELETE_CHUNK_ROWS:
                store.remove_items(transaction, [row.key])
                return
            store.hide_item(transaction, row)


def find_similar_items(runtime: Runtime, item_id: str, params: SimilarItemsParams) -> SimilarItemsResponse:
    with runtime.begin_read() as context:
        cache = context.cache
        item_key = cache.catalogue.get_key(item_id)
        documents = _read_item_documents(context, item_key) if params.explain else None
    allowed = build_allowed_mask(cache, params)
    allowed[item_key] = False
    recommender = cache.snapshot.recommender
    neighbours = recommender.find_similar_items(item_key, allowed, params.offset + params.n)
    keys = neighbours.indices[params.offset :]
    scores = round_values(neighbours.similarities[params.offset :], 6)
    items: list[SimilarItem] = [
        {"item_id": cache.catalogue.ids[key], "title": cache.catalogue.titles[key] or None, "score": score}
        for key, score in zip(keys.tolist(), scores, strict=True)
    ]
    if documents is not None:
        for item, terms in zip(items, recommender.find_shared_terms(item_key, keys, documents), strict=True):
            item["shared_terms"] = terms
    model_version = cache.snapshot.metadata.version
    return {
        "item_id": item_id,
        "model_version": model_version,
        "recommendation_id": encode_recommendation_id("similar", params.variant, model_version),
        "items": items,
    }


def _read_item_documents(context: ReadContext, item_key: int) -> Documents:
    """Only visible reviews are read, so no term of a hidden or deleted review can be returned."""
    texts = store.read_earliest_review_texts(context.connection, item_key, TERM_SOURCE_REVIEW_COUNT)
    for row in store.find_items_by_key(context.connection, [item_key]):
        texts += [text for text in (row.title, row.description) if text]
    return Documents.from_texts(texts)


def _get_row(connection: Connection, item_id: str) -> store.ItemRow:
    if row := store.find_items(connection, [item_id]).get(item_id):
        return row
    raise NotFoundError.from_id("item", item_id)


def _format_counts(counts: store.UpsertCounts) -> BatchResponse:
    return {"created": counts.created, "replaced": counts.replaced, "unchanged": counts.unchanged}


def _format_item(row: store.ItemRow) -> ItemResponse:
    item = row.to_item()
    return {
        "id": item.id,
        "title": item.title,
        "categories": item.categories,
        "hidden": item.hidden,
        "description": item.description,
        "attributes": {name: value for name, value in item.attributes.items() if value is not None},
        "published_at": item.published_at,
    }
