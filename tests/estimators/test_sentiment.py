import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_predict, cross_val_score

from inkstar import SentimentAnalyzer
from tests.support.texts import POSITIVE_NONCE_WORD, generate_shop_reviews

TEXTS, LABELS = generate_shop_reviews(300)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, inkstar; print([name for name in ('numpy', 'sklearn', 'sqlalchemy') if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_it_predicts_from_the_lexicon_before_fit():
    analyzer = SentimentAnalyzer()
    assert analyzer.predict(["很好", "太差", "周二到的", None, np.nan]).tolist() == [
        *["positive", "negative", "neutral", "unknown", "unknown"]
    ]
    assert [phrase.text for phrase in analyzer.explain("房间干净，但是隔音很糟糕")] == ["房间干净", "隔音很糟糕"]
    assert analyzer.set_params(lexicon={"周二": -1}).predict(["周二到的"]).tolist() == ["negative"]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_it_learns_without_labels_and_survives_pickling(preset):
    analyzer = clone(SentimentAnalyzer(preset))
    assert ((analyzer.fit_predict(iter(TEXTS)) == "positive") == (LABELS > 0)).all()
    assert POSITIVE_NONCE_WORD in [word.text for word in analyzer.learned_words()]
    restored = pickle.loads(pickle.dumps(analyzer))
    np.testing.assert_array_equal(restored.decision_function(TEXTS), analyzer.decision_function(TEXTS))


def test_input_and_output_ratings_use_rating_scale():
    stars = np.where(LABELS > 0, 8, 1)
    partial_ratings = [None if row % 2 else star for row, star in enumerate(stars)]
    predicted = SentimentAnalyzer(rating_scale="0-10").fit(np.array(TEXTS), partial_ratings).predict_stars(TEXTS)
    assert np.abs(predicted - stars).mean() < 0.7


def test_it_works_in_cross_validation():
    labels = np.where(LABELS > 0, "positive", "negative")
    assert cross_val_score(SentimentAnalyzer(), TEXTS, labels, cv=2).tolist() == [1, 1]


def test_it_is_a_classifier_whose_classes_match_the_decision_function():
    analyzer = SentimentAnalyzer()
    assert is_classifier(analyzer)
    assert analyzer.classes_[(analyzer.decision_function(["太差", "很好"]) > 0).astype(int)].tolist() == [
        *["negative", "positive"]
    ]


@pytest.mark.parametrize("classes", [("negative", "positive"), (0, 1)])
def test_it_works_with_scikit_learn_scorers_and_cross_val_predict(classes):
    labels = np.array(classes)[(LABELS > 0).astype(int)]
    for scoring in ("accuracy", "roc_auc"):
        assert cross_val_score(SentimentAnalyzer(), TEXTS, labels, cv=2, scoring=scoring).tolist() == [1, 1]
    assert cross_val_predict(SentimentAnalyzer(), TEXTS, labels, cv=2).tolist() == labels.tolist()
    scores = cross_val_predict(SentimentAnalyzer(), TEXTS, labels, cv=2, method="decision_function")
    assert np.sign(scores).tolist() == LABELS.tolist()


def test_zero_and_one_are_ratings_on_their_own_scale_and_class_labels_on_any_other():
    texts = ["很好", "太差", "不错", ""]
    polarities = SentimentAnalyzer(rating_scale="0-1").fit_predict(texts, [1, 0, 1, None])
    assert polarities.tolist() == ["positive", "negative", "positive", "unknown"]
    assert SentimentAnalyzer().fit_predict(texts, [1, 0, 1, None]).tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("label", ["positive", "negative"])
@pytest.mark.parametrize("text", ["", "系统默认好评", "周二到的"])
def test_score_counts_a_text_without_a_polarity_as_an_error(text, label):
    assert SentimentAnalyzer().score([text, "很好"], [label, "positive"]) == 0.5


def test_lexicon_accepts_a_directory(tmp_path):
    (tmp_path / "positive.txt").write_text(POSITIVE_NONCE_WORD, "utf-8")
    (tmp_path / "negative.txt").touch()
    assert SentimentAnalyzer(lexicon=tmp_path).predict([POSITIVE_NONCE_WORD]).tolist() == ["positive"]


@pytest.mark.parametrize(
    ("options", "texts", "labels", "message"),
    [
        ({}, "很好", None, "list or a column"),
        ({}, np.array([["很好"]]), None, "list or a column"),
        ({}, [5], None, "not a string"),
        ({}, ["很好"], [0], "rating_scale='1-5'"),
        ({}, ["很好"], ["great"], "'great'"),
        ({}, ["很好"], [5, 4], "y has 2"),
        ({"preset": "best"}, [], None, "'default' or 'paper'"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(options, texts, labels, message):
    with pytest.raises(ValueError, match=message):
        SentimentAnalyzer(**options).fit(texts, labels)
