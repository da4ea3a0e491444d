"""Chart geometry. Coordinates are percentages, so that an SVG scales with its container and its text does not."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

POLARITY_ORDER = ("positive", "neutral", "negative", "unknown")
MAX_TICK_INTERVALS = 5
MAX_LABELS = 6


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[float] = ()

    @classmethod
    def from_range(cls, low: float, high: float, min_step: float) -> Axis:
        """Return the shortest axis with round ticks that contains `low` and `high`."""
        raw_step = max((high - low) / MAX_TICK_INTERVALS, min_step)
        magnitude = 10.0 ** math.floor(math.log10(raw_step))
        step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= raw_step)
        last_index = math.ceil(high / step)
        first_index = min(math.floor(low / step), last_index - 1)
        ticks = [round(index * step, 6) for index in range(first_index, last_index + 1)]
        return cls(ticks[0], ticks[-1], ticks)

    def to_x(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    def to_y(self, value: float) -> float:
        return round(100 - self.to_x(value), 2)


class StackSegment(NamedTuple):
    name: str
    start: int
    end: int


def stack_polarities(counts: Mapping[str, int]) -> list[StackSegment]:
    segments = []
    start = 0
    for name in POLARITY_ORDER:
        if counts[name]:
            segments.append(StackSegment(name, start, start + counts[name]))
            start += counts[name]
    return segments


def get_column_center(index: float, column_count: int) -> float:
    return round(100 * (index + 0.5) / column_count, 2)


def get_label_indices(column_count: int) -> range:
    step = math.ceil(column_count / MAX_LABELS)
    return range(step // 2, column_count - step // 3, step)


def compute_points(values: Sequence[float | None], axis: Axis) -> list[tuple[float, float]]:
    return [
        (get_column_center(index, len(values)), axis.to_y(value))
        for index, value in enumerate(values)
        if value is not None
    ]


def compute_line_segments(values: Sequence[float | None], axis: Axis) -> list[tuple[float, ...]]:
    """Return (x1, y1, x2, y2) for each pair of consecutive points."""
    return [(*start, *end) for start, end in pairwise(compute_points(values, axis))]
