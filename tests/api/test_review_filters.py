"""The `hidden`, `category` and `contains` filters of review lists and exports."""

import csv

from inkstar.schemas.reviews import ReviewFilter
from inkstar.service import review_listing


def list_ids(api, **params):
    """Return the ids on all pages, with a page size of 2."""
    review_ids = []
    while True:
        page = api.request_json("GET", "/reviews", limit=2, **params)
        review_ids += [review["id"] for review in page["reviews"]]
        if not page["next_cursor"]:
            return review_ids
        params["cursor"] = page["next_cursor"]


def add_reviews(api, count):
    api.add_reviews(
        {
            "id": f"r{n}",
            "user_id": f"u{n % 4}",
            "item_id": f"m{n % 2}",
            "text": "太差了",
            "created_at": f"2024-03-0{n + 1}",
        }
        for n in range(count)
    )


def test_hidden_selects_hidden_reviews_and_those_of_hidden_users(api):
    add_reviews(api, 8)
    api.request_json("POST", "/moderation", {"review_ids": ["r0", "r1", "r6"], "user_ids": ["u1"]})
    assert len(list_ids(api)) == 8
    assert list_ids(api, hidden=True) == ["r6", "r5", "r1", "r0"]
    assert list_ids(api, hidden=False) == ["r7", "r4", "r3", "r2"]
    assert list_ids(api, hidden=True, item_id="m1", polarity="negative") == ["r5", "r1"]
    assert list_ids(api, hidden=True, user_id="u1", until="2024-03-06") == ["r1"]
    assert list_ids(api, hidden=True, since="2024-03-06") == ["r6", "r5"]
    export = api.get("/export?format=csv&hidden=false").content.decode("utf-8-sig")
    assert [row["id"] for row in csv.DictReader(export.splitlines())] == ["r7", "r4", "r3", "r2"]


def test_category_requires_every_value(api):
    api.request_json(
        "POST", "/items/batch", [{"id": "m0", "categories": ["书", "旧"]}, {"id": "m1", "categories": ["书"]}]
    )
    add_reviews(api, 4)
    assert list_ids(api, category="书") == ["r3", "r2", "r1", "r0"]
    assert list_ids(api, category=["书", "旧"]) == ["r2", "r0"]
    assert list_ids(api, category="电影") == []


def test_contains_ignores_case_accents_width_and_script(api):
    fields = {
        "a": {"text": "Best CAFÉ"},
        "b": {"pros": "導演很棒"},
        "c": {"title": "ＵＳＢ 100%"},
        "d": {"cons": "cafe\u0301"},
    }
    api.add_reviews({"id": name, "user_id": "u", "item_id": "m"} | texts for name, texts in fields.items())
    expected = {"café": "ad", "导演": "b", "導演": "b", "usb": "c", "%": "c", "_": "", "\u200b": ""}
    assert {phrase: "".join(sorted(list_ids(api, contains=phrase))) for phrase in expected} == expected


def test_a_count_is_a_lower_bound_only_past_the_scan_limit(serve, sqlite_url, monkeypatch):
    api = serve(database_url=sqlite_url)
    add_reviews(api, 8)
    assert review_listing.count_matching_reviews(api.runtime, ReviewFilter(item_id="m1")) == (4, True)
    api.request_json("POST", "/moderation", {"user_ids": ["u0", "u1", "u2"]})
    monkeypatch.setattr(review_listing, "MAX_SCANNED_ROWS", 2)
    monkeypatch.setattr(review_listing, "MAX_WINDOW_ROWS", 2)
    assert review_listing.count_matching_reviews(api.runtime, ReviewFilter(hidden=True)) == (4, False)
