"""Valence shifters: the rules by which degree, negation, modality and contrast change the weight of a lexicon match.

Every rule is a few array operations over all matches of a batch, so the time is linear for any input.
"""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.text.lexicon import Role
from inkstar.text.lexicon_matches import LexiconMatches, is_negator
from inkstar.text.token_classes import TokenClass, classify_tokens
from inkstar.text.tokenization import expand_ranges

NEGATED_POSITIVE_FACTOR = -0.9  # "not good" is nearly "bad"
NEGATED_NEGATIVE_FACTOR = -0.4  # "not bad" is only mildly positive
DESIRED_POSITIVE_FACTOR = -0.5
DESIRED_NEGATIVE_FACTOR = 0.3
HEARSAY_FACTOR = -0.2
CONCEDED_FACTOR = 0.25
QUESTIONED_POSITIVE_FACTOR = -0.2
QUESTIONED_NEGATIVE_FACTOR = 0.8
BEFORE_CONTRAST_FACTOR = 0.4
AFTER_CONTRAST_FACTOR = 1.1
UNRESOLVED_CONTRAST_FACTOR = 1.5
UNATTACHED_NEGATOR_WEIGHT = -0.3
OVERRIDDEN_FACTOR = 0.15
MODAL_ROLES = (
    Role.CONCESSION,
    Role.DESIDERATIVE,
    Role.DESIDERATIVE_AFTER,
    Role.HEARSAY,
    Role.CONDITIONAL,
    Role.RHETORICAL,
)
MAX_INQUIRY_WEIGHT = 1.0
MAX_INQUIRY_TOKENS = 2  # a longer entry in a question is an idiom (谁看了不…)
MAX_LIST_ITEMS = 4  # that share one negator
CONDITION_SCOPE = 4  # tokens
MODALITY_SCOPE = 12  # tokens; bounds the scope in text without punctuation
RHETORICAL_SCOPE = 4
MIN_QUESTION_IDIOM_TOKENS = 5  # the weight of so long an entry already accounts for the question (还有什么理由不买)


class WeightedMatches(NamedTuple):
    """A row per lexicon match. A span includes the word's negator and degree words."""

    weight: Floats  # 0 where the match carries no sentiment
    start: Ints
    end: Ints
    is_overridden: Bools  # by a later follow-up or warning


class _Negation(NamedTuple):
    """A row per lexicon match."""

    in_scope: Bools  # a negator applies to it
    is_negated: Bools  # and is not cancelled by double negation
    negator: Ints  # the row of that negator


def _find_degrees(matches: LexiconMatches) -> tuple[Floats, Ints]:
    """Return each row's multiplier from a preceding degree word, and the start of the span that includes that word."""
    modifiers = np.flatnonzero(matches.has_role(Role.DEGREE)[:-1] & (matches.start[1:] - matches.end[:-1] <= 1))
    modifiers = modifiers[matches.clause[modifiers] == matches.clause[modifiers + 1]]
    factor = np.ones(len(matches.start), np.float32)
    factor[modifiers + 1] = matches.value[modifiers]
    start = matches.start.copy()
    start[modifiers + 1] = matches.start[modifiers]
    return factor, start


def _get_negation_factors(weight: Floats) -> Floats:
    return np.where(weight > 0, NEGATED_POSITIVE_FACTOR, NEGATED_NEGATIVE_FACTOR)


