import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkstar.data.corpus import Documents
from inkstar.opinions.extraction import extract_opinions, locate_opinions
from inkstar.opinions.quotes import iter_quotable_clauses
from inkstar.opinions.tags import assign_tags, format_tag_texts, is_specific_tag
from inkstar.sentiment.lexicon_scoring import parse_documents
from inkstar.text.lexicon import load_lexicon


def extract(texts, review_scores=None):
    return extract_opinions(parse_documents(Documents.from_texts(texts), load_lexicon()), review_scores)


def list_tags(texts):
    """Return (tag, text) of each text's specific tags."""
    opinions = extract(texts)
    tagged = assign_tags(opinions)
    tags = [[] for _ in texts]
    for row, tag, text in zip(tagged.row, tagged.tag, format_tag_texts(opinions, tagged), strict=True):
        if is_specific_tag(tag):
            tags[opinions.review[row]].append((int(tag), text))
    return tags


def list_quotes(text):
    opinions = extract([text])
    return [text[clause.start : clause.end] for clause in iter_quotable_clauses(opinions, assign_tags(opinions), 10)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("屏幕清晰，但是信号很差", [("屏幕", 1), ("信号", -1)]),
        ("味道不错服务很差", [("味道", 1), ("服务", -1)]),
        ("做工和包装都很好", [("做工", 1), ("包装", 1)]),
        ("非常好吃的蛋糕", [("蛋糕", 1)]),
        ("東西很好，物流太慢", [("", 1), ("物流", -1)]),
        ("拉链很顺溜", [("拉链", 1)]),
        ("The zipper is terrible but great fabric", [("zipper", -1), ("fabric", 1)]),
        ("I love the keyboard", [("keyboard", 1)]),
        ("The battery is not good", [("battery", -1)]),
        ("周二到的", []),
    ],
)
def test_each_opinion_gets_its_aspect_and_polarity(text, expected):
    offsets = locate_opinions(extract([text], np.ones(1)))
    columns = (offsets.aspect_start, offsets.aspect_end, offsets.is_negative)
    assert [(text[start:end], -1 if negative else 1) for start, end, negative in zip(*columns, strict=True)] == expected


@pytest.mark.parametrize(
    ("texts", "expected_text"),
    [
        (["快递很快", "送货速度快", "物流神速", "發貨非常迅速"], "物流快"),
        (["快递太慢了", "物流不快", "配送的速度很慢"], "物流慢"),
        (["很划算", "价格便宜", "价钱不贵"], "价格实惠"),
        (["不好吃", "太难吃了", "味道很差"], "味道差"),
        (["杯子漏水", "用了三天就漏水了"], "漏水"),
        (["Fast shipping", "The delivery was really quick"], "fast delivery"),
        (["Overpriced", "The price is too high"], "high price"),
    ],
)
def test_synonymous_opinions_share_a_tag(texts, expected_text):
    [(tag, text)] = {pair for pairs in list_tags(texts) for pair in pairs}
    assert text == expected_text
    assert all(pairs == [(tag, text)] for pairs in list_tags(texts))


@pytest.mark.parametrize("text", ["很好", "东西不错，很喜欢", "希望物流快一点", "听说质量很差", "Great product"])
def test_generic_and_irrealis_opinions_make_no_specific_tag(text):
    assert list_tags([text]) == [[]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("昨天收到，但是屏幕很模糊。", ["屏幕很模糊"]),
        ("Arrived on Monday. But the strap is flimsy!", ["the strap is flimsy"]),
        ("如果屏幕再清晰一点就好了", []),
        ("虽然屏幕很清晰", []),
        ("屏幕比旧款清晰", []),
        ("屏幕真他妈模糊", []),
        ("质量很差电话13800001111", []),
        ("太差太差", []),
        ("一星给快递大哥", []),
        ("桌数不多很划算", []),
    ],
)
def test_a_quote_is_a_whole_publishable_clause(text, expected):
    assert list_quotes(text) == expected


FRAGMENTS = [*"的很不太快和差，。?😀\n ", "物流", "速度", "好吃", "漏水", "东西", "<br>", "the ", "screen ", "great "]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join), min_size=1, max_size=4))
def test_results_do_not_depend_on_the_batch(texts):
    assert list_tags(texts) == [list_tags([text])[0] for text in texts]
    offsets = locate_opinions(extract(texts, np.ones(len(texts))))
    for index, text in enumerate(texts):
        expected = locate_opinions(extract([text], np.ones(1)))
        for column, expected_column in zip(offsets[1:], expected[1:], strict=True):
            assert column[offsets.review == index].tolist() == expected_column.tolist()
        assert all(0 <= start < end <= len(text) for start, end in zip(expected.start, expected.end, strict=True))
        assert all(quote.strip() for quote in list_quotes(text))
