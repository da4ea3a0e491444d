import random
import re

import numpy as np
import pytest

from inkstar.text.matching import PerfectHashTable, PhraseMatcher
from inkstar.text.tokenization import tokenize_texts


def find_phrases(entries, texts):
    return [entries[entry] for entry in PhraseMatcher(entries).find_matches(tokenize_texts(texts)).entry]


def test_matching_is_leftmost_longest_and_by_whole_words():
    entries = ["好", "好吃", "like", "a lot"]
    assert find_phrases(entries, ["好吃好", "unlikely LIKE a  lot"]) == ["好吃", "好", "like", "a lot"]


def test_the_later_duplicate_wins_and_an_empty_phrase_never_matches():
    assert find_phrases(["good", "", "GOOD"], ["Good", ""]) == ["GOOD"]
    assert find_phrases([], ["好"]) == find_phrases(["好"], []) == []


def test_a_long_run_of_overlaps_is_read_from_the_left():
    assert find_phrases(["哈", "哈哈哈"], ["哈" * 30_001]) == ["哈哈哈"] * 10_000 + ["哈"]


@pytest.mark.parametrize("seed", range(30))
def test_matches_are_those_of_a_regular_expression(seed):
    rng = random.Random(seed)
    entries = sorted({"".join(rng.choices("甲乙丙", k=rng.randint(1, 5))) for _ in range(rng.randint(1, 20))})
    texts = ["".join(rng.choices("甲乙丙", k=rng.randint(0, 80))) for _ in range(10)]
    pattern = re.compile("|".join(sorted(entries, key=len, reverse=True)))
    matches = PhraseMatcher(entries).find_matches(tokenize_texts(texts))
    expected = [(entries.index(match[0]), *match.span()) for match in pattern.finditer("|".join(["", *texts]))]
    assert list(zip(*matches, strict=True)) == expected


@pytest.mark.parametrize("count", [0, 1, 2, 255, 256, 100_000])
def test_each_key_has_a_slot_of_its_own(count):
    keys = np.random.default_rng(count).integers(2**64, size=count, dtype=np.uint64)
    table = PerfectHashTable.from_keys(keys)
    np.testing.assert_array_equal(table.keys[table.get_slots(keys)], keys)


def test_cues_are_matched_independently_of_the_phrases():
    cues = ["乙", "乙丙", "丙", "丙丁"]
    matches, cue_matches = PhraseMatcher(["甲乙", "丁"], cues).find_matches_and_cues(tokenize_texts(["甲乙丙丁"]))
    assert matches.entry.tolist() == [0, 1]
    assert [cues[entry] for entry in cue_matches.entry] == ["乙丙", "丙丁"]
