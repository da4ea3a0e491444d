"""Feature hashing: token unigrams and bigrams, lexicon entries with their contextual sign, and quantity pairs."""

from functools import cache
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Ints
from inkstar.sentiment.lexicon_scoring import ParsedBatch
from inkstar.text.lexicon import Role
from inkstar.text.ngrams import hash_bigrams, sort_unique
from inkstar.text.tokenization import expand_ranges, mix_hash, tokenize_texts

LANGUAGE_SHIFT = np.uint32(30)  # a key's top two bits are its language, so sorted keys are grouped by language
FIELD_SALTS = np.array([0, 0x2545F491, 0x4F6CDD1D], np.uint32)
POSITIVE_SALT = np.uint32(0x68E31DA4)
NEGATIVE_SALT = np.uint32(0x1B56C4E9)
OVERRIDDEN_SALT = np.uint32(0x3C6EF372)
NEGATION_TOKENS = "不没无唔未 not no never don't doesn't didn't can't couldn't isn't wasn't"


class FeatureKeys(NamedTuple):
    unigrams: Ints  # per token
    bigrams: Ints  # per token: the bigram that it ends
    spans: Ints  # per sentiment span
    quantities: Ints  # per quantity pair


@cache
def _load_negation_ids() -> Ints:
    return np.sort(tokenize_texts([NEGATION_TOKENS]).ids)


def _find_inverted_tokens(batch: ParsedBatch) -> Ints:
    """Return the tokens that lack their usual polarity: in 从不让人失望, in a wish, or in a false-positive entry."""
    spans, matches = batch.spans, batch.matches
    lengths = (spans.end - spans.start) * ((spans.weight > 0) | spans.polarity_flipped)
    token_indices = expand_ranges(spans.start, lengths)
    span_indices = np.arange(len(lengths)).repeat(lengths)
    token_ids = batch.tokens.ids[token_indices]
    negation_ids = _load_negation_ids()
    is_negation = negation_ids.take(negation_ids.searchsorted(token_ids), mode="clip") == token_ids
    contains_negation = np.zeros(len(lengths), bool)
    contains_negation[span_indices[is_negation]] = True
    is_inverted = np.where(contains_negation, spans.weight > 0, spans.polarity_flipped)
    if not matches.contains_any(Role.NEUTRAL_MASK, Role.DESIDERATIVE_AFTER):
        return token_indices[is_inverted[span_indices]]
    is_masked = matches.has_role(Role.NEUTRAL_MASK) | matches.has_role(Role.DESIDERATIVE_AFTER)
    masked_tokens = expand_ranges(matches.start[is_masked], (matches.end - matches.start)[is_masked])
    return np.concatenate((token_indices[is_inverted[span_indices]], masked_tokens))


def compute_feature_keys(batch: ParsedBatch) -> FeatureKeys:
    """Return uint32 keys. A token has a different key in each field, and another one where its polarity is inverted."""
    tokens, spans = batch.tokens, batch.spans
    unigrams = tokens.ids.copy()
    if len(tokens.section_starts) > tokens.review_count:
        unigrams ^= FIELD_SALTS[tokens.text.field][tokens.section]
    unigrams[_find_inverted_tokens(batch)] ^= POSITIVE_SALT
    entry_salts = np.where(spans.weight > 0, POSITIVE_SALT, NEGATIVE_SALT)
    overridden = spans.is_overridden.nonzero()[0]
    if len(overridden):
        unigrams[expand_ranges(spans.start[overridden], (spans.end - spans.start)[overridden])] ^= OVERRIDDEN_SALT
        entry_salts[overridden] ^= OVERRIDDEN_SALT
    bigrams = hash_bigrams(unigrams)
    bigrams[tokens.section_starts] = unigrams[tokens.section_starts]
    entries = mix_hash(spans.entry.astype(np.uint32) ^ entry_salts)
    language_bits = (batch.language.astype(np.uint32) << LANGUAGE_SHIFT).take(tokens.review)
    return FeatureKeys(
        unigrams=unigrams >> 2 | language_bits,
        bigrams=bigrams >> 2 | language_bits,
        spans=entries >> 2 | language_bits[spans.start],
        quantities=batch.quantities.key >> 2 | language_bits[batch.quantities.end - 1],
    )


def list_review_features(batch: ParsedBatch) -> tuple[Ints, Ints]:
    """Return the distinct (key, review) pairs as two arrays, sorted by key."""
    token_review = batch.tokens.review
    keys = np.concatenate(compute_feature_keys(batch))
    span_review = token_review[batch.spans.start]
    review = np.concatenate([token_review, token_review, span_review, token_review[batch.quantities.end - 1]])
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= review
    pairs = sort_unique(packed)
    return (pairs >> 32).astype(np.uint32), pairs.astype(np.int32)
