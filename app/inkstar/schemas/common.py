"""Types that the schemas of several resources share."""

import re
from collections.abc import Callable
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, with_config

from inkstar import limits
from inkstar.data.recommendation_ids import Variant
from inkstar.data.records import Id, Name, Time
from inkstar.files.dates import parse_numeric_time

NUMBER_PATTERN = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*)?")


def _parse_number_as_time(value: object) -> object:
    """Parse a number as file imports do. Pydantic would interpret 2024 and 20240315 as Unix seconds."""
    if not isinstance(value, str | int | float) or not NUMBER_PATTERN.fullmatch(str(value)):
        return value
    try:
        return parse_numeric_time(float(value) if "." in str(value) else int(value))
    except ValueError, OverflowError:
        raise ValueError("this number is not a date: use 2024-03-15, 2024-03-15T08:07:00Z or Unix seconds") from None


RequestTime = Annotated[Time, BeforeValidator(_parse_number_as_time)]
ItemIds = Annotated[list[Id], Field(max_length=limits.MAX_LIST_ITEMS)]
Names = Annotated[list[Name], Field(max_length=limits.MAX_ITEM_CATEGORIES)]

# Response fields that have the same meaning in every schema.
ItemId = Annotated[str, Field(description="The item's id")]
ItemTitle = Annotated[str | None, Field(description="The item's title, if it has one")]
UserId = Annotated[str, Field(description="The user's id")]
RecommendationId = Annotated[str, Field(description="Send it with the events that this list leads to")]
ModelVersion = Annotated[int, Field(description="Version of the model that was used; 0 before the first rebuild")]


class QueryParams(BaseModel):
    """Base class of query models. The API rejects unknown parameters earlier; the dashboard's pages ignore them."""


class ItemFilterParams(QueryParams):
    """The parameters that restrict every kind of item list."""

    category: Names = Field(default_factory=list, description="Only items that have all of these categories")
    filter: list[Annotated[str, Field(max_length=limits.MAX_FILTER_CHARACTERS)]] = Field(
        default_factory=list,
        max_length=limits.MAX_FILTERS,
        description="Conditions on attributes, `category` or `published_at`, which must all hold: `price<100`, "
        "`in_stock=true`, `region=华东|华南` (any of), `category!=水果`",
    )


class RankedListParams(ItemFilterParams):
    """The parameters that recommendations, similar items and rankings share."""

    n: int = Field(10, ge=1, le=limits.MAX_LIST_ITEMS, description="Number of items")
    offset: int = Field(0, ge=0, le=limits.MAX_LIST_OFFSET, description="Number of leading items to skip")
    exclude: ItemIds = Field(default_factory=list, description="Ids of items to exclude")
    variant: Variant | None = Field(None, description="The caller's label of an A/B test arm, for click reports")


def add_example[Schema: type](**value: Any) -> Callable[[Schema], Schema]:
    """Return a decorator that adds `value` as the OpenAPI example of a TypedDict."""
    return with_config(ConfigDict(json_schema_extra={"examples": [value]}))


class PolarityCounts(TypedDict):
    """The number of reviews with each polarity."""

    positive: Annotated[int, Field(description="Number of positive reviews")]
    negative: Annotated[int, Field(description="Number of negative reviews")]
    neutral: Annotated[int, Field(description="Number of neutral reviews")]
    unknown: Annotated[int, Field(description="Number of reviews that have no prediction")]


class CriterionCounts(TypedDict):
    """Numbers of the reviews that rate or mention one criterion."""

    reviews: Annotated[int, Field(description="Number of reviews that rate or mention the criterion")]
    rated: Annotated[int, Field(description="Number of reviews with an explicit rating of the criterion")]
    mentioned: Annotated[int, Field(description="Number of reviews whose text mentions the criterion")]
    positive: Annotated[int, Field(description="Number of reviews that praise it, or rate it above the middle")]
    negative: Annotated[int, Field(description="Number of reviews that criticize it, or rate it below the middle")]


class CriterionStats(CriterionCounts):
    """Statistics of the reviews that rate or mention one criterion."""

    stars: Annotated[float, Field(description="Mean of the explicit and inferred ratings, on CRITERIA_SCALE")]


@add_example(created=2, replaced=0, unchanged=1, ids=["r1", "r2", "r3"])
class BatchResponse(TypedDict):
    """The outcome of a batch write."""

    created: Annotated[int, Field(description="Number of new records")]
    replaced: Annotated[int, Field(description="Number of stored records that changed")]
    unchanged: Annotated[int, Field(description="Number of records that were already stored as sent")]
    ids: NotRequired[Annotated[list[str], Field(description="The id of each record, in request order; not for items")]]


class FieldProblem(TypedDict):
    """A validation error in one field."""

    field: Annotated[str, Field(description="Path of the field or name of the parameter, such as `[3].rating`")]
    message: Annotated[str, Field(description="Why the value is invalid")]


@add_example(
    type="about:blank",
    title="Unprocessable Entity",
    status=422,
    detail="[3].rating: 9 is outside RATING_SCALE, 1-5",
    errors=[{"field": "[3].rating", "message": "9 is outside RATING_SCALE, 1-5"}],
)
class Problem(TypedDict):
    """An RFC 9457 problem document."""

    type: Annotated[str, Field(description="Always `about:blank`")]
    title: Annotated[str, Field(description="Reason phrase of the HTTP status")]
    status: Annotated[int, Field(description="HTTP status code")]
    detail: Annotated[str, Field(description="The cause of the error")]
    errors: NotRequired[Annotated[list[FieldProblem], Field(description="The invalid fields, if any")]]
