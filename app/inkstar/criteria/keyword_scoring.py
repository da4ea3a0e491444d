"""Extracts candidate keywords from a sample of reviews, and scores their association with each criterion."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from inkstar.criteria.builtin import read_word_list
from inkstar.criteria.clause_features import ClauseFeatures
from inkstar.criteria.clause_sentiment import (
    ClauseSentimentConfig,
    assign_review_folds,
    compute_overall_target,
    fit_clause_sentiment,
)
from inkstar.criteria.keywords import KeywordMatcher
from inkstar.criteria.mentions import ParsedReviews
from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse
from inkstar.numeric.statistics import center_columns, compute_damped_means
from inkstar.sentiment.lexicon_scoring import SentimentSpans
from inkstar.text import pos_tagging
from inkstar.text.language import contains_han, is_japanese
from inkstar.text.lexicon import load_lexicon
from inkstar.text.matching import PhraseMatcher, PhraseMatches
from inkstar.text.normalization import normalize_documents
from inkstar.text.tokenization import Tokens, tokenize_texts

MAX_TAGGED_TOKENS = 400_000  # tagging is slow, so it only proposes terms, and a matcher finds their occurrences
MIN_DOCUMENT_FREQUENCY = 4  # counted over fields: text, pros and cons
CHINESE_NOUN_TAGS = frozenset({"n", "nz", "vn"})
# A run of kanji or katakana before a particle, so that the default preset needs no Japanese tagger.
JAPANESE_NOUN = re.compile(r"(?:[\u3400-\u9fff]{2,6}|[\u30a1-\u30fc]{2,12})(?=[がはもをのにでとや、]|から)")
# A word after a determiner, and the word that follows it, as in "the crew was".
ENGLISH_NOUN = re.compile(r"\b(?:the|my|our|their|its|no) ([a-z]{2,30})(?= ([a-z]+)|[^\w -]|$)")

MIN_COOCCURRENCE_COUNT = 3
MIN_COOCCURRENCE_LIFT = 4
MIN_CONTEXT_LIFT = 2.5
MIN_RELATIVE_OPINION_RATE = 0.99  # below 1, so that equal rates pass despite rounding
MIN_OPINION_WEIGHT = 0.5
DAMPING_CLAUSES = 8
STEM_LENGTH = 5  # letters of an English word
MAX_COUNTED_MATCHES = 1000
MIN_MAIN_KEYWORD_FRACTION = 0.1  # of a criterion's matches; only such keywords contribute stems


class CandidateTerms(NamedTuple):
    """The frequent words of a sample."""

    words: list[str]
    is_noun: Bools  # shape (words,); false also for generic nouns and sentiment words
    opinion_rates: Floats  # shape (words,); the share of a word's occurrences that an opinion follows in its clause
    clause_matrix: Sparse  # shape (clauses, words); 1 where the clause contains the word


def extract_candidate_terms(documents: Documents, tokens: Tokens, spans: SentimentSpans) -> CandidateTerms:
    """Collect the frequent words of `documents`, which were parsed into `tokens` and `spans`."""
    frequencies = Counter[str]()
    noun_frequencies = Counter[str]()
    for text in tokens.text.decode_sections()[:: 1 + len(tokens) // MAX_TAGGED_TOKENS]:
        section_words, section_nouns = _extract_words_and_nouns(text)
        frequencies.update(section_words)
        noun_frequencies.update(section_nouns)
    words = sorted(word for word, frequency in frequencies.items() if frequency >= MIN_DOCUMENT_FREQUENCY)
    generic_nouns = normalize_documents(Documents.from_texts(read_word_list("generic_nouns"))).decode_sections()
    stop_words = {*generic_nouns, *load_lexicon().phrases}
    is_noun = [
        len(word) > 1 and word not in stop_words and noun_frequencies[word] >= max(2, frequencies[word] / 25)
        for word in words
    ]
    matches = PhraseMatcher(words).find_matches(tokens)
    clause_matrix = csr_array(
        (np.ones(len(matches.entry), bool), (tokens.clause[matches.start], matches.entry)),
        shape=(int(tokens.clause[-1]) + 1, len(words)),
    )

    # Normalization simplifies characters, so restore the spelling of the raw text: 電車, not 电车.
    entries, first_matches = np.unique(matches.entry, return_index=True)
    source_offsets = tokens.to_source_offsets(matches.start[first_matches], matches.end[first_matches])
    fields = (documents.text, documents.pros, documents.cons)
    for entry, review, field, start, end in zip(entries, *source_offsets, strict=True):
        if not words[entry].isascii() and end - start == len(words[entry]):
            words[entry] = fields[field][review][start:end]
    return CandidateTerms(
        words=words,
        is_noun=np.array(is_noun, bool),
        opinion_rates=_compute_opinion_rates(tokens, matches, spans, len(words)),
        clause_matrix=clause_matrix.astype(np.float64),
    )


def score_by_context(
    candidates: CandidateTerms, tokens: Tokens, keywords_by_criterion: Sequence[Sequence[str]]
) -> Floats:
    """Score candidates by co-occurrence and distributional similarity. Returns (words, criteria); 0 is unrelated.

    A word must co-occur with the criterion's keywords, and have similar contexts in the clauses without them. The first
    test alone would accept modifiers (很大 for 屏幕), and the second alone other aspects (电池 for 屏幕).
    A word that shares a stem with a main keyword (价位 with 价格) needs only the second. Any word must also be the
    subject of opinions as often as the average noun, which rejects mere circumstances (会员 for 物流).
    """
    matcher = KeywordMatcher(keywords_by_criterion)
    matches = matcher.find_matches(tokens)
    clause_matrix, unique_clauses = _deduplicate_clauses(candidates, matcher)
    clause_sizes = clause_matrix.sum(axis=1)
    word_frequencies = clause_matrix.sum(axis=0)
    word_stems = [_get_stem(word) for word in candidates.words]
    text = tokens.text.decode()
    noun_frequencies = word_frequencies * candidates.is_noun
    mean_opinion_rate = candidates.opinion_rates @ noun_frequencies / max(noun_frequencies.sum(), 1)
    is_subject = candidates.opinion_rates >= MIN_RELATIVE_OPINION_RATE * mean_opinion_rate

    scores = np.zeros((len(candidates.words), len(keywords_by_criterion)))
    for criterion in np.unique(matches.criterion).tolist():
        rows = np.flatnonzero(matches.criterion == criterion)
        has_keyword = np.isin(unique_clauses, tokens.clause[matches.start[rows]])
        base_rate = clause_sizes[has_keyword].sum() / max(clause_sizes.sum(), 1)
        if not base_rate:
            continue
        cooccurrence_counts = clause_matrix.T @ has_keyword.astype(float)
        cooccurrence_rates = compute_damped_means(cooccurrence_counts, word_frequencies, DAMPING_CLAUSES, base_rate)
        min_rate = min(MIN_COOCCURRENCE_LIFT * base_rate, 0.5)
        cooccurs = (cooccurrence_counts >= MIN_COOCCURRENCE_COUNT) & (cooccurrence_rates >= min_rate)
        affinities = np.maximum(cooccurrence_rates - base_rate, 0)
        context_lifts = _compute_context_lifts(clause_matrix, affinities, ~has_keyword & (clause_sizes > 1))
        main_stems = _find_main_stems(text, tokens.start[matches.start[rows]], tokens.end[matches.end[rows] - 1])
        shares_stem = np.array([stem in main_stems for stem in word_stems])
        is_related = (cooccurs | shares_stem) & (context_lifts >= MIN_CONTEXT_LIFT) & is_subject
        cooccurrence_lifts = cooccurrence_rates[is_related] / base_rate
        scores[is_related, criterion] = np.log(context_lifts[is_related]) * np.log1p(cooccurrence_lifts)
    return scores


def score_by_ratings(
    candidates: CandidateTerms, reviews: ParsedReviews, targets: Floats, config: ClauseSentimentConfig
) -> Floats:
    """Score how well the sentiment around each word predicts a criterion's deviation from the review's other ratings.

    Args:
        targets: Normalized ratings, shape (reviews, criteria), with NaN where unobserved.

    Returns:
        z-scores of shape (words, criteria), with 0 where they are not significant.
    """
    clauses = ClauseFeatures.from_reviews(reviews)
    folds = assign_review_folds(reviews.tokens, config)
    fit = fit_clause_sentiment([clauses], [folds], compute_overall_target(targets)[:, None], config)
    residuals = _compute_rating_residuals(targets, fit.tfidf_fit.out_of_fold_predictions)

    # The aspect and its opinion may be in adjacent clauses, so each clause also gets its sentence's sentiment.
    [sentiment] = fit.clause_sentiment
    sentences = reviews.tokens.sentence[reviews.tokens.clause.searchsorted(np.arange(len(sentiment)))]
    sentence_sentiment = np.bincount(sentences, weights=sentiment) / np.sqrt(np.bincount(sentences))
    sentiment = sentiment + sentence_sentiment[sentences]
    relative_sentiment = sentiment - clauses.average_by_review(sentiment).repeat(clauses.clause_counts)
    word_sentiment = clauses._replace(ngrams=candidates.clause_matrix).sum_by_review(relative_sentiment).tanh().T
    z_scores = word_sentiment @ residuals / np.sqrt(word_sentiment.power(2) @ residuals**2 + 1e-3)

    # Correction for multiple comparisons: the threshold rises with the number of more frequent nouns.
    noun_frequencies = candidates.clause_matrix.sum(axis=0) * candidates.is_noun
    frequency_ranks = np.argsort(np.argsort(-noun_frequencies, kind="stable"))
    thresholds = np.sqrt(2 * np.log(10 * frequency_ranks + 100))
    significant_scores: Floats = np.where(z_scores >= thresholds[:, None], z_scores, 0)
    return significant_scores


def _compute_opinion_rates(tokens: Tokens, matches: PhraseMatches, spans: SentimentSpans, word_count: int) -> Floats:
    is_opinion = np.abs(spans.weight) >= MIN_OPINION_WEIGHT
    starts = spans.start[is_opinion]
    ends = spans.end[is_opinion]
    if not len(starts):
        return np.zeros(word_count)
    # A span may begin with its subject (物流很快), but one that is hardly longer than the word is the word (杠杠的).
    following = np.minimum(starts.searchsorted(matches.start), len(starts) - 1)
    has_opinion = (starts[following] >= matches.end) | (ends[following] > matches.end + 1)
    has_opinion &= starts[following] >= matches.start
    has_opinion &= tokens.clause[starts[following]] == tokens.clause[matches.start]
    occurrence_counts = np.bincount(matches.entry, minlength=word_count)
    rates: Floats = np.bincount(matches.entry, has_opinion, word_count) / np.maximum(occurrence_counts, 1)
    return rates


def _extract_words_and_nouns(text: str) -> tuple[set[str], set[str]]:
    if is_japanese(text):
        nouns = set(JAPANESE_NOUN.findall(text))
        return nouns, nouns
    if contains_han(text):
        tagged = [pair for sentence in pos_tagging.SENTENCE.findall(text) for pair in pos_tagging.tag_chinese(sentence)]
        return {word for word, _ in tagged}, {word for word, tag in tagged if tag in CHINESE_NOUN_TAGS}
    function_words = pos_tagging.load_function_words()
    words = set(pos_tagging.extract_english_words(text))
    nouns = {word for word, next_word in ENGLISH_NOUN.findall(text) if not next_word or next_word in function_words}
    return words, words & nouns


def _deduplicate_clauses(candidates: CandidateTerms, matcher: KeywordMatcher) -> tuple[Sparse, Ints]:
    """Return the distinct rows of `candidates.clause_matrix`, with the keywords' columns zeroed, and their indices."""
    word_count = len(candidates.words)
    word_tokens = tokenize_texts(candidates.words)
    is_keyword = np.isin(np.arange(word_count), word_tokens.review[matcher.find_matches(word_tokens).start])
    row_hashes = candidates.clause_matrix @ np.random.default_rng(0).random(word_count)
    _, unique_clauses = np.unique(row_hashes, return_index=True)
    return csr_array(candidates.clause_matrix[unique_clauses] @ diags_array(1.0 - is_keyword)), unique_clauses


