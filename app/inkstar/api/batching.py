"""Process concurrent requests in one call, so that they share its fixed cost, such as a commit."""

import asyncio
import contextvars
import time
from collections.abc import Callable, Sequence

from inkstar.errors import InvalidInputError

MAX_BATCH_SIZE = 256
MIN_CONCURRENCY_FOR_DELAY = 4
MAX_DELAY_SHARE = 0.5  # of the previous batch's duration
MAX_DELAY_SECONDS = 0.01
POLL_INTERVAL_SECONDS = 0.001


class RequestBatcher[Input, Output]:
    """Calls `process` in a thread with the inputs that arrived during its previous call. A lone request never waits.

    `process` returns one output per input. If it raises InvalidInputError it must have had no effect: the halves of
    the batch are then processed separately, so that only the invalid request fails.
    """

    def __init__(self, process: Callable[[list[Input]], Sequence[Output]]) -> None:
        self._process = process
        self._pending: list[tuple[Input, asyncio.Future[Output]]] = []
        self._task: asyncio.Task[None] | None = None

    async def submit(self, value: Input) -> Output:
        future: asyncio.Future[Output] = asyncio.get_running_loop().create_future()
        self._pending.append((value, future))
        if self._task is None:
            # An empty context, because the task outlives this request and must not log under its id.
            self._task = asyncio.create_task(self._process_pending(), context=contextvars.Context())
        return await future

    async def _process_pending(self) -> None:
        try:
            while self._pending:
                batch = self._pending[:MAX_BATCH_SIZE]
                del self._pending[:MAX_BATCH_SIZE]
                start_time = time.monotonic()
                await self._process_batch(batch)
                await self._wait_for_clients(len(batch), time.monotonic() - start_time)
        finally:
            self._task = None

    async def _wait_for_clients(self, answered_count: int, batch_seconds: float) -> None:
        """Under load, briefly wait for the next requests of the clients that were just answered.

        Otherwise busy clients split into two alternating batches, and pay the fixed cost twice.
        """
        expected_count = min(len(self._pending) + answered_count, MAX_BATCH_SIZE)
        if expected_count < MIN_CONCURRENCY_FOR_DELAY:
            return
        deadline = time.monotonic() + min(batch_seconds * MAX_DELAY_SHARE, MAX_DELAY_SECONDS)
        while len(self._pending) < expected_count and time.monotonic() + POLL_INTERVAL_SECONDS < deadline:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    async def _process_batch(self, batch: list[tuple[Input, asyncio.Future[Output]]]) -> None:
        values = [value for value, _ in batch]
        try:
            outputs = await asyncio.get_running_loop().run_in_executor(None, self._process, values)
        except Exception as error:
            if isinstance(error, InvalidInputError) and len(batch) > 1:
                await self._process_batch(batch[: len(batch) // 2])
                await self._process_batch(batch[len(batch) // 2 :])
                return
            for _, future in batch:
                if not future.cancelled():
                    future.set_exception(error)
        else:
            for (_, future), output in zip(batch, outputs, strict=True):
                if not future.cancelled():
                    future.set_result(output)
