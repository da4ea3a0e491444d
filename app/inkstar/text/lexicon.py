"""The sentiment lexicon: weighted words and grammar words from the package's data files, plus custom words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from inkstar.numeric.arrays import Arrays, Floats, Ints, pack_json, unpack_json
from inkstar.text.constructions import load_construction_table
from inkstar.text.data_files import read_data_rows
from inkstar.text.matching import PhraseMatcher

CUSTOM_WORD_WEIGHT = 2.0  # custom words are 1 or -1, and get the weight of a clear opinion
MATCHER_CACHE_SIZE = 4  # SELC holds two lexicons, and two models coexist during a swap


class Role(IntEnum):
    """The function of a lexicon entry. The first three carry sentiment; the files in grammar/ describe the rest.

    The order matters: a range of roles is tested with one comparison. Snapshots store the values.
    """

    OPINION = 0
    DESCRIPTIVE = 1
    EMOTICON = 2
    NEUTRAL_MASK = 3
    NEGATOR = 4
    MILD_NEGATOR = 5
    NEGATOR_AFTER = 6
    DEGREE = 7
    DEGREE_AFTER = 8
    EXCESS = 9
    CONTRAST = 10
    CONCESSION = 11
    DESIDERATIVE = 12
    HEARSAY = 13
    CONDITIONAL = 14
    RHETORICAL = 15
    DESIDERATIVE_AFTER = 16
    QUESTION = 17
    FOLLOW_UP = 18
    WARNING = 19
    PLACEHOLDER = 20
    NULL_ANSWER = 21
    OFFER = 22
    CONTACT = 23
    REPORTED = 24
    FOREIGN = 25
    SUPERLATIVE = 26
    GRADABLE = 27
    CRITICAL_QUESTION = 28


class LexiconEntry(NamedTuple):
    role: Role
    weight: float  # sentiment, from -3 to 3
    value: float = 0  # a grammar word's multiplier or scope; 1 for an opinion that is a warning


OVERRIDABLE_ROLES = (Role.DESCRIPTIVE, Role.NEUTRAL_MASK, Role.GRADABLE, Role.CRITICAL_QUESTION)
# An entry in a later file replaces the same phrase in an earlier one.
WORD_FILES = {
    "zh_false_positives": Role.NEUTRAL_MASK,
    "en_false_positives": Role.NEUTRAL_MASK,
    "zh_descriptive": Role.DESCRIPTIVE,
    "en_descriptive": Role.DESCRIPTIVE,
    "zh_opinions": Role.OPINION,
    "en_opinions": Role.OPINION,
    "emoticons": Role.EMOTICON,
}


def read_grammar_phrases() -> Iterator[tuple[str, Role, float]]:
    """Yield each phrase of the grammar files with its role and value."""
    for name in ("zh", "en", "noise"):
        for role, value, phrases in read_data_rows(f"grammar/{name}"):
            yield from ((phrase, Role[role.upper()], float(value)) for phrase in phrases.split("|"))


@cache
def _load_builtin_entries() -> dict[str, LexiconEntry]:
    entries: dict[str, LexiconEntry] = {}
    for name, role in WORD_FILES.items():
        entries |= {phrase: LexiconEntry(role, float(weight)) for phrase, weight in read_data_rows(f"lexicons/{name}")}
    for phrase, role, value in read_grammar_phrases():
        if role >= Role.GRADABLE:
            entries[phrase] = LexiconEntry(role, weight=value)
        elif role not in (Role.NULL_ANSWER, Role.WARNING):  # a null answer is compared with whole fields
            weight = entries[phrase].weight if phrase in entries else 0
            entries[phrase] = LexiconEntry(role, weight, value)
    warnings = tuple(phrase for phrase, role, _ in read_grammar_phrases() if role == Role.WARNING)
    for phrase, entry in entries.items():
        if entry.weight < 0 and entry.role == Role.OPINION and phrase.endswith(warnings):
            entries[phrase] = entry._replace(value=1)
    return entries


@lru_cache(maxsize=MATCHER_CACHE_SIZE)
def _get_cached_matcher(phrases: tuple[str, ...]) -> PhraseMatcher:
    """Each snapshot contains a copy of the lexicon, and consecutive copies are nearly always equal."""
    return PhraseMatcher(phrases, load_construction_table().cues)


@dataclass(frozen=True)
class Lexicon:
    """LexiconEntry in columns, a row per phrase."""

    phrases: list[str]
    roles: Ints
    weights: Floats
    values: Floats

    @classmethod
    def from_entries(cls, entries: Mapping[str, LexiconEntry]) -> Self:
        roles, weights, values = np.array(list(entries.values()), np.float32).reshape(-1, 3).T.copy()
        return cls(phrases=list(entries), roles=roles.astype(np.int8), weights=weights, values=values)

    @cached_property
    def matcher(self) -> PhraseMatcher:
        return _get_cached_matcher(tuple(self.phrases))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "matcher"}

    def to_arrays(self) -> Arrays:
        return {"phrases": pack_json(self.phrases), "roles": self.roles, "weights": self.weights, "values": self.values}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        phrases = unpack_json(arrays["phrases"])
        return cls(phrases=phrases, roles=arrays["roles"], weights=arrays["weights"], values=arrays["values"])


@cache
def _load_builtin_lexicon() -> Lexicon:
    return Lexicon.from_entries(_load_builtin_entries())


def load_lexicon(custom_lexicon: Mapping[str, float] | None = None) -> Lexicon:
    """Return the built-in lexicon, overridden by `custom_lexicon` (word to 1 or -1). Grammar words keep their role."""
    if not custom_lexicon:
        return _load_builtin_lexicon()
    entries = dict(_load_builtin_entries())
    for word, polarity in custom_lexicon.items():
        builtin_entry = entries.pop(word, LexiconEntry(Role.OPINION, 0))
        role = Role.OPINION if builtin_entry.role in OVERRIDABLE_ROLES else builtin_entry.role
        entries[word] = LexiconEntry(role, polarity * CUSTOM_WORD_WEIGHT, builtin_entry.value)
    return Lexicon.from_entries(entries)
