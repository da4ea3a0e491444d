"""Tables 1 to 3 of Shimada and Endo (2008): cross-validation of their methods and of the default criteria model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inkstar.criteria.base import CriteriaTrainingData, ReviewBatch
from inkstar.criteria.multitask.model import MultiTaskCriteriaModel
from inkstar.criteria.svr import features, predictors
from inkstar.criteria.svr.model import SvrConfig, check_japanese_tagger
from inkstar.criteria.training_examples import select_training_examples
from inkstar.data.corpus import Corpus
from inkstar.data.scale import Scale
from inkstar.evaluation.tables import Cell, Table
from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.parallel.chunks import ChunkMap, serial_map
from inkstar.pipeline.inference import predict_sentiment
from inkstar.sentiment.base import SentimentModel, SentimentTrainingData
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel

FOLD_COUNT = 5
MAX_REVIEWS = 8_000
MAX_TOKENS = 800_000
MAX_CRITERIA = 10
SVR_CONFIG = SvrConfig()


class Variant(NamedTuple):
    """One of the paper's methods, with its feature selection parameters."""

    predict: Callable[[predictors.PredictionTask], Floats]
    max_pair_distance: int = 0  # 0 gives a plain bag of words
    max_variance: float = SVR_CONFIG.max_variance


METHOD_VARIANTS = {
    "Midpoint": Variant(predictors.predict_midpoint),
    "Average": Variant(predictors.predict_average),
    "SVR": Variant(predictors.predict_svr),
    "SVM": Variant(predictors.predict_one_vs_one_svm),
    "ME": Variant(predictors.predict_maximum_entropy),
    "SIM": Variant(predictors.predict_by_similarity),
}
VARIANCE_VARIANTS = {
    f"var {variance}": Variant(predictors.predict_svr, SVR_CONFIG.max_pair_distance, variance)
    for variance in (0.25, 0.5, 0.75)
}
DISTANCE_VARIANTS = {f"length {distance}": Variant(predictors.predict_svr, distance) for distance in (1, 2, 4, 6)}
VARIANTS = list(dict.fromkeys([*METHOD_VARIANTS.values(), *VARIANCE_VARIANTS.values(), *DISTANCE_VARIANTS.values()]))
DEFAULT_MODEL_LABEL = "Inkstar"
SUMMARY_LABELS = ("MSE (average)", "MSE (SD over folds)", "Accuracy (%)", "PNN accuracy (%)")


class RatingMetrics(NamedTuple):
    """The fields after the first are averaged over criteria, and are in the order of SUMMARY_LABELS."""

    mse_by_criterion: list[float]
    mse: float
    mse_fold_deviation: float
    accuracy_percent: float
    polarity_accuracy_percent: float  # of positive, neutral and negative


class _Experiment(NamedTuple):
    training_data: CriteriaTrainingData
    sentiment_model: SentimentModel
    tagged_reviews: list[features.TaggedReview]
    criterion_names: list[str]
    stars: Floats  # shape (reviews, criteria); NaN where the review does not rate the criterion
    folds: Ints  # shape (reviews,)


