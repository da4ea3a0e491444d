"""The NDCG at 10 after a refresh with 1% new reviews, relative to that after a full rebuild.

    python -m benchmarks.refresh_quality DATA

The datasets and split dates are those of benchmarks.ranking_quality. Both models use the same virtual ratings.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.ranking_quality import (
    LIST_LENGTH,
    TRAINING_FRACTIONS,
    build_holdout,
    format_estimate,
    print_header,
    print_row,
    read_dataset,
)
from inkstar.data.corpus import Corpus
from inkstar.evaluation.metrics import RankingMetrics, estimate_ratio
from inkstar.evaluation.ranking import select_test_users
from inkstar.numeric.arrays import Floats, concatenate_columns
from inkstar.parallel.chunks import serial_map
from inkstar.recommend.hybrid import HybridRecommender

NEW_FRACTION = 0.01


def compare_refresh(corpus: Corpus, training_fraction: float) -> list[Floats]:
    """Return each test user's NDCG with the refreshed model, and with the fully rebuilt one."""
    holdout = build_holdout(corpus, training_fraction)
    data = holdout.training_data
    older_count = round(len(data.documents) * (1 - NEW_FRACTION))
    older_rows = np.sort(np.argsort(data.interactions.times, kind="stable")[:older_count])
    older = replace(data, interactions=data.interactions.take(older_rows), documents=data.documents.take(older_rows))
    refreshed = HybridRecommender.train(older, serial_map).refresh(data, serial_map)
    users = select_test_users(holdout)
    ndcgs = []
    for model in (refreshed, HybridRecommender.train(data, serial_map)):
        lists = holdout.recommend_items(model, "auto", users, LIST_LENGTH)
        ndcgs.append(RankingMetrics.from_lists(holdout.ground_truth, users, lists, LIST_LENGTH).ndcg)
    return ndcgs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    paths = sorted(parser.parse_args().data.glob("interactions/*.jsonl.gz"))
    print_header("set", "NDCG after a refresh, over that after a full rebuild")
    for path in paths:
        corpus = read_dataset(path)
        refreshed, rebuilt = concatenate_columns(compare_refresh(corpus, fraction) for fraction in TRAINING_FRACTIONS)
        print_row(path.name.split(".")[0], format_estimate(estimate_ratio(refreshed, rebuilt), ".3f"))


if __name__ == "__main__":
    main()
