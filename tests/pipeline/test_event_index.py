from collections import defaultdict

import numpy as np
import pytest

from inkstar.data.events import EventColumns
from inkstar.pipeline.event_index import EventIndex
from inkstar.pipeline.review_index import take_columns


def generate_columns(rng, event_count):
    return EventColumns(
        users=rng.integers(0, 12, event_count, np.int32),
        items=rng.integers(0, 6, event_count, np.int32),
        types=rng.integers(1, 4, event_count, np.int16),
        times=rng.integers(-100, 100, event_count, np.int64),
    )


def list_rows(event_index):
    return list(zip(*(column.tolist() for column in event_index), strict=True))


@pytest.mark.parametrize("event_count", [0, 1, 300])
def test_events_are_aggregated_by_user_item_and_type(event_count):
    columns = generate_columns(np.random.default_rng(0), event_count)
    times_by_key = defaultdict(list)
    for *key, time in list_rows(columns):
        times_by_key[*key].append(time)
    expected = sorted((*key, max(times), len(times)) for key, times in times_by_key.items())
    event_index = EventIndex.from_columns([columns])
    assert list_rows(event_index) == expected
    for user in (None, 0, 5, 11, 12):
        assert list_rows(event_index.select_user(user)) == [row for row in expected if row[0] == user]


@pytest.mark.parametrize("seed", range(10))
def test_replacing_users_equals_indexing_all_events(seed):
    rng = np.random.default_rng(seed)
    old_columns = generate_columns(rng, 3 * seed**2)
    new_columns = generate_columns(rng, 20)
    user_keys = rng.choice(12, seed, replace=False).tolist()
    new_columns = take_columns(new_columns, np.isin(new_columns.users, user_keys))
    actual = EventIndex.from_columns([old_columns]).replace_users(user_keys, EventIndex.from_columns([new_columns]))
    expected = EventIndex.from_columns([take_columns(old_columns, ~np.isin(old_columns.users, user_keys)), new_columns])
    assert list_rows(actual) == list_rows(expected)
