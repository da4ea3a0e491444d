"""Chunk maps that run on local threads or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from joblib import cpu_count  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits

from inkstar.errors import SetupError
from inkstar.parallel.chunks import ChunkMap

# Each thread holds one chunk's arrays, and the GIL limits the gain from more threads.
MAX_THREADS = 8


@contextmanager
def open_chunk_pool(dask_scheduler: str | None = None) -> Iterator[ChunkMap]:
    # The summation order of BLAS depends on its thread count, and the model must not depend on the machine.
    pool = _open_dask_pool(dask_scheduler) if dask_scheduler else _open_thread_pool()
    with threadpool_limits(1), pool as chunk_map:
        yield chunk_map


@contextmanager
def _open_thread_pool() -> Iterator[ChunkMap]:
    thread_count = min(MAX_THREADS, cpu_count())  # joblib's count respects a container's CPU quota
    with ThreadPoolExecutor(thread_count, "chunk") as pool:

        def map_chunks[Shared, Chunk, Result](
            function: Callable[[Shared, Chunk], Result], shared: Shared, chunks: Iterable[Chunk]
        ) -> Iterator[Result]:
            yield from pool.map(partial(function, shared), chunks, buffersize=2 * thread_count)

        yield map_chunks


@contextmanager
def _open_dask_pool(address: str) -> Iterator[ChunkMap]:
    try:
        from inkstar.parallel.dask import Cluster
    except ModuleNotFoundError:
        raise SetupError("INKSTAR_DASK_SCHEDULER needs Inkstar's `dask` extra") from None

    with Cluster(address) as cluster:
        yield cluster.map_chunks
