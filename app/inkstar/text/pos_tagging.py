"""Part-of-speech tagging, to extract content words: nouns, verbs, adjectives and adverbs."""

import logging
import re
import sys
import threading
import unicodedata
import warnings
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from inkstar.data.corpus import Documents
from inkstar.text.language import contains_han, is_japanese
from inkstar.text.normalization import normalize_documents

# The length limit keeps a sentence within what the taggers accept, and their running time linear.
SENTENCE = re.compile(r"(?:[^.!?;。\n\r\ud800-\udfff]|\.(?=\d)){1,400}")
ALPHABETIC_WORD = re.compile(r"n't|[^\W\d_]+(?=n't)|(?<!')[^\W\d_]+")
# jieba's tags for nouns, verbs, adjectives, adverbs, idioms, set phrases, abbreviations and states.
CHINESE_TAGS = ("n", "v", "a", "d", "i", "l", "j", "z")
JAPANESE_TAGS = frozenset({"名詞", "動詞", "形容詞", "形状詞", "副詞"})
MISSING_TAGGER = "PRESET=paper needs a tagger for Japanese: install Inkstar's `ja` extra, or use the default preset"

_jieba_lock = threading.Lock()


def has_japanese_tagger() -> bool:
    return all(find_spec(package) for package in ("sudachipy", "sudachidict_core"))


def extract_content_words(text: str) -> list[list[str]]:
    """Return the content words of each sentence. The result is empty for Japanese if its tagger is not installed."""
    if not text:
        return []
    if is_japanese(text):
        if not has_japanese_tagger():
            return []
        # normalize_documents would convert kanji to Simplified Chinese, which the tagger does not recognize.
        text = unicodedata.normalize("NFKC", text)
        extract_words = _extract_japanese_words
    else:
        [text] = normalize_documents(Documents.from_texts([text])).decode_sections()
        extract_words = _extract_chinese_words if contains_han(text) else extract_english_words
    return [words for sentence in SENTENCE.findall(text) if (words := extract_words(sentence))]


def extract_english_words(sentence: str) -> list[str]:
    """Return the words that are not English function words. That leaves the open classes, so no tagger is needed."""
    function_words = load_function_words()
    words = ALPHABETIC_WORD.findall(sentence)
    return ["not" if word == "n't" else word for word in words if word not in function_words]


def tag_chinese(sentence: str) -> list[tuple[str, str]]:
    """Return the content words with their jieba tags. A word in Latin letters is tagged as a noun."""
    with _jieba_lock:
        tokenizer, tags = _load_jieba()
    words = tokenizer.cut(sentence, HMM=False)
    return [(word, tags.get(word, "n")) for word in words if word in tags or (word.isascii() and word.isalpha())]


def _extract_chinese_words(sentence: str) -> list[str]:
    return [word for word, _ in tag_chinese(sentence)]


def _extract_japanese_words(sentence: str) -> list[str]:
    # A Sudachi tokenizer is cheap to create, and is not thread-safe.
    morphemes = _load_japanese_dictionary().tokenizer().tokenize(sentence)
    return [morpheme.dictionary_form() for morpheme in morphemes if morpheme.part_of_speech()[0] in JAPANESE_TAGS]


@cache
def load_function_words() -> frozenset[str]:
    lines = files("inkstar.text").joinpath("grammar", "function_words.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


@cache
def _load_jieba() -> tuple[Any, dict[str, str]]:
    """Return a private tokenizer and the tags of its content words. This avoids the large tables of jieba.posseg."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # jieba's source has invalid escapes, and imports pkg_resources
        import jieba

    jieba.setLogLevel(logging.CRITICAL)
    tokenizer = jieba.Tokenizer()
    # By default jieba unmarshals a cache file from the shared temporary directory, where any user can write.
    with TemporaryDirectory() as cache_directory:
        tokenizer.tmp_dir = cache_directory
        tokenizer.initialize()
    with tokenizer.get_dict_file() as dictionary:
        entries = (line.decode().split() for line in dictionary)
        return tokenizer, {word: sys.intern(tag) for word, _, tag in entries if tag.startswith(CHINESE_TAGS)}


@cache
def _load_japanese_dictionary() -> Any:
    import sudachipy

    return sudachipy.Dictionary()
