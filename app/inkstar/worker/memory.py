"""Return a rebuild's memory to the system. glibc would retain it, in one arena per thread, while the worker idles."""

import ctypes
import gc
import platform

M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def limit_malloc_arenas() -> None:
    """Call this before starting threads: only the main arena can be trimmed completely."""
    if _GLIBC:
        _GLIBC.mallopt(M_ARENA_MAX, 1)


def release_memory() -> None:
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
