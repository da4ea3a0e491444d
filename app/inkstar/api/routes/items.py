"""Item routes."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from inkstar import limits
from inkstar.api.dependencies import PathId, RuntimeDependency
from inkstar.data.items import Item, ItemPatch
from inkstar.schemas.common import BatchResponse
from inkstar.schemas.items import (
    BatchItemPatchRequest,
    BatchItemRequest,
    ItemListParams,
    ItemListResponse,
    ItemPatchRequest,
    ItemRequest,
    ItemResponse,
    SimilarItemsParams,
    SimilarItemsResponse,
)
from inkstar.schemas.summaries import ItemSummaryResponse
from inkstar.service import items
from inkstar.service.summaries import summarize_item

router = APIRouter(tags=["items"])


@router.get("/items")
def list_items(runtime: RuntimeDependency, params: Annotated[ItemListParams, Query()]) -> ItemListResponse:
    """Return a page of items in insertion order, including hidden items."""
    return items.list_items(runtime, params)


@router.post("/items/batch")
def put_items(
    runtime: RuntimeDependency, batch: Annotated[list[BatchItemRequest], Body(max_length=limits.MAX_BATCH_ENTRIES)]
) -> BatchResponse:
    """Create or replace items atomically. Among duplicate ids, the last one is stored."""
    return items.put_items(runtime, batch)


@router.put("/items/{item_id}", responses={201: {"model": ItemResponse, "description": "The item was created"}})
def put_item(runtime: RuntimeDependency, item_id: PathId, body: ItemRequest, response: Response) -> ItemResponse:
    """Create or replace an item. An omitted field is reset to its default."""
    item, is_created = items.put_item(runtime, Item.model_validate(body.get_fields(item_id)))
    response.status_code = 201 if is_created else 200
    return item


@router.patch("/items/batch")
def patch_items(
    runtime: RuntimeDependency, batch: Annotated[list[BatchItemPatchRequest], Body(max_length=limits.MAX_BATCH_ENTRIES)]
) -> BatchResponse:
    """Apply patches in order and atomically. An unknown id rejects the batch."""
    return items.patch_items(runtime, batch)


@router.patch("/items/{item_id}")
def patch_item(runtime: RuntimeDependency, item_id: PathId, body: ItemPatchRequest) -> ItemResponse:
    """Change only the fields and attributes that are sent. Null clears one, and `[]` clears `categories`."""
    return items.patch_item(runtime, ItemPatch.model_validate(body.get_fields(item_id)))


@router.get("/items/{item_id}")
def get_item(runtime: RuntimeDependency, item_id: PathId) -> ItemResponse:
    """Return an item, whether or not it is hidden."""
    return items.get_item(runtime, item_id)


@router.delete("/items/{item_id}", status_code=204)
def delete_item(runtime: RuntimeDependency, item_id: PathId) -> None:
    """Delete the item with its reviews and events. To keep those, set `hidden` instead."""
    items.delete_item(runtime, item_id)


@router.get("/items/{item_id}/similar")
def list_similar_items(
    runtime: RuntimeDependency, item_id: PathId, params: Annotated[SimilarItemsParams, Query()]
) -> SimilarItemsResponse:
    """Return the items that are most similar to this one, most similar first."""
    return items.find_similar_items(runtime, item_id, params)


@router.get("/items/{item_id}/summary")
def get_item_summary(runtime: RuntimeDependency, item_id: PathId) -> ItemSummaryResponse:
    """Return the item's ratings, overall and per criterion, with positive and negative quotes."""
    return summarize_item(runtime, item_id)
