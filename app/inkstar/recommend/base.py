"""The interface that every recommender implements, and its input and output types."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, Self

from inkstar.data.corpus import Documents
from inkstar.data.interactions import Events, Interactions
from inkstar.numeric.arrays import Arrays, Bools, Floats, Ints
from inkstar.parallel.chunks import ChunkMap

Method = Literal["auto", "user", "item"]
RatingSource = Literal["auto", "virtual", "real", "both"]
ContributionKind = Literal[
    "review",
    "event",
    "similar_users",
    "repeat",
    "quality",
    "popularity",
    "trend",
    "freshness",
    "exposure",
    "diversity",
    "preference",
    "baseline",
]


@dataclass(frozen=True, slots=True)
class RankingTrainingData:
    """The input of `Recommender.train` and `Recommender.refresh`."""

    interactions: Interactions
    documents: Documents  # one row per interaction; `refresh` does not read them
    titles: Sequence[str]  # per item; the length is the item count
    categories: Sequence[Sequence[str]]  # per item
    rating_source: RatingSource
    events: Events | None = None
    descriptions: Sequence[str] = ()  # per item, or empty if no item has one
    current_time: float = field(default_factory=time.time)  # only to recognize rows that are dated in the future


@dataclass(frozen=True, slots=True)
class Query:
    """One recommendation request. Items that are newer than the model have indices past the model's last item.

    Attributes:
        history: The query user's current reviews, in any order. Their items are excluded unless `buy_again` is set.
        user: The query user's index, which is excluded from their neighbours; None for a visitor.
        allowed: Mask of the items that may be returned, shape (current items,). The recommender may overwrite it.
        count: Maximum length of the list.
        preference_boost: Each item's strength on the preferred criteria, from -1 to 1, shape (current items,).
        explain: Whether to compute `Ranking.contributions`.
        events: The query user's current events. Their items are excluded only through `allowed`.
        buy_again: Whether to favour the user's own items instead of excluding those of `history`.
        diversity: From 0 to 1: how strongly near-duplicates of higher-ranked items are penalized.
    """

    history: Interactions
    user: int | None
    allowed: Bools
    count: int
    method: Method = "auto"
    preference_boost: Floats | None = None
    explain: bool = False
    events: Events | None = None
    buy_again: bool = False
    diversity: float = 0.0


class Contribution(NamedTuple):
    """One additive term of an item's score."""

    kind: ContributionKind
    weight: float
    history_row: int | None = None  # for "review": the row of Query.history
    user_count: int | None = None  # for "similar_users": the number of neighbours
    event_row: int | None = None  # for "event": the row of Query.events


class Ranking(NamedTuple):
    """Items by descending score, then ascending index. It has `Query.count` items if that many are allowed."""

    items: Ints
    scores: Floats
    predicted_ratings: Floats  # normalized to [-1, 1]
    is_personal: Bools  # False where the non-personal prior decided the rank
    contributions: list[list[Contribution]] | None = None


class Neighbours(NamedTuple):
    """User or item indices by descending similarity, which is from 0 to 1."""

    indices: Ints
    similarities: Floats


class Recommender(Protocol):
    @classmethod
    def train(cls, data: RankingTrainingData, chunk_map: ChunkMap, /) -> Self:
        """Fit a model. The result depends on `data` alone, and not on `chunk_map`."""

    def refresh(self, data: RankingTrainingData, chunk_map: ChunkMap, /) -> Self:
        """Return the model updated for a small change in `data`, with the same learned weights."""

    def rank_items(self, query: Query) -> Ranking: ...

    def predict_ratings(self, history: Interactions, items: Ints) -> Floats:
        """Return the normalized rating that the author of `history` would give to each of the distinct `items`."""

    def find_similar_items(self, item: int, allowed: Bools, count: int) -> Neighbours: ...

    def find_shared_terms(self, item: int, others: Ints, documents: Documents, count: int = 5) -> list[list[str]]:
        """Return up to `count` terms that `item` shares with each of `others`.

        Args:
            documents: The earliest reviews of `item`, its title and its description. A model stores no text.
        """

    def find_similar_users(
        self, history: Interactions, user: int | None, count: int, events: Events | None = None
    ) -> Neighbours: ...

    def get_trend_scores(self) -> Floats:
        """Return a non-negative score of recent likes by established users, shape (model's items,)."""

    def get_metrics(self) -> dict[str, float]:
        """Return the validation metrics and the learned weights."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...
