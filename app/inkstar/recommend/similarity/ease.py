"""EASE: each item's ridge regression on all the others (Steck 2019, "Embarrassingly Shallow Autoencoders")."""

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_array

from inkstar.numeric.arrays import Floats, Sparse
from inkstar.recommend.config import CollaborativeConfig
from inkstar.recommend.similarity.knn import MIN_SIMILARITY
from inkstar.recommend.sparse_rows import create_empty_similarity, get_top_k_indices, transpose_matrix


def fit_ease(user_matrix: Sparse, neighbour_count: int, config: CollaborativeConfig) -> Sparse:
    """Return each item's `neighbour_count` largest positive coefficients.

    The Gram matrix is dense, so only the `config.ease_max_items` items with the most weight take part.

    Args:
        user_matrix: Shape (users, items).
    """
    item_count = user_matrix.shape[1]
    item_weights = np.bincount(user_matrix.indices, np.abs(user_matrix.data), item_count)
    items = np.sort(get_top_k_indices(np.arange(item_count), item_weights, config.ease_max_items)).astype(np.int32)
    items = items[item_weights[items] > 0]
    if len(items) < 2:
        return create_empty_similarity(item_count)
    columns = user_matrix[:, items]
    gram_matrix = (transpose_matrix(columns) @ columns).toarray()
    gram_matrix[np.diag_indices(len(items))] += config.ease_regularization
    coefficients: Floats = inv(gram_matrix, overwrite_a=True, assume_a="pos")
    coefficients /= -coefficients.diagonal()
    np.fill_diagonal(coefficients, 0)
    thresholds: Floats = np.full((len(items), 1), MIN_SIMILARITY)
    if neighbour_count < len(items):
        thresholds = np.maximum(thresholds, np.partition(coefficients, -neighbour_count)[:, [-neighbour_count]])
    sources, targets = (coefficients >= thresholds).nonzero()
    return csr_array((coefficients[sources, targets], (items[sources], items[targets])), shape=(item_count, item_count))
