"""Run a function in a subprocess, where it can neither hold the caller's GIL nor exhaust the caller's memory.

This uses `multiprocessing.Process`: `ProcessPoolExecutor` hides the exit code, and leaks semaphores on SIGKILL.
"""

import gc
import logging
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

from inkstar.errors import InkstarError, UnavailableError
from inkstar.logs import configure_logging
from inkstar.parallel.scratch import redirect_temporary_files

logger = logging.getLogger(__name__)
POLL_INTERVAL_SECONDS = 0.05
# A subprocess spends about a second on imports, so one is kept for the next call. After a long call it exits instead,
# which returns its memory to the system.
IDLE_TIMEOUT_SECONDS = 300
MAX_REUSABLE_CPU_SECONDS = 1
DISABLE_CANCELLATION = "disable cancellation"

_idle_subprocesses: queue.Queue[_Subprocess] = queue.Queue(maxsize=1)
_parent_connection: Connection | None = None  # set in a subprocess


@dataclass
class Cancellation:
    """Flags that another thread sets to stop a call. `is_forced` overrides `disable_cancellation`."""

    is_requested: bool = False
    is_forced: bool = False


class _Outcome(NamedTuple):
    result: Any
    error: BaseException | None
    is_reusable: bool


class _Subprocess:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, child_connection = context.Pipe()
        self._process = context.Process(target=_serve_calls, args=(child_connection,), daemon=True)
        with child_connection:
            self._process.start()
        self._last_used = time.monotonic()

    def is_usable(self) -> bool:
        # The margin keeps a call from racing with the subprocess's own idle timeout.
        return self._process.is_alive() and time.monotonic() - self._last_used < 0.9 * IDLE_TIMEOUT_SECONDS

    def call(self, function: Callable[[], Any], directory: Path, cancellation: Cancellation) -> _Outcome:
        is_cancellable = True
        try:
            self._connection.send((function, directory))
            while not (cancellation.is_forced or (cancellation.is_requested and is_cancellable)):
                if not self._connection.poll(POLL_INTERVAL_SECONDS):
                    continue
                message = self._connection.recv()
                if isinstance(message, _Outcome):
                    self._last_used = time.monotonic()
                    return message
                is_cancellable = False
                self._connection.send(DISABLE_CANCELLATION)
        except EOFError, OSError:
            self._process.join()
            if self._process.exitcode == -signal.SIGABRT:  # how native code reports a failed allocation
                raise MemoryError from None
            raise UnavailableError(
                f"the subprocess ended with exit code {self._process.exitcode}, possibly for lack of memory; "
                "it is safe to retry"
            ) from None
        raise CancelledError

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()


def run_in_subprocess[Result](
    function: Callable[[], Result], directory: Path, cancellation: Cancellation | None = None
) -> Result:
    """Return `function()`, whose temporary files go to `directory`. The subprocess never outlives its parent.

    Raises:
        MemoryError: An allocation failed in the subprocess.
        CancelledError: `cancellation` stopped the call.
    """
    subprocess = _acquire_subprocess()
    try:
        outcome = subprocess.call(function, directory, cancellation or Cancellation())
    except BaseException:
        subprocess.close()
        raise
    if outcome.is_reusable:
        _release_subprocess(subprocess)
    else:
        subprocess.close()
    if outcome.error:
        raise outcome.error
    result: Result = outcome.result
    return result


def _acquire_subprocess() -> _Subprocess:
    with suppress(queue.Empty):
        subprocess = _idle_subprocesses.get_nowait()
        if subprocess.is_usable():
            return subprocess
        subprocess.close()
    return _Subprocess()


def _release_subprocess(subprocess: _Subprocess) -> None:
    try:
        _idle_subprocesses.put_nowait(subprocess)
    except queue.Full:
        subprocess.close()


def disable_cancellation() -> None:
    """In a subprocess, let the current call run to its end even if cancellation is requested."""
    if _parent_connection:
        _parent_connection.send(DISABLE_CANCELLATION)
        _parent_connection.recv()


@contextmanager
def limit_memory(extra_bytes: int) -> Iterator[None]:
    """Fail allocations past `extra_bytes` more than this process has now. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        import resource

        data_pages = int(Path("/proc/self/statm").read_text().split()[5])
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        limit = data_pages * resource.getpagesize() + extra_bytes
        if soft_limit != resource.RLIM_INFINITY:
            limit = min(limit, soft_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would contain users' data
        resource.setrlimit(resource.RLIMIT_DATA, (limit, hard_limit))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, (soft_limit, hard_limit))
    else:
        yield


def collect_garbage_rarely() -> None:
    """For a process that does one bulk job: its rows hold no cycles, and looking for some is slow."""
    gc.freeze()
    gc.set_threshold(100_000)


def _serve_calls(connection: Connection) -> None:
    global _parent_connection
    _parent_connection = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group, and the parent handles it
    _silence_native_errors()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while connection.poll(IDLE_TIMEOUT_SECONDS):
            function, directory = connection.recv()
            collect_garbage_rarely()
            connection.send(_call_function(function, directory))
            gc.collect()


def _silence_native_errors() -> None:
    """At the memory limit, native code prints lines that would break the JSON log. The parent reports the failure."""
    os.environ["RUST_BACKTRACE"] = "0"  # Rust deadlocks if an allocation fails while it prints a backtrace
    sys.excepthook = lambda *_: None
    sys.unraisablehook = lambda _: None
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), 2)


def _call_function(function: Callable[[], Any], directory: Path) -> _Outcome:
    start_time = time.process_time()
    result, error = None, None
    try:
        with redirect_temporary_files(directory):
            result = function()
    except (InkstarError, OSError) as expected_error:
        error = expected_error
    except MemoryError:
        return _Outcome(None, MemoryError(), is_reusable=False)
    except Exception as unexpected_error:
        # The exception may not be picklable, and its message may quote a review.
        configure_logging("error")
        logger.exception("a subprocess raised an exception")
        return _Outcome(None, RuntimeError(f"a subprocess raised {type(unexpected_error).__name__}"), is_reusable=False)
    except BaseException:  # a Rust panic, which is how PyO3 reports that it could not allocate a Python object
        return _Outcome(None, MemoryError(), is_reusable=False)
    return _Outcome(result, error, is_reusable=time.process_time() - start_time < MAX_REUSABLE_CPU_SECONDS)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
