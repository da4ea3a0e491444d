"""Hashed unigram and bigram features per clause, aggregated per review as TF-IDF and as sentiment-weighted counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from inkstar.criteria.mentions import ParsedReviews
from inkstar.numeric.arrays import Floats, Ints, Sparse
from inkstar.numeric.sparse import replace_values
from inkstar.numeric.tfidf import compute_idf, compute_tfidf
from inkstar.text.ngrams import hash_ngram_columns
from inkstar.text.normalization import CharacterKind

HASH_BITS = 20
FIELD_SALT = 0x5BD1  # gives an n-gram different hashes in text, pros and cons
MAX_VOCABULARY_SIZE = 2**16 - 1  # column indices are uint16
CLAUSE_LENGTH_SMOOTHING = 4


class ClauseFeatures(NamedTuple):
    """One row per clause. Every review has at least one clause."""

    ngrams: Sparse  # shape (clauses, hashes or vocabulary columns); one entry per occurrence, duplicates not summed
    review_offsets: Ints  # shape (reviews + 1,); each review's first clause, then the clause count
    lexicon_scores: Floats  # shape (clauses,); the sum of the clause's opinion weights

    @classmethod
    def from_reviews(cls, reviews: ParsedReviews) -> Self:
        tokens = reviews.tokens
        hashes = hash_ngram_columns(tokens.ids, HASH_BITS)
        if tokens.text.field.any():
            hashes ^= (tokens.text.field * FIELD_SALT).astype(np.int32)[tokens.section, None]
        hashes[tokens.section_starts] = 0
        bounds = np.flatnonzero(np.append(tokens.kinds <= CharacterKind.SPACE.value, True)).astype(np.int32)
        clause_count = len(bounds) - 1
        ngrams = csr_array(
            (np.ones(hashes.size, np.float32), hashes.ravel(), 2 * bounds), shape=(clause_count, 2**HASH_BITS)
        )
        opinion_clauses = tokens.clause[reviews.opinions.end - 1]
        lexicon_scores = np.bincount(opinion_clauses, weights=reviews.opinions.weight, minlength=clause_count)
        return cls(
            ngrams=ngrams,
            review_offsets=np.concatenate((tokens.clause[tokens.review_starts], [clause_count]), dtype=np.int32),
            lexicon_scores=lexicon_scores.astype(np.float32),
        )

    @property
    def review_count(self) -> int:
        return len(self.review_offsets) - 1

    @property
    def clause_counts(self) -> Ints:
        """Shape (reviews,)."""
        return np.diff(self.review_offsets)

    def average_by_review(self, values: Floats) -> Floats:
        """Average `values`, of shape (clauses,), within each review."""
        means: Floats = np.add.reduceat(values, self.review_offsets[:-1]) / self.clause_counts
        return means

    def sum_by_review(self, clause_weights: Any) -> Sparse:
        """Return each review's sum of `ngrams` rows, weighted by `clause_weights` (real or complex, per clause)."""
        clause_count = len(clause_weights)
        aggregation = csr_array(
            (clause_weights, np.arange(clause_count, dtype=np.int32), self.review_offsets),
            shape=(self.review_count, clause_count),
        )
        sums: Sparse = aggregation @ self.ngrams
        return sums


class ReviewFeatures(NamedTuple):
    """Both matrices have shape (reviews, vocabulary columns)."""

    tfidf: Sparse  # sublinear term frequency, L2-normalized
    sentiment_weighted: Sparse  # summed sentiment of the clauses that contain the n-gram, over sqrt(count)


@dataclass(frozen=True)
class NgramVocabulary:
    """The most frequent n-gram hashes. Column 0 stands for all other n-grams, and has an IDF of 0."""

    hashes: Ints  # shape (columns,)
    idf: Floats  # shape (columns,)

    @cached_property
    def _column_by_hash(self) -> Ints:
        columns = np.zeros(2**HASH_BITS, np.uint16)
        columns[self.hashes] = np.arange(len(self.hashes))
        return columns

    def __getstate__(self) -> dict[str, Any]:
        return {"hashes": self.hashes, "idf": self.idf}

    @classmethod
    def from_batches(cls, batches: Sequence[ClauseFeatures], min_document_frequency: int, max_size: int) -> Self:
        document_frequencies = np.zeros(2**HASH_BITS, np.int32)
        for clauses in batches:
            counts = clauses.sum_by_review(np.ones_like(clauses.lexicon_scores))
            np.add.at(document_frequencies, counts.indices, np.int32(1))
        frequent_hashes = np.flatnonzero(document_frequencies[1:] >= min_document_frequency) + 1
        order = np.argsort(-document_frequencies[frequent_hashes], kind="stable")
        hashes = frequent_hashes[order[: min(max_size, MAX_VOCABULARY_SIZE)]]
        idf = 1 + compute_idf(document_frequencies[hashes], sum(clauses.review_count for clauses in batches))
        return cls(
            hashes=np.concatenate(([0], hashes), dtype=np.int32), idf=np.concatenate(([0], idf), dtype=np.float32)
        )

    def encode_clauses(self, clauses: ClauseFeatures) -> ClauseFeatures:
        """Replace hashes with vocabulary columns. The methods below take encoded clauses."""
        columns = self._column_by_hash.take(clauses.ngrams.indices).astype(np.int32)
        values = np.sign(columns, dtype=np.float32)
        shape = (clauses.ngrams.shape[0], len(self.hashes))
        return clauses._replace(ngrams=csr_array((values, columns, clauses.ngrams.indptr), shape=shape))

    def score_clauses(self, clauses: ClauseFeatures, coefficients: Floats) -> Floats:
        """Apply review-level `coefficients`, shape (columns, models), to each clause. Returns (clauses, models)."""
        norms = np.sqrt(np.diff(clauses.ngrams.indptr) + CLAUSE_LENGTH_SMOOTHING, dtype=np.float32)
        scores: Floats = clauses.ngrams @ (coefficients * self.idf[:, None]) / norms[:, None]
        return scores

    def compute_review_features(self, clauses: ClauseFeatures, clause_sentiment: Floats) -> ReviewFeatures:
        """Aggregate `clauses` per review. `clause_sentiment` has shape (clauses,)."""
        # One sparse product gives both: the counts in its real part and the sentiment sums in its imaginary part.
        sums = clauses.sum_by_review((1 + 1j * clause_sentiment).astype(np.complex64))
        counts = np.ascontiguousarray(sums.data.real)
        return ReviewFeatures(
            tfidf=compute_tfidf(replace_values(sums, 1 + np.log(counts)), self.idf),
            sentiment_weighted=replace_values(sums, sums.data.imag / np.sqrt(counts)),
        )
