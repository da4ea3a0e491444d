import random
from pathlib import Path

import numpy as np
import pytest

from inkstar.data.corpus import Documents
from inkstar.sentiment.base import Polarity, SkipReason
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel
from tests.support.texts import generate_shop_reviews, list_evidence, predict_polarities, predict_texts, train_model

LINES = Path(__file__).with_name("sentences.tsv").read_text("utf-8").splitlines()
SENTENCES = [line.split("\t") for line in LINES if line and not line.startswith("#")]
LEXICON_ONLY_MODEL = train_model(SelfTrainedSentimentModel)


def generate_russian_reviews(count):
    rng = random.Random(1)
    words = {1: ["отлично", "прекрасно", "доволен", "советую"], -1: ["ужасно", "плохо", "сломался", "обман"]}
    labels = [rng.choice([1, -1]) for _ in range(count)]
    return [f"товар {' '.join(rng.sample(words[label], 2))} заказ {n}" for n, label in enumerate(labels)], np.array(
        labels
    )


@pytest.mark.parametrize(("allowed", "text"), SENTENCES)
def test_hard_sentences(allowed, text):
    assert predict_polarities(LEXICON_ONLY_MODEL, text)[0] in allowed.split("|")


def test_hard_sentences_stay_correct_after_training_on_unrelated_reviews():
    predictions = predict_polarities(
        train_model(SelfTrainedSentimentModel, generate_shop_reviews(2000)[0]), *(text for _, text in SENTENCES)
    )
    errors = [
        text for (allowed, text), prediction in zip(SENTENCES, predictions, strict=True) if prediction not in allowed
    ]
    assert len(errors) <= 0.03 * len(SENTENCES), errors


def test_scores_are_graded():
    scores = predict_texts(
        LEXICON_ONLY_MODEL, "太差了，非常失望", "有点贵", "周二到的", "还行", "很好", "非常完美，强烈推荐"
    ).score
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize(
    ("pros", "cons", "polarity"),
    [
        ("续航", "", Polarity.POSITIVE),
        ("", "续航", Polarity.NEGATIVE),
        ("续航", "暂时没发现", Polarity.POSITIVE),
        ("无", "续航", Polarity.NEGATIVE),
        ("", "None", Polarity.POSITIVE),
        ("", "No complaints", Polarity.POSITIVE),
        ("", "free food", Polarity.NEGATIVE),
        ("", "好吃的太少", Polarity.NEGATIVE),
        ("非常好用，很满意", "有点贵", Polarity.POSITIVE),
        ("无", "无", Polarity.UNKNOWN),
    ],
)
def test_pros_are_positive_and_cons_are_negative(pros, cons, polarity):
    assert LEXICON_ONLY_MODEL.predict(Documents([""], [pros], [cons], np.zeros(1, bool))).polarity[0] == polarity


def test_custom_words_override_built_in_words():
    model = train_model(SelfTrainedSentimentModel, custom_lexicon={"便宜": -1, "不": 1})
    assert predict_polarities(model, "便宜", "满意", "不舒适") == ["negative", "positive", "negative"]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_the_class_balance_is_estimated(share):
    texts, labels = generate_shop_reviews(1000, share)
    model = train_model(SelfTrainedSentimentModel, texts)
    assert model.get_metrics()["positive_share"] == pytest.approx((labels > 0).mean(), abs=0.01)
    assert (np.sign(predict_texts(model, *texts).score) == labels).all()


def test_a_small_dataset_uses_only_the_lexicon():
    texts, _ = generate_shop_reviews(20)
    np.testing.assert_array_equal(
        predict_texts(train_model(SelfTrainedSentimentModel, texts), *texts), predict_texts(LEXICON_ONLY_MODEL, *texts)
    )


def test_languages_are_trained_independently():
    texts, _ = generate_shop_reviews(300)
    english = [f"order {number} was {('great', 'awful')[number % 2]}" for number in range(300)]
    mixed, chinese_only = (
        train_model(SelfTrainedSentimentModel, texts + english),
        train_model(SelfTrainedSentimentModel, texts),
    )
    np.testing.assert_array_equal(predict_texts(mixed, *texts), predict_texts(chinese_only, *texts))


