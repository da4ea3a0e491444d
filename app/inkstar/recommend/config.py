"""Hyperparameters of the hybrid recommender.

An age or a half-life without a unit is a fraction of the dataset's interactions; see `feedback.AgeScale`.
"""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

DAY_SECONDS = 86_400

type Weights = dict[str, float]


class WeightBounds(NamedTuple):
    """A ranker weight's default, toward which it is shrunk, and the range in which it is learned."""

    default: float
    minimum: float
    maximum: float


# The minimums hold whatever the past suggests: a user's history always matters, and low support always costs.
SIMILARITY_WEIGHTS = {
    "knn": WeightBounds(default=0.6, minimum=0.1, maximum=10),
    "ease": WeightBounds(default=0.7, minimum=0.1, maximum=10),
    "sequential": WeightBounds(default=1.0, minimum=0, maximum=10),
    "text": WeightBounds(default=0.8, minimum=0.1, maximum=10),
    "metadata": WeightBounds(default=1.0, minimum=0.4, maximum=10),
}
ITEM_FEATURE_WEIGHTS = {
    "support": WeightBounds(default=0.7, minimum=0.5, maximum=4),
    "popularity": WeightBounds(default=0.5, minimum=-1.5, maximum=2),
    "long_trend": WeightBounds(default=0.2, minimum=-0.5, maximum=2),
    "trend": WeightBounds(default=0.4, minimum=0, maximum=2),
    "short_trend": WeightBounds(default=0.2, minimum=0, maximum=2),
    "freshness": WeightBounds(default=2, minimum=0, maximum=6),
}


@dataclass(frozen=True, slots=True)
class SupportConfig:
    maturity_seconds: int = 14 * DAY_SECONDS  # account age at which a user counts in full
    max_maturity_fraction: float = 0.1  # of the dataset's time span, which shortens the period for a new dataset
    new_user_weight: float = 0.1  # n new accounts on one item count as this times sqrt(n) users
    established_item_count: int = 3  # other items that a user needs to count in full
    min_item_users: int = 3  # mature users that each of those items needs
    min_user_weight: float = 0.15  # of a user with no such item
    unrated_review_weight: float = 0.1
    half_support: float = 2.0  # weighted likes at which an item's features count half
    training_half_support: float = 0.2  # lower, so that the ranker learns what users do and not the effect of the limit


@dataclass(frozen=True, slots=True)
class CollaborativeConfig:
    max_users_per_item: int = 500
    max_items_per_user: int = 300
    max_block_entries: int = 2_000_000  # of one block of a sparse product
    knn_damping: float = 1.0  # added to each item's squared norm
    knn_source_exponent: float = 0.85  # 0.5 gives the cosine; a larger value favours popular neighbours
    knn_half_life: float = 2.0
    ease_max_items: int = 3072
    ease_regularization: float = 100.0
    ease_half_life: float = 0.8
    sequence_window: int = 20  # interactions before and after each one in a user's history
    sequence_forward_weight: float = 3.0  # of a later interaction, relative to an earlier one
    sequence_half_life: float = 0.8
    user_neighbour_count: int = 120
    neighbour_half_life: float = 0.8  # of the neighbours' interactions
    rarity_exponent: float = 0.15  # inverse user frequency: agreeing on a rare item says more


@dataclass(frozen=True, slots=True)
class ContentConfig:
    max_text_characters: int = 600  # read from each review or description
    max_total_ngrams: int = 8_000_000  # read from all reviews
    max_total_terms: int = 1_000_000  # over all item vectors
    min_terms_per_item: int = 32
    max_stored_terms: int = 1000  # per item, for explanations
    burstiness_exponent: float = 0.35
    max_text_products: int = 20_000_000  # multiplications spent on comparing review texts
    max_dense_text_products: int = 150_000_000  # the same if the item pairs are fewer, which makes them cheaper
    max_metadata_products: int = 10_000_000
    lsa_max_terms: int = 20_000
    lsa_components: int = 24
    lsa_weight: float = 0.2  # of the LSA cosine, relative to the term cosine
    metadata_neighbour_count: int = 30
    category_weight: float = 0.4  # relative to the title
    description_weight: float = 0.8
    cold_item_boost: float = 4.0  # of the metadata similarity to an item that has no interactions


