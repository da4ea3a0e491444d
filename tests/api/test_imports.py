"""What an import does to stored data: identity of reviews, previews, the history and undo."""

import json

import pytest

from tests.support.files import build_csv_text, build_json_lines_text, parse_csv_records

REVIEWS = [
    ["ref", "user", "item", "stars", "when", "text", "headline"],
    ["a", "ann", "kettle", 5, "2023-09-21 06:30", "Boils quickly", "Great"],
    ["b", "ann", "lamp", 2, "2023-09-22 07:00", "", "Flickers"],
    ["c", "NULL", "kettle", 4, "2023-09-23 08:10", "Quiet enough", ""],
    ["d", "NULL", "kettle", 1, "2023-09-24 09:20", "", ""],
]
CSV = build_csv_text(REVIEWS)


def upload(api, content, **params):
    return api.post("/imports", content=content, params=params).raise_for_status().json()


def get_nonzero_counts(counts):
    return {outcome: count for outcome, count in counts.items() if count}


def export_data(api):
    return api.get("/export").raise_for_status().content


def list_reviews(api):
    return [record for record in map(json.loads, export_data(api).splitlines()) if record["type"] == "review"]


@pytest.fixture
def sqlite_api(serve, sqlite_url):
    return serve(database_url=sqlite_url)


def test_a_file_read_differently_adds_no_review(api):
    for first_options in ({"column": ["rating=", "title="]}, {"exact_user_ids": True}):
        import_id = upload(api, CSV, **first_options)["import_id"]
        for options in ({}, {"timezone": "Asia/Kathmandu"}, {"column": "id=ref"}):
            assert upload(api, CSV, **options)["stored"]["reviews"]["created"] == 0, options
        assert upload(api, CSV, timezone="Asia/Shanghai", overwrite=True)["stored"]["reviews"]["replaced"] == 4
        reviews = list_reviews(api)
        assert len(reviews) == len({review["user_id"] for review in reviews}) + 1 == 4
        assert [reviews[0][name] for name in ("rating", "title", "created_at")] == [5, "Great", "2023-09-20T22:30:00Z"]
        api.request_json("DELETE", f"/imports/{import_id}")


def test_a_newly_mapped_time_corrects_the_stored_review(sqlite_api):
    content = build_csv_text(REVIEWS[:4])
    upload(sqlite_api, content, column="created_at=")
    assert get_nonzero_counts(upload(sqlite_api, content, overwrite=True)["stored"]["reviews"]) == {"replaced": 3}
    assert get_nonzero_counts(upload(sqlite_api, content, column="rating=")["stored"]["reviews"]) == {"unchanged": 3}
    assert all(review["created_at"].startswith("2023") for review in list_reviews(sqlite_api))


def test_a_review_follows_a_change_of_the_item_column(sqlite_api):
    content = "user,asin,parent_asin,text,timestamp\nann,blue,towel,Soft,1600000000123\n"
    upload(sqlite_api, content, column="item_id=asin")
    upload(sqlite_api, content, overwrite=True)
    assert [review["item_id"] for review in list_reviews(sqlite_api)] == ["towel"]


def test_similar_reviews_stay_separate(sqlite_api):
    header = ["user", "item", "stars", "time", "text"]
    first = ["ann", "tea", 5, "2023-01-01 10:00", "Good"]
    upload(sqlite_api, build_csv_text([header, first]))
    hour_later = ["ann", "tea", 5, "2023-01-01 11:00", "Good"]
    assert upload(sqlite_api, build_csv_text([header, hour_later, first]))["stored"]["reviews"]["created"] == 1
    others = [
        ["ann", "tea", 5, "2023-01-02 11:00", "Good"],
        ["ann", "tea", 5, "2023-01-01 10:07", "Good"],
        ["ann", "tea", 5, "2023-01-01 10:00", "Stale"],
        ["ann", "tea", 1, "2023-01-01 10:00", "Good"],
        ["ann", "rice", 5, "2023-01-01 10:00", "Good"],
    ]
    assert upload(sqlite_api, build_csv_text([header, *others]))["stored"]["reviews"]["created"] == 5


