"""The pages' filter forms, which convert what a user typed into exact filters."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, model_validator

from inkstar.data.records import FIRST_YEAR, LAST_YEAR, Name
from inkstar.runtime.context import Runtime
from inkstar.schemas.common import Names
from inkstar.service.search import find_item_ids

Day = Annotated[date, Field(ge=date(FIRST_YEAR, 1, 1), lt=date(LAST_YEAR, 12, 31))]
MAX_ITEM_CHOICES = 20


class FilterError(NamedTuple):
    """The reason why a filter can match nothing. `code` is a key in the strings' `filter_errors` section."""

    code: str
    value: str = ""
    item_ids: tuple[str, ...] = ()  # the candidates, if a title is ambiguous


class PeriodForm(BaseModel):
    """A period from the day `first` to the day `last` inclusive, in the TIMEZONE setting."""

    first: Day | None = None
    last: Day | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """A browser submits the blank fields too."""
        return {name: value for name, value in fields.items() if value not in ("", [""])}

    def resolve_filters(self, runtime: Runtime) -> tuple[dict[str, Any], list[FilterError]]:
        """Return the API parameters that the form's fields stand for, and the errors."""
        filters: dict[str, Any] = {}
        if self.first:
            filters["since"] = datetime.combine(self.first, time())
        if self.last:
            filters["until"] = datetime.combine(self.last + timedelta(1), time())
        is_reversed = self.first and self.last and self.first > self.last
        return filters, [FilterError("reversed_period")] if is_reversed else []


class CatalogueForm(PeriodForm):
    """A period, an item's id or title, and categories."""

    item_id: Name | None = None
    category: Names = Field([])

    def resolve_filters(self, runtime: Runtime) -> tuple[dict[str, Any], list[FilterError]]:
        filters, errors = super().resolve_filters(runtime)
        if self.item_id:
            match find_item_ids(runtime, self.item_id):
                case [item_id]:
                    filters["item_id"] = item_id
                case []:
                    errors.append(FilterError("unknown_item", self.item_id.strip()))
                case item_ids:
                    errors.append(
                        FilterError("ambiguous_item", self.item_id.strip(), tuple(item_ids[:MAX_ITEM_CHOICES]))
                    )
        catalogue = runtime.get_current_cache().catalogue
        filters["category"] = []
        for category in self.category:
            names = [name for name in (category, category.strip()) if catalogue.get_existing_mask([name]).any()]
            filters["category"] += names[:1]
            if not names:
                errors.append(FilterError("unknown_category", category.strip()))
        return filters, errors


def build_period_params(start: datetime, end: datetime, timezone: tzinfo) -> dict[str, str]:
    """Return the review list's parameters for a period with an exclusive `end`, as days if it has whole days."""
    start = start.astimezone(timezone)
    end = end.astimezone(timezone)
    if start.time() == end.time() == time():
        return {"first": start.date().isoformat(), "last": (end.date() - timedelta(1)).isoformat()}
    return {"since": start.isoformat(), "until": end.isoformat()}
