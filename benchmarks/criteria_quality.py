"""Quality of criterion ratings, with and without training ratings. Prints the tables of docs/criteria.md.

    python -m benchmarks.criteria_quality DATA

DATA/criteria/*.jsonl.gz contain reviews with `text`, `pros` or `cons`, and their `criteria`. The unsupervised metrics
use zh_restaurants, whose reviews are labelled 1 to 3 for food, service, price and environment where they mention them.
The paper preset requires the `ja` extra for a Japanese dataset.
"""

import argparse
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from inkstar.criteria.base import CriteriaTrainingData, ReviewBatch
from inkstar.criteria.builtin import load_builtin_criteria
from inkstar.data.corpus import TEXT_FIELDS, Corpus, Documents
from inkstar.data.scale import Scale
from inkstar.evaluation.criteria_experiments import compute_rating_metrics
from inkstar.numeric.arrays import Floats
from inkstar.parallel.chunks import serial_map
from inkstar.pipeline.inference import find_mentions, predict_sentiment
from inkstar.pipeline.presets import PRESETS
from inkstar.sentiment.base import SentimentModel, SentimentTrainingData

LABEL_BY_CRITERION = {"口味": "food", "服务": "service", "价格": "price", "环境": "environment"}
FEW_KEYWORDS = {"口味": ["味道", "菜"], "服务": ["态度"], "价格": ["便宜", "贵"], "环境": ["装修"]}


@dataclass(frozen=True)
class Dataset:
    corpus: Corpus  # without ratings
    ratings: list[dict[str, float]]  # per review, stars by criterion
    scale: Scale

    @classmethod
    def from_file(cls, path: Path) -> Self:
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
            rows: list[dict[str, Any]] = list(map(json.loads, lines))
        text, pros, cons = ([row.get(field) or "" for row in rows] for field in TEXT_FIELDS)
        zeros = np.zeros(len(rows), np.int8)
        corpus = Corpus(
            documents=Documents(text=text, pros=pros, cons=cons, is_reply=zeros.astype(bool)),
            users=zeros,
            items=zeros,
            times=zeros,
            explicit_ratings=np.full(len(rows), np.nan, np.float32),
            corrections=zeros,
            criteria=[None] * len(rows),
            titles=[""],
            categories=[()],
        )
        ratings = [row["criteria"] for row in rows]
        all_stars = [stars for review_ratings in ratings for stars in review_ratings.values()]
        return cls(corpus=corpus, ratings=ratings, scale=Scale(min(all_stars), max(all_stars)))

    def get_stars(self, names: Sequence[str]) -> Floats:
        """Return shape (reviews, names), with NaN where a review does not rate a criterion."""
        return np.array([[review_ratings.get(name, np.nan) for name in names] for review_ratings in self.ratings])

    def prepare_training(self, preset: str, training_count: int) -> tuple[CriteriaTrainingData, SentimentModel]:
        """Only the first `training_count` reviews keep their ratings."""
        corpus = self.corpus
        sentiment_data = SentimentTrainingData(corpus.documents, corpus.explicit_ratings, corpus.corrections)
        sentiment_model = PRESETS[preset].sentiment.train(sentiment_data, serial_map)
        training_ratings = [
            {name: self.scale.normalize_rating(stars) for name, stars in review_ratings.items()}
            for review_ratings in self.ratings[:training_count]
        ]
        training_data = CriteriaTrainingData(
            corpus=replace(corpus, criteria=[*training_ratings, *corpus.criteria[training_count:]]),
            sentiment_predictions=predict_sentiment(sentiment_model, corpus.documents),
            declared_keywords={},
            scale=self.scale,
        )
        return training_data, sentiment_model


def predict_average(dataset: Dataset, names: list[str], training_count: int) -> Floats:
    means = np.nanmean(dataset.get_stars(names)[:training_count], axis=0)
    return np.tile(means, (len(dataset.ratings) - training_count, 1))


