"""The review list with its filters, and the page of one review."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from inkstar.api.dependencies import PathId, RuntimeDependency
from inkstar.dashboard.formatting import build_url
from inkstar.dashboard.forms import CatalogueForm, FilterError
from inkstar.dashboard.rendering import create_redirect, render_template
from inkstar.runtime.context import Runtime
from inkstar.schemas.reviews import ReviewFilter, ReviewListParams
from inkstar.service.details import get_review_details
from inkstar.service.review_listing import count_matching_reviews, list_reviews
from inkstar.service.reviews import get_review
from inkstar.service.search import find_user_id
from inkstar.service.tags import find_tag_text

router = APIRouter()
MAX_PREVIOUS_CURSORS = 50


class ReviewForm(ReviewListParams, CatalogueForm):
    limit: int = Field(20, ge=1, le=100)
    previous: list[str] = Field([], max_length=MAX_PREVIOUS_CURSORS)  # the cursors of the pages before this one
    download: Literal["csv", "xlsx"] | None = None

    def resolve_filters(self, runtime: Runtime) -> tuple[dict[str, Any], list[FilterError]]:
        filters, errors = super().resolve_filters(runtime)
        if self.contains:
            filters["contains"] = self.contains.strip() or None
        if self.user_id:
            filters["user_id"] = find_user_id(runtime, self.user_id)
            if not filters["user_id"]:
                errors.append(FilterError("unknown_user", self.user_id.strip()))
        return filters, errors


@router.get("/ui/reviews")
def render_reviews(request: Request, runtime: RuntimeDependency, form: Annotated[ReviewForm, Query()]) -> Response:
    resolved_filters, errors = form.resolve_filters(runtime)
    params = form.model_copy(update=resolved_filters)
    filters = params.model_dump(mode="json", include=set(ReviewFilter.model_fields), exclude_defaults=True)
    tag_text = form.tag and find_tag_text(runtime, form.tag)
    if errors:
        return render_template(request, "reviews", form=form, filters=filters, tag_text=tag_text, errors=errors)
    if form.download:
        return create_redirect(request, build_url("export", format=form.download, **filters))
    page = list_reviews(runtime, params, evidence=True)
    visited_cursors = [*form.previous, form.cursor] if form.cursor else []
    return render_template(
        request,
        "reviews",
        form=form,
        filters=filters,
        tag_text=tag_text,
        errors=errors,
        reviews=get_review_details(runtime, page["reviews"]),
        match_count=count_matching_reviews(runtime, params),
        next_cursor=page["next_cursor"],
        visited_cursors=visited_cursors[-MAX_PREVIOUS_CURSORS:],
    )


@router.get("/ui/reviews/{review_id}")
def render_review(request: Request, runtime: RuntimeDependency, review_id: PathId) -> Response:
    [detail] = get_review_details(runtime, [get_review(runtime, review_id)])
    return render_template(request, "review", detail=detail)
