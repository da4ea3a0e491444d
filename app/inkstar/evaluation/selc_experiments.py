"""The sentiment experiments of Zhang et al. (2013), sections 6.2 and 6.3.2.

Explicit ratings and operator corrections are the ground truth. Only the supervised baseline trains on them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from inkstar.data.corpus import Corpus, Documents
from inkstar.data.scale import Scale
from inkstar.evaluation.tables import Cell, Table
from inkstar.numeric.arrays import Bools, Floats, Sparse
from inkstar.numeric.tfidf import compute_idf, compute_tfidf, count_document_frequencies
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.base import CORRECTED_SCORE, SentimentPredictions, SentimentTrainingData, SkipReason
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel
from inkstar.sentiment.sampling import sample_training_data
from inkstar.sentiment.selc.bootstrap import SelcConfig
from inkstar.sentiment.selc.model import PAPER_CONFIG, SelcModel
from inkstar.sentiment.selc.seeds import SeedLexicon
from inkstar.sentiment.selc.svm import fit_svm
from inkstar.text.batching import split_batches

MAX_SAMPLE_CHARACTERS = 3_000_000
MIN_REVIEWS_PER_CLASS = 10
SVM_FOLD_COUNT = 10
ALPHAS = (0.1, 0.3, 0.5, 0.7)
MAX_RATING_ROWS = 11  # with more distinct ratings, Fig. 8 bins them
F1_COLUMNS = ("F1 positive", "F1 negative", "F1 total")


@dataclass(frozen=True, slots=True)
class _Experiment:
    unlabelled_data: SentimentTrainingData
    labels: Floats  # shape (reviews,); 1 or -1, or 0 for a review that is not scored
    chunk_map: ChunkMap

    def run_selc(self, config: SelcConfig) -> SentimentPredictions:
        return SelcModel.train(self.unlabelled_data, self.chunk_map, config).predict(self.unlabelled_data.documents)

    def compute_metrics(self, predicted_positive: Bools) -> Floats:
        """Return percentages, shape (3, 3): (positive, negative, weighted average) by (precision, recall, F1)."""
        from sklearn.metrics import precision_recall_fscore_support

        is_labelled = self.labels != 0
        *scores, support = precision_recall_fscore_support(
            self.labels[is_labelled] > 0,
            predicted_positive[is_labelled],
            labels=[True, False],
            average=None,
            zero_division=0,
        )
        class_scores = np.column_stack(scores)
        weighted_average = np.average(class_scores, axis=0, weights=support)
        percentages: Floats = np.round(100 * np.vstack([class_scores, weighted_average]), 2)
        return percentages

    def compute_f1_cells(self, predictions: SentimentPredictions) -> list[Cell]:
        return list(self.compute_metrics(_is_positive(predictions))[:, 2].tolist())


def run_selc_experiments(
    corpus: Corpus, rating_scale: Scale, custom_lexicon: Mapping[str, float] | None, chunk_map: ChunkMap
) -> list[Table]:
    """Return Table I and Figs. 4, 5 and 8, omitting those for which `corpus` has too little data."""
    labelled_data = SentimentTrainingData(
        documents=corpus.documents, explicit_ratings=corpus.explicit_ratings, corrections=corpus.corrections
    )
    sample = sample_training_data(labelled_data, MAX_SAMPLE_CHARACTERS, prefer_rated=True)
    corrected_scores: Floats = CORRECTED_SCORE[sample.corrections]
    true_scores: Floats = np.where(sample.corrections, corrected_scores, sample.explicit_ratings)
    labels: Floats = np.sign(true_scores)
    labels[np.isnan(labels)] = 0
    if np.count_nonzero(labels) < 2 * MIN_REVIEWS_PER_CLASS:
        return []
    unlabelled_data = SentimentTrainingData(
        documents=sample.documents,
        explicit_ratings=np.full(len(labels), np.nan),
        corrections=np.zeros(len(labels), np.int8),
        custom_lexicon=custom_lexicon,
    )
    default_predictions = SelfTrainedSentimentModel.train(unlabelled_data, chunk_map).predict(sample.documents)
    labels *= default_predictions.reason == SkipReason.NONE
    experiment = _Experiment(unlabelled_data=unlabelled_data, labels=labels, chunk_map=chunk_map)
    selc_predictions = experiment.run_selc(PAPER_CONFIG)
    tables = []
    if min((labels > 0).sum(), (labels < 0).sum()) >= MIN_REVIEWS_PER_CLASS:
        tables += _build_classification_tables(experiment, selc_predictions, default_predictions)
    return tables + _build_rating_tables(sample.explicit_ratings, rating_scale, selc_predictions, default_predictions)


def _is_positive(predictions: SentimentPredictions) -> Bools:
    return ~(predictions.score < 0)  # neutral counts as positive (footnote 5)


def _count_seed_terms(seeds: SeedLexicon, documents: Documents) -> Sparse:
    """Return the supervised baseline's term counts, shape (reviews, dictionary words + seed emoticons)."""
    word_count = len(seeds.dictionary.phrases)
    column_count = word_count + len(seeds.lexicon.phrases)
    batch_counts = []
    for rows in split_batches(documents):
        _, elements = seeds.parse_documents(documents.take(rows))
        occurrences, _ = seeds.compute_contributions(elements, PAPER_CONFIG)
        columns = occurrences.key + word_count * occurrences.is_emoticon
        shape = (rows.stop - rows.start, column_count)
        batch_counts.append(csr_array((occurrences.sign, (occurrences.review, columns)), shape=shape))
    return csr_array(vstack(batch_counts, format="csr"))


