import pickle

import numpy as np
import pytest

from inkstar.text.data_files import read_data_rows
from inkstar.text.lexicon import WORD_FILES, Role, load_lexicon
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import tokenize_texts


@pytest.mark.parametrize("name", WORD_FILES)
def test_built_in_files_have_valid_weights_and_no_duplicates(name):
    phrases, weights = zip(*read_data_rows(f"lexicons/{name}"), strict=True)
    assert len(set(phrases)) == len(phrases)
    assert np.abs(np.array(weights, float)).max() <= (0 if WORD_FILES[name] == Role.NEUTRAL_MASK else 3)


def test_no_emoticon_is_a_plain_chinese_word():
    phrases = [phrase for phrase, _ in read_data_rows("lexicons/emoticons")]
    tokens = tokenize_texts(phrases)
    non_han_counts = np.bincount(
        tokens.review, (tokens.kinds != CharacterKind.HAN) & (tokens.kinds != CharacterKind.BOUNDARY)
    )
    assert [phrase for phrase, count in zip(phrases, non_han_counts, strict=True) if not count] == []


def test_a_lexicon_with_a_cached_matcher_can_be_pickled():
    lexicon, tokens = load_lexicon(), tokenize_texts(["不太好吃"])
    entries = lexicon.matcher.find_matches(tokens).entry.tolist()
    assert entries
    assert pickle.loads(pickle.dumps(lexicon)).matcher.find_matches(tokens).entry.tolist() == entries
