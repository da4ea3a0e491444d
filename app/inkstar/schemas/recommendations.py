"""Requests and responses of the recommendation routes."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import ConfigDict, Field

from inkstar.data.records import Id, Name, Record
from inkstar.recommend.base import ContributionKind, Method
from inkstar.schemas.common import (
    ItemId,
    ItemIds,
    ItemTitle,
    ModelVersion,
    Names,
    RankedListParams,
    RecommendationId,
    add_example,
)

ExcludeSeen = Literal["consumed", "all", "none"]
RankingName = Literal["top_rated", "trending", "newest"]


class UserListParams(RankedListParams):
    exclude_seen: ExcludeSeen = Field(
        "consumed",
        description="Which of the user's items to exclude: `consumed` (reviewed, purchased or disliked), "
        "`all` (any review or event) or `none` (for a buy-again list)",
    )


class RankingParams(UserListParams):
    user_id: Name | None = Field(None, description="The user to whom `exclude_seen` and `predicted_stars` refer")


class RecommendationParams(UserListParams):
    method: Method = Field("auto", description="`user` and `item` are user-based and item-based nearest neighbours")
    prefer: Names = Field(default_factory=list, description="Boost items that are rated highly on these criteria")
    diversity: float = Field(0, ge=0, le=1, description="How strongly near-duplicates of higher items are penalized")
    explain: bool = Field(False, description="Add `because` to each item")


class RecommendationRequest(RecommendationParams, Record):
    """A known user, a visitor's likes and dislikes, or both. Unknown item ids are ignored."""

    user_id: Id | None = Field(None, description="The user whose history is used")
    liked: ItemIds = Field(default_factory=list, description="Ids of items that the visitor likes")
    disliked: ItemIds = Field(default_factory=list, description="Ids of items that the visitor dislikes")
    candidates: ItemIds | None = Field(None, description="Rank only these items")

    model_config = ConfigDict(json_schema_extra={"examples": [{"liked": ["m7"], "disliked": ["m2"], "n": 5}]})


class ScoreContribution(TypedDict):
    """One additive term of an item's score."""

    kind: Annotated[ContributionKind, Field(description="The origin of the term")]
    weight: Annotated[float, Field(description="The amount added to the score")]
    review_id: NotRequired[Annotated[str | None, Field(description="The user's review of `item_id`, if any")]]
    item_id: NotRequired[Annotated[str, Field(description="The item in the history that contributed the term")]]
    title: NotRequired[Annotated[str | None, Field(description="The title of `item_id`")]]
    stars: NotRequired[Annotated[float | None, Field(description="The user's rating of `item_id`, if any")]]
    event_type: NotRequired[Annotated[str, Field(description="The type of the user's strongest event on `item_id`")]]
    users: NotRequired[Annotated[int, Field(description="Number of similar users that contributed the term")]]


class RecommendedItem(TypedDict):
    """One entry of a list."""

    item_id: ItemId
    title: ItemTitle
    score: Annotated[float, Field(description="The sort key; comparable only within one list")]
    predicted_stars: Annotated[float, Field(description="Predicted rating, on RATING_SCALE")]
    source: Annotated[
        Literal["personal", "popular"], Field(description="Whether the user's history or a prior decided the rank")
    ]
    because: NotRequired[
        Annotated[list[ScoreContribution], Field(description="With `explain`: terms that sum to `score`")]
    ]


class ItemRankingFields(TypedDict):
    user_id: Annotated[str | None, Field(description="The user's id; null if the request had none")]
    model_version: ModelVersion
    recommendation_id: RecommendationId
    items: Annotated[list[RecommendedItem], Field(description="Best first")]


@add_example(
    user_id="u1",
    method="auto",
    model_version=3,
    recommendation_id="YXV0byAzIAo",
    items=[{"item_id": "m7", "title": "霸王别姬", "score": 0.81, "predicted_stars": 4.4, "source": "personal"}],
)
class RecommendationResponse(ItemRankingFields):
    """A ranked list of items."""

    method: Annotated[Method, Field(description="The method that ranked the items")]


class RankingResponse(ItemRankingFields):
    """A non-personalized list, in the shape of a recommendation list."""

    method: Annotated[RankingName, Field(description="The name of the ranking")]
