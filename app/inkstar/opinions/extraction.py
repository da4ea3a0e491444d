"""Extract (aspect, opinion, polarity) triples: attach each sentiment span to a noun phrase of its clause.

Every step is an array operation over the words of a whole batch. Unless it says otherwise, a position is a word index.
"""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.opinions.segmentation import Words, segment_clauses
from inkstar.opinions.vocabulary import WordClass, load_vocabulary
from inkstar.sentiment.base import SkipReason
from inkstar.sentiment.lexicon_scoring import ParsedBatch
from inkstar.text.language import Language
from inkstar.text.lexicon import Role
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import expand_ranges

MIN_WEIGHT = 0.31  # weaker spans are hearsay, conditions, or negators of unknown words
QUALITY_WEIGHT = 1.0  # of a quality that the sentiment lexicon did not match
MAX_ASPECT_WORDS = 3
MAX_CHINESE_GAP = 4  # words between a subject and its opinion
MAX_ENGLISH_GAP = 4
IRREALIS_ROLES = ("DESIDERATIVE", "DESIDERATIVE_AFTER", "HEARSAY", "CONDITIONAL", "RHETORICAL", "QUESTION")
IS_IRREALIS_ROLE = np.array([role.name in IRREALIS_ROLES for role in Role])


class OpinionSpans(NamedTuple):
    """A row per opinion, in order of position."""

    start: Ints
    end: Ints
    weight: Floats

    def take(self, rows: Ints) -> OpinionSpans:
        return OpinionSpans(start=self.start[rows], end=self.end[rows], weight=self.weight[rows])


class NounPhrases(NamedTuple):
    """A row per maximal run of nouns, in order of position, between two empty rows that belong to no clause."""

    start: Ints
    end: Ints
    clause: Ints


class Opinions(NamedTuple):
    """All fields but the first two have a row per opinion, in order of position."""

    batch: ParsedBatch
    words: Words
    review: Ints
    weight: Floats  # its sign is the polarity
    start: Ints  # the opinion's words, without the aspect
    end: Ints
    aspect_start: Ints  # equal to `aspect_end` if the text names no aspect
    aspect_end: Ints
    is_irrealis: Bools  # its clause is a wish, a condition, hearsay or a question


class OpinionOffsets(NamedTuple):
    """A row per opinion. Offsets are code points in the raw text of the field."""

    review: Ints
    field: Ints  # an index into TEXT_FIELDS
    start: Ints
    end: Ints
    aspect_start: Ints  # equal to `aspect_end` and `start` if there is no aspect
    aspect_end: Ints
    is_negative: Bools


def count_in_ranges(mask: Bools, start: Ints, end: Ints) -> Ints:
    """Return the number of true entries in each `mask[start:end]`."""
    totals = np.zeros(len(mask) + 1, np.int32)
    np.cumsum(mask, out=totals[1:])
    counts: Ints = totals[end] - totals[start]
    return counts


def _mask_analyzable_reviews(batch: ParsedBatch) -> Bools:
    mask: Bools = (batch.reason == SkipReason.NONE.value) & (batch.language != Language.OTHER.value)
    return mask


def _select_spans(batch: ParsedBatch) -> Ints:
    """Return the rows of `batch.spans` that judge something. Emoticons and descriptive words (a sad plot) do not."""
    spans = batch.spans
    matches = batch.matches
    review = batch.tokens.review[spans.start]
    is_selected = _mask_analyzable_reviews(batch)
    is_excluded = matches.has_role(Role.DESCRIPTIVE) | matches.has_role(Role.EMOTICON) | matches.has_role(Role.CONTRAST)
    is_excluded_entry = np.isin(spans.entry, matches.entry[is_excluded], kind="table")
    is_strong = (np.abs(spans.weight) >= MIN_WEIGHT) & ~spans.is_overridden
    return np.flatnonzero(is_selected[review] & is_strong & ~is_excluded_entry)


def _align_spans(batch: ParsedBatch, rows: Ints, words: Words) -> OpinionSpans:
    """Convert the token spans at `rows` to word spans."""
    spans = batch.spans
    start = words.start.searchsorted(spans.start[rows], "right") - 1
    end = words.start.searchsorted(spans.end[rows])
    start += words.has_class(WordClass.PUNCTUATION)[start]
    # The 香 of 香菇 is part of a noun.
    is_fragment = (end - start == 1) & (words.word_class[start] <= WordClass.ATTRIBUTE.value)
    is_fragment &= spans.end[rows] - spans.start[rows] < words.end[start] - words.start[start]
    # So is a bare character that is directly followed by a noun: 香鸡排.
    is_character = words.is_han[start] & (spans.end[rows] - spans.start[rows] == 1)
    follows_noun = words.has_class(WordClass.ASPECT)[start - 1] | words.has_class(WordClass.ATTRIBUTE)[start - 1]
    continues_word = words.has_class(WordClass.NOUN)[end] | words.has_class(WordClass.CHARACTER)[end]
    is_fragment |= is_character & continues_word & ~follows_noun
    # The scope of a negator before two qualities is uncertain: 不高很划算.
    is_ambiguous = count_in_ranges(words.has_class(WordClass.QUALITY), start, end) > 1
    is_ambiguous &= words.has_class(WordClass.NEGATOR)[start] & words.is_han[start]
    keep_mask = (start < end) & ~is_fragment & ~is_ambiguous
    return OpinionSpans(start=start[keep_mask], end=end[keep_mask], weight=spans.weight[rows][keep_mask])


