"""Item records, validated the same way whether they are posted or imported."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from inkstar import limits
from inkstar.data.records import Id, Name, Record, Time, Title

# Filters refer to these item fields by name, so no attribute can have the same name.
CATEGORY_FIELD = "category"
PUBLISHED_AT_FIELD = "published_at"
OPERATOR_CHARACTERS = re.compile(r"[<>=!]")
# Filters compare numbers as 64-bit floats.
MAX_EXACT_INTEGER = 2**53


def _validate_attribute_name(name: str) -> str:
    if name == CATEGORY_FIELD:
        raise ValueError(f"{name!r} is reserved: use the item's `categories` field")
    if name == PUBLISHED_AT_FIELD:
        raise ValueError(f"{name!r} is reserved: use the item's `published_at` field")
    if OPERATOR_CHARACTERS.search(name) or name != name.strip():
        raise ValueError("an attribute name cannot contain <, >, = or !, or start or end with whitespace")
    return name


def _validate_attribute_value(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    """Report one error for the value, not one per member of the union."""
    if isinstance(value, int) and abs(value) > MAX_EXACT_INTEGER:
        raise ValueError(f"an integer attribute is at most {MAX_EXACT_INTEGER} in magnitude: send it as a string")
    try:
        return handler(value)
    except ValidationError:
        raise ValueError(
            f"an attribute is a finite number, a boolean, a string of at most {limits.MAX_ATTRIBUTE_CHARACTERS} "
            f"characters, or a list of at most {limits.MAX_ATTRIBUTE_STRINGS} such strings"
        ) from None


def _validate_description(description: str) -> str:
    if "\0" in description:
        raise ValueError("the NUL character is not allowed")
    return description


AttributeName = Annotated[Name, AfterValidator(_validate_attribute_name)]
AttributeString = Annotated[str, Field(strict=True, max_length=limits.MAX_ATTRIBUTE_CHARACTERS)]
AttributeValue = Annotated[
    StrictBool
    | Annotated[int, Field(strict=True)]
    | Annotated[float, Field(strict=True, allow_inf_nan=False)]
    | AttributeString
    | Annotated[list[AttributeString], Field(max_length=limits.MAX_ATTRIBUTE_STRINGS, fail_fast=True)],
    WrapValidator(_validate_attribute_value),
]
Description = Annotated[str, Field(max_length=limits.MAX_DESCRIPTION_CHARACTERS), AfterValidator(_validate_description)]
ITEM_EXAMPLE: dict[str, Any] = {
    "title": "霸王别姬",
    "categories": ["电影"],
    "attributes": {"price": 59, "in_stock": True},
}


class ItemFields(Record):
    title: Title | None = Field(None, description="The item's display name")
    categories: Annotated[list[Name], Field(max_length=limits.MAX_ITEM_CATEGORIES, fail_fast=True)] = Field(
        default_factory=list, description="Used by the `category` filter and by item similarity"
    )
    hidden: bool = Field(False, strict=True, description="A hidden item is never recommended")
    description: Description | None = Field(None, description="Used by item similarity, so that it needs no reviews")
    attributes: Annotated[
        dict[AttributeName, AttributeValue | None], Field(max_length=limits.MAX_ITEM_ATTRIBUTES, fail_fast=True)
    ] = Field(default_factory=dict, description="Values that `filter` can test. A null value removes the attribute")
    published_at: Time | None = Field(
        None, description="The sort key of the `newest` ranking. A time without an offset is in TIMEZONE"
    )

    model_config = ConfigDict(json_schema_extra={"examples": [ITEM_EXAMPLE]})


class Item(ItemFields):
    """An entry of the catalogue."""

    id: Id = Field(description="The item's id")

    model_config = ConfigDict(json_schema_extra={"examples": [{"id": "m7", **ITEM_EXAMPLE}]})

    def apply_patch(self, patch: Item) -> Item:
        """Return a copy with the fields and the single attributes that are set in `patch`.

        The copy is not validated, and may have more than MAX_ITEM_ATTRIBUTES attributes.
        """
        fields = {name: getattr(patch, name) for name in patch.model_fields_set}
        attributes = self.attributes | patch.attributes
        fields["attributes"] = {name: value for name, value in attributes.items() if value is not None}
        return self.model_copy(update=fields)


class ItemPatch(Item):
    """The fields to change in one item. An omitted field or attribute keeps its stored value."""

    model_config = ConfigDict(
        json_schema_extra=lambda schema: remove_schema_defaults(schema, {"id": "m7", "attributes": {"price": 49}})
    )


def remove_schema_defaults(schema: dict[str, Any], example: dict[str, Any]) -> None:
    """For a PATCH body: a generated client would send the defaults and overwrite the stored values."""
    for field_schema in schema["properties"].values():
        field_schema.pop("default", None)
    schema["examples"] = [example]
