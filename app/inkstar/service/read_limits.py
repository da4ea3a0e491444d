"""The memory limit for reading users' files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inkstar import limits
from inkstar.errors import TooLargeError


def compute_memory_limit(paths: Sequence[Path]) -> int:
    """Return the bytes of memory that reading `paths` may use. A missing file is left for the reader to report."""
    file_bytes = sum(path.stat().st_size for path in paths if path.is_file())
    limit = limits.READ_MEMORY_BASE_BYTES + limits.READ_MEMORY_PER_FILE_BYTE * file_bytes
    return min(limit, limits.MAX_READ_MEMORY_BYTES)


@contextmanager
def translate_memory_error(paths: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise TooLargeError(
            f"reading the file needs more memory than the limit of {compute_memory_limit(paths) // 2**20:,} MB for its "
            "size. In a workbook, the usual cause is a stray cell far outside the table, or a long text repeated in "
            "many cells: delete the stray cell, or save the sheet as CSV"
        ) from None
