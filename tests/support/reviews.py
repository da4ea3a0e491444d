"""Seeded synthetic reviews, as they would be posted."""

import random

ASPECTS = ("屏幕", "电池", "物流", "包装", "客服", "做工")
OPINIONS = {
    True: ("很好", "非常满意", "不错", "值得推荐", "很棒"),
    False: ("很差", "太失望了", "不好", "非常糟糕", "有问题"),
}


def generate_reviews(count, start=0, users=40, items=30):
    """Return `count` reviews with ids from r{start}. Even users tend to like even items."""
    return [_generate_review(index, users, items) for index in range(start, start + count)]


def _generate_review(index, users, items):
    rng = random.Random(index)
    user, item = rng.randrange(users), rng.randrange(items)
    is_liked = (user % 2 == item % 2) == (rng.random() < 0.9)
    text = "，".join(aspect + rng.choice(OPINIONS[is_liked]) for aspect in rng.sample(ASPECTS, 3))
    review = {"id": f"r{index}", "user_id": f"u{user}", "item_id": f"m{item}", "text": text}
    review["created_at"] = f"2024-{1 + index % 12:02}-{1 + index % 28:02}T08:00:00Z"
    if index % 3 == 0:
        review |= {"rating": 5 if is_liked else 1, "criteria": {"做工": 4 if is_liked else 2}}
    return review
