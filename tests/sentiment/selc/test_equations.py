"""Each equation of Zhang et al. (2013), section 4, on an example worked out here."""

from dataclasses import replace
from math import log, sqrt, tanh

import numpy as np
import pytest
from scipy.sparse import csr_array

from inkstar.data.corpus import Documents
from inkstar.numeric.tfidf import compute_idf, compute_tfidf, count_document_frequencies
from inkstar.sentiment.base import Polarity
from inkstar.sentiment.selc.bootstrap import apply_ratio_control, run_bootstrap, update_elements
from inkstar.sentiment.selc.model import PAPER_CONFIG, SelcModel
from inkstar.sentiment.selc.seeds import SeedLexicon
from tests.support.texts import (
    POSITIVE_NONCE_WORD,
    assert_same_arrays,
    generate_shop_reviews,
    predict_polarities,
    predict_texts,
    train_model,
)

WORDS = {"清晰": 1, "物有所值": 1, "糟糕": -1, "好": 1}
SEEDS = SeedLexicon.from_custom_lexicon(WORDS)


def compute_terms(text, alpha):
    _, extractor = SEEDS.parse_documents(Documents.from_texts([text]))
    return SEEDS.compute_contributions(extractor, replace(PAPER_CONFIG, alpha=alpha))[1].tolist()


def test_equation_1_weighs_a_word_by_its_squared_length_over_its_clause():
    assert compute_terms("屏幕很清晰", alpha=1) == pytest.approx([2**2 / 5])
    assert compute_terms("真是物有所值", alpha=1) == pytest.approx([4**2 / 6])


def test_equation_1_negates_within_three_characters_of_the_same_clause():
    assert compute_terms("不是很清晰", alpha=1) == pytest.approx([-4 / 5])
    assert compute_terms("不是那么的清晰", alpha=1) == pytest.approx([4 / 7])
    assert compute_terms("不，清晰", alpha=1) == pytest.approx([4 / 2])


def test_equations_2_to_4_add_clauses_and_emoticons():
    text = "屏幕清晰，信号很糟糕[赞][赞][怒]"
    words, emoticons = 4 / 4 - 4 / 5, 1 + 1 - 1
    assert sum(compute_terms(text, alpha=1)) == pytest.approx(words)
    assert sum(compute_terms(text, alpha=0)) == pytest.approx(emoticons)
    score = predict_texts(train_model(SelcModel, custom_lexicon=WORDS), text).score[0]
    assert score == pytest.approx(tanh(0.3 * words + 0.7 * emoticons))


def test_single_characters_and_sweat_emoticons_are_not_seeds():
    assert compute_terms("好[汗]", alpha=0.5) == []


def test_custom_words_replace_the_built_in_seeds():
    assert predict_polarities(train_model(SelcModel, custom_lexicon=WORDS), "满意", "清晰") == ["neutral", "positive"]


def test_lexical_items_are_runs_of_two_to_four_characters_in_a_clause():
    _, extractor = SEEDS.parse_documents(Documents.from_texts(["一二三四五，六七[赞]八"]))
    items = extractor.extract_lexical_items()
    expected = ["一二", "二三", "三四", "四五", "六七", "一二三", "二三四", "三四五", "一二三四", "二三四五"]
    assert extractor.tokens.decode_spans(items.start, items.end) == expected


def test_ratio_control_labels_as_many_of_each_class():
    assert apply_ratio_control(np.array([0.5, -1, 3, 0, 2, -0.1])).tolist() == [0, -1, 1, 0, 1, -1]
    assert apply_ratio_control(np.array([1.0, 2.0])).tolist() == [0, 0]


def test_equations_5_to_8_admit_a_majority_of_three_to_one():
    labels = np.array([1, 1, 1, -1, -1, -1, 0])
    occurrence_signs = {
        "3 to 1": [1, 1, 1, 1, 0, 0, 0],  # difference 2 / (4 / 2) = 1, score 3 - 1
        "2 to 1": [1, 1, 0, 1, 0, 0, 0],  # difference 1 / (3 / 2)
        "0 to 3": [0, 0, 0, 1, 1, 1, 1],  # score 0 - 3
        "once": [1, 0, 0, 0, 0, 0, 1],  # no candidate
        "negated in negative reviews": [1, 0, 0, -1, -1, 0, 0],  # score 1 - (-2)
    }
    matrix = csr_array(np.array(list(occurrence_signs.values()), float).T)
    assert update_elements(matrix, labels, 1).tolist() == [2, 0, -3, 0, 3]
    assert update_elements(matrix, labels, 2).tolist() == [0, 0, -3, 0, 3]  # the printed threshold


def build_chain(length, unreachable=0):
    """Build a chain of review pairs per class. Adjacent pairs share an element, so each round labels one more."""
    block = (np.eye(length, length) + np.eye(length, length, -1)).repeat(2, axis=0)
    matrix = csr_array(np.vstack([np.kron(np.eye(2), block), np.zeros((unreachable, 2 * length))]))
    seed_scores = np.zeros(matrix.shape[0])
    seed_scores[[0, 1]], seed_scores[[2 * length, 2 * length + 1]] = 1, -1
    return seed_scores, matrix, matrix


def test_the_loop_stops_once_beta_is_labelled():
    result = run_bootstrap(*build_chain(5), PAPER_CONFIG)  # 20%, then 40%, 60% and 80% labelled
    assert (result.rounds, np.count_nonzero(result.labels)) == (3, 16)
    assert np.count_nonzero(run_bootstrap(*build_chain(5), replace(PAPER_CONFIG, beta=None)).labels) == 20


def test_the_loop_returns_the_previous_round_once_labels_stop_growing():
    result = run_bootstrap(*build_chain(3, unreachable=100), PAPER_CONFIG)
    assert (result.rounds, np.count_nonzero(result.labels)) == (2, 12)


def test_equation_9_weights_counts_by_idf():
    counts = csr_array(np.array([[2.0, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 1]]))
    idf = compute_idf(count_document_frequencies(counts), 4)
    assert idf == pytest.approx([log(4), log(2), 0])
    length = sqrt((2 * log(4)) ** 2 + log(2) ** 2)
    assert compute_tfidf(counts, idf).toarray()[0] == pytest.approx([2 * log(4) / length, log(2) / length, 0])


def test_the_classifier_labels_generated_reviews_and_ignores_ratings():
    texts, labels = generate_shop_reviews(400)
    model = train_model(SelcModel, texts)
    assert model.get_metrics()["labelled_share"] > 0.618
    assert (np.sign(predict_texts(model, *texts).score) == labels).mean() > 0.98
    assert_same_arrays(train_model(SelcModel, texts, ratings=-labels).to_arrays(), model.to_arrays())


def test_corrections_train_the_classifier():
    texts, _ = generate_shop_reviews(400)
    corrected_texts = [f"{POSITIVE_NONCE_WORD}，第{number}回" for number in range(60)]
    model = train_model(SelcModel, texts + corrected_texts, corrections=[0] * 400 + [Polarity.NEGATIVE] * 60)
    assert predict_polarities(train_model(SelcModel, texts + corrected_texts), corrected_texts[0]) == ["positive"]
    assert predict_polarities(model, corrected_texts[0]) == ["negative"]
