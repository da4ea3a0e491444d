"""The OpenAPI document, with each route's errors and security, and a Swagger UI page that needs no CDN."""

import json
from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import TypeAdapter

from inkstar import errors
from inkstar.api.authentication import get_access_level
from inkstar.api.problems import EXTRA_HEADERS, MEDIA_TYPE
from inkstar.schemas.common import Problem

SWAGGER_PATH = "/static/swagger"
SCHEMA_PREFIX = "#/components/schemas/"
SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}
REQUIRED_HEADER = {"required": True, "schema": {"type": "string"}}
# Sent by the HTTP parser, before routing.
PARSER_ERROR_RESPONSE = {
    "description": "The URL is malformed or longer than 64 KB. `POST /recommendations` takes long lists.",
    "content": {"text/plain": {"schema": {"type": "string"}}},
}
JsonObject = dict[str, Any]


def install_openapi(app: FastAPI, *, has_key: bool) -> None:
    generate_document = app.openapi

    def get_document() -> JsonObject:
        if not app.openapi_schema:
            app.openapi_schema = _complete_document(generate_document(), has_key=has_key)
        return app.openapi_schema

    app.openapi = get_document  # type: ignore[method-assign]

    # The page's URLs, and the server URL in its copy of the document, are relative, so that it works under a path.
    @app.get("/docs", include_in_schema=False)
    def get_docs_page() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="docs/openapi.json",
            title="Inkstar API",
            swagger_js_url=f".{SWAGGER_PATH}/swagger-ui-bundle.js",
            swagger_css_url=f".{SWAGGER_PATH}/swagger-ui.css",
            swagger_favicon_url=f".{SWAGGER_PATH}/favicon.png",
            swagger_ui_parameters={"validatorUrl": None},
        )

    @app.get("/docs/openapi.json", include_in_schema=False)
    def get_docs_document() -> JSONResponse:
        return JSONResponse(get_document() | {"servers": [{"url": "../"}]})


def _complete_document(document: JsonObject, *, has_key: bool) -> JsonObject:
    problem = TypeAdapter(Problem).json_schema(ref_template=SCHEMA_PREFIX + "{model}")
    schemas = document["components"]["schemas"]
    schemas |= problem.pop("$defs")
    schemas["Problem"] = problem
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    document["components"]["securitySchemes"] = SECURITY_SCHEMES
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _complete_operation(method, path, operation, has_key=has_key)
            for schema in _iter_referenced_schemas(operation.get("requestBody"), schemas):
                _move_defaults_to_descriptions(schema)
    return document


def _complete_operation(method: str, path: str, operation: JsonObject, *, has_key: bool) -> None:
    level = get_access_level(method.upper(), path)
    if has_key and level != "probe":
        operation["security"] = [{name: []} for name in SECURITY_SCHEMES]
    if level == "read":
        operation["description"] = f"{operation.get('description', '')}\n\nThis route accepts the read key.".strip()
    responses = operation["responses"]
    for error in _list_possible_errors(path, operation, requires_key=level != "probe"):
        response = responses.get(str(error.status), {})
        if MEDIA_TYPE in response.get("content", ()):  # the route declares its own problem schema
            continue
        responses[str(error.status)] = {
            "description": error.__doc__,
            "headers": dict.fromkeys(EXTRA_HEADERS.get(error.status, ()), REQUIRED_HEADER),
            "content": {MEDIA_TYPE: {"schema": {"$ref": f"{SCHEMA_PREFIX}Problem"}}},
        }
    if "parameters" in operation:
        responses["400"] = PARSER_ERROR_RESPONSE


def _list_possible_errors(path: str, operation: JsonObject, *, requires_key: bool) -> list[type[errors.InkstarError]]:
    has_body = "requestBody" in operation
    is_possible = {
        errors.UnauthorizedError: requires_key,
        errors.ForbiddenError: requires_key,
        errors.NotFoundError: "{" in path,
        errors.TooLargeError: has_body,
        errors.MediaTypeError: has_body,
        errors.InvalidInputError: True,  # an unknown query parameter
        errors.UnavailableError: True,
    }
    return [error for error in is_possible if is_possible[error]]


def _iter_referenced_schemas(node: object, schemas: JsonObject) -> Iterator[JsonObject]:
    """Yield the component schemas that `node` refers to, directly or indirectly. None of them is recursive."""
    if isinstance(node, list):
        for child in node:
            yield from _iter_referenced_schemas(child, schemas)
    elif isinstance(node, dict):
        if "$ref" in node:
            node = schemas[node["$ref"].removeprefix(SCHEMA_PREFIX)]
            yield node
        yield from _iter_referenced_schemas(list(node.values()), schemas)


def _move_defaults_to_descriptions(schema: JsonObject) -> None:
    """openapi-typescript makes a property required if it has a `default`, even in a request."""
    for field in schema.get("properties", {}).values():
        if (default := field.pop("default", None)) is not None and "description" in field:
            field["description"] += f" (default: `{json.dumps(default, ensure_ascii=False)}`)"
