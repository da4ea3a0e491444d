from typing import Annotated

from fastapi import APIRouter, Query, Response

from inkstar.api.dependencies import PathId, RuntimeDependency
from inkstar.data.records import CriterionRequest
from inkstar.schemas.models import (
    CriterionDeclarationResponse,
    CriterionListResponse,
    LexiconParams,
    LexiconResponse,
    ModelListResponse,
    ModelPinRequest,
    ModelResponse,
)
from inkstar.service import criteria, models

router = APIRouter(tags=["model"])


@router.get("/model")
def get_model(runtime: RuntimeDependency) -> ModelResponse:
    """Describe the serving model."""
    return models.get_model(runtime)


@router.get("/models")
def list_models(runtime: RuntimeDependency) -> ModelListResponse:
    """List the stored models with their metrics."""
    return models.list_models(runtime)


@router.put("/models/active")
def pin_model(runtime: RuntimeDependency, body: ModelPinRequest) -> ModelListResponse:
    """Serve a stored model on every replica. Rebuilds continue but are not served. Erasing a user ends the pin."""
    return models.pin_model(runtime, body.version)


@router.delete("/models/active", status_code=204)
def unpin_model(runtime: RuntimeDependency) -> None:
    """Serve the newest model again."""
    models.unpin_model(runtime)


@router.get("/lexicon")
def get_lexicon(runtime: RuntimeDependency, params: Annotated[LexiconParams, Query()]) -> LexiconResponse:
    """List the phrases that the sentiment model learned, by descending absolute weight."""
    return models.get_lexicon(runtime, params)


@router.get("/criteria")
def list_criteria(runtime: RuntimeDependency) -> CriterionListResponse:
    """List the criteria that were declared, or learned from reviews that rate them."""
    return criteria.list_criteria(runtime)


@router.put(
    "/criteria/{name}", responses={201: {"model": CriterionDeclarationResponse, "description": "The criterion is new"}}
)
def put_criterion(
    runtime: RuntimeDependency, name: PathId, body: CriterionRequest, response: Response
) -> CriterionDeclarationResponse:
    """Declare a criterion by a few keywords. It applies immediately, and the next rebuild expands the keywords."""
    response.status_code = 201 if criteria.put_criterion(runtime, name, body.words) else 200
    return {"name": name, "words": body.words}


@router.delete("/criteria/{name}", status_code=204)
def delete_criterion(runtime: RuntimeDependency, name: PathId) -> None:
    """Delete a criterion that was declared through the API."""
    criteria.delete_criterion(runtime, name)
