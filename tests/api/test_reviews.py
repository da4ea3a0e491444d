from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from inkstar.data.records import Review
from inkstar.service.reviews import create_concurrent_reviews

REVIEW = {"id": "r1", "user_id": "u1", "item_id": "i1", "text": "屏幕清晰，但是信号很差"}


def list_review_ids(api, **params):
    return [review["id"] for review in api.request_json("GET", "/reviews", **params)["reviews"]]


def test_review_is_stored_verbatim_and_scored_immediately(api):
    sent = REVIEW | {"text": " 信号很差\r\n<b>😀</b>\\N\t", "pros": "", "rating": 1.5, "criteria": {"信号": 1}}
    posted = api.post("/reviews", json=sent)
    assert posted.status_code == 201
    assert sent.items() <= posted.json().items()
    assert api.request_json("GET", "/reviews/r1") == posted.json()
    sentiment = api.request_json("GET", "/reviews/r1/sentiment")
    assert sentiment["model_version"] == 0
    assert sentiment["criteria"]["信号"]["stars"] == 1
    assert sentiment["criteria"]["信号"]["source"] == "given"
    assert sentiment["evidence"]
    assert all(sent["text"][e["start"] : e["end"]] == e["text"] for e in sentiment["evidence"])


def test_posting_an_id_again_replaces_it_and_keeps_its_time(api):
    first = api.request_json("POST", "/reviews", REVIEW | {"rating": 2})
    second = api.post("/reviews", json=REVIEW | {"text": "很好用", "item_id": "i2"})
    assert second.status_code == 200
    assert second.json()["created_at"] == first["created_at"]
    assert (second.json()["rating"], second.json()["sentiment"]["polarity"]) == (None, "positive")
    assert (list_review_ids(api, item_id="i1"), list_review_ids(api, item_id="i2")) == ([], ["r1"])


def test_a_retry_without_an_id_adds_and_changes_nothing(api):
    first = api.post("/reviews", json={"user_id": 42, "item_id": "i1", "text": "好", "rating": 5})
    backlog = api.request_json("GET", "/health")["backlog"]
    again = api.post("/reviews", json={"rating": 5.0, "user_id": "42", "item_id": "i1", "text": "好"})
    assert (first.status_code, again.status_code) == (201, 200)
    assert list_review_ids(api) == [first.json()["id"]]
    assert api.request_json("GET", "/health")["backlog"] == backlog


def test_special_characters_in_ids_work_in_every_route(api):
    for name in ("a/b", "50%2F", "商品1", "a b?c#d", "batch", "x/sentiment", "\"'\\", "😀" * 256):
        path = quote(name, safe="")
        api.request_json("POST", "/reviews", {"id": name, "user_id": name, "item_id": name, "text": "很好"})
        assert api.request_json("GET", f"/reviews/{path}")["id"] == name
        assert api.request_json("GET", f"/reviews/{path}/sentiment")["review_id"] == name
        assert api.request_json("GET", f"/items/{path}/summary")["item_id"] == name
        assert api.request_json("GET", f"/users/{path}/recommendations")["user_id"] == name
        assert api.request_json("GET", f"/users/{path}")["reviews"] == 1
        assert list_review_ids(api, user_id=name, item_id=name) == [name]
        api.request_json("DELETE", f"/reviews/{path}")
        assert api.get(f"/reviews/{path}").status_code == 404


def test_bad_input_names_its_field_and_stores_nothing(api):
    for field, value in [
        ("user_id", ""), ("user_id", ".."), ("user_id", "a\nb"), ("user_id", True), ("user_id", 1.5),
        ("item_id", "x" * 257), ("item_id", None), ("text", "a\0b"), ("text", "x" * 50_001), ("text", 5),
        ("rating", 6), ("rating", "5"), ("rating", True), ("criteria", {"口味": 0}), ("criteria", {"": 3}),
        ("criteria", {str(n): 3 for n in range(65)}), ("created_at", "yesterday"), ("created_at", "0001-01-01"),
        ("stars", 5),
    ]:  # fmt: skip
        response = api.post("/reviews", json=REVIEW | {field: value})
        assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
        assert response.json()["errors"][0]["field"].startswith(field)
    for field, literal in [("rating", "NaN"), ("rating", "1e999"), ("text", '"\\ud800"'), ("id", '"\\udc00"')]:
        body = f'{{"user_id": "u", "item_id": "i", "{field}": {literal}}}'
        response = api.post("/reviews", content=body, headers={"Content-Type": "application/json"})
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)
    assert (list_review_ids(api), api.request_json("GET", "/items")["items"]) == ([], [])