def _share_negation(matches: LexiconMatches, is_polar: Bools, is_negated: Bools, negator: Ints) -> None:
    """Update `is_negated` and `negator` for lists of words with equal signs: 不干净卫生, "no dents, chips or rust"."""
    gap = matches.start[1:] - matches.end[:-1]
    is_similar = is_polar[1:] & is_polar[:-1] & (matches.weight[1:] * matches.weight[:-1] > 0)
    rows = np.flatnonzero(is_similar & (gap <= 1) & (matches.sentence[1:] == matches.sentence[:-1]))
    if not len(rows):
        return
    is_adjacent = gap[rows] == 0
    is_coordinated = classify_tokens(matches.tokens, matches.end[rows]) & TokenClass.COORDINATOR.value != 0
    # A comma continues a list only if a coordinator ends it; compare "not bad, terrible".
    precedes_coordinated = np.append(is_coordinated[1:] & (np.diff(rows) == 1), False)
    for _ in range(MAX_LIST_ITEMS - 1):
        shared = rows[(is_adjacent | is_coordinated | precedes_coordinated) & is_negated[rows] & ~is_negated[rows + 1]]
        if not len(shared):
            break
        is_negated[shared + 1] = True
        negator[shared + 1] = negator[shared]
        is_adjacent[:] = False  # a longer run of adjacent words is a clause without punctuation


def _find_negation(matches: LexiconMatches, is_polar: Bools, start: Ints) -> _Negation:
    negator_mask = is_negator(matches.role)
    in_scope, head = matches.find_heads(negator_mask | is_polar | matches.has_role(Role.CONTRAST))
    in_scope &= negator_mask[head]
    excess_distance = start - matches.end[head] - matches.value[head]
    # "No delivery or billing problems": a coordinator and one more word do not count toward the scope.
    rows = np.flatnonzero(in_scope & (excess_distance > 0) & (excess_distance <= 2))
    if len(rows):
        excess_distance[rows[classify_tokens(matches.tokens, start[rows] - 2) & TokenClass.COORDINATOR.value != 0]] = 0
    in_scope &= excess_distance <= 0
    is_double = in_scope & negator_mask & (matches.start - matches.end[head] <= 1)
    is_double &= matches.entry != matches.entry[head]
    is_negated = in_scope & is_polar & ~is_double[head]
    if is_negated.any():
        _share_negation(matches, is_polar, is_negated, head)
    return _Negation(in_scope=(in_scope & is_polar) | is_double | is_negated, is_negated=is_negated, negator=head)


def _apply_adjacent_modifiers(
    matches: LexiconMatches, spans: WeightedMatches, is_polar: Bools, negation: _Negation | None
) -> None:
    """Update `spans` for excess (过于干净), and for degree words and negators that follow (好吃极了, 好吃个屁)."""
    weight, start, end, _ = spans
    adjacent = np.flatnonzero(matches.start[1:] == matches.end[:-1])
    is_excess = matches.has_role(Role.EXCESS)[adjacent] & is_polar[adjacent + 1]
    if negation:
        is_excess &= ~negation.is_negated[adjacent + 1]
    excessive = adjacent[is_excess] + 1
    weight[excessive] = -np.abs(weight[excessive])
    start[excessive] = matches.start[excessive - 1]
    opinions = adjacent[is_polar[adjacent]]
    for role, sign in ((Role.DEGREE_AFTER, 1), (Role.NEGATOR_AFTER, -1)):
        rows = opinions[matches.role[opinions + 1] == role.value]
        weight[rows] *= sign * matches.value[rows + 1]
        end[rows] = matches.end[rows + 1]


def _apply_unattached_negators(
    matches: LexiconMatches, spans: WeightedMatches, is_polar: Bools, negation: _Negation
) -> None:
    """Update `spans` for the negators that have no opinion word in their scope."""
    weight, _, end, _ = spans
    is_unattached = is_negator(matches.role) & ~negation.in_scope
    is_unattached[negation.negator[negation.in_scope]] = False
    # 问题都没有: a clause-final negator negates the preceding word.
    rows = np.flatnonzero((is_unattached & ~matches.precedes_word)[1:] & is_polar[:-1])
    if len(rows):
        in_scope = matches.start[rows + 1] - matches.end[rows] <= 1
        in_scope &= matches.clause[rows + 1] == matches.clause[rows]
        in_scope &= matches.end[rows + 1] - matches.start[rows + 1] > 1
        rows = rows[in_scope & ~negation.in_scope[rows]]
        weight[rows] *= _get_negation_factors(weight[rows])
        end[rows] = matches.end[rows + 1]
        is_unattached[rows + 1] = False
    # Negators such as 不够 have a weight of their own.
    is_weighted = is_unattached & (matches.weight != 0)
    weight[is_weighted] = matches.weight[is_weighted]
    negates_unknown_word = is_unattached & ~is_weighted & matches.has_role(Role.NEGATOR) & matches.precedes_word
    weight[negates_unknown_word] = UNATTACHED_NEGATOR_WEIGHT
    end[negates_unknown_word] += 1


