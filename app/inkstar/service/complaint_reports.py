"""Count a period's complaints by tag, criterion or item, and compare them with the period before."""

import time
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from inkstar.data.records import from_microseconds, to_microseconds
from inkstar.errors import FieldError, InvalidInputError
from inkstar.numeric.arrays import Floats, Ints
from inkstar.opinions.tags import format_tag_id, is_negative_tag
from inkstar.pipeline.review_index import ReviewIndex
from inkstar.runtime.backlog import read_scope_index
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.schemas.complaints import ComplaintGroup, ComplaintGrouping, ComplaintReportParams, ComplaintReportResponse
from inkstar.sentiment.base import Polarity
from inkstar.service.statistics import select_current_criteria
from inkstar.service.tags import read_tag_texts
from inkstar.service.timeline import get_day_start, get_local_date

DEFAULT_PERIOD_DAYS = 7
MIN_RISING_COUNT = 3
MIN_RISING_SCORE = 2.0


class Periods(NamedTuple):
    """Unix times in seconds, the resolution of the review index."""

    previous_since: int
    since: int
    until: int


class GroupLabel(NamedTuple):
    id: str
    text: str
    review_filter: dict[str, str]


def get_complaint_report(runtime: Runtime, params: ComplaintReportParams) -> ComplaintReportResponse:
    with runtime.begin_read() as context:
        cache = context.cache
        item_key = cache.catalogue.get_key(params.item_id) if params.item_id else None
        review_index, pending_change_count = read_scope_index(context, item_key)
        times = review_index.interactions.times
        in_scope = cache.catalogue.get_existing_mask(params.category)[review_index.interactions.items]
        periods = _resolve_periods(params, times[in_scope], cache.data_settings.timezone)
        is_current = in_scope & (times >= periods.since) & (times < periods.until)
        is_previous = in_scope & (times >= periods.previous_since) & (times < periods.since)
        current = review_index.select_reviews(is_current)
        previous = review_index.select_reviews(is_previous)
        groups = _compare_periods(context, current, previous, params)
    return {
        "since": from_microseconds(periods.since * 10**6),
        "until": from_microseconds(periods.until * 10**6),
        "previous_since": from_microseconds(periods.previous_since * 10**6),
        "group_by": params.group_by,
        "model_version": cache.snapshot.metadata.version,
        "pending_changes": pending_change_count,
        "review_count": len(current.keys),
        "previous_review_count": len(previous.keys),
        "groups": groups,
    }


def compute_rise_scores(counts: Ints, previous_counts: Ints, volume_ratio: float) -> Floats:
    """Return the signed root of the likelihood-ratio statistic for equal Poisson rates, which is about a z-score.

    Args:
        volume_ratio: The number of reviews in the period over that in the previous one.
    """
    totals = counts + previous_counts
    expected = totals * volume_ratio / (1 + volume_ratio)
    deviance = counts * np.log(np.maximum(counts, 1) / expected)
    deviance += previous_counts * np.log(np.maximum(previous_counts, 1) / (totals - expected))
    scores: Floats = np.sign(counts - expected) * np.sqrt(2 * np.maximum(deviance, 0))
    return scores


def _to_whole_seconds(value: datetime, timezone: tzinfo) -> int:
    return -(-to_microseconds(value, timezone) // 10**6)


def _resolve_periods(params: ComplaintReportParams, times: Ints, timezone: tzinfo) -> Periods:
    now = int(time.time())
    if params.until:
        until = _to_whole_seconds(params.until, timezone)
    else:
        # A review that is dated in the future must not move the period.
        past_times = times[times <= now]
        last_time = int(past_times.max()) if len(past_times) and not params.since else now
        until = get_day_start(get_local_date(last_time, timezone) + timedelta(days=1), timezone)
    default_since = until - DEFAULT_PERIOD_DAYS * 86_400
    since = _to_whole_seconds(params.since, timezone) if params.since else default_since
    if since >= until:
        message = f"must be before the end of the period, {from_microseconds(until * 10**6).isoformat()}"
        raise InvalidInputError.from_field_errors([FieldError("since", message)])
    return Periods(previous_since=2 * since - until, since=since, until=until)


def _list_complaints(context: ReadContext, review_index: ReviewIndex, group_by: ComplaintGrouping) -> Ints:
    """Return the group of each complaint. A review counts at most once per group."""
    if group_by == "item":
        return review_index.interactions.items[review_index.interactions.polarity == Polarity.NEGATIVE]
    if group_by == "criterion":
        ratings = select_current_criteria(context.cache, review_index)
        return ratings.criterion[ratings.compute_signs() < 0]
    tags = review_index.review_tags.tag
    return tags[is_negative_tag(tags)]


def _compare_periods(
    context: ReadContext, current: ReviewIndex, previous: ReviewIndex, params: ComplaintReportParams
) -> list[ComplaintGroup]:
    groups, counts = np.unique(_list_complaints(context, current, params.group_by), return_counts=True)
    previous_complaints = np.sort(_list_complaints(context, previous, params.group_by))
    previous_counts = previous_complaints.searchsorted(groups, "right") - previous_complaints.searchsorted(groups)
    volume_ratio = max(len(current.keys), 1) / max(len(previous.keys), 1)
    scores = compute_rise_scores(counts, previous_counts, volume_ratio)
    top = np.lexsort((-counts, -scores))[: params.limit]
    labels = _label_groups(context, current, groups[top], params.group_by)
    columns = (counts[top].tolist(), previous_counts[top].tolist(), scores[top].tolist())
    return [
        {
            "id": label.id,
            "text": label.text,
            "complaint_count": count,
            "previous_complaint_count": previous_count,
            "rise_score": round(score, 2),
            "is_rising": count >= MIN_RISING_COUNT and score >= MIN_RISING_SCORE,
            "filter": label.review_filter,
        }
        for label, count, previous_count, score in zip(labels, *columns, strict=True)
    ]


def _label_groups(
    context: ReadContext, review_index: ReviewIndex, groups: Ints, group_by: ComplaintGrouping
) -> list[GroupLabel]:
    if group_by == "item":
        catalogue = context.cache.catalogue
        items = [(catalogue.ids[key], catalogue.titles[key]) for key in groups.tolist()]
        return [
            GroupLabel(item_id, title or item_id, {"item_id": item_id, "polarity": "negative", "hidden": "false"})
            for item_id, title in items
        ]
    if group_by == "criterion":
        names = [review_index.criterion_names[index] for index in groups.tolist()]
        return [GroupLabel(name, name, {"criterion": name, "criterion_polarity": "negative"}) for name in names]
    texts = read_tag_texts(context, review_index.review_tags, groups)
    tag_ids = {tag: format_tag_id(tag) for tag in groups.tolist()}
    return [GroupLabel(tag_id, texts.get(tag, tag_id), {"tag": tag_id}) for tag, tag_id in tag_ids.items()]
