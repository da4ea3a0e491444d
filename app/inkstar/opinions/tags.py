"""Group the opinions that say the same into tags: 快递很快 and 送货速度快 are both 物流快.

A tag is a 64-bit hash of its aspect and its quality, with two flags in its lowest bits. It needs no dictionary, so it
is equal in every batch and every model, and a snapshot stores no text for it.
"""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.opinions.extraction import Opinions, count_in_ranges
from inkstar.opinions.vocabulary import WordClass, load_vocabulary, read_vocabulary_file
from inkstar.text.tokenization import expand_ranges, mix_hash

NEGATIVE_FLAG = np.uint64(1)
# The aspect or the quality is in the vocabulary and says something definite, so a summary may show the tag.
SPECIFIC_FLAG = np.uint64(2)
MAX_LITERAL_WORDS = 4
MAX_OPPOSING_SCORE = 0.6
MIN_LITERAL_WEIGHT = 1.2  # weaker lexicon entries only hint at a mood: 居然, "had to"
OMITTED_CLASSES = (WordClass.PUNCTUATION, WordClass.DEGREE, WordClass.COPULA, WordClass.PARTICLE)
IS_LITERAL_CLASS = ~np.isin(list(WordClass), OMITTED_CLASSES)


class TaggedOpinions(NamedTuple):
    """A row per opinion that has a tag."""

    row: Ints  # into Opinions
    tag: Ints
    aspect: Ints  # an index into the vocabulary's aspects, or -1
    noun_start: Ints  # the words of an aspect that is not in the vocabulary; an empty range otherwise
    noun_end: Ints
    quality: Ints  # an index into the vocabulary's qualities, or -1 if the tag uses the opinion's own words


class TagRows(NamedTuple):
    """A row per distinct review and tag, sorted by review."""

    review: Ints
    tag: Ints


NO_TAG_ROWS = TagRows(review=np.zeros(0, np.int32), tag=np.zeros(0, np.uint64))


def is_negative_tag(tags: Ints) -> Bools:
    mask: Bools = tags & NEGATIVE_FLAG != 0
    return mask


def is_specific_tag(tags: Ints) -> Bools:
    mask: Bools = tags & SPECIFIC_FLAG != 0
    return mask


def get_aspect_hashes(tags: Ints) -> Ints:
    """Return the hash of each tag's aspect, or 0 if it has none."""
    hashes: Ints = tags >> np.uint64(32)
    return hashes


def format_tag_id(tag: int) -> str:
    return f"{tag:016x}"


def parse_tag_id(tag_id: str) -> np.uint64:
    return np.uint64(int(tag_id, 16))


def _mask_literal_words(opinions: Opinions) -> Bools:
    """Return which words belong in the text of a tag. Degree words do not, so 很掉漆 and 掉漆了 share one."""
    words = opinions.words
    return IS_LITERAL_CLASS[words.word_class] & ~(words.has_class(WordClass.EXCESS) & words.is_han)


def _hash_word_ranges(opinions: Opinions, start: Ints, end: Ints, word_mask: Bools) -> Ints:
    """Return a uint32 hash of the words in each range for which `word_mask` is true. It is 0 if there is none."""
    words = opinions.words
    token_ids = opinions.batch.tokens.ids
    indices = expand_ranges(start, end - start)
    first_tokens = token_ids[words.start[indices]]
    last_tokens = token_ids[words.end[indices] - 1]
    totals = np.zeros(len(indices) + 1, np.uint32)
    np.cumsum(mix_hash(mix_hash(first_tokens) + last_tokens) * word_mask[indices], out=totals[1:], dtype=np.uint32)
    range_ends = np.cumsum(end - start)
    hashes: Ints = totals[range_ends] - totals[range_ends - (end - start)]
    return hashes