def test_many_equal_anonymous_reviews_are_matched_one_to_one(sqlite_api):
    rows = [["匿名用户", "tea", f"2023-01-01 10:{index // 60:02}:{index % 60:02}", "好评"] for index in range(300)]
    content = build_csv_text([["user", "item", "time", "text"], *rows])
    upload(sqlite_api, content)
    assert get_nonzero_counts(upload(sqlite_api, content, timezone="Asia/Shanghai")["stored"]["reviews"]) == {
        "kept": 300
    }


@pytest.mark.parametrize("options", [{}, {"overwrite": True, "column": "id=id"}, {"dry_run": True}])
def test_ids_of_other_users_reviews_are_rejected(api, options):
    upload(api, "id,user,item,text\n1,ann,tea,Good\n")
    before = export_data(api)
    content = "id,user,item,text\n7,cy,tea,Fine\n1,bo,tea,Good\n"
    problem = api.post("/imports", content=content, params=options).json()
    assert (problem["code"], problem["parameters"]["other_user_id"]) == ("id_conflict", "ann")
    assert export_data(api) == before
    assert upload(api, content, column="id=")["stored"]["reviews"]["created"] == 2


def test_a_placeholder_does_not_hide_an_id_conflict(sqlite_api):
    header = "id,user,item,text,date\n"
    upload(sqlite_api, header + "1,匿名用户,tea,很香,2023-01-01\n")
    assert (
        sqlite_api.post("/imports", content=header + "1,匿名用户,tea,太苦,2023-02-01\n").json()["code"] == "id_conflict"
    )
    edited = header + "1,匿名用户,tea,非常香,2023-01-01\n"
    assert upload(sqlite_api, edited, overwrite=True)["stored"]["reviews"]["replaced"] == 1


def test_the_preview_equals_the_import(api):
    upload(api, "id,user,item,text,item_title\n1,ann,tea,Good,Tea\n2,ann,rice,Dry,\n3,bo,tea,Weak,Tea\n")
    api.request_json("DELETE", "/reviews/3")
    content = "id,user,item,text,item_title\n1,ann,tea,Good,Tea\n2,ann,rice,Wet,Rice\n3,bo,tea,Weak,\n4,cy,oil,Ok,Oil\n"
    for overwrite, expected in (
        (False, {"created": 1, "unchanged": 1, "kept": 2}),
        (True, {"created": 1, "replaced": 1, "unchanged": 2}),
    ):
        before = export_data(api)
        preview = upload(api, content, dry_run=True, overwrite=overwrite)["preview"]
        assert export_data(api) == before
        assert get_nonzero_counts(preview["reviews"]) == expected
        assert upload(api, content, overwrite=overwrite)["stored"] == preview


def test_undo_deletes_only_what_the_import_created(api):
    api.add_reviews([{"id": "earlier", "user_id": "ann", "item_id": "kettle", "text": "Old"}])
    before = export_data(api)
    review_import = api.post("/imports", files={"file": ("reviews.csv", CSV.encode())}).json()["import_id"]
    event_import = upload(api, "user,item,event\nbo,lamp,view\nbo,fan,cart\n")["import_id"]
    history = api.request_json("GET", "/imports", limit=1)
    [older] = api.request_json("GET", "/imports", cursor=history["next_cursor"])["imports"]
    assert (history["imports"][0]["kind"], older["file_name"], older["status"]) == (
        "events",
        "reviews.csv",
        "completed",
    )

    assert api.request_json("DELETE", f"/imports/{event_import}")["deleted"] == {"events": 2, "items": 1, "users": 1}
    assert api.request_json("DELETE", f"/imports/{review_import}")["deleted"] == {"reviews": 4, "items": 1, "users": 2}
    assert export_data(api) == before
    assert api.request_json("DELETE", f"/imports/{review_import}")["deleted"] == {}
    assert api.delete("/imports/99").status_code == 404
    assert {entry["status"] for entry in api.request_json("GET", "/imports")["imports"]} == {"undone"}
    assert upload(api, CSV)["stored"]["reviews"]["created"] == 4