def _add_predicates(spans: OpinionSpans, words: Words, is_free: Bools) -> OpinionSpans:
    """Add the Chinese qualities that follow a degree word or an aspect (汤头浓郁), where `is_free` is true."""
    sign = load_vocabulary().quality_sign[words.quality]
    rows = np.flatnonzero((sign != 0) & is_free & words.is_han)
    previous_class = words.word_class[rows - 1]
    is_modified = (previous_class >= WordClass.DEGREE.value) & (previous_class <= WordClass.NEGATOR.value)
    is_word = (words.end[rows] - words.start[rows] > 1) | words.has_class(WordClass.PUNCTUATION)[rows + 1]
    is_predicate = is_modified | (is_word & (previous_class <= WordClass.ATTRIBUTE.value))
    start = (rows - is_modified)[is_predicate]
    rows = rows[is_predicate]
    start -= words.has_class(WordClass.NEGATOR)[start - 1]
    is_negated = count_in_ranges(words.has_class(WordClass.NEGATOR), start, rows) % 2 == 1
    weight = np.where(is_negated, -QUALITY_WEIGHT, QUALITY_WEIGHT) * sign[rows]
    return _merge_spans(spans, OpinionSpans(start=start, end=rows + 1, weight=weight))


def _add_adjectives(spans: OpinionSpans, words: Words, is_free: Bools, review_scores: Floats) -> OpinionSpans:
    """Add the first Chinese predicate of each clause that has no opinion yet (虾很大只), with its review's polarity.

    Args:
        review_scores: The sentiment score of each word's review, shape (words,).
    """
    previous_class = np.roll(words.word_class, 1)
    is_excessive = previous_class == WordClass.EXCESS.value
    is_modified = is_excessive | (previous_class == WordClass.DEGREE.value)
    is_adjective = words.has_class(WordClass.ADJECTIVE) | words.has_class(WordClass.QUALITY)
    is_content = is_adjective | words.has_class(WordClass.CHARACTER) | words.has_class(WordClass.NOUN)
    is_predicate = (is_modified & is_content) | (is_adjective & (previous_class <= WordClass.ATTRIBUTE.value))
    rows = np.flatnonzero(is_predicate & is_free & words.is_han & ~np.isin(words.clause, words.clause[spans.start]))
    rows = rows[np.diff(words.clause[rows], prepend=-1) != 0]
    weight = np.where(is_excessive[rows], -1, np.sign(review_scores[rows])) * MIN_WEIGHT
    is_polar = np.abs(weight) > 0
    start = rows - is_modified[rows]
    return _merge_spans(spans, OpinionSpans(start=start[is_polar], end=rows[is_polar] + 1, weight=weight[is_polar]))


def _merge_spans(first: OpinionSpans, second: OpinionSpans) -> OpinionSpans:
    merged = OpinionSpans(*concatenate_columns([first, second]))
    return merged.take(merged.start.argsort(kind="stable"))


def _mask_spans(word_count: int, start: Ints, end: Ints) -> Bools:
    mask = np.zeros(word_count, bool)
    mask[expand_ranges(start, end - start)] = True
    return mask


def _strip_aspects(spans: OpinionSpans, words: Words) -> OpinionSpans:
    """Shorten the spans that include their aspect: 物流很快, "high fees"."""
    start = spans.start.copy()
    end = spans.end.copy()
    is_noun = words.word_class <= WordClass.ATTRIBUTE.value
    is_listed = is_noun & ~words.has_class(WordClass.NOUN)
    for _ in range(MAX_ASPECT_WORDS):
        precedes_predicate = words.word_class[np.minimum(start + 1, end)] >= WordClass.DEGREE.value
        start += (end - start > 1) & is_noun[start] & (is_listed[start] | precedes_predicate)
    is_attributive = words.has_class(WordClass.QUALITY)[end - 2] & is_noun[end - 1] & ~words.is_han[end - 1]
    end -= (end - start > 1) & is_attributive
    return OpinionSpans(start=start, end=end, weight=spans.weight)


