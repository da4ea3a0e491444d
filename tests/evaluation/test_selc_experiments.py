import numpy as np
import pytest

from inkstar.data.corpus import Corpus, Documents
from inkstar.data.scale import Scale
from inkstar.evaluation.selc_experiments import run_selc_experiments
from inkstar.parallel.chunks import serial_map
from inkstar.sentiment.base import Polarity
from tests.support.texts import generate_shop_reviews

TEXTS, LABELS = generate_shop_reviews(300)
NO_RATINGS = np.full(300, np.nan)


def run_experiments(texts, explicit_ratings, corrections=None):
    zeros = np.zeros(len(texts), np.int8)
    corpus = Corpus(
        documents=Documents.from_texts(texts),
        users=zeros,
        items=zeros,
        times=zeros,
        explicit_ratings=explicit_ratings,
        corrections=zeros if corrections is None else corrections,
        criteria=[None] * len(texts),
        titles=[""],
        categories=[[]],
    )
    return {table.name: table for table in run_selc_experiments(corpus, Scale(), None, serial_map)}


def test_a_corpus_with_ratings_and_emoticons_gets_every_table():
    texts = [text + ("[赞]" if label > 0 else "[怒]") for text, label in zip(TEXTS, LABELS, strict=True)]
    tables = run_experiments(texts, LABELS)
    assert list(tables) == ["selc_table_1", "selc_figure_4", "selc_figure_5", "selc_figure_8"]
    assert all(len(row) == len(table.columns) for table in tables.values() for row in table.rows)
    assert [row[1:] for row in tables["selc_table_1"].rows] == [[100, 100, 100]] * 9
    assert [row[0] for row in tables["selc_figure_4"].rows] == [0.1, 0.3, 0.5, 0.7]
    low_row, high_row = tables["selc_figure_8"].rows
    assert (low_row[0], high_row[0]) == (1, 5)
    assert max(low_row[1], low_row[3]) < 3 < min(high_row[1], high_row[3])


def test_only_the_supervised_baseline_trains_on_ratings():
    f1_scores = {row[0]: row[3] for row in run_experiments(TEXTS, -LABELS)["selc_table_1"].rows}
    assert (f1_scores["SELC, total"], f1_scores["Default, total"], f1_scores["SVM, total"]) == (0, 0, 100)


def test_precision_and_recall_use_the_ratings_as_ground_truth():
    ratings = LABELS.copy()
    ratings[np.flatnonzero(LABELS > 0)[:30]] = -1
    positive_count = (LABELS > 0).sum()
    negative_count = len(LABELS) - positive_count
    scores = {row[0]: row[1:3] for row in run_experiments(TEXTS, ratings)["selc_table_1"].rows}
    assert scores["Default, positive"] == pytest.approx([100 * (positive_count - 30) / positive_count, 100], abs=0.01)
    assert scores["Default, negative"] == pytest.approx([100, 100 * negative_count / (negative_count + 30)], abs=0.01)
    assert scores["Default, total"][1] == 90  # weighted recall is accuracy


def test_tables_with_too_little_data_are_omitted():
    corrections = np.where(LABELS > 0, Polarity.POSITIVE, Polarity.NEGATIVE)
    assert list(run_experiments(TEXTS, NO_RATINGS, corrections)) == ["selc_table_1", "selc_figure_5"]
    assert list(run_experiments(TEXTS, np.where(LABELS > 0, 1, 0.5))) == ["selc_figure_8"]
    assert run_experiments(TEXTS, NO_RATINGS) == run_experiments([], np.zeros(0)) == {}
