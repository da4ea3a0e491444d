"""The non-personalized rankings."""

from datetime import UTC, datetime, timedelta

import pytest

RANKING_NAMES = ("top_rated", "trending", "newest")


def get_ranked_ids(api, name, **params):
    return [item["item_id"] for item in api.request_json("GET", f"/rankings/{name}", **params)["items"]]


def test_top_rated_is_a_damped_mean_of_each_users_latest_rating(api):
    api.request_json("PUT", "/items/unrated", {})
    ratings_by_item = {"many": [5, 5, 4] * 10, "one": [5], "poor": [1, 2] * 10}
    api.add_reviews(
        {"user_id": user, "item_id": item_id, "rating": rating}
        for item_id, ratings in ratings_by_item.items()
        for user, rating in enumerate(ratings)
    )
    api.add_reviews(
        {"user_id": 0, "item_id": "repeated", "rating": 5, "created_at": f"2024-01-{day:02}"} for day in range(1, 21)
    )
    api.add_reviews([{"user_id": 0, "item_id": "repeated", "rating": 1, "created_at": "2024-02-01"}])
    api.rebuild()
    items = api.request_json("GET", "/rankings/top_rated")["items"]
    assert [item["item_id"] for item in items] == ["many", "one", "repeated", "poor", "unrated"]
    global_mean = (140 + 5 + 30 + 1) / 52
    assert items[0]["score"] == pytest.approx((140 + 10 * global_mean) / 40, abs=1e-4)

    api.add_reviews({"user_id": user, "item_id": "unrated", "text": "非常好吃，强烈推荐"} for user in range(20))
    api.rebuild()
    assert "unrated" in get_ranked_ids(api, "top_rated", n=2)


def test_newest_follows_published_at_without_a_rebuild(api):
    dates = {"undated_old": None, "2024": "2024-01-01", "1960": "1960-01-01", "future": "2199-01-01", "undated": None}
    api.request_json("POST", "/items/batch", [{"id": item_id, "published_at": date} for item_id, date in dates.items()])
    assert get_ranked_ids(api, "newest") == ["2024", "1960", "undated", "undated_old"]
    api.request_json("PATCH", "/items/future", {"published_at": "2025-01-01"})
    assert get_ranked_ids(api, "newest", n=2) == ["future", "2024"]


def test_trending_prefers_recent_likes_to_old_likes_and_to_recent_complaints(api):
    now = datetime.now(UTC)
    ratings_and_ages = {"old": (5, 300), "older": (5, 330), "oldest": (5, 360), "panned": (1, 1), "recent": (5, 1)}
    api.add_reviews(
        {"user_id": user, "item_id": item_id, "rating": rating, "created_at": (now - timedelta(days=age)).isoformat()}
        for item_id, (rating, age) in ratings_and_ages.items()
        for user in range(20)
    )
    api.rebuild()
    items = api.request_json("GET", "/rankings/trending")["items"]
    assert items[0]["item_id"] == "recent"
    assert {item["item_id"]: item["score"] for item in items}["panned"] == 0


def test_every_ranking_is_filtered_paged_and_excludes_what_the_user_consumed(api):
    items = [{"id": index, "attributes": {"price": index}, "hidden": index == 0} for index in range(12)]
    api.request_json("POST", "/items/batch", items[:10])
    api.add_reviews({"user_id": user, "item_id": user % 8, "rating": user % 5 + 1} for user in range(40))
    api.rebuild()
    api.request_json("POST", "/items/batch", items[10:])
    api.request_json("POST", "/events", {"user_id": 1, "item_id": 2, "type": "purchase"})
    for name in RANKING_NAMES:
        item_ids = get_ranked_ids(api, name, n=100)
        assert sorted(map(int, item_ids)) == list(range(1, 12))
        expected = [item_id for item_id in item_ids if 2 < int(item_id) < 11 and item_id != "5"]
        params = {"user_id": 1, "filter": "price<11", "exclude": "5"}
        assert get_ranked_ids(api, name, n=100, **params) == expected
        assert get_ranked_ids(api, name, n=3, offset=2, **params) == expected[2:5]
        assert get_ranked_ids(api, name, n=100, user_id=1, exclude_seen="none") == item_ids
        assert api.get(f"/rankings/{name}", params={"filter": "prise<3"}).status_code == 422
