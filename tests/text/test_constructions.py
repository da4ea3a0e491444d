from collections import Counter

import pytest

from inkstar.text.constructions import find_quantity_pairs, load_construction_table
from inkstar.text.lexicon import load_lexicon
from inkstar.text.lexicon_matches import find_lexicon_matches
from inkstar.text.ngrams import compute_fingerprints
from inkstar.text.syntax import apply_syntax_rules
from inkstar.text.tokenization import tokenize_texts


def list_constructions(*texts):
    """Return the text and the contextual weight of each construction."""
    matches = find_lexicon_matches(tokenize_texts(texts), load_lexicon())
    mask = matches.entry < 0
    phrases = matches.tokens.decode_spans(matches.start[mask], matches.end[mask])
    weights = apply_syntax_rules(matches).weight[mask].tolist()
    return [(phrase, round(weight, 2)) for phrase, weight in zip(phrases, weights, strict=True)]


def list_pair_keys(text):
    matches = find_lexicon_matches(tokenize_texts([text]), load_lexicon())
    return find_quantity_pairs(matches.tokens, matches.cues).key.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("阳台挺大", [("阳台挺大", 1.5)]),
        ("缝隙挺大", [("缝隙挺大", -1.5)]),
        ("缝隙非常小", [("缝隙非常小", 1.95)]),
        ("缝隙不大", [("缝隙不大", 1.05)]),
        ("阳台偏大", [("阳台偏大", -1.5)]),
        ("油漆味也挺重", [("味也挺重", -1.5)]),
        ("阳台大概两平", []),
        ("阳台有大桌子", []),
        ("阳台外的树挺大", []),
        ("阳台，挺大", []),
        ("the fare was low", [("fare was low", 1.5)]),
        ("steep fares", [("steep fares", -1.5)]),
        ("not steep fares", [("steep fares", 0.6)]),
        ("the glitch got repaired", [("glitch got repaired", 1.5)]),
        ("the glitch never got repaired", [("glitch never got repaired", -1.05)]),
        ("要的原味，给的是辣味", [("给的是", -1.2)]),
        ("要的原味。给的是辣味", []),
    ],
)
def test_constructions(text, expected):
    assert list_constructions(text) == expected


def test_a_construction_does_not_cross_reviews():
    assert list_constructions("阳台", "挺大", "要的原味", "给的是辣味") == []


def test_a_custom_entry_overrides_a_construction():
    matches = find_lexicon_matches(tokenize_texts(["阳台挺大"]), load_lexicon({"阳台挺大": -1}))
    assert matches.weight.tolist() == [-2]


def test_a_quantity_pair_depends_on_its_subject_and_direction_only():
    [more] = list_pair_keys("杯口很大")
    [less] = list_pair_keys("杯口很小")
    assert more != less
    assert list_pair_keys("这个杯口也特别大") == [more]
    assert list_pair_keys("杯口不大") == [less]
    assert list_pair_keys("瓶口很大") not in ([], [more])
    assert list_pair_keys("很大") == []


def test_cues_stay_distinct_after_normalization():
    fingerprints = compute_fingerprints(tokenize_texts(load_construction_table().cues))
    assert max(Counter(fingerprints.tolist()).values()) == 1
