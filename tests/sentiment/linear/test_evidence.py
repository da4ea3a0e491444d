"""Evidence, and the agreement between evidence and predictions when nearly all ratings are high."""

import random
from functools import cache

import numpy as np
import pytest
from hypothesis import given

from inkstar.data.corpus import Documents
from inkstar.sentiment.base import Polarity
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel
from tests.support.texts import (
    PROPERTY_SETTINGS,
    documents_strategy,
    generate_shop_reviews,
    list_evidence,
    predict_polarities,
    predict_texts,
    train_model,
)

LEXICON_ONLY_MODEL = train_model(SelfTrainedSentimentModel)


@cache
def train_on_high_ratings():
    """Two thirds of the negative texts have five stars, as the reviews of a film with a dark plot do."""
    texts, labels = generate_shop_reviews(1500, positive_share=0.8)
    rng = random.Random(0)
    ratings = [-1 if label < 0 and rng.random() < 1 / 3 else 1 for label in labels]
    return train_model(SelfTrainedSentimentModel, texts, ratings)


@pytest.mark.parametrize("text", ["👎", "💩", "难看", "浪费时间", "不会再来"])
def test_high_ratings_do_not_turn_a_clear_complaint_positive(text):
    prediction = predict_texts(train_on_high_ratings(), text)
    assert prediction.polarity[0] == Polarity.NEGATIVE
    assert prediction.rating[0] < -0.3


@PROPERTY_SETTINGS
@given(documents=documents_strategy)
def test_every_polar_review_has_evidence_of_its_sign(documents):
    texts = generate_shop_reviews(20, seed=1)[0]
    for model in (LEXICON_ONLY_MODEL, train_on_high_ratings()):
        for batch in (documents, Documents.from_texts(texts)):
            polarity = model.predict(batch).polarity
            spans = model.find_evidence(batch)
            assert set(np.flatnonzero(polarity == Polarity.POSITIVE)) <= set(spans.review[spans.weight > 0])
            assert set(np.flatnonzero(polarity == Polarity.NEGATIVE)) <= set(spans.review[spans.weight < 0])


def test_a_clause_replaces_the_span_that_ratings_outvoted():
    texts, labels = generate_shop_reviews(400)
    horror = [f"第{number}集很恶心" for number in range(100)]
    model = train_model(SelfTrainedSentimentModel, texts + horror, np.append(labels, np.ones(100)))
    assert predict_polarities(model, "第九集很恶心") == ["positive"]
    assert list_evidence(model, "第九集很恶心") == [("第九集很恶心", 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("房间干净，但是隔音很糟糕", [("房间干净", 1), ("隔音很糟糕", -1)]),
        ("寄过来的杯子不是陶瓷材质，周二到的", [("寄过来的杯子不是陶瓷材质", -1)]),
        ("竟然，非常难吃", [("非常难吃", -1)]),
    ],
)
def test_evidence_has_whole_words_and_no_filler(text, expected):
    assert list_evidence(LEXICON_ONLY_MODEL, text) == expected
