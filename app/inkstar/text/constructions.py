"""Constructions: two phrases, a few tokens apart, whose sentiment is not that of their words.

A quantity is a subject with an adjective (噪音…大, "the wait was long"), from grammar/quantities.tsv. The others are
discontinuous phrases ("can't recommend … enough", 里有…头发), from grammar/constructions.tsv. Each part is a cue.
"""

from enum import IntEnum
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.text.data_files import read_data_rows
from inkstar.text.matching import PhraseMatches
from inkstar.text.ngrams import extend_ngram_hashes
from inkstar.text.normalization import CharacterKind
from inkstar.text.token_classes import TokenClass, classify_tokens
from inkstar.text.tokenization import Tokens, mix_hash

MAX_LINKER_TOKENS = 5
LOOKBACK_DISTANCES = np.arange(1, MAX_LINKER_TOKENS + 1)
CUE_DISTANCES = np.arange(1, 4)  # up to two other cues may stand between the parts
NEGATED_FACTOR = -0.7
INTENSIFIED_FACTOR = 1.3


class Scope(IntEnum):
    """What may stand between the two parts."""

    LINKERS = 0
    CLAUSE = 1
    SENTENCE = 2


class ConstructionTable(NamedTuple):
    cues: tuple[str, ...]
    direction: Ints  # per cue: 1 for an adjective of "more", -1 for one of "less", else 0
    rule_by_cues: Ints  # shape (cues, cues): the rule for a first and a second part, or 0 for none
    weight: Floats  # this and the following fields are per rule
    scope: Ints
    max_gap: Ints


class Constructions(NamedTuple):
    """A row per occurrence, in order of position. Occurrences never overlap."""

    start: Ints  # a token index
    end: Ints
    weight: Floats


class QuantityPairs(NamedTuple):
    """A row per quantity adjective that follows a subject and a linker, whether or not the table has that subject."""

    end: Ints  # the token after the adjective
    key: Ints  # a uint32 hash of the subject and the direction; 不大 has the direction of 小


NO_CONSTRUCTIONS = Constructions(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.float32))
NO_QUANTITY_PAIRS = QuantityPairs(np.zeros(0, np.intp), np.zeros(0, np.uint32))


@cache
def load_construction_table() -> ConstructionTable:
    rules: list[tuple[float, Scope, int, list[str], list[str]]] = [(0, Scope.LINKERS, -1, [], [])]
    directions: dict[str, int] = {}
    for weight, more, less, subject_list in read_data_rows("grammar/quantities"):
        subjects = subject_list.split("|")
        for direction, adjectives in ((1, more.split("|")), (-1, less.split("|"))):
            directions |= dict.fromkeys(adjectives, direction)
            rules.append((direction * float(weight), Scope.LINKERS, MAX_LINKER_TOKENS, subjects, adjectives))
            if more.isascii():  # English also has the attributive order: "high fees"
                rules.append((direction * float(weight), Scope.CLAUSE, 0, adjectives, subjects))
    for weight, scope, max_gap, first, second in read_data_rows("grammar/constructions"):
        rules.append((float(weight), Scope[scope.upper()], int(max_gap), first.split("|"), second.split("|")))
    weights, scopes, max_gaps, first_parts, second_parts = zip(*rules, strict=True)
    cues = tuple(sorted({cue for parts in first_parts + second_parts for cue in parts}))
    cue_indices = {cue: index for index, cue in enumerate(cues)}
    rule_by_cues = np.zeros((len(cues), len(cues)), np.uint8)
    for rule, parts in enumerate(zip(first_parts, second_parts, strict=True)):
        for first, second in product(*parts):
            rule_by_cues[cue_indices[first], cue_indices[second]] = rule
    return ConstructionTable(
        cues=cues,
        direction=np.array([directions.get(cue, 0) for cue in cues], np.int8),
        rule_by_cues=rule_by_cues,
        weight=np.array(weights, np.float32),
        scope=np.array(scopes),
        max_gap=np.array(max_gaps),
    )


def _has_class(flags: Ints, token_class: TokenClass) -> Bools:
    mask: Bools = flags & token_class.value != 0
    return mask


