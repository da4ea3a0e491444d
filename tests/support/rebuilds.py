"""Run the worker in the test's thread, for a server that runs in this process."""

from inkstar.store.rebuilds import queue_rebuild
from inkstar.store.state import begin_write
from inkstar.worker.loop import Worker


def run_queued_rebuilds(api):
    Worker(api.runtime.settings, api.runtime.database).run_queued()


def queue_automatic_rebuild(api, kind):
    """Queue an automatic rebuild of `kind`, and return its id. The API queues only full rebuilds."""
    with begin_write(api.runtime.database) as transaction:
        return queue_rebuild(transaction, "automatic", kind).id
