"""The fixed vocabulary of opinion extraction: word classes, aspects with their synonyms, and qualities.

Nothing here is trained, so a review has the same tags before and after a rebuild.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from inkstar.numeric.arrays import Bools, Ints
from inkstar.text.matching import PhraseMatcher
from inkstar.text.pos_tagging import load_function_words

LANGUAGES = ("zh", "en")
# A line of jieba's dictionary: a word of up to three characters, a frequency of at least 10, and a tag.
DICTIONARY_ENTRY = re.compile(r"^([\u4e00-\u9fff]{1,3}) \d\d+ (\w+)$", re.MULTILINE)
NOUN_TAG_PREFIXES = ("n", "vn", "j", "g", "x")
NAME_TAG_PREFIXES = ("nr", "ns")
ADJECTIVE_TAGS = frozenset({"a", "z"})
CHARACTER_COUNT = 0x10000


class WordClass(IntEnum):
    """The order matters: the classes up to ATTRIBUTE form noun phrases, and those from DEGREE on may link one."""

    NOUN = 0
    ASPECT = 1
    GENERIC = 2
    ATTRIBUTE = 3
    PUNCTUATION = 4
    OTHER = 5
    DETERMINER = 6
    LINKER = 7
    CHARACTER = 8  # a single Chinese character that is not a noun alone, but may be part of one
    ADJECTIVE = 9
    DEGREE = 10
    EXCESS = 11  # a degree word that makes an adjective a complaint
    NEGATOR = 12
    COPULA = 13
    COORDINATOR = 14
    PARTICLE = 15
    QUALITY = 16


class Quality(NamedTuple):
    """One end of a scale. Ends are stored in pairs, so the opposite of index `i` is `i ^ 1`."""

    label: str
    sign: int  # 1 for the good end, -1 for the bad one, and 0 if that depends on the aspect
    is_overall: bool  # it says only how good something is
    is_standalone: bool
    implied_aspect: int  # or -1


class Word(NamedTuple):
    word_class: WordClass
    aspect: int = -1
    quality: int = -1
    is_name: bool = False


@dataclass(frozen=True)
class Vocabulary:
    """Per-word arrays end with an entry for unknown words, and the other arrays with one for index -1."""

    matcher: PhraseMatcher  # of all words but single Chinese characters, which are the most frequent matches
    word_by_character: Ints  # indexed by code point
    word_class: Ints  # this and the next three are per word
    word_aspect: Ints
    word_quality: Ints
    word_is_name: Bools
    aspect_labels: list[str]
    aspect_hashes: Ints
    quality_labels: list[str]
    quality_hashes: Ints  # this and the following are per quality; 0 for an empty label
    quality_sign: Ints
    is_overall: Bools
    is_standalone: Bools
    implied_aspect: Ints
    merged_quality: Ints  # shape (aspects + 1, qualities + 1): the quality whose label a tag uses


@cache
def read_vocabulary_file(language: str) -> dict[str, Any]:
    return tomllib.loads(files("inkstar.opinions").joinpath("vocabularies", f"{language}.toml").read_text("utf-8"))


def split_phrases(phrases: str) -> list[str]:
    return [phrase.replace("_", " ") for phrase in phrases.split()]


def list_class_phrases(class_name: str) -> list[str]:
    """Return the phrases of one entry of the `classes` table, in all languages."""
    tables = (read_vocabulary_file(language)["classes"] for language in LANGUAGES)
    return [phrase for table in tables for phrase in split_phrases(table.get(class_name, ""))]


def _hash_labels(labels: list[str]) -> Ints:
    return np.array([crc32(label.encode()) for label in [*labels, ""]], np.uint32)


def _iter_dictionary_words(listed_words: dict[str, Word]) -> Iterator[tuple[str, Word]]:
    """Yield jieba's words, except those that would hide a listed quality: 很快, 不贵 and 速度快 are two words each."""
    noun = Word(WordClass.NOUN)
    name = Word(WordClass.NOUN, is_name=True)
    other = Word(WordClass.OTHER)
    character = Word(WordClass.CHARACTER)
    adjective = Word(WordClass.ADJECTIVE)
    heads = {
        phrase for phrase, word in listed_words.items() if word.word_class >= WordClass.DEGREE and word.quality < 0
    }
    heads |= {phrase for phrase, word in listed_words.items() if word.word_class <= WordClass.ATTRIBUTE and phrase[1:]}
    tails = {phrase for phrase, word in listed_words.items() if word.quality >= 0}
    particles = set(list_class_phrases("particle"))
    dictionary = Path(str(distribution("jieba").locate_file("jieba/dict.txt"))).read_text("utf-8")
    for phrase, tag in DICTIONARY_ENTRY.findall(dictionary):
        if (phrase[0] in heads and phrase[1:] in tails) or (phrase[:2] in heads and phrase[2:] in tails):
            continue
        if tag.startswith(NAME_TAG_PREFIXES) and not particles.isdisjoint(phrase):  # 花都 in 油花都很漂亮
            continue
        if tag.startswith(NOUN_TAG_PREFIXES):
            yield phrase, name if tag.startswith(NAME_TAG_PREFIXES) and len(phrase) > 1 else noun
        elif len(phrase) == 1:
            yield phrase, character
        else:
            yield phrase, adjective if tag in ADJECTIVE_TAGS else other