def run_criteria_experiments(corpus: Corpus, criteria_scale: Scale, chunk_map: ChunkMap) -> list[Table]:
    """Return the three tables, or an empty list if no criterion has enough ratings to train on."""
    experiment = _prepare_experiment(corpus, criteria_scale, chunk_map)
    if experiment is None:
        return []
    predicted_stars = np.empty((len(VARIANTS) + 1, *experiment.stars.shape))
    for fold, fold_stars in enumerate(chunk_map(_predict_fold, experiment, range(FOLD_COUNT))):
        predicted_stars[:, experiment.folds == fold] = fold_stars
    *variant_metrics, default_metrics = (
        compute_rating_metrics(stars, experiment.stars, experiment.folds, criteria_scale) for stars in predicted_stars
    )

    def build_table(
        name: str, title: str, variants: Mapping[str, Variant], note: str, criterion_names: Sequence[str] = ()
    ) -> Table:
        column_metrics = [*(variant_metrics[VARIANTS.index(variant)] for variant in variants.values()), default_metrics]
        columns = [[*metrics.mse_by_criterion[: len(criterion_names)], *metrics[1:]] for metrics in column_metrics]
        labels = [*(f"MSE: {criterion}" for criterion in criterion_names), *SUMMARY_LABELS]
        rows: list[list[Cell]] = [list(row) for row in zip(labels, *columns, strict=True)]
        return Table(
            name=f"several_stars_{name}",
            title=title,
            columns=["Measure", *variants, DEFAULT_MODEL_LABEL],
            rows=rows,
            note=f"{note} {FOLD_COUNT} folds over {len(experiment.stars):,} reviews, stars {criteria_scale}.",
        )

    return [
        build_table(
            name="methods",
            title="Table 1: comparison with baselines",
            variants=METHOD_VARIANTS,
            note="Bags of words only.",
            criterion_names=experiment.criterion_names,
        ),
        build_table(
            name="variance",
            title="Table 2: the effect of the variance threshold",
            variants=VARIANCE_VARIANTS,
            note=f"SVR with word pairs up to {SVR_CONFIG.max_pair_distance} apart.",
        ),
        build_table(
            name="patterns",
            title="Table 3: the effect of the word pairs' length",
            variants=DISTANCE_VARIANTS,
            note=f"SVR with word pairs whose variance is at most {SVR_CONFIG.max_variance}.",
        ),
    ]


def compute_rating_metrics(predicted_stars: Floats, true_stars: Floats, folds: Ints, scale: Scale) -> RatingMetrics:
    """Compute Equation 3 (MSE) and the two accuracies, after rounding the predictions half up.

    Args:
        predicted_stars: Shape (reviews, criteria).
        true_stars: The same shape, with NaN where a review does not rate a criterion.
        folds: Fold index of each review, shape (reviews,).
    """

    def average_by_criterion(values: Floats | Bools, rows: Bools | slice = slice(None)) -> Floats:
        is_rated = ~np.isnan(true_stars[rows])
        counts = is_rated.sum(axis=0)
        sums = np.where(is_rated, values[rows], 0).sum(axis=0)
        means: Floats = sums[counts > 0] / counts[counts > 0]
        return means

    predicted_classes = predictors.round_half_up(predicted_stars.clip(scale.low, scale.high))
    true_classes = predictors.round_half_up(true_stars)
    neutral_stars = predictors.compute_neutral_stars(scale)
    has_same_polarity = np.sign(predicted_classes - neutral_stars) == np.sign(true_classes - neutral_stars)
    squared_errors = (predicted_classes - true_stars) ** 2
    mse_by_criterion = average_by_criterion(squared_errors)
    mse_by_fold = [average_by_criterion(squared_errors, folds == fold).mean() for fold in np.unique(folds)]
    return RatingMetrics(
        mse_by_criterion=mse_by_criterion.tolist(),
        mse=float(mse_by_criterion.mean()),
        mse_fold_deviation=float(np.std(mse_by_fold)),
        accuracy_percent=float(100 * average_by_criterion(predicted_classes == true_classes).mean()),
        polarity_accuracy_percent=float(100 * average_by_criterion(has_same_polarity).mean()),
    )


def _prepare_experiment(corpus: Corpus, scale: Scale, chunk_map: ChunkMap) -> _Experiment | None:
    """Sample the reviews that rate criteria. Overall ratings are ignored, because they would leak the test ratings."""
    rng = np.random.default_rng(0)
    rated_rows = np.flatnonzero([bool(ratings) for ratings in corpus.criteria])
    if not len(rated_rows):
        return None
    corpus = corpus.take(np.sort(rng.permutation(rated_rows)[:MAX_REVIEWS]))
    unlabelled_data = SentimentTrainingData(
        documents=corpus.documents,
        explicit_ratings=np.full_like(corpus.explicit_ratings, np.nan),
        corrections=np.zeros_like(corpus.corrections),
    )
    sentiment_model = SelfTrainedSentimentModel.train(unlabelled_data, chunk_map)
    predictions = predict_sentiment(sentiment_model, corpus.documents, chunk_map)
    training_data = CriteriaTrainingData(
        corpus=corpus, sentiment_predictions=predictions, declared_keywords={}, scale=scale
    )
    examples = select_training_examples(training_data, MAX_TOKENS)
    if not examples.criteria.names:
        return None
    targets = examples.targets[:, :MAX_CRITERIA]
    has_target = ~np.isnan(targets).all(axis=1)
    rows = examples.rows[has_target]
    training_data = replace(training_data, corpus=corpus.take(rows), sentiment_predictions=predictions.take(rows))
    check_japanese_tagger(training_data.corpus.documents)
    return _Experiment(
        training_data=training_data,
        sentiment_model=sentiment_model,
        tagged_reviews=features.tag_reviews_in_chunks(training_data.corpus.documents, chunk_map),
        criterion_names=examples.criteria.names[:MAX_CRITERIA],
        stars=scale.denormalize_rating(targets[has_target].astype(float)).round(4),
        folds=rng.permutation(len(rows)) % FOLD_COUNT,
    )


