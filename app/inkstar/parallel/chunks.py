"""The `ChunkMap` interface. A stage is a pure function over chunks, and its caller chooses the map that runs it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol


class ChunkMap(Protocol):
    def __call__[Shared, Chunk, Result](
        self, function: Callable[[Shared, Chunk], Result], shared: Shared, chunks: Iterable[Chunk]
    ) -> Iterator[Result]:
        """Yield `function(shared, chunk)` for each chunk, in order.

        The calls may run in other processes, so `function` must be defined at module level, and the arguments and
        results must be picklable. `shared` is sent once per process, and `chunks` is consumed lazily.
        """


def serial_map[Shared, Chunk, Result](
    function: Callable[[Shared, Chunk], Result], shared: Shared, chunks: Iterable[Chunk]
) -> Iterator[Result]:
    """The `ChunkMap` that runs in the calling thread."""
    return (function(shared, chunk) for chunk in chunks)


def create_deferred_map(is_idle: Callable[[], bool], chunk_map: ChunkMap) -> ChunkMap:
    """Return a map that runs serially until `is_idle()` is true, then passes the remaining chunks to `chunk_map`."""

    def deferred_map[Shared, Chunk, Result](
        function: Callable[[Shared, Chunk], Result], shared: Shared, chunks: Iterable[Chunk]
    ) -> Iterator[Result]:
        remaining_chunks = iter(chunks)
        for chunk in remaining_chunks:
            yield function(shared, chunk)
            if is_idle():
                yield from chunk_map(function, shared, remaining_chunks)

    return deferred_map


def iter_slices(count: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `size` elements that cover `range(count)`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