def _find_counterfactuals(matches: LexiconMatches) -> Ints:
    """Return the clauses whose conditional or request is a wish: 如果再大点, "if it were", but never "if you"."""
    tokens = matches.tokens
    markers = np.flatnonzero(matches.has_role(Role.CONDITIONAL))
    addresses_reader = classify_tokens(tokens, matches.end[markers]) & TokenClass.SECOND_PERSON.value != 0
    clauses = np.unique(matches.clause[markers[~addresses_reader]])
    clause_starts = tokens.clause.searchsorted(clauses)
    indices = expand_ranges(clause_starts, tokens.clause.searchsorted(clauses, "right") - clause_starts)
    return tokens.clause[indices[classify_tokens(tokens, indices) & TokenClass.IRREALIS.value != 0]]


def _apply_modality(matches: LexiconMatches, weight: Floats, factor: Floats) -> None:
    """Update `factor` for the scopes of concessions, conditionals, wishes and hearsay."""
    role, start, end = matches.role, matches.start, matches.end
    in_scope, head = matches.find_heads((role >= Role.CONTRAST.value) & (role <= Role.RHETORICAL.value))
    distance = start - end[head]
    modality = np.where(in_scope & (distance <= MODALITY_SCOPE), role[head], Role.NEUTRAL_MASK.value)
    is_positive = weight > 0
    np.copyto(factor, matches.value[head], where=(modality == Role.CONCESSION.value) & (factor == 1))

    # In a real conditional, only the first opinion belongs to the condition: "if you like jazz this is great".
    is_condition = (modality == Role.CONDITIONAL.value) & (distance <= CONDITION_SCOPE)
    if is_condition.any():
        opinion_counts = np.cumsum(weight != 0)
        is_condition &= opinion_counts - opinion_counts[head] == 1
        factor[is_condition] = matches.value[head[is_condition]]

    is_desired = modality == Role.DESIDERATIVE.value
    if matches.contains_any(Role.DESIDERATIVE_AFTER, Role.CONDITIONAL):
        is_desiderative_clause = np.zeros(matches.clause[-1] + 1, bool)
        is_desiderative_clause[matches.clause[matches.has_role(Role.DESIDERATIVE_AFTER)]] = True
        counterfactuals = _find_counterfactuals(matches)
        is_desiderative_clause[counterfactuals] = True
        is_desired |= is_desiderative_clause[matches.clause]
        # The praise in the next clause of the sentence is the consequence, which is not the case either.
        is_consequent = is_positive & np.isin(matches.clause - 1, counterfactuals, kind="table")
        is_consequent[1:] &= (matches.sentence[1:] == matches.sentence[:-1]) & (modality[1:] == Role.NEUTRAL_MASK.value)
        factor[is_consequent] = 0
    factor[is_desired] = np.where(is_positive[is_desired], DESIRED_POSITIVE_FACTOR, DESIRED_NEGATIVE_FACTOR)
    factor[modality == Role.HEARSAY.value] = HEARSAY_FACTOR
    factor[(modality == Role.RHETORICAL.value) & (distance <= RHETORICAL_SCOPE) & is_positive] = -1


