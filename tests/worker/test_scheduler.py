"""The schedule of automatic rebuilds, on a simulated clock."""

from dataclasses import fields, replace
from itertools import pairwise

import pytest

from inkstar.pipeline.snapshot import SnapshotMetadata
from inkstar.store.state import DatabaseState
from inkstar.worker.scheduler import (
    DEBOUNCE_SECONDS,
    MAX_DELAY_SECONDS,
    MAX_RETRY_SECONDS,
    RebuildScheduler,
    get_due_rebuild_kind,
)

EMPTY_STATE = DatabaseState(**{field.name: 0 for field in fields(DatabaseState)})
METADATA = SnapshotMetadata(3, 1_000, 1_000, "default", "auto", "fingerprint", {})
UNCHANGED_STATE = replace(EMPTY_STATE, counter=1_000, model_version=3)


@pytest.mark.parametrize(
    ("state", "metadata", "kind"),
    [
        (EMPTY_STATE, None, None),
        (replace(EMPTY_STATE, counter=1), None, "full"),
        (UNCHANGED_STATE, METADATA, None),
        (replace(UNCHANGED_STATE, counter=1_029), METADATA, "refresh"),
        (replace(UNCHANGED_STATE, counter=1_030), METADATA, "full"),
        (replace(UNCHANGED_STATE, counter=1_030), METADATA._replace(change_sequence=1_029), "full"),
        (replace(UNCHANGED_STATE, counter=1_001, retrain_after=1_001), METADATA, "full"),
        (UNCHANGED_STATE, METADATA._replace(fingerprint="another"), "full"),
        (replace(UNCHANGED_STATE, model_version=4), METADATA, "full"),
    ],
    ids=["empty", "first", "unchanged", "few", "many", "refreshes add up", "erasure", "settings", "unreadable"],
)
def test_which_kind_is_due(state, metadata, kind):
    assert get_due_rebuild_kind(state, metadata, "fingerprint", review_count=1_000, event_count=0) == kind


@pytest.mark.parametrize(("event_sequence", "kind"), [(0, None), (1, "refresh"), (590, "refresh"), (610, "full")])
def test_event_changes_make_a_rebuild_due(event_sequence, kind):
    state = replace(UNCHANGED_STATE, event_sequence=event_sequence)
    assert get_due_rebuild_kind(state, METADATA, "fingerprint", review_count=1_000, event_count=10_000) == kind


def simulate_rebuilds(scheduler, get_counter, seconds, rebuild_seconds=0.0, succeeds=True):
    """Return the start times of rebuilds, for a worker that polls four times a second."""
    now = 0.0
    built_counter = 0
    start_times = []
    while now < seconds:
        if (counter := get_counter(now)) != built_counter and scheduler.is_due(counter, now):
            start_times.append(now)
            now += rebuild_seconds
            built_counter = counter if succeeds else built_counter
            scheduler.record_rebuild(rebuild_seconds, succeeds, now)
        now += 0.25
    return start_times


def test_a_change_is_rebuilt_after_the_debounce_delay():
    assert simulate_rebuilds(RebuildScheduler(None), lambda now: int(now >= 10), 60) == [10 + DEBOUNCE_SECONDS]


def test_a_burst_causes_one_rebuild():
    assert simulate_rebuilds(RebuildScheduler(None), lambda now: 1 + int(100 * min(now, 3)), 60) == [
        3 + DEBOUNCE_SECONDS
    ]


def test_a_steady_stream_does_not_starve_rebuilds():
    start_times = simulate_rebuilds(RebuildScheduler(None), lambda now: 1 + int(100 * now), 60)
    assert max(later - earlier for earlier, later in pairwise([0, *start_times, 60])) <= MAX_DELAY_SECONDS + 0.25


def test_costly_rebuilds_take_a_quarter_of_the_time():
    assert simulate_rebuilds(RebuildScheduler(None), lambda now: 1 + int(100 * now), 1_000, rebuild_seconds=100) == [
        5,
        405,
        805,
    ]


def test_the_interval_sets_the_cooldown():
    assert simulate_rebuilds(RebuildScheduler(30), lambda now: 1 + int(100 * now), 200, rebuild_seconds=50) == [
        5,
        85,
        165,
    ]


def test_failures_are_retried_with_bounded_exponential_backoff():
    gaps = [
        later - earlier
        for earlier, later in pairwise(simulate_rebuilds(RebuildScheduler(0), lambda now: 1, 10_000, succeeds=False))
    ]
    assert gaps == sorted(gaps)
    assert gaps[0] < 10
    assert gaps[-2:] == [MAX_RETRY_SECONDS] * 2
