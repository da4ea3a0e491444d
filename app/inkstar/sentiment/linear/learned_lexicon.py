"""List the sentiment words that the default model learned.

The model stores only hashes, so their text is recovered from the reviews. It also weights topics that merely correlate
with sentiment (人生, a character's name); those stay in the model, but are not listed.
"""

from string import punctuation
from typing import NamedTuple

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints, concatenate_columns
from inkstar.sentiment.base import MAX_LEARNED_WORDS, LearnedWord
from inkstar.sentiment.lexicon_scoring import ParsedBatch, parse_documents
from inkstar.sentiment.linear.evidence import mask_unmatched_tokens
from inkstar.sentiment.linear.features import FeatureKeys, compute_feature_keys
from inkstar.sentiment.linear.training import TrainingResult
from inkstar.text.batching import split_batches
from inkstar.text.content_words import WordClass, classify_word
from inkstar.text.language import Language
from inkstar.text.lexicon import Lexicon
from inkstar.text.normalization import CharacterKind
from inkstar.text.token_classes import TokenClass, classify_tokens

MAX_BATCHES = 12  # an important word is frequent enough to occur in these
MAX_CANDIDATES = 5 * MAX_LEARNED_WORDS
MIN_DOCUMENT_FREQUENCY = 5
MIN_Z_SCORE = 2.5
MIN_OPINION_LOG_ODDS = 1.0
MIN_FACT_LOG_ODDS = 2.0  # for a noun or verb; a topic has a weaker association
MIN_OCCURRENCES = 3  # in those batches
MIN_UNMATCHED_SHARE = 0.8  # 弄玄 mostly occurs inside the lexicon entry 故弄玄虚
MAX_NEIGHBOR_SHARE = 0.6  # 辨率 mostly follows 分
MIN_NEW_WORD_COHESION = 0.6  # an unlisted word's frequency, relative to that of its more frequent character
MIN_GRADED_SHARE = 0.15  # of the occurrences of a noun or verb, for it to count as an opinion: 很鸡汤, "so tinny"
MIN_GRADED_OCCURRENCES = 2


class LearnedLexicon(NamedTuple):
    words: list[LearnedWord]  # strongest first
    ngram_keys: Ints  # sorted: the feature keys of the opinion words that are not in the lexicon


class _Occurrences(NamedTuple):
    """A row per occurrence of a candidate feature that is a single word, an emoji or two Chinese characters."""

    row: Ints  # of the feature
    is_unmatched: Bools
    is_graded: Bools  # it follows an intensifier
    is_exempt: Bools  # an emoji, or a word in a language without a lexicon: there is no test of its word class
    left_id: Ints  # the Chinese character before it, unless that is an intensifier; otherwise 0
    right_id: Ints  # the Chinese character after it, unless that is a particle; otherwise 0
    token_frequency: Ints  # the document frequency of its more frequent token


def _find_occurrences(
    batch: ParsedBatch, keys: FeatureKeys, result: TrainingResult, is_candidate: Bools
) -> tuple[_Occurrences, dict[int, str]]:
    """Return the occurrences in `batch`, and the text of each feature row among them."""
    tokens, model = batch.tokens, result.model
    is_han = tokens.kinds == CharacterKind.HAN.value
    is_bigram = is_han | (tokens.kinds == CharacterKind.SYLLABLE.value)
    is_bigram &= np.roll(is_bigram, 1)
    is_emoji = tokens.kinds == CharacterKind.EMOJI.value
    token_keys = np.where(is_bigram, keys.bigrams, keys.unigrams)
    last = np.flatnonzero(is_bigram | is_emoji | (tokens.kinds >= CharacterKind.LATIN.value))
    last = last[np.isin(token_keys[last], model.keys[is_candidate])]
    first = last - is_bigram[last]
    rows = model.find_rows(token_keys[last])
    is_unmatched = mask_unmatched_tokens(batch)
    is_graded = classify_tokens(tokens, first - 1) & TokenClass.INTENSIFIER.value != 0
    has_left = is_han[first - 1] & ~is_graded
    has_right = is_han.take(last + 1, mode="wrap") & (
        classify_tokens(tokens, last + 1) & TokenClass.PARTICLE.value == 0
    )
    occurrences = _Occurrences(
        row=rows,
        is_unmatched=is_unmatched[first] & is_unmatched[last],
        is_graded=is_graded,
        is_exempt=is_emoji[last] | (batch.language[tokens.review[last]] == Language.OTHER.value),
        left_id=tokens.ids[first - 1] * has_left,
        right_id=tokens.ids.take(last + 1, mode="wrap") * has_right,
        token_frequency=result.document_frequency[model.find_rows(keys.unigrams[np.stack([first, last])])].max(axis=0),
    )
    unique_rows, indices = np.unique(rows, return_index=True)
    texts = tokens.decode_spans(first[indices], last[indices] + 1)
    return occurrences, dict(zip(unique_rows.tolist(), texts, strict=True))


def _find_lexicon_entries(
    batch: ParsedBatch, keys: FeatureKeys, lexicon: Lexicon, result: TrainingResult
) -> dict[int, str]:
    """Map feature rows to the lexicon entries that occur in `batch` with their usual sign."""
    spans = batch.spans
    has_usual_sign = (spans.entry >= 0) & (lexicon.weights[spans.entry] != 0)
    has_usual_sign &= ~spans.polarity_flipped & ~spans.is_overridden
    rows = result.model.find_rows(keys.spans[has_usual_sign])
    entries = set(zip(rows.tolist(), spans.entry[has_usual_sign].tolist(), strict=True))
    return {row: lexicon.phrases[entry] for row, entry in entries}


