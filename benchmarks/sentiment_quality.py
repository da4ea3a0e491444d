"""Measure sentiment quality without labels and with a few ratings. Prints the tables of docs/sentiment.md.

    python -m benchmarks.sentiment_quality DATA

DATA/sentiment/*.jsonl.gz hold reviews with `text` and a `label` of 1, 0 or null. English sets are named en_*.
DATA/lexicons/hownet holds the paper's dictionary, as positive.txt and negative.txt.
"""

import argparse
import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import opencc
from sklearn.metrics import f1_score

from inkstar.estimators.sentiment import SentimentAnalyzer

LABEL_RATINGS = {0: 1, None: 3, 1: 5}
MIN_SUBSAMPLE_SIZE = 1000
MIXED_DATASETS = (("hotel", "en_airline"), ("films", "takeaway"), ("books", "fruit_90pos"), ("games", "tablet"))


class Review(NamedTuple):
    text: str
    label: int | None


def load_reviews(path: Path) -> list[Review]:
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        return [Review(row["text"], row["label"]) for row in map(json.loads, lines)]


def compute_macro_f1(analyzer: SentimentAnalyzer, reviews: list[Review]) -> float:
    """Return macro-F1 in percent on the labelled reviews. A score of 0 or NaN counts as positive."""
    texts, labels = zip(*(review for review in reviews if review.label is not None), strict=True)
    return 100 * float(f1_score(labels, ~(analyzer.decision_function(texts) < 0), average="macro"))


def score_lexicon(reviews: list[Review]) -> float:
    return compute_macro_f1(SentimentAnalyzer(), reviews)


def train_and_score(
    reviews: list[Review], rated_count: int = 0, preset: str = "default", lexicon: Path | None = None
) -> float:
    """The first `rated_count` reviews have ratings, and are not scored."""
    ratings = [LABEL_RATINGS[review.label] if row < rated_count else None for row, review in enumerate(reviews)]
    analyzer = SentimentAnalyzer(preset, lexicon=lexicon).fit([review.text for review in reviews], ratings)
    return compute_macro_f1(analyzer, reviews[rated_count:])


def subsample_imbalanced(reviews: list[Review], majority_label: int) -> list[Review]:
    """Return nine reviews with `majority_label` for each one with the other label."""
    majority = [review for review in reviews if review.label == majority_label]
    minority = [review for review in reviews if review.label == 1 - majority_label]
    minority_count = min(len(majority) // 9, len(minority))
    return majority[: 9 * minority_count] + minority[:minority_count]


def convert_to_traditional(reviews: list[Review]) -> list[Review]:
    convert = opencc.OpenCC("s2t").convert
    return [Review(convert(text), label) for text, label in reviews]


def print_row(label: str, values: Iterable[float]) -> None:
    print(f"| {label} | {' | '.join('' if np.isnan(value) else f'{value:.1f}' for value in values)} |", flush=True)


def print_dataset_table(datasets: dict[str, list[Review]], hownet_directory: Path) -> None:
    print("| dataset | reviews | lexicon only | default | default, 10% rated | `paper` | `paper`, HowNet |")
    print("| --- " * 7 + "|")
    table = []
    for name, reviews in datasets.items():
        is_english = name.startswith("en_")
        row = [
            score_lexicon(reviews),
            train_and_score(reviews),
            train_and_score(reviews, rated_count=len(reviews) // 10),
            train_and_score(reviews, preset="paper"),
            np.nan if is_english else train_and_score(reviews, preset="paper", lexicon=hownet_directory),
        ]
        print_row(f"{name} | {len(reviews):,}", row)
        table.append(row)
    print_row("Mean |", np.mean(table, axis=0))


def print_condition_table(datasets: dict[str, list[Review]]) -> None:
    print("\n| condition | datasets | lexicon only | default |\n" + "| --- " * 4 + "|")
    conditions = {}
    for label, polarity in enumerate(("negative", "positive")):
        subsamples = [subsample_imbalanced(reviews, label) for reviews in datasets.values()]
        conditions[f"Subsampled to 90% {polarity}"] = [part for part in subsamples if len(part) >= MIN_SUBSAMPLE_SIZE]
    conditions["hotel, tablet and takeaway in Traditional Chinese"] = [
        convert_to_traditional(datasets[name]) for name in ("hotel", "tablet", "takeaway")
    ]
    for size in (100, 400):
        parts = [reviews[start : start + size] for reviews in datasets.values() for start in range(0, 1200, size)]
        conditions[f"Parts of {size} reviews, from each dataset's first 1,200"] = parts
    for condition, parts in conditions.items():
        scores = [(score_lexicon(part), train_and_score(part)) for part in parts]
        print_row(f"{condition} | {len(parts)}", np.mean(scores, axis=0))
    mixed_scores = []
    for pair in MIXED_DATASETS:
        analyzer = SentimentAnalyzer().fit([review.text for name in pair for review in datasets[name]])
        mixed_scores += [(score_lexicon(datasets[name]), compute_macro_f1(analyzer, datasets[name])) for name in pair]
    print_row(f"Trained together with an unrelated dataset | {len(mixed_scores)}", np.mean(mixed_scores, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    directory = parser.parse_args().data
    datasets = {path.name.split(".")[0]: load_reviews(path) for path in sorted(directory.glob("sentiment/*.jsonl.gz"))}
    print_dataset_table(datasets, directory / "lexicons" / "hownet")
    print_condition_table(datasets)


if __name__ == "__main__":
    main()
