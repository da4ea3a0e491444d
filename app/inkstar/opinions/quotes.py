"""Find the clauses that can be quoted alone: complete, of one polarity, and fit to publish."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.opinions.extraction import Opinions, count_in_ranges
from inkstar.opinions.tags import TaggedOpinions, is_specific_tag
from inkstar.opinions.vocabulary import WordClass, list_class_phrases
from inkstar.text.normalization import CharacterKind

# The arrays are indexed by whether the clause is Chinese. Lengths are in tokens.
MIN_LENGTH = np.array([2, 3])
IDEAL_LENGTH = np.array([7, 8])
MAX_LENGTH = np.array([20, 24])
ASPECT_BONUS = 0.6
SENTENCE_BONUS = 0.2  # for each end of the clause that is also an end of its sentence
TAG_BONUS = 0.5
UNRELATED_WORD_PENALTY = np.array([0.08, 0.2])
MAX_UNRELATED_WORDS = np.array([9, 5])
MIN_UNLISTED_WEIGHT = 1.2
# Quotations, brackets, markup, links, mentions, numbers that could identify somebody, and repetition.
UNQUOTABLE_TEXT = re.compile(
    r"""["()\[\]{}<>《》「」『』【】@#/\\|*=\ufffc]|^\d|\d{5}|(?<!\w)'|(\w)\1{3}|([^\W a-z]{2,3})\2"""
)
# A clause about a person, one that ends like an adverbial or a heading, or a question without its mark.
OFF_TOPIC_OR_INCOMPLETE = re.compile(
    r"^(?:[他她你]|(?:he|she|you)\b)|(?:[下中里时后]|的话|时候|的问题)$(?<!低下)(?<!适中)|(?<![不没])怎么|为什么|为啥"
)
# A comparison is often about another item.
COMPARISON = re.compile(r"比(?!较)|不如|\bthan\b|\bunlike\b|\bcompared\b|\bother\b")


class QuotableClause(NamedTuple):
    review: int
    field: int  # an index into TEXT_FIELDS
    start: int  # an offset in the raw text, in code points
    end: int
    is_negative: bool
    tag: int | None
    score: float  # higher for a more suitable clause


@cache
def _compile_class_pattern(class_name: str) -> re.Pattern[str]:
    phrases = sorted(list_class_phrases(class_name), key=len, reverse=True)
    return re.compile("|".join(rf"(?<![a-z]){phrase}(?![a-z'])" if phrase.isascii() else phrase for phrase in phrases))


def _count_connective_tokens(text: str) -> int | None:
    """Return how many leading tokens of the normalized clause `text` to drop, or None if it cannot be quoted."""
    connective = _compile_class_pattern("connective").match(text)
    remainder = text[connective.end() :].lstrip() if connective else text
    if _compile_class_pattern("subordinator").match(remainder) or _compile_class_pattern("profanity").search(text):
        return None
    if UNQUOTABLE_TEXT.search(text) or COMPARISON.search(text) or OFF_TOPIC_OR_INCOMPLETE.search(remainder):
        return None
    if not connective:
        return 0
    if len(remainder) < MIN_LENGTH.max():
        return None
    return 1 if connective[0].isascii() else len(connective[0])


