import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from inkstar.recommend.item_priors import ItemPrior
from inkstar.recommend.sparse_rows import gather_weighted_rows, get_top_k_indices, keep_top_k, sum_columns

SEEDED = settings(derandomize=True, deadline=None)
MATRICES = arrays(float, (5, 7), elements=st.sampled_from([0, 0, -1, 1, 2, 3]))


@SEEDED
@given(MATRICES, st.lists(st.integers(0, 4)))
def test_summing_weighted_rows_is_a_matrix_product(dense, rows):
    weights = np.arange(len(rows)) - 1.5
    columns, sums = sum_columns(gather_weighted_rows(csr_array(dense), np.array(rows, int), weights), 7)
    assert sorted(columns) == dense[rows].any(axis=0).nonzero()[0].tolist()
    np.testing.assert_allclose(sums, (weights @ dense[rows])[columns])


@SEEDED
@given(MATRICES, st.integers(1, 8))
def test_keep_top_k_keeps_the_largest_entries_of_each_row(dense, count):
    matrix = csr_array(dense)
    for row, truncated in zip(dense, keep_top_k(matrix, matrix.data, count).toarray(), strict=True):
        assert sorted(truncated[truncated != 0]) == sorted(row[row != 0])[-count:]


@SEEDED
@given(st.lists(st.integers(0, 3)), st.integers(0, 10))
def test_ties_go_to_the_lower_tie_breaker(scores, count):
    expected = sorted(range(len(scores)), key=lambda index: (-scores[index], -index))[:count]
    assert get_top_k_indices(-np.arange(len(scores)), np.array(scores, float), count).tolist() == expected


def test_get_top_items_scans_past_any_number_of_excluded_items():
    allowed = np.isin(np.arange(5002), [4000, 4999, 5001])
    prior = ItemPrior.from_components({"quality": -np.arange(5001.0)})
    assert prior.get_top_items(allowed, 3).tolist() == [4000, 4999, 5001]
