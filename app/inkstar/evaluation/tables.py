"""The result type of every evaluation."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Estimate(NamedTuple):
    """A metric's value and the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float


type Cell = str | int | float | Estimate | None


@dataclass(frozen=True, slots=True)
class Table:
    """The first column holds the row labels, which form the x axis when the table is plotted."""

    name: str  # identifies the table in JSON output, and is the stem of its plot's file name
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""
    plot: Literal["line", "bar"] | None = None
