import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from inkstar import limits
from inkstar.api import body_limits
from inkstar.errors import TooLargeError, UnavailableError
from inkstar.files import record_reader
from inkstar.files.options import ReadOptions
from inkstar.files.report import ImportReport
from inkstar.schemas.files import ExportParams
from inkstar.service import exports, imports
from inkstar.service.import_staging import stage_file
from inkstar.store import exports as store_exports
from tests.support.files import build_csv_text, build_json_lines_text, parse_csv_records, read_content

TABLE = "id,用户ID,商品ID,商品名称,评分,评论内容\nr1,007,m1,电水壶,5,质量很好\nr2,阿青,m2,台灯,1,太差了\n".encode("gbk")
REVIEWS = [
    {
        "id": "1234567890123456789",
        "user_id": "007",
        "item_id": "a/b",
        "text": "=1+1 屏幕很好\r\n",
        "rating": 4.5,
        "criteria": {"服务": 2},
    },
    {"id": "r2", "user_id": "u2", "item_id": "a/b", "text": "太差了，非常失望", "reply_to": "007"},
    {"id": "r3", "user_id": "spammer", "item_id": "m", "text": "", "pros": "便宜"},
    {"id": "r4", "user_id": "u2", "item_id": "m", "text": "质量很差", "created_at": "2020-02-29T01:02:03.456789+08:00"},
]


def upload(api, content, **options):
    response = api.post("/imports", content=content, params=options)
    assert response.status_code == 200, response.text
    return response.json()


def export_data(api, **options):
    response = api.get("/export", params=options)
    assert response.status_code == 200, response.text
    return response.content


def list_stored_ids(api):
    return [record["id"] for record in map(json.loads, export_data(api).splitlines()) if record["type"] == "review"]


def store_sample_data(api):
    api.add_reviews(REVIEWS)
    api.request_json("PUT", "/items/m", {"title": "台灯", "categories": ["家居, 灯具"], "hidden": True})
    api.request_json("PUT", "/items/unreviewed", {"title": ""})
    api.request_json("PUT", "/criteria/屏幕", {"words": ["屏幕"]})
    api.request_json("PUT", "/reviews/r4/label", {"polarity": "neutral"})
    api.request_json("POST", "/moderation", {"review_ids": ["r2"], "user_ids": ["spammer"]})
    return api


def generate_reviews(count):
    return build_json_lines_text(
        {"id": n, "user_id": n % 97, "item_id": n % 13, "text": "质量很好"} for n in range(count)
    )


@pytest.fixture(autouse=True)
def _use_small_chunks(monkeypatch):
    monkeypatch.setattr(record_reader, "RECORDS_PER_CHUNK", 2_000)


@pytest.fixture
def sqlite_api(serve, sqlite_url):
    return serve(database_url=sqlite_url)


def test_a_file_is_stored_once(api):
    assert upload(api, TABLE, dry_run=True)["reading"]["columns"]["text"] == "评论内容"
    assert list_stored_ids(api) == []
    assert upload(api, TABLE)["stored"]["reviews"]["created"] == 2
    assert upload(api, gzip.compress(TABLE))["stored"]["reviews"] == {
        "created": 0,
        "replaced": 0,
        "unchanged": 2,
        "kept": 0,
    }
    assert api.request_json("GET", "/reviews/r1")["user_id"] == "007"
    assert api.request_json("GET", "/items/m1")["title"] == "电水壶"


def test_a_form_carries_the_file_and_options(sqlite_api):
    data = {"column": ["text=心得"], "set": ["item_id=m"], "encoding": ""}
    response_body = sqlite_api.post(
        "/imports", files={"file": ("a.csv", "user,心得\nu,很好\n".encode())}, data=data
    ).json()
    assert response_body["reading"]["sample"][0]["text"] == "很好"
    assert sqlite_api.post("/imports", files={"file": ("a.csv", TABLE)}, data={"dryrun": "1"}).status_code == 422
    assert sqlite_api.post("/imports", files={"note": (None, "no file")}).status_code == 422
    assert (
        sqlite_api.post(
            "/imports", content=b"x", headers={"Content-Type": "multipart/form-data; boundary=a"}
        ).status_code
        == 422
    )
    assert len(list_stored_ids(sqlite_api)) == 1


