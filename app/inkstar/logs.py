"""Structured logs: one JSON object per line, on standard error."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if current_id := request_id.get():
            entry["request_id"] = current_id
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote a review, so only its type and frames are logged.
            entry |= {"exception": type(error).__name__, "traceback": traceback.format_tb(error.__traceback__)}
        return orjson.dumps(entry, default=str).decode()


def configure_logging(level: str) -> None:
    # No entry names its thread or process, and looking those up would slow every request.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("inkstar").setLevel(level.upper())
    logging.captureWarnings(True)
