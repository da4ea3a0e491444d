"""Per-item score boosts for the criteria in a request's `prefer` parameter."""

from collections.abc import Sequence

import numpy as np

from inkstar.errors import FieldError, InvalidInputError
from inkstar.numeric.arrays import Floats
from inkstar.numeric.statistics import compute_damped_means
from inkstar.runtime.model_cache import ModelCache

# An item needs several ratings of a criterion before it deviates far from the mean.
CRITERION_DAMPING = 2
MIN_STANDARD_DEVIATION = 0.1
MAX_REPORTED_NAMES = 10


def compute_preference_boost(cache: ModelCache, criteria: Sequence[str], item_count: int) -> Floats:
    """Return each item's mean strength on `criteria`, from -1 to 1, with shape (item_count,)."""
    indexed_names = cache.snapshot.review_index.criterion_names
    preferred_names = list(dict.fromkeys(criteria))
    boost = np.zeros(item_count, np.float32)
    for name in preferred_names:
        if name in indexed_names:
            if name not in cache.criterion_strengths:
                cache.criterion_strengths[name] = _compute_strengths(cache, name)
            strengths = cache.criterion_strengths[name][:item_count]
            boost[: len(strengths)] += strengths / len(preferred_names)
        elif name not in cache.declared_keywords and cache.snapshot.metadata.version:
            valid_names = list(dict.fromkeys([*cache.declared_keywords, *indexed_names]))[:MAX_REPORTED_NAMES]
            message = f"unknown criterion {name!r}; the model's criteria are: {', '.join(valid_names) or 'none'}"
            raise InvalidInputError.from_field_errors([FieldError("prefer", message)])
    return boost


def _compute_strengths(cache: ModelCache, name: str) -> Floats:
    """Return the tanh of each item's damped z-score on the criterion `name`, indexed by item key."""
    review_index = cache.snapshot.review_index
    is_selected = review_index.criterion_ratings.criterion == review_index.criterion_names.index(name)
    items = review_index.criterion_ratings.items[is_selected]
    ratings = review_index.criterion_ratings.rating[is_selected]
    if not len(ratings):
        return np.zeros(0, np.float32)
    residual_sums = np.bincount(items, weights=ratings - ratings.mean())
    offsets = compute_damped_means(residual_sums, np.bincount(items), CRITERION_DAMPING)
    z_scores = offsets / max(float(ratings.std()), MIN_STANDARD_DEVIATION)
    return np.tanh(z_scores).astype(np.float32)
