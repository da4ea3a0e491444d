"""Parameter types and dependencies that the routes share."""

from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

import orjson
from fastapi import Depends, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BeforeValidator

from inkstar.data.records import Name
from inkstar.runtime.context import Runtime


def _decode_path_segment(segment: str) -> str:
    try:
        return unquote_to_bytes(segment.encode("latin-1")).decode()
    except UnicodeDecodeError:
        raise ValueError("percent-encode the id as UTF-8") from None


def get_operation_id(route: APIRoute) -> str:
    return route.name


def get_runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def _provide_runtime(request: Request) -> Runtime:
    """FastAPI would run a synchronous dependency in the thread pool."""
    return get_runtime(request)


PathId = Annotated[Name, BeforeValidator(_decode_path_segment), Path(description="Percent-encoded as UTF-8")]
RuntimeDependency = Annotated[Runtime, Depends(_provide_runtime)]


def build_json_response(content: Any, status: int = 200) -> Response:
    """Serialize `content` without FastAPI's response validation. The route declares its `response_model`."""
    return Response(orjson.dumps(content, option=orjson.OPT_UTC_Z), status, media_type="application/json")