def _predict_fold(experiment: _Experiment, fold: int) -> Floats:
    """Return stars, shape (VARIANTS + 1, reviews in `fold`, criteria). The last entry is the default model's."""
    test_mask = experiment.folds == fold
    stars_by_variant: dict[Variant, Floats] = {}
    for max_pair_distance in sorted({variant.max_pair_distance for variant in VARIANTS}):
        stars_by_variant |= _predict_variants(experiment, test_mask, max_pair_distance)
    variant_stars = [stars_by_variant[variant] for variant in VARIANTS]
    return np.stack([*variant_stars, _predict_default_model(experiment, test_mask)])


def _predict_variants(experiment: _Experiment, test_mask: Bools, max_pair_distance: int) -> dict[Variant, Floats]:
    """Run the variants that have this `max_pair_distance`. Features are selected from the training folds only."""
    scale = experiment.training_data.scale
    neutral_stars = predictors.compute_neutral_stars(scale)
    training_rows = np.flatnonzero(~test_mask)
    training_reviews = (experiment.tagged_reviews[row] for row in training_rows)
    vocabulary = features.Vocabulary.from_reviews(training_reviews, max_pair_distance, SVR_CONFIG.max_features)
    counts = vocabulary.count_features(experiment.tagged_reviews)
    test_counts = counts[np.flatnonzero(test_mask)]
    stars_by_variant: dict[Variant, Floats] = {
        variant: np.empty(experiment.stars[test_mask].shape)
        for variant in VARIANTS
        if variant.max_pair_distance == max_pair_distance
    }
    for criterion, stars in enumerate(experiment.stars.T):
        rows = training_rows[~np.isnan(stars[training_rows])]
        training_counts = counts[rows]
        for variant, predicted_stars in stars_by_variant.items():
            columns = features.select_features(
                training_counts, stars[rows], vocabulary, neutral_stars, variant.max_variance
            )
            task = predictors.PredictionTask(
                training_counts=training_counts[:, columns],
                training_stars=stars[rows],
                test_counts=test_counts[:, columns],
                scale=scale,
            )
            predict = variant.predict if len(rows) else predictors.predict_midpoint
            predicted_stars[:, criterion] = predict(task)
    return stars_by_variant


def _predict_default_model(experiment: _Experiment, test_mask: Bools) -> Floats:
    """As in the service, training sees the text of the test reviews, but not their ratings."""
    data = experiment.training_data
    visible_ratings = [None if test_mask[row] else ratings for row, ratings in enumerate(data.corpus.criteria)]
    masked_data = replace(data, corpus=replace(data.corpus, criteria=visible_ratings))
    model = MultiTaskCriteriaModel.train(masked_data, experiment.sentiment_model, serial_map)
    test_rows = np.flatnonzero(test_mask)
    test_batch = ReviewBatch(
        documents=data.corpus.documents.take(test_rows),
        sentiment_predictions=data.sentiment_predictions.take(test_rows),
        categories=[()] * len(test_rows),
    )
    # A criterion with too few training ratings has no prediction, and gets the middle of the scale.
    ratings = [
        [result[name].rating if name in result else 0 for name in experiment.criterion_names]
        for result in model.predict_ratings(test_batch, experiment.sentiment_model)
    ]
    return data.scale.denormalize_rating(
        np.array(ratings, float).reshape(len(test_rows), len(experiment.criterion_names))
    )
