import numpy as np
import pytest
from numpy import nan

from inkstar.recommend.ratings import average_ratings, compute_effective_ratings, vote_ratings
from inkstar.sentiment.base import SkipReason
from tests.recommend.datasets import ReviewRow, build_interactions

MIXED_REVIEWS = [
    ReviewRow(0, 0, virtual_rating=0.2, explicit_rating=1),
    ReviewRow(0, 1, virtual_rating=-0.4),
    ReviewRow(0, 2, explicit_rating=-0.5, reason=SkipReason.PLACEHOLDER),
    ReviewRow(0, 3, reason=SkipReason.EMPTY),
    ReviewRow(0, 4, explicit_rating=1, reason=SkipReason.ADVERT),
    ReviewRow(0, 5, explicit_rating=1, reason=SkipReason.REPLY),
]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("auto", [1, -0.4, -0.5, nan, nan, nan]),
        ("real", [1, nan, -0.5, nan, nan, nan]),
        ("virtual", [0.2, -0.4, nan, nan, nan, nan]),
        ("both", [0.6, -0.4, -0.5, nan, nan, nan]),
    ],
)
def test_each_source_selects_its_rating(source, expected):
    np.testing.assert_allclose(
        compute_effective_ratings(build_interactions(MIXED_REVIEWS), source), expected, rtol=1e-6
    )


def test_an_empty_review_shows_interest_but_adverts_and_replies_do_not():
    assert average_ratings(build_interactions(MIXED_REVIEWS), "auto").items.tolist() == [0, 1, 2, 3]


def test_several_reviews_become_one_entry_that_favours_the_newest():
    rows = [
        ReviewRow(0, 0, -1, time=20),
        ReviewRow(0, 0, nan, time=30),
        ReviewRow(0, 0, 1, time=10),
        ReviewRow(1, 0, 0.5),
    ]
    entries = average_ratings(build_interactions(rows), "auto")
    assert entries.ratings.tolist() == pytest.approx([(-1 + 0.5 * 1) / 1.5, 0.5])
    assert (entries.times.tolist(), entries.rows.tolist()) == ([30, 0], [1, 3])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.1], 1), ([-0.1], -1), ([0], 1), ([0.1, -0.9], 1), ([0.9, -0.1, -0.1], -1), ([0, 0, -0.5], -1), ([nan], 1)],
)
def test_the_papers_entry_is_positives_minus_negatives_and_a_tie_is_a_like(scores, expected):
    entries = vote_ratings(build_interactions([ReviewRow(0, 0, score) for score in scores]), "auto", graded=False)
    assert entries.ratings.tolist() == [expected]


def test_a_graded_entry_is_the_mean_of_the_majority():
    rows = [
        ReviewRow(0, 0, explicit_rating=1),
        ReviewRow(0, 0, explicit_rating=0.5),
        ReviewRow(0, 0, explicit_rating=-1),
        ReviewRow(0, 1, 0.2, explicit_rating=-1),
    ]
    assert vote_ratings(build_interactions(rows), "both", graded=True).ratings.tolist() == pytest.approx([0.75, -0.4])


def test_source_real_drops_pairs_without_an_explicit_rating():
    assert not len(vote_ratings(build_interactions([ReviewRow(0, 0, 0.9)]), "real", graded=False).items)
