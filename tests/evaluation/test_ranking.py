from dataclasses import replace

import numpy as np
import pytest

from inkstar.data.corpus import Documents
from inkstar.data.scale import Scale
from inkstar.errors import InvalidInputError
from inkstar.evaluation.holdout import Holdout
from inkstar.evaluation.ranking import METHODS, RankingEvaluationConfig, run_ranking_evaluation, split_by_date
from inkstar.parallel.chunks import serial_map
from inkstar.pipeline.presets import PRESETS
from tests.evaluation.corpora import ITEM_COUNT, generate_corpus

CORPUS = generate_corpus()


def run_evaluation(corpus, preset="default", **options):
    defaults = {"rating_scale": Scale(), "source": "auto", "custom_lexicon": None, "chunk_map": serial_map}
    return run_ranking_evaluation(corpus, PRESETS[preset], **defaults | options)


def get_column(table, title):
    return {row[0]: row[table.columns.index(title)] for row in table.rows}


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("rated", "ground_truth"), [(True, "real stars"), (False, "their sentiment")])
def test_every_method_beats_popularity_when_preferences_differ(preset, rated, ground_truth):
    accuracy_table, secondary_table = run_evaluation(generate_corpus(rated=rated), preset, count=5)
    ndcg = get_column(accuracy_table, "NDCG at 5")
    assert all(ndcg[method].low > ndcg["popularity"].high for method in METHODS)
    assert f"truth is {ground_truth}" in accuracy_table.note
    coverage = get_column(secondary_table, "Coverage")
    assert all(coverage["popularity"] < coverage[method] <= 1 for method in METHODS)
    overlap = get_column(secondary_table, "Overlap")
    assert all(0 < overlap[method] < overlap["popularity"] / 2 for method in METHODS)


def test_rmse_compares_predictions_with_test_ratings_on_the_rating_scale():
    # Every training rating is 75 of 100, so every prediction is too, and every test rating is 50.
    _, test_mask = split_by_date(CORPUS.times, None)
    corpus = replace(CORPUS, explicit_ratings=np.where(test_mask, 0, 0.5).astype(np.float32))
    _, secondary_table = run_evaluation(corpus, rating_scale=Scale(0, 100), source="real")
    for estimate in get_column(secondary_table, "Star error").values():
        assert estimate == pytest.approx((25, 25, 25), abs=0.01)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_test_set_does_not_affect_training(preset):
    _, test_mask = split_by_date(CORPUS.times, None)
    altered_corpus = replace(
        CORPUS,
        documents=Documents.from_texts(np.where(test_mask, "质量很好个鬼，垃圾", CORPUS.documents.text).tolist()),
        items=np.where(test_mask, ITEM_COUNT - 1 - CORPUS.items, CORPUS.items),
        explicit_ratings=np.where(test_mask, -CORPUS.explicit_ratings, CORPUS.explicit_ratings),
        corrections=test_mask.astype(np.int8),
    )
    models = PRESETS[preset]
    expected, actual = (
        Holdout.from_corpus(corpus, test_mask, models.sentiment, "both", None, serial_map).training_data
        for corpus in (CORPUS, altered_corpus)
    )
    np.testing.assert_equal(tuple(actual.interactions), tuple(expected.interactions))
    np.testing.assert_equal(*(models.recommender.train(data, serial_map).to_arrays() for data in (actual, expected)))
    assert len(actual.documents) == np.count_nonzero(~test_mask)


def test_an_item_with_only_test_reviews_is_unknown():
    corpus = replace(CORPUS, titles=["a title"] * ITEM_COUNT)
    holdout = Holdout.from_corpus(corpus, corpus.items == 3, PRESETS["default"].sentiment, "auto", None, serial_map)
    assert holdout.training_data.titles[3] == ""
    assert not holdout.catalogue_mask[3]
    assert len(holdout.ground_truth.liked) == 0


def test_reviews_with_equal_times_are_not_split():
    split_at, test_mask = split_by_date(np.array([5] * 9 + [1]), None)
    assert (split_at, test_mask.sum()) == (5, 9)


def test_test_users_are_sampled_down_to_the_limit():
    accuracy_table, _ = run_evaluation(CORPUS, config=RankingEvaluationConfig(max_test_users=30))
    assert "on 30 users" in accuracy_table.note


@pytest.mark.parametrize(
    ("corpus", "split_at", "message"),
    [
        (CORPUS.take(slice(0)), None, "no two dates differ"),
        (replace(CORPUS, times=np.full(len(CORPUS), 7)), None, "no two dates differ"),
        (CORPUS, 10**9, "the test set empty"),
        (replace(CORPUS, users=np.arange(len(CORPUS), dtype=np.int32)), None, "only 0 users"),
    ],
)
def test_data_that_cannot_be_split_is_rejected(corpus, split_at, message):
    with pytest.raises(InvalidInputError, match=message):
        run_evaluation(corpus, split_at=split_at)
