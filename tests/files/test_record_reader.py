"""However a table is saved, it contains the same reviews as when they are posted."""

import gzip
import json
from datetime import UTC, datetime

import pytest

from inkstar.data.items import Item
from inkstar.data.records import Review
from tests.support.files import build_csv_text, build_json_lines_text, build_xlsx, build_zip, read_content

HEADER = ["user_id", "item_id", "rating", "created_at", "text"]
ROWS = [
    ["0042", "kettle", 4.5, "2023-09-21 06:30", "水开得很快，手柄也不烫"],
    ["NA", "lamp", 1, "2023-10-02 22:05", '用了三天就不亮了,\n客服只回一句"不知道"'],
    ["阿青", "kettle", None, "2023-11-05 13:00", "-_- 味道有点大；放了一天才好"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
EXPECTED_ROWS = [Review(**record).to_row(UTC) for record in RECORDS]
CLEAN_CSV = build_csv_text([HEADER, *ROWS], lineterminator="\n")
CHINESE_HEADER = ["用户ID", "商品编号", "星级", "评价时间", "评价内容"]
TYPED_ROWS = [[*row[:3], datetime.fromisoformat(row[3]), row[4]] for row in ROWS]
FILE_VARIANTS = {
    "clean": CLEAN_CSV,
    "windows": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "gbk": build_csv_text([CHINESE_HEADER, *ROWS]).encode("gbk"),
    "utf-16 tabs": build_csv_text([CHINESE_HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "semicolons": "sep=;\n" + build_csv_text([HEADER, *ROWS], delimiter=";").replace("4.5", "4,5"),
    "pipes": build_csv_text([HEADER, *ROWS], delimiter="|"),
    "title and gaps": build_csv_text([["九月评价, 导出"], [], HEADER, ROWS[0], [""] * 5, [], *ROWS[1:], [" "]]),
    "index column": build_csv_text([["", *HEADER], *([number, *row] for number, row in enumerate(ROWS))]),
    "empty last columns": build_csv_text([[*row, "", ""] for row in [HEADER, *ROWS]]),
    "other spellings": build_csv_text([["User ID ", "PRODUCT-ID", "Stars (1-5)", "reviewTime", "Review Text"], *ROWS]),
    "two files joined": build_csv_text([HEADER, ROWS[0]]) + "\ufeff" + build_csv_text([HEADER, *ROWS[1:]]),
    "date and time apart": build_csv_text(
        [[*HEADER[:3], "date", "time", "text"], *([*row[:3], *row[3].split(), row[4]] for row in ROWS)]
    ),
    "ids kept from Excel": CLEAN_CSV.replace("0042", '"=""0042"""').replace("lamp", "lamp\t"),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "zip": build_zip({"export/reviews.csv": CLEAN_CSV, "__MACOSX/export/._reviews.csv": "x"}),
    "xlsx in a zip": build_zip({"reviews.xlsx": build_xlsx([HEADER, *TYPED_ROWS])}),
    "recbole": build_csv_text([[f"{name}:token" for name in HEADER], *ROWS], delimiter="\t"),
    "json keyed by id": json.dumps(dict(enumerate(RECORDS)), indent=1),
    "json keyed by id in an envelope": json.dumps({"meta": {"pages": 1}, "reviews": dict(enumerate(RECORDS))}),
    "json keyed by column": json.dumps({name: {n: row[name] for n, row in enumerate(RECORDS)} for name in HEADER}),
    "json pages": json.dumps([{"page": 1, "data": RECORDS[:2]}, {"page": 2, "data": RECORDS[2:]}]),
    "json from pandas": json.dumps(RECORDS).replace("null", "NaN"),
    "json": json.dumps(RECORDS, indent=2),
    "json in an envelope": json.dumps({"code": 0, "data": {"reviews": RECORDS}}),
    "json, nested": json.dumps(
        [{"user": {"id": row[0]}, **dict(list(RECORDS[n].items())[1:])} for n, row in enumerate(ROWS)]
    ),
    "json lines": build_json_lines_text(RECORDS) + "\n",
    "json lines from pandas": build_json_lines_text(RECORDS).replace("null", "NaN"),
    "json objects in a row": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "xlsx": build_xlsx([["导出"], [], CHINESE_HEADER, *TYPED_ROWS]),
    "xlsx, a sheet a month": build_xlsx([["说明"]], [HEADER, TYPED_ROWS[0]], [HEADER, *TYPED_ROWS[1:]]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_every_variant_gives_the_posted_reviews(tmp_path, variant):
    assert read_content(tmp_path, FILE_VARIANTS[variant]).reviews == EXPECTED_ROWS


def test_the_report_states_the_assumptions(tmp_path):
    content = build_csv_text([[*CHINESE_HEADER, "有用数"], *([*row, 3] for row in ROWS)]).encode("gbk")
    result = read_content(tmp_path, content, timezone="Asia/Shanghai")
    report = result.report
    assert (report.format, report.encoding, report.kind, report.rows) == ("csv", "gb18030", "reviews", 3)
    assert report.columns == dict(zip(HEADER, CHINESE_HEADER, strict=True))
    assert (report.ignored_columns, report.assumed_timezone) == (["有用数"], "Asia/Shanghai")
    assert report.sample[0]["created_at"] == "2023-09-20T22:30:00Z"


def test_columns_and_constants(tmp_path):
    columns = {"user_id": "谁", "text": "说了什么", "criteria.音质": "声音", "rating": ""}
    content = "谁,说了什么,声音,服务评分,评分\n7,不错,4,2,好评\n"
    [row] = read_content(tmp_path, content, columns=columns, constants={"item_id": "radio"}).reviews
    assert row == Review(user_id=7, item_id="radio", text="不错", criteria={"音质": 4, "服务": 2}).to_row(UTC)


def test_no_header(tmp_path):
    columns = {field: str(number + 1) for number, field in enumerate(HEADER)}
    assert read_content(tmp_path, build_csv_text(ROWS), header=False, columns=columns).reviews == EXPECTED_ROWS


def test_tabs_without_quoting(tmp_path):
    assert (
        read_content(tmp_path, 'user_id\titem_id\ttext\nu\tm\t"Great" it is not\n').reviews[0].text
        == '"Great" it is not'
    )


def test_a_databases_nulls_are_neither_ids_nor_replies(tmp_path):
    rows = read_content(tmp_path, "id,user_id,item_id,text,reply_to\nNULL,u,m,a,0\n\\N,u,m,b,NULL\n").reviews
    assert rows == [Review(user_id="u", item_id="m", text=text).to_row(UTC) for text in "ab"]


def test_merged_cells_and_numbers_as_ids(tmp_path):
    rows = [HEADER[:3], [100012345678, "a", 5], [None, "b", 4]]
    content = build_xlsx(rows, change=lambda book: book.active.merge_cells("A2:A3"))
    assert [row.user_id for row in read_content(tmp_path, content).reviews] == ["100012345678"] * 2


def test_a_review_file_titles_its_items(tmp_path):
    result = read_content(tmp_path, "用户ID,商品ID,商品名称,评分\nu,m,电水壶,5\nv,m,电水壶,4\n")
    assert [(item["id"], item["title"]) for item in result.items] == [("m", "电水壶")]


@pytest.mark.parametrize(
    "content",
    [
        "movieId,title,genres,hidden\n01,Up,Kids|Comedy,TRUE\n",
        "商品编号,商品名称,分类,下架\n01,Up,Kids、Comedy,是\n",
        "id,name,categories,hidden\n01,Up,\"['Kids', 'Comedy']\",1\n",
        "item_id:token\ttitle:token_seq\tclass:token_seq\thidden:token\n01\tUp\tKids Comedy\t1\n",
        '{"01": {"name": "Up", "Categories": ["Kids", "Comedy"], "IsHidden": true}}',
        '[{"id": "01", "title": "Up", "categories": ["Kids", "Comedy"], "hidden": true}]',
    ],
)
def test_items(tmp_path, content):
    expected = Item(id="01", title="Up", categories=["Kids", "Comedy"], hidden=True)
    assert read_content(tmp_path, content).items == [expected.model_dump()]


def test_a_blank_cell_in_a_later_row_keeps_the_items_fields(tmp_path):
    content = "user,item,text,item_title,item_categories\nu,m,a,Kettle,\nv,m,b,,Kitchen\nw,m,c,,\n"
    assert (
        read_content(tmp_path, content).items[-1] == read_content(tmp_path, "id,title,genre\nm,Kettle,Kitchen").items[0]
    )


def test_double_colons(tmp_path):
    content = '07::Up, Up: Away::Kids|Comedy\n08::"Q" Street::Drama\n'
    columns = {"id": "1", "title": "2", "categories": "3"}
    items = read_content(tmp_path, content, kind="items", header=False, columns=columns).items
    assert [(item["id"], item["title"], item["categories"]) for item in items] == [
        ("07", "Up, Up: Away", ["Kids", "Comedy"]),
        ("08", '"Q" Street', ["Drama"]),
    ]
