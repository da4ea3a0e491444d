from concurrent.futures import ThreadPoolExecutor

import pytest

from inkstar.store import bulk_writes
from inkstar.store.migrate import migrate_database
from inkstar.store.state import begin_write
from tests.support.inspection import connect_database, fetch_rows
from tests.support.servers import wait_until


@pytest.fixture
def database(sqlite_url, monkeypatch):
    monkeypatch.setattr(bulk_writes, "MAX_TRANSACTION_SECONDS", 3600)
    with connect_database(sqlite_url) as database:
        migrate_database(database)
        yield database


def test_chunks_share_a_transaction_until_another_writer_waits(database, sqlite_url):
    committed_counts = []
    other_writes = []

    def read_counter_as_writer():
        with connect_database(sqlite_url) as other_database, begin_write(other_database) as transaction:
            return transaction.state.counter

    def write_chunk(transaction, index):
        [(committed_count,)] = fetch_rows(sqlite_url, "SELECT counter FROM inkstar_state")
        committed_counts.append(committed_count)
        transaction.count_changes(1)
        if index == 2:
            other_writes.append(executor.submit(read_counter_as_writer))
            wait_until(lambda: not database.can_extend_write())

    with ThreadPoolExecutor(1) as executor:
        bulk_writes.write_chunks(database, range(5), write_chunk, after_commit=lambda: None)
    assert committed_counts == [0, 0, 0, 3, 3]
    assert other_writes[0].result() == 3
    assert fetch_rows(sqlite_url, "SELECT counter FROM inkstar_state") == [(5,)]
