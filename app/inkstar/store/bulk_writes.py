"""Write many chunks in few transactions, without blocking other writers for more than one chunk.

On SQLite a commit writes every index page that it touched. A chunk's rows land on different pages of a large index,
so with one commit per chunk the cost per row would grow with the table.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

from sqlalchemy import Connection

from inkstar.store.database import SQLITE_CACHE_KIBIBYTES, Database
from inkstar.store.state import WriteTransaction

# Bounds the size of the WAL, the time of one commit, and the work that a crash discards.
MAX_TRANSACTION_SECONDS = 3
BULK_CACHE_KIBIBYTES = 192_000


def write_chunks[Chunk](
    database: Database,
    chunks: Iterable[Chunk],
    write_chunk: Callable[[WriteTransaction, Chunk], None],
    after_commit: Callable[[], None],
) -> None:
    """Call `write_chunk` for each chunk. A chunk is atomic; an error may also roll back the chunks just before it.

    `after_commit` runs without the write lock, so it may block.
    """
    iterator = iter(chunks)
    for first_chunk in iterator:
        with database.begin_write() as connection, _enlarge_page_cache(connection):
            deadline = time.monotonic() + MAX_TRANSACTION_SECONDS
            for chunk in chain([first_chunk], iterator):
                transaction = WriteTransaction(connection)
                write_chunk(transaction, chunk)
                transaction.save()
                if time.monotonic() > deadline or not database.can_extend_write():
                    break
        after_commit()


@contextmanager
def _enlarge_page_cache(connection: Connection) -> Iterator[None]:
    """Keep a transaction's modified pages in memory, so that SQLite writes each once."""
    if connection.dialect.name != "sqlite":
        yield
        return
    connection.exec_driver_sql(f"PRAGMA cache_size=-{BULK_CACHE_KIBIBYTES}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA cache_size=-{SQLITE_CACHE_KIBIBYTES}")