def _is_predicate(tokens: Tokens, previous_flags: Ints, end: Ints) -> Bools:
    """Return which adjectives are words of their own. 大 is one in 很大 and at a clause's end, but not in 大概."""
    mask: Bools = _has_class(previous_flags, TokenClass.DEGREE) | (tokens.kinds[end - 1] != CharacterKind.HAN.value)
    return mask | ~tokens.precedes_word(end) | _has_class(classify_tokens(tokens, end), TokenClass.PARTICLE)


def find_constructions(tokens: Tokens, cues: PhraseMatches) -> Constructions:
    """Pair the `cues`, which are matches of the construction table's cues, and weight each pair."""
    if len(cues.entry) < 2:
        return NO_CONSTRUCTIONS
    table = load_construction_table()
    first = np.arange(len(cues.entry))[:, None] - CUE_DISTANCES
    rule = table.rule_by_cues[cues.entry.take(first, mode="clip"), cues.entry[:, None]] * (first >= 0)
    gap = cues.start[:, None] - cues.end.take(first, mode="clip")
    second, distance = ((gap >= 0) & (gap <= table.max_gap.take(rule))).nonzero()
    if not len(second):
        return NO_CONSTRUCTIONS
    rule, gap, first = rule[second, distance], gap[second, distance], first[second, distance]
    scope = table.scope[rule]
    start, second_start, end = cues.start[first], cues.start[second], cues.end[second]

    preceding_flags = classify_tokens(tokens, second_start[:, None] - LOOKBACK_DISTANCES)
    in_gap = gap[:, None] >= LOOKBACK_DISTANCES
    gap_flags = np.bitwise_or.reduce(preceding_flags * in_gap, axis=1)
    is_quantity = (_has_class(preceding_flags, TokenClass.LINKER) | ~in_gap).all(axis=1)
    is_quantity &= _is_predicate(tokens, preceding_flags[:, 0], end)
    is_valid = (tokens.clause[start] == tokens.clause[second_start]) & (is_quantity | (scope != Scope.LINKERS.value))
    spans_clauses = scope == Scope.SENTENCE.value
    is_valid |= spans_clauses & (tokens.sentence[start] == tokens.sentence[second_start])

    is_negated = _has_class(gap_flags, TokenClass.NEGATION) & ~spans_clauses
    quantity_flags = gap_flags * ((scope == Scope.LINKERS.value) & ~is_negated)
    weight = table.weight[rule]
    weight[is_negated] *= NEGATED_FACTOR
    weight[_has_class(quantity_flags, TokenClass.INTENSIFIER)] *= INTENSIFIED_FACTOR
    weight[_has_class(quantity_flags, TokenClass.EXCESS) & (weight > 0)] *= -1
    start = np.where(spans_clauses, second_start, start)  # a span never crosses a clause boundary
    start, end, weight = start[is_valid], end[is_valid], weight[is_valid]
    keep_mask = start >= np.concatenate(([0], end))[:-1]
    return Constructions(start=start[keep_mask], end=end[keep_mask], weight=weight[keep_mask])


def find_quantity_pairs(tokens: Tokens, cues: PhraseMatches) -> QuantityPairs:
    """Extract (subject, direction) pairs. The subject is the word, or the two characters, before the linkers."""
    direction = load_construction_table().direction[cues.entry]
    adjectives = direction.nonzero()[0]
    if not len(adjectives):
        return NO_QUANTITY_PAIRS
    start, end = cues.start[adjectives], cues.end[adjectives]
    preceding_flags = classify_tokens(tokens, start[:, None] - LOOKBACK_DISTANCES)
    in_linker_run = np.logical_and.accumulate(_has_class(preceding_flags, TokenClass.LINKER), axis=1)
    subject = start - 1 - in_linker_run.sum(axis=1)
    is_negated = _has_class(preceding_flags * in_linker_run, TokenClass.NEGATION).any(axis=1)
    is_more = (direction[adjectives] > 0) != is_negated
    subject_kind = tokens.kinds[subject]
    first_character = tokens.ids[subject - 1] * (subject_kind == CharacterKind.HAN.value)
    key = mix_hash(extend_ngram_hashes(first_character, tokens.ids[subject]) + is_more)
    is_pair = in_linker_run[:, 0] & (subject_kind >= CharacterKind.HAN.value)
    is_pair &= _is_predicate(tokens, preceding_flags[:, 0], end)
    return QuantityPairs(end=end[is_pair], key=key[is_pair])
