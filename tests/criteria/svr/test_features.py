"""Shimada and Endo's features and feature selection, on worked examples."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from inkstar.criteria.svr.features import (
    Vocabulary,
    compute_rating_variances,
    list_features,
    select_features,
    tag_reviews,
)
from inkstar.data.corpus import Documents


def test_pros_and_cons_have_separate_features_and_free_text_is_the_fallback():
    documents = Documents(
        text=["ignored", "music"], pros=["music", " "], cons=["music", ""], is_reply=np.zeros(2, bool)
    )
    assert tag_reviews(documents) == [[["+music"], ["-music"]], [["=music"]]]


def test_pairs_are_ordered_skip_bigrams_within_a_sentence():
    review = [["fighting", "wifi", "excited", "me"], ["yes"]]
    pairs = {distance: {name for name in list_features(review, distance) if "::" in name} for distance in (0, 1, 4)}
    assert pairs[0] == set()
    assert pairs[1] == {"fighting::wifi", "wifi::excited", "excited::me"}
    assert pairs[4] == pairs[1] | {"fighting::excited", "fighting::me", "wifi::me"}


def test_the_vocabulary_counts_words_and_repeated_pairs():
    vocabulary = Vocabulary.from_reviews([[["a", "b", "b"]], [["a", "b"]]], max_pair_distance=1, max_features=10)
    assert vocabulary.features == ["b", "a", "a::b"]
    assert vocabulary.count_features([[["a", "b", "b", "c"]], []]).toarray().tolist() == [[2, 1, 1], [0, 0, 0]]


def test_equation_2_counts_each_review_once():
    counts = csr_array([[3, 1, 0], [1, 0, 0], [1, 1, 0]])
    # Stars 5, 4, 3 have mean 4 and variance 2/3; stars 5, 3 have variance 1.
    assert compute_rating_variances(counts, np.array([5.0, 4, 3])) == pytest.approx([2 / 3, 1, 0])


@pytest.mark.parametrize(("max_variance", "expected"), [(0.5, [0, 1, 2, 3, 4]), (1, [0, 1, 2, 3, 4, 5])])
def test_selection_keeps_all_words_and_the_pairs_that_meet_the_three_conditions(max_variance, expected):
    stars = np.array([5.0, 4, 3, 2, 1])
    rows_by_feature = {
        "+word": [0, 4],
        "+consistent::+pair": [0, 1],
        "+neutral::+pair": [1, 2],
        "-low::-pair": [2, 3],
        "=free::=pair": [3, 4],
        "+varied::+pair": [0, 2],  # variance 1
        "+rare::+pair": [0],  # fails condition F
        "+low::+pair": [3, 4],  # fails condition E
        "-high::-pair": [0, 1],  # fails condition E
    }
    counts = csr_array([[float(row in rows) for rows in rows_by_feature.values()] for row in range(5)])
    vocabulary = Vocabulary(features=list(rows_by_feature), max_pair_distance=1)
    assert select_features(counts, stars, vocabulary, neutral_stars=3, max_variance=max_variance).tolist() == expected
