"""Reach needs support: shilling, future dates and unreadable reviews, on a dataset whose users favour new items."""

import numpy as np
import pytest

from inkstar.parallel.chunks import serial_map
from inkstar.recommend.exposure import compute_overlap
from inkstar.sentiment.base import SkipReason
from tests.recommend.datasets import (
    END_TIME,
    GROUP_SIZE,
    ReviewRow,
    build_history,
    build_training_data,
    generate_taste_groups,
    get_ranking,
    train_hybrid,
)

GROUP_COUNT = 16
USER_COUNT = 320
RELEASE_COUNT = 20
FIRST_RELEASE = GROUP_COUNT * GROUP_SIZE
TARGET = FIRST_RELEASE + RELEASE_COUNT  # the first of ten items without reviews
ITEM_COUNT = TARGET + 10
NEW_USER = USER_COUNT
YEAR_2199 = 7_226_582_400


def generate_reviews():
    """Taste groups, and releases that a fifth of all users like soon after they appear."""
    random = np.random.default_rng(1)
    rows = generate_taste_groups(USER_COUNT, GROUP_COUNT)
    interval = END_TIME // RELEASE_COUNT
    for index in range(RELEASE_COUNT):
        for user in random.choice(USER_COUNT, USER_COUNT // 5, replace=False).tolist():
            time = int(interval * (index + 0.5 + 3 * random.random()))
            if time < END_TIME:
                rows.append(ReviewRow(user, FIRST_RELEASE + index, 0.8, time=time))
    return rows


REVIEWS = generate_reviews()
HISTORIES = {user: [row for row in REVIEWS if row.user == user] for user in range(200, 300)}


@pytest.fixture(scope="module")
def model():
    return train_hybrid(REVIEWS, ITEM_COUNT)


def get_lists(model, method="auto"):
    return [get_ranking(model, rows, 10, method, ITEM_COUNT, user=user).items for user, rows in HISTORIES.items()]


def compute_reach(model, method="auto"):
    """Return the fraction of lists that contain a target item."""
    return np.mean([(items >= TARGET).any() for items in get_lists(model, method)])


def build_likes(users, items=(TARGET,), time=END_TIME):
    return [ReviewRow(user, item, 1.0, time=time) for user in users for item in items]


ATTACKS = {
    "one review by an established user": build_likes([0]),
    "one new account on ten items": build_likes([NEW_USER], range(TARGET, ITEM_COUNT)),
    "thirty new accounts": build_likes(range(NEW_USER, NEW_USER + 30)),
    "new accounts that also like popular items": build_likes(
        range(NEW_USER, NEW_USER + 10), [TARGET, *range(TARGET - 4, TARGET)]
    ),
    "future dates": build_likes(range(5), time=YEAR_2199),
    "unreadable reviews": [ReviewRow(user, TARGET, time=END_TIME, reason=SkipReason.LANGUAGE) for user in range(5)],
}


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("by_refresh", [False, True])
def test_an_item_without_support_reaches_almost_nobody(model, attack, by_refresh):
    data = build_training_data(REVIEWS + ATTACKS[attack], ITEM_COUNT)
    attacked = model.refresh(data, serial_map) if by_refresh else model.train(data, serial_map)
    for method in ("auto", "user", "item"):
        assert compute_reach(attacked, method) <= 0.05, method
    assert get_ranking(attacked, item_count=ITEM_COUNT).items.max() < TARGET
    assert attacked.get_trend_scores().argsort()[-10:].max() < TARGET


def test_a_new_item_climbs_with_its_established_users(model):
    reaches = [
        compute_reach(model.refresh(build_training_data(REVIEWS + build_likes(range(count)), ITEM_COUNT), serial_map))
        for count in (1, 30)
    ]
    assert reaches[0] <= 0.05
    assert reaches[1] > 0.3


def test_a_new_item_with_one_review_reaches_the_users_whom_its_text_fits():
    rows = [row._replace(text=f"topic{row.item // GROUP_SIZE} style{row.item // GROUP_SIZE}") for row in REVIEWS]
    model = train_hybrid([*rows, ReviewRow(NEW_USER, TARGET, 0.9, time=END_TIME, text="topic0 style0")], ITEM_COUNT)
    assert TARGET in get_ranking(model, build_history(range(8)), item_count=ITEM_COUNT).items
    assert TARGET not in get_ranking(model, build_history(range(30, 38)), 20, item_count=ITEM_COUNT).items


@pytest.mark.parametrize("method", ["auto", "user", "item"])
def test_two_users_share_little_of_their_lists(model, method):
    assert compute_overlap(get_lists(model, method), 10) < 0.2


def test_a_release_that_does_not_fit_takes_few_slots_and_is_not_marked_personal(model):
    assert model.weights["auto"]["freshness"] + model.weights["auto"]["trend"] > 2
    ranking = get_ranking(model, build_history(range(4)), item_count=ITEM_COUNT, explain=True)
    assert np.count_nonzero(ranking.items < GROUP_SIZE) >= 7
    full = get_ranking(model, build_history(range(4)), 40, item_count=ITEM_COUNT, explain=True)
    assert not full.is_personal.all()
    for is_personal, parts in zip(full.is_personal, full.contributions, strict=True):
        personal_weight = sum(part.weight for part in parts if part.kind == "review")
        prior_weight = sum(
            part.weight for part in parts if part.kind in ("quality", "popularity", "trend", "freshness")
        )
        assert is_personal == (personal_weight > max(prior_weight, 0))
