"""Rating scales. The models use normalized ratings, from -1 at a scale's minimum to 1 at its maximum."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from inkstar.numeric.arrays import Floats

SCALE_PATTERN = re.compile(r"\s*(-?\d{1,6}(?:\.\d+)?)\s*-\s*(-?\d{1,6}(?:\.\d+)?)\s*")


@dataclass(frozen=True, slots=True)
class Scale:
    low: float = 1
    high: float = 5

    @classmethod
    def parse(cls, text: str) -> Self:
        match = SCALE_PATTERN.fullmatch(text)
        if not match or float(match[1]) >= float(match[2]):
            raise ValueError(
                f"{text!r} is not a valid scale: write the minimum and the maximum rating, such as 1-5 or 0.5-5"
            )
        return cls(float(match[1]), float(match[2]))

    def __str__(self) -> str:
        return f"{self.low:g}-{self.high:g}"

    def __contains__(self, rating: float) -> bool:
        return self.low <= rating <= self.high

    def normalize_rating[Value: (float, Floats)](self, rating: Value) -> Value:
        return (rating - self.low) * 2 / (self.high - self.low) - 1

    def denormalize_rating[Value: (float, Floats)](self, normalized_rating: Value) -> Value:
        return (normalized_rating + 1) * (self.high - self.low) / 2 + self.low
