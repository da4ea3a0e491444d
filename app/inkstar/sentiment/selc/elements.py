"""Extract SELC's sentiment elements from a batch: lexical items and emoticons (section 4.1.2)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.sentiment.lexicon_scoring import ParsedBatch
from inkstar.text.lexicon import Role
from inkstar.text.matching import PhraseMatcher
from inkstar.text.ngrams import extend_ngram_hashes
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import Tokens, expand_ranges

CHINESE_NEGATORS = ("不", "不会", "没有", "没", "虽然", "虽", "尽管", "缺", "缺乏", "无")  # section 6.1.1
ENGLISH_NEGATORS = ("not", "no", "never", "don't", "doesn't", "didn't", "isn't", "wasn't", "without", "although")
NEGATION_SCOPE = 3
MAX_ITEM_TOKENS = 4


class Occurrences(NamedTuple):
    """A row per occurrence of an element."""

    key: Ints  # identifies the element
    review: Ints
    start: Ints  # a token index
    end: Ints
    sign: Floats  # N_w: -1 where negated
    factor: Floats  # the multiplier of the element's score in Equation 1 or 3
    is_emoticon: Bools

    def take(self, rows: Ints | Bools) -> Occurrences:
        return Occurrences._make(column[rows] for column in self)


def concatenate_occurrences(*parts: Occurrences) -> Occurrences:
    return Occurrences(*concatenate_columns(parts))


@cache
def _load_negator_matcher() -> PhraseMatcher:
    return PhraseMatcher(CHINESE_NEGATORS + ENGLISH_NEGATORS)


class ElementExtractor:
    """Splits a batch into SELC's clauses: runs of words and characters between punctuation and emoticons."""

    def __init__(self, batch: ParsedBatch) -> None:
        self.tokens: Tokens = batch.tokens
        self._matches = matches = batch.matches
        self._emoticon_rows = rows = np.flatnonzero(matches.has_role(Role.EMOTICON))
        self._is_lexical = self.tokens.kinds >= CharacterKind.HAN.value
        self._is_lexical[expand_ranges(matches.start[rows], (matches.end - matches.start)[rows])] = False
        self._clause = (~self._is_lexical).cumsum()
        self._clause_lengths = np.bincount(self._clause, self._is_lexical)
        self._is_negated = np.zeros(len(self.tokens) + NEGATION_SCOPE, bool)
        negator_ends = _load_negator_matcher().find_matches(self.tokens).end
        for distance in range(NEGATION_SCOPE):
            in_clause = self._clause.take(negator_ends + distance, mode="clip") == self._clause[negator_ends - 1]
            self._is_negated[negator_ends[in_clause] + distance] = True

    def build_occurrences(self, key: Ints, start: Ints, end: Ints) -> Occurrences:
        """Describe lexical items at token spans. The factor is Equation 1 without the score: L_w² / L_clause · N_w."""
        sign = np.where(self._is_negated[start], np.float32(-1), np.float32(1))
        clause_length = np.maximum(self._clause_lengths[self._clause[start]], 1)
        return Occurrences(
            key=key,
            review=self.tokens.review[start],
            start=start,
            end=end,
            sign=sign,
            factor=((end - start) ** 2 / clause_length).astype(np.float32) * sign,
            is_emoticon=np.zeros(len(key), bool),
        )

    def extract_lexical_items(self) -> Occurrences:
        """Return every n-gram of two to four tokens in a clause (footnote 4), and every single alphabetic word."""
        tokens = self.tokens
        start = np.flatnonzero(self._is_lexical)
        key = tokens.ids[start]
        is_word = tokens.kinds[start] >= CharacterKind.LATIN.value
        parts = [(key[is_word], start[is_word], start[is_word] + 1)]
        is_lexical = np.append(self._is_lexical, False)
        for length in range(2, MAX_ITEM_TOKENS + 1):
            can_extend = is_lexical[start + length - 1]
            start = start[can_extend]
            key = extend_ngram_hashes(key[can_extend], tokens.ids[start + length - 1])
            parts.append((key, start, start + length))
        return self.build_occurrences(*concatenate_columns(parts))

    def extract_emoticons(self) -> Occurrences:
        """Return the emoticons. The key of each is its row in the lexicon."""
        matches, rows = self._matches, self._emoticon_rows
        return Occurrences(
            key=matches.entry[rows].astype(np.uint32),
            review=matches.review[rows],
            start=matches.start[rows],
            end=matches.end[rows],
            sign=np.ones(len(rows), np.float32),
            factor=np.ones(len(rows), np.float32),
            is_emoticon=np.ones(len(rows), bool),
        )

    def extract_elements(self) -> Occurrences:
        return concatenate_occurrences(self.extract_lexical_items(), self.extract_emoticons())
