"""List, declare and delete criteria."""

from inkstar.errors import NotFoundError
from inkstar.runtime.context import Runtime
from inkstar.schemas.models import CriterionListResponse, CriterionResponse
from inkstar.store.criteria import declare_criterion
from inkstar.store.state import begin_write


def list_criteria(runtime: Runtime) -> CriterionListResponse:
    cache = runtime.get_current_cache()
    criteria: list[CriterionResponse] = [
        {
            "name": criterion.name,
            "declared": cache.declared_keywords.get(criterion.name, []),
            "words": criterion.words,
            "rated_reviews": criterion.rated_reviews,
            "categories": criterion.categories,
        }
        for criterion in cache.models.criteria.describe_criteria()
    ]
    return {"model_version": cache.snapshot.metadata.version, "criteria": criteria}


def put_criterion(runtime: Runtime, name: str, words: list[str]) -> bool:
    """Return whether the declaration is new."""
    with begin_write(runtime.database) as transaction:
        return declare_criterion(transaction, name, words) is None


def delete_criterion(runtime: Runtime, name: str) -> None:
    with begin_write(runtime.database) as transaction:
        if declare_criterion(transaction, name, None) is None:
            raise NotFoundError(f"no criterion named {name!r} was declared through the API")
