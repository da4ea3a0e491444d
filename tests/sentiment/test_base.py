"""The SentimentModel contract, checked on both implementations."""

import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings

from inkstar.data.corpus import Documents
from inkstar.sentiment.base import Polarity, SkipReason
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel
from inkstar.sentiment.selc.model import SelcModel
from tests.support.texts import (
    NEGATIVE_NONCE_WORD,
    POSITIVE_NONCE_WORD,
    PROPERTY_SETTINGS,
    assert_same_arrays,
    documents_strategy,
    generate_shop_reviews,
    list_evidence,
    predict_polarities,
    predict_texts,
    train_model,
)

pytestmark = pytest.mark.parametrize("model_class", [SelfTrainedSentimentModel, SelcModel])
TEXTS, LABELS = generate_shop_reviews(600)


@cache
def get_trained_model(model_class, count=600):
    return train_model(model_class, TEXTS[:count])


@pytest.mark.parametrize("count", [0, 1, 20, 600])
def test_clear_texts_are_correct_for_any_training_size(model_class, count):
    assert predict_polarities(get_trained_model(model_class, count), "非常满意", "非常失望", "") == [
        "positive",
        "negative",
        "unknown",
    ]


@pytest.mark.parametrize("share", [0, 1])
def test_single_class_training_data_still_predicts_both_classes(model_class, share):
    texts, labels = generate_shop_reviews(400, share)
    model = train_model(model_class, texts, ratings=labels)
    assert predict_polarities(model, "非常满意", "非常失望") == ["positive", "negative"]
    assert (np.sign(predict_texts(model, *texts).score) == labels).all()


def test_it_learns_words_that_no_lexicon_has(model_class):
    texts = [POSITIVE_NONCE_WORD, NEGATIVE_NONCE_WORD]
    assert predict_polarities(get_trained_model(model_class, 0), *texts) == ["neutral", "neutral"]
    positive_score, negative_score = predict_texts(get_trained_model(model_class), *texts).score
    assert positive_score > 0 > negative_score
    words = {word.text: word for word in get_trained_model(model_class).get_learned_words()}
    assert words[POSITIVE_NONCE_WORD].weight > 0 > words[NEGATIVE_NONCE_WORD].weight
    assert words[POSITIVE_NONCE_WORD].reviews == sum(POSITIVE_NONCE_WORD in text for text in TEXTS)
    assert not words[POSITIVE_NONCE_WORD].seeded
    assert any(word.seeded for word in words.values())


def test_the_same_reviews_in_any_order_give_the_same_model(model_class):
    assert_same_arrays(train_model(model_class, TEXTS[::-1]).to_arrays(), get_trained_model(model_class).to_arrays())


def test_duplicates_train_as_one_review(model_class):
    spam = f"{NEGATIVE_NONCE_WORD}，非常满意"
    duplicates = [spam] * 500 + [spam.replace("满", "滿") + " " * count for count in range(500)]
    single_scores, duplicated_scores = (
        predict_texts(train_model(model_class, TEXTS + extra), *TEXTS).score for extra in ([spam], duplicates)
    )
    np.testing.assert_allclose(single_scores, duplicated_scores, atol=1e-6)


def test_skipped_reviews_do_not_affect_training(model_class):
    noise = [f"回复@用户{number}:{NEGATIVE_NONCE_WORD}非常满意" for number in range(300)] + ["系统默认好评", "。。。"]
    np.testing.assert_array_equal(
        predict_texts(train_model(model_class, TEXTS + noise), *TEXTS).score,
        predict_texts(get_trained_model(model_class), *TEXTS).score,
    )


def test_training_chunks_can_be_pickled(model_class):
    def pickling_map(function, shared, chunks):
        function, shared = pickle.loads(pickle.dumps((function, shared)))
        return (pickle.loads(pickle.dumps(function(shared, chunk))) for chunk in chunks)

    assert_same_arrays(
        train_model(model_class, TEXTS, chunk_map=pickling_map).to_arrays(), get_trained_model(model_class).to_arrays()
    )


@pytest.mark.parametrize("count", [0, 600])
def test_saving_and_loading_is_exact(model_class, count):
    model = get_trained_model(model_class, count)
    arrays = {name: array.copy() for name, array in model.to_arrays().items()}
    for array in arrays.values():
        assert array.dtype != object
        array.flags.writeable = False
    loaded = model_class.from_arrays(arrays)
    np.testing.assert_array_equal(predict_texts(loaded, *TEXTS), predict_texts(model, *TEXTS))
    assert (loaded.get_learned_words(), loaded.get_metrics()) == (model.get_learned_words(), model.get_metrics())


