from datetime import UTC, datetime

import pytest

from tests.support.files import build_csv_text, build_json_lines_text, get_read_error, read_content


@pytest.mark.parametrize("placeholder", ["NULL", "0", "A Google user", "匿名用户", "j***y", "张*"])
def test_rows_with_a_placeholder_share_no_user(tmp_path, placeholder):
    content = build_csv_text(
        [["user", "item", "text"], [placeholder, "m", "a"], [placeholder, "m", "b"], ["NA", "m", "c"]]
    )
    result = read_content(tmp_path, content)
    exact_rows = read_content(tmp_path, content, exact_user_ids=True).reviews
    assert (len({row.user_id for row in result.reviews}), result.report.anonymous_rows) == (3, 2)
    assert [row.user_id for row in exact_rows] == [placeholder, placeholder, "NA"]
    assert [row.id for row in result.reviews] == [row.id for row in exact_rows]


def test_the_error_for_a_blank_user_offers_options_that_work(tmp_path):
    content = "buyer,item,text\nann,m,a\n,m,b\n"
    assert "--column user_id=buyer and --set user_id=anonymous" in get_read_error(tmp_path, content).detail
    result = read_content(tmp_path, content, columns={"user_id": "buyer"}, constants={"user_id": "anonymous"})
    assert (result.reviews[0].user_id, result.report.anonymous_rows) == ("ann", 1)


@pytest.mark.parametrize(("second_title", "field"), [("Too long", "title"), ("Salt Lake", "item_title")])
def test_a_title_that_is_constant_per_item_is_the_items(tmp_path, second_title, field):
    content = f"user,item,rating,title\nu,m,5,Salt Lake\nv,m,2,{second_title}\n"
    assert read_content(tmp_path, content).report.columns[field] == "title"


def test_two_equal_titles_beside_texts_are_the_reviews(tmp_path):
    content = "user,item,text,title\nu,m,Soft,Five stars\nv,m,Warm,Five stars\n"
    assert [row.title for row in read_content(tmp_path, content).reviews] == ["Five stars"] * 2


@pytest.mark.parametrize(
    ("content", "options", "kind"),
    [
        ("user,item,type\nu,m,view\n", {}, "events"),
        ("visitorid,itemid,event,transactionid\nu,m,addtocart,\n", {}, "events"),
        ("user,item,ts\nu,m,1600000000\n", {"constants": {"type": "purchase"}}, "events"),
        ("user,item,type,text\nu,m,verified,Good\n", {}, "reviews"),
        ("user,item,action,rating\nu,m,rate,4\n", {}, "reviews"),
        ('{"type": "review", "user_id": "u", "item_id": "m"}', {}, "reviews"),
        ("sku,attributes.price\nm,5\n", {}, "items"),
        ("m,Kettle\n", {"header": False, "columns": {"item_id": "1", "title": "2"}}, "items"),
        ("sku,price\nm,5\n", {"kind": "items"}, "items"),
    ],
)
def test_the_kind_is_inferred(tmp_path, content, options, kind):
    report = read_content(tmp_path, content, **options).report
    assert (report.kind, report.rows) == (kind, 1)


def test_other_columns_of_a_catalogue_are_typed_attributes(tmp_path):
    table = [
        ["sku", "name", "price", "weight", "in_stock", "zip", "colours", "release_date", "notes", "a=b"],
        ["m", "Kettle", "¥1,299.00", "0,5", "yes", "02134", "red|blue", "2020-05-06", "long " * 99, "1"],
        ["n", "Lamp", "N/A", "2", "no", "90210", "white", "", "", "2"],
    ]
    result = read_content(tmp_path, build_csv_text(table), timezone="Asia/Shanghai")
    assert [item["attributes"] for item in result.items] == [
        {"price": 1299, "weight": 0.5, "in_stock": True, "zip": "02134", "colours": ["red", "blue"]},
        {"weight": 2, "in_stock": False, "zip": "90210", "colours": ["white"]},
    ]
    assert result.items[0]["published_at"] == datetime(2020, 5, 5, 16, tzinfo=UTC)
    assert result.report.ignored_columns == ["notes", "a=b"]
    only_price = read_content(tmp_path, build_csv_text(table), columns={"attributes": "", "attributes.cost": "price"})
    assert only_price.items[0]["attributes"] == {"cost": 1299}


def test_attributes_in_json_keep_their_types(tmp_path):
    record = {"id": "m", "title": "Kettle", "description": ["Steel.", "1 litre."], "code": "59", "images": [{"a": 1}]}
    [item] = read_content(tmp_path, build_json_lines_text([record | {"attributes": {"price": 59}}])).items
    assert (item["description"], item["attributes"]) == ("Steel.\n1 litre.", {"price": 59, "code": "59"})