def _cross_validate_svm(term_counts: Sparse, labels: Floats) -> Bools:
    """Return whether each labelled review's out-of-fold prediction is positive, shape (reviews,)."""
    from sklearn.model_selection import StratifiedKFold

    rows = np.flatnonzero(labels)
    predicted_positive = np.zeros(len(labels), bool)
    splitter = StratifiedKFold(SVM_FOLD_COUNT, shuffle=True, random_state=0)
    for training_indices, test_indices in splitter.split(rows, labels[rows]):
        training_rows = rows[training_indices]
        test_rows = rows[test_indices]
        idf = compute_idf(count_document_frequencies(term_counts[training_rows]), len(training_rows))
        features = compute_tfidf(term_counts, idf)
        weights, intercept = fit_svm(features[training_rows], labels[training_rows].astype(np.int8))
        predicted_positive[test_rows] = features[test_rows] @ weights + intercept >= 0
    return predicted_positive


def _build_classification_tables(
    experiment: _Experiment, selc_predictions: SentimentPredictions, default_predictions: SentimentPredictions
) -> list[Table]:
    """Return Table I, Fig. 4 if the reviews contain emoticons, and Fig. 5."""
    seeds = SeedLexicon.from_custom_lexicon(experiment.unlabelled_data.custom_lexicon)
    term_counts = _count_seed_terms(seeds, experiment.unlabelled_data.documents)
    predicted_positive_by_method = {
        "SELC": _is_positive(selc_predictions),
        "SVM": _cross_validate_svm(term_counts, experiment.labels),
        "Default": _is_positive(default_predictions),
    }
    tables = [_compare_methods(experiment, predicted_positive_by_method)]

    variants = {
        "SELC": selc_predictions,
        "V1, without the β stop": experiment.run_selc(replace(PAPER_CONFIG, beta=None)),
    }
    has_emoticons = (term_counts.indices >= len(seeds.dictionary.phrases)).any()
    if has_emoticons:
        variants["V2, without emoticons"] = experiment.run_selc(replace(PAPER_CONFIG, use_emoticons=False))
        tables.append(_compare_alphas(experiment, selc_predictions))
    variant_table = Table(
        name="selc_figure_5",
        title="Variants of SELC (Fig. 5)",
        columns=["Variant", *F1_COLUMNS],
        rows=[[name, *experiment.compute_f1_cells(predictions)] for name, predictions in variants.items()],
        plot="bar",
    )
    return [*tables, variant_table]


def _compare_methods(experiment: _Experiment, predicted_positive_by_method: Mapping[str, Bools]) -> Table:
    rows: list[list[Cell]] = []
    for method, predicted_positive in predicted_positive_by_method.items():
        metrics = experiment.compute_metrics(predicted_positive)
        for class_name, values in zip(("positive", "negative", "total"), metrics.tolist(), strict=True):
            rows.append([f"{method}, {class_name}", *values])
    return Table(
        name="selc_table_1",
        title="Sentiment classification (Table I)",
        columns=["Method", "Precision", "Recall", "F1"],
        rows=rows,
        note=(
            f"{(experiment.labels > 0).sum()} positive and {(experiment.labels < 0).sum()} negative reviews. SVM is "
            f"supervised, on the dictionary's words, with {SVM_FOLD_COUNT}-fold cross-validation; the others see no "
            "stars. Totals weight each class by its size."
        ),
    )


def _compare_alphas(experiment: _Experiment, selc_predictions: SentimentPredictions) -> Table:
    rows: list[list[Cell]] = []
    for alpha in ALPHAS:
        config = replace(PAPER_CONFIG, alpha=alpha)
        predictions = selc_predictions if config == PAPER_CONFIG else experiment.run_selc(config)
        rows.append([alpha, *experiment.compute_f1_cells(predictions)])
    return Table(
        name="selc_figure_4",
        title="The weight of words against emoticons (Fig. 4)",
        columns=["α", *F1_COLUMNS],
        rows=rows,
        plot="line",
    )


def _build_rating_tables(
    explicit_ratings: Floats,
    scale: Scale,
    selc_predictions: SentimentPredictions,
    default_predictions: SentimentPredictions,
) -> list[Table]:
    """Return Fig. 8, or nothing if there are fewer than two distinct explicit ratings."""
    is_comparable = ~np.isnan(explicit_ratings + selc_predictions.rating + default_predictions.rating)
    explicit_ratings = explicit_ratings[is_comparable]
    stars = np.round(scale.denormalize_rating(explicit_ratings), 2)
    if len(np.unique(stars)) > MAX_RATING_ROWS:
        stars = np.round(scale.denormalize_rating(np.round(explicit_ratings * 4) / 4), 2)
    rows: list[list[Cell]] = []
    for star_value in np.unique(stars).tolist():
        row: list[Cell] = [star_value]
        for predictions in (selc_predictions, default_predictions):
            virtual_stars = scale.denormalize_rating(predictions.rating[is_comparable][stars == star_value])
            row += [float(virtual_stars.mean()), float(virtual_stars.var())]
        rows.append(row)
    if len(rows) < 2:
        return []
    table = Table(
        name="selc_figure_8",
        title="Virtual stars for each real star (Fig. 8)",
        columns=["Real stars", "SELC mean", "SELC variance", "Default mean", "Default variance"],
        rows=rows,
        note=f"{is_comparable.sum()} reviews. Neither model saw any stars.",
        plot="line",
    )
    return [table]
