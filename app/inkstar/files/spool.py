"""A temporary file that buffers valid records until the whole input file is validated."""

import marshal
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from inkstar.numeric.arrays import Bools

# Version 2 does not search for repeated objects, so it is faster than the default.
MARSHAL_VERSION = 2


class Spool:
    """Tuples whose first element is an id. Among equal ids the last write wins, as in a batch request.

    Memory grows by one hash per record.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunk_sizes: list[int] = []
        self._id_hashes = array("q")
        self._sorted_hashes: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self._id_hashes)

    def add(self, records: Sequence[tuple[Any, ...]]) -> None:
        if records:
            serialized = marshal.dumps(list(map(tuple, records)), MARSHAL_VERSION)
            self._chunk_sizes.append(self._file.write(serialized))
            self._id_hashes.extend([hash(record[0]) for record in records])

    def get_last_occurrence_mask(self) -> Bools:
        """Return, for each record, whether no later record has its id."""
        hashes = np.asarray(self._id_hashes)
        order = np.argsort(hashes, kind="stable")
        sorted_hashes = hashes[order]
        mask = np.ones(len(hashes), bool)
        mask[order[:-1][sorted_hashes[1:] == sorted_hashes[:-1]]] = False
        return mask

    def iter_chunks(self) -> Iterator[list[tuple[Any, ...]]]:
        """Yield the last record of each id, in the chunks in which they were added."""
        return self._iter_masked_chunks(self.get_last_occurrence_mask())

    def iter_duplicates(self) -> Iterator[tuple[Any, ...]]:
        """Yield every record whose id occurs more than once."""
        hashes = np.asarray(self._id_hashes)
        duplicate_hashes = hashes[~self.get_last_occurrence_mask()]
        if not len(duplicate_hashes):
            return iter(())
        return chain.from_iterable(self._iter_masked_chunks(np.isin(hashes, duplicate_hashes)))

    def contains_id(self, record_ids: Sequence[str]) -> Bools:
        """Return, for each of `record_ids`, whether a record has it. Call it after the last `add`."""
        if self._sorted_hashes is None:
            self._sorted_hashes = np.sort(self._id_hashes)
        hashes = np.fromiter(map(hash, record_ids), np.int64, len(record_ids))
        return np.searchsorted(self._sorted_hashes, hashes, "right") > np.searchsorted(self._sorted_hashes, hashes)

    def iter_shared(self, other: Spool) -> Iterator[tuple[Any, ...]]:
        """Yield every record whose id also occurs in `other`."""
        mask = np.isin(self._id_hashes, other._id_hashes)
        return chain.from_iterable(self._iter_masked_chunks(mask)) if mask.any() else iter(())

    def _iter_masked_chunks(self, mask: Bools) -> Iterator[list[tuple[Any, ...]]]:
        start = 0
        self._file.seek(0)
        for size in self._chunk_sizes:
            records = marshal.loads(self._file.read(size))
            yield list(compress(records, mask[start : start + len(records)].tolist()))
            start += len(records)