def _find_qualities(opinions: Opinions) -> Ints:
    """Return the quality of each opinion that is a listed word with modifiers, after negation, and otherwise -1."""
    vocabulary = load_vocabulary()
    words = opinions.words
    quality_words = np.concatenate(([0], np.flatnonzero(words.has_class(WordClass.QUALITY))))
    head = quality_words[quality_words.searchsorted(opinions.end) - 1]
    is_content = (words.word_class < WordClass.DEGREE.value) & ~words.has_class(WordClass.LINKER)
    is_content &= ~words.has_class(WordClass.DETERMINER) & ~words.has_class(WordClass.GENERIC)
    is_listed = (head >= opinions.start) & (count_in_ranges(is_content, opinions.start, opinions.end) == 0)
    quality = words.quality[head]
    negator_count = count_in_ranges(words.has_class(WordClass.NEGATOR), opinions.start, opinions.end)
    is_negative = opinions.weight < 0
    quality = np.where(vocabulary.is_overall[quality], quality & ~1 | is_negative, quality ^ (negator_count & 1))
    qualities: Ints = np.where(is_listed, quality, -1)
    return qualities


def _find_aspects(opinions: Opinions) -> tuple[Ints, Ints]:
    """Return each opinion's listed aspect or -1, and the first word of its head noun."""
    words = opinions.words
    head = opinions.aspect_end - 1
    has_aspect = opinions.aspect_start < opinions.aspect_end
    modifier = head - 1 - words.has_class(WordClass.LINKER)[head - 1]
    has_modifier = modifier >= opinions.aspect_start
    is_attribute = words.has_class(WordClass.ATTRIBUTE)[head] & has_modifier & (words.aspect[modifier] >= 0)
    aspect = np.where(has_aspect, words.aspect[np.where(is_attribute, modifier, head)], -1)
    is_suffix = words.is_han[head] & (words.end[head] - words.start[head] == 1) & has_modifier  # 膜 in 保护膜
    return aspect, np.where(has_aspect, head - is_suffix, opinions.aspect_end)


def _is_likely_aspect(opinions: Opinions, noun_start: Ints, quality: Ints) -> Bools:
    """Return whether an unlisted noun is likely to be an aspect, and not a name, a topic or a fragment of a word.

    It must be the subject, directly before its opinion: 吸力很不错, but not 喜欢兔子. In English it may also be a
    single noun directly after it.
    """
    words = opinions.words
    is_content = words.word_class < WordClass.DEGREE.value
    is_subject = opinions.aspect_end <= opinions.start
    is_subject &= count_in_ranges(is_content, opinions.aspect_end, opinions.start) == 0
    is_character = words.end[opinions.aspect_end - 1] - words.start[noun_start] == 1
    is_relative = load_vocabulary().quality_sign[quality] == 0  # 皮厚 and 肉多 are common
    is_chinese_aspect = is_subject & (~is_character | is_relative) & ~words.is_name[noun_start]
    is_modified = (opinions.aspect_start == opinions.end) & (opinions.aspect_end == opinions.end + 1)
    return np.where(words.is_han[opinions.start], is_chinese_aspect, is_subject | is_modified)


