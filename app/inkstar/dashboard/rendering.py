"""Template rendering, with the security headers of every page.

Every URL on a page is relative to its `<base>`, so the dashboard works behind a proxy that strips a path prefix.
"""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from inkstar.api.dependencies import get_runtime
from inkstar.dashboard import charts, formatting
from inkstar.dashboard.i18n import LANGUAGE_COOKIE, LANGUAGES, Translator, get_language
from inkstar.dashboard.import_messages import format_import_error, format_location
from inkstar.data.records import ANONYMOUS_USER_PREFIX

ASSET_DIRECTORY = Path(__file__).parent / "static"
ASSET_PATH = "static/ui"
LANGUAGE_COOKIE_SECONDS = 365 * 24 * 3600
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
FILTERS = (
    formatting.compute_positive_share,
    formatting.format_count,
    formatting.format_decimal,
    formatting.format_percent,
    formatting.select_main_contributions,
)


@cache
def get_asset_url(name: str) -> str:
    """The URL contains a content hash, so that no browser uses a cached file of an earlier release."""
    content_hash = hashlib.sha256((ASSET_DIRECTORY / name).read_bytes()).hexdigest()[:10]
    return f"{ASSET_PATH}/{name}?v={content_hash}"


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("inkstar.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in FILTERS}
    environment.globals |= {
        "ANONYMOUS_USER_PREFIX": ANONYMOUS_USER_PREFIX,
        "LANGUAGES": LANGUAGES,
        "build_url": formatting.build_url,
        "format_import_error": format_import_error,
        "format_location": format_location,
        "get_asset_url": get_asset_url,
        "geometry": charts,
        "split_by_evidence": formatting.split_by_evidence,
    }
    return environment


def _get_root_url(request: Request) -> str:
    """Return the URL of the application's root, relative to the request's."""
    depth: int = request.scope["path"].count("/") - 1
    return "../" * depth or "./"


def create_redirect(request: Request, url: str) -> RedirectResponse:
    """Redirect to `url`, which is relative to the application's root."""
    return RedirectResponse(_get_root_url(request) + url.removeprefix("./"), 303, {"Cache-Control": "no-store"})


def render_template(
    request: Request, template: str, status: int = 200, headers: Mapping[str, str] | None = None, **variables: Any
) -> HTMLResponse:
    language = get_language(request)
    runtime = get_runtime(request)
    query = {name: request.query_params.getlist(name) for name in request.query_params if name != "lang"}

    def build_page_url(**overrides: object) -> str:
        """Return the URL of this page with some parameters replaced."""
        return formatting.build_url(request.scope["path"].removeprefix("/"), **(query | overrides))

    common_variables = {
        "t": Translator(language, runtime.data_settings.timezone),
        "build_page_url": build_page_url,
        "root_url": _get_root_url(request),
        "data_settings": runtime.data_settings,
        "has_key": request.app.state.authenticator.has_key,
        "has_model": bool(runtime.cache and runtime.cache.snapshot.metadata.version),
    }
    html = _get_environment().get_template(f"{template}.html").render(common_variables | variables)
    response = HTMLResponse(html, status, {**PAGE_HEADERS, **(headers or {}), "Content-Language": language})
    if request.query_params.get("lang") == language:
        response.set_cookie(LANGUAGE_COOKIE, language, LANGUAGE_COOKIE_SECONDS, httponly=True, samesite="lax")
    return response
