"""The summary of an item's reviews."""

from typing import Annotated, TypedDict

from pydantic import Field

from inkstar.schemas.common import CriterionCounts, ItemId, ItemTitle, ModelVersion, PolarityCounts
from inkstar.schemas.sentiment import BinaryPolarityName, TextSpan


class Quote(TextSpan):
    """A whole clause of a review."""

    review_id: Annotated[str, Field(description="The id of the quoted review")]
    text: Annotated[str, Field(description="The clause, as sent")]


class Tag(TypedDict):
    """An opinion that several reviews share, in any wording."""

    id: Annotated[str, Field(description="`GET /reviews?item_id=…&tag=ID` lists the reviews")]
    text: Annotated[str, Field(description="A short label, such as 物流快")]
    polarity: Annotated[BinaryPolarityName, Field(description="Whether the tag is praise or a complaint")]
    review_count: Annotated[int, Field(description="Number of the item's reviews that have the tag")]


class CriterionSummary(CriterionCounts):
    """What an item's reviews say about one criterion."""

    stars: Annotated[float | None, Field(description="Mean rating on CRITERIA_SCALE; null for a single mention")]
    praise: Annotated[list[Quote], Field(description="Positive quotes about the criterion")]
    complaints: Annotated[list[Quote], Field(description="Negative quotes about the criterion")]


class ItemSummaryResponse(TypedDict):
    """The summary of an item's visible reviews."""

    item_id: ItemId
    title: ItemTitle
    model_version: ModelVersion
    reviews: Annotated[int, Field(description="Number of visible reviews")]
    stars: Annotated[float | None, Field(description="Mean of the explicit or virtual ratings, as RATINGS selects")]
    real_stars: Annotated[float | None, Field(description="Mean of the explicit ratings")]
    virtual_stars: Annotated[float | None, Field(description="Mean of the ratings that were predicted from the texts")]
    polarities: Annotated[PolarityCounts, Field(description="Number of reviews by polarity")]
    tags: Annotated[list[Tag], Field(description="The most frequent tags of both polarities, most frequent first")]
    praise: Annotated[list[Quote], Field(description="Quotes for the most frequent positive opinions")]
    complaints: Annotated[list[Quote], Field(description="Quotes for the most frequent negative opinions")]
    criteria: Annotated[dict[str, CriterionSummary], Field(description="By criterion name, most frequent first")]
