"""Functions and filters for the templates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from inkstar.schemas.recommendations import ScoreContribution
from inkstar.schemas.sentiment import Evidence

MISSING_VALUE = "–"
MAX_PERSONAL_CONTRIBUTIONS = 2


class TextSegment(NamedTuple):
    text: str
    weight: float | None  # None outside the evidence


def split_by_evidence(
    text: str, evidence: Sequence[Evidence], field: str, max_length: int | None = None
) -> Iterator[TextSegment]:
    """Split the first `max_length` code points of `text` at the evidence spans of `field`."""
    text = text[:max_length]
    position = 0
    for span in sorted(evidence, key=lambda span: span["start"]):
        start = max(span["start"], position)
        end = min(span["end"], len(text))
        if span["field"] == field and start < end and span["weight"]:
            yield TextSegment(text[position:start], None)
            yield TextSegment(text[start:end], span["weight"])
            position = end
    yield TextSegment(text[position:], None)


def build_url(path: str, resource_id: str | None = None, /, **params: object) -> str:
    """Return a URL relative to the application's root, which is each page's `<base>`. Empty `params` are omitted."""
    query = urlencode({name: value for name, value in params.items() if value not in (None, "")}, doseq=True)
    if resource_id:
        path += f"/{quote(resource_id, safe='')}"
    return (path or "./") + (f"?{query}" if query else "")


def select_main_contributions(contributions: Sequence[ScoreContribution]) -> list[ScoreContribution]:
    """Return the first positive contributions of the user's history, and then the first of the item's priors."""
    positive = [entry for entry in contributions if entry["weight"] > 0 and entry["kind"] != "baseline"]
    personal = [entry for entry in positive if "item_id" in entry or "users" in entry]
    priors = [entry for entry in positive if entry not in personal]
    return personal[:MAX_PERSONAL_CONTRIBUTIONS] + priors[:1]


def format_count(value: float) -> str:
    return f"{value:,.0f}"


def format_decimal(value: float | None, digits: int = 1) -> str:
    return MISSING_VALUE if value is None else f"{value:.{digits}f}"


def format_percent(share: float | None, digits: int = 0) -> str:
    return MISSING_VALUE if share is None else f"{share:.{digits}%}"


def compute_positive_share(polarities: dict[str, int]) -> float | None:
    """Return the share of positive reviews among those whose polarity is known."""
    known_count = sum(polarities.values()) - polarities["unknown"]
    return polarities["positive"] / known_count if known_count else None
