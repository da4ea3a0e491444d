"""The serving rules that hold for every recommender."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkstar.parallel.chunks import serial_map
from inkstar.recommend.config import DEFAULT_CONFIG, CollaborativeConfig
from inkstar.recommend.hybrid import HybridRecommender
from inkstar.recommend.knn_baseline import KnnBaselineRecommender
from inkstar.sentiment.base import SkipReason
from tests.recommend.datasets import (
    END_TIME,
    GROUP_SIZE,
    ITEM_COUNT,
    EventRow,
    ReviewRow,
    build_history,
    build_interactions,
    build_training_data,
    generate_taste_groups,
    get_group,
    get_ranking,
)

REVIEWS = generate_taste_groups()
HISTORY = build_history([0, 1, 2])
parametrize_method = pytest.mark.parametrize("method", ["auto", "user", "item"])


@pytest.fixture(scope="module", params=[KnnBaselineRecommender, HybridRecommender])
def model_type(request):
    return request.param


@pytest.fixture(scope="module")
def model(model_type):
    return model_type.from_arrays(model_type.train(build_training_data(REVIEWS), serial_map).to_arrays())


@parametrize_method
def test_a_new_user_gets_their_own_group(model, method):
    ranking = get_ranking(model, HISTORY, 8, method)
    assert set(get_group(ranking.items)) == {0}
    assert ranking.is_personal.all()


@parametrize_method
def test_a_very_negative_review_lowers_similar_items(model, method):
    def compute_mean_rank(rating):
        history = HISTORY + build_history(range(GROUP_SIZE, GROUP_SIZE + 3), rating)
        items = get_ranking(model, history, ITEM_COUNT, method).items
        return np.flatnonzero(get_group(items) == 1).mean()

    assert compute_mean_rank(-0.9) > compute_mean_rank(0.9) + 5


def test_an_item_that_everyone_dislikes_does_not_rise_with_its_review_count(model_type):
    dislikes = [ReviewRow(user, ITEM_COUNT, -0.8, time=END_TIME - user) for user in range(240)]
    model = model_type.train(build_training_data(REVIEWS + dislikes, ITEM_COUNT + 1), serial_map)
    for history in ([], HISTORY):
        for method in ("auto", "user", "item"):
            items = get_ranking(model, history, ITEM_COUNT + 1, method, ITEM_COUNT + 1).items.tolist()
            assert items.index(ITEM_COUNT) > ITEM_COUNT * 0.8, (history, method)


def test_a_cold_start_user_gets_well_liked_items(model_type):
    ratings = [-0.9, 0.9, 0.9]
    rows = [ReviewRow(user, item, rating) for item, rating in enumerate(ratings) for user in range(30 - 10 * item)]
    ranking = get_ranking(model_type.train(build_training_data(rows, 4), serial_map), item_count=4)
    assert ranking.items.tolist() == [1, 2, 3, 0]
    assert not ranking.is_personal.any()


@parametrize_method
def test_an_untrained_model_lists_every_allowed_item(model_type, method):
    model = model_type.train(build_training_data([], 0), serial_map)
    ranking = get_ranking(model, HISTORY, 10, method, item_count=6)
    assert ranking.items.tolist() == [3, 4, 5]
    assert not ranking.is_personal.any()


@pytest.mark.parametrize("review_count", [1, 20])
@parametrize_method
def test_a_few_reviews_fill_a_list(model_type, review_count, method):
    model = model_type.train(build_training_data(REVIEWS[:review_count]), serial_map)
    ranking = get_ranking(model, REVIEWS[:1], 10, method, user=0)
    assert len(set(ranking.items.tolist()) - {REVIEWS[0].item}) == 10
    assert np.isfinite(ranking.scores).all()


def test_adverts_and_replies_change_no_list(model_type, model):
    reasons = (SkipReason.ADVERT, SkipReason.REPLY)
    noise = [ReviewRow(user, 7, explicit_rating=1, reason=reason) for user in range(240) for reason in reasons]
    noisy_model = model_type.train(build_training_data(REVIEWS + noise), serial_map)
    np.testing.assert_equal(tuple(get_ranking(noisy_model, HISTORY)), tuple(get_ranking(model, HISTORY)))
    assert not get_ranking(model, noise[:2]).is_personal.any()


def test_anonymous_reviews_count_separately_and_are_nobodys_neighbour(model_type):
    anonymous = [ReviewRow(-1, item, rating) for item, rating in [(0, 0.9), (1, -0.9)] for _ in range(40)]
    model = model_type.train(build_training_data([ReviewRow(0, 0, -0.5), ReviewRow(1, 1, 0.5), *anonymous]), serial_map)
    first, second = model.predict_ratings(build_interactions([]), np.array([0, 1]))
    assert first > 0.6 > -0.6 > second
    assert model.find_similar_users(build_interactions(build_history([1])), None, 5).indices.tolist() == [1]


def test_candidates_keep_their_scores_from_the_full_list(model):
    full = get_ranking(model, HISTORY, ITEM_COUNT)
    restricted = get_ranking(model, HISTORY, candidates=[5, 20, 40])
    mask = np.isin(full.items, [5, 20, 40])
    np.testing.assert_equal((restricted.items, restricted.scores), (full.items[mask], full.scores[mask]))


def test_a_preference_raises_an_item(model):
    last_item = get_ranking(model, HISTORY, 10).items[-1]
    boost = np.where(np.arange(ITEM_COUNT) == last_item, 1.0, -1.0)
    assert get_ranking(model, HISTORY, 10, preference_boost=boost).items[0] == last_item


def test_diversity_keeps_the_best_item_and_adds_other_groups(model):
    plain, diverse = (get_ranking(model, HISTORY, 10, diversity=diversity).items for diversity in (0, 1))
    assert diverse[0] == plain[0]
    assert len(set(get_group(diverse))) > len(set(get_group(plain)))


def test_neighbours_share_a_group(model):
    items, similarities = model.find_similar_items(0, np.arange(ITEM_COUNT) != 1, 5)
    assert len(items) == 5
    assert set(items.tolist()) <= set(range(2, GROUP_SIZE))
    assert similarities.tolist() == sorted(similarities.clip(0, 1), reverse=True)
    assert not len(model.find_similar_items(ITEM_COUNT, np.ones(ITEM_COUNT + 1, bool), 5).indices)
    users, _ = model.find_similar_users(build_interactions([row for row in REVIEWS if row.user == 4]), 4, 5)
    assert [user % 4 for user in users if user != 4] == [0] * 5


def test_the_trending_item_has_the_most_recent_likes(model_type):
    recent_likes = [ReviewRow(user, 50, 0.9, time=END_TIME) for user in range(0, 120, 4)]
    scores = model_type.train(build_training_data(REVIEWS + recent_likes), serial_map).get_trend_scores()
    assert (scores.shape, scores.argmax()) == ((ITEM_COUNT,), 50)


def test_the_model_does_not_depend_on_how_the_work_is_divided(model_type, model):
    def map_through_pickle(function, shared, chunks):
        return (pickle.loads(pickle.dumps(function))(*pickle.loads(pickle.dumps((shared, chunk)))) for chunk in chunks)

    small_blocks = replace(DEFAULT_CONFIG, collaborative=CollaborativeConfig(max_block_entries=2000))
    options = {"config": small_blocks} if model_type is HybridRecommender else {}
    arrays = model_type.train(build_training_data(REVIEWS), map_through_pickle, **options).to_arrays()
    np.testing.assert_equal(arrays | {"settings": None}, model.to_arrays() | {"settings": None})


def test_a_refresh_without_changes_changes_nothing(model):
    np.testing.assert_equal(model.refresh(build_training_data(REVIEWS), serial_map).to_arrays(), model.to_arrays())


@parametrize_method
def test_a_refresh_adds_a_new_item(model, method):
    new_reviews = [ReviewRow(user, ITEM_COUNT, 0.9, time=END_TIME) for user in range(0, 240, 4)]
    refreshed = model.refresh(build_training_data(REVIEWS + new_reviews, ITEM_COUNT + 1), serial_map)
    assert ITEM_COUNT in get_ranking(refreshed, HISTORY, GROUP_SIZE, method, ITEM_COUNT + 1).items


def test_no_text_is_saved(model_type):
    rows = [row._replace(text="a private remark") for row in REVIEWS[:50]]
    data = build_training_data(rows, titles=["a private title"] * ITEM_COUNT)
    for array in model_type.train(data, serial_map).to_arrays().values():
        assert array.dtype.kind in "iuf"
        assert b"private" not in array.tobytes()


RATINGS = st.sampled_from([np.nan, -1, -0.3, 0, 0.5, 1])
TEXTS = st.sampled_from(["", "好", "好看的书", "a good book"])
USERS = st.integers(0, 5)
TIMES = st.integers(-3, 3)


def generate_reviews(item_count):
    reasons = st.sampled_from([SkipReason.NONE] * 4 + list(SkipReason))
    return st.lists(
        st.builds(ReviewRow, USERS, st.integers(0, item_count - 1), RATINGS, RATINGS, TIMES, reasons, TEXTS)
    )


def generate_events(item_count):
    weights = st.sampled_from([-1, 0, 0.3, 1])
    return st.lists(st.builds(EventRow, USERS, st.integers(0, item_count - 1), weights, TIMES, st.integers(1, 3)))


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    reviews=generate_reviews(8),
    events=generate_events(8),
    history=generate_reviews(10),
    titles=st.lists(TEXTS, min_size=8, max_size=8),
    source=st.sampled_from(["auto", "real", "virtual", "both"]),
    method=st.sampled_from(["auto", "user", "item"]),
    allowed=st.sets(st.integers(0, 11)),
    count=st.integers(1, 12),
    options=st.fixed_dictionaries(
        {
            "preference_boost": st.sampled_from([None, np.linspace(-1, 1, 12)]),
            "events": generate_events(10),
            "buy_again": st.booleans(),
            "diversity": st.sampled_from([0, 0.7]),
        }
    ),
)
def test_every_list_is_complete_sorted_and_explained(
    model_type, reviews, events, history, titles, source, method, allowed, count, options
):
    model = model_type.train(build_training_data(reviews, 8, source, titles, events=events), serial_map)
    short, full = (
        get_ranking(model, history, size, method, 12, list(allowed), explain=True, **options) for size in (count, 12)
    )
    seen_items = set() if options["buy_again"] else {row.item for row in history}
    assert sorted(full.items.tolist()) == sorted(allowed - seen_items)
    assert short.items.tolist() == full.items[:count].tolist()
    assert (np.diff(full.scores) <= 0).all()
    assert (np.abs(full.predicted_ratings) <= 1).all()
    assert [sum(part.weight for part in parts) for parts in full.contributions] == pytest.approx(full.scores, abs=1e-4)
    cited_rows = {part.history_row for parts in full.contributions for part in parts if part.kind == "review"}
    assert all(history[row].reason not in (SkipReason.ADVERT, SkipReason.REPLY) for row in cited_rows)
