"""Nearest neighbours: of items, from a blockwise sparse product in training, and of users, per request."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from inkstar.numeric.arrays import Arrays, Bools, Floats, Ints, Sparse
from inkstar.numeric.sparse import compute_row_norms, pack_sparse, replace_values, unpack_sparse
from inkstar.parallel.chunks import ChunkMap
from inkstar.recommend.base import Neighbours
from inkstar.recommend.config import CollaborativeConfig
from inkstar.recommend.feedback import Feedback
from inkstar.recommend.ratings import UserItemRatings
from inkstar.recommend.sparse_rows import (
    create_empty_similarity,
    gather_rows,
    gather_weighted_rows,
    get_row_indices,
    get_top_k_indices,
    keep_top_k,
    sum_columns,
    transpose_matrix,
)

MIN_SIMILARITY = 1e-6

type BlockFunction[Inputs] = Callable[[Inputs, slice], Sparse]


@dataclass(frozen=True, slots=True)
class TopKBuilder:
    """Builds an item-item matrix in row blocks, keeping each row's `count` largest positive off-diagonal entries."""

    count: int
    max_block_entries: int
    chunk_map: ChunkMap

    def build_matrix[Inputs](
        self, compute_block: BlockFunction[Inputs], inputs: Inputs, row_costs: Ints | Floats
    ) -> Sparse:
        """`row_costs` is an upper bound on the entries that `compute_block` produces for each row."""
        if not len(row_costs):
            return create_empty_similarity(0)
        block_starts = np.diff(np.cumsum(row_costs) // self.max_block_entries).nonzero()[0] + 1
        blocks = [slice(start, end) for start, end in pairwise([0, *block_starts.tolist(), len(row_costs)])]
        results = self.chunk_map(_compute_top_k_block, (compute_block, inputs, self.count), blocks)
        return vstack(list(results), format="csr")

    def multiply_matrices(self, left: Sparse, right: Sparse) -> Sparse:
        """Return the top entries of `left @ right`, without holding the whole product."""
        row_costs = np.bincount(get_row_indices(left), np.diff(right.indptr)[left.indices], left.shape[0])
        return self.build_matrix(_multiply_block, (left, right), row_costs)


@dataclass(frozen=True, slots=True)
class InteractionMatrix:
    """The user-item matrix in both orientations. Long rows keep only their newest entries, which bounds all work."""

    by_user: Sparse
    by_item: Sparse
    user_norms: Floats

    @classmethod
    def from_pairs(
        cls,
        pairs: UserItemRatings | Feedback,
        values: Floats,
        shape: tuple[int, int],
        config: CollaborativeConfig,
        by_user_values: Floats | None = None,
    ) -> Self:
        """Build a matrix of `shape` (users, items). Pairs of higher user indices, which are anonymous, are dropped.

        Args:
            values: Shape (pairs,).
            by_user_values: Replaces `values` in `by_user`.
        """
        matrix = build_user_matrix(pairs, values, shape)
        times = pairs.times[: matrix.nnz]
        entry_order = transpose_matrix(csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), shape=shape))
        by_item = replace_values(entry_order, matrix.data[entry_order.data])
        by_user = matrix if by_user_values is None else replace_values(matrix, by_user_values[: matrix.nnz])
        return cls(
            by_user=keep_top_k(by_user, times, config.max_items_per_user),
            by_item=keep_top_k(by_item, times[entry_order.data], config.max_users_per_item),
            user_norms=compute_row_norms(matrix),
        )

    def compute_item_norms(self, damping: float) -> Floats:
        """Return each column's L2 norm, with `damping` added to its square."""
        squared_norms = np.bincount(self.by_user.indices, self.by_user.data**2, self.by_item.shape[0])
        norms: Floats = np.sqrt(squared_norms + damping + 1e-12)
        return norms

    def compute_item_similarity(
        self, builder: TopKBuilder, damping: float = 0, source_exponent: float = 0.5, row_mask: Bools | None = None
    ) -> Sparse:
        """Return the asymmetric cosine `x_i . x_j / (|x_i|^(2a) |x_j|^(2 - 2a))`, where a is `source_exponent`.

        Args:
            damping: Added to each squared norm, so that two items with one common user are not identical.
            row_mask: The rows to compute, shape (items,). The others stay empty.
        """
        norms = self.compute_item_norms(damping)
        # `by_item` holds a sample of a popular item's users, so its rows are normalized by their own norms.
        sample_norms = np.sqrt(compute_row_norms(self.by_item) ** 2 + damping)
        row_scales = norms ** (1 - 2 * source_exponent) / sample_norms
        column_scales = norms ** (2 * source_exponent - 2)
        left = replace_values(self.by_item, self.by_item.data * row_scales[get_row_indices(self.by_item)])
        right = replace_values(self.by_user, self.by_user.data * column_scales[self.by_user.indices])
        return builder.multiply_matrices(left if row_mask is None else mask_rows(left, row_mask), right)

    def find_nearest_users(
        self, items: Ints, values: Floats, user: int | None, count: int, user_weights: Floats | None = None
    ) -> Neighbours:
        """Return the users other than `user` with the largest positive cosine to the sparse row (`items`, `values`).

        Args:
            user_weights: A factor on each user's cosine, shape (users,).
        """
        users, products = sum_columns(gather_weighted_rows(self.by_item, items, values), len(self.user_norms))
        query_norm = float(values @ values) ** 0.5 or 1
        cosines = products / (self.user_norms.take(users) * query_norm)
        if user_weights is not None:
            cosines *= user_weights.take(users)
        if user is not None:
            cosines[users == user] = 0
        top = get_top_k_indices(users, cosines, count)
        top = top[cosines.take(top) > 1e-9]
        return Neighbours(indices=users.take(top), similarities=np.minimum(cosines.take(top), 1))

    def to_arrays(self) -> Arrays:
        matrices = pack_sparse("by_user", self.by_user) | pack_sparse("by_item", self.by_item)
        return matrices | {"user_norms": self.user_norms}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            by_user=unpack_sparse("by_user", arrays),
            by_item=unpack_sparse("by_item", arrays),
            user_norms=arrays["user_norms"],
        )


