"""Normalize a batch of reviews into one buffer of code points: strip markup, and fold width, case and script."""

import html
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import opencc

from inkstar.data.corpus import TEXT_FIELDS, Documents
from inkstar.numeric.arrays import Ints


class CharacterKind(IntEnum):
    """The order matters: a range of kinds is tested with one comparison."""

    DROPPED = 1  # invisible characters, accents and skin tones
    BOUNDARY = 2  # starts each field
    SENTENCE_END = 3
    CLAUSE_END = 4
    SPACE = 5
    SYMBOL = 6
    EMOJI = 7
    HAN = 8
    SYLLABLE = 9  # other scripts that are tokenized per character: kana, Hangul, Thai
    DIGIT = 10
    LATIN = 11
    LETTER = 12  # other alphabets


DROPPED = "\u200b"  # pads replacements, and is removed afterwards
LINK = "\ufffc"  # replaces a URL
INVISIBLE = re.compile("[\u0300-\u036f\u20e3\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]")
HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
EMOJI = re.compile("[\u2600-\u2b55\U0001f000-\U0001faff]")
SYLLABLES = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af]")
BLOCK_TAG = re.compile(r"<\u200b*/?(?:br|p|div|li|tr|hr|h\d)\b", re.IGNORECASE)
# The mention addresses the seller, or it is long and contains a degree word, a negator or a particle.
MENTION_WITH_TEXT = re.compile(r"@.{0,6}(?:客服|[店商卖賣厂廠]家|官方|掌柜|老板|旗舰店)..|(?=.{9}).*[了太很都没沒]")
# Variants that neither NFKC nor OpenCC folds when given a single character.
VARIANTS = dict(zip("’‘ʼ“”著妳讚菸麽祂牠", "'''\"\"着你赞烟么他它", strict=True))
APOSTROPHES = "'’´`′"
SEPARATOR_KINDS = {
    DROPPED: CharacterKind.DROPPED,
    " ": CharacterKind.SPACE,
    **dict.fromkeys("\n.。!?;", CharacterKind.SENTENCE_END),
    **dict.fromkeys(",、:~", CharacterKind.CLAUSE_END),
}

KIND_SHIFT = 24
# Maps a code point to `folded | kind << KIND_SHIFT`. It is filled lazily, and 0 means "not computed yet".
_fold_table = np.zeros(0x110000, np.uint32)


@cache
def _load_simplifier() -> Any:
    return opencc.OpenCC("t2s")


def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in "\n\r\v\f\x85\u2028\u2029":
        return "\n"
    if category in ("Cc", "Cs", "Zs"):
        return " "
    if category == "Cf":
        return DROPPED
    decomposed = unicodedata.normalize("NFKD", VARIANTS.get(character, character)).lower()
    folded = unicodedata.normalize("NFC", INVISIBLE.sub("", decomposed)) or DROPPED
    if folded != DROPPED and EMOJI.match(character):  # 🉐 must not become 得
        return character
    if len(folded) > 1:  # folding is one to one, which keeps offsets valid
        return folded[0] if category.startswith("P") else character
    return str(_load_simplifier().convert(folded))[0] if HAN.match(folded) else folded


def _classify_character(character: str) -> CharacterKind:
    if character in SEPARATOR_KINDS:
        return SEPARATOR_KINDS[character]
    if HAN.match(character):
        return CharacterKind.HAN
    category = unicodedata.category(character)
    if category[0] in "LM":
        if SYLLABLES.match(character):
            return CharacterKind.SYLLABLE
        return CharacterKind.LATIN if character < "\u0250" else CharacterKind.LETTER
    if category == "Nd":
        return CharacterKind.DIGIT
    return CharacterKind.EMOJI if EMOJI.match(character) else CharacterKind.SYMBOL


def fold_code_points(codes: Ints) -> tuple[Ints, Ints]:
    """Return each code point in half-width, lower-case, Simplified form, and its CharacterKind."""
    entries = _fold_table.take(codes)
    if not entries.all():
        for code in np.unique(codes[entries == 0]).tolist():
            folded = _fold_character(chr(code))
            _fold_table[code] = ord(folded) | _classify_character(folded) << KIND_SHIFT
        entries = _fold_table.take(codes)
    return entries & np.uint32(2**KIND_SHIFT - 1), (entries >> KIND_SHIFT).astype(np.uint8)


def _replace_tag(markup: str) -> str:
    return "\n" if BLOCK_TAG.match(markup) else ""


def _decode_entity(markup: str) -> str:
    return html.unescape(html.unescape(markup))  # exports often escape twice


def _remove_user_name(mention: str) -> str:
    """A user name carries no sentiment. Chinese has no spaces, so a mention may also run on into the review."""
    return mention if MENTION_WITH_TEXT.match(mention) else "@"


