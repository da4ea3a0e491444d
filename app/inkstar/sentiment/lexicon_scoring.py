"""Rule-based sentiment: parse a batch with the lexicon and the syntax rules, and score each review."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.sentiment.filtering import ReviewFilterRules
from inkstar.sentiment.prediction import sum_by_review
from inkstar.text.constructions import QuantityPairs, find_quantity_pairs
from inkstar.text.language import Language
from inkstar.text.lexicon import Lexicon, Role
from inkstar.text.lexicon_matches import LexiconMatches, find_lexicon_matches
from inkstar.text.normalization import CharacterKind
from inkstar.text.syntax import apply_syntax_rules
from inkstar.text.tokenization import Tokens, tokenize

DESCRIPTIVE_FACTOR = np.float32(0.4)  # a descriptive word may be about a plot rather than the item
FIELD_SIGNS = np.array([0, 1, -1], np.float32)  # text, pros, cons
FIELD_WEIGHT = np.float32(1)  # of a pros or cons field that has no opinion word
OPPOSITE_FIELD_FACTOR = np.float32(0.3)  # for a negative word under pros, or a positive one under cons
MAX_FIELD_SPAN_TOKENS = 20
MAX_TITLE_TOKENS = 20

EDGE_BONUS = 1.0  # reviews state their overall opinion at the start and at the end
EDGE_DECAY = 6
WEIGHT_EXPONENT = 1.6  # one strong word outweighs two weak ones
# Indexed by Language. Satisfied Chinese reviewers still list faults; dissatisfied English ones still use kind words.
NEGATIVE_FACTORS = np.array([0.8, 1.1, 1.0])
SCORE_SMOOTHING = 3.0
LENGTH_NORMALIZATION_EXPONENT = 0.75


class SentimentSpans(NamedTuple):
    """A row per token span with a nonzero weight, in order of position."""

    start: Ints
    end: Ints
    weight: Floats
    entry: Ints  # a row of the lexicon, or -1
    polarity_flipped: Bools  # the syntax rules reversed the sign of the entry's weight
    is_overridden: Bools  # by a later follow-up or warning


@dataclass(frozen=True)
class ParsedBatch:
    tokens: Tokens
    matches: LexiconMatches
    spans: SentimentSpans
    language: Ints  # this and the following fields are per review
    reason: Ints  # a SkipReason
    token_count: Ints  # without punctuation
    positive_score: Floats  # the sum of the positive span weights
    negative_score: Floats  # the absolute sum of the negative ones

    @cached_property
    def quantities(self) -> QuantityPairs:
        return find_quantity_pairs(self.tokens, self.matches.cues)

    @property
    def has_no_opinion(self) -> Bools:
        mask: Bools = self.positive_score + self.negative_score == 0
        return mask


def _mask_titles(tokens: Tokens, matches: LexiconMatches) -> Bools:
    """Return which matches are between title marks: 《悲惨世界》 names a work, and is not an opinion."""
    symbols = np.flatnonzero(tokens.kinds == CharacterKind.SYMBOL.value)
    marks = symbols[tokens.text.codes[tokens.start[symbols]] | 1 == ord("》")]  # 《 differs only in the lowest bit
    if len(marks) < 2:
        return np.zeros(len(matches.start), bool)
    next_mark = marks.searchsorted(matches.start).clip(1, len(marks) - 1)
    left, right = marks[next_mark - 1], marks[next_mark]
    is_pair = tokens.text.codes[tokens.start[left]] < tokens.text.codes[tokens.start[right]]
    is_pair &= (right - left <= MAX_TITLE_TOKENS) & (tokens.section[left] == tokens.section[right])
    mask: Bools = is_pair & (left < matches.start) & (matches.start < right)
    return mask


def _apply_pros_and_cons(tokens: Tokens, rules: ReviewFilterRules, spans: SentimentSpans) -> SentimentSpans:
    """Count any text under pros as positive and under cons as negative. A null answer has the opposite sign."""
    field_sign = FIELD_SIGNS[tokens.text.field]
    section = tokens.section[spans.start]
    opposes_field = spans.weight * field_sign[section] < 0
    weight = np.where(opposes_field, spans.weight * OPPOSITE_FIELD_FACTOR, spans.weight)
    has_opinion = np.bincount(section[~opposes_field], minlength=len(field_sign)) > 0
    # "No complaints" under cons is already positive, and needs no span for the field.
    starts_field = spans.start == tokens.section_starts[section] + 1
    has_opinion[section[opposes_field & starts_field & (spans.weight > 0)]] = True
    null_answer_counts = np.bincount(tokens.text.review, rules.is_null_answer & (field_sign != 0))
    both_null = null_answer_counts[tokens.text.review] > 1
    needs_span = (field_sign != 0) & ~rules.is_blank & ~both_null & (rules.is_null_answer | ~has_opinion)

    sections = np.flatnonzero(needs_span)
    start = tokens.section_starts[sections] + 1
    clause_end = tokens.clause.searchsorted(tokens.clause[start], "right")
    field_spans = SentimentSpans(
        start=start,
        end=np.minimum(clause_end, start + MAX_FIELD_SPAN_TOKENS),
        weight=np.where(rules.is_null_answer, -field_sign, field_sign)[sections] * FIELD_WEIGHT,
        entry=np.full(len(sections), -1),
        polarity_flipped=np.zeros(len(sections), bool),
        is_overridden=np.zeros(len(sections), bool),
    )
    merged = SentimentSpans(*concatenate_columns([spans._replace(weight=weight), field_spans]))
    order = merged.start.argsort(kind="stable")
    return SentimentSpans._make(column[order] for column in merged)


def parse_documents(documents: Documents, lexicon: Lexicon) -> ParsedBatch:
    """Tokenize one batch, find its sentiment spans, and detect each review's language and skip reason."""
    tokens = tokenize(documents)
    matches = find_lexicon_matches(tokens, lexicon)
    rules = ReviewFilterRules(tokens, matches)
    language = rules.detect_languages()
    weighted = apply_syntax_rules(matches)
    # Japanese shares characters with Chinese, and French shares words with English, but with other meanings.
    is_applicable = (language[matches.review] != Language.OTHER.value) | matches.has_role(Role.EMOTICON)
    rows = np.flatnonzero((weighted.weight != 0) & is_applicable & ~_mask_titles(tokens, matches))
    weight = weighted.weight[rows] * np.where(matches.has_role(Role.DESCRIPTIVE)[rows], DESCRIPTIVE_FACTOR, 1)
    spans = SentimentSpans(
        start=weighted.start[rows],
        end=weighted.end[rows],
        weight=weight,
        entry=matches.entry[rows],
        polarity_flipped=weight * matches.weight[rows] < 0,
        is_overridden=weighted.is_overridden[rows],
    )
    if len(tokens.section_starts) > len(documents):
        spans = _apply_pros_and_cons(tokens, rules, spans)
    review = tokens.review[spans.start]
    positive_score = sum_by_review(review, np.maximum(spans.weight, 0), len(documents))
    negative_score = sum_by_review(review, np.maximum(-spans.weight, 0), len(documents))
    return ParsedBatch(
        tokens=tokens,
        matches=matches,
        spans=spans,
        language=language,
        reason=rules.find_skip_reasons(documents.is_reply, positive_score, negative_score),
        token_count=rules.token_count,
        positive_score=positive_score,
        negative_score=negative_score,
    )