def test_a_saved_model_contains_the_custom_lexicon(model_class):
    model = model_class.from_arrays(train_model(model_class, custom_lexicon={POSITIVE_NONCE_WORD: 1}).to_arrays())
    assert predict_polarities(model, POSITIVE_NONCE_WORD, f"不{POSITIVE_NONCE_WORD}") == ["positive", "negative"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n", SkipReason.EMPTY),
        ("https://a.example/b", SkipReason.EMPTY),
        ("该用户未填写评价内容", SkipReason.PLACEHOLDER),
        ("回复@小李:非常满意", SkipReason.REPLY),
        ("招聘兼职，加QQ 123456789", SkipReason.ADVERT),
        ("このカメラはとても使いやすい", SkipReason.LANGUAGE),
        ("加了客服微信，非常满意 https://a.example/b", SkipReason.NONE),
    ],
)
def test_skip_reasons(model_class, text, reason):
    result = predict_texts(get_trained_model(model_class), text)
    assert result.reason[0] == reason
    assert bool(list_evidence(get_trained_model(model_class), text)) == (reason == SkipReason.NONE)


def test_a_review_marked_as_a_reply_is_skipped(model_class):
    assert (
        get_trained_model(model_class).predict(Documents(["非常满意"], [""], [""], np.ones(1, bool))).reason[0]
        == SkipReason.REPLY
    )


def test_evidence_offsets_refer_to_the_raw_text(model_class):
    assert list_evidence(get_trained_model(model_class, 0), "<p>👍🏻&nbsp;，滿意<br />ＡＷＦＵＬ</p>") == [
        ("👍", 1),
        ("滿意", 1),
        ("ＡＷＦＵＬ", -1),
    ]


@pytest.mark.parametrize(
    ("unit", "default_polarity", "selc_polarity"),
    [
        ("很好", "positive", "positive"),
        ("不好", "negative", "neutral"),
        ("非常满意", "positive", "positive"),
        ("非常失望", "negative", "negative"),
        ("😡", "negative", "neutral"),
        ("不", "negative", "neutral"),
        ("not ", "negative", "neutral"),
        *[(unit, "neutral", "neutral") for unit in ("<a ", "a", "但")],
        *[(unit, "unknown", "unknown") for unit in "[<&@《\n1"],
    ],
)
def test_a_repetitive_review_of_maximum_length_has_the_expected_polarity(
    model_class, unit, default_polarity, selc_polarity
):
    text = unit * (50_000 // len(unit))
    model = train_model(model_class, [*TEXTS[:150], text])
    is_selc = model_class is SelcModel
    assert predict_polarities(model, text, TEXTS[0]) == [
        selc_polarity if is_selc else default_polarity,
        "positive" if LABELS[0] > 0 else "negative",
    ]
    assert (model.find_evidence(Documents.from_texts([text])).end <= len(text)).all()


def test_a_chunk_of_several_batches_keeps_its_rows(model_class):
    documents = Documents.from_texts(["字" * 49_000 + "，非常满意", "字" * 49_000 + "，非常失望"] * 3)
    spans = get_trained_model(model_class, 0).find_evidence(documents)
    assert spans.review.tolist() == list(range(6))
    assert (
        np.sign(get_trained_model(model_class, 0).predict(documents).score).tolist()
        == np.sign(spans.weight).tolist()
        == [1, -1] * 3
    )


@pytest.mark.parametrize("count", [0, 600])
@PROPERTY_SETTINGS
@given(documents=documents_strategy)
def test_a_prediction_is_independent_of_the_other_reviews_in_the_batch(model_class, count, documents):
    model = get_trained_model(model_class, count)
    result, spans = model.predict(documents), model.find_evidence(documents)
    unknown = result.polarity == Polarity.UNKNOWN
    assert (unknown == (result.reason != SkipReason.NONE)).all()
    assert (unknown == np.isnan(result.score)).all()
    assert (np.abs(result.rating[~unknown]) <= 1).all()
    assert (result.score[result.polarity == Polarity.POSITIVE] > 0).all()
    assert (result.score[result.polarity == Polarity.NEGATIVE] < 0).all()
    span_keys = list(zip(spans.review, spans.field, spans.start, spans.end, strict=True))
    assert span_keys == sorted(span_keys)
    for review, field, start, end in span_keys:
        assert 0 <= start < end <= len((documents.text, documents.pros, documents.cons)[field][review])
    for row in range(len(documents)):
        single_review = documents.take(slice(row, row + 1))
        np.testing.assert_array_equal(model.predict(single_review), result.take(slice(row, row + 1)))
        np.testing.assert_array_equal(
            model.find_evidence(single_review)[1:], [column[spans.review == row] for column in spans[1:]]
        )


@settings(PROPERTY_SETTINGS, max_examples=15)
@given(documents=documents_strategy)
def test_any_text_can_be_trained_on(model_class, documents):
    texts = [*TEXTS[:150], *documents.text]
    corrections = [0] * 150 + [row % 4 for row in range(len(documents))]
    model = train_model(model_class, texts, ratings=np.resize([1, np.nan, -1], len(texts)), corrections=corrections)
    assert all(np.isfinite(array).all() for array in model.to_arrays().values())
