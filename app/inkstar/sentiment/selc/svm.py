"""SELC's semi-supervised model (section 4.2): a linear SVM on the TF-IDF of the elements from the bootstrap."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Arrays, Floats, Ints, Sparse, concatenate_columns, pack_json, unpack_json
from inkstar.numeric.sparse import compute_row_norms
from inkstar.numeric.tfidf import compute_idf, compute_tfidf, count_document_frequencies
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.base import (
    CORRECTED_SCORE,
    MAX_LEARNED_WORDS,
    LearnedWord,
    Polarity,
    SentimentTrainingData,
    SkipReason,
)
from inkstar.sentiment.prediction import sum_by_review
from inkstar.sentiment.sampling import merge_duplicates, sample_training_data
from inkstar.sentiment.selc.bootstrap import SelcConfig, run_bootstrap
from inkstar.sentiment.selc.elements import ElementExtractor, Occurrences
from inkstar.sentiment.selc.seeds import SeedLexicon
from inkstar.text.batching import split_batches
from inkstar.text.ngrams import compute_fingerprints


@dataclass(frozen=True, slots=True)
class ElementClassifier:
    keys: Ints  # sorted
    idf: Floats  # per key
    weights: Floats  # per key
    intercept: float
    learned_words: list[LearnedWord]
    metrics: dict[str, float]

    def compute_contributions(self, extractor: ElementExtractor) -> tuple[Occurrences, Floats]:
        """Return the occurrences of the model's elements, and the term of each in the SVM's decision value."""
        occurrences = extractor.extract_elements()
        order = occurrences.key.argsort(kind="stable")  # searchsorted is several times as fast on sorted queries
        columns = self.keys.searchsorted(occurrences.key[order]).clip(max=len(self.keys) - 1)
        in_vocabulary = self.keys[columns] == occurrences.key[order]
        occurrences = occurrences.take(order[in_vocabulary])
        columns = columns[in_vocabulary]
        tfidf = occurrences.sign * self.idf[columns]
        shape = (extractor.tokens.review_count, len(self.keys))
        norms = compute_row_norms(csr_array((tfidf, (occurrences.review, columns)), shape=shape))
        return occurrences, tfidf * self.weights[columns] / norms[occurrences.review]

    def to_arrays(self) -> Arrays:
        metadata = pack_json([self.intercept, self.learned_words, self.metrics])
        return {"keys": self.keys, "idf": self.idf, "weights": self.weights, "metadata": metadata}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        intercept, learned_words, metrics = unpack_json(arrays["metadata"])
        return cls(
            keys=arrays["keys"],
            idf=arrays["idf"],
            weights=arrays["weights"],
            intercept=intercept,
            learned_words=[LearnedWord(*word) for word in learned_words],
            metrics=metrics,
        )


class _ExtractedElements(NamedTuple):
    fingerprint: Ints  # per review
    reason: Ints
    seed_score: Floats
    key: Ints  # this and the following fields are per occurrence
    review: Ints
    sign: Floats
    factor: Floats  # includes the weight in Equation 4


def fit_svm(features: Sparse, labels: Ints) -> tuple[Floats, float]:
    """Return the weights and the intercept for `features`, of shape (reviews, elements), and `labels` of 1 and -1."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    int32_arrays = (features.data, features.indices.astype(np.int32), features.indptr.astype(np.int32))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = LinearSVC(dual=True, tol=0.01, random_state=0).fit(csr_array(int32_arrays, shape=features.shape), labels)
    return svm.coef_[0].astype(np.float32), float(svm.intercept_[0])


def _extract_batch(shared: tuple[SeedLexicon, SelcConfig], documents: Documents) -> _ExtractedElements:
    seeds, config = shared
    reason, extractor = seeds.parse_documents(documents)
    seed_occurrences, seed_terms = seeds.compute_contributions(extractor, config)
    occurrences = extractor.extract_elements()
    occurrences = occurrences.take(~occurrences.is_emoticon | config.use_emoticons)
    return _ExtractedElements(
        fingerprint=compute_fingerprints(extractor.tokens),
        reason=reason,
        seed_score=sum_by_review(seed_occurrences.review, seed_terms, len(documents)),
        key=occurrences.key,
        review=occurrences.review,
        sign=occurrences.sign,
        factor=(occurrences.factor * config.get_element_weights(occurrences.is_emoticon)).astype(np.float32),
    )