def _compute_position_factors(tokens: Tokens, start: Ints, review: Ints) -> Floats:
    """Return a multiplier for each span that is highest at the two ends of its review, and about 1 on average."""
    review_bounds = np.concatenate((tokens.review_starts, [len(tokens)]))
    review_start = review_bounds.take(review)
    position = (start - review_start) / (review_bounds.take(review + 1) - review_start)
    edge_proximity = np.exp(-EDGE_DECAY * position) + np.exp(EDGE_DECAY * (position - 1))
    factors: Floats = (1 + EDGE_BONUS * edge_proximity) / (1 + 2 * EDGE_BONUS / EDGE_DECAY)
    return factors


def compute_lexicon_scores(batch: ParsedBatch) -> Floats:
    """Return the balance of positive and negative spans per review, from -1 to 1. Weak evidence gives a small value."""
    spans = batch.spans
    review = batch.tokens.review[spans.start]
    strength = 2 * (np.abs(spans.weight) / 2) ** WEIGHT_EXPONENT
    strength *= _compute_position_factors(batch.tokens, spans.start, review)
    # Term frequency is sublinear, because a repeated word may be the review's topic or a name.
    keys = review.astype(np.int64) << 32 | (spans.entry + 1)
    sorted_keys = np.sort(keys)
    term_frequency = sorted_keys.searchsorted(keys, "right") - sorted_keys.searchsorted(keys)
    sums = np.bincount(2 * review + (spans.weight < 0), strength / np.sqrt(term_frequency), 2 * len(batch.language))
    positive = sums[::2]
    negative = sums[1::2] * NEGATIVE_FACTORS[batch.language]
    normalizer = (positive + negative + SCORE_SMOOTHING) ** LENGTH_NORMALIZATION_EXPONENT
    scores: Floats = np.tanh((positive - negative) / normalizer)
    return scores
