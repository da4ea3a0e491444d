import random

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.parallel.chunks import serial_map
from inkstar.sentiment.base import SentimentTrainingData
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel
from tests.support.texts import POSITIVE_NONCE_WORD, generate_shop_reviews, list_evidence, train_model

TEXTS, LABELS = generate_shop_reviews(600)


def list_learned_words(texts, items=None):
    training_data = SentimentTrainingData(
        documents=Documents.from_texts(texts),
        explicit_ratings=np.full(len(texts), np.nan),
        corrections=np.zeros(len(texts), np.int8),
        items=items,
    )
    return {word.text for word in SelfTrainedSentimentModel.train(training_data, serial_map).get_learned_words()}


def append_clauses(clauses_by_label):
    return [f"{text}，{clauses_by_label[label]}" for text, label in zip(TEXTS, LABELS, strict=True)]


def test_fragments_proper_nouns_and_function_words_are_not_listed():
    texts = append_clauses({1: "送给同学的，水果，分辨率，上海，你的", -1: "出门跑了一趟，厕所"})
    english = {1: "great, a pocket for the cable from Zorblax", -1: "awful, it has a rattle"}
    texts += [f"{english[label]} {number}" for number, label in enumerate(LABELS)]
    words = list_learned_words(texts)
    assert {"水果", "厕所", "pocket", "rattle"} <= words
    assert not {"给同", "门跑", "辨率", "你的", "上海", "a", "the", "a rattle", "zorblax"} & words


def test_a_weakly_associated_topic_is_not_listed():
    rng = random.Random(1)
    has_topic = [rng.random() < (0.6 if label > 0 else 0.2) for label in LABELS]
    words = list_learned_words([text + "，人生" * topic for text, topic in zip(TEXTS, has_topic, strict=True)])
    assert POSITIVE_NONCE_WORD in words
    assert "人生" not in words


def test_a_word_of_one_item_is_not_listed():
    items = np.arange(len(TEXTS)) % 10
    has_plot_word = (items == 0) & (LABELS > 0)
    texts = [text + "，海豚" * int(plot_word) for text, plot_word in zip(TEXTS, has_plot_word, strict=True)]
    assert {"海豚", POSITIVE_NONCE_WORD} <= list_learned_words(texts)
    assert list_learned_words(texts) - list_learned_words(texts, items) == {"海豚"}
    assert "海豚" in list_learned_words(texts, np.zeros(len(texts), int))


def test_a_learned_opinion_word_is_evidence_but_a_noun_is_not():
    model = train_model(SelfTrainedSentimentModel, append_clauses({1: "水果", -1: "厕所"}))
    assert list_evidence(model, f"满意，水果，{POSITIVE_NONCE_WORD}") == [("满意", 1), (POSITIVE_NONCE_WORD, 1)]
