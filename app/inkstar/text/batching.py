"""Split documents into batches by character count, which is what memory use depends on."""

from itertools import pairwise

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Ints

BATCH_CHARACTERS = 100_000  # small enough for a batch's arrays to stay in the CPU cache


def count_characters(documents: Documents, review_overhead: int = 1) -> Ints:
    """Return each review's character count plus `review_overhead`, which makes empty reviews fill a batch too."""
    counts = np.full(len(documents), review_overhead, np.int64)
    for column in (documents.text, documents.pros, documents.cons):
        if any(column):
            counts += np.fromiter(map(len, column), np.int64, len(column))
    return counts


def split_batches(
    documents: Documents, batch_characters: int = BATCH_CHARACTERS, review_overhead: int = 1
) -> list[slice]:
    """Return consecutive row slices of about `batch_characters` characters. Empty input gives one empty slice."""
    if len(documents) <= 1:
        return [slice(0, len(documents))]
    batch_indices = count_characters(documents, review_overhead).cumsum() // batch_characters
    starts = np.flatnonzero(batch_indices[1:] != batch_indices[:-1]) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *starts.tolist(), len(documents)])]
