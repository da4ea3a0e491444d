"""Reject a request body that is too large or has the wrong media type, before all of it has arrived."""

import re
from collections.abc import Mapping

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive

from inkstar import limits
from inkstar.errors import MediaTypeError, TooLargeError

UPLOAD_PATHS = ("/imports", "/imports/rejects")
MAX_FORM_BYTES = 2**16
# The paths whose body is not JSON.
MAX_BYTES_BY_PATH = {"/ui/login": MAX_FORM_BYTES} | dict.fromkeys(UPLOAD_PATHS, limits.MAX_UPLOAD_BYTES)
JSON_MEDIA_TYPE = re.compile(rb"application/([\w.-]+\+)?json\s*(;.*)?", re.IGNORECASE)
# A full batch with every criterion has fewer values. Parsing 32 MB of "{}," would allocate a gigabyte.
MAX_JSON_VALUES = 1_000_000


def limit_body(app: ASGIApp, receive: Receive, path: str, headers: Mapping[bytes, bytes]) -> tuple[ASGIApp, Receive]:
    """Return `app` and `receive`, wrapped so that they enforce the body limits of `path`."""
    content_length = int(headers.get(b"content-length", 0))
    is_chunked = b"transfer-encoding" in headers
    if not content_length and not is_chunked:
        return app, receive
    # Starlette would answer a declared length with plain text, not with a problem document.
    if content_length > get_max_body_bytes(path):
        raise create_body_size_error(path)
    if is_chunked:
        app = RequestBodyLimitMiddleware(app, get_max_body_bytes(path))
    if path not in MAX_BYTES_BY_PATH:
        content_type = headers.get(b"content-type", b"")
        receive = _validate_json(receive, content_type, count_values=is_chunked or content_length > MAX_JSON_VALUES)
    return app, receive


def get_max_body_bytes(path: str) -> int:
    return MAX_BYTES_BY_PATH.get(path, limits.MAX_JSON_BYTES)


def create_body_size_error(path: str) -> TooLargeError:
    return TooLargeError(f"the body is past the limit of {get_max_body_bytes(path) / 2**20:g} MB")


def _validate_json(receive: Receive, content_type: bytes, *, count_values: bool) -> Receive:
    counter = ValueCounter()

    async def receive_json() -> Message:
        if not JSON_MEDIA_TYPE.fullmatch(content_type):
            raise MediaTypeError("send the body with `Content-Type: application/json`")
        message = await receive()
        if count_values and counter.feed(message.get("body", b"")) > MAX_JSON_VALUES:
            raise TooLargeError(
                f"the body has more than {MAX_JSON_VALUES:,} values; "
                f"a batch has at most {limits.MAX_BATCH_ENTRIES:,} entries"
            )
        return message

    return receive_json


class ValueCounter:
    """Counts the values of a JSON stream by the commas and opening brackets outside its strings."""

    def __init__(self) -> None:
        self._count = 0
        self._is_in_string = False
        self._pending_escape = b""

    def feed(self, data: bytes) -> int:
        """Consume the next block of the stream, and return the count so far."""
        data = (self._pending_escape + data).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._pending_escape = b"\\" if data.endswith(b"\\") else b""
        segments = data.split(b'"')
        unquoted = b"".join(segments[self._is_in_string :: 2])
        self._is_in_string ^= len(segments) % 2 == 0
        self._count += unquoted.count(b",") + unquoted.count(b"[") + unquoted.count(b"{")
        return self._count
