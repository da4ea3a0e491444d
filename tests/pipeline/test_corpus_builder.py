import pytest

from inkstar.pipeline.corpus_builder import locate_span, prepend_title


@pytest.mark.parametrize(("word", "expected_field"), [("很好", "title"), ("太贵", "text")])
def test_a_span_is_located_in_the_stored_field(word, expected_field):
    review = {"title": "手机很好", "text": "太贵了"}
    start = prepend_title(**review).index(word)
    field, start, end = locate_span(review["title"], "text", start, start + len(word))
    assert (field, review[field][start:end]) == (expected_field, word)
    assert locate_span(review["title"], "pros", 1, 3) == ("pros", 1, 3)
