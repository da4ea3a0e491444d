"""Uvicorn's HTTP/1.1 protocol, extended with read timeouts, a header size limit and requests that offer an upgrade."""

import asyncio
import logging

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from inkstar.api.problems import build_problem_response

logger = logging.getLogger(__name__)
# The time allowed for a request's headers, and for each MIN_BODY_PROGRESS_BYTES of its body.
READ_TIMEOUT_SECONDS: float = 30
MIN_BODY_PROGRESS_BYTES = 1024
CHECKS_PER_TIMEOUT = 6
# Twice the parser's limit on a URL. The parser itself buffers headers of any size.
MAX_HEADER_BYTES = 2**17


class HttpProtocol(HttpToolsProtocol):
    """One periodic check per connection detects stalls, so a request neither sets a timer nor reads the clock."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._reset_progress()
        self._schedule_check()

    def connection_lost(self, exc: Exception | None) -> None:
        self._check_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self._header_bytes += len(data)  # the parser's callbacks reset this unless `data` is all headers or trailers
        try:
            self._feed_parser(data)
        except httptools.HttpParserError:
            logger.warning("invalid HTTP request")
            self.send_400_response("Invalid HTTP request received.")
            return
        if self._header_bytes > MAX_HEADER_BYTES:
            self._reject_request(431, f"the request headers exceed the limit of {MAX_HEADER_BYTES // 1024} KB")

    def on_headers_complete(self) -> None:
        self._reset_progress()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        self._body_bytes += len(body)
        if self._body_bytes >= MIN_BODY_PROGRESS_BYTES:
            self._reset_progress()
        super().on_body(body)

    def _should_upgrade(self) -> bool:
        """Make the base class skip every request that offers an upgrade; `_decline_upgrade` parses it again."""
        return True

    def _feed_parser(self, data: bytes | memoryview) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                data = memoryview(data)[upgrade.args[0] :]
                self._decline_upgrade()

    def _decline_upgrade(self) -> None:
        """Parse the request again without `Upgrade` (RFC 9110, 7.8), after which the parser would skip the body."""
        method = self.parser.get_method()
        if method == b"CONNECT":  # an upgrade with or without the header
            raise httptools.HttpParserError("CONNECT is not supported")
        request_line = b"%s %s HTTP/%s" % (method, self.url, self.parser.get_http_version().encode())
        header_lines = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as in the base class
        self.parser.feed_data(b"\r\n".join([request_line, *header_lines, b"", b""]))

    def _reset_progress(self) -> None:
        self._stalled_check_count = 0
        self._header_bytes = 0
        self._body_bytes = 0

    def _schedule_check(self) -> None:
        self._check_timer = self.loop.call_later(READ_TIMEOUT_SECONDS / CHECKS_PER_TIMEOUT, self._check_progress)

    def _check_progress(self) -> None:
        self._stalled_check_count = self._stalled_check_count + 1 if self._is_waiting_for_client() else 0
        if self._stalled_check_count <= CHECKS_PER_TIMEOUT:
            self._schedule_check()
            return
        self._reject_request(
            408,
            f"the request timed out: its headers, and each {MIN_BODY_PROGRESS_BYTES} bytes of its body, "
            f"must arrive within {READ_TIMEOUT_SECONDS:g} s",
        )

    def _is_waiting_for_client(self) -> bool:
        # An idle connection has Uvicorn's keep-alive timeout, and backpressure is the server's own delay.
        if self.timeout_keep_alive_task or self.flow.read_paused or self.pipeline:
            return False
        if self.cycle is None or self.cycle.response_complete:
            return True
        return self.cycle.more_body and not self.cycle.waiting_for_100_continue

    def _can_send_response(self) -> bool:
        """Return whether the request being parsed has no response yet, and no earlier response is outstanding."""
        if self.cycle is None:
            return self.scope is not None
        if self.cycle.scope is self.scope:
            return not self.cycle.response_started and not self.pipeline
        return self.cycle.response_complete

    def _reject_request(self, status: int, detail: str) -> None:
        if not self.transport.is_closing() and self._can_send_response():
            logger.warning("closed a connection: %s", detail)
            response = build_problem_response(status, detail, headers={"Connection": "close"})
            header_lines = [b"%s: %s\r\n" % header for header in response.raw_headers]
            self.transport.write(b"".join([STATUS_LINE[status], *header_lines, b"\r\n", response.body]))
        self.transport.close()