def _count_top_neighbor(rows: Ints, neighbor_ids: Ints, row_count: int) -> Ints:
    """Return how often each feature row has its most frequent nonzero neighbor."""
    packed, counts = np.unique((rows.astype(np.int64) << 32 | neighbor_ids)[neighbor_ids != 0], return_counts=True)
    max_counts = np.zeros(row_count, np.intp)
    np.maximum.at(max_counts, packed >> 32, counts)
    return max_counts


def _select_words(occurrences: _Occurrences, texts: dict[int, str], result: TrainingResult) -> dict[int, bool]:
    """Return the rows of `texts` to list, and whether each is an opinion word rather than a fact such as 铁锈."""
    rows, frequency = occurrences.row, result.document_frequency
    row_count = len(frequency)

    def count_occurrences(mask: Bools) -> Ints:
        return np.bincount(rows[mask], minlength=row_count)

    counts = np.bincount(rows, minlength=row_count)
    is_word = (counts >= MIN_OCCURRENCES) & (
        count_occurrences(occurrences.is_unmatched) >= MIN_UNMATCHED_SHARE * counts
    )
    for neighbor_ids in (occurrences.left_id, occurrences.right_id):
        is_word &= _count_top_neighbor(rows, neighbor_ids, row_count) < MAX_NEIGHBOR_SHARE * counts
    min_graded_counts = np.maximum(MIN_GRADED_SHARE * counts, MIN_GRADED_OCCURRENCES)
    is_gradable = count_occurrences(occurrences.is_graded) >= min_graded_counts
    is_gradable |= count_occurrences(occurrences.is_exempt) > 0
    is_cohesive = count_occurrences(frequency[rows] >= MIN_NEW_WORD_COHESION * occurrences.token_frequency) > 0
    strength = np.abs(result.log_odds_ratio)
    is_opinion_by_row = {}
    for row in np.flatnonzero(is_word & (strength >= MIN_OPINION_LOG_ODDS)).tolist():
        word_class = classify_word(texts[row])
        if word_class == WordClass.OTHER or (word_class == WordClass.UNLISTED and not is_cohesive[row]):
            continue
        is_opinion = word_class != WordClass.CONTENT or bool(is_gradable[row])
        if is_opinion or strength[row] >= MIN_FACT_LOG_ODDS:
            is_opinion_by_row[row] = is_opinion
    return is_opinion_by_row


def _find_proper_nouns(words: set[str], documents: Documents) -> set[str]:
    """Return the ASCII words that never occur in lower case in `documents`."""
    ascii_words = {word for word in words if word.isascii()}
    if not ascii_words:
        return ascii_words
    raw_words = set(" ".join([*documents.text, *documents.pros, *documents.cons]).split())
    return ascii_words - {word.strip(punctuation) for word in raw_words}


def _rank_candidates(result: TrainingResult, weights: Floats) -> Ints:
    """Return the feature rows with a significant association, by absolute weight. Regression also weights rare ones."""
    is_frequent = (result.document_frequency >= MIN_DOCUMENT_FREQUENCY) & ~result.is_item_specific
    significant = np.flatnonzero(is_frequent & (np.sign(weights) * result.z_score >= MIN_Z_SCORE))
    return significant[np.argsort(-np.abs(weights[significant]), kind="stable")[:MAX_CANDIDATES]]


def build_learned_lexicon(result: TrainingResult, documents: Documents, lexicon: Lexicon) -> LearnedLexicon:
    """Select the words among the features of `result`, which was trained on `documents` with `lexicon`."""
    weights = result.model.weights.mean(axis=1)
    ranking = _rank_candidates(result, weights)
    if not len(ranking):
        return LearnedLexicon(words=[], ngram_keys=np.zeros(0, np.uint32))
    is_candidate = np.zeros(len(weights), bool)
    is_candidate[ranking] = True
    parts = []
    ngram_texts: dict[int, str] = {}
    entry_texts: dict[int, str] = {}
    row_slices = split_batches(documents)[:MAX_BATCHES]
    for rows in row_slices:
        batch = parse_documents(documents.take(rows), lexicon)
        keys = compute_feature_keys(batch)
        occurrences, batch_texts = _find_occurrences(batch, keys, result, is_candidate)
        parts.append(occurrences)
        ngram_texts |= batch_texts
        entry_texts |= _find_lexicon_entries(batch, keys, lexicon, result)
    occurrences = _Occurrences(*concatenate_columns(parts))
    is_opinion = _select_words(occurrences, ngram_texts, result)
    ngram_texts = {row: ngram_texts[row] for row in is_opinion}
    proper_nouns = _find_proper_nouns(set(ngram_texts.values()), documents.take(slice(row_slices[-1].stop)))
    ngram_texts = {row: text for row, text in ngram_texts.items() if text not in proper_nouns}

    words: dict[str, LearnedWord] = {}
    for row in ranking.tolist():
        text = entry_texts.get(row) or ngram_texts.get(row)
        if text and text not in words:
            weight = round(float(weights[row]), 3)
            review_count = int(result.document_frequency[row])
            words[text] = LearnedWord(text=text, weight=weight, reviews=review_count, seeded=row in entry_texts)
    ngram_keys = result.model.keys[[row for row in ngram_texts if is_opinion[row]]]
    return LearnedLexicon(words=list(words.values())[:MAX_LEARNED_WORDS], ngram_keys=ngram_keys)
