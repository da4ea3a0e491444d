"""Selects the criteria that have enough ratings to train on, their item categories, and their training reviews."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from inkstar.criteria.base import CriteriaTrainingData
from inkstar.data.corpus import Corpus, Documents
from inkstar.numeric.arrays import Arrays, Bools, Floats, Ints, pack_json, unpack_json
from inkstar.sentiment.base import has_review_text

MIN_RATINGS_PER_CRITERION = 5
MAX_CRITERIA = 128
TYPICAL_CRITERIA_PER_REVIEW = 8  # a review that rates more uses proportionally more of the token budget
REVIEW_OVERHEAD_TOKENS = 15


@dataclass(frozen=True)
class RatedCriteria:
    """The criteria that have a trained regressor, most rated first."""

    names: list[str]
    review_counts: list[int]
    categories: list[list[str]]  # item categories to which each applies; empty means all

    @cached_property
    def _columns_by_category(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, categories in enumerate(self.categories):
            for category in categories:
                columns.setdefault(category, []).append(column)
        return columns

    def get_applicability_mask(self, item_categories: Sequence[Sequence[str]]) -> Bools:
        """Return which criteria apply to each item, shape (items, criteria). All apply to an uncategorized item."""
        if not self._columns_by_category:
            return np.ones((len(item_categories), len(self.names)), bool)
        # The mask is computed once per distinct combination of categories. Row 0 is the empty combination.
        row_by_combination: dict[tuple[str, ...], int] = {(): 0}
        rows = [row_by_combination.setdefault(tuple(names), len(row_by_combination)) for names in item_categories]
        mask = np.tile([not categories for categories in self.categories], (len(row_by_combination), 1))
        mask[0] = True
        for combination, row in row_by_combination.items():
            for category in combination:
                mask[row, self._columns_by_category.get(category, [])] = True
        return mask[rows]

    def to_arrays(self) -> Arrays:
        return {"criteria": pack_json([self.names, self.review_counts, self.categories])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        names, review_counts, categories = unpack_json(arrays["criteria"])
        return cls(names=names, review_counts=review_counts, categories=categories)


class TrainingExamples(NamedTuple):
    criteria: RatedCriteria
    rows: Ints  # ascending indices into the corpus
    targets: Floats  # normalized ratings, shape (rows, criteria); NaN where the review does not rate the criterion


def estimate_token_counts(documents: Documents) -> Floats:
    """Estimate each review's training cost: 1 per Chinese character or English word, plus REVIEW_OVERHEAD_TOKENS."""
    texts = list(map("".join, zip(documents.text, documents.pros, documents.cons, strict=True)))
    character_counts = np.fromiter(map(len, texts), np.int64, len(texts))
    byte_counts = np.fromiter((len(text.encode(errors="replace")) for text in texts), np.int64, len(texts))
    # A 1-byte character counts 0.2, and a 3-byte character 1.
    token_counts: Floats = 0.2 * character_counts + 0.4 * (byte_counts - character_counts) + REVIEW_OVERHEAD_TOKENS
    return token_counts


def select_training_examples(training_data: CriteriaTrainingData, max_tokens: int) -> TrainingExamples:
    """Select the most rated criteria, and a sample of about `max_tokens` tokens that covers each of them."""
    corpus = training_data.corpus
    has_ratings = np.fromiter(map(bool, corpus.criteria), bool, len(corpus))
    rows = np.flatnonzero(has_ratings & has_review_text(training_data.sentiment_predictions.reason))
    review_ratings = [corpus.criteria[row] or {} for row in rows.tolist()]
    counts = Counter(chain.from_iterable(review_ratings))
    frequent_names = [name for name, count in counts.items() if count >= MIN_RATINGS_PER_CRITERION]
    names = sorted(frequent_names, key=lambda name: (-counts[name], name))[:MAX_CRITERIA]
    if not names:
        no_criteria = RatedCriteria(names=[], review_counts=[], categories=[])
        return TrainingExamples(criteria=no_criteria, rows=rows[:0], targets=np.zeros((0, 0), np.float32))

    # One entry per rating: the index of its review in `rows`, and its criterion's column or -1.
    column_by_name = {name: column for column, name in enumerate(names)}
    rating_reviews = np.arange(len(rows)).repeat(np.fromiter(map(len, review_ratings), np.int64, len(rows)))
    rating_names = chain.from_iterable(review_ratings)
    rating_columns = np.fromiter((column_by_name.get(name, -1) for name in rating_names), np.int64, len(rating_reviews))
    reviews_by_criterion: list[Ints] = [rating_reviews[rating_columns == column] for column in range(len(names))]

    criterion_counts = np.bincount(rating_reviews[rating_columns >= 0], minlength=len(rows))
    cost_factors = np.maximum(criterion_counts / TYPICAL_CRITERIA_PER_REVIEW, 1)
    costs = estimate_token_counts(corpus.documents.take(rows)) * cost_factors
    sample = _sample_round_robin(reviews_by_criterion, costs, max_tokens)
    targets = [[review_ratings[review].get(name, np.nan) for name in names] for review in sample.tolist()]
    criteria = RatedCriteria(
        names=names,
        review_counts=[len(reviews) for reviews in reviews_by_criterion],
        categories=[_list_categories(corpus, rows[reviews]) for reviews in reviews_by_criterion],
    )
    return TrainingExamples(criteria=criteria, rows=rows[sample], targets=np.array(targets, np.float32))


def _sample_round_robin(reviews_by_criterion: list[Ints], costs: Floats, max_tokens: int) -> Ints:
    """Draw one review per criterion in each round, so that a rare criterion keeps its reviews within the budget."""
    random_ranks = np.random.default_rng(0).permutation(len(costs))
    first_rounds = np.full(len(costs), np.inf)
    for reviews in reviews_by_criterion:
        shuffled = reviews[np.argsort(random_ranks[reviews])]
        first_rounds[shuffled] = np.minimum(first_rounds[shuffled], np.arange(len(reviews)))
    order = np.argsort(first_rounds, kind="stable")[: np.isfinite(first_rounds).sum()]
    is_within_budget = np.cumsum(costs[order]) <= max_tokens
    sample: Ints = np.sort(order[is_within_budget | (first_rounds[order] < MIN_RATINGS_PER_CRITERION)])
    return sample


def _list_categories(corpus: Corpus, rows: Ints) -> list[str]:
    items = np.unique(corpus.items[rows]).tolist()
    return sorted({category for item in items for category in corpus.categories[item]})
