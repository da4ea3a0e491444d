"""Click and purchase rates of lists, by method, variant and day."""

import math
from datetime import date, datetime, time, timedelta, tzinfo

from sqlalchemy import Connection

from inkstar import limits
from inkstar.data.records import from_microseconds, get_current_microseconds, to_microseconds
from inkstar.errors import FieldError, InvalidInputError
from inkstar.runtime.context import Runtime
from inkstar.schemas.events import ClickReportParams, ClickReportResponse, ClickStats, DailyClickStats, RateEstimate
from inkstar.store.click_counts import (
    OutcomeSums,
    VariantCounts,
    count_variant_events,
    find_first_attributed_time,
    find_last_attributed_time,
)

DEFAULT_PERIOD_DAYS = 30
Z_95 = 1.959964
RATE_DIGITS = 6


def get_click_report(runtime: Runtime, params: ClickReportParams) -> ClickReportResponse:
    timezone = runtime.settings.timezone
    days: list[DailyClickStats] = []
    with runtime.database.begin_read() as connection:
        since, until = _resolve_period(connection, params, timezone)
        totals = [_build_stats(counts) for counts in count_variant_events(connection, since, until)]
        start = since
        while (first_time := find_first_attributed_time(connection, start, until)) is not None:
            day = _get_day(first_time, timezone)
            # Past `first_time` even where a clock change repeats midnight.
            start = max(_get_day_start(day + timedelta(days=1), timezone), first_time + 1)
            day_counts = count_variant_events(connection, first_time, min(start, until))
            days += [{"day": day, **_build_stats(counts)} for counts in day_counts]
    return {"since": from_microseconds(since), "until": from_microseconds(until), "totals": totals, "days": days}


def estimate_rate(outcomes: OutcomeSums, impressions: OutcomeSums, user_count: int) -> RateEstimate | None:
    """Return outcomes per impression with a 95% Wilson interval, or None if that is not a proportion.

    One user's events are correlated, so the sample size is divided by the design effect: the delta-method variance of
    the ratio with users as clusters, over the binomial variance.
    """
    if not impressions.total or outcomes.total > impressions.total:
        return None
    rate = outcomes.total / impressions.total
    design_effect = 1.0
    if user_count > 1 and 0 < rate < 1:
        squared_residuals = outcomes.squares - 2 * rate * outcomes.products + rate**2 * impressions.squares
        cluster_variance = user_count / (user_count - 1) * squared_residuals / impressions.total**2
        binomial_variance = rate * (1 - rate) / impressions.total
        design_effect = max(cluster_variance / binomial_variance, 1.0)
    correction = Z_95**2 * design_effect / impressions.total
    center = (rate + correction / 2) / (1 + correction)
    margin = math.sqrt(correction * rate * (1 - rate) + correction**2 / 4) / (1 + correction)
    return {
        "value": round(rate, RATE_DIGITS),
        "low": round(max(0.0, center - margin), RATE_DIGITS),
        "high": round(min(1.0, center + margin), RATE_DIGITS),
    }


def _build_stats(counts: VariantCounts) -> ClickStats:
    return {
        "method": counts.method,
        "variant": counts.variant,
        "users": counts.user_count,
        "impressions": counts.impressions.total,
        "clicks": counts.clicks.total,
        "purchases": counts.purchases.total,
        "click_rate": estimate_rate(counts.clicks, counts.impressions, counts.user_count),
        "purchase_rate": estimate_rate(counts.purchases, counts.impressions, counts.user_count),
    }


def _resolve_period(connection: Connection, params: ClickReportParams, timezone: tzinfo) -> tuple[int, int]:
    """Return the start and the exclusive end, in microseconds since 1970."""
    if params.until:
        until = to_microseconds(params.until, timezone)
    else:
        until = _get_day_start(_get_day(get_current_microseconds(), timezone) + timedelta(days=1), timezone)
    last_time = find_last_attributed_time(connection, until)
    last_day = _get_day(until - 1 if last_time is None else last_time, timezone)
    if not params.since:
        return _get_day_start(last_day - timedelta(days=DEFAULT_PERIOD_DAYS - 1), timezone), until
    since = to_microseconds(params.since, timezone)
    if since > until:
        message = f"{params.since.isoformat()} is after the end of the period, {from_microseconds(until).isoformat()}"
        raise InvalidInputError.from_field_errors([FieldError("since", message)])
    first_time = find_first_attributed_time(connection, since, until)
    day_count = 0 if first_time is None else (last_day - _get_day(first_time, timezone)).days + 1
    if day_count > limits.MAX_CLICK_REPORT_DAYS:
        message = f"the period's events span {day_count} days, and the limit is {limits.MAX_CLICK_REPORT_DAYS}"
        raise InvalidInputError.from_field_errors([FieldError("since", message)])
    return since, until


def _get_day(microseconds: int, timezone: tzinfo) -> date:
    return from_microseconds(microseconds).astimezone(timezone).date()


def _get_day_start(day: date, timezone: tzinfo) -> int:
    return to_microseconds(datetime.combine(day, time.min), timezone)