def _find_noun_phrases(words: Words, in_opinion: Bools) -> NounPhrases:
    is_noun = (words.word_class <= WordClass.ATTRIBUTE.value) & ~in_opinion
    # A character directly before a noun is usually part of its name: 烤鸭, 炸鸡.
    is_noun[:-1] |= words.has_class(WordClass.CHARACTER)[:-1] & ~in_opinion[:-1] & is_noun[1:]
    # 客服的态度 and 海鲜的部分 are one phrase each.
    is_dependent = is_noun & (words.word_class >= WordClass.GENERIC.value) & ~words.has_class(WordClass.CHARACTER)
    is_noun[1:-1] |= words.has_class(WordClass.LINKER)[1:-1] & is_noun[:-2] & is_dependent[2:]
    bounds = np.flatnonzero(is_noun[1:] != is_noun[:-1]) + 1
    end = bounds[1::2]
    start = np.maximum(bounds[::2], end - MAX_ASPECT_WORDS)
    last = len(is_noun) - 1
    return NounPhrases(
        start=np.concatenate(([0], start, [last])),
        end=np.concatenate(([0], end, [last])),
        clause=np.concatenate(([-2], words.clause[start], [words.clause[last] + 1])),
    )


def _attach_aspects(
    spans: OpinionSpans, words: Words, phrases: NounPhrases, in_opinion: Bools, continues_sentence: Bools
) -> Ints:
    """Return the row of `phrases` that each opinion is about, or 0. `continues_sentence` has shape (clauses,)."""
    clause = words.clause[spans.start]
    is_han = words.is_han[spans.start]
    previous = phrases.end.searchsorted(spans.start, "right") - 1
    following = np.minimum(phrases.start.searchsorted(spans.end), len(phrases.start) - 1)
    previous_end = phrases.end[previous]

    # The subject: 屏幕真的很清晰, "the screen is bright and sharp".
    gap = count_in_ranges(~in_opinion & (words.word_class < WordClass.DEGREE.value), previous_end, spans.start)
    is_near = np.where(is_han, gap <= MAX_CHINESE_GAP, gap <= 1)
    is_near &= is_han | (spans.start - previous_end <= MAX_ENGLISH_GAP)
    subject_start = phrases.start[previous]
    precedes_subject = words.word_class[subject_start - 1]
    is_subject = (precedes_subject == WordClass.DETERMINER.value) | (precedes_subject == WordClass.PUNCTUATION.value)
    is_subject |= words.aspect[previous_end - 1] >= 0
    has_copula = count_in_ranges(words.has_class(WordClass.COPULA), previous_end, spans.start) > 0
    is_subject &= has_copula | (gap == 0)
    # In "great sound and nice price", "sound" belongs to the opinion before it.
    is_subject &= has_copula | ~words.has_class(WordClass.COORDINATOR)[previous_end]
    has_subject = (phrases.clause[previous] == clause) & is_near & (is_han | is_subject)

    # The modified noun or the object: 好吃的蛋糕, "great sound", "love the sound".
    distance = phrases.start[following] - spans.end
    next_class = words.word_class[spans.end]
    is_linked = (distance == 1) & ((next_class == WordClass.LINKER.value) | (next_class == WordClass.DETERMINER.value))
    is_object = (phrases.clause[following] == clause) & (is_linked | (distance == 0))
    is_han_object = (phrases.clause[following] == clause) & is_han & (distance <= 2) & ~has_subject
    next_start = np.concatenate((spans.start[1:], [len(words.start)]))
    has_own_opinion = (
        is_han & (next_start - phrases.end[following] <= 1) & (words.clause.take(next_start, mode="clip") == clause)
    )
    prefers_object = is_object & np.where(is_han, is_linked & ~has_own_opinion, True)
    prefers_object &= ~has_subject | ~words.has_class(WordClass.GENERIC)[phrases.end[following] - 1]
    has_object = prefers_object | ((is_object | is_han_object) & ~has_subject & ~has_own_opinion)

    # The topic of a preceding clause without an opinion: 屏幕，很清晰.
    has_topic = is_han & (phrases.clause[previous] == clause - 1) & (np.diff(clause, prepend=-1) > 1)
    has_topic &= continues_sentence[clause]
    topic = np.where(has_topic, phrases.clause.searchsorted(clause - 1), 0)
    return np.where(has_object, following, np.where(has_subject, previous, topic))


