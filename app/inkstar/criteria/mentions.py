"""Aspect mention detection: finds the clauses that mention each criterion, and scores them with the lexicon."""

from typing import NamedTuple

import numpy as np

from inkstar.criteria.keywords import KeywordMatcher, KeywordMatches
from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.sentiment.base import SentimentModel, SentimentPredictions, has_review_text
from inkstar.sentiment.lexicon_scoring import ParsedBatch, SentimentSpans, parse_documents
from inkstar.text.language import Language
from inkstar.text.lexicon import load_lexicon
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import Tokens

OPINION_SCALE = 0.6  # maps an ordinary opinion word, whose lexicon weight is 2, to about 4.6 stars of 5
NEGATIVE_WEIGHT = 1.5  # reviewers understate complaints, so a negative opinion outweighs an equal positive one
DEFAULT_SCORE_BY_FIELD = np.array([0, 0.6, -0.6], np.float32)  # for a mention with no opinion in text, pros or cons
MAX_CLAUSE_TOKENS = 60  # bounds a quote from a text without punctuation
MAX_LOOKAHEAD_CLAUSES = 2


class OpinionSpans(NamedTuple):
    """The lexicon's matches, sorted by position."""

    start: Ints  # token index
    end: Ints
    weight: Floats


class CriterionClauses(NamedTuple):
    """One row per clause and criterion that it mentions, sorted by review, criterion and position."""

    review: Ints
    criterion: Ints
    start: Ints  # token index
    end: Ints
    score: Floats  # sentiment, -1 to 1

    def take(self, rows: Ints) -> CriterionClauses:
        return CriterionClauses._make(column[rows] for column in self)

    def find_group_starts(self) -> Ints:
        """Return the first row of each (review, criterion) group."""
        is_start = np.ones(len(self.review), bool)
        is_start[1:] = (self.review[1:] != self.review[:-1]) | (self.criterion[1:] != self.criterion[:-1])
        return np.flatnonzero(is_start)

    def keep_extremes(self, max_count: int) -> CriterionClauses:
        """Reduce each group of more than `max_count` rows to those with the lowest and the highest scores."""
        if len(self.review) <= max_count:
            return self
        group_starts = self.find_group_starts()
        group_ends = np.append(group_starts[1:], len(self.review))
        is_too_long = group_ends - group_starts > max_count
        half_count = max_count // 2
        keep_mask = np.ones(len(self.review), bool)
        for start, end in zip(group_starts[is_too_long].tolist(), group_ends[is_too_long].tolist(), strict=True):
            order = self.score[start:end].argsort(kind="stable")
            keep_mask[start + order[half_count:-half_count]] = False
        return self.take(np.flatnonzero(keep_mask))


class ParsedReviews(NamedTuple):
    """A batch of reviews with everything that needs no trained regressor."""

    documents: Documents
    sentiment_predictions: SentimentPredictions
    tokens: Tokens
    is_unsupported_language: Bools  # shape (reviews,); the lexicon does not cover the review's language
    opinions: OpinionSpans
    criterion_clauses: CriterionClauses


def parse_with_model(documents: Documents, sentiment_model: SentimentModel) -> ParsedBatch:
    """Parse `documents` with the lexicon of `sentiment_model`, or with the built-in one if it has none."""
    return parse_documents(documents, sentiment_model.lexicon or load_lexicon())


def parse_reviews(
    documents: Documents,
    sentiment_predictions: SentimentPredictions,
    matcher: KeywordMatcher,
    sentiment_model: SentimentModel,
    parsed: ParsedBatch | None = None,
) -> ParsedReviews:
    """Find and score the clauses that mention a criterion, with `sentiment_model.lexicon` or else the built-in one.

    The sentiment model's learned weights describe whole reviews. They add little for one clause, at 3 times the cost.

    Args:
        parsed: The result of `parse_with_model`, if the caller has it already.
    """
    parsed = parsed or parse_with_model(documents, sentiment_model)
    opinions = _extract_opinion_spans(parsed.spans)
    clauses = find_criterion_clauses(parsed.tokens, matcher.find_matches(parsed.tokens), opinions)
    return ParsedReviews(
        documents=documents,
        sentiment_predictions=sentiment_predictions,
        tokens=parsed.tokens,
        is_unsupported_language=parsed.language == Language.OTHER.value,
        opinions=opinions,
        criterion_clauses=clauses.take(np.flatnonzero(has_review_text(sentiment_predictions.reason)[clauses.review])),
    )


