"""Classify short n-grams by word class, without running a tagger."""

import re
from enum import Enum, auto
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from inkstar.text.language import contains_han
from inkstar.text.pos_tagging import load_function_words

# A line of jieba's dictionary holds a word, its frequency and its tag. Two Chinese characters are six bytes.
TWO_CHARACTER_ENTRY = re.compile(rb"\n([^ ]{6}) (\d+) (\w+)")
DESCRIPTIVE_TAGS = frozenset(b"a an ad z o i l".split())  # adjectives, states, onomatopoeia and idioms
CONTENT_TAGS = frozenset(b"n v vn vd".split())  # common nouns and verbs
FUNCTION_CHARACTERS = frozenset("的了是在我你他她它们这那个一就也都很和给把吧啊呢吗")
MIN_DICTIONARY_FREQUENCY = 4  # below this, many entries are fragments of longer words
MIN_ASCII_LENGTH = 3


class WordClass(Enum):
    DESCRIPTIVE = auto()  # a Chinese adjective, state word, onomatopoeia or idiom
    CONTENT = auto()  # a Chinese noun or verb, or an alphabetic word of any open class
    UNLISTED = auto()  # two Chinese characters that are not in the dictionary: a new word, or no word
    OTHER = auto()  # a function word, a number or a Chinese proper noun


@cache
def _load_two_character_tags() -> dict[bytes, bytes]:
    """Read jieba's dictionary file directly, because initializing jieba takes longer than most training runs."""
    path = Path(str(distribution("jieba").locate_file("jieba/dict.txt")))
    entries = TWO_CHARACTER_ENTRY.findall(path.read_bytes())
    return {word: tag for word, frequency, tag in entries if int(frequency) >= MIN_DICTIONARY_FREQUENCY}


def classify_word(text: str) -> WordClass:
    """Return the class of `text`, which is one or two normalized tokens."""
    if any(map(str.isdigit, text)):
        return WordClass.OTHER
    if contains_han(text):
        tag = _load_two_character_tags().get(text.encode())
        if tag is None:
            return WordClass.UNLISTED if FUNCTION_CHARACTERS.isdisjoint(text) else WordClass.OTHER
        if tag in DESCRIPTIVE_TAGS:
            return WordClass.DESCRIPTIVE
        return WordClass.CONTENT if tag in CONTENT_TAGS else WordClass.OTHER
    function_words = load_function_words()
    has_function_word = any(
        word in function_words or (word.isascii() and (len(word) < MIN_ASCII_LENGTH or "'" in word))
        for word in text.split()
    )
    return WordClass.OTHER if has_function_word else WordClass.CONTENT
