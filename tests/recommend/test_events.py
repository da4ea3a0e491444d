"""Implicit feedback in the default recommender."""

import numpy as np
import pytest

from inkstar.parallel.chunks import serial_map
from inkstar.recommend.config import DAY_SECONDS
from inkstar.recommend.profile import build_user_feedback
from tests.recommend.datasets import (
    END_TIME,
    ITEM_COUNT,
    QUERY_USER,
    EventRow,
    ReviewRow,
    build_events,
    build_history,
    build_interactions,
    build_training_data,
    generate_taste_groups,
    get_group,
    get_ranking,
    train_hybrid,
)

VIEW = 0.3
PURCHASES = [EventRow(row.user, row.item, time=row.time) for row in generate_taste_groups() if row.virtual_rating > 0.3]


@pytest.fixture(scope="module")
def model():
    return train_hybrid([], events=PURCHASES)


def compute_weight(events, reviews=()):
    (weight,) = build_user_feedback(build_interactions(reviews), build_events(events), "auto").weights
    return weight


def test_repeats_count_with_diminishing_weight():
    weights = np.array([compute_weight([EventRow(0, 0, VIEW)] * count) for count in range(1, 6)])
    assert (np.diff(weights) > 0).all()
    assert (np.diff(weights, 2) < 0).all()
    assert weights[0] < compute_weight([EventRow(0, 0)]) == pytest.approx(1)


def test_aggregated_rows_equal_single_events():
    assert compute_weight([EventRow(0, 0, VIEW, event_count=4)]) == pytest.approx(
        compute_weight([EventRow(0, 0, VIEW)] * 4)
    )


def test_a_review_overrides_the_events_on_its_item():
    review = ReviewRow(0, 0, -1, time=1)
    assert compute_weight([EventRow(0, 0, time=2, event_count=9)], [review]) == compute_weight([], [review]) < 0


@pytest.mark.parametrize(("weights", "is_liked"), [([1, -1], False), ([1, -1, VIEW], False), ([-1, 1], True)])
def test_a_dislike_holds_until_a_later_purchase(weights, is_liked):
    events = [EventRow(0, 0, weight, time) for time, weight in enumerate(weights)]
    assert (compute_weight(events) > 0) == is_liked


def test_impressions_change_no_list(model):
    ranking = get_ranking(model, events=[EventRow(QUERY_USER, 0, weight=0)])
    np.testing.assert_equal(tuple(ranking), tuple(get_ranking(model)))


@pytest.mark.parametrize("method", ["auto", "user", "item"])
def test_views_personalize_a_list(model, method):
    ranking = get_ranking(model, method=method, events=[EventRow(QUERY_USER, item, VIEW) for item in (15, 16)])
    assert set(get_group(ranking.items)) == {1}
    assert ranking.is_personal.all()


def test_an_explanation_cites_the_newest_event_on_an_item(model):
    events = [EventRow(QUERY_USER, 0, VIEW, time) for time in (1, 3, 2)]
    (parts,) = get_ranking(model, candidates=[5], events=events, explain=True).contributions
    assert (parts[0].kind, parts[0].event_row) == ("event", 1)


def test_buy_again_starts_with_frequent_and_recent_purchases_and_omits_dislikes(model):
    events = [
        EventRow(QUERY_USER, 50, time=END_TIME, event_count=6),
        EventRow(QUERY_USER, 20, time=END_TIME),
        EventRow(QUERY_USER, 35, time=END_TIME - 200 * DAY_SECONDS),
        EventRow(QUERY_USER, 5, time=END_TIME, event_count=9),
    ]
    ranking = get_ranking(model, build_history([5], -1), events=events, buy_again=True, explain=True)
    assert ranking.items[:3].tolist() == [50, 20, 35]
    assert 5 not in ranking.items
    assert ranking.is_personal[0]
    assert ranking.contributions[0][0].kind == "repeat"


def test_what_reviewers_wrote_benefits_users_who_only_buy():
    ratings = {3: -0.9, 4: 0.9, 5: 0.9}
    reviews = [ReviewRow(user, item, rating) for item, rating in ratings.items() for user in range(300, 312)]
    events = [EventRow(QUERY_USER, item) for item in (0, 1)]
    items = get_ranking(train_hybrid(reviews, events=PURCHASES), count=ITEM_COUNT, events=events).items.tolist()
    assert max(items.index(4), items.index(5)) < 5
    assert items.index(3) >= 10


def test_a_refresh_learns_from_new_events(model):
    new_events = [EventRow(user, ITEM_COUNT, time=END_TIME) for user in range(0, 240, 4)]
    refreshed = model.refresh(build_training_data([], ITEM_COUNT + 1, events=PURCHASES + new_events), serial_map)
    assert ITEM_COUNT in get_ranking(refreshed, item_count=ITEM_COUNT + 1, events=[EventRow(QUERY_USER, 0)]).items
