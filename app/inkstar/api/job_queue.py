"""Bounded queues for expensive requests, which wait and run outside the request thread pool."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from threading import BoundedSemaphore

from starlette.requests import ClientDisconnect, Request

from inkstar import limits
from inkstar.errors import UnavailableError
from inkstar.parallel.subprocesses import Cancellation

DISCONNECT_POLL_SECONDS = 0.1


class JobQueue:
    def __init__(self, name: str, thread_count: int) -> None:
        self._name = name
        self._executor = ThreadPoolExecutor(thread_count, name)
        self._slots = BoundedSemaphore(limits.MAX_QUEUED_JOBS)

    @contextmanager
    def reserve_slot(self) -> Iterator[None]:
        """Count a request against MAX_QUEUED_JOBS for as long as it holds memory or temporary files."""
        if not self._slots.acquire(blocking=False):
            raise UnavailableError(f"the limit of {limits.MAX_QUEUED_JOBS} concurrent {self._name} is reached; retry")
        try:
            yield
        finally:
            self._slots.release()

    async def run_job[Result](self, request: Request, job: Callable[[Cancellation], Result]) -> Result:
        """Return the result of `job`, or cancel it when the client disconnects. The body must have been read."""
        cancellation = Cancellation()
        future = self._executor.submit(job, cancellation)
        completion = asyncio.gather(asyncio.wrap_future(future), return_exceptions=True)
        try:
            while not completion.done():
                if await request.is_disconnected():
                    cancellation.is_requested = True
                    future.cancel()
                await asyncio.wait([completion], timeout=DISCONNECT_POLL_SECONDS)
        except asyncio.CancelledError:  # the server's graceful shutdown has timed out
            cancellation.is_forced = True
            future.cancel()
            raise
        try:
            return future.result()
        except CancelledError:
            raise ClientDisconnect from None
