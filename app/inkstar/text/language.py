"""Language detection by script."""

import re
from enum import IntEnum

import numpy as np

from inkstar.numeric.arrays import Ints
from inkstar.text.normalization import HAN, CharacterKind

KANA = re.compile(r"[\u3041-\u3096\u30a1-\u30fa]")
MIN_KANA_SHARE = 0.15  # Chinese reviews use an occasional の or a kaomoji with kana
MIN_FOREIGN_SHARE = 0.25


class Language(IntEnum):
    CHINESE = 0
    ENGLISH = 1
    OTHER = 2  # has no lexicon


def contains_han(text: str) -> bool:
    return HAN.search(text) is not None


def is_japanese(text: str) -> bool:
    return len(KANA.findall(text)) > MIN_KANA_SHARE * len(text)


def detect_languages(kind_counts: Ints, foreign_word_counts: Ints) -> Ints:
    """Return the Language of each review.

    Args:
        kind_counts: Number of tokens of each CharacterKind, shape (kinds, reviews).
        foreign_word_counts: Number of stop words of other Latin-script languages, shape (reviews,).
    """
    han_count = kind_counts[CharacterKind.HAN]
    latin_count = kind_counts[CharacterKind.LATIN]
    other_count = kind_counts[CharacterKind.SYLLABLE] + kind_counts[CharacterKind.LETTER]
    token_count = han_count + latin_count + other_count + kind_counts[CharacterKind.DIGIT]
    is_other = other_count > MIN_FOREIGN_SHARE * token_count
    is_other &= (other_count > 2) | (han_count + latin_count == 0)  # kaomoji use a letter or two from any script
    is_latin = latin_count > han_count
    min_foreign_words = np.maximum(MIN_FOREIGN_SHARE * latin_count, np.minimum(latin_count, 2))
    is_other |= is_latin & (foreign_word_counts >= min_foreign_words)
    languages: Ints = np.where(is_other, Language.OTHER.value, is_latin)
    return languages
