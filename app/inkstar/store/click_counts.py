"""Aggregate the events that have a `recommendation_id`."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from inkstar.data.events import BUILTIN_TYPE_KEYS
from inkstar.store.tables import events, users, variants

IS_ATTRIBUTED = events.c.variant_key.is_not(None)


class OutcomeSums(NamedTuple):
    """Sums over users, each with x impressions and y clicks or purchases."""

    total: int  # of y
    squares: int  # of y * y
    products: int  # of x * y


class VariantCounts(NamedTuple):
    method: str
    variant: str | None
    user_count: int
    impressions: OutcomeSums  # with y = x
    clicks: OutcomeSums
    purchases: OutcomeSums


def count_variant_events(connection: Connection, since: int, until: int) -> list[VariantCounts]:
    """Aggregate visible users' events from `since` to before `until`, in the order of method and variant."""
    type_keys = [BUILTIN_TYPE_KEYS[name] for name in ("impression", "click", "purchase")]
    counts = [func.count().filter(events.c.type_key == key).label(f"count_{key}") for key in type_keys]
    per_user = (
        select(events.c.variant_key, events.c.user_key, *counts)
        .where(*_build_period_conditions(since, until), events.c.type_key.in_(type_keys))
        .group_by(events.c.variant_key, events.c.user_key)
        .subquery()
    )
    outcomes = [per_user.c[count.name] for count in counts]
    sums = [func.sum(term) for y in outcomes for term in (y, y * y, outcomes[0] * y)]
    query = (
        select(variants.c.method, variants.c.variant, func.count(), *sums)
        .select_from(per_user)
        .join(variants, variants.c.key == per_user.c.variant_key)
        .join(users, users.c.key == per_user.c.user_key)
        .where(~users.c.hidden)
        .group_by(variants.c.method, variants.c.variant)
        .order_by(variants.c.method, variants.c.variant)
    )
    return [
        VariantCounts(
            method=method,
            variant=variant or None,
            user_count=user_count,
            impressions=OutcomeSums(*map(int, values[:3])),
            clicks=OutcomeSums(*map(int, values[3:6])),
            purchases=OutcomeSums(*map(int, values[6:])),
        )
        for method, variant, user_count, *values in connection.execute(query)
    ]


def find_first_attributed_time(connection: Connection, since: int, until: int) -> int | None:
    query = select(func.min(events.c.created_at)).where(*_build_period_conditions(since, until))
    first_time: int | None = connection.scalar(query)
    return first_time


def find_last_attributed_time(connection: Connection, until: int) -> int | None:
    query = select(func.max(events.c.created_at)).where(IS_ATTRIBUTED, events.c.created_at < until)
    last_time: int | None = connection.scalar(query)
    return last_time


def _build_period_conditions(since: int, until: int) -> list[ColumnElement[bool]]:
    return [IS_ATTRIBUTED, events.c.created_at >= since, events.c.created_at < until]