def _recover_element_text(keys: Ints, documents: Documents, seeds: SeedLexicon) -> dict[int, str]:
    """Map each of `keys` to its text. Training keeps only hashes, so the documents are parsed again."""
    texts: dict[int, str] = {}
    for rows in split_batches(documents):
        if not len(keys):
            break
        _, extractor = seeds.parse_documents(documents.take(rows))
        occurrences = extractor.extract_elements()
        batch_keys, indices, _ = np.intersect1d(occurrences.key, keys, return_indices=True)
        batch_texts = extractor.tokens.decode_spans(occurrences.start[indices], occurrences.end[indices])
        texts |= zip(batch_keys.tolist(), batch_texts, strict=True)
        keys = np.setdiff1d(keys, batch_keys)
    return texts


def _list_learned_words(
    keys: Ints, scores: Floats, document_frequency: Ints, documents: Documents, seeds: SeedLexicon
) -> list[LearnedWord]:
    strongest = np.argsort(-np.abs(scores), kind="stable")[:MAX_LEARNED_WORDS]
    texts = _recover_element_text(keys[strongest], documents, seeds)
    seed_phrases = {*seeds.dictionary.phrases, *np.array(seeds.lexicon.phrases, object)[seeds.emoticon_scores != 0]}
    words = []
    for index in strongest:
        text = texts[int(keys[index])]
        review_count = int(document_frequency[index])
        words.append(LearnedWord(text, weight=float(scores[index]), reviews=review_count, seeded=text in seed_phrases))
    return words


def train_classifier(
    training_data: SentimentTrainingData, seeds: SeedLexicon, config: SelcConfig, chunk_map: ChunkMap
) -> ElementClassifier | None:
    """Run the bootstrap and fit the SVM to its labels. Return None if a class has too few labelled reviews."""
    sample = sample_training_data(training_data, config.max_training_characters, prefer_rated=False)
    documents = sample.documents
    if len(documents) < 2 * config.min_labelled_per_class:
        return None
    row_slices = split_batches(documents)
    parts = chunk_map(_extract_batch, (seeds, config), map(documents.take, row_slices))
    shifted = (part._replace(review=part.review + rows.start) for part, rows in zip(parts, row_slices, strict=True))
    extracted = _ExtractedElements(*concatenate_columns(shifted))
    unique = merge_duplicates(extracted.fingerprint, sample.explicit_ratings, sample.corrections)
    is_usable = (extracted.reason[unique.rows] == SkipReason.NONE) | (unique.corrections != Polarity.UNKNOWN)
    rows = unique.rows[is_usable]
    corrections = unique.corrections[is_usable]

    keys, columns = np.unique(extracted.key, return_inverse=True)
    shape = (len(documents), len(keys))
    counts = csr_array((extracted.sign, (extracted.review, columns)), shape=shape)[rows]
    factors = csr_array((extracted.factor, (extracted.review, columns)), shape=shape)[rows]
    result = run_bootstrap(extracted.seed_score[rows], factors, counts.sign(), config)
    is_corrected = corrections != Polarity.UNKNOWN
    labels = np.where(is_corrected, np.sign(CORRECTED_SCORE[corrections]), result.labels).astype(np.int8)
    elements = np.flatnonzero(result.scores)
    if min((labels > 0).sum(), (labels < 0).sum()) < config.min_labelled_per_class or not len(elements):
        return None

    keys = keys[elements]
    counts = counts[:, elements]
    document_frequency = count_document_frequencies(counts)
    idf = compute_idf(document_frequency, len(rows))  # Equation 9
    labelled = np.flatnonzero(labels)
    weights, intercept = fit_svm(compute_tfidf(counts[labelled], idf), labels[labelled])
    return ElementClassifier(
        keys=keys,
        idf=idf,
        weights=weights,
        intercept=intercept,
        learned_words=_list_learned_words(keys, result.scores[elements], document_frequency, documents, seeds),
        metrics={"trained_reviews": len(rows), "labelled_share": len(labelled) / len(rows), "rounds": result.rounds},
    )