def test_a_bad_last_row_stores_nothing_unless_it_is_skipped(sqlite_api):
    content = generate_reviews(5_000) + '{"user_id": "u", "item_id": "m", "rating": 9}\n'
    response = sqlite_api.post("/imports", content=content)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "line 5001, column 'rating'")
    assert list_stored_ids(sqlite_api) == []
    response_body = upload(sqlite_api, content, skip_bad=True)
    assert (response_body["stored"]["reviews"]["created"], response_body["skipped"][0]["line"]) == (5_000, 5_001)


def test_of_equal_ids_the_last_wins_unless_they_are_different_reviews(sqlite_api):
    content = generate_reviews(2_500) + build_json_lines_text([{"id": 0, "user_id": 0, "item_id": 0, "text": "改了"}])
    assert upload(sqlite_api, content)["repeated_ids"] == 1
    assert sqlite_api.request_json("GET", "/reviews/0")["text"] == "改了"
    conflicting = build_csv_text([["id", "user", "item", "text"], ["x", "u", "m", "a"], ["x", "v", "m", "b"]])
    assert "column=id=" in sqlite_api.post("/imports", content=conflicting).json()["detail"]
    assert upload(sqlite_api, conflicting, column="id=")["stored"]["reviews"]["created"] == 2


def test_an_interrupted_import_is_finished_by_repeating_it(api, monkeypatch, tmp_path):
    content = generate_reviews(2_500)
    upsert_reviews = imports.upsert_reviews

    def fail_on_the_second_chunk(transaction, rows, *args, **kwargs):
        counts = upsert_reviews(transaction, rows, *args, **kwargs)
        if rows[0].id != "0":
            raise OSError(28, "No space left on device")
        return counts

    path = tmp_path / "reviews.jsonl"
    path.write_text(content, "utf-8")
    with (
        monkeypatch.context() as patch,
        stage_file(path, ReadOptions(), api.runtime.data_settings, ImportReport()) as staged,
    ):
        patch.setattr(imports, "upsert_reviews", fail_on_the_second_chunk)
        patch.setattr("inkstar.store.bulk_writes.MAX_TRANSACTION_SECONDS", 0)  # one commit per chunk
        with pytest.raises(UnavailableError, match="No space left"):
            imports.Importer(api.runtime.database, staged, overwrite=False).store(None, [])
    assert upload(api, content)["stored"]["reviews"] == {"created": 500, "replaced": 0, "unchanged": 2_000, "kept": 0}


def test_writes_go_on_during_a_large_import(api):
    with ThreadPoolExecutor(1) as pool:
        running, posted = pool.submit(upload, api, generate_reviews(30_000)), 0
        while not running.done():
            api.add_reviews([{"id": f"p{posted}", "user_id": "u", "item_id": "m"}])
            posted += 1
    ids = list_stored_ids(api)
    assert len(ids) == running.result()["stored"]["reviews"]["created"] + posted == 30_000 + posted
    assert any(name.startswith("p") for name in ids[ids.index("0") : ids.index("29999")])


def test_the_upload_limit_applies_to_a_chunked_body(sqlite_api, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 1_000)
    monkeypatch.setitem(body_limits.MAX_BYTES_BY_PATH, "/imports", 1_000)
    assert sqlite_api.post("/imports", content=iter([TABLE] * 20)).status_code == 413
    with pytest.raises(TooLargeError, match="unpacks"):  # a subprocess would not see the patched limit
        read_content(tmp_path, gzip.compress(TABLE * 20))


