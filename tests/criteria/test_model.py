"""The behaviour that both criteria models must have."""

import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkstar import limits
from inkstar.criteria.base import Criterion
from inkstar.criteria.multitask.model import MultiTaskCriteriaModel
from inkstar.criteria.svr.model import SvrCriteriaModel
from inkstar.criteria.training_examples import MAX_CRITERIA
from inkstar.data.corpus import TEXT_FIELDS
from inkstar.data.scale import Scale
from tests.criteria.corpora import (
    COLLEGES,
    HOTELS,
    PHONES,
    SENTIMENT_MODEL,
    build_batch,
    find_mentions,
    generate_reviews,
    get_clause_texts,
    rate_review,
    rate_reviews,
    train_model,
)

pytestmark = pytest.mark.parametrize("model_type", [MultiTaskCriteriaModel, SvrCriteriaModel])

FRAGMENTS = [
    *"，。！ \n😀の𠮷\u200b",
    "屏幕",
    "信号",
    "电池",
    "電池",
    "很差",
    "不错",
    "但是",
    "不",
    "BATTERY",
    "<br>",
    "&amp;",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=10).map("".join)
REVIEWS = st.fixed_dictionaries({"text": TEXTS}, optional={"pros": TEXTS, "cons": TEXTS})


@cache
def train_phone_model(model_type):
    return train_model(model_type, generate_reviews(PHONES, 120), {"电池": ["续航", "battery"]})


@pytest.mark.parametrize("domain", [PHONES, HOTELS, COLLEGES], ids=["zh", "en", "ja"])
def test_sixty_reviews_train_each_criterion_separately(model_type, domain):
    model = train_model(model_type, generate_reviews(domain, 60))
    test_reviews = generate_reviews(domain, 40, seed=1)
    results = rate_reviews(model, test_reviews)
    for name in domain:
        is_correct = [
            (result[name].rating > 0) == (review["criteria"][name] == 5)
            for review, result in zip(test_reviews, results, strict=True)
        ]
        assert np.mean(is_correct) >= 0.9


def test_an_empty_corpus_gives_only_the_declared_keywords(model_type):
    model = train_model(model_type, [], {"服务": ["态度"], "信号": ["网络"]})
    assert model.describe_criteria() == [Criterion("信号", 0, ["网络"], []), Criterion("服务", 0, ["态度"], [])]
    assert list(rate_review(model, "态度很好，服务器很差")) == ["服务"]


def test_without_criteria_nothing_is_rated(model_type):
    model = train_model(model_type, [{"text": "屏幕很好"}] * 30)
    assert model.names == []
    assert rate_review(model, "屏幕很好") == {}
    assert len(find_mentions(model, ["屏幕很好"]).review) == 0


@pytest.mark.parametrize(("count", "names"), [(0, []), (1, []), (5, ["信号", "屏幕"]), (20, ["信号", "屏幕"])])
def test_a_criterion_needs_five_ratings(model_type, count, names):
    model = train_model(model_type, generate_reviews(PHONES, count))
    assert model.names == list(rate_review(model, "还行")) == names
    assert rate_reviews(model, []) == []
    assert len(find_mentions(model, []).review) == 0


@pytest.mark.parametrize("text", ["很好", "the and of", "хорошо", "😀"])
@pytest.mark.parametrize("stars", [1, 5])
def test_constant_ratings_are_predicted(model_type, text, stars):
    model = train_model(model_type, [{"text": text, "criteria": {"1": stars}}] * 25)
    assert Scale().denormalize_rating(rate_review(model, text)["1"].rating) == pytest.approx(stars, abs=0.15)


@pytest.mark.parametrize("text", ["", "今天下雨", "Très bien", "とても良い"])
def test_trained_criteria_are_always_rated_and_declared_ones_only_if_mentioned(model_type, text):
    result = rate_review(train_phone_model(model_type), text)
    assert list(result) == ["信号", "屏幕"]
    assert all(-1 <= rating <= 1 and not clauses for rating, clauses in result.values())


def test_a_rated_criterion_matches_its_name_and_builtin_keywords(model_type):
    model = train_model(model_type, [{"text": "还行", "criteria": {"Service": 3, "work_life": 3}}] * 5)
    text = "服务员很热情. Work-life is great"
    result = rate_review(model, text)
    assert get_clause_texts(text, result["Service"]) == ["服务员很热情"]
    assert get_clause_texts(text, result["work_life"]) == ["Work-life is great"]


def test_a_criterion_applies_only_to_the_categories_in_which_it_was_rated(model_type):
    meals = [{"text": "很好吃", "criteria": {"口味": 5}, "categories": ["餐厅"]}] * 6
    films = [{"text": "很好看", "criteria": {"剧情": 5}, "categories": ["电影"]}] * 6
    model = train_model(model_type, [*meals, *films, *[{"text": "很好", "criteria": {"总体": 4}}] * 5])
    reviews = [{"text": "口味不错", "categories": names} for names in (["电影", "新片"], ["餐厅"], [], ["图书"])]
    results = rate_reviews(model, reviews)
    assert [set(result) - {"总体"} for result in results] == [{"剧情"}, {"口味"}, {"剧情", "口味"}, set()]
    assert all("总体" in result for result in results)
    assert find_mentions(model, reviews).review.tolist() == [1, 2]
    assert {criterion.name: criterion.categories for criterion in model.describe_criteria()}["口味"] == ["餐厅"]


