"""Find the phrases that explain the default model's predictions.

A phrase is a lexicon span, a learned word, or a whole clause. Other n-grams are never shown, because their ends need
not be word boundaries. Every positive or negative review gets at least one phrase of its own sign.
"""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.sentiment.base import EvidenceSpans, SkipReason
from inkstar.sentiment.lexicon_scoring import ParsedBatch
from inkstar.sentiment.linear.features import compute_feature_keys
from inkstar.sentiment.linear.folds import FOLD_COUNT
from inkstar.sentiment.linear.weights import LinearSentimentModel
from inkstar.sentiment.prediction import merge_overlaps
from inkstar.text.language import Language
from inkstar.text.lexicon import Role
from inkstar.text.lexicon_matches import is_negator
from inkstar.text.normalization import CharacterKind
from inkstar.text.token_classes import TokenClass, classify_tokens
from inkstar.text.tokenization import expand_ranges

LEXICON_WEIGHT_SCALE = 0.5
MAX_FILLER_WEIGHT = 0.55
MIN_CLEAR_WEIGHT = 1.0
MIN_WORD_CONTRIBUTION = 0.05  # to the margin, for a learned word
MIN_CLAUSE_WEIGHT = 0.05
MAX_SUBJECT_TOKENS = 4
MAX_TRAILING_TOKENS = 2


class _TokenSpans(NamedTuple):
    start: Ints
    end: Ints
    weight: Floats

    def select(self, mask: Bools) -> _TokenSpans:
        return _TokenSpans(self.start[mask], self.end[mask], self.weight[mask])


def mask_unmatched_tokens(batch: ParsedBatch) -> Bools:
    """Return which tokens are words, characters or emoji outside all lexicon matches."""
    matches, spans = batch.matches, batch.spans
    is_unmatched = batch.tokens.kinds >= CharacterKind.EMOJI.value
    has_lexicon = batch.language[matches.review] != Language.OTHER.value
    is_unmatched[expand_ranges(matches.start[has_lexicon], (matches.end - matches.start)[has_lexicon])] = False
    is_unmatched[expand_ranges(spans.start, spans.end - spans.start)] = False
    return is_unmatched


def _select_lexicon_spans(batch: ParsedBatch, is_unmatched: Bools) -> _TokenSpans:
    """Omit weak spans that are filler next to a clear opinion (竟然), and spans that may end inside a word.

    The latter are a negator with one token of an unknown word (不是雾|霾), and a single Chinese character between
    two unknown ones.
    """
    spans, matches = batch.spans, batch.matches
    is_unknown_han = is_unmatched & (batch.tokens.kinds == CharacterKind.HAN.value)
    is_embedded = (spans.end - spans.start == 1) & (batch.tokens.kinds[spans.start] == CharacterKind.HAN.value)
    is_embedded &= is_unknown_han[spans.start - 1] & is_unknown_han.take(spans.end, mode="wrap")
    is_embedded &= classify_tokens(batch.tokens, spans.end) & TokenClass.PARTICLE.value == 0
    negators = is_negator(matches.role) & (matches.weight == 0)
    negates_unknown_word = np.isin(spans.entry, matches.entry[negators])
    lexicon_spans = _TokenSpans(spans.start, spans.end, LEXICON_WEIGHT_SCALE * spans.weight)
    review = batch.tokens.review[spans.start]
    max_weight = np.zeros(batch.tokens.review_count, spans.weight.dtype)
    np.maximum.at(max_weight, review, np.abs(spans.weight))
    is_filler = (np.abs(spans.weight) <= MAX_FILLER_WEIGHT) & (max_weight[review] >= MIN_CLEAR_WEIGHT)
    return lexicon_spans.select(~is_embedded & ~negates_unknown_word & ~is_filler)


def _find_learned_spans(
    batch: ParsedBatch, model: LinearSentimentModel, ngram_keys: Ints, is_unmatched: Bools
) -> tuple[_TokenSpans, Floats]:
    """Return the occurrences of the learned words `ngram_keys`, and each token's contribution to the margin."""
    tokens = batch.tokens
    keys = compute_feature_keys(batch)
    scores = model.score_features(batch)

    def compute_contributions(feature_keys: Ints, review: Ints) -> Floats:
        weights = model.weights[model.find_rows(feature_keys), scores.model_index[review] % FOLD_COUNT]
        contributions: Floats = weights / scores.norm[review]
        return contributions

    unigram_weight = compute_contributions(keys.unigrams, tokens.review)
    token_weight = unigram_weight + compute_contributions(keys.bigrams, tokens.review)
    for feature_keys, end in ((keys.spans, batch.spans.end), (keys.quantities, batch.quantities.end)):
        np.add.at(token_weight, end - 1, compute_contributions(feature_keys, tokens.review[end - 1]))
    is_bigram = np.isin(keys.bigrams, ngram_keys) & np.roll(is_unmatched, 1)
    last = np.flatnonzero((is_bigram | np.isin(keys.unigrams, ngram_keys)) & is_unmatched)
    weight = np.where(is_bigram[last], token_weight[last] + unigram_weight[last - 1], unigram_weight[last])
    words = _TokenSpans(start=last - is_bigram[last], end=last + 1, weight=weight)
    return words.select(np.abs(weight) > MIN_WORD_CONTRIBUTION), token_weight


