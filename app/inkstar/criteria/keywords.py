"""The keywords of each criterion, declared or learned, and the matcher that finds them in text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from inkstar.criteria.builtin import normalize_criterion_name, read_word_list
from inkstar.numeric.arrays import Arrays, Bools, Ints, pack_json, unpack_json
from inkstar.text.lexicon import Role, read_grammar_phrases
from inkstar.text.matching import PhraseMatcher
from inkstar.text.tokenization import Tokens, expand_ranges, tokenize_texts

MAX_MATCHES_PER_REVIEW = 50_000  # the longest review exceeds it only through keywords that several criteria share


class KeywordMatches(NamedTuple):
    """One row per keyword occurrence and criterion that has the keyword, sorted by position."""

    criterion: Ints
    start: Ints  # token index
    end: Ints
    contrast_starts: Ints  # not per row: the first token of each contrast marker, such as "but"

    def take(self, rows: Bools) -> KeywordMatches:
        return self._replace(criterion=self.criterion[rows], start=self.start[rows], end=self.end[rows])


class KeywordMatcher:
    """Finds keywords by longest match. A keyword may belong to several criteria."""

    def __init__(self, keywords_by_criterion: Sequence[Sequence[str]]) -> None:
        forms = []
        form_criteria = []
        for criterion, keywords in enumerate(keywords_by_criterion):
            for keyword in keywords:
                keyword_forms = _inflect_keyword(keyword)
                forms += keyword_forms
                form_criteria += [criterion] * len(keyword_forms)
        # A false positive, such as 服务器, belongs to no criterion and masks the keyword inside it.
        phrases = [*_load_contrast_markers(), *read_word_list("false_positives", ", "), *forms]
        self._phrase_matcher = PhraseMatcher(phrases)
        # Forms with the same normalized text share one matcher entry. Matching each form against itself finds it.
        tokens = tokenize_texts(forms)
        matches = self._phrase_matcher.find_matches(tokens)
        match_criteria = np.array(form_criteria, np.intp)[tokens.review[matches.start]]
        entries, self._criteria = np.unique([matches.entry, match_criteria], axis=1)
        self._criterion_counts = np.bincount(entries, minlength=len(phrases))
        self._criterion_offsets = self._criterion_counts.cumsum() - self._criterion_counts

    def find_matches(self, tokens: Tokens) -> KeywordMatches:
        matches = self._phrase_matcher.find_matches(tokens)
        counts = self._criterion_counts[matches.entry]
        if counts.sum() > MAX_MATCHES_PER_REVIEW:
            counts = counts * _sample_matches(tokens.review[matches.start], matches.entry, counts)
        return KeywordMatches(
            criterion=self._criteria[expand_ranges(self._criterion_offsets[matches.entry], counts)],
            start=matches.start.repeat(counts),
            end=matches.end.repeat(counts),
            contrast_starts=matches.start[matches.entry < len(_load_contrast_markers())],
        )


@dataclass(frozen=True)
class CriterionKeywords:
    """Keywords by criterion name, with the names sorted."""

    declared: dict[str, list[str]]
    learned: dict[str, list[str]]

    @classmethod
    def from_mappings(cls, declared: Mapping[str, Sequence[str]], learned: Mapping[str, Sequence[str]]) -> Self:
        return cls(
            declared={name: list(declared[name]) for name in sorted(declared)},
            learned={name: list(learned[name]) for name in sorted(learned)},
        )

    def get_keywords(self, name: str) -> list[str]:
        return list(dict.fromkeys([*self.declared.get(name, ()), *self.learned.get(name, ())]))

    def get_search_terms(self, name: str) -> list[str]:
        """Return the criterion's name and keywords. A name that is a number or one ASCII character is omitted."""
        is_word = not name.isascii() or (len(name) > 1 and not name.isdigit())
        keywords = self.get_keywords(name)
        return [normalize_criterion_name(name), *keywords] if is_word else keywords

    def build_matcher(self, names: Sequence[str]) -> KeywordMatcher:
        """Return a matcher whose criterion indices refer to `names`."""
        return KeywordMatcher([self.get_search_terms(name) for name in names])

    def add_learned(self, names: Sequence[str], candidates: Mapping[str, Sequence[str]]) -> Self:
        """Return a copy that has learned `candidates`, except those that any criterion in `names` already has."""
        existing_terms = {term.lower() for name in names for term in self.get_search_terms(name)}
        learned = {}
        for name in names:
            new_keywords = [keyword for keyword in candidates.get(name, ()) if keyword not in existing_terms]
            if keywords := [*self.learned.get(name, ()), *new_keywords]:
                learned[name] = keywords
        return self.from_mappings(self.declared, learned)

    def replace_declared(self, declared: Mapping[str, Sequence[str]]) -> Self:
        """Return a copy with `declared`. A criterion that loses a declared keyword also loses its learned ones."""
        retained = {
            name: keywords
            for name, keywords in self.learned.items()
            if set(self.declared.get(name, ())) <= set(declared.get(name, ()))
        }
        return self.from_mappings(declared, {}).add_learned([*retained, *declared], retained)

    def to_arrays(self) -> Arrays:
        return {"words": pack_json([self.declared, self.learned])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        declared, learned = unpack_json(arrays["words"])
        return cls.from_mappings(declared, learned)


@cache
def _load_contrast_markers() -> list[str]:
    return [phrase for phrase, role, _ in read_grammar_phrases() if role == Role.CONTRAST]


def _sample_matches(reviews: Ints, entries: Ints, criterion_counts: Ints) -> Bools:
    """Return a keep mask that reduces each review to about MAX_MATCHES_PER_REVIEW rows. All shapes are (matches,).

    It keeps every n-th occurrence of each shared keyword, starting with the first, and all other keywords.
    """
    row_counts = np.bincount(reviews, weights=criterion_counts).astype(np.intp)
    strides = 1 + row_counts[reviews] // (MAX_MATCHES_PER_REVIEW + 1)
    keys: Ints = reviews.astype(np.int64) << 32 | entries
    order = keys.argsort(kind="stable")
    sorted_keys = keys[order]
    occurrence_indices = np.empty(len(keys), np.intp)
    occurrence_indices[order] = np.arange(len(keys)) - sorted_keys.searchsorted(sorted_keys)
    keep_mask: Bools = (criterion_counts == 1) | (occurrence_indices % strides == 0)
    return keep_mask


def _inflect_keyword(keyword: str) -> list[str]:
    """Return `keyword` and, if it is English, its plural and possessive forms."""
    suffix = keyword[-2:]
    if len(suffix) < 2 or not (suffix.isascii() and suffix.isalpha()):
        return [keyword]
    suffix = suffix.lower()
    if suffix.endswith(("s", "x", "z", "ch", "sh")):
        return [keyword, f"{keyword}es"]
    plural = f"{keyword[:-1]}ies" if suffix[1] == "y" and suffix[0] not in "aeou" else f"{keyword}s"
    return [keyword, plural, f"{keyword}'s"]
