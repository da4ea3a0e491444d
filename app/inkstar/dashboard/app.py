"""Add the dashboard to the API application."""

import json

from fastapi import FastAPI, Request
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inkstar.api.problems import MEDIA_TYPE
from inkstar.dashboard.rendering import ASSET_DIRECTORY, ASSET_PATH, render_template
from inkstar.dashboard.routes import models, overview, reports, reviews, search, session, upload

COPIED_HEADERS = ("www-authenticate", "retry-after", "allow", "x-request-id", "x-content-type-options")


class ErrorPageMiddleware:
    """Renders a problem document as an error page, or for a 401 as the login page, if a browser requested a page."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and (scope["path"] in ("/", "/ui") or scope["path"].startswith("/ui/"))
        if not is_page or "text/html" not in Headers(scope=scope).get("accept", ""):
            await self._app(scope, receive, send)
            return
        problem_headers: Headers | None = None

        async def send_page(message: Message) -> None:
            nonlocal problem_headers
            if "headers" in message and Headers(raw=message["headers"]).get("content-type") == MEDIA_TYPE:
                problem_headers = Headers(raw=message["headers"])
            elif problem_headers is None:
                await send(message)
            else:
                problem = json.loads(message["body"])
                headers = {name: problem_headers[name] for name in COPIED_HEADERS if name in problem_headers}
                template = "login" if problem["status"] == 401 else "error"
                page = render_template(Request(scope), template, problem["status"], headers, problem=problem)
                await page(scope, receive, send)

        await self._app(scope, receive, send_page)


def install_dashboard(app: FastAPI) -> None:
    """The API's routes are matched first, and ErrorPageMiddleware wraps the API's middleware."""
    for module in (overview, models, reports, reviews, search, upload, session):
        app.include_router(module.router, include_in_schema=False)
    app.mount(f"/{ASSET_PATH}", StaticFiles(directory=ASSET_DIRECTORY))
    app.add_middleware(ErrorPageMiddleware)