def test_an_export_restores_sqlite_to_postgres_exactly(sqlite_api, serve, postgres_url):
    dump, copy = export_data(store_sample_data(sqlite_api)), serve(database_url=postgres_url, timezone="Asia/Tokyo")
    upload(copy, dump)
    assert export_data(copy) == dump
    for path in ("/reviews", "/items", "/criteria"):
        assert copy.request_json("GET", path) == sqlite_api.request_json("GET", path)


def test_an_old_export_undoes_no_edit_unless_told_to(api):
    dump = export_data(store_sample_data(api))
    api.add_reviews([REVIEWS[0] | {"text": "改了"}])
    api.request_json("PUT", "/items/m", {"title": "新台灯", "categories": ["灯"]})
    api.request_json("PUT", "/criteria/屏幕", {"words": ["显示"]})
    api.request_json("POST", "/moderation", {"user_ids": ["spammer"], "hidden": False})
    edited = export_data(api)
    assert [counts["kept"] for counts in upload(api, dump)["stored"].values()] == [1, 1, 1, 1]
    assert export_data(api) == edited
    upload(api, dump, overwrite=True)
    assert export_data(api) == dump


def test_an_item_file_changes_only_what_it_mentions(sqlite_api):
    upload(sqlite_api, TABLE)
    upload(sqlite_api, "item_id,title,categories\nm1,别的名字,厨房\n")
    assert (item := sqlite_api.request_json("GET", "/items/m1"))["title"] == "电水壶" and item["categories"] == ["厨房"]
    upload(sqlite_api, "item_id,title\nm1,新名字\n", overwrite=True)
    assert (item := sqlite_api.request_json("GET", "/items/m1"))["title"] == "新名字" and item["categories"] == ["厨房"]


def test_an_export_is_a_consistent_snapshot(api, monkeypatch):
    before = export_data(store_sample_data(api))

    def delete_first(connection, state):
        api.request_json("DELETE", "/reviews/r4")
        return store_exports.iter_review_pages(connection, state)

    monkeypatch.setattr(exports, "iter_review_pages", delete_first)
    file = io.BytesIO()
    exports.write_export(api.runtime, ExportParams(), file)
    assert file.getvalue() == before
    assert "r4" not in list_stored_ids(api)


def test_sheets_add_sentiment_and_follow_filters(api):
    store_sample_data(api).rebuild()
    [row] = parse_csv_records(export_data(api, format="csv", polarity="positive", item_id="a/b"))
    sentiment = api.request_json("GET", f"/reviews/{REVIEWS[0]['id']}/sentiment")
    assert (row["text"], row["criteria.服务"]) == ("'" + REVIEWS[0]["text"], "2.0")
    assert (float(row["virtual_stars"]), float(row["inferred.屏幕"])) == (
        sentiment["stars"],
        sentiment["criteria"]["屏幕"]["stars"],
    )
    header, *rows = openpyxl.load_workbook(
        io.BytesIO(export_data(api, format="xlsx", per="item", user_id="007"))
    ).active.values
    [item], summary = (
        [dict(zip(header, row, strict=True)) for row in rows],
        api.request_json("GET", "/items/a%2Fb/summary"),
    )
    assert (item["review_count"], item["stars"], item["stars.服务"]) == (1, summary["stars"], 2)
    assert api.get("/export", params={"item_id": "m"}).status_code == 422


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_own_sheets_import_again(sqlite_api, serve, tmp_path, format):
    copy = serve(database_url=f"sqlite:///{tmp_path}/copy.db")
    upload(copy, export_data(store_sample_data(sqlite_api), format=format, per="item"))
    upload(copy, export_data(sqlite_api, format=format))
    for name in (REVIEWS[0]["id"], "r2", "r4"):
        copied, original = (
            api.request_json("GET", f"/reviews/{name}") | {"sentiment": None} for api in (copy, sqlite_api)
        )
        if format == "xlsx":  # Excel keeps no microseconds
            copied["created_at"], original["created_at"] = copied["created_at"][:16], original["created_at"][:16]
        assert copied == original
    assert copy.request_json("GET", "/items/m") == sqlite_api.request_json("GET", "/items/m")
