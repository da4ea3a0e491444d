"""Train the default model: extract features from a sample of reviews, then fit each language separately."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse, concatenate_columns
from inkstar.numeric.sparse import replace_values
from inkstar.numeric.statistics import assign_folds, compute_damped_means
from inkstar.numeric.tfidf import compute_idf, compute_tfidf, count_document_frequencies
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.base import CORRECTED_SCORE, Polarity, SentimentTrainingData, SkipReason
from inkstar.sentiment.lexicon_scoring import compute_lexicon_scores, parse_documents
from inkstar.sentiment.linear.config import SelfTrainingConfig
from inkstar.sentiment.linear.features import list_review_features
from inkstar.sentiment.linear.folds import FOLD_COUNT, TrainingRows
from inkstar.sentiment.linear.self_training import create_lexicon_only_models, fit_pseudo_labels
from inkstar.sentiment.linear.supervised import fit_corrections, fit_ratings
from inkstar.sentiment.linear.weights import LinearSentimentModel
from inkstar.sentiment.sampling import merge_duplicates
from inkstar.text.batching import split_batches
from inkstar.text.language import Language
from inkstar.text.lexicon import Lexicon
from inkstar.text.ngrams import compute_fingerprints

SENTINEL_KEY = np.uint32(2**32 - 1)
UNSEEN_FEATURE_IDF = 7.0
MIN_DOCUMENT_FREQUENCY = 2
ASSOCIATION_DAMPING = 4  # reviews
MAX_EXCESS_CONCENTRATION = 0.15


class TrainingResult(NamedTuple):
    model: LinearSentimentModel
    document_frequency: Ints  # per key
    log_odds_ratio: Floats  # per key: of a positive prediction in its reviews, against all reviews
    z_score: Floats  # per key: of that difference
    is_item_specific: Bools  # per key: a few items account for most of its reviews
    metrics: dict[str, float]


class _ReviewFeatures(NamedTuple):
    """A row per review, except for `keys`."""

    fingerprint: Ints
    reason: Ints
    language: Ints
    lexicon_score: Floats
    token_count: Ints
    key_count: Ints
    keys: Ints  # the feature keys of all reviews, concatenated


class _FeatureTable(NamedTuple):
    """A row per feature of one language."""

    keys: Ints
    document_frequency: Ints
    log_odds_ratio: Floats
    z_score: Floats
    is_item_specific: Bools
    idf: Floats
    weights: Floats  # shape (features, folds)


SENTINEL_FEATURE = _FeatureTable(
    keys=np.array([SENTINEL_KEY]),
    document_frequency=np.zeros(1, int),
    log_odds_ratio=np.zeros(1),
    z_score=np.zeros(1),
    is_item_specific=np.zeros(1, bool),
    idf=np.array([UNSEEN_FEATURE_IDF]),
    weights=np.zeros((1, FOLD_COUNT)),
)


def _extract_features(lexicon: Lexicon, documents: Documents) -> _ReviewFeatures:
    batch = parse_documents(documents, lexicon)
    keys, review = list_review_features(batch)
    return _ReviewFeatures(
        fingerprint=compute_fingerprints(batch.tokens),
        reason=batch.reason,
        language=batch.language,
        lexicon_score=compute_lexicon_scores(batch),
        token_count=batch.token_count,
        key_count=np.bincount(review, minlength=len(documents)),
        keys=keys[review.argsort(kind="stable")],
    )


def _build_occurrence_matrix(reviews: _ReviewFeatures) -> tuple[Ints, Sparse]:
    """Return the sorted distinct keys, and a binary matrix of shape (reviews, keys)."""
    # Sorting each 32-bit key packed with its index is much faster than the argsort in np.unique.
    entry_count = len(reviews.keys)
    packed = np.sort(reviews.keys.astype(np.uint64) << np.uint64(32) | np.arange(entry_count, dtype=np.uint64))
    sorted_keys = (packed >> np.uint64(32)).astype(np.uint32)
    is_first = np.ones(entry_count, bool)
    is_first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    columns = np.empty(entry_count, np.int32)
    columns[packed.astype(np.uint32)] = is_first.cumsum(dtype=np.int32) - 1
    keys = sorted_keys[is_first]
    row_starts = np.cumulative_sum(reviews.key_count, dtype=np.int32, include_initial=True)
    shape = (len(reviews.key_count), len(keys))
    return keys, csr_array((np.ones(entry_count, np.float32), columns, row_starts), shape=shape)


def _select_features(occurrences: Sparse, is_corrected: Bools, min_reviews: int) -> tuple[Ints, Floats, Sparse]:
    """Return the retained columns, their IDF, and their TF-IDF matrix.

    The row norms include the dropped columns, as they do in `LinearSentimentModel.score_features`.
    """
    review_count = occurrences.shape[0]
    document_frequency = count_document_frequencies(occurrences)
    keep_mask = (document_frequency >= MIN_DOCUMENT_FREQUENCY) & (review_count >= min_reviews)
    keep_mask[occurrences[np.flatnonzero(is_corrected)].indices] = True
    smoothed_idf = 1 + compute_idf(document_frequency + 1, review_count + min_reviews)
    idf = np.where(keep_mask, smoothed_idf, np.float32(UNSEEN_FEATURE_IDF))
    columns = np.flatnonzero(keep_mask)
    return columns, idf[columns], compute_tfidf(occurrences, idf)[:, columns]


def _measure_association(occurrences: Sparse, margins: Floats) -> tuple[Floats, Floats]:
    """Return each feature's smoothed log odds ratio for a positive margin, and its z-score.

    Args:
        occurrences: A binary matrix of shape (reviews, features).
    """
    positive_share = (np.count_nonzero(margins > 0) + 1) / (len(margins) + 2)
    frequency = count_document_frequencies(occurrences)
    positive_counts = occurrences.T @ (margins > 0).astype(np.float32)
    feature_share = compute_damped_means(positive_counts, frequency, ASSOCIATION_DAMPING, positive_share)
    log_odds_ratio = np.log(feature_share / (1 - feature_share) * (1 - positive_share) / positive_share)
    deviation = np.sqrt(frequency * positive_share * (1 - positive_share))
    return log_odds_ratio, (positive_counts - frequency * positive_share) / deviation


def _find_item_specific_features(occurrences: Sparse, items: Ints) -> Bools:
    """Return which features are concentrated in a few items, as a name or a plot word is and a sentiment word is not.

    Concentration is the probability that two reviews with the feature have the same item. It is compared with that
    probability for any two reviews, so that a dataset with only a few items has no such feature.
    """
    _, item_indices, review_counts = np.unique(items, return_inverse=True, return_counts=True)
    if len(review_counts) < 2:
        return np.zeros(occurrences.shape[1], bool)
    memberships = csr_array((np.ones(len(items), np.float32), (item_indices, np.arange(len(items)))))
    counts = memberships @ occurrences
    frequency: Floats = counts.sum(axis=0)
    concentration = (counts.power(2).sum(axis=0) - frequency) / np.maximum(frequency * (frequency - 1), 1)
    baseline = np.square(review_counts / len(items)).sum()
    mask: Bools = concentration - baseline > MAX_EXCESS_CONCENTRATION
    return mask


def train_linear_model(
    training_data: SentimentTrainingData, lexicon: Lexicon, config: SelfTrainingConfig, chunk_map: ChunkMap
) -> TrainingResult:
    """Run self-training, then supervised training on ratings, then on corrections, for each language."""
    documents = training_data.documents
    batches = map(documents.take, split_batches(documents))
    reviews = _ReviewFeatures(*concatenate_columns(chunk_map(_extract_features, lexicon, batches)))
    keys, occurrences = _build_occurrence_matrix(reviews)
    unique = merge_duplicates(reviews.fingerprint, training_data.explicit_ratings, training_data.corrections)
    is_corrected = unique.corrections != Polarity.UNKNOWN
    is_usable = (reviews.reason[unique.rows] == SkipReason.NONE) | is_corrected

    items = np.zeros(len(documents), np.intp) if training_data.items is None else training_data.items
    feature_tables = []
    fold_parameters = []
    margins = []
    for language in Language:
        mask = is_usable & (reviews.language[unique.rows] == language)
        indices = unique.rows[mask]
        columns, idf, features = _select_features(occurrences[indices], is_corrected[mask], config.min_reviews)
        rows = TrainingRows(
            features=features,
            lexicon_score=reviews.lexicon_score[indices],
            token_count=reviews.token_count[indices],
            fold=assign_folds(reviews.fingerprint[indices], FOLD_COUNT),
            explicit_rating=unique.explicit_ratings[mask],
            corrected_label=np.sign(CORRECTED_SCORE[unique.corrections[mask]]),
        )
        # Without a lexicon, the only pseudo-labels would come from emoticons, which are too rare.
        has_lexicon = language != Language.OTHER
        base = fit_pseudo_labels(rows, config) if has_lexicon else create_lexicon_only_models(len(columns))
        fit = fit_ratings(base, rows, config, chunk_map)
        models = fit_corrections(fit.models, rows, config)
        margins.append(models.compute_margins(rows))
        binary_features = replace_values(features, np.ones(features.nnz, np.float32))
        log_odds_ratio, z_score = _measure_association(binary_features, margins[-1])
        feature_tables.append(
            _FeatureTable(
                keys=keys[columns],
                document_frequency=count_document_frequencies(features),
                log_odds_ratio=log_odds_ratio,
                z_score=z_score,
                is_item_specific=_find_item_specific_features(binary_features, items[indices]),
                idf=idf,
                weights=models.weights * idf[:, None],
            )
        )
        fold_parameters.append((models.intercept, models.lexicon_weight, fit.rating_curves, fit.has_both_classes))

    table = _FeatureTable(*concatenate_columns([*feature_tables, SENTINEL_FEATURE]))
    intercept, lexicon_weight, rating_curves, has_both_classes = concatenate_columns(fold_parameters)
    model = LinearSentimentModel(
        keys=table.keys,
        idf=table.idf.astype(np.float32),
        weights=table.weights.astype(np.float32),
        intercept=intercept,
        lexicon_weight=lexicon_weight,
        rating_curves=rating_curves,
        has_both_classes=has_both_classes,
    )
    metrics = {
        "trained_reviews": float(is_usable.sum()),
        "starred_reviews": float((is_usable & ~np.isnan(unique.explicit_ratings)).sum()),
        "corrected_reviews": float(is_corrected.sum()),
        "features": float(len(table.keys) - 1),
    }
    labels = np.sign(np.concatenate(margins))
    if labels.any():
        metrics["positive_share"] = float((labels > 0).sum() / np.count_nonzero(labels))
    return TrainingResult(
        model,
        document_frequency=table.document_frequency,
        log_odds_ratio=table.log_odds_ratio,
        z_score=table.z_score,
        is_item_specific=table.is_item_specific,
        metrics=metrics,
    )
