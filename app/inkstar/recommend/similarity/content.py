"""Content-based similarity: from the terms in items' reviews, and from their titles, categories and descriptions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse
from inkstar.numeric.sparse import normalize_rows, replace_values
from inkstar.numeric.tfidf import compute_idf, compute_tfidf, count_document_frequencies
from inkstar.parallel.chunks import ChunkMap, iter_slices
from inkstar.recommend.base import RankingTrainingData
from inkstar.recommend.config import ContentConfig
from inkstar.recommend.feedback import Feedback
from inkstar.recommend.similarity.knn import TopKBuilder, mask_rows
from inkstar.recommend.sparse_rows import create_empty_similarity, get_row_indices, keep_top_k, transpose_matrix
from inkstar.sentiment.base import has_review_text
from inkstar.text.ngrams import build_ngram_matrix
from inkstar.text.tokenization import tokenize_texts

HASH_BITS = 20
CHUNK_TEXT_COUNT = 1000
CHUNK_PAIR_COUNT = 100_000
DENSITY_SAMPLE_SIZE = 200
MIN_POSTINGS = 16  # items that each term leads to, whatever the budget of products
MAX_ITEM_FRACTION = 0.6  # a term of more items than this describes none of them
MIN_BURSTINESS = 0.01  # keeps terms usable where no item has two reviews


class ReviewTerms(NamedTuple):
    """The terms of each item's earliest reviews. Being the earliest, they also serve every validation window."""

    weights: Sparse  # shape (reviews, terms)
    term_hashes: Ints  # shape (terms,), ascending
    items: Ints  # shape (reviews,)
    times: Ints

    @classmethod
    def from_feedback(
        cls,
        data: RankingTrainingData,
        feedback: Feedback,
        text_lengths: Ints,
        config: ContentConfig,
        chunk_map: ChunkMap,
    ) -> ReviewTerms:
        """Read one review per user and item. `text_lengths` has one character count per row of `data.documents`."""
        reviews = feedback.take(feedback.is_review)
        reviews = reviews.take(
            has_review_text(data.interactions.reason[reviews.rows]) & (text_lengths[reviews.rows] > 0)
        )
        max_characters = config.max_total_ngrams / _estimate_ngram_density(data.documents, reviews.rows, config)
        excerpt_lengths = np.minimum(text_lengths[reviews.rows], config.max_text_characters)
        reviews = reviews.take(_select_earliest(reviews, excerpt_lengths, max_characters))
        # The documents may be on disk, so they are read in row order.
        sorted_rows = np.sort(reviews.rows)
        sorted_texts = join_fields(data.documents.take(sorted_rows), config)
        texts = [sorted_texts[index] for index in sorted_rows.searchsorted(reviews.rows).tolist()]
        weights = _hash_terms(texts, reviews.users, chunk_map)
        is_repeated = count_document_frequencies(weights) > 1
        return cls(
            weights=weights[:, is_repeated.nonzero()[0]],
            term_hashes=is_repeated.nonzero()[0].astype(np.int32),
            items=reviews.items.astype(np.int32),
            times=reviews.times,
        )

    def compute_item_vectors(self, item_count: int, end_time: float, config: ContentConfig) -> Sparse:
        """Return unit vectors of shape (items, terms) from the reviews before `end_time`.

        A term's weight is its smoothed positive pointwise mutual information with the item, times its burstiness:
        how much more often it recurs within one item's reviews than by chance. Topics are bursty, and filler is not.
        """
        rows = np.flatnonzero(self.times < end_time).astype(np.int32)
        shape = (item_count, len(self.items))
        counts = csr_array((np.ones(len(rows), np.float32), (self.items[rows], rows)), shape=shape) @ self.weights
        if not counts.nnz:
            return counts
        terms = counts.indices
        item_totals: Floats = counts.sum(axis=1)
        item_shares = item_totals / item_totals.sum()
        term_totals = np.bincount(terms, counts.data)
        expected_counts = item_shares[get_row_indices(counts)] * term_totals.astype(np.float32)[terms]
        mutual_information = np.maximum(np.log((counts.data + 1) / (expected_counts + 1)), 0)
        repeat_counts = np.bincount(terms, counts.data * np.maximum(counts.data - 1, 0))
        expected_repeats = term_totals**2 * np.square(item_shares).sum()
        burstiness = np.maximum(np.log((repeat_counts + 1) / (expected_repeats + 1)), MIN_BURSTINESS)
        item_counts = np.bincount(terms)
        described_count = int(np.count_nonzero(item_totals))
        is_distinctive = (item_counts > 1) & (item_counts <= max(MAX_ITEM_FRACTION * described_count, 2))
        term_weights = burstiness**config.burstiness_exponent * is_distinctive
        vectors = replace_values(counts, mutual_information * term_weights.astype(np.float32)[terms])
        vectors.eliminate_zeros()
        term_count = max(config.max_total_terms // described_count, config.min_terms_per_item)
        return normalize_rows(keep_top_k(vectors, vectors.data, term_count))

    def to_hashed_columns(self, vectors: Sparse) -> Sparse:
        """Convert the result of `compute_item_vectors` to shape (items, 2**HASH_BITS)."""
        shape = (vectors.shape[0], 2**HASH_BITS)
        return csr_array((vectors.data, self.term_hashes[vectors.indices], vectors.indptr), shape=shape)


class MetadataVectors(NamedTuple):
    """TF-IDF vectors of the catalogue, scaled so that their dot products are weighted sums of cosines."""

    titles: Sparse  # shape (items, 2**HASH_BITS)
    descriptions: Sparse  # likewise
    categories: Sparse  # shape (items, categories)

    @classmethod
    def from_catalogue(cls, data: RankingTrainingData, config: ContentConfig, chunk_map: ChunkMap) -> MetadataVectors:
        def vectorize_texts(texts: Sequence[str]) -> Sparse:
            if not any(texts):
                return csr_array((len(data.titles), 2**HASH_BITS), dtype=np.float32)
            excerpts = [text[: config.max_text_characters] for text in texts]
            vectors = _weight_shared_terms(_hash_terms(excerpts, np.arange(len(texts)), chunk_map))
            term_count = max(config.max_total_terms // len(texts), config.min_terms_per_item)
            return normalize_rows(keep_top_k(vectors, vectors.data, term_count))

        indices: dict[str, int] = {}
        columns = [indices.setdefault(name, len(indices)) for names in data.categories for name in names]
        row_starts = np.cumsum([0, *map(len, data.categories)], dtype=np.int32)
        entries = (np.ones(len(columns), np.float32), np.array(columns, np.int32), row_starts)
        categories = _weight_shared_terms(csr_array(entries, shape=(len(data.titles), len(indices))))
        return cls(
            titles=vectorize_texts(data.titles),
            descriptions=vectorize_texts(data.descriptions) * np.float32(config.description_weight**0.5),
            categories=normalize_rows(categories) * np.float32(config.category_weight**0.5),
        )

    def compute_similarity(
        self, user_counts: Floats, config: ContentConfig, builder: TopKBuilder, row_mask: Bools | None = None
    ) -> Sparse:
        """Return the squared dot products, which favours near-identical titles such as sequels and editions.

        Nothing else leads to an item without interactions, so the matrix is symmetrized and boosts such items.

        Args:
            user_counts: Shape (items,).
            row_mask: Compute only the entries in these items' rows and columns.
        """
        if not any(vectors.nnz for vectors in self):
            return create_empty_similarity(len(user_counts))
        vectors = hstack(self, format="csr")
        builder = replace(builder, count=config.metadata_neighbour_count)
        # Popularity breaks the ties within a large category.
        priorities = 1 + np.log1p(user_counts) / 100
        postings = _build_postings(vectors, priorities, config.max_metadata_products)
        similarity = builder.multiply_matrices(vectors if row_mask is None else mask_rows(vectors, row_mask), postings)
        similarity = similarity.maximum(transpose_matrix(similarity))
        boosts = 1 + config.cold_item_boost / (1 + user_counts) ** 2
        similarity = replace_values(similarity, similarity.data**2 * boosts[similarity.indices])
        return keep_top_k(similarity, similarity.data, 2 * config.metadata_neighbour_count)


def compute_text_similarity(vectors: Sparse, config: ContentConfig, builder: TopKBuilder) -> Sparse:
    """Return the cosines of the unit `vectors`, plus a weighted cosine in latent semantic (LSA) space."""
    described_count = int(np.count_nonzero(np.diff(vectors.indptr)))
    is_dense = described_count**2 <= config.max_text_products
    max_products = config.max_dense_text_products if is_dense else config.max_text_products
    postings = _build_postings(vectors, np.ones(vectors.shape[0]), max_products)
    similarity = builder.multiply_matrices(vectors, postings)
    component_count = min(config.lsa_components, described_count // 8)
    if component_count < 3 or np.count_nonzero(count_document_frequencies(vectors)) < component_count:
        return similarity
    embeddings = _compute_lsa_embeddings(vectors, component_count, config.lsa_max_terms)
    sources = get_row_indices(similarity)
    for pairs in iter_slices(similarity.nnz, CHUNK_PAIR_COUNT):
        cosines = np.einsum("ij,ij->i", embeddings[sources[pairs]], embeddings[similarity.indices[pairs]])
        # The LSA term is capped, so that it reorders related items but cannot relate items by itself.
        similarity.data[pairs] += np.clip(config.lsa_weight * cosines, 0, 4 * similarity.data[pairs])
    return similarity


def join_fields(documents: Documents, config: ContentConfig) -> list[str]:
    """Return the start of each review's text, pros and cons as one string."""
    fields = zip(documents.text, documents.pros, documents.cons, strict=True)
    return ["\n".join(filter(None, texts))[: config.max_text_characters] for texts in fields]


def _estimate_ngram_density(documents: Documents, rows: Ints, config: ContentConfig) -> float:
    """Return the distinct n-grams per character in a sample of `rows`: about 1.6 in Chinese and 0.3 in English."""
    texts = join_fields(documents.take(np.sort(rows[:: len(rows) // DENSITY_SAMPLE_SIZE + 1])), config)
    return (build_ngram_matrix(tokenize_texts(texts), HASH_BITS).nnz + 1) / (sum(map(len, texts)) + 1)


def _select_earliest(reviews: Feedback, text_lengths: Ints, max_characters: float) -> Ints:
    """Return the rows of each item's first k reviews, with k as large as `max_characters` allows."""
    order = np.lexsort((reviews.times, reviews.items))
    items = reviews.items[order]
    ranks = np.arange(len(order)) - items.searchsorted(items)
    cumulative_characters = np.bincount(ranks, text_lengths[order]).cumsum()
    reviews_per_item = max(int(cumulative_characters.searchsorted(max_characters)), 1)
    return np.sort(order[ranks < reviews_per_item])


def _hash_terms(texts: Sequence[str], sorted_authors: Ints, chunk_map: ChunkMap) -> Sparse:
    """Return the weights of the hashed unigrams and bigrams in `texts`, shape (texts, 2**HASH_BITS)."""
    if not texts:
        return csr_array((0, 2**HASH_BITS), dtype=np.float32)
    chunks = ((texts[rows], sorted_authors[rows]) for rows in iter_slices(len(texts), CHUNK_TEXT_COUNT))
    return vstack(list(chunk_map(_hash_chunk_terms, None, chunks)), format="csr")


def _hash_chunk_terms(_shared: None, chunk: tuple[Sequence[str], Ints]) -> Sparse:
    """Weigh a term by 1/sqrt(the author's texts that contain it): a habitual phrase describes the author."""
    texts, authors = chunk
    terms = build_ngram_matrix(tokenize_texts(texts), HASH_BITS)
    _, author_indices, text_counts = np.unique(authors, return_inverse=True, return_counts=True)
    rows = get_row_indices(terms)
    entries = np.flatnonzero((text_counts[author_indices] > 1)[rows])
    keys = author_indices.astype(np.int32)[rows[entries]] << HASH_BITS | terms.indices[entries]
    _, key_indices, key_counts = np.unique(keys, return_inverse=True, return_counts=True)
    terms.data[entries] = key_counts[key_indices] ** -0.5
    return terms


def _weight_shared_terms(counts: Sparse) -> Sparse:
    """Apply IDF, and drop the terms that occur in a single row."""
    frequencies = count_document_frequencies(counts)
    idf = compute_idf(frequencies, int(np.count_nonzero(np.diff(counts.indptr)))) * (frequencies > 1)
    vectors = compute_tfidf(counts, idf, normalize=False).copy()
    vectors.eliminate_zeros()
    return vectors


def _build_postings(vectors: Sparse, item_priorities: Floats, max_products: int) -> Sparse:
    """Return the transpose of `vectors`, with each term's items truncated to keep a product within `max_products`."""
    postings = transpose_matrix(vectors)
    term_counts = np.bincount(np.diff(postings.indptr), minlength=1)
    # Entry k is the number of products that the (k + 1)th item of every term adds.
    added_products = (term_counts * np.arange(len(term_counts)))[::-1].cumsum()[::-1][1:]
    length = max(int(added_products.cumsum().searchsorted(max_products)), MIN_POSTINGS)
    return keep_top_k(postings, postings.data * item_priorities[postings.indices], length)


def _compute_lsa_embeddings(vectors: Sparse, component_count: int, max_terms: int) -> Floats:
    """Return unit rows of a truncated SVD, without its first component, which all items share."""
    from sklearn.preprocessing import normalize  # slow to import
    from sklearn.utils.extmath import randomized_svd

    frequencies = count_document_frequencies(vectors)
    used_terms = np.sort(np.argsort(-frequencies, kind="stable")[: min(max_terms, np.count_nonzero(frequencies))])
    left_vectors, singular_values, _ = randomized_svd(
        vectors[:, used_terms], component_count, n_iter=3, power_iteration_normalizer="none", random_state=0
    )
    embeddings: Floats = normalize((left_vectors * singular_values)[:, 1:])
    return embeddings
