"""Hold the lease for the duration of a `with` block."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from inkstar.errors import UnavailableError
from inkstar.store.database import Database
from inkstar.store.lease import LeaseLostError, acquire_lease, release_lease, renew_lease

logger = logging.getLogger(__name__)
RENEWALS_PER_DURATION = 5


@contextmanager
def hold_lease(database: Database, duration_seconds: float) -> Iterator[int | None]:
    """Yield the fencing token, or None if another worker holds the lease."""
    fencing_token = acquire_lease(database, duration_seconds)
    if fencing_token is None:
        yield None
        return
    stop_event = threading.Event()

    def renew_until_stopped() -> None:
        with suppress(LeaseLostError):
            while not stop_event.wait(duration_seconds / RENEWALS_PER_DURATION):
                try:
                    renew_lease(database, fencing_token, duration_seconds)
                except UnavailableError as error:
                    logger.warning("cannot renew the lease: %s", error.detail)

    renewal_thread = threading.Thread(target=renew_until_stopped, name="lease", daemon=True)
    renewal_thread.start()
    try:
        yield fencing_token
    finally:
        stop_event.set()
        renewal_thread.join()
        with suppress(LeaseLostError, UnavailableError):
            release_lease(database, fencing_token)
