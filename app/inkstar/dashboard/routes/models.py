"""Pages that inspect the model: text analysis, the lexicon and the stored models."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from inkstar.api.dependencies import RuntimeDependency
from inkstar.dashboard.rendering import render_template
from inkstar.dashboard.routes.overview import get_rebuild_status
from inkstar.data.records import Label, Record, Text, Title
from inkstar.schemas.models import LexiconParams
from inkstar.service.criteria import list_criteria
from inkstar.service.models import get_lexicon, list_models
from inkstar.service.sentiment import analyze_texts
from inkstar.text.search import fold_text

router = APIRouter()
LEXICON_PAGE_SIZE = 25
LEXICON_POLARITIES: tuple[Label, ...] = ("positive", "negative")


class AnalysisRequest(Record):
    text: Text


@router.get("/ui/models")
def render_models(request: Request, runtime: RuntimeDependency) -> Response:
    return render_template(request, "models", rebuild_status=get_rebuild_status(runtime), listing=list_models(runtime))


@router.get("/ui/try")
def render_analysis_form(request: Request) -> Response:
    return render_template(request, "analysis")


@router.post("/ui/try")
def render_prediction(request: Request, runtime: RuntimeDependency, body: AnalysisRequest) -> Response:
    [sentiment] = analyze_texts(runtime, [body.text], evidence=True, criteria=True, opinions=True)
    return render_template(request, "partials/prediction", text=body.text, sentiment=sentiment)


@router.get("/ui/lexicon")
def render_lexicon(
    request: Request, runtime: RuntimeDependency, q: Title = "", page: Annotated[int, Query(ge=0, le=1000)] = 0
) -> Response:
    offset = page * LEXICON_PAGE_SIZE
    params = LexiconParams(contains=fold_text(q).strip(), n=LEXICON_PAGE_SIZE, offset=offset)
    lexicons = {
        polarity: get_lexicon(runtime, params.model_copy(update={"polarity": polarity}))
        for polarity in LEXICON_POLARITIES
    }
    has_more = any(lexicon["total"] > offset + LEXICON_PAGE_SIZE for lexicon in lexicons.values())
    criteria = list_criteria(runtime)["criteria"]
    return render_template(request, "lexicon", q=q, page=page, lexicons=lexicons, has_more=has_more, criteria=criteria)
