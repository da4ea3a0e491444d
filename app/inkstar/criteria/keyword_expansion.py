"""Keyword expansion: learns more keywords for each criterion from the built-in sets and a sample of the reviews."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from inkstar.criteria.base import CriteriaTrainingData
from inkstar.criteria.builtin import find_related_keywords, list_builtin_names
from inkstar.criteria.clause_sentiment import ClauseSentimentConfig
from inkstar.criteria.keyword_scoring import CandidateTerms, extract_candidate_terms, score_by_context, score_by_ratings
from inkstar.criteria.keywords import CriterionKeywords, KeywordMatcher
from inkstar.criteria.mentions import CriterionClauses, parse_reviews, parse_with_model
from inkstar.criteria.training_examples import TrainingExamples, estimate_token_counts
from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.sentiment.base import SentimentModel, has_review_text
from inkstar.text.tokenization import Tokens

SHORT_REVIEW_TOKENS = 20  # converts the token budget into an upper bound on the number of reviews


@dataclass(frozen=True, slots=True)
class KeywordExpansionConfig:
    max_sample_tokens: int = 800_000
    min_reviews: int = 20
    max_rating_keywords: int = 5  # per criterion, from `score_by_ratings`
    max_context_keywords: int = 20  # per criterion, from `score_by_context`
    max_mention_rate: float = 0.1  # ratings supply keywords only if a smaller fraction of reviews mention the criterion
    clause_sentiment: ClauseSentimentConfig = field(default_factory=ClauseSentimentConfig)


def expand_keywords(
    training_data: CriteriaTrainingData,
    examples: TrainingExamples,
    sentiment_model: SentimentModel,
    config: KeywordExpansionConfig,
) -> CriterionKeywords:
    """Return the declared keywords, plus those learned from the built-in sets, the ratings and word contexts."""
    keywords = CriterionKeywords.from_mappings(training_data.declared_keywords, {})
    rated_names = examples.criteria.names
    names = list(dict.fromkeys([*rated_names, *keywords.declared]))
    rows = _sample_reviews(training_data, examples.rows, config.max_sample_tokens) if names else examples.rows
    if not len(rows):
        return keywords
    documents = training_data.corpus.documents.take(rows)
    parsed = parse_with_model(documents, sentiment_model)
    tokens = parsed.tokens

    keywords = keywords.add_learned(names, _select_builtin_keywords(keywords, names, tokens))
    if len(rows) < config.min_reviews:
        return keywords

    candidates = extract_candidate_terms(documents, tokens, parsed.spans)
    lacks_keywords = np.array([not keywords.get_keywords(name) for name in rated_names], bool)
    is_example = np.isin(rows, examples.rows)
    if lacks_keywords.any() and is_example.sum() >= config.min_reviews:
        targets = np.full((len(rows), len(rated_names)), np.nan, np.float32)
        targets[is_example] = examples.targets[examples.rows.searchsorted(rows[is_example])]
        sentiment_predictions = training_data.sentiment_predictions.take(rows)
        reviews = parse_reviews(
            documents, sentiment_predictions, keywords.build_matcher(rated_names), sentiment_model, parsed
        )
        scores = score_by_ratings(candidates, reviews, targets, config.clause_sentiment)
        scores *= lacks_keywords & _is_rarely_mentioned(reviews.criterion_clauses, targets, config.max_mention_rate)
        top_nouns = _select_top_nouns(candidates, scores, rated_names, config.max_rating_keywords)
        keywords = keywords.add_learned(names, top_nouns)

    scores = score_by_context(candidates, tokens, [keywords.get_search_terms(name) for name in names])
    # 配乐 and 摄影 often co-occur, but the name of a built-in criterion is an aspect of its own.
    scores[np.isin(candidates.words, list_builtin_names())] = 0
    return keywords.add_learned(names, _select_top_nouns(candidates, scores, names, config.max_context_keywords))


def _sample_reviews(training_data: CriteriaTrainingData, rated_rows: Ints, max_tokens: int) -> Ints:
    """Return corpus rows with at most `max_tokens` tokens, drawn alternately from `rated_rows` and from all reviews."""
    rng = np.random.default_rng(0)
    max_rows = max_tokens // SHORT_REVIEW_TOKENS
    text_rows = np.flatnonzero(has_review_text(training_data.sentiment_predictions.reason))
    samples = [rng.choice(rows, min(len(rows), max_rows), replace=False) for rows in (rated_rows, text_rows)]
    positions = np.concatenate([np.arange(len(sample)) for sample in samples])
    interleaved_rows = np.concatenate(samples)[positions.argsort(kind="stable")]
    rows = np.array(list(dict.fromkeys(interleaved_rows.tolist())), np.intp)
    token_counts = estimate_token_counts(training_data.corpus.documents.take(rows))
    return np.sort(rows[token_counts.cumsum() <= max_tokens])


def _select_builtin_keywords(
    keywords: CriterionKeywords, names: Sequence[str], tokens: Tokens
) -> Mapping[str, list[str]]:
    """Return each criterion's related built-in keywords. A declared criterion gets only those that `tokens` contain."""
    related_keywords = {name: find_related_keywords(name, keywords.get_keywords(name)) for name in names}
    all_keywords = sorted({keyword for group in related_keywords.values() for keyword in group})
    matches = KeywordMatcher([[keyword] for keyword in all_keywords]).find_matches(tokens)
    occurring_keywords = {all_keywords[index] for index in np.unique(matches.criterion).tolist()}
    return {
        name: [keyword for keyword in group if keyword in occurring_keywords or name not in keywords.declared]
        for name, group in related_keywords.items()
    }


def _is_rarely_mentioned(clauses: CriterionClauses, targets: Floats, max_mention_rate: float) -> Bools:
    """Return for each criterion whether less than `max_mention_rate` of the reviews that rate it also mention it."""
    is_rated = ~np.isnan(targets)
    is_mentioned = np.zeros(targets.shape, bool)
    is_mentioned[clauses.review, clauses.criterion] = True
    is_rare: Bools = (is_mentioned & is_rated).sum(axis=0) < max_mention_rate * is_rated.sum(axis=0)
    return is_rare


def _select_top_nouns(
    candidates: CandidateTerms, scores: Floats, names: Sequence[str], max_count: int
) -> dict[str, list[str]]:
    """Assign each noun to its best criterion by `scores`, shape (words, names), and keep each one's top `max_count`."""
    best_criteria = scores.argmax(axis=1)
    nouns_by_name = {}
    for criterion, name in enumerate(names):
        indices = np.flatnonzero(candidates.is_noun & (best_criteria == criterion) & (scores[:, criterion] > 0))
        top_indices = indices[np.argsort(-scores[indices, criterion])[:max_count]]
        nouns_by_name[name] = [candidates.words[index] for index in top_indices.tolist()]
    return nouns_by_name
