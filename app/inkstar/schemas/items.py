"""Requests and responses of the item routes."""

from datetime import datetime
from typing import Annotated, NotRequired, TypedDict

from pydantic import ConfigDict, Field

from inkstar import limits
from inkstar.data.items import ITEM_EXAMPLE, AttributeValue, Item, ItemFields, ItemPatch, remove_schema_defaults
from inkstar.data.records import Id
from inkstar.errors import FieldError, InvalidInputError
from inkstar.schemas.common import (
    ItemFilterParams,
    ItemId,
    ItemTitle,
    ModelVersion,
    RankedListParams,
    RecommendationId,
    RequestTime,
    add_example,
)

PublicationTime = Annotated[RequestTime | None, Field(description=Item.model_fields["published_at"].description)]


class BatchItemRequest(Item):
    """All fields of one item in a batch."""

    published_at: PublicationTime = None


class BatchItemPatchRequest(ItemPatch):
    """The fields to change in one item of a batch. An omitted field or attribute keeps its stored value."""

    published_at: PublicationTime = None


class ItemRequest(ItemFields):
    """All fields of an item."""

    id: Id | None = Field(None, description="Must equal the id in the path. It lets a client send a response back")
    published_at: PublicationTime = None

    def get_fields(self, item_id: str) -> dict[str, object]:
        """Return the fields that were sent, with `item_id` from the path as the id."""
        if self.id not in (None, item_id):
            message = f"{self.id!r} differs from the id in the path, {item_id!r}"
            raise InvalidInputError.from_field_errors([FieldError("id", message)])
        return self.model_dump(exclude_unset=True) | {"id": item_id}


class ItemPatchRequest(ItemRequest):
    """The fields to change. An omitted field or attribute keeps its stored value."""

    model_config = ConfigDict(
        json_schema_extra=lambda schema: remove_schema_defaults(schema, {"attributes": {"price": 49}})
    )


@add_example(id="m7", hidden=False, description=None, published_at=None, **ITEM_EXAMPLE)
class ItemResponse(TypedDict):
    """A stored item."""

    id: ItemId
    title: ItemTitle
    categories: Annotated[list[str], Field(description="The item's categories")]
    hidden: Annotated[bool, Field(description="A hidden item is never recommended")]
    description: Annotated[str | None, Field(description="The item's description, if it has one")]
    attributes: Annotated[dict[str, AttributeValue], Field(description="Values that `filter` can test")]
    published_at: Annotated[datetime | None, Field(description="The item's publication time, if it has one")]


class ItemListParams(ItemFilterParams):
    limit: int = Field(50, ge=1, le=limits.MAX_LIST_ITEMS, description="Page size")
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = Field(
        None, description="`next_cursor` of the previous page"
    )


class ItemListResponse(TypedDict):
    """One page of items."""

    items: Annotated[list[ItemResponse], Field(description="In insertion order")]
    next_cursor: Annotated[str | None, Field(description="`cursor` of the next page; null on the last page")]


class SimilarItemsParams(RankedListParams):
    explain: bool = Field(False, description="Add `shared_terms` to each item")


class SimilarItem(TypedDict):
    """A nearest neighbour of an item."""

    item_id: ItemId
    title: ItemTitle
    score: Annotated[float, Field(description="Similarity of the two items")]
    shared_terms: NotRequired[
        Annotated[list[str], Field(description="With `explain`: up to 5 distinctive terms in the texts of both items")]
    ]


@add_example(
    item_id="m7",
    model_version=3,
    recommendation_id="c2ltaWxhciAzIAo",
    items=[{"item_id": "m9", "title": "活着", "score": 0.42}],
)
class SimilarItemsResponse(TypedDict):
    """An item's nearest neighbours."""

    item_id: ItemId
    model_version: ModelVersion
    recommendation_id: RecommendationId
    items: Annotated[list[SimilarItem], Field(description="Most similar first")]
