"""Run chunks on a Dask cluster whose workers have the same release of Inkstar installed."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, Self

from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from inkstar.errors import SetupError

TIMEOUT_SECONDS = 30


class PickledArgument:
    """Opaque to Dask, which would otherwise traverse every list, and log reviews when a task fails."""

    def __init__(self, content: object) -> None:
        self.content = pickle.dumps(content)


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            self._client: Any = Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except OSError:
            raise SetupError("the Dask scheduler that INKSTAR_DASK_SCHEDULER names does not respond") from None
        self.thread_count = 0

    def __enter__(self) -> Self:
        try:
            _wait_for_worker(self._client)
            self.thread_count = max(1, sum(self._client.nthreads().values()))
        except BaseException:
            self._client.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def map_chunks[Shared, Chunk, Result](
        self, function: Callable[[Shared, Chunk], Result], shared: Shared, chunks: Iterable[Chunk]
    ) -> Iterator[Result]:
        client = self._client
        # A task rather than scattered data, so that the scheduler can recompute it after a worker dies.
        shared_future = client.submit(_unpickle_shared, PickledArgument(shared), version("inkstar"), pure=False)
        # `Executor.map` silently stops once its executor is garbage-collected, so this generator holds a reference.
        executor = _TaskExecutor(client, shared_future)
        yield from executor.map(
            partial(_run_chunk, function), map(PickledArgument, chunks), buffersize=4 * self.thread_count
        )


@dataclass(frozen=True)
class _TaskExecutor(Executor):
    """Provides `Executor.map`, whose `buffersize` Dask's own executor lacks. Each task receives `shared` first."""

    client: Any
    shared: Any

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        return Task(self.client, self.client.submit(function, self.shared, *arguments, pure=False, **keywords))


@dataclass(frozen=True)
class Task:
    client: Any
    future: Any

    def cancel(self) -> None:
        """Called by `Executor.map`. Dask itself cancels a task once its future is released."""

    def result(self, _timeout: None = None) -> Any:
        """Dask alone would block indefinitely once it has no workers, and no other rebuild could run."""
        try:
            while True:
                try:
                    return self.future.result(timeout=TIMEOUT_SECONDS)
                except TimeoutError:
                    _wait_for_worker(self.client)
        except KilledWorker:
            raise SetupError("a chunk killed several Dask workers; their memory may be short") from None
        except CancelledError:
            raise SetupError("the connection to the Dask scheduler was lost") from None


def _wait_for_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
    except TimeoutError:
        raise SetupError("the Dask cluster has no workers") from None


def _unpickle_shared(argument: PickledArgument, expected_version: str) -> Any:
    if expected_version != version("inkstar"):
        raise SetupError(f"a Dask worker has Inkstar {version('inkstar')}, and needs {expected_version}")
    return pickle.loads(argument.content)


def _run_chunk[Shared, Chunk, Result](
    function: Callable[[Shared, Chunk], Result], shared: Shared, chunk: PickledArgument
) -> Result:
    threadpool_limits(1)
    return function(shared, pickle.loads(chunk.content))
