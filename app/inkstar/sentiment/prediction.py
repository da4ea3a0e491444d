"""Inference steps that both models share: batching, and building predictions and evidence spans."""

from collections.abc import Callable

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.sentiment.base import EvidenceSpans, Polarity, SentimentPredictions, SkipReason
from inkstar.text.batching import BATCH_CHARACTERS, split_batches

# ASCII text has several characters per token, so a larger batch still fits the CPU cache, and amortizes the rules.
ASCII_BATCH_CHARACTERS = 300_000
ASCII_SAMPLE_SIZE = 20


def predict_in_batches(
    predict_batch: Callable[[Documents], SentimentPredictions], documents: Documents
) -> SentimentPredictions:
    sample = documents.text[:ASCII_SAMPLE_SIZE]
    is_mostly_ascii = 2 * sum(map(str.isascii, filter(None, sample))) > len(sample)
    batch_characters = ASCII_BATCH_CHARACTERS if is_mostly_ascii else BATCH_CHARACTERS
    parts = [predict_batch(documents.take(rows)) for rows in split_batches(documents, batch_characters)]
    return parts[0] if len(parts) == 1 else SentimentPredictions(*concatenate_columns(parts))


def find_evidence_in_batches(
    find_batch_evidence: Callable[[Documents], EvidenceSpans], documents: Documents
) -> EvidenceSpans:
    parts = []
    for rows in split_batches(documents):
        spans = find_batch_evidence(documents.take(rows))
        parts.append(spans._replace(review=spans.review + rows.start))
    return EvidenceSpans(*concatenate_columns(parts))


def sum_by_review(review: Ints, values: Floats, review_count: int) -> Floats:
    """Sum `values` by `review` index. The result is float64 even for empty input, shape (review_count,)."""
    return np.bincount(review, values, review_count).astype(np.float64, copy=False)


def build_predictions(reason: Ints, is_neutral: Bools, score: Floats, rating: Floats) -> SentimentPredictions:
    """Derive each review's polarity from the sign of `score`, and set the skipped reviews to unknown."""
    is_skipped = reason != SkipReason.NONE.value
    polarity = np.where(score > 0, np.int8(Polarity.POSITIVE), np.int8(Polarity.NEGATIVE))
    polarity[is_neutral | (score == 0)] = Polarity.NEUTRAL
    polarity[is_skipped] = Polarity.UNKNOWN
    score = score.astype(np.float32)
    rating = rating.astype(np.float32)
    score[is_skipped] = rating[is_skipped] = np.nan
    return SentimentPredictions(polarity=polarity, reason=reason, score=score, rating=rating)


def merge_overlaps(start: Ints, end: Ints, weight: Floats) -> tuple[Ints, Ints, Floats]:
    """Merge overlapping spans and sum their weights. The result is sorted by start."""
    order = start.argsort(kind="stable")
    start = start[order]
    max_end = np.maximum.accumulate(end[order])
    group_starts = np.flatnonzero(start >= np.concatenate(([0], max_end))[:-1])
    return start[group_starts], np.maximum.reduceat(max_end, group_starts), np.add.reduceat(weight[order], group_starts)
