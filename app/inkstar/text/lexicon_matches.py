"""Find the lexicon's entries in a batch, and resolve the role of each match from its context."""

from dataclasses import dataclass

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.text.constructions import Constructions, find_constructions
from inkstar.text.lexicon import Lexicon, Role
from inkstar.text.matching import PhraseMatches
from inkstar.text.tokenization import Tokens, expand_ranges

ADJECTIVE_NEGATOR_SCOPE = 2  # the scope of negators such as 不; those with a wider one also negate nouns
IS_GRADING_ROLE = np.isin(list(Role), [Role.DEGREE, Role.SUPERLATIVE, Role.EXCESS, Role.NEGATOR, Role.MILD_NEGATOR])
SUPERLATIVE_SCOPE = 3  # tokens allowed for the verb between a negator and 过这么


@dataclass(frozen=True, slots=True)
class LexiconMatches:
    """A row per match, in order of position, except for the first three fields."""

    tokens: Tokens
    distinct_roles: frozenset[int]
    cues: PhraseMatches  # the parts of constructions, paired or not
    entry: Ints  # a row of the lexicon, or -1 for a construction
    role: Ints
    weight: Floats
    value: Floats
    start: Ints  # a token index
    end: Ints
    review: Ints
    clause: Ints
    sentence: Ints
    precedes_word: Bools  # the next token is a word or a Chinese character
    is_warning: Bools  # it advises against the item: 别买, "stay away"

    def has_role(self, role: Role) -> Bools:
        mask: Bools = self.role == role.value
        return mask

    def contains_any(self, *roles: Role) -> bool:
        """Return whether any row has one of `roles`. Rules use this to skip work, which matters for single texts."""
        return not self.distinct_roles.isdisjoint(roles)

    def find_heads(self, head_mask: Bools) -> tuple[Bools, Ints]:
        """Return whether each row follows a row of `head_mask` in its clause, and the nearest such row."""
        heads = np.full(len(head_mask), -1)
        np.maximum.accumulate(np.where(head_mask[:-1], np.arange(len(head_mask) - 1), -1), out=heads[1:])
        return (heads >= 0) & (self.clause[heads] == self.clause), heads


def is_negator(role: Ints) -> Bools:
    mask: Bools = (role == Role.NEGATOR.value) | (role == Role.MILD_NEGATOR.value)
    return mask


def _filter_conditional_entries(tokens: Tokens, lexicon: Lexicon, matches: PhraseMatches) -> PhraseMatches:
    """Drop entries that lack their required context: a degree word or negator for 准, a question for 谁敢."""
    entry, start, end = matches
    role = lexicon.roles[entry]
    keep_mask = role < Role.GRADABLE.value
    if keep_mask.all():
        return matches
    modifiers = np.flatnonzero(role[1:] == Role.GRADABLE.value)
    # After a negator such as 没有, a character that is followed by another starts a noun (没有小碗).
    starts_noun = is_negator(role[modifiers]) & (lexicon.values[entry[modifiers]] > ADJECTIVE_NEGATOR_SCOPE)
    starts_noun &= tokens.precedes_word(end[modifiers + 1])
    is_adjacent = end[modifiers] == start[modifiers + 1]
    keep_mask[modifiers + 1] = IS_GRADING_ROLE[role[modifiers]] & is_adjacent & ~starts_noun
    question_marks = start[role == Role.QUESTION.value]
    if len(question_marks):
        rows = np.flatnonzero(role == Role.CRITICAL_QUESTION.value)
        next_mark = question_marks.take(question_marks.searchsorted(start[rows]), mode="clip")
        keep_mask[rows] = (next_mark > start[rows]) & (tokens.clause[next_mark - 1] == tokens.clause[start[rows]])
    return matches.select(keep_mask)


