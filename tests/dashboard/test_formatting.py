from hypothesis import given, settings
from hypothesis import strategies as st

from inkstar.dashboard.charts import Axis
from inkstar.dashboard.formatting import select_main_contributions, split_by_evidence

seeded = settings(derandomize=True, deadline=None)
OFFSETS = st.integers(0, 30)


@seeded
@given(st.text(max_size=25), st.lists(st.tuples(OFFSETS, OFFSETS)), st.none() | OFFSETS)
def test_highlighting_neither_loses_nor_repeats_text(text, spans, max_length):
    evidence = [{"field": "text", "start": start, "end": end, "weight": 1} for start, end in spans]
    assert (
        "".join(segment.text for segment in split_by_evidence(text, evidence, "text", max_length)) == text[:max_length]
    )


def test_offsets_count_code_points_within_their_own_field():
    evidence = [
        {"field": "text", "start": 2, "end": 4, "weight": -1},
        {"field": "pros", "start": 0, "end": 1, "weight": 1},
    ]
    assert list(split_by_evidence("😀𠮷很差!", evidence, "text")) == [("😀𠮷", None), ("很差", -1), ("!", None)]


def test_negative_contributions_are_not_shown():
    trend, liked = {"kind": "trend", "weight": 3}, {"kind": "review", "weight": 1, "item_id": "a"}
    negative = {"kind": "similar_users", "weight": -1, "users": 4}
    assert select_main_contributions([{"kind": "baseline", "weight": 9}, trend, liked, negative]) == [liked, trend]


@seeded
@given(st.integers(-500, 10**6), st.integers(0, 10**6), st.sampled_from([0.1, 0.4, 1]))
def test_an_axis_contains_its_range_and_has_few_ticks(low, length, min_step):
    axis = Axis.from_range(low / 4, (low + length) / 4, min_step)
    assert axis.low <= low / 4 <= (low + length) / 4 <= axis.high
    assert 2 <= len(axis.ticks) <= 7
