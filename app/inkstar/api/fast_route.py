"""Parameter parsing for the recommendation route, without the overhead of FastAPI's dependency resolution."""

from collections.abc import Callable, Coroutine
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError

from inkstar.api.dependencies import PathId
from inkstar.errors import FieldError, InvalidInputError

PATH_PARAMS_ADAPTER = TypeAdapter(dict[str, PathId])
QUERY_CACHE_SIZE = 128


class FastRoute(APIRoute):
    """A route whose endpoint takes only the request and the ids in its path, and returns a `Response`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle_request(request: Request) -> Response:
            path_params = _validate_params(PATH_PARAMS_ADAPTER, request.path_params)
            response: Response = await self.endpoint(request, **path_params)
            return response

        return handle_request


class QueryParser[Model: BaseModel]:
    """Parses a query string into `model`. The route declares the parameters by passing `openapi_extra`."""

    def __init__(self, model: type[Model]) -> None:
        self._adapter = TypeAdapter(model)
        field_schemas = model.model_json_schema()["properties"]
        self._list_names = {name for name, schema in field_schemas.items() if schema.get("type") == "array"}
        # A site sends few distinct query strings. Callers share the cached models, and must not modify them.
        self.parse_query = lru_cache(QUERY_CACHE_SIZE)(self._parse_query)
        self.openapi_extra = {
            "parameters": [
                {"name": name, "in": "query", "description": schema["description"], "schema": schema}
                for name, schema in field_schemas.items()
            ]
        }

    def _parse_query(self, query_string: bytes) -> Model:
        raw_params = parse_qs(query_string.decode("latin-1"), keep_blank_values=True)
        fields = {name: values if name in self._list_names else values[-1] for name, values in raw_params.items()}
        return _validate_params(self._adapter, fields)


def _validate_params[Value](adapter: TypeAdapter[Value], raw_params: object) -> Value:
    try:
        return adapter.validate_python(raw_params)
    except ValidationError as error:
        field_errors = [FieldError.from_location(entry["loc"] or ["query"], entry["msg"]) for entry in error.errors()]
        raise InvalidInputError.from_field_errors(field_errors) from None
