"""Routes of reviews, labels and moderation."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import SkipValidation

from inkstar import limits
from inkstar.api.authentication import is_admin_request
from inkstar.api.dependencies import PathId, RuntimeDependency, build_json_response
from inkstar.errors import NotFoundError
from inkstar.schemas.common import BatchResponse
from inkstar.schemas.reviews import (
    LabelRequest,
    ModerationRequest,
    ModerationResponse,
    ReviewListParams,
    ReviewListResponse,
    ReviewRequest,
    ReviewResponse,
)
from inkstar.schemas.sentiment import SentimentResponse
from inkstar.service import moderation, review_listing, reviews

router = APIRouter(tags=["reviews"])


@router.post(
    "/reviews",
    status_code=201,
    response_model=ReviewResponse,
    responses={200: {"model": ReviewResponse, "description": "A review with this id was already stored"}},
)
async def create_review(request: Request, review: ReviewRequest) -> Response:
    """Store one review. It is durable once the response is sent."""
    content, is_new = await request.app.state.review_write_batcher.submit(review)
    return build_json_response(content, 201 if is_new else 200)


@router.post("/reviews/batch")
def create_reviews(
    runtime: RuntimeDependency,
    batch: Annotated[list[SkipValidation[ReviewRequest]], Body(max_length=limits.MAX_BATCH_ENTRIES)],
) -> BatchResponse:
    """Store all of the reviews or none. Of reviews with equal ids, the last wins."""
    return reviews.create_reviews(runtime, batch)


@router.get("/reviews", response_model=ReviewListResponse)
def list_reviews(runtime: RuntimeDependency, params: Annotated[ReviewListParams, Query()]) -> Response:
    """List reviews, newest first."""
    return build_json_response(review_listing.list_reviews(runtime, params))


@router.get("/reviews/{review_id}", response_model=ReviewResponse)
async def get_review(request: Request, review_id: PathId) -> Response:
    """Return one review as `POST /reviews` does. `GET /reviews/{review_id}/sentiment` also has its opinions."""
    review = await _read_review(request, review_id)
    sentiment = {name: value for name, value in review["sentiment"].items() if name != "opinions"}
    return build_json_response({**review, "sentiment": sentiment})


@router.delete("/reviews/{review_id}", status_code=204)
def delete_review(runtime: RuntimeDependency, review_id: PathId) -> None:
    """Delete one review. An import does not restore it."""
    reviews.delete_review(runtime, review_id)


@router.get("/reviews/{review_id}/sentiment", response_model=SentimentResponse)
async def get_review_sentiment(request: Request, review_id: PathId) -> Response:
    """Return the review's polarity, virtual rating, evidence and rating per criterion, even before any rebuild.

    With the read key, a hidden review is not found.
    """
    review = await _read_review(request, review_id)
    return build_json_response(review["sentiment"])


@router.put("/reviews/{review_id}/label")
def set_review_label(runtime: RuntimeDependency, review_id: PathId, body: LabelRequest) -> SentimentResponse:
    """Correct the polarity. The label applies immediately, and trains the next model."""
    return moderation.set_review_label(runtime, review_id, body.polarity)


@router.delete("/reviews/{review_id}/label", status_code=204)
def delete_review_label(runtime: RuntimeDependency, review_id: PathId) -> None:
    """Remove a correction, so that the model's prediction applies."""
    moderation.set_review_label(runtime, review_id, None)


@router.post("/moderation")
def apply_moderation(runtime: RuntimeDependency, body: ModerationRequest) -> ModerationResponse:
    """Exclude reviews or users from quotes, histories and the next model, or include them again."""
    return moderation.apply_moderation(runtime, body)


async def _read_review(request: Request, review_id: str) -> ReviewResponse:
    review: ReviewResponse | None = await request.app.state.review_read_batcher.submit(review_id)
    if review is None or (review["hidden"] and not is_admin_request(request.scope)):
        raise NotFoundError.from_id("review", review_id)
    return review
