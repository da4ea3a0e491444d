"""Select the training sample: deduplicated reviews, up to a character budget."""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Floats, Ints
from inkstar.sentiment.base import Polarity, SentimentTrainingData
from inkstar.text.batching import count_characters

REVIEW_OVERHEAD = 20  # the fixed cost of a review, in characters
MAX_RATED_SHARE = 0.7  # of the budget, if there are unrated reviews to fill the rest


class UniqueReviews(NamedTuple):
    """A row per distinct key, sorted by key."""

    rows: Ints  # the index of the first duplicate
    explicit_ratings: Floats  # the mean over the rated duplicates, else NaN
    corrections: Ints


def merge_duplicates(keys: Ints, explicit_ratings: Floats, corrections: Ints) -> UniqueReviews:
    """Merge the reviews with equal `keys`. All arguments have shape (reviews,)."""
    _, rows, group = np.unique(keys, return_index=True, return_inverse=True)
    is_rated = ~np.isnan(explicit_ratings)
    rating_counts = np.bincount(group[is_rated], minlength=len(rows))
    rating_sums = np.bincount(group[is_rated], explicit_ratings[is_rated], len(rows))
    mean_ratings = rating_sums / np.where(rating_counts, rating_counts, np.nan)
    merged_corrections = np.zeros(len(rows), np.int8)
    corrected = np.flatnonzero(corrections)
    np.maximum.at(merged_corrections, group[corrected], corrections[corrected].astype(np.int8))
    return UniqueReviews(rows=rows, explicit_ratings=mean_ratings, corrections=merged_corrections)


def _compute_checksums(documents: Documents) -> Ints:
    texts: Iterable[str] = documents.text
    if any(documents.pros) or any(documents.cons):
        fields = zip(documents.text, documents.pros, documents.cons, strict=True)
        texts = ("\0".join(review_fields).rstrip("\0") for review_fields in fields)
    return np.fromiter((crc32(text.encode(errors="replace")) for text in texts), np.uint64, len(documents))


def sample_training_data(
    training_data: SentimentTrainingData, max_characters: int, *, prefer_rated: bool
) -> SentimentTrainingData:
    """Take corrected reviews first, then rated ones if `prefer_rated`, then the rest, up to `max_characters`.

    Within each group the order is that of a text hash, so the sample does not depend on the input order.
    """
    documents = training_data.documents
    candidates = np.flatnonzero(~documents.is_reply)
    character_counts = count_characters(documents)
    keys = _compute_checksums(documents) << np.uint64(32) | character_counts.astype(np.uint64)
    unique = merge_duplicates(
        keys[candidates], training_data.explicit_ratings[candidates], training_data.corrections[candidates]
    )
    rows = candidates[unique.rows]
    cost = character_counts[rows] + REVIEW_OVERHEAD
    is_preferred = ~np.isnan(unique.explicit_ratings) & prefer_rated
    is_preferred &= (cost * is_preferred).cumsum() <= MAX_RATED_SHARE * max_characters
    priority = np.where(is_preferred, 1, 2)
    priority[unique.corrections != Polarity.UNKNOWN] = 0
    order = priority.argsort(kind="stable")
    selected = np.sort(order[cost[order].cumsum() <= max_characters])
    return SentimentTrainingData(
        documents=documents.take(rows[selected]),
        explicit_ratings=unique.explicit_ratings[selected],
        corrections=unique.corrections[selected],
        custom_lexicon=training_data.custom_lexicon,
        items=None if training_data.items is None else training_data.items[rows[selected]],
    )
