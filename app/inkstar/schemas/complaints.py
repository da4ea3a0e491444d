"""The complaints report."""

from datetime import datetime
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from inkstar import limits
from inkstar.data.records import Name
from inkstar.schemas.common import ModelVersion, Names, QueryParams, RequestTime

ComplaintGrouping = Literal["item", "criterion", "tag"]


class ComplaintReportParams(QueryParams):
    since: RequestTime | None = Field(None, description="The start of the period. By default, 7 days before `until`")
    until: RequestTime | None = Field(
        None, description="The exclusive end of the period. By default, the end of the newest review's day"
    )
    category: Names = Field(default_factory=list, description="Only reviews of items that have all of these categories")
    item_id: Name | None = Field(None, description="Only this item's reviews")
    group_by: ComplaintGrouping = Field("tag", description="What to count the complaints by")
    limit: int = Field(20, ge=1, le=limits.MAX_COMPLAINT_GROUPS, description="The maximum number of groups")


class ComplaintGroup(TypedDict):
    """The complaints about one item, criterion or tag."""

    id: Annotated[str, Field(description="The item's id, the criterion's name or the tag's id")]
    text: Annotated[str, Field(description="The item's title or id, the criterion's name or the tag's text")]
    complaint_count: Annotated[int, Field(description="Number of reviews with this complaint in the period")]
    previous_complaint_count: Annotated[int, Field(description="The same number for the previous period")]
    rise_score: Annotated[float, Field(description="A z-score of the change, adjusted for the number of reviews")]
    is_rising: Annotated[bool, Field(description="Whether the rise is unlikely to be chance")]
    filter: Annotated[
        dict[str, str],
        Field(description="With the report's period, category and item, `GET /reviews` parameters for these reviews"),
    ]


class ComplaintReportResponse(TypedDict):
    """The complaints of a period, compared with the equally long period before it."""

    since: Annotated[datetime, Field(description="The start of the period, and the exclusive end of the previous one")]
    until: Annotated[datetime, Field(description="The exclusive end of the period")]
    previous_since: Annotated[datetime, Field(description="The start of the previous period")]
    group_by: Annotated[ComplaintGrouping, Field(description="What the complaints are counted by")]
    model_version: ModelVersion
    pending_changes: Annotated[int, Field(description="Number of review changes that are not counted yet; usually 0")]
    review_count: Annotated[int, Field(description="Number of visible reviews in the period")]
    previous_review_count: Annotated[int, Field(description="Number of visible reviews in the previous period")]
    groups: Annotated[list[ComplaintGroup], Field(description="Highest `rise_score` first")]