def _compute_context_lifts(clause_matrix: Sparse, affinities: Floats, clause_mask: Bools) -> Floats:
    """For each word, return the affinity of the other words in its clauses, as a multiple of the average.

    Args:
        affinities: How much more than the base rate each word co-occurs with the criterion, shape (words,).
        clause_mask: The clauses to count, shape (clauses,).
    """
    clause_weights = clause_mask / np.sqrt(np.maximum(clause_matrix.sum(axis=1) - 1, 1))
    affinity_sums = clause_matrix.T @ (clause_weights * (clause_matrix @ affinities))
    affinity_sums -= affinities * (clause_matrix.T @ clause_weights)
    clause_counts = clause_matrix.T @ clause_mask.astype(float)
    average_affinity = max(affinity_sums.sum() / max(clause_counts.sum(), 1), 1e-9)
    return compute_damped_means(affinity_sums / average_affinity, clause_counts, DAMPING_CLAUSES, prior_mean=1)


def _find_main_stems(text: str, starts: Ints, ends: Ints) -> set[str]:
    """Return the stems of the most frequent keywords among the matches `text[start:end]`."""
    step = 1 + len(starts) // MAX_COUNTED_MATCHES
    counts = Counter(text[start:end] for start, end in zip(starts[::step], ends[::step], strict=True))
    min_count = MIN_MAIN_KEYWORD_FRACTION * counts.total()
    return {_get_stem(keyword) for keyword, count in counts.items() if count >= min_count}


def _get_stem(word: str) -> str:
    """Return the prefix of an English word, or the first character of any other."""
    return word[:STEM_LENGTH] if word.isascii() else word[0]


def _compute_rating_residuals(targets: Floats, overall_predictions: Floats) -> Floats:
    """Regress each criterion on the mean of the review's other criteria. Returns (reviews, criteria); 0 if unobserved.

    Args:
        overall_predictions: Shape (reviews, 1). It replaces that mean where a review rates only one criterion.
    """
    is_observed = ~np.isnan(targets)
    centered = np.nan_to_num(center_columns(targets))
    other_counts = is_observed.sum(axis=1, keepdims=True) - 1
    other_means = (centered.sum(axis=1, keepdims=True) - centered) / np.maximum(other_counts, 1)
    predictors = np.where(other_counts > 0, other_means, overall_predictions)
    slopes = (centered * predictors).sum(axis=0) / ((predictors**2 * is_observed).sum(axis=0) + 1)
    residuals: Floats = is_observed * (centered - slopes * predictors)
    return residuals
