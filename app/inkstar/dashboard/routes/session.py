"""Login, which exchanges the API key for a session cookie, and logout."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from inkstar.api.authentication import SESSION_COOKIE, SESSION_SECONDS, Authenticator
from inkstar.api.dependencies import RuntimeDependency
from inkstar.api.problems import EXTRA_HEADERS
from inkstar.dashboard.rendering import create_redirect, render_template
from inkstar.store.sessions import is_session_revoked, revoke_session

router = APIRouter()
PAGE_URL = re.compile(r"(\./|ui/(items|users|reviews)/[^/?\\]+|ui/(?!login|logout)[a-z]+)(\?.*)?")


def _sanitize_next_url(url: str) -> str:
    """Return `url` if it is a dashboard page, relative to the root, and otherwise the overview."""
    return url if url.isprintable() and PAGE_URL.fullmatch(url) else "./"


def _is_https(request: Request) -> bool:
    """Behind a proxy that terminates TLS, only the Origin header has the browser's scheme."""
    return request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https://")


def _redirect_with_session(request: Request, url: str, token: str) -> Response:
    response = create_redirect(request, url)
    response.set_cookie(
        SESSION_COOKIE, token, SESSION_SECONDS, secure=_is_https(request), httponly=True, samesite="strict"
    )
    return response


def _reject_login(request: Request, next_url: str, error_key: str) -> Response:
    return render_template(request, "login", 401, EXTRA_HEADERS[401], next_url=next_url, error_key=error_key)


@router.get("/ui/login")
def render_login(request: Request, runtime: RuntimeDependency, token: str = "") -> Response:
    """`token` is the session in the login link that `inkstar serve` prints."""
    authenticator: Authenticator = request.app.state.authenticator
    if not authenticator.has_key:
        return create_redirect(request, "./")
    if not token:
        return render_template(request, "login")
    if authenticator.verify_session(token) and not is_session_revoked(runtime.database, token):
        return _redirect_with_session(request, "./", token)
    return _reject_login(request, "./", "login.link_expired")


@router.post("/ui/login")
def log_in(request: Request, key: Annotated[str, Form()] = "", next_url: Annotated[str, Form()] = "./") -> Response:
    authenticator: Authenticator = request.app.state.authenticator
    next_url = _sanitize_next_url(next_url)
    if not authenticator.is_api_key(key.strip().encode(errors="replace")):
        return _reject_login(request, next_url, "login.invalid_key")
    return _redirect_with_session(request, next_url, authenticator.create_session())


@router.post("/ui/logout")
def log_out(request: Request, runtime: RuntimeDependency) -> Response:
    authenticator: Authenticator = request.app.state.authenticator
    if session := authenticator.verify_session(request.cookies.get(SESSION_COOKIE, "")):
        revoke_session(runtime.database, session.token, session.expiry_seconds)
    response = create_redirect(request, "ui/login")
    response.delete_cookie(SESSION_COOKIE, secure=_is_https(request), httponly=True, samesite="strict")
    return response
