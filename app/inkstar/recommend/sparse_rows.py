"""Row gathering and top-k selection on CSR matrices, in plain NumPy: SciPy's objects are too slow for a request."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse, concatenate_columns


class SparseRows(NamedTuple):
    """The stored entries of some rows of a matrix, concatenated."""

    columns: Ints
    values: Floats
    lengths: Ints  # per row

    @classmethod
    def concatenate(cls, parts: Iterable[SparseRows]) -> SparseRows:
        return cls(*concatenate_columns(parts))

    def get_row_positions(self) -> Ints:
        """Return, for each entry, the position of its row among the gathered rows."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def scale_rows(self, weights: Floats) -> SparseRows:
        """Multiply each row by its weight. `weights` has shape (rows,)."""
        return SparseRows(self.columns, weights.repeat(self.lengths) * self.values, self.lengths)


class GroupedRows(NamedTuple):
    """Like `SparseRows`, with the columns renumbered from 0 by `group_columns`."""

    groups: Ints
    values: Floats
    lengths: Ints
    group_count: int

    def sum_weighted_rows(self, weights: Floats | Bools) -> Floats:
        """Return the weighted sum of the rows, shape (group_count + 1,). The last entry is 0."""
        return sum_groups(self.groups, weights.repeat(self.lengths) * self.values, self.group_count + 1)


def find_entry_positions(matrix: Sparse, rows: Ints) -> tuple[Ints, Ints]:
    """Return the positions in `matrix.data` of the entries of `rows`, and each row's length."""
    ends = matrix.indptr[1:].take(rows).astype(np.intp)
    lengths = ends - matrix.indptr.take(rows)
    positions = (ends - lengths.cumsum()).repeat(lengths)
    positions += np.arange(len(positions))
    return positions, lengths


def gather_rows(matrix: Sparse, rows: Ints) -> SparseRows:
    positions, lengths = find_entry_positions(matrix, rows)
    return SparseRows(matrix.indices.take(positions).astype(np.intp), matrix.data.take(positions), lengths)


def gather_weighted_rows(matrix: Sparse, rows: Ints, weights: Floats) -> SparseRows:
    return gather_rows(matrix, rows).scale_rows(weights)


def group_columns(columns: Ints, column_count: int) -> tuple[Ints, Ints]:
    """Like `np.unique(columns, return_inverse=True)`, but unsorted, and in time linear in `len(columns)`."""
    positions = np.arange(len(columns))
    lookup = np.empty(column_count, np.intp)  # uninitialized: only the entries that are written here are read
    lookup[columns] = positions
    distinct_columns = columns.compress(lookup.take(columns) == positions)
    lookup[distinct_columns] = positions[: len(distinct_columns)]
    return distinct_columns, lookup.take(columns)


def sum_groups(groups: Ints, values: Floats, group_count: int) -> Floats:
    """Return the float64 sum of `values` per group. `np.bincount` alone returns integers for empty input."""
    return np.bincount(groups, values, group_count).astype(float, copy=False)


def sum_columns(rows: SparseRows, column_count: int) -> tuple[Ints, Floats]:
    """Return the distinct columns of `rows`, and the sum of each."""
    columns, groups = group_columns(rows.columns, column_count)
    return columns, sum_groups(groups, rows.values, len(columns))


def find_kth_largest(values: Floats, count: int) -> float:
    """Return the smallest of the `count` largest `values`, which must not be empty."""
    position = max(len(values) - count, 0)
    partitioned = values.copy()
    partitioned.partition(position)
    return float(partitioned[position])


def get_top_k_indices(tie_breakers: Ints, scores: Floats, count: int) -> Ints:
    """Return the indices of the `count` highest scores, in descending order, then by ascending `tie_breakers`."""
    if not 0 < count < len(scores):
        return np.lexsort((tie_breakers, -scores))[:count]
    top: Ints = (scores >= find_kth_largest(scores, count)).nonzero()[0]
    return top.take(np.lexsort((tie_breakers.take(top), -scores.take(top)))[:count])


def get_row_indices(matrix: Sparse) -> Ints:
    """Return the row index of each stored entry."""
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


def keep_top_k(matrix: Sparse, priorities: Floats | Ints, count: int) -> Sparse:
    """Keep in each row the `count` entries of highest priority. `priorities` has shape (nnz,)."""
    lengths = np.diff(matrix.indptr)
    keep_mask = np.ones(matrix.nnz, bool)
    for row in (lengths > count).nonzero()[0].tolist():
        start, end = matrix.indptr[row : row + 2].tolist()
        keep_mask[start:end][priorities[start:end].argpartition(-count)[:-count]] = False
    row_starts = np.concatenate(([0], np.minimum(lengths, count).cumsum())).astype(np.int32)
    return csr_array((matrix.data[keep_mask], matrix.indices[keep_mask], row_starts), shape=matrix.shape)


def look_up_entries(matrix: Sparse, pattern: Sparse) -> Floats:
    """Return the values of `matrix` at the stored entries of `pattern`, shape (pattern.nnz,)."""
    if not pattern.nnz:
        return np.zeros(0, matrix.dtype)
    return np.asarray(matrix[get_row_indices(pattern), pattern.indices])


def create_empty_similarity(item_count: int) -> Sparse:
    return csr_array((item_count, item_count), dtype=np.float32)


def pad_similarity(matrix: Sparse, item_count: int) -> Sparse:
    """Append empty rows and columns to a square matrix, up to shape (item_count, item_count)."""
    row_starts = np.pad(matrix.indptr, (0, item_count - matrix.shape[0]), "edge")
    return csr_array((matrix.data, matrix.indices, row_starts), shape=(item_count, item_count))


def transpose_matrix(matrix: Sparse) -> Sparse:
    return matrix.T.tocsr()
