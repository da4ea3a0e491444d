"""A column of texts in a temporary file, so that a rebuild holds only the chunks that it is processing."""

import threading
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, batched, chain
from tempfile import TemporaryFile
from typing import IO, overload

MAX_MEMORY_CHARACTERS = 10_000_000
ITERATION_BYTES = 2**20
WRITE_ROWS = 20_000
SEPARATOR = "\0"  # valid texts never contain it


class SpooledTexts(Sequence[str]):
    """Past MAX_MEMORY_CHARACTERS, the texts move to an owner-only file with no name. Reads are thread-safe."""

    def __init__(self) -> None:
        self._texts: list[str] = []  # until there is a file
        self._character_count = 0
        self._file: IO[bytes] | None = None
        self._offsets = array("q", [0])  # text `i` and its separator are the bytes from offset `i` to offset `i + 1`
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def extend(self, texts: Sequence[str], /) -> None:
        """Append `texts`. All calls must precede the first read."""
        self._texts += texts
        self._character_count += sum(map(len, texts))
        if self._character_count <= MAX_MEMORY_CHARACTERS:
            return
        # Unbuffered, because a buffer would be refilled for each row of a random sample.
        self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
        for page in batched(self._texts, WRITE_ROWS, strict=False):
            encoded = [(text + SEPARATOR).encode() for text in page]
            content = memoryview(b"".join(encoded))
            while content:  # an unbuffered write may be partial
                content = content[self._file.write(content) :]
            self._offsets.extend(accumulate(map(len, encoded), initial=self._offsets.pop()))
        self._texts.clear()

    def __len__(self) -> int:
        return len(self._offsets) - 1 + len(self._texts)

    @overload
    def __getitem__(self, rows: int) -> str: ...

    @overload
    def __getitem__(self, rows: slice) -> list[str]: ...

    def __getitem__(self, rows: int | slice) -> str | list[str]:
        if not self._file:
            return self._texts[rows]
        selected = range(len(self._offsets) - 1)[rows]
        if isinstance(selected, int):
            return self._read_rows(self._file, selected, selected + 1)[0]
        if selected.step == 1:
            return self._read_rows(self._file, selected.start, selected.start + len(selected))
        return [self[row] for row in selected]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._iter_pages(self._file)) if self._file else iter(self._texts)

    def _iter_pages(self, file: IO[bytes]) -> Iterator[list[str]]:
        start = 0
        while start < len(self):
            stop = min(bisect_left(self._offsets, self._offsets[start] + ITERATION_BYTES), len(self))
            yield self._read_rows(file, start, stop)
            start = stop

    def _read_rows(self, file: IO[bytes], start: int, stop: int) -> list[str]:
        with self._lock:
            file.seek(self._offsets[start])
            content = file.read(self._offsets[stop] - self._offsets[start])
        return content.decode().split(SEPARATOR)[:-1]
