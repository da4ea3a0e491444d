"""Share one memory-mapped copy of a model's arrays between the API processes of one server, on Linux.

The arrays are in an anonymous memory file, so nothing reaches the disk, and the kernel frees it with its last mapping.
The process that creates it leaves a symbolic link to its descriptor in a private directory, where the others find it.
"""

import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Buffer, Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO

from filelock import FileLock

from inkstar.parallel.scratch import create_scratch_directory

DIRECTORY_VARIABLE = "_INKSTAR_SHARED_MODEL_DIRECTORY"  # internal: passes the directory to the API processes
MFD_CLOEXEC = 1

type ContentWriter = Callable[[IO[bytes]], None]
type BufferLoader = Callable[[str, ContentWriter], Buffer]


@contextmanager
def enable_model_sharing(process_count: int) -> Iterator[None]:
    """Make the API processes that start inside the block share their models."""
    if process_count == 1 or sys.platform != "linux":
        yield
        return
    with create_scratch_directory() as directory:
        os.environ[DIRECTORY_VARIABLE] = str(directory)
        try:
            yield
        finally:
            del os.environ[DIRECTORY_VARIABLE]


def load_private_buffer(_name: str, write_content: ContentWriter) -> Buffer:
    content = BytesIO()
    write_content(content)
    return content.getbuffer()


def load_shared_buffer(directory: Path, name: str, write_content: ContentWriter) -> Buffer:
    """Map the memory file called `name`. If no process has it open, create it with `write_content`."""
    link = directory / name
    with FileLock(directory / "lock"):
        descriptor = _open_memory_file(link)
        if descriptor is None:
            descriptor = _create_memory_file(name, write_content)
        try:
            # Copy-on-write: the pages are shared, but no process can change another's model.
            mapping = mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY, trackfd=False)
        except BaseException:
            os.close(descriptor)
            raise
        weakref.finalize(mapping, os.close, descriptor)
        for other_link in directory.glob("model-*"):
            if other_link == link or not _is_memory_file(other_link.readlink(), other_link.name):
                other_link.unlink()
        link.symlink_to(f"/proc/{os.getpid()}/fd/{descriptor}")
    return mapping


def _open_memory_file(link: Path) -> int | None:
    """Return None if `link` is missing or stale. Its process may have closed the descriptor and reused the number."""
    with suppress(OSError):
        if _is_memory_file(link.readlink(), link.name):
            descriptor = os.open(link, os.O_RDONLY | os.O_NONBLOCK)
            if _is_memory_file(Path(f"/proc/self/fd/{descriptor}"), link.name):
                return descriptor
            os.close(descriptor)
    return None


def _is_memory_file(descriptor_path: Path, name: str) -> bool:
    try:
        return str(descriptor_path.readlink()).removesuffix(" (deleted)") == f"/memfd:{name}"
    except OSError:
        return False


def _create_memory_file(name: str, write_content: ContentWriter) -> int:
    # Through libc, because portable builds of Python lack os.memfd_create.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    try:
        os.fchmod(descriptor, 0o600)
        with open(descriptor, "wb", closefd=False) as file:
            write_content(file)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
