import pytest

from tests.support.files import build_csv_text, get_read_error, read_content


def build_ratings_csv(ratings):
    return build_csv_text(
        [["user", "item", "score"], *([f"u{index}", "m", rating] for index, rating in enumerate(ratings))]
    )


@pytest.mark.parametrize(("ratings", "file_scale"), [([1, 0, 1], "0-1"), ([1, -1], "-1-1"), ([5, 8, 9, 2, 10], "1-10")])
def test_a_file_on_another_scale_is_rejected_even_when_bad_rows_are_skipped(tmp_path, ratings, file_scale):
    error = get_read_error(tmp_path, build_ratings_csv(ratings), skip=lambda bad_row: None)
    assert error.diagnostic.code == "scale_mismatch"
    assert f"--rating-scale {file_scale}" in error.detail


def test_a_half_star_is_one_bad_row_that_suggests_the_scale(tmp_path):
    [error] = get_read_error(tmp_path, build_ratings_csv([4.5, 0.5, 3])).row_errors
    assert "--rating-scale 0.5-5" in error.format_message()


def test_file_scale_converts_the_ratings(tmp_path):
    bad_rows = []
    content = build_ratings_csv([0, "5/10", 10, "", 11])
    rows = read_content(tmp_path, content, file_scale="0-10", skip=bad_rows.append).reviews
    assert [row.rating for row in rows] == [1, 3, 5, None]
    assert [row.error.diagnostic.code for row in bad_rows] == ["rating_outside_file_scale"]
