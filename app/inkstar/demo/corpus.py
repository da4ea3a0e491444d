"""Generate the demo data: users with favourite cuisines review, view and order from restaurants of varying quality."""

import random
import tomllib
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from inkstar.data.events import Event
from inkstar.data.items import Item
from inkstar.data.recommendation_ids import encode_recommendation_id
from inkstar.data.records import Review

CRITERIA = ("口味", "服务", "环境", "价格")
DISTRICTS = ("东城", "西城", "南城", "北城")
RATED_FRACTION = 0.15
ENGLISH_FRACTION = 0.08
FAVOURITE_CUISINE_FRACTION = 0.8
YEAR_SECONDS = 365 * 86_400
EVENT_PERIOD_SECONDS = 30 * 86_400
SESSIONS_PER_USER = 4
ITEMS_PER_LIST = 3
AB_VARIANTS = ("a", "b")


class Restaurant(NamedTuple):
    item: Item
    criterion_scores: dict[str, float]
    popularity: float


def generate_demo_corpus(
    until: datetime, *, users: int = 300, reviews_each: int = 10, seed: int = 0
) -> tuple[list[Item], list[Review]]:
    """Return items i1, i2, … and their reviews by users u1, u2, … in the year before `until`."""
    rng = random.Random(seed)
    cuisines = list(_load_phrases()["cuisines"])
    names = [(name, cuisine) for name in _load_phrases()["names"] for cuisine in cuisines]
    restaurants = [_generate_restaurant(rng, index, *name) for index, name in enumerate(names, 1)]
    reviews: list[Review] = []
    for user in range(1, users + 1):
        favourite_cuisines = rng.sample(cuisines, 2)
        language = "en" if rng.random() < ENGLISH_FRACTION else "zh"
        unreviewed = list(restaurants)
        for _ in range(reviews_each):
            is_favourite = rng.random() < FAVOURITE_CUISINE_FRACTION
            candidates = [
                restaurant
                for restaurant in unreviewed
                if (restaurant.item.categories[0] in favourite_cuisines) == is_favourite
            ] or unreviewed
            [restaurant] = rng.choices(candidates, [candidate.popularity for candidate in candidates])
            unreviewed.remove(restaurant)
            created_at = until - timedelta(seconds=int(YEAR_SECONDS * rng.random() ** 1.4))
            review = Review(
                id=f"r{len(reviews) + 1}",
                user_id=f"u{user}",
                item_id=restaurant.item.id,
                created_at=created_at,
                **_generate_review_fields(rng, restaurant, 0.45 if is_favourite else -0.2, language),
            )
            reviews.append(review)
    return [restaurant.item for restaurant in restaurants], reviews


def add_demo_attributes(items: list[Item], until: datetime, *, seed: int = 0) -> list[Item]:
    """Return `items`, each with a price, a district, a stock flag, a description and a date before its reviews."""
    rng = random.Random(seed)
    described_items = []
    for item in items:
        cuisine = _load_phrases()["cuisines"][item.categories[0]]
        attributes = {
            "price": round(cuisine["price"] * rng.uniform(0.6, 1.5)),
            "district": rng.choice(DISTRICTS),
            "in_stock": rng.random() < 0.9,
        }
        fields = {
            "attributes": attributes,
            "description": "招牌：" + "、".join(rng.sample(cuisine["dishes"], 3)),
            "published_at": until - timedelta(seconds=int(YEAR_SECONDS * rng.uniform(1, 3))),
        }
        described_items.append(item.model_copy(update=fields))
    return described_items


def generate_demo_events(items: list[Item], until: datetime, *, users: int = 200, seed: int = 0) -> list[Event]:
    """Return a month of events by users s1, s2, …, who write no review. Each is in one arm of an A/B test."""
    rng = random.Random(seed)
    events: list[Event] = []
    for user in range(1, users + 1):
        favourite_cuisine = rng.choice(items).categories[0]
        favourite_items = [item for item in items if item.categories[0] == favourite_cuisine]
        recommendation_id = encode_recommendation_id("auto", rng.choice(AB_VARIANTS), 1)
        for _ in range(SESSIONS_PER_USER):
            start_time = until - timedelta(seconds=rng.randint(3_600, EVENT_PERIOD_SECONDS))
            for item in [*rng.sample(favourite_items, ITEMS_PER_LIST - 1), rng.choice(items)]:
                event_types = _generate_funnel(rng, is_favourite=item in favourite_items)
                events += [
                    Event(
                        user_id=f"s{user}",
                        item_id=item.id,
                        type=event_type,
                        created_at=start_time + timedelta(minutes=step),
                        recommendation_id=recommendation_id,
                    )
                    for step, event_type in enumerate(event_types)
                ]
    return events


@cache
def _load_phrases() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))


def _generate_restaurant(rng: random.Random, index: int, name: str, cuisine: str) -> Restaurant:
    quality = rng.gauss(0, 0.3)
    return Restaurant(
        item=Item(id=f"i{index}", title=name + _load_phrases()["cuisines"][cuisine]["suffix"], categories=[cuisine]),
        criterion_scores={criterion: quality + rng.gauss(0, 0.45) for criterion in CRITERIA},
        popularity=rng.lognormvariate(0, 0.6),
    )


def _generate_funnel(rng: random.Random, *, is_favourite: bool) -> list[str]:
    """Return the event types for one listed item, in order."""
    if rng.random() > (0.5 if is_favourite else 0.1):
        return ["impression"]
    return ["impression", "click", "view", *(["cart", "purchase"] if rng.random() < 0.3 else [])]


def _generate_review_fields(
    rng: random.Random, restaurant: Restaurant, user_bias: float, language: str
) -> dict[str, Any]:
    phrases = _load_phrases()[language]
    dishes = _load_phrases()["cuisines"][restaurant.item.categories[0]]["english" if language == "en" else "dishes"]
    criteria = rng.sample(CRITERIA, rng.randint(1, 3))
    scores = {
        criterion: max(-1, min(1, restaurant.criterion_scores[criterion] + user_bias + rng.gauss(0, 0.3)))
        for criterion in criteria
    }
    overall_score = sum(scores.values()) / len(scores)
    clauses = [rng.choice(phrases["openings"])] if rng.random() < 0.5 else []
    previous_polarity = None
    # The clauses that agree with the overall score come last, after "but".
    for criterion in sorted(criteria, key=lambda criterion: scores[criterion] * overall_score):
        polarity = "good" if scores[criterion] > 0 else "bad"
        clause = rng.choice(phrases[criterion][polarity]).format(dish=rng.choice(dishes))
        clauses.append(clause if previous_polarity in (None, polarity) else phrases["but"] + clause)
        previous_polarity = polarity
    if abs(overall_score) > 0.45:
        clauses.append(rng.choice(phrases["conclusions"]["good" if overall_score > 0 else "bad"]))
    text = phrases["comma"].join(clauses) + phrases["stop"]
    fields: dict[str, Any] = {"text": text[0].upper() + text[1:]}
    if rng.random() < RATED_FRACTION:
        fields["rating"] = _convert_to_rating(overall_score)
        fields["criteria"] = {criterion: _convert_to_rating(score) for criterion, score in scores.items()}
    return fields


def _convert_to_rating(score: float) -> int:
    return max(1, min(5, round(3 + 2.6 * score)))
