"""Review counts and mean ratings per calendar interval, in the TIMEZONE setting."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal, NamedTuple

import numpy as np
from dateutil.relativedelta import relativedelta

from inkstar.data.interactions import Interactions
from inkstar.data.records import DataSettings, from_microseconds
from inkstar.numeric.arrays import Floats, Ints
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.schemas.sentiment import PolarityName
from inkstar.sentiment.base import Polarity
from inkstar.service.sentiment import POLARITY_NAMES
from inkstar.service.statistics import compute_group_means, round_values

TimeUnit = Literal["day", "week", "month", "quarter", "year"]
# The longest date range that is shown in each unit.
MAX_DAYS_BY_UNIT: dict[TimeUnit, int] = {"day": 45, "week": 200, "month": 5 * 366, "quarter": 16 * 366}
MONTHS_BY_UNIT: dict[TimeUnit, int] = {"month": 1, "quarter": 3, "year": 12}


class Interval(NamedTuple):
    start: date
    polarities: dict[PolarityName, int]
    virtual_rating: float | None
    explicit_rating: float | None

    @property
    def review_count(self) -> int:
        return sum(self.polarities.values())


class Timeline(NamedTuple):
    unit: TimeUnit
    intervals: list[Interval]


def get_local_date(unix_seconds: int, timezone: tzinfo) -> date:
    return from_microseconds(unix_seconds * 10**6).astimezone(timezone).date()


def get_day_start(day: date, timezone: tzinfo) -> int:
    """Return the local midnight of `day` in Unix seconds."""
    return int(datetime.combine(day, time(), timezone).timestamp())


def get_date_range(times: Ints, timezone: tzinfo) -> tuple[date, date]:
    return get_local_date(int(times.min()), timezone), get_local_date(int(times.max()), timezone)


def build_timeline(
    interactions: Interactions, first_day: date, last_day: date, data_settings: DataSettings
) -> Timeline:
    """Aggregate `interactions`, which must all be dated from `first_day` to `last_day` inclusive."""
    day_count = (last_day - first_day).days
    unit: TimeUnit = next((unit for unit, max_days in MAX_DAYS_BY_UNIT.items() if day_count < max_days), "year")
    starts = _list_interval_starts(unit, first_day, last_day)
    boundaries = np.array([get_day_start(day, data_settings.timezone) for day in starts[1:]], np.int64)
    indices = np.searchsorted(boundaries, interactions.times, "right")
    counts = np.bincount(indices * len(Polarity) + interactions.polarity, minlength=len(starts) * len(Polarity))
    polarities = [dict(zip(POLARITY_NAMES, row, strict=True)) for row in counts.reshape(len(starts), -1).tolist()]

    def compute_interval_means(ratings: Floats) -> list[float | None]:
        means = compute_group_means(indices, ratings, len(starts))
        return round_values(data_settings.rating_scale.denormalize_rating(means), 2)

    virtual_means = compute_interval_means(interactions.virtual_ratings)
    explicit_means = compute_interval_means(compute_effective_ratings(interactions, "real"))
    return Timeline(unit, list(map(Interval, starts, polarities, virtual_means, explicit_means, strict=True)))


def _list_interval_starts(unit: TimeUnit, first_day: date, last_day: date) -> list[date]:
    if months := MONTHS_BY_UNIT.get(unit):
        start = date(first_day.year, first_day.month - (first_day.month - 1) % months, 1)
        step = relativedelta(months=months)
    elif unit == "week":
        start = first_day - timedelta(first_day.weekday())
        step = relativedelta(weeks=1)
    else:
        start = first_day
        step = relativedelta(days=1)
    starts = [start]
    while starts[-1] + step <= last_day:
        starts.append(starts[-1] + step)
    return starts
