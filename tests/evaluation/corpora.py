"""A synthetic corpus for the evaluations of recommenders."""

import numpy as np

from inkstar.data.corpus import Corpus, Documents

GROUP_COUNT = 4
ITEMS_PER_GROUP = 15
ITEM_COUNT = GROUP_COUNT * ITEMS_PER_GROUP
POSITIVE_TEXT = "质量很好，非常满意，值得推荐"
NEGATIVE_TEXT = "质量很差，非常失望，不推荐"


def generate_corpus(user_count=240, *, rated=True):
    """Each user likes six items of their own group, and dislikes one item of another group."""
    rng = np.random.default_rng(0)
    items = []
    for user in range(user_count):
        group_start = user % GROUP_COUNT * ITEMS_PER_GROUP
        items += (group_start + rng.choice(ITEMS_PER_GROUP, 6, replace=False)).tolist()
        items.append((group_start + rng.integers(ITEMS_PER_GROUP, ITEM_COUNT)) % ITEM_COUNT)
    liked = np.tile([True] * 6 + [False], user_count)
    ratings = np.where(liked, 1, -0.5) if rated else np.full(len(items), np.nan)
    return Corpus(
        documents=Documents.from_texts([POSITIVE_TEXT if is_liked else NEGATIVE_TEXT for is_liked in liked]),
        users=np.arange(user_count, dtype=np.int32).repeat(7),
        items=np.array(items, np.int32),
        times=rng.integers(10**8, size=len(items)),
        explicit_ratings=ratings.astype(np.float32),
        corrections=np.zeros(len(items), np.int8),
        criteria=[None] * len(items),
        titles=[""] * ITEM_COUNT,
        categories=[()] * ITEM_COUNT,
    )