def _apply_questions(matches: LexiconMatches, weight: Floats, factor: Floats, is_intensified: Bools) -> None:
    """Update `factor` for the last opinion of a question, unless a rhetorical phrase inverted them."""
    start, end = matches.start, matches.end
    rows = np.flatnonzero(matches.has_role(Role.QUESTION)[1:] & (start[1:] - end[:-1] <= 1))
    is_doubted = (matches.review[rows] == matches.review[rows + 1]) & (factor[rows] != -1)
    is_doubted &= ~is_intensified[rows]  # 这么好吃？ expresses surprise
    is_doubted &= end[rows] - start[rows] < MIN_QUESTION_IDIOM_TOKENS
    rows = rows[is_doubted]
    factor[rows] = np.where(weight[rows] > 0, QUESTIONED_POSITIVE_FACTOR, QUESTIONED_NEGATIVE_FACTOR)
    # Earlier in a question, a weak positive word asks about a feature: 支持快充吗？
    rows = np.flatnonzero(matches.has_role(Role.QUESTION)[1:] & (start[1:] - end[:-1] > 1))
    is_inquiry = matches.tokens.clause[start[rows + 1] - 1] == matches.clause[rows]
    is_inquiry &= ~is_intensified[rows] & (end[rows] - start[rows] <= MAX_INQUIRY_TOKENS)
    factor[rows[is_inquiry & (weight[rows] > 0) & (weight[rows] <= MAX_INQUIRY_WEIGHT) & (factor[rows] > 0)]] = 0


def _compute_repetition_factors(matches: LexiconMatches) -> Floats:
    """Return each row's multiplier for a repeated word: 好看是好看 concedes a point before the complaint."""
    factor = np.ones(len(matches.start), np.float32)
    rows = np.flatnonzero((matches.entry[1:] == matches.entry[:-1]) & (matches.start[1:] - matches.end[:-1] == 1))
    if len(rows):
        rows = rows[(matches.clause[rows] == matches.clause[rows + 1]) & (matches.entry[rows] >= 0)]
        factor[rows] = factor[rows + 1] = CONCEDED_FACTOR
    return factor


def _apply_contrast(matches: LexiconMatches, weight: Floats) -> None:
    """Update `weight` so that what follows the last "but" of a sentence outweighs what precedes it."""
    markers = np.flatnonzero(matches.has_role(Role.CONTRAST))
    factor = np.ones(len(weight), np.float32)
    markers_before = markers.searchsorted(np.arange(len(weight)))
    next_marker = markers[np.minimum(markers_before, len(markers) - 1)]
    previous_marker = markers[markers_before - 1]
    is_after = (markers_before > 0) & (matches.sentence[previous_marker] == matches.sentence)
    factor[is_after] = AFTER_CONTRAST_FACTOR ** matches.value[previous_marker[is_after]]
    # A marker that starts a sentence contrasts with the previous sentence.
    contrasted_sentence = matches.sentence[np.maximum(next_marker - 1, 0)]
    is_before = (markers_before < len(markers)) & (matches.review[next_marker] == matches.review)
    is_before &= matches.sentence >= contrasted_sentence
    factor[is_before] = BEFORE_CONTRAST_FACTOR ** matches.value[next_marker[is_before]]

    # If no lexicon word follows, the marker itself gets the opposite sign of what precedes it.
    is_resolved = np.bincount(previous_marker[is_after & (weight != 0)], minlength=len(weight))[markers] > 0
    preceding_weight = np.bincount(next_marker[is_before], (weight * factor)[is_before], len(weight))[markers]
    is_unresolved = ~is_resolved & (matches.value[markers] >= 1) & (weight[markers] == 0)
    is_unresolved &= matches.precedes_word[markers]
    weight[markers[is_unresolved]] = -UNRESOLVED_CONTRAST_FACTOR * np.clip(preceding_weight[is_unresolved], -1, 1)
    factor[markers] = 1
    weight *= factor


def _mark_overridden_by_follow_up(matches: LexiconMatches, spans: WeightedMatches) -> None:
    """Mark the opinions that precede a review's last follow-up (追评, "Update:") and disagree with it."""
    weight = spans.weight
    markers = np.flatnonzero(matches.has_role(Role.FOLLOW_UP))
    last_marker = np.full(matches.tokens.review_count, -1)
    np.maximum.at(last_marker, matches.review[markers], markers)
    is_earlier = np.arange(len(weight)) < last_marker[matches.review]
    follow_up_weight = np.bincount(matches.review, weight * ~is_earlier)
    spans.is_overridden[is_earlier & (weight * follow_up_weight[matches.review] < 0)] = True


