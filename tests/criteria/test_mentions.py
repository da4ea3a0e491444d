"""Mention detection and clause scores for declared criteria, without training ratings."""

import tracemalloc

import pytest

from inkstar import limits
from inkstar.criteria.multitask.model import MultiTaskCriteriaModel
from inkstar.sentiment.selc.model import SelcModel
from tests.criteria.corpora import (
    build_lexicon_model,
    find_mentions,
    get_clause_texts,
    rate_review,
    rate_reviews,
    train_model,
)

DECLARED_KEYWORDS = {"屏幕": ["显示", "screen"], "信号": ["signal", "Wi-Fi"], "电池": ["battery"], "价格": ["贵"]}
MODEL = train_model(MultiTaskCriteriaModel, [], DECLARED_KEYWORDS)


@pytest.mark.parametrize(
    ("text", "polarities"),
    [
        ("屏幕清晰，但是信号很差", {"屏幕": 1, "信号": -1}),
        ("屏幕清晰但是信号很差", {"屏幕": 1, "信号": -1}),
        ("屏幕还不错信号很差", {"屏幕": 1, "信号": -1}),
        ("屏幕和信号都很好", {"屏幕": 1, "信号": 1}),
        ("屏幕：很漂亮。信号：不好", {"屏幕": 1, "信号": -1}),
        ("屏幕很漂亮，物流太差，客服也很糟糕", {"屏幕": 1}),
        ("一点都不贵", {"价格": 1}),
        ("在贵州买的，很好", {}),
        ("The screens are great but the signal is poor", {"屏幕": 1, "信号": -1}),
        ("Great screen and terrible batteries", {"屏幕": 1, "电池": -1}),
        ("The screen was good with terrible wi fi", {"屏幕": 1, "信号": -1}),
        ("The battery's life is not good", {"电池": -1}),
        ("A great screenplay, and awful signalling", {}),
    ],
)
def test_each_criterion_gets_the_polarity_of_its_own_opinion(text, polarities):
    result = rate_review(MODEL, text)
    assert result.keys() == polarities.keys()
    assert all(result[name].rating * polarity > 0.3 for name, polarity in polarities.items())


def test_degree_adverbs_grade_the_rating():
    ratings = [
        rate_review(MODEL, f"信号{opinion}")["信号"].rating for opinion in ("非常差", "有点差", "还行", "非常好")
    ]
    assert ratings == sorted(set(ratings))


def test_offsets_refer_to_the_raw_text():
    text = "<p>𠮷😀&amp;到了</p>顯\u200b示很漂亮！！ ＢＡＴＴＥＲＹ is awful<br>完"
    result = rate_review(MODEL, text)
    assert get_clause_texts(text, result["屏幕"]) == ["顯\u200b示很漂亮"]
    assert get_clause_texts(text, result["电池"]) == ["ＢＡＴＴＥＲＹ is awful"]


def test_a_clause_without_an_opinion_extends_until_a_sentence_end_contrast_or_mention():
    for text, expected in {
        "说说屏幕，真的，很漂亮": "说说屏幕，真的，很漂亮",
        "说说屏幕。很漂亮": "说说屏幕",
        "屏幕六寸，但是很糟糕": "屏幕六寸",
        "屏幕六寸，信号很差": "屏幕六寸",
    }.items():
        assert get_clause_texts(text, rate_review(MODEL, text)["屏幕"]) == [expected]


def test_a_mention_without_an_opinion_follows_the_review_score_weakly():
    rating, [clause] = rate_review(MODEL, "屏幕六寸。非常满意")["屏幕"]
    assert clause.score == 0
    assert 0 < rating < 0.4


def test_pros_and_cons_set_the_polarity_of_a_mention_without_an_opinion():
    result = rate_review(MODEL, {"pros": "外壳，屏幕", "cons": "外壳，电池"})
    assert result["电池"].rating < 0 < result["屏幕"].rating
    assert [clause[:3] for name in ("屏幕", "电池") for clause in result[name].clauses] == [(1, 3, 5), (2, 3, 5)]


def test_a_keyword_may_belong_to_two_criteria_and_the_longest_match_wins():
    model = train_model(MultiTaskCriteriaModel, [], {"声音": ["喇叭"], "硬件": ["喇叭"], "植物": ["喇叭花"]})
    assert rate_review(model, "喇叭很好").keys() == {"声音", "硬件"}
    assert rate_review(model, "喇叭花很好").keys() == {"植物"}


def test_clauses_are_scored_with_the_custom_lexicon_of_the_sentiment_model():
    assert rate_review(MODEL, "屏幕很咕噜")["屏幕"].clauses[0].score == 0
    assert rate_review(MODEL, "屏幕很咕噜", build_lexicon_model({"咕噜": -1}))["屏幕"].rating < -0.5


def test_the_builtin_lexicon_is_used_if_the_sentiment_model_has_none():
    result = rate_review(MODEL, "屏幕清晰，但是信号很差", build_lexicon_model(model_type=SelcModel))
    assert result["信号"].rating < 0 < result["屏幕"].rating


def test_a_sentiment_model_without_the_lexicon_attribute_is_an_error():
    with pytest.raises(AttributeError, match="lexicon"):
        rate_review(MODEL, "屏幕很好", object())


def test_past_the_limit_only_the_clauses_with_the_most_extreme_scores_are_kept():
    half_limit = limits.MAX_CRITERION_CLAUSES // 2
    text = "屏幕还行。屏幕非常好。屏幕六寸。屏幕很差。" * half_limit + "信号很好"
    first_result, second_result = rate_reviews(MODEL, [text, "屏幕还行"])
    assert get_clause_texts(text, first_result["屏幕"]) == ["屏幕非常好", "屏幕很差"] * half_limit
    assert get_clause_texts(text, first_result["信号"]) == ["信号很好"]
    assert len(second_result["屏幕"].clauses) == 1
    # The rating still averages all clauses.
    mentions = find_mentions(MODEL, [text])
    assert mentions.rating[mentions.criterion == MODEL.names.index("屏幕")].tolist() == [first_result["屏幕"].rating]


def test_a_keyword_that_ends_in_punctuation_stays_in_its_own_clause_and_review():
    model = train_model(MultiTaskCriteriaModel, [], {"search": ["Yahoo!"], "noise": ["，"]})
    texts = ["I love Yahoo!", "很差，", "I hate Yahoo!"]
    first_result, second_result, third_result = rate_reviews(model, texts)
    assert get_clause_texts(texts[0], first_result["search"]) == ["I love Yahoo"]
    assert second_result == {}
    assert third_result["search"].rating < 0 < first_result["search"].rating


def test_memory_is_bounded_when_many_criteria_share_a_repeated_keyword():
    model = train_model(MultiTaskCriteriaModel, [], {f"criterion {index}": ["屏", "壳"] for index in range(216)})
    long_text = "屏很好，" * 12_000 + "壳很差"
    tracemalloc.start()
    try:
        long_result, short_result = rate_reviews(model, [long_text, "屏很好，屏很差"])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 100 * 2**20
    assert len(long_result) == 216
    assert get_clause_texts(long_text, long_result["criterion 7"])[-1] == "壳很差"
    assert short_result == rate_review(model, "屏很好，屏很差")
