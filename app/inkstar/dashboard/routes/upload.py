"""The upload page. Its script sends the file to `POST /imports`, and posts the response here to be rendered."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from inkstar.api.dependencies import RuntimeDependency
from inkstar.dashboard.rendering import render_template
from inkstar.data.records import Record
from inkstar.files.column_mapping import COLUMN_ALIASES, MAP_FIELDS, MODERATION_FIELDS, REQUIRED_FIELDS
from inkstar.files.options import RecordKind, parse_pairs
from inkstar.schemas.common import Problem
from inkstar.schemas.files import ImportListParams, ImportProblem, ImportResponse
from inkstar.service.import_history import list_imports

router = APIRouter()
HISTORY_PAGE_SIZE = 10


class ImportOutcome(Record):
    """The response or the problem of `POST /imports`, and the options of that request that the preview displays."""

    response: ImportResponse | None = None
    problem: ImportProblem | Problem | None = None
    column: list[str] = Field([])
    set: list[str] = Field([])
    skip_bad: bool = False


def _list_fields(kind: RecordKind) -> list[str]:
    fields = [field for field in COLUMN_ALIASES[kind] if field not in MAP_FIELDS]
    return [*fields, *MODERATION_FIELDS] if kind == "reviews" else fields


@router.get("/ui/upload")
def render_upload(
    request: Request, runtime: RuntimeDependency, params: Annotated[ImportListParams, Query()]
) -> Response:
    history = list_imports(runtime, ImportListParams(limit=HISTORY_PAGE_SIZE, cursor=params.cursor))
    return render_template(request, "upload", kinds=get_args(RecordKind), history=history, cursor=params.cursor)


@router.post("/ui/upload")
def render_import_outcome(request: Request, outcome: ImportOutcome) -> Response:
    response = outcome.response
    if response and not response.dry_run:
        return render_template(request, "partials/import_result", response=response)
    return render_template(
        request,
        "partials/import_preview",
        response=response,
        problem=outcome.problem,
        skip_bad=outcome.skip_bad,
        selected_columns=parse_pairs(outcome.column, "column"),
        constants=parse_pairs(outcome.set, "set"),
        fields_by_kind={kind: _list_fields(kind) for kind in COLUMN_ALIASES},
        required_fields_by_kind=REQUIRED_FIELDS,
    )