@dataclass(frozen=True, slots=True)
class ValidationConfig:
    window_fraction: float = 0.1
    max_windows: int = 3
    max_total_interactions: int = 400_000  # over all windows; a large dataset has enough users in one
    max_users: int = 3000  # over all windows, and at most half as many in one
    min_users: int = 20  # per window
    min_history_length: int = 2
    candidate_count: int = 250  # per user
    candidates_per_feature: int = 25  # of these, the best items by each item feature
    max_evaluated_users: int = 400
    shrinkage: float = 4.0  # L2 penalty toward the default weights, in users' log-likelihoods
    probability_floor: float = 0.015  # keeps items that no weights could rank high from dominating the loss


@dataclass(frozen=True, slots=True)
class ExposureConfig:
    page_size: int = 10
    max_review_overlap: float = 0.175  # mean fraction of the first page that two users share
    max_event_overlap: float = 0.39  # the same where all interactions are events
    neighbourhood_overlap_factor: float = 0.75  # for `user` and `item`, whose overlap a sample underestimates
    min_users: int = 50
    max_users: int = 400
    pool_size: int = 80  # items per sampled user that compete for the first page
    iterations: int = 120
    first_page_refund: float = 1.0  # fraction of the penalty that is waived for the items on the first page


@dataclass(frozen=True, slots=True)
class HybridConfig:
    max_similarity_entries: int = 1_000_000  # per matrix, which sets the neighbours per item within the next two
    min_neighbours: int = 64
    max_neighbours: int = 120
    refresh_neighbours: int = 50
    refresh_change_fraction: float = 0.25  # change in an item's users after which a refresh updates its neighbours
    max_history_length: int = 100
    history_exponent: float = 0.6  # a history's weights are divided by its length to this power
    recency_weight: float = 0.5  # fraction of a history's weight that decays
    recency_half_count: int = 4  # newer interactions after which that fraction is halved
    affinity_weight: float = 3.5
    content_weight: float = 4.8
    min_content_weight: float = 1.5  # where no item has review text
    content_damping: float = 2.0  # added to the history length in the mean content similarity
    content_priority: float = 3.0  # of the content similarity in selecting each item's neighbours for `auto`
    calibration_pool_size: int = 40
    calibration_strength: float = 1.0
    audience_weight: float = 0.2  # of the audience in similar items, relative to text and metadata
    quality_weight: float = 0.7  # not learned: ratings from text are too noisy for the loss to reflect their value
    preference_weight: float = 4.0
    repeat_frequency_weight: float = 6.0
    repeat_recency_weight: float = 10.0
    repeat_conversion_weight: float = 5.0
    repeat_half_life_days: float = 14.0
    support: SupportConfig = SupportConfig()
    collaborative: CollaborativeConfig = CollaborativeConfig()
    content: ContentConfig = ContentConfig()
    validation: ValidationConfig = ValidationConfig()
    exposure: ExposureConfig = ExposureConfig()

    def get_neighbour_count(self, item_count: int) -> int:
        """Return the number of entries that each row of a similarity matrix keeps."""
        return min(max(self.max_similarity_entries // max(item_count, 1), self.min_neighbours), self.max_neighbours)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> HybridConfig:
        sections: dict[str, Any] = {
            "support": SupportConfig(**values["support"]),
            "collaborative": CollaborativeConfig(**values["collaborative"]),
            "content": ContentConfig(**values["content"]),
            "validation": ValidationConfig(**values["validation"]),
            "exposure": ExposureConfig(**values["exposure"]),
        }
        return cls(**(values | sections))


DEFAULT_CONFIG = HybridConfig()
