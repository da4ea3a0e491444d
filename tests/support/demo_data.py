"""The demo's synthetic reviews, as they would be posted."""

from datetime import UTC, datetime

from inkstar.demo.corpus import generate_demo_corpus

UNTIL = datetime(2026, 6, 1, tzinfo=UTC)


def generate_demo_items():
    return [item.model_dump() for item in generate_demo_corpus(UNTIL, users=0)[0]]


def generate_demo_reviews(users=100):
    return [review.model_dump(mode="json", exclude_none=True) for review in generate_demo_corpus(UNTIL, users=users)[1]]
