import pytest

from inkstar.data.records import DataSettings
from inkstar.data.scale import Scale
from inkstar.files.values import parse_rating
from tests.support.files import build_csv_text, read_content


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (
            4,
            [
                "4",
                " 4.0 ",
                "４",
                "4/5",
                "4星",
                "四颗星",
                "4分",
                "4 Stars",
                "Rated 4 out of 5 stars",
                "★★★★☆",
                "⭐️⭐️⭐️⭐️",
                "推荐",
                "allstar40",
                "comment-star star4",
            ],
        ),
        (4.5, ["4,5", "4.5 out of 5 stars", "四星半", "sml-rank-stars sml-str45", "a-star-4-5", "4.5E+00"]),
        (None, ["", " ", "N/A", "NULL", "nan", "-", "未评分"]),
    ],
)
def test_parse_rating(expected, spellings):
    assert {cell: parse_rating(Scale(), cell) for cell in spellings} == dict.fromkeys(spellings, expected)


@pytest.mark.parametrize(
    ("scale", "cell"),
    [
        ("1-5", "4/10"),
        ("1-5", "80%"),
        ("1-5", "好评"),
        ("1-5", True),
        ("1-5", "1,000"),
        ("0-10", "力荐"),
        ("0-10", "★★★☆☆"),
    ],
)
def test_an_ambiguous_rating_is_rejected(scale, cell):
    with pytest.raises(ValueError, match="rating"):
        parse_rating(Scale.parse(scale), cell)


@pytest.mark.parametrize(
    "cells",
    [("Recommended", "Not Recommended"), ("推荐", "不推荐"), ("👍", "👎"), ("TRUE", "FALSE"), ("up", "down")],
)
def test_thumbs_are_the_ends_of_the_scale(tmp_path, cells):
    content = build_csv_text([["user", "item", "rating"], *(["u", "m", cell] for cell in cells)])
    rows = read_content(tmp_path, content, data_settings=DataSettings(Scale(0, 10))).reviews
    assert [row.rating for row in rows] == [10, 0]


def test_doubans_word_for_four_stars_is_not_a_thumb(tmp_path):
    assert read_content(tmp_path, "user,item,rating\nu,m,推荐\n").reviews[0].rating == 4
