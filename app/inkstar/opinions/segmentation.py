"""Segment the clauses that contain an opinion into classified words, by leftmost-longest dictionary matching."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Ints
from inkstar.opinions.vocabulary import CHARACTER_COUNT, WordClass, load_vocabulary
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import Tokens, expand_ranges

MIN_NOUN_LETTERS = 3
MIN_SUFFIXED_LETTERS = 5  # "bed" and "fly" have no suffix


class Words(NamedTuple):
    """A row per word, in order of position. Each clause starts with punctuation, and the last row is punctuation."""

    start: Ints  # a token index
    end: Ints
    clause: Ints
    word_class: Ints
    aspect: Ints  # an index into the vocabulary's aspects, or -1
    quality: Ints  # an index into its qualities, or -1
    is_name: Bools  # a proper noun
    is_han: Bools

    def has_class(self, word_class: WordClass) -> Bools:
        mask: Bools = self.word_class == word_class.value
        return mask


def _has_noun_form(tokens: Tokens, indices: Ints) -> Bools:
    """Return which of the tokens at `indices` are long enough for a noun, and do not end in -ly or -ed."""
    end = tokens.end[indices]
    last = tokens.text.codes[end - 1]
    second_last = tokens.text.codes[end - 2]
    has_suffix = ((second_last == ord("l")) & (last == ord("y"))) | ((second_last == ord("e")) & (last == ord("d")))
    length = end - tokens.start[indices]
    mask: Bools = (length >= MIN_NOUN_LETTERS) & ~(has_suffix & (length >= MIN_SUFFIXED_LETTERS))
    return mask


def segment_clauses(tokens: Tokens, clause_mask: Bools) -> Words:
    """Return the words of the clauses in `clause_mask`, shape (clauses,). `tokens` must not be empty."""
    vocabulary = load_vocabulary()
    # Token 0 is a boundary. A copy of it ends the last clause.
    indices = np.append(np.flatnonzero(clause_mask[tokens.clause]), 0)
    matches = vocabulary.matcher.find_matches(replace(tokens, ids=tokens.ids[indices]))
    is_word_start = np.ones(len(indices), bool)
    is_word_start[expand_ranges(matches.start + 1, matches.end - matches.start - 1)] = False
    entries = np.full(len(indices), -1, np.int32)
    entries[matches.start] = matches.entry
    positions = np.flatnonzero(is_word_start)
    entries = entries[positions]
    start = indices[positions]
    kinds = tokens.kinds[start]

    is_han = kinds == CharacterKind.HAN.value
    characters = np.flatnonzero(is_han & (entries < 0))
    codes = tokens.text.codes[tokens.start[start[characters]]]
    entries[characters] = vocabulary.word_by_character[np.minimum(codes, CHARACTER_COUNT - 1)]
    word_class = vocabulary.word_class[entries]
    unknown = np.flatnonzero((entries < 0) & ~is_han)
    is_noun = (kinds[unknown] == CharacterKind.LATIN.value) & _has_noun_form(tokens, start[unknown])
    word_class[unknown[~is_noun]] = WordClass.OTHER
    word_class[kinds <= CharacterKind.SPACE.value] = WordClass.PUNCTUATION

    clause = tokens.clause[start]
    clause[-1] = len(clause_mask)
    start[-1] = len(tokens)
    return Words(
        start=start,
        end=start + np.diff(positions, append=len(indices)),
        clause=clause,
        word_class=word_class,
        aspect=vocabulary.word_aspect[entries],
        quality=vocabulary.word_quality[entries],
        is_name=vocabulary.word_is_name[entries],
        is_han=is_han,
    )
