"""Extraction of gzip files and of zip archives that contain one file."""

import gzip
import zipfile
import zlib
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from inkstar import limits
from inkstar.files.diagnostics import FileTooLargeError, InvalidFileError

BLOCK_BYTES = 2**20
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)
# Other methods decompress a whole block at once, however large the result is.
STREAMED_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
ZIP_ENCRYPTED_FLAG = 0x1


def validate_unpacked_size(byte_count: int) -> None:
    if byte_count > limits.MAX_UPLOAD_BYTES:
        raise FileTooLargeError.create("unpacked_too_large", max_gigabytes=limits.MAX_UPLOAD_BYTES / 2**30)


def _copy_within_limit(source: IO[bytes] | gzip.GzipFile, output_path: Path) -> None:
    with output_path.open("wb") as output:
        for block in iter(partial(source.read, BLOCK_BYTES), b""):
            output.write(block)
            validate_unpacked_size(output.tell())


def extract_gzip(path: Path, output_path: Path) -> None:
    try:
        with gzip.open(path) as source:
            _copy_within_limit(source, output_path)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise InvalidFileError.create("damaged_file", format="gzip") from None


def list_zip_files(path: Path) -> list[zipfile.ZipInfo]:
    """Return an archive's entries, without directories and the hidden files that macOS adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except ZIP_ERRORS:
        raise InvalidFileError.create("damaged_file", format="zip or xlsx") from None
    return [entry for entry in entries if not entry.is_dir() and not PurePosixPath(entry.filename).name.startswith(".")]


def extract_only_file(path: Path, entries: list[zipfile.ZipInfo], output_path: Path) -> None:
    """Extract the only file of a zip archive. `entries` is the result of `list_zip_files`."""
    if len(entries) != 1:
        raise InvalidFileError.create("archive_file_count", count=len(entries))
    if entries[0].flag_bits & ZIP_ENCRYPTED_FLAG:
        raise InvalidFileError.create("password_protected")
    if entries[0].compress_type not in STREAMED_ZIP_METHODS:
        raise InvalidFileError.create("unsupported_compression")
    try:
        with zipfile.ZipFile(path) as archive, archive.open(entries[0]) as source:
            _copy_within_limit(source, output_path)
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError:
        raise InvalidFileError.create("damaged_file", format="zip") from None
