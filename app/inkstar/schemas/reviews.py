"""Requests and responses of reviews and moderation."""

from datetime import datetime
from typing import Annotated, Self, TypedDict

from pydantic import ConfigDict, Field, model_validator

from inkstar import limits
from inkstar.data.records import Id, Label, Name, Record, Review, Title
from inkstar.schemas.common import ItemId, Names, QueryParams, RequestTime, UserId, add_example
from inkstar.schemas.sentiment import BinaryPolarityName, PolarityName, SentimentResponse

IdList = Annotated[list[Id], Field(max_length=limits.MAX_BATCH_ENTRIES, fail_fast=True)]


class ReviewRequest(Review):
    """One user's review of one item."""

    created_at: RequestTime | None = Field(None, description=Review.model_fields["created_at"].description)


class ReviewResponse(TypedDict):
    """A stored review with its sentiment."""

    id: Annotated[str, Field(description="The id that was sent, or a generated one")]
    user_id: UserId
    item_id: ItemId
    title: Annotated[str | None, Field(description="The headline")]
    text: Annotated[str | None, Field(description="The main text")]
    pros: Annotated[str | None, Field(description="The advantages that the user listed")]
    cons: Annotated[str | None, Field(description="The disadvantages that the user listed")]
    rating: Annotated[float | None, Field(description="The user's own rating, on RATING_SCALE")]
    criteria: Annotated[
        dict[str, float] | None, Field(description="The user's own rating per criterion, on CRITERIA_SCALE")
    ]
    created_at: Annotated[datetime, Field(description="The time of the review, in UTC")]
    reply_to: Annotated[str | None, Field(description="The id of the user or review that this replies to")]
    label: Annotated[Label | None, Field(description="The polarity that an operator set")]
    hidden: Annotated[bool, Field(description="Whether the review or its user is hidden")]
    sentiment: Annotated[SentimentResponse, Field(description="The current model's analysis")]


class ReviewFilter(QueryParams):
    user_id: Name | None = Field(None, description="Only this user's reviews")
    item_id: Name | None = Field(None, description="Only this item's reviews")
    category: Names = Field([], description="Only reviews of items that have all of these categories")
    polarity: PolarityName | None = Field(None, description="Only reviews with this polarity")
    since: RequestTime | None = Field(None, description="Created at or after this time")
    until: RequestTime | None = Field(None, description="Created before this time")
    contains: Title | None = Field(
        None,
        description="A phrase in the title, text, pros or cons. "
        "Case, accents, character width and Traditional or Simplified script are ignored",
    )
    hidden: bool | None = Field(
        None, description="Only hidden reviews, those of hidden users included, or only visible ones. By default, both"
    )
    tag: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = Field(
        None, description="Only visible reviews that have the tag with this id"
    )
    criterion: Name | None = Field(None, description="Only visible reviews that rate or mention this criterion")
    criterion_polarity: BinaryPolarityName | None = Field(
        None, description="Only visible reviews that are positive or negative about `criterion`, or about any criterion"
    )


class ReviewListParams(ReviewFilter):
    limit: int = Field(50, ge=1, le=limits.MAX_LIST_ITEMS, description="The maximum number of reviews in the page")
    cursor: Annotated[str, Field(pattern=r"^-?[0-9]{1,18}_[0-9]{1,18}$")] | None = Field(
        None, description="The `next_cursor` of the previous page"
    )


class ReviewListResponse(TypedDict):
    """A page of reviews. It may be short, or empty, and still have a `next_cursor`."""

    reviews: Annotated[list[ReviewResponse], Field(description="Newest first")]
    next_cursor: Annotated[str | None, Field(description="The `cursor` of the next page; null after the last")]


class LabelRequest(Record):
    """An operator's correction of a review's polarity."""

    polarity: Label = Field(description="The correct polarity")

    model_config = ConfigDict(json_schema_extra={"examples": [{"polarity": "negative"}]})


class ModerationRequest(Record):
    """The reviews and users to hide or show."""

    review_ids: IdList = Field([], description="Individual reviews")
    user_ids: IdList = Field([], description="All reviews and events of these users, future ones included")
    hidden: bool = Field(True, strict=True, description="False shows them again")

    model_config = ConfigDict(json_schema_extra={"examples": [{"review_ids": ["r1"], "hidden": True}]})

    @model_validator(mode="after")
    def _require_ids(self) -> Self:
        if not self.review_ids and not self.user_ids:
            raise ValueError("name at least one of review_ids and user_ids")
        return self


@add_example(reviews=1, users=0, hidden=True)
class ModerationResponse(TypedDict):
    """The outcome of a moderation request."""

    reviews: Annotated[int, Field(description="Number of the named reviews that changed")]
    users: Annotated[int, Field(description="Number of the named users that changed")]
    hidden: Annotated[bool, Field(description="Whether they are now hidden")]