def _add_deciding_clauses(batch: ParsedBatch, spans: _TokenSpans, token_weight: Floats, sign: Floats) -> _TokenSpans:
    """For each review that has no span of its predicted `sign`, add the clause that contributes most to that sign.

    The clause replaces the spans inside it, which the learned weights outvoted.
    """
    tokens = batch.tokens
    span_review = tokens.review[spans.start]
    is_unexplained = sign != 0
    is_unexplained[span_review[spans.weight * sign[span_review] > 0]] = False
    if not is_unexplained.any():
        return spans
    content = np.flatnonzero(is_unexplained[tokens.review] & (tokens.kinds >= CharacterKind.SYMBOL.value))
    clauses, first_indices = np.unique(tokens.clause[content], return_index=True)
    start = content[first_indices]
    review = tokens.review[start]
    learned_support = np.add.reduceat(token_weight[content], first_indices) * sign[review]
    # The lexicon counts only where it agrees, through the spans that _select_lexicon_spans omitted.
    span_support = np.maximum(batch.spans.weight * sign[tokens.review[batch.spans.start]], 0)
    lexicon_support = np.bincount(tokens.clause[batch.spans.start], span_support, tokens.clause[-1] + 1)[clauses]
    support = learned_support + LEXICON_WEIGHT_SCALE * lexicon_support
    order = np.lexsort((-support, review))
    best = order[np.unique(review[order], return_index=True)[1]]
    deciding_clauses = _TokenSpans(
        start=start[best],
        end=tokens.clause.searchsorted(clauses[best], "right"),
        weight=sign[review[best]] * np.maximum(support[best], MIN_CLAUSE_WEIGHT),
    )
    is_replaced = np.zeros(len(tokens), bool)
    is_replaced[expand_ranges(deciding_clauses.start, deciding_clauses.end - deciding_clauses.start)] = True
    overlap_counts = np.cumulative_sum(is_replaced, include_initial=True)
    other_spans = spans.select(overlap_counts[spans.end] == overlap_counts[spans.start])
    return _TokenSpans(*merge_overlaps(*concatenate_columns([other_spans, deciding_clauses])))


def _extend_to_clause_edges(batch: ParsedBatch, spans: _TokenSpans) -> _TokenSpans:
    """Extend each Chinese span to a nearby edge of its clause: 屏幕很棒 instead of 很棒. The spans must be sorted."""
    tokens, matches = batch.tokens, batch.matches
    start, end, weight = spans
    contrast_ends = np.concatenate(([0], matches.end[matches.has_role(Role.CONTRAST)]))
    clause_start = tokens.clause.searchsorted(tokens.clause[start]) + 1
    subject_start = np.maximum(clause_start, contrast_ends[contrast_ends.searchsorted(start, "right") - 1])
    has_subject = (subject_start < start) & (start - subject_start <= MAX_SUBJECT_TOKENS)
    has_subject &= subject_start >= np.concatenate(([0], end))[:-1]
    has_subject &= tokens.kinds[start] == CharacterKind.HAN.value
    clause_end = tokens.clause.searchsorted(tokens.clause[end - 1], "right")
    has_tail = (clause_end - end <= MAX_TRAILING_TOKENS) & (clause_end <= np.append(start, len(tokens))[1:])
    has_tail &= (tokens.kinds[end - 1] == CharacterKind.HAN.value) & tokens.precedes_word(end)
    return _TokenSpans(np.where(has_subject, subject_start, start), np.where(has_tail, clause_end, end), weight)


def find_evidence_spans(
    batch: ParsedBatch, model: LinearSentimentModel, ngram_keys: Ints, sign: Floats
) -> EvidenceSpans:
    """Return non-overlapping phrases with their weights.

    Args:
        ngram_keys: The feature keys of the learned words.
        sign: 1 for a positive review, -1 for a negative one, else 0; shape (reviews,).
    """
    tokens = batch.tokens
    is_unmatched = mask_unmatched_tokens(batch)
    words, token_weight = _find_learned_spans(batch, model, ngram_keys, is_unmatched)
    parts = [_select_lexicon_spans(batch, is_unmatched), words.select(sign[tokens.review[words.start]] != 0)]
    spans = _TokenSpans(*merge_overlaps(*concatenate_columns(parts)))
    spans = _add_deciding_clauses(batch, spans, token_weight, sign)
    spans = _extend_to_clause_edges(batch, spans)
    start, end, weight = spans.select(batch.reason[tokens.review[spans.start]] == SkipReason.NONE.value)
    return EvidenceSpans(*tokens.to_source_offsets(start, end), weight=np.tanh(weight).astype(np.float32))
