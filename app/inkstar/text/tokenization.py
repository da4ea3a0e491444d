"""Tokens, clauses and sentences. A token is one Chinese character, one alphabetic word, or one punctuation mark."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Ints
from inkstar.text.normalization import CharacterKind, NormalizedText, normalize_documents

HASH_POWERS = np.cumprod(np.full(64, 0x01000193, np.uint32), dtype=np.uint32)


@dataclass(frozen=True, slots=True)
class Tokens:
    """A row per token. A clause or sentence starts with the punctuation or boundary that ended the previous one."""

    text: NormalizedText
    ids: Ints  # 32-bit hashes: equal tokens have equal ids in any batch and any process
    kinds: Ints  # the CharacterKind of the first character
    start: Ints  # an index into text.codes
    end: Ints
    section: Ints
    review: Ints
    clause: Ints  # numbered from 0 through the whole batch
    sentence: Ints
    section_starts: Ints  # per section: its first token, which is a boundary
    review_starts: Ints  # per review: its first token

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def review_count(self) -> int:
        return len(self.review_starts)

    def precedes_word(self, end: Ints) -> Bools:
        """Return whether the token at each span end is a word or a Chinese character."""
        mask: Bools = (self.kinds.take(end, mode="clip") >= CharacterKind.HAN.value) & (end < len(self.ids))
        return mask

    def to_source_offsets(self, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Convert token spans to review index, field index, and start and end offsets in the field's raw text."""
        section = self.section[start]
        offsets = self.text.to_source_offsets(section, self.start[start], self.end[end - 1])
        return self.text.review[section], self.text.field[section], *offsets

    def decode_spans(self, start: Ints, end: Ints) -> list[str]:
        """Return the normalized text of each token span."""
        decoded = self.text.decode()
        character_spans = zip(self.start[start].tolist(), self.end[end - 1].tolist(), strict=True)
        return [decoded[span_start:span_end] for span_start, span_end in character_spans]


def mix_hash(values: Ints) -> Ints:
    """Apply a bijection on uint32 that distributes each input bit over all 32 bits."""
    values = values + 0x7F4A7C15
    values *= 0x9E3779B1
    values ^= values >> 15
    values *= 0x85EBCA6B
    return values


def expand_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return the concatenation of `arange(start, start + length)` for each pair."""
    output_starts = lengths.cumsum() - lengths
    indices: Ints = np.arange(lengths.sum()) + (starts - output_starts).repeat(lengths)
    return indices


def _mask_word_characters(text: NormalizedText) -> tuple[Bools, Bools]:
    """Return masks of the characters in words (with the marks in "didn't" and "4.5") and of word separators."""
    codes, kinds = text.codes, text.kinds
    in_word = kinds >= CharacterKind.DIGIT.value
    is_separator = kinds == CharacterKind.SPACE.value
    inner = np.flatnonzero(in_word[:-2] & in_word[2:] & ~in_word[1:-1] & ~is_separator[1:-1]) + 1
    if len(inner):
        mark = codes[inner]
        in_number = (kinds[inner - 1] == CharacterKind.DIGIT.value) & (kinds[inner + 1] == CharacterKind.DIGIT.value)
        joins_word = np.where(in_number, (mark == ord(".")) | (mark == ord(":")), mark == ord("'"))
        in_word[inner[joins_word]] = True
        is_separator[inner[~in_number & (mark == ord("-"))]] = True
    return in_word, is_separator


def _find_token_bounds(text: NormalizedText) -> tuple[Ints, Ints]:
    in_word, is_separator = _mask_word_characters(text)
    run_type = in_word.view(np.uint8) + 2 * is_separator.view(np.uint8)
    is_bound = np.ones(len(run_type) + 1, bool)
    is_bound[1:-1] = (run_type[1:] == 0) | (run_type[1:] != run_type[:-1])
    bounds = np.flatnonzero(is_bound)
    start, end = bounds[:-1], bounds[1:]
    # A space between two Chinese characters ends a clause. Next to a word or to punctuation it is dropped.
    drop_mask = is_separator[start]
    if not drop_mask.any():
        return start, end
    absorbs_space = (in_word | (text.kinds <= CharacterKind.CLAUSE_END.value))[start]
    drop_mask[1:] &= absorbs_space[:-1] | np.append(absorbs_space[2:], True)
    keep_indices = np.flatnonzero(~drop_mask)
    return start[keep_indices], end[keep_indices]


def _hash_tokens(text: NormalizedText, start: Ints, end: Ints, kinds: Ints) -> Ints:
    values = text.codes[start]
    words = np.flatnonzero((end - start > 1) & (kinds >= CharacterKind.DIGIT.value))
    if len(words):
        lengths = end[words] - start[words]
        word_starts = lengths.cumsum() - lengths
        letters = np.arange(word_starts[-1] + lengths[-1], dtype=np.int32)
        offsets = letters - word_starts.astype(np.int32).repeat(lengths)
        letters += (start[words] - word_starts).astype(np.int32).repeat(lengths)
        letter_hashes = mix_hash(text.codes.take(letters))
        letter_hashes *= HASH_POWERS.take(offsets & (len(HASH_POWERS) - 1))
        values[words] = np.add.reduceat(letter_hashes, word_starts, dtype=np.uint32)
    return mix_hash(values)


def _number_segments(is_segment_start: Bools) -> Ints:
    numbers: Ints = is_segment_start.cumsum(dtype=np.int32) - 1
    return numbers


def tokenize(documents: Documents) -> Tokens:
    text = normalize_documents(documents)
    start, end = _find_token_bounds(text)
    kinds = text.kinds[start]
    section_starts = start.searchsorted(text.starts)
    section_ends = np.concatenate((section_starts[1:], [len(start)]))[: len(section_starts)]
    section_lengths = section_ends - section_starts
    return Tokens(
        text=text,
        ids=_hash_tokens(text, start, end, kinds),
        kinds=kinds,
        start=start,
        end=end,
        section=np.arange(len(section_lengths), dtype=np.int32).repeat(section_lengths),
        review=text.review.astype(np.int32).repeat(section_lengths),
        clause=_number_segments(kinds <= CharacterKind.SPACE.value),
        sentence=_number_segments(kinds <= CharacterKind.SENTENCE_END.value),
        section_starts=section_starts,
        review_starts=section_starts[text.field == 0],
    )


def tokenize_texts(texts: Sequence[str]) -> Tokens:
    return tokenize(Documents.from_texts(texts))
