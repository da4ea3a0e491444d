"""Authentication and access levels. A route that ACCESS_LEVELS does not list requires the API key."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import SecretStr
from starlette.requests import cookie_parser
from starlette.types import Scope

from inkstar.errors import ForbiddenError, UnauthorizedError
from inkstar.settings import Settings

AccessLevel = Literal["probe", "public", "read", "admin"]
ACCESS_LEVELS: dict[AccessLevel, re.Pattern[str]] = {
    "read": re.compile(
        r"GET /(users/[^/]+/recommendations|reviews/[^/]+/sentiment|items(/[^/]+(/similar|/summary)?)?|metrics)"
        r"|GET /rankings/[^/]+"
        r"|POST /(recommendations|sentiment)"
    ),
    "probe": re.compile(r"GET /health(/live|/ready)?"),
    "public": re.compile(r"GET /(docs|(docs/)?openapi\.json|static/[\w./-]+|ui/login)|POST /ui/login"),
}
FORWARDING_HEADER = re.compile(rb"forwarded|^via$|(real|client|connecting)-ip$|^x-envoy-|^x-original-")
SESSION_COOKIE = "inkstar_session"
SESSION_SECONDS = 12 * 3600
Headers = Mapping[bytes, bytes]


class Session(NamedTuple):
    """A dashboard session whose signature is valid and which has not expired. It may have been revoked."""

    token: str
    expiry_seconds: int


class Credentials(NamedTuple):
    is_admin: bool
    session: Session | None = None


ADMIN = Credentials(is_admin=True)
RESTRICTED = Credentials(is_admin=False)  # the read key, or a route that needs no key


def is_admin_request(scope: Scope) -> bool:
    credentials: Credentials = scope.get("credentials", RESTRICTED)
    return credentials.is_admin


def get_access_level(method: str, path: str) -> AccessLevel:
    request = f"{'GET' if method == 'HEAD' else method} {path}"
    return next((level for level, pattern in ACCESS_LEVELS.items() if pattern.fullmatch(request)), "admin")


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Authenticator:
    def __init__(self, settings: Settings, key_location: str | None = None) -> None:
        """`key_location` tells an unauthenticated client where a generated key is, so it contains no absolute path."""
        self._key_location = key_location or "the server's INKSTAR_API_KEY setting"
        self._api_key_digest = _hash_key(settings.api_key)
        self._read_key_digest = _hash_key(settings.read_key)

    @property
    def has_key(self) -> bool:
        return self._api_key_digest is not None

    def authorize_request(
        self, method: str, path: str, headers: Headers, client_host: str, http_version: str = "1.1"
    ) -> Credentials:
        """The caller must check that a returned session has not been revoked, which takes a query."""
        level = get_access_level(method, path)
        if level == "probe":
            return RESTRICTED
        if not self.has_key:
            _check_local_request(method, headers, client_host, http_version)
            return ADMIN
        return RESTRICTED if level == "public" else self._check_key(level, method, headers)

    def is_api_key(self, key: bytes) -> bool:
        return _matches_digest(key, self._api_key_digest)

    def create_session(self) -> str:
        """Return a signed, expiring token for the dashboard's cookie. It does not contain the key."""
        # The nonce makes each session unique, so that a logout revokes no other.
        return self._sign_session(f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(16)}")

    def verify_session(self, token: str) -> Session | None:
        payload = token.rpartition(".")[0]
        if not (self.has_key and token.isascii() and hmac.compare_digest(token, self._sign_session(payload))):
            return None
        expiry_seconds = int(payload.partition(".")[0])
        return Session(token, expiry_seconds) if expiry_seconds > time.time() else None

    def _sign_session(self, payload: str) -> str:
        signature = hmac.new(self._api_key_digest or b"", f"session {payload}".encode(), "sha256")
        return f"{payload}.{signature.hexdigest()}"

    def _check_key(self, level: AccessLevel, method: str, headers: Headers) -> Credentials:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        keys = (token.strip() if scheme.lower() == b"bearer" else b"", headers.get(b"x-api-key", b""))
        if any(map(self.is_api_key, keys)):
            return ADMIN
        if any(_matches_digest(key, self._read_key_digest) for key in keys):
            if level != "read":
                raise ForbiddenError("this route does not accept the read key; it requires INKSTAR_API_KEY")
            return RESTRICTED
        cookies = cookie_parser(headers.get(b"cookie", b"").decode("latin-1"))
        if session := self.verify_session(cookies.get(SESSION_COOKIE, "")):
            _check_same_origin(method, headers)
            return Credentials(is_admin=True, session=session)
        raise UnauthorizedError(
            f"send a valid key as `Authorization: Bearer KEY` or `X-API-Key: KEY`; the key is in {self._key_location}"
        )


def _hash_key(key: SecretStr | None) -> bytes | None:
    return hashlib.sha256(key.get_secret_value().strip().encode()).digest() if key else None


def _matches_digest(key: bytes, digest: bytes | None) -> bool:
    """Compare digests, so that the timing reveals neither the key nor its length."""
    return bool(key) and digest is not None and hmac.compare_digest(hashlib.sha256(key).digest(), digest)


def _check_local_request(method: str, headers: Headers, client_host: str, http_version: str) -> None:
    """Without a key, accept only direct requests from loopback clients and from Inkstar's own pages."""
    if not is_loopback(client_host) or any(map(FORWARDING_HEADER.search, headers)):
        raise ForbiddenError("a request from another machine or through a proxy needs INKSTAR_API_KEY to be set")
    # A default proxy_pass in nginx before 1.29.7 adds no header; only its HTTP version identifies it.
    if http_version == "1.0":
        raise ForbiddenError("a request in HTTP/1.0, as proxies send, needs INKSTAR_API_KEY to be set")
    host = headers.get(b"host", b"").decode("latin-1")
    if not is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
        raise ForbiddenError("the Host header must be localhost or a loopback address unless INKSTAR_API_KEY is set")
    _check_same_origin(method, headers)


def _check_same_origin(method: str, headers: Headers) -> None:
    fetch_site = headers.get(b"sec-fetch-site")
    origin = headers.get(b"origin")
    if fetch_site in (b"same-origin", b"none"):
        return
    # A cross-site navigation is safe: the referring page cannot read the response.
    is_navigation = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
    if (fetch_site and not is_navigation) or (origin and origin.partition(b"://")[2] != headers.get(b"host")):
        raise ForbiddenError("a web page on another site may not use this service")
