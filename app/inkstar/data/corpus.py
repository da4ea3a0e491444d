"""Reviews in columnar form: the input of every model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints

TEXT_FIELDS = ("text", "pros", "cons")


def take_rows[Value](column: Sequence[Value], rows: slice | Ints) -> Sequence[Value]:
    if isinstance(rows, slice):
        return column[rows]
    return [column[row] for row in rows.tolist()]


@dataclass(frozen=True, slots=True)
class Documents:
    """The raw text fields of reviews, one row per review. A missing field is the empty string."""

    text: Sequence[str]
    pros: Sequence[str]
    cons: Sequence[str]
    is_reply: Bools

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> Self:
        empty_column = [""] * len(texts)
        return cls(text=texts, pros=empty_column, cons=empty_column, is_reply=np.zeros(len(texts), bool))

    def __len__(self) -> int:
        return len(self.text)

    def take(self, rows: slice | Ints) -> Documents:
        return Documents(
            text=take_rows(self.text, rows),
            pros=take_rows(self.pros, rows),
            cons=take_rows(self.cons, rows),
            is_reply=self.is_reply[rows],
        )


@dataclass(frozen=True, slots=True)
class Corpus:
    """The visible reviews, one row each, and the item catalogue.

    Users and items are zero-based indices, and an index may have no review. All ratings are normalized to [-1, 1].
    """

    documents: Documents
    users: Ints
    items: Ints
    times: Ints  # Unix time in seconds
    explicit_ratings: Floats  # NaN for an unrated review
    corrections: Ints  # the Polarity that an operator set, or Polarity.UNKNOWN
    criteria: Sequence[Mapping[str, float] | None]
    titles: Sequence[str]  # per item
    categories: Sequence[Sequence[str]]  # per item
    descriptions: Sequence[str] = ()  # per item, or empty if no item has one

    def __len__(self) -> int:
        return len(self.documents)

    def take(self, rows: slice | Ints) -> Corpus:
        """Select reviews, and keep the whole catalogue."""
        return replace(
            self,
            documents=self.documents.take(rows),
            users=self.users[rows],
            items=self.items[rows],
            times=self.times[rows],
            explicit_ratings=self.explicit_ratings[rows],
            corrections=self.corrections[rows],
            criteria=take_rows(self.criteria, rows),
        )
