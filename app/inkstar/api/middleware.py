"""Per-request processing: the request id, authorization, query and body validation, logging and metrics."""

import logging
import os
import re
import time

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inkstar.api.authentication import Authenticator, Session
from inkstar.api.body_limits import limit_body
from inkstar.api.metrics import observe_request
from inkstar.api.problems import build_problem_response, create_error_response
from inkstar.api.route_table import RouteTable
from inkstar.errors import InkstarError, UnauthorizedError
from inkstar.logs import request_id
from inkstar.store.sessions import is_session_revoked

logger = logging.getLogger("inkstar.requests")
SAFE_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
CLIENT_CLOSED_REQUEST = 499  # nginx's status code; it is only logged


class RequestMiddleware:
    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time = time.perf_counter()
        status = 0  # until the response has started
        headers = dict(scope["headers"])
        id_header = headers.get(b"x-request-id", b"")
        if not SAFE_REQUEST_ID.fullmatch(id_header):
            id_header = os.urandom(8).hex().encode()
        request_id.set(id_header.decode())
        # Route on the raw path, so that an id may contain an encoded slash; `PathId` decodes it.
        path = scope["path"] = scope["raw_path"].decode("latin-1")

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", id_header),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            credentials = self._authenticator.authorize_request(
                scope["method"], path, headers, scope["client"][0], scope["http_version"]
            )
            if credentials.session:
                await _check_not_revoked(scope, credentials.session)
            scope["credentials"] = credentials
            if scope["query_string"]:
                route_table: RouteTable = scope["app"].state.route_table
                route_table.validate_query(scope)
            app, receive_with_limits = limit_body(self._app, receive, path, headers)
            await app(scope, receive_with_limits, send_with_headers)
        except ClientDisconnect:
            status = status or CLIENT_CLOSED_REQUEST
        except Exception as error:
            if status or not isinstance(error, InkstarError):
                logger.exception("a request raised an exception")
            # If the response has started, leaving it incomplete makes the server close the connection.
            if not status:
                if isinstance(error, InkstarError):
                    response = create_error_response(scope, error)
                else:
                    detail = f"an internal error; the log has it under request {id_header.decode()}"
                    response = build_problem_response(500, detail)
                await response(scope, receive, send_with_headers)
        finally:
            _record_request(scope, status, time.perf_counter() - start_time)


async def _check_not_revoked(scope: Scope, session: Session) -> None:
    if await run_in_threadpool(is_session_revoked, scope["app"].state.runtime.database, session.token):
        raise UnauthorizedError("this session was logged out: log in again at /ui/login")


def _record_request(scope: Scope, status: int, seconds: float) -> None:
    """Record the route's pattern, never the path or the query, which may contain user ids and text."""
    method = scope["method"]
    route = getattr(scope.get("route"), "path", "unmatched")
    observe_request(method, route, status, seconds)
    level = logging.DEBUG if status < 400 and route.startswith(("/health", "/metrics")) else logging.INFO
    fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 2)}
    logger.log(level, "request", extra={"fields": fields})
