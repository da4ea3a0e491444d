"""Decoding of text files: chardet names the encoding, and the decode is strict."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TextIO

import chardet

from inkstar.files.diagnostics import FileTooLargeError, InvalidFileError, Location

SINGLE_BYTE_ENCODINGS = ("cp1250", "cp1251", "cp1252")
CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp932", "cp949", *SINGLE_BYTE_ENCODINGS),
)
# The sample can be ASCII in a UTF-8 file, and Windows writes Big5 with other punctuation than HKSCS.
PREFERRED_CODECS = {"ascii": "utf-8", "utf-8-sig": "utf-8", "big5hkscs": "cp950"}
MIN_CONFIDENCE = 0.1
SAMPLE_BYTES = 2**20

# Replaces invalid bytes in a lenient decode. A lone surrogate cannot result from valid bytes, unlike U+FFFD.
INVALID_BYTE_MARKER = "\udfff"
codecs.register_error("inkstar.mark", lambda error: (INVALID_BYTE_MARKER, error.end))


def detect_encoding(file: IO[bytes]) -> str:
    """Return a seekable file's encoding. If chardet is unsure, return UTF-8, whose strict decode rejects any other."""
    sample = file.read(SAMPLE_BYTES + 1)
    file.seek(0)
    result = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=CANDIDATE_ENCODINGS, compat_names=False)
    if result["encoding"] is None or result["confidence"] <= MIN_CONFIDENCE:
        return "utf-8"
    # A single-byte code page accepts almost any bytes, so its strict decode would not reject damaged UTF-8.
    if result["encoding"] in SINGLE_BYTE_ENCODINGS and _is_mostly_utf8(sample):
        return "utf-8"
    return PREFERRED_CODECS.get(result["encoding"], result["encoding"])


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether most of the non-ASCII bytes of `sample` are in valid UTF-8 sequences."""
    ascii_count = len(sample.decode("ascii", "ignore"))
    valid_count = len(sample.decode("utf-8", "ignore").encode())
    return valid_count - ascii_count > len(sample) - valid_count


def open_text(file: IO[bytes], encoding: str | None = None, errors: str = "strict") -> TextIO:
    """Wrap a seekable file as text, without its byte-order mark and with its line endings unchanged."""
    encoding = encoding or detect_encoding(file)
    try:
        text = io.TextIOWrapper(file, encoding, errors, newline="")
    except LookupError, ValueError:
        raise InvalidFileError.create("unknown_encoding", encoding=encoding) from None
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


@contextmanager
def open_text_path(path: Path, encoding: str, *, mark_invalid: bool = False) -> Iterator[TextIO]:
    """Open `path` as text. Invalid bytes raise InvalidFileError with their line, unless `mark_invalid` is set."""
    try:
        with path.open("rb") as file, open_text(file, encoding, "inkstar.mark" if mark_invalid else "strict") as text:
            yield text
    except UnicodeError:
        location = Location(line=_find_invalid_line(path, encoding))
        raise InvalidFileError.create("invalid_bytes", location, encoding=encoding) from None


def _find_invalid_line(path: Path, encoding: str) -> int:
    line_number = 1
    # Some codecs bypass the error handler, such as UTF-16 without a byte-order mark.
    with suppress(UnicodeError), path.open(encoding=encoding, errors="inkstar.mark") as text:
        for block in iter(partial(text.read, 2**16), ""):
            valid_text, marker, _ = block.partition(INVALID_BYTE_MARKER)
            line_number += valid_text.count("\n")
            if marker:
                break
    return line_number


def iter_lines(text: TextIO, max_length: int) -> Iterator[str]:
    """Yield the lines of `text`. A line longer than `max_length` is rejected before all of it is in memory."""
    for line_number, line in enumerate(iter(partial(text.readline, max_length + 1), ""), 1):
        if len(line) > max_length:
            raise FileTooLargeError.create("row_too_long", Location(line=line_number), max_length=max_length)
        yield line