def test_a_batch_is_all_or_nothing_and_names_each_bad_index(api):
    batch = [REVIEW, REVIEW | {"id": "r2", "rating": 9}, {"item_id": "i"}, REVIEW | {"criteria": {"味道": 7}}]
    response = api.post("/reviews/batch", json=batch)
    assert response.status_code == 422
    assert [error["field"] for error in response.json()["errors"]] == ["[1].rating", "[2].user_id", "[3].criteria.味道"]
    assert list_review_ids(api) == []


def test_last_duplicate_id_in_a_batch_wins(api):
    assert api.add_reviews([REVIEW, REVIEW | {"text": "last"}])["created"] == 1
    assert api.request_json("GET", "/reviews/r1")["text"] == "last"
    assert api.add_reviews([]) == {"created": 0, "replaced": 0, "unchanged": 0, "ids": []}


def test_a_time_without_an_offset_is_in_the_sites_zone(serve, database_url):
    api = serve(database_url=database_url, timezone="Asia/Shanghai")
    stored = api.request_json("POST", "/reviews", REVIEW | {"created_at": "2026-03-01T08:00:00.000123"})
    assert stored["created_at"] == "2026-03-01T00:00:00.000123Z"
    assert list_review_ids(api, since="2026-03-01T08:00:00", until="2026-03-01T08:00:01") == ["r1"]
    assert list_review_ids(api, since="2026-03-01T08:00:00Z") == []


