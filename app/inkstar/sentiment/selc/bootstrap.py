"""SELC's unsupervised model (section 4.1): score, label under ratio control, update the elements, repeat."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse

MIN_CANDIDATE_REVIEWS = 2


@dataclass(frozen=True, slots=True)
class SelcConfig:
    alpha: float = 0.3  # Equation 4: the weight of words; emoticons get 1 - alpha
    beta: float | None = 0.618  # stop once this share of reviews is labelled; None iterates until no label changes
    min_difference: float = 1.0  # Equations 5 and 7
    use_emoticons: bool = True
    max_rounds: int = 10
    max_training_characters: int = 2_000_000
    min_labelled_per_class: int = 50  # with fewer, no SVM is trained

    def get_element_weights(self, is_emoticon: Bools) -> Floats:
        """Return the weight in Equation 4 of each element or occurrence."""
        return np.where(is_emoticon, (1 - self.alpha) * self.use_emoticons, self.alpha)


class BootstrapResult(NamedTuple):
    labels: Ints  # per review: 1, -1, or 0 for unlabelled
    scores: Floats  # per element; 0 for one that is not in the sentiment sets
    rounds: int


def apply_ratio_control(review_scores: Floats) -> Ints:
    """Figure 3: label equally many of the highest-scoring reviews 1 and of the lowest-scoring -1, and the rest 0."""
    count_per_class = min(int((review_scores > 0).sum()), int((review_scores < 0).sum()))
    ranking = np.argsort(-review_scores, kind="stable")
    labels = np.zeros(len(review_scores), np.int8)
    labels[ranking[:count_per_class]] = 1
    labels[ranking[len(ranking) - count_per_class :]] = -1
    return labels


def update_elements(occurrence_signs: Sparse, labels: Ints, min_difference: float) -> Floats:
    """Return each element's score by Equations 5 to 8, with the denominator halved so that 3 to 1 admits an element.

    Args:
        occurrence_signs: 1 where a review contains an element and -1 where it is negated, shape (reviews, elements).
        labels: 1, -1 or 0, shape (reviews,).
    """
    class_masks = np.column_stack([labels > 0, labels < 0]).astype(np.float32)
    positive_counts, negative_counts = (occurrence_signs.T @ class_masks).T
    is_candidate = abs(occurrence_signs).T @ class_masks.sum(axis=1) >= MIN_CANDIDATE_REVIEWS
    difference = positive_counts - negative_counts
    is_polar = np.abs(difference) >= min_difference * (positive_counts + negative_counts) / 2
    scores: Floats = np.where(is_candidate & is_polar, difference, 0)
    return scores


def run_bootstrap(
    seed_scores: Floats, factors: Sparse, occurrence_signs: Sparse, config: SelcConfig
) -> BootstrapResult:
    """Label the reviews and score the elements.

    Args:
        seed_scores: Equation 4 with the seed lexicon, shape (reviews,).
        factors: Shape (reviews, elements), such that `factors @ element_scores` is Equation 4.
        occurrence_signs: As for `update_elements`.
    """
    result = BootstrapResult(labels=apply_ratio_control(seed_scores), scores=np.zeros(factors.shape[1]), rounds=0)
    while result.rounds < config.max_rounds:
        previous = result
        scores = update_elements(occurrence_signs, previous.labels, config.min_difference)
        result = BootstrapResult(apply_ratio_control(factors @ scores), scores=scores, rounds=previous.rounds + 1)
        labelled_count = np.count_nonzero(result.labels)
        if config.beta is None:
            if np.array_equal(result.labels, previous.labels):
                break
        elif labelled_count >= config.beta * len(seed_scores):
            break
        elif previous.rounds and labelled_count <= np.count_nonzero(previous.labels):
            return previous  # ratio control makes beta unreachable, and more rounds would drift to one class
    return result