def test_only_the_most_rated_criteria_are_trained(model_type):
    reviews = generate_reviews(PHONES, 200)
    for index, review in enumerate(reviews):
        review["criteria"] |= {f"unique {index} {n}": 3 for n in range(30)} | {
            f"rare {index % 40} {n}": 2 for n in range(30)
        }
    model = train_model(model_type, reviews)
    assert len(model.names) == MAX_CRITERIA
    assert model.names[:2] == ["信号", "屏幕"]
    assert not any(name.startswith("unique") for name in model.names)
    assert rate_review(model, "信号很差")["信号"].rating < rate_review(model, "信号很好")["信号"].rating


def test_replies_are_ignored_in_training_and_prediction(model_type):
    reply = {"text": "电池很差", "criteria": {"做工": 1}, "is_reply": True}
    model = train_model(model_type, [reply] * 10, {"电池": ["续航"]})
    assert model.names == ["电池"]
    assert rate_review(model, reply) == {}


def test_training_accepts_another_scale(model_type):
    reviews = [
        review | {"criteria": {"信号": 20 * review["criteria"]["信号"]}} for review in generate_reviews(PHONES, 80)
    ]
    model = train_model(model_type, reviews, scale=Scale(0, 100))
    assert rate_review(model, "信号很差")["信号"].rating < rate_review(model, "信号很好")["信号"].rating


def test_declaring_keywords_returns_a_changed_copy(model_type):
    model = train_phone_model(model_type)
    changed = model.with_declared_keywords({"相机": ["拍照"], "信号": ["网络"]})
    text = "拍照很棒，续航很差，网络很差"
    assert [name for name, rating in rate_review(changed, text).items() if rating.clauses] == ["信号", "相机"]
    assert [name for name, rating in rate_review(model, text).items() if rating.clauses] == ["电池"]
    assert model.with_declared_keywords({"电池": ["续航", "battery"]}) is model


def test_serialization_pickling_and_retraining_are_exact(model_type):
    model = train_phone_model(model_type)
    batch = build_batch([*generate_reviews(PHONES, 10, seed=2), "续航很差"])
    expected = model.predict_ratings(batch, SENTIMENT_MODEL)
    arrays = model.to_arrays()
    assert all(array.dtype.kind in "iuf" for array in arrays.values())
    assert sum(array.nbytes for array in arrays.values()) < 50_000
    assert len(pickle.dumps(model)) < 100_000
    for copy in (
        model_type.from_arrays(arrays),
        pickle.loads(pickle.dumps(model)),
        train_phone_model.__wrapped__(model_type),
    ):
        assert copy.predict_ratings(batch, SENTIMENT_MODEL) == expected
        assert copy.describe_criteria() == model.describe_criteria()


def test_repeated_keywords_give_bounded_clauses(model_type):
    texts = ["电池很差，" * 10_000, "电池" * 25_000, "battery " * 6_000]
    results = rate_reviews(train_phone_model(model_type), texts)
    assert len(results[0]["电池"].clauses) == limits.MAX_CRITERION_CLAUSES
    for text, result in zip(texts, results, strict=True):
        assert sum(map(len, get_clause_texts(text, result["电池"]))) <= len(text)
        assert max(map(len, get_clause_texts(text, result["电池"]))) <= 500


def test_mention_rows_are_correct_across_batches(model_type):
    texts = ["今天下雨。" * 4_000 + ("续航很差" if index % 2 else "") for index in range(16)]
    assert find_mentions(train_phone_model(model_type), texts).review.tolist() == list(range(1, 16, 2))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(reviews=st.lists(REVIEWS, min_size=1, max_size=4))
def test_ratings_match_mentions_and_do_not_depend_on_the_batch(model_type, reviews):
    model = train_phone_model(model_type)
    results = rate_reviews(model, reviews)
    expected = {}
    for index, (review, result) in enumerate(zip(reviews, results, strict=True)):
        single_result = rate_review(model, review)
        assert {name: value.clauses for name, value in single_result.items()} == {
            name: value.clauses for name, value in result.items()
        }
        for name, (rating, clauses) in result.items():
            assert -1 <= rating <= 1
            assert rating == pytest.approx(single_result[name].rating, abs=1e-6)
            for field, start, end, score in clauses:
                assert 0 <= start < end <= len(review[TEXT_FIELDS[field]])
                assert -1 <= score <= 1
            if clauses:
                expected[index, name] = pytest.approx((rating, max(abs(clause.score) for clause in clauses)), abs=1e-6)
    mentions = zip(*find_mentions(model, reviews), strict=True)
    assert {
        (review, model.names[criterion]): (rating, abs(score)) for review, criterion, rating, score in mentions
    } == expected


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    rated_reviews=st.lists(
        st.tuples(REVIEWS, st.dictionaries(st.sampled_from(["屏幕", "_", "b"]), st.integers(1, 5))), max_size=8
    ),
    declared=st.dictionaries(TEXTS.filter(bool), st.lists(TEXTS.filter(bool), min_size=1, max_size=3), max_size=2),
)
def test_training_accepts_any_reviews_and_keywords(model_type, rated_reviews, declared):
    training_reviews = [review | {"criteria": criteria} for review, criteria in rated_reviews] * 6
    model = train_model(model_type, training_reviews, declared)
    assert set(declared) <= set(model.names)
    assert all(-1 <= rating <= 1 for result in rate_reviews(model, training_reviews) for rating, _ in result.values())
