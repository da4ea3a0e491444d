"""Select an item's quotes: clauses that several reviewers agree with, from reviews that agree with them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Floats, Ints
from inkstar.opinions.quotes import QuotableClause, iter_quotable_clauses
from inkstar.opinions.tags import assign_tags, get_aspect_hashes, is_negative_tag, is_specific_tag
from inkstar.pipeline.review_index import ReviewIndex, take_columns
from inkstar.runtime.context import ReadContext
from inkstar.schemas.sentiment import Evidence, TextSpan
from inkstar.schemas.summaries import Quote
from inkstar.service.sentiment import FIELD_NAMES, analyze_reviews, relocate_span
from inkstar.service.tags import extract_review_opinions
from inkstar.store.reviews import StoredReview, find_reviews_by_key

MAX_QUOTES = 3
MAX_QUOTED_TAGS = 6  # per polarity; some tags have no quotable clause
MAX_CANDIDATE_REVIEWS = 8  # per tag or criterion, and polarity
MAX_CLAUSES_PER_REVIEW = 12
MAX_SINGLE_SUPPORT_REVIEWS = 5
# Without a rating, the sentiment score must be this clear.
MIN_AGREEMENT = 0.25
# A review may criticize one criterion and like the item, so it must only not be clearly of the other polarity.
MIN_CRITERION_AGREEMENT = -0.6
AGREEMENT_WEIGHT = 1.5
ASPECT_PRIORITY = 2  # a tag that names its aspect gives a more specific quote
CLAUSE_DELIMITER = re.compile("[,:~，：～、]")


class Topic(NamedTuple):
    """A tag or a criterion, with the reviews that may be quoted for it."""

    is_negative: bool
    tag: int | None
    criterion: str | None
    agreement_by_key: dict[int, float]


class ItemQuotes(NamedTuple):
    """Quotes by criterion name, or under None for the whole item."""

    praise: dict[str | None, list[Quote]]
    complaints: dict[str | None, list[Quote]]


class Candidate(NamedTuple):
    quote: Quote
    clause: QuotableClause
    criteria: set[str]


def get_min_support(review_count: int) -> int:
    """Return how many reviewers must share an opinion. Among very few reviews, one is a large share already."""
    return 1 if review_count <= MAX_SINGLE_SUPPORT_REVIEWS else 2


def select_quotes(context: ReadContext, review_index: ReviewIndex, criteria: Sequence[str]) -> ItemQuotes:
    """Return the quotes for the item whose reviews are `review_index`, and for each of its `criteria`."""
    topics = []
    for is_negative in (False, True):
        agreement = _compute_agreement(review_index, is_negative)
        topics += _list_tag_topics(review_index, agreement, is_negative)
        topics += _list_criterion_topics(review_index, agreement, is_negative, criteria)
    keys = {key for topic in topics for key in topic.agreement_by_key}
    candidates_by_key = _find_candidates(context, keys, has_criteria=bool(criteria))
    quotes = ItemQuotes(praise=defaultdict(list), complaints=defaultdict(list))
    for topic in topics:
        selected = (quotes.complaints if topic.is_negative else quotes.praise)[topic.criterion]
        max_count = min(len(selected) + 1, MAX_QUOTES) if topic.criterion is None else MAX_QUOTES
        for quote in _rank_quotes(topic, candidates_by_key):
            if len(selected) < max_count and not any(_is_duplicate(quote, other) for other in selected):
                selected.append(quote)
    return quotes


def _compute_agreement(review_index: ReviewIndex, is_negative: bool) -> Floats:
    """Return how far each review agrees with a quote of this polarity, from -1 to 1, or NaN if its rating does not."""
    interactions = review_index.interactions
    ratings = interactions.explicit_ratings
    sign = -1 if is_negative else 1
    agreement = sign * interactions.score
    is_rated = ~np.isnan(ratings)
    # A middle rating goes with a complaint.
    rating_agrees = ratings <= 0 if is_negative else ratings > 0
    agreement[is_rated] = np.where(rating_agrees, 0.75 + agreement / 4, np.nan)[is_rated]
    return agreement


def _find_review_rows(review_index: ReviewIndex, keys: Ints) -> Ints:
    order = review_index.keys.argsort()
    return order[review_index.keys.searchsorted(keys, sorter=order)]


def _select_candidate_reviews(review_index: ReviewIndex, agreement: Floats, rows: Ints) -> dict[int, float]:
    """Return the agreement, by key, of the best of `rows`. The newest review wins a tie."""
    keys = review_index.keys[rows]
    best = np.lexsort((-keys, -agreement[rows]))[:MAX_CANDIDATE_REVIEWS]
    return dict(zip(keys[best].tolist(), agreement[rows[best]].tolist(), strict=True))


def _list_tag_topics(review_index: ReviewIndex, agreement: Floats, is_negative: bool) -> list[Topic]:
    """Return the tags that the most reviewers share."""
    review_tags = review_index.review_tags
    is_eligible = (is_negative_tag(review_tags.tag) == is_negative) & is_specific_tag(review_tags.tag)
    review_tags = take_columns(review_tags, is_eligible)
    rows = _find_review_rows(review_index, review_tags.review_keys)
    tags, tag_indices = np.unique(review_tags.tag, return_inverse=True)
    # Different complaints about one aspect support each other.
    has_aspect = get_aspect_hashes(tags) != 0
    _, subjects = np.unique(np.where(has_aspect, get_aspect_hashes(tags), tags), return_inverse=True)
    user_pairs = np.unique(subjects[tag_indices] << 32 | review_index.interactions.users[rows].astype(np.uint32))
    support = np.bincount(user_pairs >> 32)[subjects]
    agrees = agreement[rows] >= MIN_AGREEMENT
    agreeing_counts = np.bincount(tag_indices[agrees], minlength=len(tags))
    indices = np.flatnonzero((support >= get_min_support(len(review_index.keys))) & (agreeing_counts > 0))
    priority = agreeing_counts * np.where(has_aspect, ASPECT_PRIORITY, 1)
    indices = indices[np.lexsort((-support[indices], -priority[indices]))][:MAX_QUOTED_TAGS]
    return [
        Topic(
            is_negative=is_negative,
            tag=int(tags[index]),
            criterion=None,
            agreement_by_key=_select_candidate_reviews(review_index, agreement, rows[agrees & (tag_indices == index)]),
        )
        for index in indices.tolist()
    ]


def _list_criterion_topics(
    review_index: ReviewIndex, agreement: Floats, is_negative: bool, criteria: Sequence[str]
) -> list[Topic]:
    sign = -1 if is_negative else 1
    ratings = review_index.criterion_ratings
    ratings = take_columns(ratings, (ratings.compute_signs() == sign) & (ratings.clause_score * sign > 0))
    all_rows = _find_review_rows(review_index, ratings.review_keys)
    topics = []
    for name in criteria:
        is_mention = ratings.criterion == review_index.criterion_names.index(name)
        rows = all_rows[is_mention]
        if len(np.unique(review_index.interactions.users[rows])) < get_min_support(len(review_index.keys)):
            continue
        # The reviewer's rating of the criterion takes precedence over that of the item.
        criterion_agreement = agreement.copy()
        criterion_agreement[all_rows[is_mention & ratings.is_explicit]] = 1
        rows = rows[criterion_agreement[rows] >= MIN_CRITERION_AGREEMENT]
        agreement_by_key = _select_candidate_reviews(review_index, criterion_agreement, rows)
        topics.append(Topic(is_negative=is_negative, tag=None, criterion=name, agreement_by_key=agreement_by_key))
    return topics


def _find_candidates(context: ReadContext, keys: set[int], *, has_criteria: bool) -> dict[int, list[Candidate]]:
    """Return the quotable clauses of the reviews with `keys`."""
    candidates_by_key: dict[int, list[Candidate]] = defaultdict(list)
    reviews = list(find_reviews_by_key(context.connection, keys).values())
    if not reviews:
        return candidates_by_key
    sentiments = analyze_reviews(context.cache, reviews, evidence=False, criteria=True) if has_criteria else []
    opinions = extract_review_opinions(context.cache, reviews)
    for clause in iter_quotable_clauses(opinions, assign_tags(opinions), MAX_CLAUSES_PER_REVIEW):
        review = reviews[clause.review]
        quote = _format_quote(review, clause)
        mentions = sentiments[clause.review]["criteria"] if has_criteria else {}
        criteria = {name for name, mention in mentions.items() if _contains_mention(quote, mention["evidence"])}
        candidates_by_key[review.key].append(Candidate(quote=quote, clause=clause, criteria=criteria))
    return candidates_by_key


def _format_quote(review: StoredReview, clause: QuotableClause) -> Quote:
    span = TextSpan(field=FIELD_NAMES[clause.field], start=clause.start, end=clause.end)
    text = relocate_span(span, review)
    return {"review_id": review.row.id, **span, "text": text}


def _contains_mention(quote: Quote, mentions: Iterable[Evidence]) -> bool:
    """Return whether `quote` is a mention of one clause. In a longer one, its last clause lacks the keyword."""
    return any(
        mention["field"] == quote["field"]
        and mention["start"] < quote["end"] == mention["end"]
        and not CLAUSE_DELIMITER.search(mention["text"])
        for mention in mentions
    )


def _rank_quotes(topic: Topic, candidates_by_key: dict[int, list[Candidate]]) -> list[Quote]:
    scored_quotes = [
        (clause.score + AGREEMENT_WEIGHT * agreement, quote)
        for key, agreement in topic.agreement_by_key.items()
        for quote, clause, criteria in candidates_by_key[key]
        if clause.is_negative == topic.is_negative
        and (clause.tag == topic.tag if topic.criterion is None else topic.criterion in criteria)
    ]
    return [quote for _, quote in sorted(scored_quotes, key=lambda pair: -pair[0])]


def _is_duplicate(quote: Quote, other: Quote) -> bool:
    text = quote["text"].casefold()
    other_text = other["text"].casefold()
    return quote["review_id"] == other["review_id"] or text in other_text or other_text in text
