"""The author of a hidden review has still seen its item."""

import pytest

from tests.support.rebuilds import queue_automatic_rebuild, run_queued_rebuilds
from tests.support.reviews import generate_reviews


@pytest.mark.parametrize("moderation", [{"review_ids": ["spam"]}, {"user_ids": ["author"]}], ids=["review", "user"])
def test_the_item_of_a_hidden_review_is_not_recommended_to_its_author(api, moderation, monkeypatch):
    api.add_reviews([*generate_reviews(60, items=6), {"id": "spam", "user_id": "author", "item_id": "m1", "rating": 5}])
    api.rebuild()
    all_items = set(api.get_recommended_ids("stranger"))
    assert "m1" in all_items

    def assert_recommended(expected):
        assert set(api.get_recommended_ids("author")) == expected
        response = api.request_json("POST", "/recommendations", {"user_id": "author"})
        assert {item["item_id"] for item in response["items"]} == expected

    api.request_json("POST", "/moderation", moderation)
    assert_recommended(all_items - {"m1"})
    api.rebuild()
    assert_recommended(all_items - {"m1"})
    queue_automatic_rebuild(api, "refresh")
    run_queued_rebuilds(api)
    with monkeypatch.context() as patch:
        patch.delattr("inkstar.runtime.context.ReadContext.read_history")  # only the fast path can respond
        assert set(api.get_recommended_ids("stranger")) == all_items
        assert set(api.get_recommended_ids("author")) == all_items - {"m1"}
    api.request_json("DELETE", "/reviews/spam")
    assert_recommended(all_items)
