"""The sentiment models as a scikit-learn classifier, for use without a database."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from inkstar.data.corpus import Documents
from inkstar.data.scale import Scale
from inkstar.files.lexicon import read_custom_lexicon
from inkstar.numeric.arrays import Floats
from inkstar.parallel.chunks import serial_map
from inkstar.pipeline.presets import PRESETS
from inkstar.sentiment.base import LearnedWord, Polarity, SentimentModel, SentimentPredictions, SentimentTrainingData

type Texts = Iterable[str | None]
type Label = float | str | None

POLARITY_NAMES = np.array([polarity.name.lower() for polarity in Polarity], object)
LABEL_RATINGS = {"positive": 1.0, "neutral": 0.0, "negative": -1.0}


class Evidence(NamedTuple):
    text: str
    start: int
    end: int
    weight: float


def _is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA, which cannot be compared."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, Real) and math.isnan(value))


def _build_documents(texts: Texts) -> Documents:
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise ValueError("X must be a list or a column of texts, such as ['很好用'] or frame['text']")
    column = []
    for text in texts:
        if not isinstance(text, str) and not _is_missing(text):
            raise ValueError(f"X contains {text!r}, which is not a string")
        column.append(text if isinstance(text, str) else "")
    return Documents.from_texts(column)


def _normalize_label(label: Label, scale: Scale) -> float:
    if _is_missing(label):
        return np.nan
    if isinstance(label, str) and label in LABEL_RATINGS:
        return LABEL_RATINGS[label]
    if label is not None and not isinstance(label, str) and label in scale:
        return scale.normalize_rating(float(label))
    raise ValueError(
        f"y contains {label!r}; expected 'positive', 'neutral', 'negative', a rating on rating_scale='{scale}', "
        "or both of the class labels 0 and 1"
    )


class SentimentAnalyzer(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A review sentiment classifier that needs no labels. Before `fit`, it predicts from the lexicon.

    Args:
        preset: "default" or "paper".
        rating_scale: The scale of the ratings in `y` and from `predict_stars`.
        lexicon: A directory with positive.txt and negative.txt, or a mapping from word to 1 or -1.

    Attributes:
        classes_: The classes on the two sides of `decision_function`: "negative" and "positive", or 0 and 1 after a
            `fit` on those class labels.
    """

    classes_: NDArray[Any] = np.array(["negative", "positive"], object)
    _majority_class: int | None = None  # set only by a fit on the class labels 0 and 1

    def __init__(
        self,
        preset: str = "default",
        rating_scale: str = "1-5",
        lexicon: str | PathLike[str] | Mapping[str, float] | None = None,
    ) -> None:
        self.preset = preset
        self.rating_scale = rating_scale
        self.lexicon = lexicon

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        tags.target_tags.required = False
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Texts, y: Iterable[Label] | None = None) -> Self:  # noqa: N803
        """Train on the texts `X`.

        Args:
            y: Optional, with None for an unlabelled text: ratings; "positive", "neutral" or "negative"; or 0 and 1.
        """
        documents = _build_documents(X)
        labels = [None] * len(documents) if y is None else list(y)
        ratings = self._normalize_labels(labels, len(documents))
        self.model_ = self._train_model(documents, ratings)
        is_binary = self._are_class_labels(labels)
        self.classes_ = np.array([0, 1]) if is_binary else type(self).classes_
        self._majority_class = int(np.nanmean(ratings) > 0) if is_binary else None
        return self

    def predict(self, X: Texts) -> NDArray[Any]:  # noqa: N803
        """Return each text's polarity: "positive", "negative", "neutral" or "unknown".

        After a `fit` on the class labels 0 and 1, return those; a text with no evidence gets the majority class.
        """
        predictions = self._predict_texts(X)
        if self._majority_class is None:
            polarities: NDArray[Any] = POLARITY_NAMES[predictions.polarity]
            return polarities
        return np.where(np.abs(predictions.score) > 0, predictions.score > 0, self._majority_class)

    def fit_predict(self, X: Texts, y: Iterable[Label] | None = None) -> NDArray[Any]:  # noqa: N803
        texts = _build_documents(X).text
        return self.fit(texts, y).predict(texts)

    def decision_function(self, X: Texts) -> Floats:  # noqa: N803
        """Return scores from -1 to 1, with the decision boundary at 0; NaN where the polarity is unknown."""
        return self._predict_texts(X).score

    def predict_stars(self, X: Texts) -> Floats:  # noqa: N803
        """Return virtual ratings on `rating_scale`; NaN where the polarity is unknown."""
        return Scale.parse(self.rating_scale).denormalize_rating(self._predict_texts(X).rating)

    def score(self, X: Texts, y: Iterable[Label]) -> float:  # noqa: N803
        """Return the accuracy of the scores' signs on the texts whose `y` is positive or negative.

        A text with no score, or a score of 0, counts as an error for either class.
        """
        scores = self.decision_function(X)
        expected_signs = np.sign(np.nan_to_num(self._normalize_labels(list(y), len(scores))))
        if not expected_signs.any():
            raise ValueError("y contains no positive or negative label")
        return float((np.sign(scores) == expected_signs)[expected_signs != 0].mean())

    def explain(self, text: str) -> list[Evidence]:
        """Return the phrases behind the prediction for one text."""
        evidence = self._get_model().find_evidence(_build_documents([text]))
        spans = zip(evidence.start.tolist(), evidence.end.tolist(), evidence.weight.tolist(), strict=True)
        return [Evidence(text[start:end], start, end, round(weight, 3)) for start, end, weight in spans]

    def learned_words(self) -> list[LearnedWord]:
        return self._get_model().get_learned_words()

    def set_params(self, **params: Any) -> Self:
        self.__dict__.pop("_lexicon_only_model", None)
        super().set_params(**params)
        return self

    def _predict_texts(self, texts: Texts) -> SentimentPredictions:
        return self._get_model().predict(_build_documents(texts))

    def _get_model(self) -> SentimentModel:
        if hasattr(self, "model_"):
            return self.model_
        if not hasattr(self, "_lexicon_only_model"):
            self._lexicon_only_model = self._train_model(Documents.from_texts([]), np.zeros(0))
        return self._lexicon_only_model

    def _train_model(self, documents: Documents, ratings: Floats) -> SentimentModel:
        if self.preset not in PRESETS:
            raise ValueError(f"preset must be {' or '.join(map(repr, PRESETS))}, not {self.preset!r}")
        lexicon = self.lexicon
        training_data = SentimentTrainingData(
            documents=documents,
            explicit_ratings=ratings,
            corrections=np.zeros(len(documents), np.int8),
            custom_lexicon=read_custom_lexicon(Path(lexicon)) if isinstance(lexicon, str | PathLike) else lexicon,
        )
        return PRESETS[self.preset].sentiment.train(training_data, serial_map)

    def _are_class_labels(self, labels: Iterable[Label]) -> bool:
        """Return whether the labels are exactly 0 and 1. On a scale whose maximum is 1, those are ratings."""
        distinct_labels = {label for label in labels if not _is_missing(label)}
        return distinct_labels == {0, 1} and Scale.parse(self.rating_scale).high != 1

    def _normalize_labels(self, labels: list[Any], text_count: int) -> Floats:
        if len(labels) != text_count:
            raise ValueError(f"X has {text_count} texts, but y has {len(labels)} labels")
        scale = Scale(0, 1) if self._are_class_labels(labels) else Scale.parse(self.rating_scale)
        return np.array([_normalize_label(label, scale) for label in labels])
