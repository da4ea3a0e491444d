"""The collaborative filtering experiments of Zhang et al. (2013), section 6.3: Figs. 6, 7 and 9."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from inkstar.data.corpus import Corpus
from inkstar.errors import InvalidInputError
from inkstar.evaluation.holdout import Holdout
from inkstar.evaluation.metrics import RankingMetrics, estimate_ratio
from inkstar.evaluation.tables import Cell, Table
from inkstar.numeric.arrays import Bools, Ints
from inkstar.parallel.chunks import ChunkMap
from inkstar.recommend.base import Method, RatingSource
from inkstar.recommend.knn_baseline import KnnBaselineRecommender
from inkstar.sentiment.selc.model import SelcModel

NEIGHBOUR_COUNTS = (5, 10, 20, 30, 40, 50)
LIST_LENGTH_BY_FIGURE = {6: 3, 7: 10}
FIGURE_9_LIST_LENGTH = 10
METHODS: dict[str, Method] = {"User-SELC": "user", "Item-SELC": "item"}
RATING_SOURCES: dict[str, RatingSource] = {"Real": "real", "Virtual": "virtual", "Real and virtual": "both"}


@dataclass(frozen=True, slots=True)
class ColdStartConfig:
    test_item_fraction: float = 0.2
    min_test_users: int = 5
    max_test_users: int = 500


DEFAULT_CONFIG = ColdStartConfig()


def split_cold_start(corpus: Corpus, config: ColdStartConfig = DEFAULT_CONFIG) -> Bools:
    """Return the test mask, shape (reviews,): the reviews of randomly chosen items by the least active users.

    A test user must have both a training review and a test review.
    """
    items = np.unique(corpus.items)
    test_items = np.random.default_rng(0).permutation(items)[: round(len(items) * config.test_item_fraction)]
    is_test_item = np.isin(corpus.items, test_items)
    users = np.intersect1d(corpus.users[is_test_item], corpus.users[~is_test_item])
    if len(users) < config.min_test_users:
        raise InvalidInputError(
            f"only {len(users)} users reviewed both a test item and another item, "
            f"and {config.min_test_users} are needed"
        )
    review_counts = np.bincount(corpus.users)[users]
    test_users = users[np.argsort(review_counts, kind="stable")[: config.max_test_users]]
    return is_test_item & np.isin(corpus.users, test_users)


def run_filtering_experiments(
    corpus: Corpus,
    *,
    source: RatingSource,
    custom_lexicon: Mapping[str, float] | None,
    chunk_map: ChunkMap,
    config: ColdStartConfig = DEFAULT_CONFIG,
) -> list[Table]:
    """Return Figs. 6 and 7, whose rating matrix follows `source`, and Fig. 9 if the test set has explicit ratings."""
    test_mask = split_cold_start(corpus, config)
    holdout = Holdout.from_corpus(corpus, test_mask, SelcModel, source, custom_lexicon, chunk_map)
    users = np.unique(holdout.ground_truth.entries.users)
    note = (
        f"{config.test_item_fraction:.0%} of the items were held out for {len(users)} users with few reviews. "
        f"{holdout.ground_truth.description}"
    )
    tables = _compare_neighbour_counts(holdout, users, f"{note} The matrix follows RATINGS={source}.", chunk_map)
    if holdout.ground_truth.uses_explicit_ratings:
        tables.append(_compare_rating_sources(holdout, users, note, chunk_map))
    return tables


def _estimate_precision(holdout: Holdout, users: Ints, recommendations: list[Ints], count: int) -> Cell:
    """Equation 12, averaged over all test users."""
    metrics = RankingMetrics.from_lists(holdout.ground_truth, users, recommendations, count)
    return estimate_ratio(metrics.precision, np.ones(len(users)))


def _compare_neighbour_counts(holdout: Holdout, users: Ints, note: str, chunk_map: ChunkMap) -> list[Table]:
    max_length = max(LIST_LENGTH_BY_FIGURE.values())
    popular_items = holdout.recommend_popular_items(users, max_length)
    rows_by_length: dict[int, list[list[Cell]]] = {length: [] for length in LIST_LENGTH_BY_FIGURE.values()}
    for neighbour_count in NEIGHBOUR_COUNTS:
        model = KnnBaselineRecommender.train(
            holdout.training_data, chunk_map, user_neighbours=neighbour_count, item_neighbours=neighbour_count
        )
        lists_by_method = [holdout.recommend_items(model, method, users, max_length) for method in METHODS.values()]
        lists_by_method.append(popular_items)
        for length, rows in rows_by_length.items():
            precisions = [_estimate_precision(holdout, users, lists, length) for lists in lists_by_method]
            rows.append([neighbour_count, *precisions])
    return [
        Table(
            name=f"filtering_figure_{figure}",
            title=f"Precision at {length} (Fig. {figure})",
            columns=["Neighbours", *METHODS, "Popularity"],
            rows=rows_by_length[length],
            note=note,
            plot="line",
        )
        for figure, length in LIST_LENGTH_BY_FIGURE.items()
    ]


def _compare_rating_sources(holdout: Holdout, users: Ints, note: str, chunk_map: ChunkMap) -> Table:
    rows: list[list[Cell]] = []
    for label, rating_source in RATING_SOURCES.items():
        model = KnnBaselineRecommender.train(replace(holdout.training_data, rating_source=rating_source), chunk_map)
        row: list[Cell] = [label]
        for method in METHODS.values():
            recommendations = holdout.recommend_items(model, method, users, FIGURE_9_LIST_LENGTH)
            row.append(_estimate_precision(holdout, users, recommendations, FIGURE_9_LIST_LENGTH))
        rows.append(row)
    return Table(
        name="filtering_figure_9",
        title=f"Precision at {FIGURE_9_LIST_LENGTH} with real and virtual ratings (Fig. 9)",
        columns=["Ratings", *METHODS],
        rows=rows,
        note=note,
        plot="bar",
    )