@pytest.mark.parametrize("rebuilt", [False, True])
def test_filters_and_cursors_give_each_review_once_newest_first(api, rebuilt):
    texts = ["很好吃 100% Fresh", "太难吃了", "。。。"]
    api.add_reviews(
        {"id": n, "user_id": n % 2, "item_id": n % 5, "text": texts[n % 3], "created_at": f"2026-01-0{1 + n // 20}"}
        for n in range(60)
    )
    if rebuilt:
        api.rebuild()
    api.request_json("PUT", "/reviews/0/label", {"polarity": "negative"})

    def list_all_pages(**params):
        page = api.request_json("GET", "/reviews", limit=7, **params)
        rest = list_all_pages(**params | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return [int(review["id"]) for review in page["reviews"]] + rest

    newest_first = range(59, -1, -1)
    assert list_all_pages() == list(newest_first)
    assert list_all_pages(user_id=1, item_id=2) == [n for n in newest_first if n % 10 == 7]
    assert list_all_pages(polarity="negative") == [n for n in newest_first if n % 3 == 1 or n == 0]
    assert list_all_pages(contains="0% fresh", since="2026-01-02") == [
        n for n in newest_first if n % 3 == 0 and n >= 20
    ]
    assert list_all_pages(contains="1_0") == list_all_pages(user_id="nobody") == []


def test_search_at_the_scan_limit_returns_a_short_page_with_a_cursor(serve, sqlite_url, monkeypatch):
    monkeypatch.setattr("inkstar.service.review_listing.MAX_SCANNED_ROWS", 10)
    api = serve(database_url=sqlite_url)
    api.add_reviews(REVIEW | {"id": n, "text": "rare" if n == 0 else "common"} for n in range(40))
    pages = [api.request_json("GET", "/reviews", contains="rare", limit=2)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(api.request_json("GET", "/reviews", contains="rare", limit=2, cursor=cursor))
    assert len(pages) > 2
    assert [review["id"] for page in pages for review in page["reviews"]] == ["0"]


def test_a_date_in_digits_is_that_date_and_not_seconds_since_1970(serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    review = {"id": "r", "user_id": "u", "item_id": "m"}
    for sent in (20240315, "20240315", 202403150000, 1710460800, 1710460800000, "1710460800.0"):
        assert (
            api.request_json("POST", "/reviews", review | {"created_at": sent})["created_at"] == "2024-03-15T00:00:00Z"
        )
    assert api.request_json("GET", "/reviews", since="20240316")["reviews"] == []
    assert "[0].created_at: this number" in api.post("/reviews/batch", json=[review | {"created_at": 2024}]).text
    assert "since: this number is not a date" in api.get("/reviews?since=2025").text


def build_rating(rating):
    return {"user_id": "u", "item_id": "m", "rating": rating}


def get_current_rating(api):
    profile = api.request_json("GET", "/users/u")
    [item] = profile["liked"] + profile["disliked"]
    assert api.request_json("GET", "/reviews")["reviews"][0]["rating"] == item["stars"]
    return item["stars"]


def test_returning_to_an_earlier_rating_is_not_a_retry(api):
    for rating in (5, 1):
        api.request_json("POST", "/reviews", build_rating(rating))
    api.rebuild()
    for rating in (5, 1, 5):
        response = api.request_json("POST", "/reviews", build_rating(rating))
        assert get_current_rating(api) == rating
    api.add_reviews([{"user_id": "u", "item_id": "m", "text": "同意", "reply_to": "v", "id": "reply"}])
    export = api.get("/export").content
    assert api.request_json("POST", "/reviews", build_rating(5)) == response
    counts = api.post("/imports", content="user_id,item_id,rating\nu,m,5\nu,m,1\n").json()["stored"]["reviews"]
    assert counts["unchanged"] == 2
    assert api.get("/export").content == export
    api.request_json("DELETE", "/reviews/reply")
    api.rebuild()
    assert get_current_rating(api) == 5


def test_a_batch_ends_at_its_last_rating_and_its_retry_changes_nothing(api):
    for ratings, expected_counts in [((5, 1, 5), (2, 0, 0)), ((5, 1), (0, 1, 1)), ((2, 5), (1, 1, 0))]:
        response = api.add_reviews(map(build_rating, ratings))
        assert (response["created"], response["replaced"], response["unchanged"]) == expected_counts
        assert get_current_rating(api) == ratings[-1]
        export = api.get("/export").content
        assert api.add_reviews(map(build_rating, ratings))["unchanged"] == 2
        assert api.get("/export").content == export


def test_a_file_ends_at_its_last_rating_and_keeps_the_ids_of_the_first_release(api):
    for expected_created in (2, 0):
        response = api.post("/imports", content="user_id,item_id,rating\nu,m,5\nu,m,1\nu,m,5\n")
        assert response.json()["stored"]["reviews"]["created"] == expected_created
        assert get_current_rating(api) == 5
    assert list_review_ids(api)[0] == "3c6a52914e745fecde63858adfc1006e"


def test_title_is_stored_and_changes_a_generated_id_only_as_the_only_text(api):
    review = {"user_id": "u", "item_id": "m", "text": "用了一周"}
    untitled = api.request_json("POST", "/reviews", review)
    titled = api.request_json("POST", "/reviews", review | {"title": "太失望了"})
    assert (titled["id"], titled["title"]) == (untitled["id"], "太失望了")
    assert list_review_ids(api, contains="失望") == [titled["id"]]
    assert '"title":"太失望了"' in api.get("/export").text
    assert (
        api.add_reviews({"user_id": "u", "item_id": "m", "title": title} for title in ("很好", "很差"))["created"] == 2
    )


def test_shared_commit_has_the_results_of_sequential_requests(api):
    bodies = [*map(build_rating, (5, 1, 5)), REVIEW | {"user_id": "v"}, REVIEW | {"user_id": "w", "text": "很好"}]
    results = create_concurrent_reviews(api.runtime, [Review(**body) for body in bodies])
    assert [is_new for _, is_new in results] == [True, True, False, True, False]
    for body, (response, _) in zip(bodies, results, strict=True):
        assert body.items() <= response.items()
    assert api.request_json("GET", "/reviews/r1")["text"] == "很好"
    api.request_json("DELETE", "/reviews/r1")
    assert get_current_rating(api) == 5


def test_invalid_request_does_not_fail_concurrent_requests(api):
    bodies = [REVIEW | {"id": str(index), "user_id": f"u{index}", "rating": 1 + index % 6} for index in range(24)]
    with ThreadPoolExecutor(len(bodies)) as executor:
        responses = list(executor.map(lambda body: api.post("/reviews", json=body), bodies))
        reads = list(executor.map(lambda body: api.get(f"/reviews/{body['id']}"), bodies))
    for body, response, read in zip(bodies, responses, reads, strict=True):
        if body["rating"] == 6:
            assert (response.status_code, read.status_code) == (422, 404)
        else:
            assert body.items() <= response.json().items()
            assert read.json() == response.json()
