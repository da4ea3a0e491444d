import pytest

from tests.support.files import build_csv_text, build_json_lines_text, get_read_error, read_content

IDS = {"user": ["u", "v", "w"], "item": ["m", "m", "n"]}
TEXTS = ["The lid leaks a little", "水开得很快，也不烫手", "Works as described"]
DATES = ["2021-02-03 10:00", "2022-03-04", "5 April 2023"]
TIMESTAMPS = [1_600_000_000, 1_610_000_000, 1_620_000_000]


def build_csv(columns):
    return build_csv_text([list(columns), *zip(*columns.values(), strict=True)])


def build_json_lines(columns):
    return build_json_lines_text(
        dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
    )


@pytest.mark.parametrize("build_file", [build_csv, build_json_lines])
@pytest.mark.parametrize(
    ("field", "columns", "expected_header"),
    [
        ("created_at", {"wann": DATES}, "wann"),
        ("created_at", {"ts": TIMESTAMPS}, "ts"),
        ("created_at", {"at": DATES, "answeredAt": ["", "", ""], "repliedAt": ["", DATES[0], ""]}, "at"),
        ("created_at", {"last_played": TIMESTAMPS, "ts_created": TIMESTAMPS, "ts_updated": TIMESTAMPS}, "ts_created"),
        ("created_at", {"posted_on": DATES, "posted_on_utc": DATES}, "posted_on_utc"),
        ("created_at", {"orderId": TIMESTAMPS, "price": [45_000, 39_900, 41_000], "birthday": DATES}, None),
        ("created_at", {"reply_date": ["", DATES[0], ""]}, None),
        ("rating", {"finalScore": [4, 5, 1], "helpful_score": [0, 9, 3], "average_rating": [4, 4, 3]}, "finalScore"),
        ("rating", {"note": ["★★★★☆", "★☆☆☆☆", "★★★☆☆"]}, "note"),
        ("rating", {"verdict": ["Recommended", "Not Recommended", "Recommended"]}, "verdict"),
        ("rating", {"voted_up": [1, 0, 1], "verified": [True, False, True]}, "voted_up"),
        ("rating", {"verified": [True, False, True], "hotel_class": ["4 stars", "4 stars", "3 stars"]}, None),
        ("reply_to", {"id": [1, 2, 3], "parent_id": [0, 1, 0]}, "parent_id"),
        ("reply_to", {"id": [1, 2, 3], "parent_id": [70, 70, 71]}, None),
        ("approved", {"status": ["approved", "spam", "approved"]}, "status"),
        ("approved", {"status": [0, 1, 0]}, None),
    ],
)
def test_a_column_is_mapped_by_its_values(tmp_path, build_file, field, columns, expected_header):
    report = read_content(tmp_path, build_file(IDS | {"text": TEXTS} | columns)).report
    assert report.columns.get(field) == expected_header


def test_the_text_is_the_prose_that_describes_neither_item_nor_user(tmp_path):
    columns = {
        "Produkt": ["Steel kettle with a lid", "Steel kettle with a lid", "Desk lamp in white"],
        "link": [f"https://example.com/some/long/path/{number}" for number in range(3)],
        "shop_response": ["Thank you very much", "We are sorry to hear", "Glad you like it"],
        "comments": [3, 0, 12],
        "Meinung": TEXTS,
    }
    assert [row.text for row in read_content(tmp_path, build_csv(IDS | columns)).reviews] == TEXTS


def test_ids_are_found_by_subject_and_attribute(tmp_path):
    columns = {"author.accountid": [1, 2, 3], "author.num_reviews": [5, 5, 5], "listing_slug": "abc", "text": TEXTS}
    rows = read_content(tmp_path, build_csv(columns)).reviews
    assert [(row.user_id, row.item_id) for row in rows] == [("1", "a"), ("2", "b"), ("3", "c")]


@pytest.mark.parametrize(("field", "cells"), [("created_at", DATES), ("text", TEXTS)])
def test_two_columns_that_fit_are_rejected_until_one_is_chosen(tmp_path, field, cells):
    content = build_csv(IDS | {"rating": [1, 2, 3], "eins": cells, "zwei": cells})
    assert get_read_error(tmp_path, content).diagnostic.parameters == {"field": field, "headers": ["eins", "zwei"]}
    assert read_content(tmp_path, content, columns={field: "zwei"}).report.columns[field] == "zwei"
    assert field not in read_content(tmp_path, content, columns={field: ""}).report.columns


def test_unapproved_reviews_are_hidden_and_zero_is_no_parent(tmp_path):
    columns = {"id": [1, 2, 3], "text": TEXTS, "comment_approved": ["1", "0", "spam"], "comment_parent": [0, 1, 0]}
    rows = read_content(tmp_path, build_json_lines(IDS | columns)).reviews
    assert [(row.hidden, row.reply_to) for row in rows] == [(False, None), (True, "1"), (True, None)]
