import csv
import io

import pytest

from inkstar.service import spreadsheet_exports
from inkstar.service.sentiment import analyze_reviews
from tests.support.reviews import generate_reviews


def export_rows(api, **params):
    response = api.get("/export", params={"format": "csv", **params}).raise_for_status()
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def assert_rows_match_live_predictions(api):
    for row in export_rows(api):
        sentiment = api.request_json("GET", f"/reviews/{row['id']}/sentiment")
        assert (row["polarity"], row["reason"] or None) == (sentiment["polarity"], sentiment["reason"])
        expected = {"sentiment_score": sentiment["score"], "virtual_stars": sentiment["stars"]}
        for name, entry in sentiment["criteria"].items():
            if entry["mentioned"] and entry["source"] == "inferred":
                expected[f"inferred.{name}"] = entry["stars"]
        names = [name for name in row if name.startswith("inferred.") or name in expected]
        expected = {name: value for name, value in expected.items() if value is not None}
        assert {name: float(row[name]) for name in names if row[name]} == pytest.approx(expected, abs=0.011), row


def test_review_sheet_scores_only_what_the_snapshot_lacks(serve, sqlite_url, monkeypatch):
    api = serve(database_url=sqlite_url)
    api.request_json("PUT", "/criteria/屏幕", {"words": ["屏幕"]})
    api.add_reviews([*generate_reviews(30), generate_reviews(1, 30)[0] | {"reply_to": "u1", "text": "屏幕很好"}])
    api.rebuild()
    api.add_reviews([generate_reviews(1, 1)[0] | {"text": "屏幕太差了"}, *generate_reviews(1, 31)])
    api.request_json("PUT", "/reviews/r2/label", {"polarity": "neutral"})
    api.request_json("POST", "/moderation", {"review_ids": ["r3"]})
    assert_rows_match_live_predictions(api)

    scored_ids = set()

    def record_scored_reviews(cache, reviews, **options):
        scored_ids.update(review.row.id for review in reviews)
        return analyze_reviews(cache, reviews, **options)

    monkeypatch.setattr(spreadsheet_exports, "analyze_reviews", record_scored_reviews)
    spreadsheet_exports.write_review_sheet(api.runtime, spreadsheet_exports.ReviewFilter(), "csv", io.BytesIO())
    assert scored_ids == {"r1", "r2", "r3", "r31"}

    api.request_json("PUT", "/criteria/电池", {"words": ["电池"]})
    assert_rows_match_live_predictions(api)


def test_item_sheet_imports_with_its_attributes(serve, sqlite_url, tmp_path):
    api = serve(database_url=sqlite_url)
    attributes = {"price": 59.5, "in_stock": True, "region": ["华东", "华南"], "brand": "=A1"}
    fields = {"title": "手机", "description": "轻薄", "published_at": "2024-03-15T08:00:00Z", "attributes": attributes}
    item = api.request_json("PUT", "/items/m1", fields)
    restored = serve(database_url=f"sqlite:///{tmp_path}/restored.db")
    restored.post("/imports", content=api.get("/export?format=csv&per=item").content).raise_for_status()
    assert restored.request_json("GET", "/items/m1") == item
