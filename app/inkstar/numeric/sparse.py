"""Row operations on CSR matrices, and their serialization."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from inkstar.numeric.arrays import Arrays, Floats, Sparse, add_key_prefix, select_by_prefix


def replace_values(matrix: Sparse, values: Floats) -> Sparse:
    """Return a float32 matrix that shares the index arrays of `matrix` and stores `values`, of shape (nnz,)."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), shape=matrix.shape)


def compute_row_norms(matrix: Sparse) -> Floats:
    """Return the L2 norm of each row, or 1 for a row of zeros, so that the result is a safe divisor.

    Args:
        matrix: Floating-point values, with no duplicate entries. The result has the same dtype.
    """
    squared_norms = np.zeros(matrix.shape[0], matrix.dtype)
    nonempty_rows = np.flatnonzero(np.diff(matrix.indptr))
    squared_norms[nonempty_rows] = np.add.reduceat(np.square(matrix.data), matrix.indptr[nonempty_rows])
    squared_norms[squared_norms == 0] = 1
    norms: Floats = np.sqrt(squared_norms)
    return norms


def normalize_rows(matrix: Sparse) -> Sparse:
    """Return a float32 matrix in which each nonzero row of `matrix` is scaled to an L2 norm of 1."""
    entry_norms = compute_row_norms(matrix).repeat(np.diff(matrix.indptr))
    return replace_values(matrix, matrix.data / entry_norms)


def pack_sparse(prefix: str, matrix: Sparse) -> Arrays:
    """Return the arrays of `matrix`, under keys that start with `prefix/`."""
    parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": np.array(matrix.shape)}
    return add_key_prefix(prefix, parts)


def unpack_sparse(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Sparse:
    parts = select_by_prefix(prefix, arrays)
    row_count, column_count = parts["shape"].tolist()
    return csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=(row_count, column_count))