def test_undo_keeps_items_that_were_reviewed_or_edited_since(sqlite_api):
    import_id = upload(sqlite_api, "item_id,title\ntea,Tea\nrice,Rice\noil,Oil\n")["import_id"]
    sqlite_api.add_reviews([{"user_id": "ann", "item_id": "tea"}])
    sqlite_api.request_json("PATCH", "/items/rice", {"attributes": {"price": 3}})
    sqlite_api.request_json("DELETE", f"/imports/{import_id}")
    assert [item["id"] for item in sqlite_api.request_json("GET", "/items")["items"]] == ["tea", "rice"]


def test_events_are_imported_once_and_exported(api, serve, tmp_path):
    feedback = {"FeedbackType": "Read", "UserId": "ann", "ItemId": "tea", "Timestamp": "2023-01-01", "Comment": ""}
    content = build_json_lines_text([feedback, feedback, feedback | {"FeedbackType": "like", "UserId": "0"}])
    assert get_nonzero_counts(upload(api, content)["stored"]["events"]) == {"created": 3}
    assert get_nonzero_counts(upload(api, content, dry_run=True)["preview"]["events"]) == {"unchanged": 3}
    api.request_json("PUT", "/event-types/read", {"weight": 0.5})
    copy = serve(database_url=f"sqlite:///{tmp_path}/copy.db")
    upload(copy, export_data(api))
    assert export_data(copy) == export_data(api)
    assert sorted(event["type"] for event in copy.request_json("GET", "/events")["events"]) == ["like", "read", "read"]
    assert list_reviews(copy) == []


def test_an_item_file_keeps_attributes_and_a_blank_cell_erases_nothing(sqlite_api):
    sqlite_api.request_json("PUT", "/items/tea", {"description": "Green", "attributes": {"origin": "Uji", "price": 9}})
    content = "item_id,title,price,in_stock\ntea,Sencha,12,\ntea,,,true\n"
    upload(sqlite_api, content)
    assert sqlite_api.request_json("GET", "/items/tea")["attributes"] == {"origin": "Uji", "price": 9, "in_stock": True}
    upload(sqlite_api, content, overwrite=True)
    item = sqlite_api.request_json("GET", "/items/tea")
    assert (item["title"], item["description"], item["attributes"]["price"]) == ("Sencha", "Green", 12)
    assert get_nonzero_counts(upload(sqlite_api, content)["stored"]["items"]) == {"unchanged": 1}


def test_a_problem_has_codes_and_names_http_options(sqlite_api):
    problem = sqlite_api.post("/imports", content="user,text\nann,Good\n").json()
    assert (problem["code"], problem["reading"]["columns"]) == (
        "missing_id_column",
        {"user_id": "user", "text": "text"},
    )
    assert "set=item_id=VALUE" in problem["detail"] and "--" not in problem["detail"]
    problem = sqlite_api.post("/imports", content='user,item,text,stars\nann,tea,"a\nb",5\nbo,tea,c,lots\n').json()
    [error] = problem["errors"]
    assert (error["code"], error["parameters"], error["location"]["row"]) == ("invalid_rating", {"value": "lots"}, 3)


def test_rejected_rows_can_be_downloaded_even_if_all_are_bad(sqlite_api):
    content = build_csv_text([["user", "item", "stars"], *([f"u{index}", "tea", "lots"] for index in range(1_100))])
    assert sqlite_api.post("/imports", content=content, params={"skip_bad": True}).json()["code"] == "all_rows_bad"
    response = sqlite_api.post("/imports/rejects", content=content).raise_for_status()
    assert 'filename="rejected.csv"' in response.headers["content-disposition"]
    assert len(parse_csv_records(response.content)) == 1_100
    assert upload(sqlite_api, response.content.replace(b",lots", b",4"))["stored"]["reviews"]["created"] == 1_100
