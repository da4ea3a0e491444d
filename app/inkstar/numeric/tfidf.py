"""TF-IDF weighting of CSR matrices with a row per document and a column per term."""

import numpy as np

from inkstar.numeric.arrays import Floats, Ints, Sparse
from inkstar.numeric.sparse import normalize_rows, replace_values


def count_document_frequencies(term_counts: Sparse) -> Ints:
    """Return the number of rows that store an entry for each column, shape (terms,)."""
    return np.bincount(term_counts.indices, minlength=term_counts.shape[1])


def compute_idf(document_frequencies: Ints, document_count: int) -> Floats:
    """Return `log(document_count / document_frequencies)` as float32. A count of 0 is treated as 1."""
    idf: Floats = np.log(max(document_count, 1) / np.maximum(document_frequencies, 1)).astype(np.float32)
    return idf


def compute_tfidf(term_frequencies: Sparse, idf: Floats, *, normalize: bool = True) -> Sparse:
    """Multiply each column by its IDF. The float32 result shares the index arrays of `term_frequencies`.

    Args:
        term_frequencies: Shape (documents, terms), with any sublinear scaling already applied.
        idf: Shape (terms,).
        normalize: Whether to scale each nonzero row to an L2 norm of 1.
    """
    weighted = replace_values(term_frequencies, term_frequencies.data * idf.take(term_frequencies.indices))
    return normalize_rows(weighted) if normalize else weighted
