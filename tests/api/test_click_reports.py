import numpy as np
import pytest
from scipy.stats import binomtest

from inkstar.data.recommendation_ids import decode_recommendation_id, encode_recommendation_id
from inkstar.service.click_reports import estimate_rate
from inkstar.store.click_counts import OutcomeSums


def estimate_from_user_counts(clicks, impressions):
    sums = [OutcomeSums(int(y.sum()), int(y @ y), int(y @ impressions)) for y in (clicks, impressions)]
    return estimate_rate(*sums, user_count=len(clicks))


def test_report_groups_by_method_variant_and_local_day(serve, database_url):
    api = serve(database_url=database_url, timezone="Asia/Shanghai")
    assert api.request_json("GET", "/reports/clicks")["totals"] == []

    def add_events(type_name, count, variant, time, user_id="u1", model_version=1):
        token = encode_recommendation_id("auto", variant, model_version)
        event = {"user_id": user_id, "item_id": "m", "type": type_name, "created_at": time, "recommendation_id": token}
        api.request_json("POST", "/events/batch", [event] * count)

    add_events("impression", 10, "a", "2024-03-15T15:59:59Z")
    add_events("impression", 10, "a", "2024-03-15T16:00:00Z", user_id="u2", model_version=2)
    add_events("click", 2, "a", "2024-03-15T16:00:00Z", user_id="u2")
    add_events("purchase", 1, None, "2024-03-20T00:00:00Z")
    add_events("view", 1, "b", "2024-03-20T00:00:00Z")
    add_events("click", 50, "a", "2024-03-20T00:00:00Z", user_id="bot")
    api.request_json("POST", "/moderation", {"user_ids": ["bot"]})
    api.request_json("POST", "/events", {"user_id": "u1", "item_id": "m", "type": "click"})

    report = api.request_json("GET", "/reports/clicks")
    fields = ("variant", "users", "impressions", "clicks", "purchases")
    assert [[row[name] for name in fields] for row in report["totals"]] == [[None, 1, 0, 0, 1], ["a", 2, 20, 2, 0]]
    assert report["totals"][0]["purchase_rate"] is None
    assert report["totals"][1]["click_rate"] == estimate_from_user_counts(np.array([0, 2]), np.array([10, 10]))
    days = [(row["day"], row["variant"], row["clicks"]) for row in report["days"]]
    assert days == [("2024-03-15", "a", 0), ("2024-03-16", "a", 2), ("2024-03-20", None, 0)]
    [total] = api.request_json("GET", "/reports/clicks", since="2024-03-16", until="2024-03-17")["totals"]
    assert (total["impressions"], total["click_rate"]["value"]) == (10, 0.2)

    add_events("click", 1, "a", "2020-01-01T00:00:00Z")
    for params in ({"since": "2019-01-01"}, {"since": "2024-03-16", "until": "2024-03-15"}):
        assert api.get("/reports/clicks", params=params).json()["errors"][0]["field"] == "since"


@pytest.mark.parametrize("click_count", [0, 30, 1000])
def test_interval_of_independent_impressions_is_the_wilson_interval(click_count):
    estimate = estimate_from_user_counts((np.arange(1000) < click_count).astype(int), np.ones(1000, int))
    expected = binomtest(click_count, 1000).proportion_ci(method="wilson")
    assert (estimate["low"], estimate["high"]) == pytest.approx(expected, abs=1e-4)


def test_interval_covers_the_true_rate_when_users_differ():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(500):
        impressions = rng.integers(10, 200, size=300)
        estimate = estimate_from_user_counts(rng.binomial(impressions, rng.beta(1, 9, size=300)), impressions)
        covered.append(estimate["low"] <= 0.1 <= estimate["high"])
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("variant", [None, "b", "实验 1", "😀" * 64])
def test_token_round_trips_and_a_truncated_one_is_rejected(variant):
    token = encode_recommendation_id("top_rated", variant, 123)
    assert decode_recommendation_id(token) == ("top_rated", variant, 123)
    for length in range(len(token)):
        with pytest.raises(ValueError, match="is not the recommendation_id"):
            decode_recommendation_id(token[:length])