def _mark_overridden_by_warning(matches: LexiconMatches, spans: WeightedMatches) -> None:
    """Mark the praise that precedes a warning. A warning with its own object (别买贵的) is about something else."""
    weight = spans.weight
    rows = np.flatnonzero(matches.is_warning & (weight <= matches.weight))
    has_generic_object = classify_tokens(matches.tokens, matches.end[rows]) & TokenClass.WARNING_OBJECT.value != 0
    rows = rows[has_generic_object | ~matches.precedes_word[rows]]
    last_warning = np.full(matches.tokens.review_count, -1)
    np.maximum.at(last_warning, matches.review[rows], rows)
    spans.is_overridden[(np.arange(len(weight)) < last_warning[matches.review]) & (weight > 0)] = True


def _apply_negation(matches: LexiconMatches, spans: WeightedMatches, degree: Floats, is_polar: Bools) -> _Negation:
    """Update `degree`, and the starts of `spans`, for the negated rows."""
    weight, start, _, _ = spans
    negation = _find_negation(matches, is_polar, start)
    # A degree word before the negator intensifies the negation (很不好); one after it attenuates it (不很好).
    negated = np.flatnonzero(negation.is_negated)
    attenuation = np.sqrt(np.maximum(degree[negated], 1))
    degree[negated] = _get_negation_factors(weight[negated]) * degree[negation.negator[negated]] / attenuation
    rows = np.flatnonzero(negation.in_scope)
    rows = rows[matches.clause[rows] == matches.clause[negation.negator[rows]]]
    start[rows] = start[negation.negator[rows]]
    return negation


def apply_syntax_rules(matches: LexiconMatches) -> WeightedMatches:
    """Return the contextual weight and the token span of each match."""
    is_polar = matches.role <= Role.DESCRIPTIVE.value
    weight = np.where(is_polar, matches.weight, np.float32(0))
    degree, start = _find_degrees(matches)
    spans = WeightedMatches(weight, start=start, end=matches.end.copy(), is_overridden=np.zeros(len(weight), bool))
    has_negator = matches.contains_any(Role.NEGATOR, Role.MILD_NEGATOR)
    negation = _apply_negation(matches, spans, degree, is_polar) if has_negator else None
    weight *= degree
    if matches.contains_any(Role.EXCESS, Role.DEGREE_AFTER, Role.NEGATOR_AFTER):
        _apply_adjacent_modifiers(matches, spans, is_polar, negation)
    if negation:
        _apply_unattached_negators(matches, spans, is_polar, negation)
    if matches.contains_any(Role.CONTRAST):  # 可惜 has a weight of its own
        np.copyto(weight, matches.weight, where=matches.has_role(Role.CONTRAST))

    factor = _compute_repetition_factors(matches)
    if matches.contains_any(*MODAL_ROLES):
        _apply_modality(matches, weight, factor)
    if matches.contains_any(Role.QUESTION):
        _apply_questions(matches, weight, factor, is_intensified=degree > 1)
    weight *= factor
    if matches.contains_any(Role.RHETORICAL):
        np.copyto(weight, matches.value, where=matches.has_role(Role.RHETORICAL))
    if matches.contains_any(Role.CONTRAST):
        _apply_contrast(matches, weight)
    if matches.contains_any(Role.EMOTICON):
        np.copyto(weight, matches.weight, where=matches.has_role(Role.EMOTICON))

    if matches.contains_any(Role.FOLLOW_UP):
        _mark_overridden_by_follow_up(matches, spans)
    if matches.is_warning.any():
        _mark_overridden_by_warning(matches, spans)
    np.multiply(weight, OVERRIDDEN_FACTOR, out=weight, where=spans.is_overridden)
    return spans
