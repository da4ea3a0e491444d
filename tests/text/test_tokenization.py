import numpy as np
import pytest
from hypothesis import given

from inkstar.data.corpus import Documents
from inkstar.text.batching import split_batches
from inkstar.text.ngrams import build_ngram_matrix, compute_fingerprints
from inkstar.text.normalization import LINK, normalize_documents
from inkstar.text.tokenization import tokenize, tokenize_texts
from tests.support.texts import PROPERTY_SETTINGS, documents_strategy


def list_tokens(text):
    tokens = tokenize_texts([text])
    rows = np.arange(1, len(tokens))
    return tokens.decode_spans(rows, rows + 1)


@pytest.mark.parametrize(
    ("raw", "normalized"),
    [
        ("質量ＧＯＯＤ！", "质量good!"),
        ("好<br />看", "好\n看"),
        ('不<b class="x">错</b>', "不错"),
        ("a&amp;b&hellip;&amp;lt;", "a&b.<"),
        ("好&lt;br&gt;看", "好\n看"),
        ("1 < 2 > 0 <三体>", "1 < 2 > 0 <三体>"),
        ("看 https://a.example/good?x=1，好", f"看 {LINK},好"),
        ("@好人一生平安 在吗", "@ 在吗"),
        ("👎🏻❤️好\u200b看", "👎❤好看"),
        ("Cafe\u0301 café don’t", "cafe cafe don't"),
        ("don´t is n't ´∀`", "don't isn't  ∀`"),
        ("@客服一直不理人 在吗", "@客服一直不理人 在吗"),
        ("🉐", "🉐"),
        ("a\0b\ud800c", "a b c"),
    ],
)
def test_normalization(raw, normalized):
    assert normalize_documents(Documents.from_texts([raw])).decode_sections() == [normalized]


def test_a_token_is_a_character_a_word_or_a_mark():
    assert list_tokens("很good，didn't  well-made 4.5分") == ["很", "good", ",", "didn't", "well", "made", "4.5", "分"]


def test_a_space_ends_a_chinese_clause_but_not_an_english_one():
    assert tokenize_texts(["好 看"]).clause.tolist() == [0, 0, 1, 1]
    assert tokenize_texts(["so good"]).clause.tolist() == [0, 0, 0]


def test_a_comma_ends_a_clause_and_a_stop_a_sentence():
    tokens = tokenize_texts(["一，二。三"])
    assert tokens.clause.tolist() == [0, 0, 1, 1, 2, 2]
    assert tokens.sentence.tolist() == [0, 0, 0, 0, 1, 1]


def test_markup_does_not_match_across_reviews():
    assert normalize_documents(Documents.from_texts(["<a b=", "好>"])).decode_sections() == ["<a b=", "好>"]


def test_the_ngram_matrix_is_binary():
    ngrams = build_ngram_matrix(tokenize_texts(["好好好", "", "好"]), 20)
    assert ngrams.sum(axis=1).tolist() == [3, 0, 2]  # the bigram with the boundary, 好 and 好好
    assert set(ngrams[[2]].indices) < set(ngrams[[0]].indices)


def test_fingerprints_ignore_form_but_not_order():
    first, same, reordered = compute_fingerprints(tokenize_texts(["质量 Good", " 質量<b>ｇｏｏｄ</b>", "量质 good"]))
    assert first == same != reordered


def test_batches_are_bounded_by_characters():
    sizes = [rows.stop - rows.start for rows in split_batches(Documents.from_texts(["字" * 50_000] * 20), 100_000)]
    assert sum(sizes) == 20
    assert max(sizes) == 2


@PROPERTY_SETTINGS
@given(documents_strategy)
def test_tokens_are_independent_of_the_other_reviews_in_the_batch(documents):
    batch_tokens = tokenize(documents)
    for row in range(len(documents)):
        review_tokens = tokenize(documents.take(slice(row, row + 1)))
        assert batch_tokens.ids[batch_tokens.review == row].tolist() == review_tokens.ids.tolist()
        assert compute_fingerprints(batch_tokens)[row] == compute_fingerprints(review_tokens)[0]


@PROPERTY_SETTINGS
@given(documents_strategy)
def test_offsets_refer_to_the_raw_text(documents):
    tokens = tokenize(documents)
    rows = np.array([row for row, code in enumerate(tokens.text.codes[tokens.start]) if chr(code) in "好差不"], int)
    fields = (documents.text, documents.pros, documents.cons)
    raw = [
        fields[field][review][a:b]
        for review, field, a, b in zip(*tokens.to_source_offsets(rows, rows + 1), strict=True)
    ]
    assert raw == tokens.decode_spans(rows, rows + 1)
