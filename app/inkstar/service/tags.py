"""The texts of tags. A snapshot stores only their hashes, so a text is derived again from a review that has the tag."""

from collections.abc import Sequence

import numpy as np

from inkstar.criteria.mentions import parse_with_model
from inkstar.numeric.arrays import Ints
from inkstar.opinions.extraction import Opinions, extract_opinions
from inkstar.opinions.tags import assign_tags, format_tag_texts, parse_tag_id
from inkstar.pipeline.corpus_builder import build_corpus
from inkstar.pipeline.review_index import ReviewTags
from inkstar.runtime.backlog import read_dataset_index
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.runtime.model_cache import ModelCache
from inkstar.store.reviews import StoredReview, find_reviews_by_key

EXAMPLE_COUNT = 2  # reviews per tag; with a large backlog, one may have changed after the snapshot


def extract_review_opinions(cache: ModelCache, reviews: Sequence[StoredReview]) -> Opinions:
    """Return the opinions from which tags are made. `reviews` must not be empty."""
    documents = build_corpus(reviews, cache.catalogue, cache.data_settings).documents
    return extract_opinions(parse_with_model(documents, cache.models.sentiment))


def read_tag_texts(context: ReadContext, review_tags: ReviewTags, tags: Ints) -> dict[int, str]:
    """Return the text of each of `tags` that a stored review in `review_tags` has."""
    rows = np.flatnonzero(np.isin(review_tags.tag, tags))
    example_keys = [review_tags.review_keys[rows[review_tags.tag[rows] == tag][-EXAMPLE_COUNT:]] for tag in tags]
    reviews = find_reviews_by_key(context.connection, {key for keys in example_keys for key in keys.tolist()})
    if not reviews:
        return {}
    opinions = extract_review_opinions(context.cache, [reviews[key] for key in sorted(reviews)])
    tagged = assign_tags(opinions)
    return dict(zip(tagged.tag.tolist(), format_tag_texts(opinions, tagged), strict=True))


def find_tag_text(runtime: Runtime, tag_id: str) -> str | None:
    tag = parse_tag_id(tag_id)
    with runtime.begin_read() as context:
        review_tags = read_dataset_index(context).review_index.review_tags
        return read_tag_texts(context, review_tags, np.array([tag])).get(int(tag))
