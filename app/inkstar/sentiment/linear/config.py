"""Hyperparameters of the default sentiment model."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SelfTrainingConfig:
    """A `damping` is the weight of the minority class at which a regression gets half of its full weight.

    A `balance_exponent` of 0 leaves the class weights as they are, and 1 makes them equal.
    """

    max_training_characters: int = 5_000_000
    min_reviews: int = 50  # per language; with fewer, only the lexicon is used

    pseudo_label_gain: float = 2.5  # the target is tanh(gain * lexicon score)
    confidence_exponent: float = 3  # the sample weight is abs(lexicon score) ** exponent
    pseudo_label_balance_exponent: float = 0.3
    pseudo_label_penalty: float = 0.4
    pseudo_label_damping: float = 20
    centroid_share: float = 0.4  # of the learned margin; the ridge regression has the rest
    centroid_damping: float = 0.3
    prior_shift: float = 0.05  # of the margin, per unit of the classes' log odds
    # Ashman's D of a two-Gaussian mixture on the margins: its boundary's weight goes from 0 to 1 in this range.
    bimodality_range: tuple[float, float] = (2.4, 3.4)
    max_boundary_shift: float = 0.35

    rating_gain: float = 1.5  # the target is the clipped product, so 4 of 5 stars is close to fully positive
    rating_balance_exponent: float = 0.7
    rating_penalty: float = 1.0
    rating_intercept_penalty: float = 5.0
    rating_damping: float = 15
    min_ratings_per_class: int = 10  # to predict a language that has no lexicon

    correction_penalty: float = 0.2
