from dataclasses import replace

import numpy as np
import pytest

from inkstar.errors import InvalidInputError
from inkstar.evaluation.filtering_experiments import ColdStartConfig, run_filtering_experiments, split_cold_start
from inkstar.parallel.chunks import serial_map
from tests.evaluation.corpora import ITEM_COUNT, generate_corpus

CONFIG = ColdStartConfig(max_test_users=60)


def run_experiments(corpus):
    return run_filtering_experiments(corpus, source="auto", custom_lexicon=None, chunk_map=serial_map, config=CONFIG)


def test_items_are_held_out_only_for_the_least_active_users():
    corpus = generate_corpus(600)
    # Merging the first 20 users makes user 0 the most active.
    corpus = replace(corpus, users=np.where(corpus.users < 20, 0, corpus.users))
    test_mask = split_cold_start(corpus, CONFIG)
    assert len(np.unique(corpus.users[test_mask])) == 60
    assert 0 not in corpus.users[test_mask]
    assert len(np.unique(corpus.items[test_mask])) == ITEM_COUNT // 5


@pytest.mark.parametrize(("rated", "figures"), [(True, [6, 7, 9]), (False, [6, 7])])
def test_figure_9_requires_explicit_ratings(rated, figures):
    tables = run_experiments(generate_corpus(600, rated=rated))
    assert [table.name for table in tables] == [f"filtering_figure_{figure}" for figure in figures]
    _, user_precision, item_precision, popularity_precision = tables[1].rows[-1]
    assert min(user_precision.value, item_precision.value) > popularity_precision.value


def test_too_few_users_are_rejected():
    with pytest.raises(InvalidInputError, match="5 are needed"):
        run_experiments(generate_corpus(2))
