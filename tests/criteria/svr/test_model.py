"""The taggers that the `paper` criteria model depends on."""

import logging
import subprocess
import sys

import pytest

from inkstar.criteria.multitask.model import MultiTaskCriteriaModel
from inkstar.criteria.svr.model import SvrCriteriaModel
from inkstar.errors import SetupError
from inkstar.text.pos_tagging import extract_content_words
from tests.criteria.corpora import COLLEGES, PHONES, generate_reviews, rate_review, train_model


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我的電池非常耐用。<br>这个屏幕不清晰", [["电池", "非常", "耐用"], ["屏幕", "不", "清晰"]]),
        ("I didn’t like the seat's cover. It was very cold!", [["not", "like", "seat", "cover"], ["very", "cold"]]),
        ("音楽がとても良かった。私は遊ぶ", [["音楽", "とても", "良い"], ["遊ぶ"]]),
    ],
)
def test_content_words_are_nouns_verbs_adjectives_and_adverbs(text, expected):
    assert extract_content_words(text) == expected


def test_a_long_japanese_sentence_is_split_for_the_tagger():
    assert sum(map(len, extract_content_words("音楽が良い" * 10_000))) == 20_000


def test_without_the_tagger_a_japanese_corpus_is_rejected_but_one_japanese_review_is_not(monkeypatch, caplog):
    japanese_reviews = generate_reviews(COLLEGES, 20)
    arrays = train_model(SvrCriteriaModel, japanese_reviews).to_arrays()
    monkeypatch.setitem(sys.modules, "sudachipy", None)
    with pytest.raises(SetupError, match="`ja` extra"):
        train_model(SvrCriteriaModel, japanese_reviews)
    with pytest.raises(SetupError, match="`ja` extra"):
        SvrCriteriaModel.from_arrays(arrays)
    japanese_review = {"text": "とても良いです", "criteria": {"屏幕": 5}}
    with caplog.at_level(logging.WARNING):
        model = train_model(SvrCriteriaModel, [*generate_reviews(PHONES, 5), japanese_review])
    assert "`ja` extra" in caplog.text
    assert rate_review(model, japanese_review).keys() == PHONES.keys()
    assert train_model(MultiTaskCriteriaModel, japanese_reviews).names == ["access", "lectures"]


def test_slow_libraries_load_lazily_and_jieba_writes_no_output_or_cache_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = (
        "import sys, inkstar.criteria.svr.model, inkstar.criteria.multitask.model, inkstar.evaluation.facade\n"
        "assert not {'jieba', 'sklearn', 'sudachipy', 'scipy.stats', 'matplotlib'} & set(sys.modules)\n"
        "from inkstar.text.pos_tagging import extract_content_words\n"
        "assert extract_content_words('电池耐用') and not sys.modules['jieba'].dt.initialized"
    )
    result = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert list(tmp_path.iterdir()) == []
