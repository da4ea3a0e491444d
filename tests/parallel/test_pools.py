import threading
import time

from inkstar.parallel.pools import open_chunk_pool


def get_thread_id(_shared, _chunk):
    time.sleep(0.01)  # keeps this thread busy, so that the pool starts another if it may
    return threading.get_ident()


def test_the_thread_count_follows_joblib(monkeypatch):
    """joblib takes the minimum of this variable, the CPU affinity and the cgroup quota."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with open_chunk_pool() as chunk_map:
        assert len(set(chunk_map(get_thread_id, None, range(8)))) == 1
