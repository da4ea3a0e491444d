import numpy as np

from inkstar.data.records import DataSettings
from inkstar.files.options import ReadOptions
from inkstar.pipeline.file_corpus import read_corpus
from tests.support.files import build_json_lines_text


def test_a_corpus_contains_the_visible_reviews(tmp_path):
    review = {"type": "review", "user_id": "u", "item_id": "m", "created_at": "1970-01-02"}
    records = [
        review | {"id": "1", "text": "old"},
        review | {"id": "1", "text": "new", "rating": 5, "criteria": {"a": 1}, "label": "negative"},
        review | {"text": "spam", "hidden": True},
        review | {"user_id": "spammer"},
        review | {"item_id": "n", "reply_to": "v"},
        {"type": "user", "id": "spammer", "hidden": True},
        {"type": "item", "id": "n", "title": "N", "categories": ["c"]},
    ]
    (tmp_path / "file").write_text(build_json_lines_text(records))
    corpus = read_corpus(tmp_path / "file", ReadOptions(), DataSettings())
    assert (corpus.documents.text, corpus.documents.is_reply.tolist()) == (["new", ""], [False, True])
    assert (corpus.items.tolist(), corpus.titles) == ([1, 0], ["N", ""])  # listed items come first
    assert corpus.criteria == [{"a": -1}, None]
    assert [(corpus.titles[item], list(corpus.categories[item])) for item in corpus.items] == [("", []), ("N", ["c"])]
    assert (corpus.times.tolist(), corpus.corrections.tolist()) == ([86_400] * 2, [2, 0])
    np.testing.assert_array_equal(corpus.explicit_ratings, [1, np.nan])
