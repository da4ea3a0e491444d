import io
import json
from contextlib import suppress
from datetime import UTC

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from inkstar.data.records import DataSettings, Review
from inkstar.errors import InvalidInputError, TooLargeError
from inkstar.files import export_format
from inkstar.files.escaping import escape_cell, unescape_cell
from inkstar.files.writers.spreadsheets import write_sheet
from tests.support.files import build_csv_text, build_json_lines_text, build_xlsx, read_content

seeded = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
SPECIAL_FRAGMENTS = [
    "=",
    "'",
    '"',
    ",",
    "\t",
    "\r",
    "\n",
    " ",
    "0",
    "7",
    "-",
    "E+",
    "@",
    "好",
    "😊",
    "<r>",
    "</r>",
    "_x000D_",
    "NULL",
]
special_texts = st.lists(st.sampled_from(SPECIAL_FRAGMENTS), max_size=5).map("".join)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | special_texts
names = texts.map(lambda text: "".join(filter(str.isprintable, text)).strip(".") or "x")
ratings = st.floats(1, 5)
reviews = st.builds(
    Review,
    id=st.none() | names,
    user_id=names,
    item_id=names,
    text=st.none() | texts,
    rating=st.none() | ratings,
    criteria=st.none() | st.dictionaries(names, ratings, max_size=3),
    created_at=st.none() | st.datetimes().map(lambda time: time.replace(year=2000, tzinfo=UTC)),
    reply_to=st.none() | names,
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | special_texts
    | st.sampled_from(["item", "review", "1/2/33", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(special_texts, inner, max_size=2),
    max_leaves=3,
)
KEYS = [
    "id",
    "type",
    "text",
    "rating",
    "criteria",
    "criteria.a",
    "date",
    "time",
    "item_title",
    "categories",
    "hidden",
    "label",
]


@seeded
@given(st.lists(reviews, min_size=1, max_size=4))
def test_posted_and_exported_records_read_back_exactly(tmp_path, posted_reviews):
    rows = [review.to_row(UTC) for review in posted_reviews]
    assert (
        read_content(
            tmp_path,
            build_json_lines_text(review.model_dump(mode="json") for review in posted_reviews),
            exact_user_ids=True,
        ).reviews
        == rows
    )
    rows[0] = rows[0]._replace(label="neutral", hidden=True)
    assert (
        read_content(
            tmp_path,
            export_format.serialize_records([export_format.build_settings_line(DataSettings())])
            + export_format.serialize_reviews(rows),
        ).reviews
        == rows
    )


@pytest.mark.parametrize("format", ["csv", "xlsx"])
@settings(seeded, max_examples=60)
@given(rows=st.lists(st.tuples(names, names, texts.map(lambda text: text or "x")), max_size=6))
@example(
    rows=[
        ("u", "m", text)
        for text in ("<r>\x01</r>", "<r>&</r>", "_x0041_x0000_", "_x0000\x01", "<r>_x0041_\x01 </r>", "_x005F_")
    ]
)
def test_own_sheets_read_back_exactly(tmp_path, format, rows):
    file = io.BytesIO()
    write_sheet(
        file, format, ["user_id", "item_id", "text", "hidden", "virtual_stars"], [[*row, False, 3] for row in rows]
    )
    assert [row[1:4] for row in read_content(tmp_path, file.getvalue()).reviews] == rows


@seeded
@given(texts)
def test_escaping_is_reversible_and_leaves_no_formula(text):
    assert unescape_cell(escape_cell(text)) == text
    assert not escape_cell(text).startswith(("=", "+", "@", "\t", "\r"))


@settings(seeded, max_examples=300)
@given(st.dictionaries(st.sampled_from(KEYS), json_values, max_size=4), st.booleans(), st.booleans())
def test_any_record_is_read_or_rejected(tmp_path, record, is_review, as_table):
    record = ({"user_id": "u", "item_id": "m"} if is_review else {"id": "m", "title": "t"}) | record
    content = build_csv_text([record, record.values()]).encode(errors="replace") if as_table else json.dumps(record)
    with suppress(InvalidInputError):
        assert read_content(tmp_path, content).report.rows == 1


TABLE = [["user_id", "item_id", "rating", "date", "text"], ["u", "m", 4, "2023-01-02", '好, "很好"']]
SAMPLES = [
    build_csv_text(TABLE).encode(),
    build_csv_text(TABLE).encode("utf-16"),
    json.dumps([dict(zip(*TABLE, strict=True))]).encode(),
    build_xlsx(TABLE),
]


@settings(seeded, max_examples=300)
@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_rejected(tmp_path, sample, relative_position, deleted_count, inserted):
    start = int(relative_position * len(sample))
    with suppress(InvalidInputError, TooLargeError):
        result = read_content(tmp_path, sample[:start] + inserted + sample[start + deleted_count :])
        assert len(result.reviews) + len(result.items) == result.report.rows