def assign_tags(opinions: Opinions) -> TaggedOpinions:
    """Tag the opinions that state a fact and say more than "good" or "bad" about the whole item."""
    vocabulary = load_vocabulary()
    is_negative = opinions.weight < 0
    quality = _find_qualities(opinions)
    aspect, noun_start = _find_aspects(opinions)
    implied_aspect = vocabulary.implied_aspect[quality]
    is_self_contained = vocabulary.is_standalone[quality] | (implied_aspect >= 0)
    # Only the first opinion about a subject is surely about it: compare 物流快很好用.
    repeats_subject = np.diff(opinions.aspect_start, prepend=-1) == 0
    aspect = np.where((aspect < 0) | (is_self_contained & repeats_subject), implied_aspect, aspect)
    aspect[vocabulary.is_standalone[quality] & (aspect == implied_aspect)] = -1
    # 杯子漏水 and 漏水 are one complaint, so only a quality that needs a subject keeps an unlisted noun.
    noun_end = np.where((aspect >= 0) | is_self_contained | (quality < 0), noun_start, opinions.aspect_end)
    has_subject = (aspect >= 0) | (noun_start < noun_end)
    contradicts_quality = vocabulary.quality_sign[quality] * opinions.weight < 0
    quality = vocabulary.merged_quality[aspect, quality]

    is_listed = quality >= 0
    is_tagged_quality = (has_subject | is_self_contained) & (vocabulary.quality_hashes[quality] != 0)
    is_tagged_quality &= ~contradicts_quality
    is_tagged_quality &= (noun_start == noun_end) | _is_likely_aspect(opinions, noun_start, quality)
    # Unlisted words make tags too, so that the complaints report shows a defect that nobody foresaw.
    is_tagged_literal = ((aspect >= 0) | is_negative) & (opinions.end - opinions.start <= MAX_LITERAL_WORDS)
    # In "painfully slow", the first opinion only modifies the second.
    is_tagged_literal[:-1] &= (opinions.end[:-1] != opinions.start[1:]) | opinions.words.is_han[opinions.start[1:]]
    is_tagged_literal &= np.abs(opinions.weight) >= MIN_LITERAL_WEIGHT
    rows = np.flatnonzero(np.where(is_listed, is_tagged_quality, is_tagged_literal) & ~opinions.is_irrealis)

    word_mask = _mask_literal_words(opinions)
    aspect_hashes = _hash_word_ranges(opinions, noun_start[rows], noun_end[rows], word_mask)
    aspect_hashes += vocabulary.aspect_hashes[aspect[rows]]
    literal_end = np.where(is_listed, opinions.start, opinions.end)
    quality_hashes = _hash_word_ranges(opinions, opinions.start[rows], literal_end[rows], word_mask)
    quality_hashes += vocabulary.quality_hashes[quality[rows]]
    tag = aspect_hashes.astype(np.uint64) << np.uint64(32) | quality_hashes & ~np.uint32(3)
    tag |= is_negative[rows] * NEGATIVE_FLAG
    tag |= ((aspect >= 0) | is_listed)[rows] * SPECIFIC_FLAG
    has_words = quality_hashes != 0
    rows = rows[has_words]
    return TaggedOpinions(
        row=rows,
        tag=tag[has_words],
        aspect=aspect[rows],
        noun_start=noun_start[rows],
        noun_end=noun_end[rows],
        quality=quality[rows],
    )


def list_review_tags(opinions: Opinions, review_scores: Floats) -> TagRows:
    """Return each review's distinct tags.

    An opinion that opposes a clear review is usually about something else (a boring life, in praise of a film), so it
    counts only if both its aspect and its quality are listed.

    Args:
        review_scores: The sentiment scores, shape (reviews,).
    """
    tagged = assign_tags(opinions)
    review = opinions.review[tagged.row]
    is_opposed = review_scores[review] * np.sign(opinions.weight[tagged.row]) < -MAX_OPPOSING_SCORE
    is_listed = (tagged.aspect >= 0) & (tagged.quality >= 0)
    rows = np.flatnonzero(~is_opposed | is_listed)
    rows = rows[np.lexsort((tagged.tag[rows], review[rows]))]
    review = review[rows]
    tag = tagged.tag[rows]
    is_first = np.ones(len(tag), bool)
    is_first[1:] = (review[1:] != review[:-1]) | (tag[1:] != tag[:-1])
    return TagRows(review=review[is_first], tag=tag[is_first])


def format_tag_texts(opinions: Opinions, tagged: TaggedOpinions) -> list[str]:
    """Return the text of each row's tag."""
    vocabulary = load_vocabulary()
    words = opinions.words
    word_mask = _mask_literal_words(opinions)
    word_texts = opinions.batch.tokens.decode_spans(words.start[:-1], words.end[:-1])
    texts = []
    for row, _, aspect, noun_start, noun_end, quality in zip(*(column.tolist() for column in tagged), strict=True):
        start, end = opinions.start[row], opinions.end[row]
        is_chinese = bool(words.is_han[start:end].any())
        separator = "" if is_chinese else " "
        subject = vocabulary.aspect_labels[aspect] if aspect >= 0 else separator.join(word_texts[noun_start:noun_end])
        literal = separator.join(word_texts[index] for index in range(start, end) if word_mask[index])
        tag_format = read_vocabulary_file("zh" if is_chinese else "en")[
            "tag_format" if quality >= 0 else "literal_format"
        ]
        predicate = vocabulary.quality_labels[quality] if quality >= 0 else literal
        texts.append(tag_format.format(aspect=subject, quality=predicate).strip(" :"))
    return texts
