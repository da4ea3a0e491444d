"""User routes."""

from typing import Annotated

from fastapi import APIRouter, Query

from inkstar import limits
from inkstar.api.dependencies import PathId, RuntimeDependency
from inkstar.schemas.users import SimilarUsersResponse, UserProfileResponse
from inkstar.service import users

router = APIRouter(tags=["users"])


@router.get("/users/{user_id}")
def get_user_profile(runtime: RuntimeDependency, user_id: PathId) -> UserProfileResponse:
    """Return statistics of the user's visible reviews."""
    return users.get_user_profile(runtime, user_id)


@router.get("/users/{user_id}/similar")
def list_similar_users(
    runtime: RuntimeDependency,
    user_id: PathId,
    n: Annotated[int, Query(ge=1, le=limits.MAX_LIST_ITEMS, description="Maximum number of users")] = 10,
) -> SimilarUsersResponse:
    """Return the user's nearest neighbours, most similar first."""
    return users.find_similar_users(runtime, user_id, n)


@router.delete("/users/{user_id}", status_code=204)
def erase_user(runtime: RuntimeDependency, user_id: PathId) -> None:
    """Erase the user and their records. The next rebuild deletes every model that was trained on them."""
    users.erase_user(runtime, user_id)