def _resolve_superlatives(tokens: Tokens, role: Ints, start: Ints, end: Ints) -> None:
    """Update `role` for phrases such as 从来没吃过这么好的: the negator is masked, and 过这么 is a degree word."""
    rows = (role == Role.SUPERLATIVE.value).nonzero()[0]
    if len(rows):
        role[rows] = Role.DEGREE
        rows = rows[rows > 0]
        in_scope = start[rows] - end[rows - 1] <= SUPERLATIVE_SCOPE
        in_scope &= tokens.clause[start[rows]] == tokens.clause[start[rows - 1]]
        role[rows[in_scope & is_negator(role[rows - 1])] - 1] = Role.NEUTRAL_MASK


def _resolve_weighted_modifiers(role: Ints, weight: Floats, start: Ints, end: Ints) -> None:
    """Update `role` for words such as 好 and 坏了, which are modifiers next to an opinion and opinions otherwise."""
    is_adjacent = start[1:] == end[:-1]
    is_polar = role <= Role.DESCRIPTIVE.value
    unattached_prefix = role == Role.DEGREE.value
    unattached_prefix[:-1] &= ~(is_adjacent & (is_polar | is_negator(role))[1:])
    unattached_suffix = (role == Role.DEGREE_AFTER.value) | (role == Role.NEGATOR_AFTER.value)
    unattached_suffix[1:] &= ~(is_adjacent & (is_polar | (unattached_prefix & (weight != 0)))[:-1])
    role[(unattached_prefix | unattached_suffix) & (weight != 0)] = Role.OPINION


def _merge_constructions(
    lexicon: Lexicon, matches: PhraseMatches, constructions: Constructions
) -> tuple[PhraseMatches, Floats]:
    """Replace the matches inside each construction by one with entry -1. Return the matches and their weights.

    A lexicon entry takes precedence if it covers the whole construction or crosses one of its ends.
    """
    entry, start, end = matches
    if not len(constructions.start):
        return matches, lexicon.weights[entry]
    first = end.searchsorted(constructions.start, "right")
    stop = start.searchsorted(constructions.end)
    first_start = np.append(start, np.iinfo(np.intp).max)[first]
    last_end = np.append(end, 0)[stop - 1]
    is_applied = (first_start >= constructions.start) & (last_end <= constructions.end)
    is_applied &= (stop - first != 1) | (first_start != constructions.start) | (last_end != constructions.end)
    keep_mask = np.ones(len(entry), bool)
    keep_mask[expand_ranges(first[is_applied], (stop - first)[is_applied])] = False
    added = PhraseMatches(np.full(len(first), -1), constructions.start, constructions.end).select(is_applied)
    entry, start, end = concatenate_columns([matches.select(keep_mask), added])
    weight = np.concatenate([lexicon.weights[matches.entry[keep_mask]], constructions.weight[is_applied]])
    order = start.argsort(kind="stable")
    return PhraseMatches(entry=entry[order], start=start[order], end=end[order]), weight[order]


def find_lexicon_matches(tokens: Tokens, lexicon: Lexicon) -> LexiconMatches:
    matches, cues = lexicon.matcher.find_matches_and_cues(tokens)
    matches = _filter_conditional_entries(tokens, lexicon, matches)
    (entry, start, end), weight = _merge_constructions(lexicon, matches, find_constructions(tokens, cues))
    role = lexicon.roles[entry]
    role[(role >= Role.GRADABLE.value) | (entry < 0)] = Role.OPINION
    value = lexicon.values[entry] * (entry >= 0)
    is_warning = (role == Role.OPINION.value) & (value != 0)
    _resolve_superlatives(tokens, role, start, end)
    _resolve_weighted_modifiers(role, weight, start, end)
    return LexiconMatches(
        tokens=tokens,
        distinct_roles=frozenset(np.bincount(role).nonzero()[0].tolist()),
        cues=cues,
        entry=entry,
        role=role,
        weight=weight,
        value=value,
        start=start,
        end=end,
        review=tokens.review[start],
        clause=tokens.clause[start],
        sentence=tokens.sentence[start],
        precedes_word=tokens.precedes_word(end),
        is_warning=is_warning,
    )