def _read_listed_words() -> tuple[dict[str, Word], list[str], list[Quality]]:
    """Return the words of the vocabulary files, the aspects' labels, and the qualities."""
    words = dict.fromkeys(sorted(load_function_words()), Word(WordClass.OTHER))
    words |= dict.fromkeys(list_class_phrases("connective"), Word(WordClass.OTHER))
    aspect_labels: list[str] = []
    qualities: list[Quality] = []
    for word_class in WordClass:
        words |= dict.fromkeys(list_class_phrases(word_class.name.lower()), Word(word_class))
    attributes = list_class_phrases("attribute")
    for tables in map(read_vocabulary_file, LANGUAGES):
        for label, synonyms in tables["aspects"].items():
            for phrase in (label, *split_phrases(synonyms)):
                word_class = WordClass.ATTRIBUTE if phrase in attributes else WordClass.ASPECT
                words[phrase] = Word(word_class, aspect=len(aspect_labels))
            aspect_labels.append(label)
        for scale in tables["qualities"]:
            for label, end, sign in zip(scale["labels"], ("more", "less"), (1, -1), strict=True):
                words |= dict.fromkeys(split_phrases(scale.get(end, "")), Word(WordClass.QUALITY, -1, len(qualities)))
                quality = Quality(
                    label=label,
                    sign=0 if scale.get("relative") else sign,
                    is_overall=scale.get("overall", False),
                    is_standalone=scale.get("standalone", False),
                    implied_aspect=aspect_labels.index(scale["aspect"]) if "aspect" in scale else -1,
                )
                qualities.append(quality)
    # Without these, 不满意 would be read as 不满 and 意.
    negated_words = {
        f"不{phrase}": word._replace(quality=word.quality ^ 1)
        for phrase, word in words.items()
        if word.quality >= 0 and len(phrase) > 1 and not phrase.isascii()
    }
    return negated_words | words, aspect_labels, qualities


def _merge_qualities(aspect_labels: list[str], quality_labels: list[str]) -> Ints:
    merged = np.tile(np.append(np.arange(len(quality_labels)), -1), (len(aspect_labels) + 1, 1))
    for tables in map(read_vocabulary_file, LANGUAGES):
        for aspect, replacements in tables["merged_labels"].items():
            for label, replacement in replacements.items():
                columns = np.flatnonzero(np.array(quality_labels) == label)
                merged[aspect_labels.index(aspect), columns] = quality_labels.index(replacement)
    return merged


@cache
def load_vocabulary() -> Vocabulary:
    listed_words, aspect_labels, qualities = _read_listed_words()
    words = dict(_iter_dictionary_words(listed_words)) | listed_words
    characters = [phrase for phrase in words if len(phrase) == 1 and not phrase.isascii()]
    phrases = [phrase for phrase in words if len(phrase) > 1 or phrase.isascii()]
    word_by_character = np.full(CHARACTER_COUNT, -1, np.int32)
    word_by_character[list(map(ord, characters))] = np.arange(len(characters)) + len(phrases)
    rows = [*map(words.__getitem__, phrases + characters), Word(WordClass.NOUN)]
    word_class, word_aspect, word_quality, word_is_name = zip(*rows, strict=True)
    _, sign, is_overall, is_standalone, implied_aspect = zip(*qualities, Quality("", 0, False, False, -1), strict=True)
    quality_labels = [quality.label for quality in qualities]
    return Vocabulary(
        matcher=PhraseMatcher(phrases),
        word_by_character=word_by_character,
        word_class=np.array(word_class, np.int8),
        word_aspect=np.array(word_aspect, np.int16),
        word_quality=np.array(word_quality, np.int16),
        word_is_name=np.array(word_is_name),
        aspect_labels=aspect_labels,
        aspect_hashes=_hash_labels(aspect_labels),
        quality_labels=quality_labels,
        quality_hashes=_hash_labels(quality_labels),
        quality_sign=np.array(sign, np.int8),
        is_overall=np.array(is_overall),
        is_standalone=np.array(is_standalone),
        implied_aspect=np.array(implied_aspect, np.int16),
        merged_quality=_merge_qualities(aspect_labels, quality_labels),
    )
