import numpy as np
import pytest
from scipy.sparse import csr_array

from inkstar.numeric.sparse import compute_row_norms, normalize_rows, pack_sparse, unpack_sparse

# Rows 0, 2 and 4 are empty, and row 3 stores an explicit zero.
MATRIX = csr_array(([3.0, -4.0, 0.0], ([1, 1, 3], [0, 1, 0])), shape=(5, 2))


def test_rows_of_zeros_have_norm_one():
    assert compute_row_norms(MATRIX).tolist() == [1, 5, 1, 1, 1]
    assert compute_row_norms(csr_array((2, 3))).tolist() == [1, 1]
    assert compute_row_norms(csr_array((0, 3))).tolist() == []


def test_normalized_rows_have_unit_norm():
    assert normalize_rows(MATRIX).toarray() == pytest.approx(MATRIX.toarray() / 5)


def test_serialization_round_trip_ignores_other_prefixes():
    arrays = pack_sparse("matrix", MATRIX) | pack_sparse("matrix_2", 2 * MATRIX)
    np.testing.assert_array_equal(unpack_sparse("matrix", arrays).toarray(), MATRIX.toarray())
