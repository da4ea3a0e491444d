"""The use cases that only the dashboard calls."""

from datetime import date

import pytest

from inkstar.runtime import backlog
from inkstar.service import search
from inkstar.service.details import get_item_detail, get_user_detail
from inkstar.service.overview import get_overview
from inkstar.service.search import SearchParams, search_items, search_users

GOOD, BAD = "非常好，很满意", "太差了，很失望"


def build_review(user, item, text=GOOD, day="2024-03-01", **fields):
    return {"id": f"{user}.{item}", "user_id": user, "item_id": item, "text": text, "created_at": day} | fields


def get_ids(result):
    return [entry.id for entry in result.entries]


def test_the_overview_includes_changes_after_the_snapshot(api):
    api.add_reviews([build_review("a", "x"), build_review("b", "x"), build_review("c", "y"), build_review("d", "y")])
    api.rebuild()
    api.add_reviews([build_review("e", "z", BAD)])
    api.request_json("DELETE", "/reviews/a.x")
    api.request_json("PUT", "/reviews/b.x/label", {"polarity": "neutral"})
    api.request_json("POST", "/moderation", {"user_ids": ["c"]})
    metrics = get_overview(api.runtime, None).metrics
    assert metrics.totals.polarities == {"positive": 1, "negative": 1, "neutral": 1, "unknown": 0}
    assert (metrics.user_count, metrics.item_count, metrics.best_items[0].id, metrics.worst_items[0].id) == (
        3,
        3,
        "y",
        "z",
    )


def test_a_period_ends_at_the_newest_past_review_and_uses_the_configured_timezone(serve, sqlite_url):
    api = serve(database_url=sqlite_url, timezone="Asia/Shanghai")
    times = ("2024-03-30T16:00Z", "2024-03-01T16:00Z", "2024-03-01T15:59Z", "2023-01-01T00:00Z", "2199-01-01T00:00Z")
    api.add_reviews(build_review(f"u{n}", "x", day=time, criteria={"服务": n + 1}) for n, time in enumerate(times))
    metrics = get_overview(api.runtime, 30).metrics
    assert (metrics.first_day, metrics.last_day) == (date(2024, 3, 2), date(2024, 3, 31))
    assert (metrics.totals.review_count, metrics.previous_totals.review_count, metrics.criteria["服务"]["stars"]) == (
        2,
        1,
        1.5,
    )
    assert [interval.review_count for interval in metrics.timeline.intervals] == [1, *[0] * 28, 1]
    for days, unit, expected_count in ((90, "week", 3), (None, "year", 5)):
        timeline = get_overview(api.runtime, days).metrics.timeline
        assert (timeline.unit, sum(interval.review_count for interval in timeline.intervals)) == (unit, expected_count)


def test_agreement_compares_only_reviews_with_both_ratings(client):
    rated = [(GOOD, 5), (GOOD, 4.5), (BAD, 4), (GOOD, 3), (BAD, 1), (None, 1), (GOOD, None)]
    client.add_reviews(build_review(f"u{n}", "x", text, rating=ratings) for n, (text, ratings) in enumerate(rated))
    agreement = get_overview(client.runtime, None).metrics.agreement
    assert (agreement.review_count, agreement.positive_recall, agreement.negative_recall) == (
        5,
        pytest.approx(2 / 3),
        1,
    )
    assert [(level.explicit_rating, level.review_count) for level in agreement.levels] == [
        (1, 1),
        (3, 1),
        (4, 1),
        (5, 2),
    ]
    virtual = client.request_json("GET", "/reviews/u0.x/sentiment")["stars"]
    assert agreement.levels[-1].mean == pytest.approx(virtual, abs=0.01)


def test_a_large_backlog_is_reported_and_not_scored(client, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_LIVE_CHANGES", 5)
    client.add_reviews(build_review("busy", f"i{n}") for n in range(6))
    assert "Learning from your reviews" in client.get("/").text
    assert get_user_detail(client.runtime, "busy") is None
    assert "after the next rebuild" in client.get("/ui/users/busy").text
    client.rebuild()
    client.add_reviews(build_review(f"u{n}", "i0") for n in range(6))
    overview = get_overview(client.runtime, None)
    assert (overview.metrics.totals.review_count, overview.pending_change_count) == (6, 6)
    assert "6 recent changes are not in these figures" in client.get("/").text
    assert "after the next rebuild" in client.get("/ui/items/i0").text
    assert get_item_detail(client.runtime, "i1").summary["reviews"] == 1
    assert get_user_detail(client.runtime, "u0").profile["reviews"] == 1


def test_items_are_found_by_id_title_or_category_and_sorted_by_damped_mean(client):
    client.request_json("POST", "/items/batch", [{"id": "new", "title": "Blue Café", "categories": ["餐厅"]}])
    ratings = {"steady": [5] * 9 + [4], "lucky": [5], "poor": [1] * 8}
    client.add_reviews(
        build_review(f"u{n}", item, rating=rating) for item in ratings for n, rating in enumerate(ratings[item])
    )
    assert get_ids(search_items(client.runtime, SearchParams(order="best"))) == ["steady", "lucky", "poor", "new"]
    assert get_ids(search_items(client.runtime, SearchParams(order="worst"))) == ["poor", "lucky", "steady", "new"]
    assert [get_ids(search_items(client.runtime, SearchParams(q=phrase))) for phrase in ("NEW", " CAFE", "餐")] == [
        ["new"]
    ] * 3
    client.request_json("DELETE", "/items/new")
    assert get_ids(search_items(client.runtime, SearchParams(q="new"))) == []


def test_users_are_paged_without_erased_ones_and_an_exact_id_finds_any(client, monkeypatch):
    client.add_reviews(build_review(f"u{n}", "x") for n in range(35))
    client.rebuild()
    client.request_json("DELETE", "/users/u0")
    first, second = (search_users(client.runtime, SearchParams(offset=offset)) for offset in (0, search.PAGE_SIZE))
    assert (get_ids(first) + get_ids(second), first.has_more, second.has_more) == (
        [f"u{n}" for n in range(1, 35)],
        True,
        False,
    )
    monkeypatch.setattr(search, "MAX_SEARCHED_USERS", 3)
    assert get_ids(search_users(client.runtime, SearchParams(q="u34"))) == ["u34"]


def test_hidden_items_and_users_are_marked_and_can_be_listed(api):
    api.add_reviews([build_review("a", "x"), build_review("spam", "y"), build_review("anonymous:1:匿名", "y")])
    api.request_json("PATCH", "/items/x", {"hidden": True})
    api.request_json("POST", "/moderation", {"user_ids": ["spam"]})

    def list_entries(search_function, **params):
        return {entry.id: entry.is_hidden for entry in search_function(api.runtime, SearchParams(**params)).entries}

    assert list_entries(search_items) == {"x": True, "y": False}
    assert list_entries(search_items, hidden=True) == {"x": True}
    assert list_entries(search_users) == {"a": False}
    assert list_entries(search_users, hidden=True) == list_entries(search_users, q="spam") == {"spam": True}
    assert get_overview(api.runtime, None).metrics.user_count == 1