def _add_conjuncts(spans: OpinionSpans, words: Words, phrases: NounPhrases, targets: Ints) -> tuple[OpinionSpans, Ints]:
    """Repeat each opinion whose subject is coordinated (味道和服务都好), and return the spans with their targets."""
    conjunct_end = phrases.end[targets - 1]
    is_coordinated = (targets > 1) & (phrases.end[targets] <= spans.start)
    is_coordinated &= (conjunct_end + 1 == phrases.start[targets]) & words.has_class(WordClass.COORDINATOR)[
        conjunct_end
    ]
    is_coordinated &= np.concatenate(([0], targets))[:-1] != targets - 1  # the conjunct has an opinion of its own
    rows = np.arange(len(targets)).repeat(1 + is_coordinated)
    is_conjunct = np.diff(rows, append=len(targets)) == 0
    return spans.take(rows), targets[rows] - is_conjunct


def _mask_irrealis_clauses(batch: ParsedBatch, clause_count: int) -> Bools:
    matches = batch.matches
    # A question mark is the first token of the next clause.
    marked_tokens = (matches.start - matches.has_role(Role.QUESTION))[IS_IRREALIS_ROLE[matches.role]]
    mask = np.zeros(clause_count + 1, bool)
    mask[batch.tokens.clause[marked_tokens]] = True
    return mask


def extract_opinions(batch: ParsedBatch, review_scores: Floats | None = None) -> Opinions:
    """Return the opinions of `batch`, which has at least one review.

    Args:
        review_scores: The sentiment scores, shape (reviews,). With them, the clauses without a sentiment span are
            searched too, for topics and for adjectives that the lexicon lacks. That is slower and less precise.
    """
    tokens = batch.tokens
    rows = _select_spans(batch)
    clause_count = int(tokens.clause[-1]) + 1
    clause_mask = np.full(clause_count, review_scores is not None)
    clause_mask[tokens.clause[batch.spans.end[rows] - 1]] = True
    clause_mask[tokens.clause[batch.spans.start[rows]]] = True
    words = segment_clauses(tokens, clause_mask)
    is_irrealis = _mask_irrealis_clauses(batch, clause_count)

    spans = _align_spans(batch, rows, words)
    is_matched = _mask_spans(len(tokens) + 1, batch.spans.start, batch.spans.end)
    is_free = ~is_matched[words.start] & ~is_matched[words.end - 1] & ~is_irrealis[words.clause]
    review = tokens.review.take(words.start, mode="clip")
    is_free &= _mask_analyzable_reviews(batch)[review]
    spans = _add_predicates(spans, words, is_free)
    if review_scores is not None:
        spans = _add_adjectives(spans, words, is_free, review_scores[review])
    spans = _strip_aspects(spans, words)
    in_opinion = _mask_spans(len(words.start), spans.start, spans.end)
    phrases = _find_noun_phrases(words, in_opinion)
    continues_sentence = tokens.kinds[tokens.kinds <= CharacterKind.SPACE.value] > CharacterKind.SENTENCE_END.value
    targets = _attach_aspects(spans, words, phrases, in_opinion, continues_sentence)
    spans, targets = _add_conjuncts(spans, words, phrases, targets)

    # A generic head is dropped (服务方面), and with it a phrase that has no other noun (东西).
    aspect_start = phrases.start[targets]
    aspect_end = phrases.end[targets]
    is_dropped = words.has_class(WordClass.GENERIC) | words.has_class(WordClass.LINKER)
    for _ in range(MAX_ASPECT_WORDS):
        aspect_end -= (aspect_start < aspect_end) & is_dropped[aspect_end - 1]
    has_noun = count_in_ranges(words.word_class <= WordClass.ATTRIBUTE.value, aspect_start, aspect_end) > 0
    return Opinions(
        batch=batch,
        words=words,
        review=review[spans.start],
        weight=spans.weight,
        start=spans.start,
        end=spans.end,
        aspect_start=np.where(has_noun, aspect_start, spans.start),
        aspect_end=np.where(has_noun, aspect_end, spans.start),
        is_irrealis=is_irrealis[words.clause[spans.start]],
    )


def locate_opinions(opinions: Opinions) -> OpinionOffsets:
    words = opinions.words
    to_source_offsets = opinions.batch.tokens.to_source_offsets
    review, field, start, end = to_source_offsets(words.start[opinions.start], words.end[opinions.end - 1])
    rows = np.flatnonzero(opinions.aspect_start < opinions.aspect_end)
    first_tokens = words.start[opinions.aspect_start[rows]]
    end_tokens = words.end[opinions.aspect_end[rows] - 1]
    aspect_start = start.copy()
    aspect_end = start.copy()
    _, _, aspect_start[rows], aspect_end[rows] = to_source_offsets(first_tokens, end_tokens)
    return OpinionOffsets(
        review=review,
        field=field,
        start=start,
        end=end,
        aspect_start=aspect_start,
        aspect_end=aspect_end,
        is_negative=opinions.weight < 0,
    )