def predict_tfidf_ridge(dataset: Dataset, names: list[str], training_count: int) -> Floats:
    """The baseline: ridge regression per criterion, on each field's word or character unigrams and bigrams."""
    documents = dataset.corpus.documents
    fields = [field for field in (documents.text, documents.pros, documents.cons) if any(field)]
    analyzer = "word" if np.mean([text.isascii() for text in fields[0]]) > 0.5 else "char"
    vectorizer = TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    features = hstack([vectorizer.fit(field[:training_count]).transform(field) for field in fields], format="csr")
    predictions = []
    for stars in dataset.get_stars(names)[:training_count].T:
        rows = np.flatnonzero(~np.isnan(stars))
        predictions.append(Ridge().fit(features[rows], stars[rows]).predict(features[training_count:]))
    return np.column_stack(predictions)


def predict_with_preset(preset: str, dataset: Dataset, names: list[str], training_count: int) -> Floats:
    training_data, sentiment_model = dataset.prepare_training(preset, training_count)
    model = PRESETS[preset].criteria.train(training_data, sentiment_model, serial_map)
    batch = ReviewBatch(dataset.corpus.documents, training_data.sentiment_predictions, [()] * len(dataset.ratings))
    results = model.predict_ratings(batch.take(slice(training_count, None)), sentiment_model)
    return dataset.scale.denormalize_rating(np.array([[result[name].rating for name in names] for result in results]))


def measure_supervised(dataset: Dataset) -> list[float]:
    """Return each method's MSE on the last 20% of the reviews, after training on the rest."""
    training_count = len(dataset.ratings) * 4 // 5
    names = sorted({name for review_ratings in dataset.ratings for name in review_ratings})
    true_stars = dataset.get_stars(names)[training_count:]
    folds = np.zeros(len(true_stars), int)
    presets = [partial(predict_with_preset, preset) for preset in ("paper", "default")]
    return [
        compute_rating_metrics(predict(dataset, names, training_count), true_stars, folds, dataset.scale).mse
        for predict in (predict_average, predict_tfidf_ridge, *presets)
    ]


def measure_unsupervised(
    dataset: Dataset, declared_keywords: Mapping[str, Sequence[str]], *, expand_keywords: bool
) -> list[float]:
    """Return the recall and precision of mention detection, and the polarity accuracy on each class."""
    data, sentiment_model = dataset.prepare_training("default", training_count=0)
    rows = slice(None if expand_keywords else 0)
    training_data = CriteriaTrainingData(
        corpus=data.corpus.take(rows),
        sentiment_predictions=data.sentiment_predictions.take(rows),
        declared_keywords=declared_keywords,
    )
    model = PRESETS["default"].criteria.train(training_data, sentiment_model, serial_map)
    mentions = find_mentions(model, sentiment_model, data.corpus, data.sentiment_predictions)
    stars = dataset.get_stars([LABEL_BY_CRITERION[name] for name in model.names])
    mention_stars = stars[mentions.review, mentions.criterion]
    is_labelled = ~np.isnan(mention_stars)
    recall = is_labelled.sum() / (~np.isnan(stars)).sum()
    positive_accuracy = (mentions.rating[mention_stars == dataset.scale.high] > 0).mean()
    negative_accuracy = (mentions.rating[mention_stars == dataset.scale.low] < 0).mean()
    return [recall, is_labelled.mean(), positive_accuracy, negative_accuracy]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data / "criteria"
    restaurants = Dataset.from_file(data_directory / "zh_restaurants.jsonl.gz")

    print("| Dataset | Reviews | Stars | Average | TF-IDF ridge | `paper` | `default` |\n" + "| --- " * 7 + "|")
    for path in sorted(data_directory.glob("*.jsonl.gz")):
        dataset = Dataset.from_file(path)
        label = f"{path.name.split('.')[0]} | {len(dataset.ratings):,} | {dataset.scale}"
        print(f"| {label} | {' | '.join(f'{mse:.3f}' for mse in measure_supervised(dataset))} |", flush=True)

    print("\n| Keywords | Recall | Precision | Positive accuracy | Negative accuracy |\n" + "| --- " * 5 + "|")
    for label, declared_keywords, expand_keywords in (
        ("A few, before the first rebuild", FEW_KEYWORDS, False),
        ("A few, expanded", FEW_KEYWORDS, True),
        ("`restaurants-zh`, expanded", load_builtin_criteria(["restaurants-zh"]), True),
    ):
        metrics = measure_unsupervised(restaurants, declared_keywords, expand_keywords=expand_keywords)
        print(f"| {label} | {' | '.join(f'{value:.1%}' for value in metrics)} |", flush=True)


if __name__ == "__main__":
    main()