# A pattern runs only if its literal occurs in the text. None can cross the NUL between two fields.
MARKUP_RULES: tuple[tuple[str, re.Pattern[str], Callable[[str], str]], ...] = (
    ("&", re.compile(r"&(?:amp;)?(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]{2,10});"), _decode_entity),
    ("<", re.compile(r"<\u200b*/?[a-zA-Z]{1,10}\d?(?: +[a-zA-Z-]{1,30}=[^<>\0]*| */?)>"), _replace_tag),
    ("://", re.compile(r"https?://[!#-+\--~]+"), lambda _: LINK),
    ("www.", re.compile(r"www\.[a-zA-Z\d-]+\.[!#-+\--~]+"), lambda _: LINK),
    ("@", re.compile(r"@[\w-]{1,20}(?=[\s:：])"), _remove_user_name),
)


def _strip_markup(text: str) -> str:
    """Pad each replacement to the length of its markup, so that every other character keeps its index."""
    for literal, pattern, replace in MARKUP_RULES:
        if literal in text:
            text = pattern.sub(lambda match: replace(match[0]).ljust(len(match[0]), DROPPED), text)  # noqa: B023
    return text


@dataclass(frozen=True, slots=True)
class NormalizedText:
    """A section is one field of one review. Each review has a section for `text`, and one for nonempty pros or cons.

    Every section starts with a NUL of CharacterKind.BOUNDARY, so none is empty.
    """

    codes: Ints
    kinds: Ints  # per code point
    source_indices: Ints  # per code point: its index in the raw sections, concatenated in the same way
    starts: Ints  # per section: its first index in `codes`
    review: Ints  # per section
    field: Ints  # per section: an index into TEXT_FIELDS

    def decode(self) -> str:
        """Return the buffer as a string with the same indices."""
        return self.codes.tobytes().decode("utf-32-le")

    def decode_sections(self) -> list[str]:
        return self.decode().split("\0")[1:]

    def to_source_offsets(self, section: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints]:
        """Convert nonempty spans of the buffer to start and end offsets in the raw text of their fields."""
        field_start = self.source_indices[self.starts[section]] + 1
        return self.source_indices[start] - field_start, self.source_indices[end - 1] + 1 - field_start


def _list_sections(documents: Documents) -> tuple[list[str], Ints, Ints]:
    """Return each section's raw text, review index and field index."""
    review_count = len(documents)
    if not any(documents.pros) and not any(documents.cons):
        return list(documents.text), np.arange(review_count), np.zeros(review_count, np.intp)
    fields = list(chain.from_iterable(zip(documents.text, documents.pros, documents.cons, strict=True)))
    is_section = np.fromiter(map(bool, fields), bool, len(fields))
    is_section[:: len(TEXT_FIELDS)] = True
    indices = np.flatnonzero(is_section)
    review, field = np.divmod(indices, len(TEXT_FIELDS))
    return [fields[index] for index in indices.tolist()], review, field


def _repair_contractions(marks: Ints, codes: Ints, kinds: Ints) -> None:
    """Update `codes` and `kinds` at the indices `marks`, for an accent as an apostrophe (don´t) and for "is n't"."""
    marks = marks[(kinds[marks - 1] == CharacterKind.LATIN.value) & (kinds[marks + 1] == CharacterKind.LATIN.value)]
    codes[marks] = ord("'")
    kinds[marks] = CharacterKind.SYMBOL
    is_split = (codes[marks - 2] == ord(" ")) & (codes[marks - 1] == ord("n")) & (codes[marks + 1] == ord("t"))
    kinds[marks[is_split] - 2] = CharacterKind.DROPPED


def normalize_documents(documents: Documents) -> NormalizedText:
    sections, review, field = _list_sections(documents)
    stripped = _strip_markup("\0".join(["", *sections]))
    raw_codes = np.frombuffer(stripped.encode("utf-32-le", "surrogatepass"), np.uint32)
    codes, kinds = fold_code_points(raw_codes)
    section_lengths = np.fromiter(map(len, sections), np.intp, len(sections)) + 1
    starts = section_lengths.cumsum() - section_lengths
    codes[starts] = 0
    kinds[starts] = CharacterKind.BOUNDARY
    for apostrophe in APOSTROPHES:
        if apostrophe in stripped:
            _repair_contractions(np.flatnonzero(raw_codes[2:-1] == ord(apostrophe)) + 2, codes, kinds)
    source_indices = np.flatnonzero(kinds != CharacterKind.DROPPED.value)
    if len(source_indices) < len(codes):
        codes = codes[source_indices]
        kinds = kinds[source_indices]
        starts = source_indices.searchsorted(starts)
    return NormalizedText(
        codes=codes, kinds=kinds, source_indices=source_indices, starts=starts, review=review, field=field
    )
