"""Run the worker process, and supervise it from the server: restart it when it exits, and stop it with its parent."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from multiprocessing.connection import wait

from inkstar.errors import InkstarError
from inkstar.logs import configure_logging
from inkstar.settings import load_settings
from inkstar.worker.memory import limit_malloc_arenas

logger = logging.getLogger(__name__)
RESTART_DELAY_SECONDS = 1
SIGNAL_POLL_SECONDS = 0.1
STOP_TIMEOUT_SECONDS = 0.5
GRACE_PERIOD_SECONDS = 5
# Rebuilds run at a lower CPU priority than requests.
NICENESS = 10
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@contextmanager
def supervise_worker() -> Iterator[None]:
    stop_event = threading.Event()
    supervisor = threading.Thread(target=_restart_until_stopped, args=(stop_event,), name="supervisor")
    supervisor.start()
    try:
        yield
    finally:
        stop_event.set()
        supervisor.join()


def run_worker() -> None:
    """Run a worker process. SIGTERM stops it immediately and releases the lease to the next worker."""
    limit_malloc_arenas()
    # A handler that raised could interrupt a transaction or a lock, so it only records the signal.
    signals: list[int] = []
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, lambda received, _: signals.append(received))
    threading.Thread(target=_force_exit_after_signal, args=(signals,), name="exit-timeout", daemon=True).start()
    stop_with_parent()
    settings = load_settings()
    configure_logging(settings.log_level)

    import scipy.optimize  # noqa: F401  (only training needs it, and the first rebuild should not wait for it)

    from inkstar.store.opening import open_database
    from inkstar.worker.loop import Worker

    with open_database(settings) as database:
        worker = Worker(settings, database)
        # A rebuild allocates millions of short-lived rows, and the default threshold costs 5% of its time.
        gc.freeze()
        gc.set_threshold(50_000)
        if hasattr(os, "nice"):
            os.nice(NICENESS)
        loop_future = futures.ThreadPoolExecutor(1, "loop").submit(worker.run_until_stopped)
        while not signals and not loop_future.done():
            time.sleep(SIGNAL_POLL_SECONDS)
        if loop_future.done():
            return loop_future.result()
        worker.stop()
        futures.wait([loop_future], STOP_TIMEOUT_SECONDS)
    logger.info("the worker stopped")
    os._exit(0)  # a rebuild's threads may still be computing, and can no longer publish


def stop_with_parent() -> None:
    """In a child process, shut down when the parent is gone, even if it was killed."""

    def watch_parent(sentinel: int) -> None:
        wait([sentinel])
        os.kill(os.getpid(), signal.SIGTERM)
        _exit_after_grace_period()

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch_parent, args=(parent.sentinel,), name="parent", daemon=True).start()


def _force_exit_after_signal(signals: list[int]) -> None:
    while not signals:
        time.sleep(SIGNAL_POLL_SECONDS)
    _exit_after_grace_period()


def _exit_after_grace_period() -> None:
    time.sleep(GRACE_PERIOD_SECONDS)
    os._exit(1)


def _restart_until_stopped(stop_event: threading.Event) -> None:
    while True:
        try:
            exit_description = f"exited with code {_run_worker_process(stop_event)}"
        except OSError as error:
            exit_description = f"could not be started ({error.strerror})"
        if stop_event.wait(RESTART_DELAY_SECONDS):
            return
        logger.error("the worker %s; restarting it", exit_description)


def _run_worker_process(stop_event: threading.Event) -> int | None:
    process = multiprocessing.get_context("spawn").Process(target=_run_supervised_worker, name="worker")
    process.start()
    logger.info("started a worker", extra={"fields": {"pid": process.pid}})
    while process.is_alive() and not stop_event.wait(0.1):
        pass
    process.terminate()
    process.join(GRACE_PERIOD_SECONDS)
    process.kill()
    process.join()
    return process.exitcode


def _run_supervised_worker() -> None:
    """Log exceptions here: the default traceback would break the log format, and might quote a review."""
    try:
        run_worker()
    except Exception as error:
        logger.exception("the worker failed: %s", error.detail if isinstance(error, InkstarError) else "an exception")
        sys.exit(1)
