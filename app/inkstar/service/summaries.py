"""Summarize an item's reviews: ratings, tags, quotes and criteria."""

import numpy as np

from inkstar.opinions.tags import format_tag_id, is_negative_tag, is_specific_tag
from inkstar.pipeline.review_index import ReviewIndex
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.schemas.common import CriterionStats
from inkstar.schemas.summaries import CriterionSummary, ItemSummaryResponse, Quote, Tag
from inkstar.service.quotes import get_min_support, select_quotes
from inkstar.service.statistics import compute_criterion_stats, compute_mean_rating, count_polarities
from inkstar.service.tags import read_tag_texts

MAX_POSITIVE_TAGS = 12
MAX_NEGATIVE_TAGS = 8
MIN_TAG_SHARE = 0.002  # of the reviews; in thousands of them, any extraction error occurs twice
MAX_QUOTED_CRITERIA = 12


def summarize_item(runtime: Runtime, item_id: str) -> ItemSummaryResponse:
    with runtime.begin_read() as context:
        cache = context.cache
        item_key = cache.catalogue.get_key(item_id)
        review_index = context.read_item_index(item_key)
        criterion_stats = compute_criterion_stats(cache, review_index)
        tags = _list_top_tags(context, review_index)
        quotes = select_quotes(context, review_index, list(criterion_stats)[:MAX_QUOTED_CRITERIA])
    interactions = review_index.interactions
    scale = cache.data_settings.rating_scale
    effective_ratings = compute_effective_ratings(interactions, cache.snapshot.metadata.rating_source)
    return {
        "item_id": item_id,
        "title": cache.catalogue.titles[item_key] or None,
        "model_version": cache.snapshot.metadata.version,
        "reviews": len(review_index.keys),
        "stars": compute_mean_rating(effective_ratings, scale),
        "real_stars": compute_mean_rating(compute_effective_ratings(interactions, "real"), scale),
        "virtual_stars": compute_mean_rating(interactions.virtual_ratings, scale),
        "polarities": count_polarities(interactions.polarity),
        "tags": tags,
        "praise": quotes.praise[None],
        "complaints": quotes.complaints[None],
        "criteria": {
            name: _summarize_criterion(stats, quotes.praise[name], quotes.complaints[name])
            for name, stats in criterion_stats.items()
        },
    }


def _summarize_criterion(stats: CriterionStats, praise: list[Quote], complaints: list[Quote]) -> CriterionSummary:
    is_single_mention = stats["reviews"] == 1 and not stats["rated"]
    return {**stats, "stars": None if is_single_mention else stats["stars"], "praise": praise, "complaints": complaints}


def _list_top_tags(context: ReadContext, review_index: ReviewIndex) -> list[Tag]:
    tags, counts = np.unique(review_index.review_tags.tag, return_counts=True)
    review_count = len(review_index.keys)
    min_count = max(get_min_support(review_count), MIN_TAG_SHARE * review_count)
    indices = np.flatnonzero(is_specific_tag(tags) & (counts >= min_count))
    indices = indices[np.argsort(-counts[indices], kind="stable")]
    is_negative = is_negative_tag(tags[indices])
    is_top = np.where(
        is_negative, is_negative.cumsum() <= MAX_NEGATIVE_TAGS, (~is_negative).cumsum() <= MAX_POSITIVE_TAGS
    )
    indices = indices[is_top]
    texts = read_tag_texts(context, review_index.review_tags, tags[indices])
    columns = (tags[indices].tolist(), counts[indices].tolist(), is_negative[is_top].tolist())
    return [
        {
            "id": format_tag_id(tag),
            "text": texts[tag],
            "polarity": "negative" if is_complaint else "positive",
            "review_count": count,
        }
        for tag, count, is_complaint in zip(*columns, strict=True)
        if tag in texts
    ]
