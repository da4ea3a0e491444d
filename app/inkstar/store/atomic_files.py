"""Create a file that appears only when it is complete."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from inkstar.parallel.scratch import create_scratch_directory


@contextmanager
def create_atomically(target: Path) -> Iterator[IO[bytes]]:
    """Yield a file with mode 600, and name it `target` once the block succeeds and the content is on disk.

    With O_TMPFILE the file has no name until then, so even SIGKILL leaves nothing. Without it (NFS, macOS, Windows),
    the file is written in a scratch directory beside `target`.

    Raises:
        FileExistsError: `target` exists when the block ends.
    """
    descriptor = _open_anonymous_file(target.parent)
    if descriptor is not None:
        with os.fdopen(descriptor, "rb+") as file:
            yield file
            _sync_file(file)
            # Any src_dir_fd makes Python call linkat, which can follow the symbolic link in /proc.
            os.link(f"/proc/self/fd/{descriptor}", target, src_dir_fd=descriptor, follow_symlinks=True)
        return
    with create_scratch_directory(target.parent) as directory:
        partial_path = directory / "partial"
        partial_path.touch(0o600)
        with partial_path.open("rb+") as file:
            yield file
            _sync_file(file)
        target.touch(0o600, exist_ok=False)
        partial_path.replace(target)


def _open_anonymous_file(directory: Path) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o600)
    return None


def _sync_file(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
