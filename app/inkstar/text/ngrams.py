"""Hashed token n-grams: characters for Chinese, words for English. They need no vocabulary and no segmenter."""

import numpy as np
from scipy.sparse import csr_array

from inkstar.numeric.arrays import Ints, Sparse
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import Tokens, mix_hash


def extend_ngram_hashes(ngram_hashes: Ints, next_token_ids: Ints) -> Ints:
    """Return the hashes of the n-grams that are one token longer."""
    return mix_hash(ngram_hashes) + next_token_ids


def hash_bigrams(token_ids: Ints) -> Ints:
    """Return the uint32 hash of the bigram that ends at each token, and 0 for the first token.

    The bigram of a boundary token starts in the previous field, so callers drop or overwrite it.
    """
    hashes = np.zeros(len(token_ids), np.uint32)
    hashes[1:] = extend_ngram_hashes(token_ids[:-1], token_ids[1:])
    return hashes


def hash_ngram_columns(token_ids: Ints, bits: int) -> Ints:
    """Return columns below 2**bits, shape (tokens, 2): that of each token, and that of the bigram which it ends."""
    hashes = np.column_stack((token_ids, hash_bigrams(token_ids)))
    return (hashes >> np.uint32(32 - bits)).view(np.int32)


def sort_unique(values: Ints) -> Ints:
    """Sort `values` in place, and return the distinct ones."""
    values.sort()
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return values.compress(is_first)


def build_ngram_matrix(tokens: Tokens, bits: int) -> Sparse:
    """Return a binary matrix of the unigrams and bigrams in each review, shape (reviews, 2**bits)."""
    packed = tokens.review.astype(np.int64)[:, None] << bits | hash_ngram_columns(tokens.ids, bits)
    entries = sort_unique(packed[tokens.kinds != CharacterKind.BOUNDARY.value].ravel())
    columns = (entries & (2**bits - 1)).astype(np.int32)
    row_starts = entries.searchsorted(np.arange(tokens.review_count + 1) << bits).astype(np.int32)
    return csr_array((np.ones(len(entries), np.float32), columns, row_starts), shape=(tokens.review_count, 2**bits))


def compute_fingerprints(tokens: Tokens) -> Ints:
    """Return a 64-bit hash per review, which is equal for reviews with equal normalized tokens."""
    positions = (np.arange(len(tokens)) - tokens.review_starts[tokens.review]).astype(np.uint32)
    terms = mix_hash(tokens.ids + positions).astype(np.uint64) * (tokens.ids | np.uint32(1))
    terms[tokens.section_starts] += tokens.text.field.astype(np.uint64)
    fingerprints: Ints = np.add.reduceat(terms, tokens.review_starts)
    return fingerprints
