import pickle
from datetime import UTC, datetime

import pyarrow
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import inkstar
from inkstar.demo.corpus import add_demo_attributes, generate_demo_corpus, generate_demo_events

UNTIL = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def records():
    items, reviews = generate_demo_corpus(UNTIL, users=80)
    items[0].hidden = True
    models = {
        "items": add_demo_attributes(items, UNTIL),
        "reviews": reviews,
        "events": generate_demo_events(items, UNTIL, users=60),
    }
    return {kind: [row.model_dump(mode="json", exclude_none=True) for row in rows] for kind, rows in models.items()}


@pytest.fixture(scope="module")
def recommender(records):
    return inkstar.Recommender().fit(**records)


def test_results_equal_those_of_the_service(recommender, records, serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    for kind, rows in records.items():
        api.request_json("POST", f"/{kind}/batch", rows)
    api.rebuild()
    options = [{}, {"method": "item"}, {"exclude_seen": "all"}, {"exclude_seen": "none"}, {"diversity": 0.5}]
    for user_id in ("u1", "s1", "s2", "unknown"):
        for params in options:
            expected = api.request_json("GET", f"/users/{user_id}/recommendations", n=5, **params)["items"]
            actual = recommender.recommend_items(user_id, 5, **params)
            assert [item._asdict() for item in actual] == [pytest.approx(item, abs=0.011) for item in expected]
    expected = api.request_json("GET", "/items/i7/similar", n=5)["items"]
    assert [item._asdict() for item in recommender.find_similar_items("i7", 5)] == expected


def test_a_fitted_recommender_pickles_and_clones(recommender):
    assert pickle.loads(pickle.dumps(recommender)).recommend_items("u1") == recommender.recommend_items("u1")
    with pytest.raises(NotFittedError):
        clone(recommender).recommend_items("u1")


def test_a_data_frame_of_events_is_enough():
    rows = [
        {"user_id": user, "item_id": 10 * (user % 2) + item, "type": "purchase", "created_at": UNTIL, "shop": None}
        for user in range(40)
        for item in range(4)
        if (user, item) != (0, 3)
    ]
    recommender = inkstar.Recommender().fit(events=pyarrow.Table.from_pylist(rows[3:] + rows[:3]))
    assert recommender.find_similar_items(10, 1)[0].item_id in ("11", "12", "13")
    assert len(recommender.recommend_items(2, 20)) == 4


def test_the_last_of_repeated_undated_ratings_is_the_newest():
    reviews = [{"user_id": "u", "item_id": "m", "rating": rating} for rating in (5, 1, 5)]
    _, history = inkstar.Recommender().fit(reviews)._review_index.get_history(0)
    assert history.explicit_ratings.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("parameters", "reviews", "message"),
    [
        ({}, [], "both empty"),
        ({}, ["text"], "must be a data frame"),
        ({}, [{"user_id": "u", "item_id": "m", "rating": 90}], "reviews: .*90"),
        ({}, [{"user_id": "u", "text": "good"}], "reviews: .*item_id"),
        ({"preset": "fast"}, [], "preset must be one of default, paper"),
    ],
)
def test_invalid_input_names_its_cause(parameters, reviews, message):
    with pytest.raises(ValueError, match=message):
        inkstar.Recommender(**parameters).fit(reviews)


def test_invalid_requests_name_their_cause(recommender):
    with pytest.raises(KeyError, match="no item has the id 'missing'"):
        recommender.find_similar_items("missing")
    with pytest.raises(ValueError, match="n must be a positive integer"):
        recommender.recommend_items("u1", 0)