def find_criterion_clauses(tokens: Tokens, matches: KeywordMatches, opinions: OpinionSpans) -> CriterionClauses:
    """Group keyword `matches` by clause and criterion, and score each group with the `opinions` that target it."""
    # A delimiter starts the next clause, so a keyword that ends in one ("Yahoo!") is located by its first token.
    ends_with_delimiter = tokens.kinds[matches.end - 1] <= CharacterKind.SPACE.value
    if ends_with_delimiter.any():
        matches = matches._replace(end=np.where(ends_with_delimiter, matches.start + 1, matches.end))
        matches = matches.take(tokens.kinds[matches.end - 1] > CharacterKind.SPACE.value)
    if not len(matches.start):
        return CriterionClauses(
            review=matches.start,
            criterion=matches.criterion,
            start=matches.start,
            end=matches.end,
            score=np.zeros(0, np.float32),
        )
    bounds = _find_clause_bounds(tokens, matches.contrast_starts)
    match_clauses = bounds.searchsorted(matches.end - 1, "right") - 1
    opinion_clauses = bounds.searchsorted(opinions.end - 1, "right") - 1
    clause_scores = np.bincount(opinion_clauses, weights=opinions.weight, minlength=len(bounds)).astype(float)

    criterion_count = int(matches.criterion.max()) + 1
    group_keys, match_groups = np.unique(match_clauses * criterion_count + matches.criterion, return_inverse=True)
    clauses, criteria = np.divmod(group_keys, criterion_count)
    targets = _find_opinion_targets(matches, match_clauses, opinions, opinion_clauses)
    has_target = targets >= 0
    targeted_scores = np.bincount(
        match_groups[targets[has_target]], weights=opinions.weight[has_target], minlength=len(group_keys)
    )
    # In 味道和服务都好 no opinion targets the first keyword, so it takes the score of its clause.
    last_clauses = _find_last_clauses(tokens, bounds, clauses, clause_scores, matches.contrast_starts)
    scores: Floats = np.where(targeted_scores != 0, targeted_scores, clause_scores[last_clauses])

    starts_with_delimiter = tokens.kinds[bounds[clauses]] <= CharacterKind.SPACE.value
    starts: Ints = bounds[clauses] + starts_with_delimiter
    fields: Ints = tokens.text.field[tokens.section[starts]]
    default_scores: Floats = DEFAULT_SCORE_BY_FIELD[fields]
    scores = np.where(scores != 0, scores, default_scores)
    criterion_clauses = CriterionClauses(
        review=tokens.review[starts],
        criterion=criteria,
        start=starts,
        end=bounds[last_clauses + 1],
        score=np.tanh(scores).astype(np.float32),
    )
    return criterion_clauses.take(np.lexsort((criteria, criterion_clauses.review)))


def _extract_opinion_spans(spans: SentimentSpans) -> OpinionSpans:
    # A later "but" halves a word's weight for the whole review. The square root restores some of it for its own target.
    magnitudes = np.sqrt(OPINION_SCALE * np.abs(spans.weight))
    weights = np.where(spans.weight < 0, -NEGATIVE_WEIGHT * magnitudes, magnitudes)
    return OpinionSpans(start=spans.start, end=spans.end, weight=weights)


def _find_clause_bounds(tokens: Tokens, contrast_starts: Ints) -> Ints:
    """Return each clause's first token, then `len(tokens)`. A contrast marker starts a clause even without a comma."""
    is_start = np.append(tokens.kinds <= CharacterKind.SPACE.value, True)
    follows_delimiter = is_start[contrast_starts - 1]
    is_start[contrast_starts[~follows_delimiter]] = True
    bounds = np.flatnonzero(is_start)
    for clause in np.flatnonzero(np.diff(bounds) > MAX_CLAUSE_TOKENS).tolist():
        is_start[bounds[clause] : bounds[clause + 1] : MAX_CLAUSE_TOKENS] = True
    return np.flatnonzero(is_start)


def _find_opinion_targets(
    matches: KeywordMatches, match_clauses: Ints, opinions: OpinionSpans, opinion_clauses: Ints
) -> Ints:
    """Return the index of the keyword match that each opinion targets, or -1 if its clause has none.

    The target is the nearest match, but a clause's first opinion prefers the preceding one: 味道还不错服务很差.
    """
    insertion_indices = matches.end.searchsorted(opinions.start, "right")
    previous_matches = np.maximum(insertion_indices - 1, 0)
    next_matches = np.minimum(insertion_indices, len(matches.end) - 1)
    has_previous = (previous_matches < insertion_indices) & (match_clauses[previous_matches] == opinion_clauses)
    has_next = (next_matches == insertion_indices) & (match_clauses[next_matches] == opinion_clauses)
    previous_distances = opinions.start - matches.end[previous_matches]
    next_distances = matches.start[next_matches] - opinions.end  # negative if the opinion overlaps the keyword
    is_first_in_clause = np.diff(opinion_clauses, prepend=-1) != 0
    prefers_previous = (next_distances >= 0) & (is_first_in_clause | (previous_distances <= next_distances))
    targets_previous = has_previous & (~has_next | prefers_previous)
    return np.where(targets_previous, previous_matches, np.where(has_next, next_matches, -1))


def _find_last_clauses(
    tokens: Tokens, bounds: Ints, clauses: Ints, clause_scores: Floats, contrast_starts: Ints
) -> Ints:
    """Return the last clause of each mention that starts in `clauses`.

    A clause with no opinion extends to the next clause that has one (屏幕：很清晰), but not into another sentence, a
    contrast or another mention.
    """
    is_barrier = np.append(tokens.kinds[bounds[:-1]] <= CharacterKind.SENTENCE_END.value, True)
    is_barrier[clauses] = True
    is_barrier[bounds.searchsorted(contrast_starts, "right") - 1] = True
    last_clauses = clauses.copy()
    is_searching = clause_scores[clauses] == 0
    for distance in range(1, MAX_LOOKAHEAD_CLAUSES + 1):
        candidates = np.minimum(clauses + distance, len(is_barrier) - 1)
        is_searching &= ~is_barrier[candidates]
        has_opinion = is_searching & (clause_scores[candidates] != 0)
        last_clauses[has_opinion] = candidates[has_opinion]
        is_searching &= ~has_opinion
    return last_clauses
