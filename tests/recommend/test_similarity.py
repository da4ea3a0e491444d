"""The similarity sources, similar items and their shared terms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from inkstar.data.corpus import Documents
from inkstar.parallel.chunks import serial_map
from inkstar.recommend.config import DEFAULT_CONFIG, CollaborativeConfig
from inkstar.recommend.similarity.ease import fit_ease
from tests.recommend.datasets import (
    GROUP_SIZE,
    ITEM_COUNT,
    ReviewRow,
    build_history,
    build_training_data,
    generate_taste_groups,
    get_group,
    get_ranking,
    train_hybrid,
)

REVIEWS = generate_taste_groups()
TOPICS = ["是黑手党的，家族", "太空船，外星人", "the haunted house", "wedding dress"]


@pytest.fixture(scope="module")
def model():
    return train_hybrid(REVIEWS)


def find_similar(model, item, count, item_count=ITEM_COUNT):
    return model.find_similar_items(item, np.ones(item_count, bool), count).indices


def test_ease_is_each_items_ridge_regression_on_the_others():
    matrix = (np.random.default_rng(0).random((200, 20)) < 0.3).astype(np.float32)
    config = CollaborativeConfig()
    others = matrix[:, 1:]
    expected = np.linalg.solve(others.T @ others + config.ease_regularization * np.eye(19), others.T @ matrix[:, 0])
    np.testing.assert_allclose(fit_ease(csr_array(matrix), 20, config).toarray()[1:, 0], expected.clip(0), atol=1e-5)


def test_items_outside_the_dense_gram_matrix_are_still_recommended():
    model = train_hybrid(REVIEWS, config=replace(DEFAULT_CONFIG, collaborative=CollaborativeConfig(ease_max_items=8)))
    for item in range(ITEM_COUNT):
        assert get_group(get_ranking(model, build_history([item]), 1).items[0]) == get_group(item)


@pytest.mark.parametrize("field", ["titles", "categories", "descriptions"])
@pytest.mark.parametrize("by_refresh", [False, True])
def test_an_item_without_reviews_is_reached_through_its_metadata(model, field, by_refresh):
    names = ["科幻小说", "烘焙食谱", "古典音乐", "旅行指南"]
    values = [names[get_group(item)] for item in range(ITEM_COUNT)] + names
    item_count = len(values)
    metadata = {field: [(name,) for name in values] if field == "categories" else values}
    data = build_training_data(REVIEWS, item_count, **metadata)
    model = model.refresh(data, serial_map) if by_refresh else model.train(data, serial_map)
    ranking = get_ranking(model, build_history([GROUP_SIZE]), GROUP_SIZE, item_count=item_count)
    assert [item for item in ranking.items[ranking.is_personal] if item >= ITEM_COUNT] == [ITEM_COUNT + 1]
    assert set(get_group(find_similar(model, ITEM_COUNT + 1, 5, item_count))) == {1}


def test_sequels_find_each_other_without_a_common_audience():
    titles = [chr(0x4E00 + 2 * item) + chr(0x4E01 + 2 * item) for item in range(ITEM_COUNT)]
    titles[0], titles[40] = "星河旅人", "星河旅人2"
    model = train_hybrid(REVIEWS, titles=titles)
    assert (find_similar(model, 0, 1)[0], find_similar(model, 40, 1)[0]) == (40, 0)


def test_review_text_relates_items_that_share_no_reviewer():
    model = train_hybrid([ReviewRow(item, item, 0.8, text=TOPICS[item % 4]) for item in range(12)], 12)
    assert sorted(get_ranking(model, build_history([1]), 2, item_count=12).items.tolist()) == [5, 9]


def test_similar_items_follow_the_text_rather_than_the_audience_and_name_their_shared_terms():
    rows = [row._replace(text=f"很好。{TOPICS[row.item % 4]}. good") for row in REVIEWS]
    model = train_hybrid(rows)
    expected_terms = {0: {"黑手党", "家族"}, 2: {"haunted", "house", "haunted house"}}
    for item, expected in expected_terms.items():
        similar_items = find_similar(model, item, 10)
        assert set(similar_items % 4) == {item}
        documents = Documents.from_texts([row.text for row in rows if row.item == item])
        *term_lists, unrelated, newer = model.find_shared_terms(item, np.append(similar_items, [1, 99]), documents)
        assert all(terms and set(terms) <= expected for terms in term_lists), term_lists
        assert not expected.intersection(unrelated)
        assert newer == []


def test_a_refresh_drops_the_similarities_of_an_item_whose_reviews_were_removed(model):
    assert 3 in find_similar(model, 0, GROUP_SIZE)
    refreshed = model.refresh(build_training_data([row for row in REVIEWS if row.item != 3]), serial_map)
    assert 3 not in find_similar(refreshed, 0, ITEM_COUNT)
