"""Ranking quality at several split dates, beside peers, with an ablation. Prints the tables of docs/recommendations.md.

    python -m benchmarks.ranking_quality DATA [--only SET ...] [--no-ablation]

DATA/interactions/*.jsonl.gz hold reviews with user_id, item_id, text, created_at and rating, out of five stars.
Training sees no ratings; those of the test reviews are the ground truth. The peers need the `bench` extra.
"""

import argparse
import gzip
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.ranking_peers import iter_peer_lists
from inkstar.data.corpus import Corpus, Documents
from inkstar.data.scale import Scale
from inkstar.evaluation.holdout import Holdout
from inkstar.evaluation.metrics import RankingMetrics, estimate_ratio
from inkstar.evaluation.ranking import METHODS, select_test_users
from inkstar.evaluation.tables import Estimate
from inkstar.numeric.arrays import Ints, concatenate_columns
from inkstar.parallel.chunks import serial_map
from inkstar.recommend.base import RankingTrainingData
from inkstar.recommend.exposure import compute_overlap
from inkstar.recommend.hybrid import HybridRecommender
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel

TRAINING_FRACTIONS = (0.6, 0.7, 0.8)  # of the reviews, before each split date
TEST_FRACTION = 0.2
LIST_LENGTH = 10


class Result(NamedTuple):
    metrics: RankingMetrics
    overlap: float


def read_dataset(path: Path) -> Corpus:
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        rows: list[dict[str, Any]] = [json.loads(line) for line in lines]
    items = _assign_indices([row["item_id"] for row in rows])
    item_count = int(items.max()) + 1
    return Corpus(
        documents=Documents.from_texts([row["text"] for row in rows]),
        users=_assign_indices([row["user_id"] for row in rows]),
        items=items,
        times=np.array([int(datetime.fromisoformat(row["created_at"]).timestamp()) for row in rows]),
        explicit_ratings=Scale().normalize_rating(np.array([row["rating"] for row in rows], np.float32).clip(1, 5)),
        corrections=np.zeros(len(rows), np.int8),
        criteria=[None] * len(rows),
        titles=[""] * item_count,
        categories=[()] * item_count,
    )


def build_holdout(corpus: Corpus, training_fraction: float) -> Holdout:
    """Split by date, and remove the training reviews' explicit ratings."""
    fractions = (training_fraction, min(training_fraction + TEST_FRACTION, 1))
    split_time, end_time = np.quantile(corpus.times, fractions, method="lower")
    corpus = corpus.take(np.flatnonzero(corpus.times <= end_time))
    test_mask = corpus.times > split_time
    corpus = replace(corpus, explicit_ratings=np.where(test_mask, corpus.explicit_ratings, np.nan))
    return Holdout.from_corpus(corpus, test_mask, SelfTrainedSentimentModel, "auto", None, serial_map)


def iter_ablations(data: RankingTrainingData) -> Iterator[tuple[str, RankingTrainingData]]:
    unrated = data.interactions._replace(virtual_ratings=np.full(len(data.documents), np.nan, np.float32))
    empty_documents = Documents.from_texts([""] * len(data.documents))
    yield "neither", replace(data, interactions=unrated, documents=empty_documents)
    yield "text", replace(data, interactions=unrated)
    yield "sentiment", replace(data, documents=empty_documents)


def evaluate_split(corpus: Corpus, training_fraction: float, ablate: bool) -> tuple[str, dict[str, Result]]:
    """Return the best peer's name, and the results by method. The peer is chosen on the test set, which favours it."""
    holdout = build_holdout(corpus, training_fraction)
    users = select_test_users(holdout)

    def score_lists(lists: list[Ints]) -> Result:
        metrics = RankingMetrics.from_lists(holdout.ground_truth, users, lists, LIST_LENGTH)
        return Result(metrics=metrics, overlap=compute_overlap(lists, LIST_LENGTH))

    peers = ((name, score_lists(lists)) for name, lists in iter_peer_lists(holdout, users, LIST_LENGTH))
    peer_name, peer_result = max(peers, key=lambda peer: peer[1].metrics.ndcg.sum())
    results = {"peer": peer_result}
    model = HybridRecommender.train(holdout.training_data, serial_map)
    for method in METHODS:
        results[method] = score_lists(holdout.recommend_items(model, method, users, LIST_LENGTH))
    for name, data in iter_ablations(holdout.training_data) if ablate else ():
        model = HybridRecommender.train(data, serial_map)
        lists = replace(holdout, training_data=data).recommend_items(model, "auto", users, LIST_LENGTH)
        results[name] = score_lists(lists)
    return peer_name, results


def format_estimate(estimate: Estimate | None, spec: str, with_interval: bool = True) -> str:
    if estimate is None:
        return "-"
    interval = f" ({estimate.low:{spec}} to {estimate.high:{spec}})" if with_interval else ""
    return f"{estimate.value:{spec}}{interval}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*columns: str) -> None:
    print_row(*columns)
    print_row(*["---"] * len(columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--ablation", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    paths = {path.name.split(".")[0]: path for path in sorted(arguments.data.glob("interactions/*.jsonl.gz"))}
    pooled: dict[str, dict[str, RankingMetrics]] = {}
    print_header("set", "split", "`auto`", "best peer", "ratio", "`user`", "`item`")
    for name in arguments.only or paths:
        corpus = read_dataset(paths[name])
        splits = []
        for fraction in TRAINING_FRACTIONS:
            peer_name, results = evaluate_split(corpus, fraction, arguments.ablation)
            splits.append(results)
            cells = {
                key: f"{_format_ndcg(metrics, with_interval=key == 'auto')}, {overlap:.0%}"
                for key, (metrics, overlap) in results.items()
            }
            ratio = format_estimate(estimate_ratio(results["auto"].metrics.ndcg, results["peer"].metrics.ndcg), ".2f")
            peer_cell = f"{cells['peer']}, {peer_name}"
            print_row(name, f"{fraction:.0%}", cells["auto"], peer_cell, ratio, cells["user"], cells["item"])
        pooled[name] = {
            key: RankingMetrics(*concatenate_columns(results[key].metrics for results in splits)) for key in splits[0]
        }
    print("\nNDCG and dislike rate over all splits:\n")
    print_header("", *pooled)
    for key in next(iter(pooled.values()), ()):
        row = [metrics_by_key[key] for metrics_by_key in pooled.values()]
        print_row(key, *(f"{_format_ndcg(m)}, {format_estimate(m.dislike_rate, '.0%', False)}" for m in row))


def _assign_indices(ids: list[str]) -> Ints:
    indices: dict[str, int] = {}
    return np.array([indices.setdefault(value, len(indices)) for value in ids], np.int32)


def _format_ndcg(metrics: RankingMetrics, with_interval: bool = True) -> str:
    return format_estimate(metrics.estimate_mean(metrics.ndcg), ".3f", with_interval)


if __name__ == "__main__":
    main()
