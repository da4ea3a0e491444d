import pytest

from inkstar.parallel.chunks import create_deferred_map, iter_slices, serial_map


@pytest.mark.parametrize("serial_chunk_count", [1, 3, 9])
def test_deferred_map_processes_each_chunk_once_and_in_order(serial_chunk_count):
    idle_states = iter([False] * (serial_chunk_count - 1) + [True])
    delegated_chunks = []

    def recording_map(function, shared, chunks):
        delegated_chunks.extend(chunks)
        return serial_map(function, shared, delegated_chunks)

    deferred_map = create_deferred_map(lambda: next(idle_states), recording_map)
    assert list(deferred_map(pow, 2, range(5))) == [1, 2, 4, 8, 16]
    assert delegated_chunks == list(range(serial_chunk_count, 5))


def test_slices_cover_the_range():
    assert list(iter_slices(5, 2)) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert list(iter_slices(0, 2)) == []