def _score_clauses(opinions: Opinions, first_word: Ints, end_word: Ints) -> Floats:
    """Score the clause of each opinion, given as a word range. The score is NaN if the clause cannot be quoted."""
    words = opinions.words
    batch = opinions.batch
    tokens = batch.tokens
    start = words.start[first_word]
    end = words.end[end_word - 1]
    is_chinese = words.is_han[opinions.start].astype(np.intp)
    length = end - start
    is_quotable = (length >= MIN_LENGTH[is_chinese]) & (length <= MAX_LENGTH[is_chinese]) & ~opinions.is_irrealis
    # Even a weak span of the other polarity makes the clause ambiguous.
    first_span = batch.spans.start.searchsorted(start)
    end_span = batch.spans.start.searchsorted(end)
    positive_count = count_in_ranges(batch.spans.weight > 0, first_span, end_span)
    negative_count = end_span - first_span - positive_count
    is_quotable &= np.where(opinions.weight < 0, positive_count, negative_count) == 0

    scores = -np.abs(np.log(length / IDEAL_LENGTH[is_chinese]))
    scores += ASPECT_BONUS * (opinions.aspect_start < opinions.aspect_end)
    is_sentence_start = np.append(tokens.kinds <= CharacterKind.SENTENCE_END.value, True)
    scores += SENTENCE_BONUS * is_sentence_start[start - 1] + SENTENCE_BONUS * is_sentence_start[end]
    # Other content makes it likelier that the clause runs on, or that the opinion is about something else.
    is_content = (words.word_class < WordClass.DEGREE.value) | words.has_class(WordClass.QUALITY)
    unrelated_count = count_in_ranges(is_content, first_word, end_word)
    unrelated_count -= count_in_ranges(is_content, opinions.start, opinions.end)
    unrelated_count -= count_in_ranges(is_content, opinions.aspect_start, opinions.aspect_end)
    scores -= UNRELATED_WORD_PENALTY[is_chinese] * unrelated_count
    is_quotable &= unrelated_count <= MAX_UNRELATED_WORDS[is_chinese]
    return np.where(is_quotable, scores, np.nan)


def _mask_judgements(opinions: Opinions, tagged: TaggedOpinions) -> Bools:
    """Return which opinions state a listed quality, or are a clear predicate directly after their aspect."""
    words = opinions.words
    has_aspect = opinions.aspect_start < opinions.aspect_end
    follows_aspect = has_aspect & (opinions.aspect_end <= opinions.start)
    gap = count_in_ranges(words.word_class < WordClass.DEGREE.value, opinions.aspect_end, opinions.start)
    mask: Bools = follows_aspect & (gap == 0) & (np.abs(opinions.weight) >= MIN_UNLISTED_WEIGHT)
    mask[tagged.row[tagged.quality >= 0]] = True
    # A Chinese noun after its opinion is modified only through 的: 好吃的蛋糕, but not 感谢快递.
    has_object = has_aspect & ~follows_aspect & words.is_han[opinions.start]
    return mask & ~(has_object & ~words.has_class(WordClass.LINKER)[opinions.end])


def iter_quotable_clauses(opinions: Opinions, tagged: TaggedOpinions, max_per_review: int) -> Iterator[QuotableClause]:
    """Yield the quotable clauses, once per opinion, from each review's `max_per_review` best opinions."""
    words = opinions.words
    tokens = opinions.batch.tokens
    clause = words.clause[opinions.start]
    first_word = words.clause.searchsorted(clause) + 1  # after the punctuation
    end_word = words.clause.searchsorted(clause, "right")
    scores = _score_clauses(opinions, first_word, end_word)
    scores[tagged.row[is_specific_tag(tagged.tag)]] += TAG_BONUS
    rows = np.flatnonzero(_mask_judgements(opinions, tagged) & ~np.isnan(scores))
    rows = rows[np.lexsort((-scores[rows], opinions.review[rows]))]
    reviews = opinions.review[rows]
    rows = rows[np.arange(len(rows)) - reviews.searchsorted(reviews) < max_per_review]

    start = words.start[first_word[rows]]
    end = words.end[end_word[rows] - 1]
    connective_lengths = list(map(_count_connective_tokens, tokens.decode_spans(start, end)))
    start = np.minimum(start + np.array([length or 0 for length in connective_lengths], np.intp), end - 1)
    tags_by_row = dict(zip(tagged.row.tolist(), tagged.tag.tolist(), strict=True))
    columns = (column.tolist() for column in (rows, *tokens.to_source_offsets(start, end)))
    for length, row, review, field, text_start, text_end in zip(connective_lengths, *columns, strict=True):
        if length is not None:
            yield QuotableClause(
                review=review,
                field=field,
                start=text_start,
                end=text_end,
                is_negative=bool(opinions.weight[row] < 0),
                tag=tags_by_row.get(row),
                score=float(scores[row]),
            )
