"""Locks that limit concurrent write transactions."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

from inkstar.store.permissions import (
    LOCK_SUFFIX,
    OWNER_MODE,
    QUEUE_SUFFIX,
    copy_write_permissions,
    create_database_file,
)

POLL_INTERVAL_SECONDS = 0.001
MAX_POSTGRES_WRITERS = 6
OPEN_FLAGS = os.O_RDWR | getattr(os, "O_NOFOLLOW", 0)


class WriteLock:
    """One writer at a time on a SQLite file, across threads and processes, without starvation.

    Before 3.51.3 SQLite can lose a commit when two connections write and checkpoint at once; a lock held across each
    commit rules that out. Its own busy handler also lets an import starve every other writer.
    """

    def __init__(self, database: Path, timeout: float) -> None:
        self._timeout = timeout
        self._thread_lock = threading.Lock()
        self._database = database

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Raises TimeoutError. A waiter holds the queue lock, so a writer that has just finished cannot overtake it."""
        deadline = time.monotonic() + self._timeout
        with ExitStack() as stack:
            if not self._thread_lock.acquire(timeout=self._timeout):
                raise TimeoutError
            try:
                with self._lock_file(QUEUE_SUFFIX, deadline):
                    stack.enter_context(self._lock_file(LOCK_SUFFIX, deadline))
            finally:
                self._thread_lock.release()
            yield

    def has_waiter(self) -> bool:
        """Return whether another writer is waiting. Call while holding the lock."""
        try:
            with self._lock_file(QUEUE_SUFFIX, deadline=0):
                return False
        except TimeoutError:
            return True

    @contextmanager
    def _lock_file(self, suffix: str, deadline: float) -> Iterator[None]:
        descriptor = self._open_lock_file(f"{self._database}{suffix}")
        try:
            copy_write_permissions(self._database, descriptor)
            while not lock_descriptor(descriptor, blocking=False):
                if time.monotonic() >= deadline:
                    raise TimeoutError
                time.sleep(POLL_INTERVAL_SECONDS)
            try:
                yield
            finally:
                unlock_descriptor(descriptor)
        finally:
            os.close(descriptor)

    def _open_lock_file(self, path: str) -> int:
        try:
            # Without O_CREAT, which fs.protected_regular forbids on another user's file in a sticky directory.
            return os.open(path, OPEN_FLAGS)
        except FileNotFoundError:
            create_database_file(self._database)
        except PermissionError:
            if not os.access(self._database, os.W_OK):
                raise
            # The file predates a change of the database's owner or group. If its owner is in a transaction now,
            # SQLite's own lock still orders that transaction before this one.
            Path(path).unlink(missing_ok=True)
        return os.open(path, OPEN_FLAGS | os.O_CREAT, OWNER_MODE)


class WriteQuota:
    """Postgres orders writers itself, but those that wait there for a lock must leave connections for readers."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._semaphore = threading.Semaphore(MAX_POSTGRES_WRITERS)

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Raises TimeoutError."""
        if not self._semaphore.acquire(timeout=self._timeout):
            raise TimeoutError
        try:
            yield
        finally:
            self._semaphore.release()