def build_user_matrix(pairs: UserItemRatings | Feedback, values: Floats, shape: tuple[int, int]) -> Sparse:
    """Return the users-by-items matrix of `values`, without the pairs whose user index is outside `shape`."""
    row_starts = pairs.users.searchsorted(np.arange(shape[0] + 1, dtype=pairs.users.dtype)).astype(np.int32)
    entries = slice(row_starts[-1])
    columns = pairs.items[entries].astype(np.int32)
    return csr_array((values[entries].astype(np.float32), columns, row_starts), shape=shape)


def mask_rows(matrix: Sparse, row_mask: Bools) -> Sparse:
    """Return `matrix` with the rows outside `row_mask` emptied."""
    masked = replace_values(matrix, matrix.data * row_mask[get_row_indices(matrix)]).copy()
    masked.eliminate_zeros()
    return masked


def find_row_neighbours(similarity: Sparse, item: int, allowed: Bools, count: int) -> Neighbours:
    """Return the `count` largest allowed entries in the row of `item`; none if it is newer than the matrix."""
    rows = [item] if item < similarity.shape[0] else []
    items, values, _ = gather_rows(similarity, np.array(rows, np.intp))
    keep_mask = allowed[items]
    items = items[keep_mask]
    values = values[keep_mask].astype(float)
    top = get_top_k_indices(items, values, count)
    return Neighbours(indices=items[top], similarities=values[top])


def _compute_top_k_block[Inputs](shared: tuple[BlockFunction[Inputs], Inputs, int], block: slice) -> Sparse:
    compute_block, inputs, count = shared
    matrix = compute_block(inputs, block)
    is_diagonal = matrix.indices == get_row_indices(matrix) + block.start
    matrix.data[is_diagonal | (matrix.data < MIN_SIMILARITY)] = 0
    matrix.eliminate_zeros()
    return keep_top_k(matrix, matrix.data, count).sorted_indices()


def _multiply_block(factors: tuple[Sparse, Sparse], block: slice) -> Sparse:
    left, right = factors
    return left[block] @ right
