import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkstar import limits
from inkstar.files.readers import json_values
from tests.support.files import get_read_error, read_content

FRAGMENTS = ['": NaN,', ": NaN}", "\\", "\\ud83d", "😊", ",", '"', "\n", "好", '":12345678901234567890123,']


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=5).map("".join), st.integers(1, 40), st.booleans())
def test_values_are_exact_at_any_block_length(tmp_path, monkeypatch, text, block_length, ensure_ascii):
    monkeypatch.setattr(json_values, "BLOCK_LENGTH", block_length)
    record = {"user_id": 10**25, "item_id": "m", "text": text, "rating": float("nan")}
    rows = read_content(tmp_path, json.dumps([record] * 2, ensure_ascii=ensure_ascii)).reviews
    assert [(row.user_id, row.text, row.rating) for row in rows] == [(str(10**25), text, None)] * 2


def test_bad_records_of_an_array_have_their_lines(tmp_path):
    records = [{"user": "u", "item": "m", "text": text} for text in ("a", "cut \ud83d", "b", ["c"])]
    bad_rows = []
    assert len(read_content(tmp_path, json.dumps(records, indent=1), skip=bad_rows.append).reviews) == 2
    assert [(row.error.location.line, row.error.location.record) for row in bad_rows] == [(7, 2), (17, 4)]
    assert bad_rows[0].error.diagnostic.code == "unpaired_surrogate"


def test_a_syntax_error_has_its_line(tmp_path):
    content = "[\n" + '{"user": "u", "item": "m"},\n' * 5_000 + '{"user": u}\n]'
    error = get_read_error(tmp_path, content)
    assert (error.diagnostic.code, error.location.line) == ("invalid_json", 5_002)


def test_the_size_limit_applies_to_one_value_and_not_to_the_array(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 2**18)
    records = [{"user": "u", "item": "m", "text": "x" * 1_000}] * 1_000
    assert len(read_content(tmp_path, json.dumps(records)).reviews) == 1_000
    error = get_read_error(tmp_path, json.dumps({"data": records}, indent=1))
    assert error.diagnostic.code == "json_value_too_large"


@pytest.mark.parametrize("extra", [{"images": [{"url": "a"}]}, {"replies": {"1": {"user": "v", "text": "no"}}}])
def test_a_record_with_nested_records_is_not_an_envelope(tmp_path, extra):
    [row] = read_content(tmp_path, json.dumps({"user": "u", "item": "m", "text": "ok"} | extra)).reviews
    assert row.text == "ok"
