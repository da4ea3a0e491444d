"""Text folding for substring search."""

import numpy as np

from inkstar.text.normalization import CharacterKind, fold_code_points


class _FoldingTable(dict[int, int | None]):
    """A `str.translate` table that is filled on demand."""

    def __missing__(self, code: int) -> int | None:
        [folded], [kind] = fold_code_points(np.array([code], np.uint32))
        self[code] = None if kind == CharacterKind.DROPPED else int(folded)
        return self[code]


_FOLDING_TABLE = _FoldingTable()


def fold_text(text: str) -> str:
    """Return `text` in lower case, half width and Simplified script, without accents or invisible characters."""
    return text.translate(_FOLDING_TABLE)
