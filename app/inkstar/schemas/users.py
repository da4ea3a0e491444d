"""Responses of the user routes."""

from typing import Annotated, TypedDict

from pydantic import Field

from inkstar.schemas.common import CriterionStats, ItemId, ItemTitle, ModelVersion, PolarityCounts, UserId, add_example

MeanRating = Annotated[float | None, Field(description="Mean rating on RATING_SCALE; null if no review has one")]


class RatedItem(TypedDict):
    """An item that the user reviewed."""

    item_id: ItemId
    title: ItemTitle
    stars: Annotated[float, Field(description="Rating of the user's newest review of the item, on RATING_SCALE")]


class CategoryStats(TypedDict):
    """Statistics of the user's reviews in one category."""

    reviews: Annotated[int, Field(description="Number of reviews")]
    stars: MeanRating


class UserProfileResponse(TypedDict):
    """Statistics of a user's visible reviews."""

    user_id: UserId
    hidden: Annotated[bool, Field(description="Whether moderation has hidden the user")]
    model_version: ModelVersion
    reviews: Annotated[int, Field(description="Number of visible reviews")]
    stars: MeanRating
    polarities: Annotated[PolarityCounts, Field(description="Number of reviews by polarity")]
    liked: Annotated[list[RatedItem], Field(description="Up to 10 items rated above the midpoint, highest first")]
    disliked: Annotated[list[RatedItem], Field(description="Up to 10 items rated below the midpoint, lowest first")]
    categories: Annotated[dict[str, CategoryStats], Field(description="Up to 20 categories, most reviewed first")]
    criteria: Annotated[
        dict[str, CriterionStats], Field(description="Criteria that the user rates or mentions, most frequent first")
    ]


class SimilarUser(TypedDict):
    """A nearest neighbour of a user."""

    user_id: UserId
    score: Annotated[float, Field(description="Similarity of the two users' histories")]


@add_example(user_id="u1", model_version=3, users=[{"user_id": "u8", "score": 0.37}])
class SimilarUsersResponse(TypedDict):
    """A user's nearest neighbours."""

    user_id: UserId
    model_version: ModelVersion
    users: Annotated[list[SimilarUser], Field(description="Most similar first")]
