"""Closed classes of single tokens, from grammar/tokens.tsv. Rules use them to inspect the context of a match."""

from enum import IntFlag, auto
from functools import cache

import numpy as np

from inkstar.numeric.arrays import Ints
from inkstar.text.data_files import read_data_rows
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import Tokens, tokenize_texts


class TokenClass(IntFlag):
    LINKER = auto()
    DEGREE = auto()
    INTENSIFIER = auto()
    EXCESS = auto()
    NEGATION = auto()
    PARTICLE = auto()
    COORDINATOR = auto()
    IRREALIS = auto()
    SECOND_PERSON = auto()
    WARNING_OBJECT = auto()


@cache
def _load_token_classes() -> tuple[Ints, Ints]:
    """Return sorted token ids, and the TokenClass flags of each."""
    names, members = zip(*read_data_rows("grammar/tokens"), strict=True)
    tokens = tokenize_texts(members)
    is_member = tokens.kinds != CharacterKind.BOUNDARY.value
    token_ids, indices = np.unique(tokens.ids[is_member], return_inverse=True)
    row_flags = np.array([TokenClass[name.upper()] for name in names], np.int16)
    flags = np.zeros(len(token_ids), np.int16)
    np.bitwise_or.at(flags, indices, row_flags[tokens.review[is_member]])
    return token_ids, flags


def classify_tokens(tokens: Tokens, indices: Ints) -> Ints:
    """Return the TokenClass flags of the tokens at `indices`, which may have any shape.

    An index outside the batch reads the first token, which is a boundary and has no class.
    """
    token_ids, flags = _load_token_classes()
    query_ids = tokens.ids.take(indices * (indices < len(tokens)), mode="clip")
    rows = token_ids.searchsorted(query_ids)
    token_flags: Ints = flags.take(rows, mode="clip") * (token_ids.take(rows, mode="clip") == query_ids)
    return token_flags
