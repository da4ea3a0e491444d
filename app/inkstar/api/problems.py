"""Errors as RFC 9457 problem documents. They name the field and the cause, and never echo a body."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope

from inkstar import limits
from inkstar.api.authentication import is_admin_request
from inkstar.api.body_limits import create_body_size_error
from inkstar.errors import FieldError, InkstarError, InvalidInputError
from inkstar.schemas.common import Problem

logger = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"
EXTRA_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


def build_problem_response(
    status: int,
    detail: str,
    field_errors: Sequence[FieldError] = (),
    headers: Mapping[str, str] | None = None,
    extensions: Mapping[str, Any] | None = None,
) -> Response:
    """Build a problem document. `extensions` are additional JSON members, and may replace `errors`."""
    problem: Problem = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    if field_errors:
        reported_errors = field_errors[: limits.MAX_BATCH_ENTRIES]
        problem["errors"] = [{"field": error.field, "message": error.message} for error in reported_errors]
    # A field name may contain a lone surrogate, which JSON can represent only as an escape.
    body = json.dumps({**problem, **(extensions or {})}, ensure_ascii=False).encode(errors="backslashreplace")
    return Response(body, status, {**EXTRA_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def build_error_response(error: InkstarError) -> Response:
    return build_problem_response(error.status, error.detail, error.field_errors)


def create_error_response(scope: Scope, error: InkstarError) -> Response:
    """Log a server error, and hide its cause from a client without the API key."""
    if error.status >= 500:
        logger.error("request failed: %s", error.detail)
        if not is_admin_request(scope):
            # The driver's message after the colon names the database's host and user.
            return build_problem_response(error.status, error.detail.partition(":")[0])
    return build_error_response(error)


def install_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(InkstarError)
    async def handle_inkstar_error(request: Request, error: InkstarError) -> Response:
        return create_error_response(request.scope, error)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> Response:
        field_errors = [_to_field_error(entry) for entry in error.errors()]
        return build_error_response(InvalidInputError.from_field_errors(field_errors))

    @app.exception_handler(HTTPException)
    async def handle_http_exception(request: Request, error: HTTPException) -> Response:
        path = request.scope["path"]
        if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            methods = request.app.state.route_table.get_allowed_methods(path)
            return build_problem_response(error.status_code, error.detail, headers={"Allow": ", ".join(methods)})
        if error.status_code == HTTPStatus.CONTENT_TOO_LARGE:
            return build_error_response(create_body_size_error(path))
        # FastAPI wraps any exception that is raised while it reads a body.
        match error.__cause__:
            case InkstarError() as cause:
                return build_error_response(cause)
            case UnicodeDecodeError():
                message = "the JSON is not UTF-8"
            case RecursionError() | ValueError():
                message = "the JSON nests too deep or has too long a number"
            case _:
                return build_problem_response(error.status_code, error.detail, headers=error.headers)
        return build_error_response(InvalidInputError.from_field_errors([FieldError("body", message)]))


def _to_field_error(entry: Mapping[str, Any]) -> FieldError:
    source, *path = entry["loc"]
    if entry["type"] == "json_invalid":
        return FieldError("body", f"invalid JSON at character {path[0]}: {entry['ctx']['error']}")
    return FieldError.from_location(path or [source], entry["msg"])