def test_a_virtual_rating_is_independent_of_the_reviews_explicit_rating():
    texts, labels = generate_shop_reviews(300)
    texts.append(texts[0].replace("，", ",") + " ")  # a duplicate after normalization
    ratings = np.append(labels * 0.5, labels[0])
    changed = ratings.copy()
    changed[[0, -1]] = -labels[0]
    before, after = (
        predict_texts(train_model(SelfTrainedSentimentModel, texts, stars), *texts) for stars in (ratings, changed)
    )
    np.testing.assert_array_equal(before.take(np.array([0, -1])), after.take(np.array([0, -1])))
    assert (before.rating != after.rating).mean() > 0.5  # other folds did learn from them


def test_ratings_calibrate_virtual_ratings():
    texts, labels = generate_shop_reviews(1000)
    ratings = np.where(labels > 0, 0.5, -1)  # the highest rating is four stars
    rating = predict_texts(train_model(SelfTrainedSentimentModel, texts, ratings), *texts).rating
    assert np.abs(rating - ratings).mean() < 0.05
    assert np.abs(predict_texts(train_model(SelfTrainedSentimentModel, texts), *texts).rating - ratings).mean() > 0.15


def test_ratings_can_override_the_lexicon():
    texts, labels = generate_shop_reviews(400)
    horror = [f"第{number}集很恶心" for number in range(100)]
    model = train_model(SelfTrainedSentimentModel, texts + horror, np.append(labels, np.ones(100)))
    assert predict_polarities(model, "最后一集很恶心", "质量很差") == ["positive", "negative"]


def test_ratings_train_a_language_without_a_lexicon():
    texts, labels = generate_russian_reviews(200)
    assert predict_texts(train_model(SelfTrainedSentimentModel, texts), "ужасно плохо").reason[0] == SkipReason.LANGUAGE
    model = train_model(SelfTrainedSentimentModel, texts, labels)
    assert predict_polarities(model, "отлично, советую", "ужасно плохо", "정말 좋아요") == [
        "positive",
        "negative",
        "unknown",
    ]
    assert {sign for _, sign in list_evidence(model, "товар сломался")} == {-1}


@pytest.mark.parametrize("count", [0, 20, 600])
def test_the_next_model_follows_a_correction(count):
    texts, labels = generate_shop_reviews(count)
    sarcasm = "真棒，三天就散成零件"
    model = train_model(SelfTrainedSentimentModel, [*texts, sarcasm], corrections=[0] * count + [Polarity.NEGATIVE])
    assert predict_polarities(LEXICON_ONLY_MODEL, sarcasm) == ["positive"]
    assert predict_polarities(model, sarcasm, "两天就散成零件", "非常满意") == ["negative", "negative", "positive"]
    assert (np.sign(predict_texts(model, *texts).score) == labels).all()


def test_the_polarity_of_a_quantity_is_learned_per_subject():
    texts, labels = generate_shop_reviews(800)
    clauses = {1: ("杯口很大", "瓶盖很轻"), -1: ("杯口很轻", "瓶盖很大")}
    texts = [f"{text}，{clauses[label][row % 2]}" for row, (text, label) in enumerate(zip(texts, labels, strict=True))]
    model = train_model(SelfTrainedSentimentModel, texts)
    scores = predict_texts(model, "杯口挺大", "杯口不大", "瓶盖挺大", "瓶盖不大").score
    assert scores[0] > scores[2]
    assert scores[1] < scores[3]


def test_loaded_models_share_the_matcher_of_an_equal_lexicon():
    custom_model = train_model(SelfTrainedSentimentModel, custom_lexicon={"咕噜": 1})
    first, second, other = (
        SelfTrainedSentimentModel.from_arrays(model.to_arrays())
        for model in (LEXICON_ONLY_MODEL, LEXICON_ONLY_MODEL, custom_model)
    )
    assert first.lexicon.matcher is second.lexicon.matcher
    assert other.lexicon.matcher is not first.lexicon.matcher
