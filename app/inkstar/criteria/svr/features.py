"""The paper's features (section 3.2): counts of words and skip-bigrams, with feature selection by variance."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse
from inkstar.parallel.chunks import ChunkMap, iter_slices
from inkstar.text.pos_tagging import extract_content_words

# The content words of each sentence. Each has its field's prefix, so the paper's w^p and w^n are different features.
type TaggedReview = list[list[str]]
PROS_PREFIX = "+"
CONS_PREFIX = "-"
TEXT_PREFIX = "="
PAIR_SEPARATOR = "::"
MIN_PAIR_OCCURRENCES = 2  # the paper's condition F
REVIEWS_PER_CHUNK = 1000


@dataclass(frozen=True)
class Vocabulary:
    features: list[str]  # words, then word pairs
    max_pair_distance: int

    @classmethod
    def from_reviews(cls, reviews: Iterable[TaggedReview], max_pair_distance: int, max_features: int) -> Self:
        """Keep the `max_features` most frequent features, preferring words to pairs. Condition F drops rare pairs."""
        counts = Counter(chain.from_iterable(list_features(review, max_pair_distance) for review in reviews))
        features = [
            feature
            for feature, count in counts.items()
            if count >= MIN_PAIR_OCCURRENCES or PAIR_SEPARATOR not in feature
        ]
        features.sort(key=lambda feature: (PAIR_SEPARATOR in feature, -counts[feature]))
        return cls(features=features[:max_features], max_pair_distance=max_pair_distance)

    @cached_property
    def is_pair(self) -> Bools:
        return np.array([PAIR_SEPARATOR in feature for feature in self.features], bool)

    @cached_property
    def field_prefixes(self) -> Any:
        return np.array([feature[0] for feature in self.features], str)

    @cached_property
    def _vectorizer(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer  # slow to import

        analyzer = partial(list_features, max_pair_distance=self.max_pair_distance)
        # Fitting only indexes the vocabulary. Doing it here keeps `transform` read-only, and so thread-safe.
        return CountVectorizer(analyzer=analyzer, vocabulary=self.features, lowercase=False, dtype=float).fit([])

    def count_features(self, reviews: Sequence[TaggedReview]) -> Sparse:
        """Return occurrence counts, shape (reviews, features)."""
        if not self.features:  # CountVectorizer rejects an empty vocabulary
            return csr_array((len(reviews), 0))
        return csr_array(self._vectorizer.transform(reviews))


def tag_reviews(documents: Documents) -> list[TaggedReview]:
    """Extract the content words of pros and cons, or of the free text if a review has neither."""
    reviews = []
    for text, pros, cons in zip(documents.text, documents.pros, documents.cons, strict=True):
        fields = {PROS_PREFIX: pros, CONS_PREFIX: cons} if pros.strip() or cons.strip() else {TEXT_PREFIX: text}
        sentences = [
            [prefix + word for word in sentence]
            for prefix, field_text in fields.items()
            for sentence in extract_content_words(field_text)
        ]
        reviews.append(sentences)
    return reviews


def tag_reviews_in_chunks(documents: Documents, chunk_map: ChunkMap) -> list[TaggedReview]:
    chunks = (documents.take(rows) for rows in iter_slices(len(documents), REVIEWS_PER_CHUNK))
    return list(chain.from_iterable(chunk_map(_tag_chunk, None, chunks)))


def list_features(review: TaggedReview, max_pair_distance: int) -> list[str]:
    """Return every word, and every ordered pair of words at most `max_pair_distance` apart in one sentence."""
    features = list(chain.from_iterable(review))
    for words in review:
        for distance in range(1, max_pair_distance + 1):
            features += map(PAIR_SEPARATOR.join, zip(words, words[distance:], strict=False))
    return features


def compute_rating_variances(counts: Sparse, stars: Floats) -> Floats:
    """Equation 2: for each feature, the variance of `stars` over the reviews that contain it."""
    presence = (counts > 0).T.astype(float)
    document_frequencies = np.maximum(presence @ np.ones(len(stars)), 1)
    means = presence @ stars / document_frequencies
    variances: Floats = presence @ stars**2 / document_frequencies - means**2
    return variances


def select_features(
    counts: Sparse, stars: Floats, vocabulary: Vocabulary, neutral_stars: float, max_variance: float
) -> Ints:
    """Return the columns of all words, and of the pairs that meet `max_variance` and conditions F and E.

    Args:
        counts: Shape (reviews, features).
        stars: One criterion's ratings, shape (reviews,).
        neutral_stars: Condition E drops a pair that occurs in pros below this rating, or in cons above it.
    """
    is_frequent = counts.T @ np.ones(len(stars)) >= MIN_PAIR_OCCURRENCES
    is_contradictory = (vocabulary.field_prefixes == PROS_PREFIX) & (counts.T @ (stars < neutral_stars) > 0)
    is_contradictory |= (vocabulary.field_prefixes == CONS_PREFIX) & (counts.T @ (stars > neutral_stars) > 0)
    has_low_variance = compute_rating_variances(counts, stars) <= max_variance + 1e-9
    return np.flatnonzero(~vocabulary.is_pair | (has_low_variance & is_frequent & ~is_contradictory))


def _tag_chunk(_: None, documents: Documents) -> list[TaggedReview]:
    return tag_reviews(documents)
