"""The in-memory catalogue, indexed by item key."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
import orjson

from inkstar.data.filters import Condition, Operand, parse_filter
from inkstar.data.items import CATEGORY_FIELD, PUBLISHED_AT_FIELD
from inkstar.errors import FieldError, InvalidInputError, NotFoundError
from inkstar.numeric.arrays import Bools
from inkstar.runtime.attribute_index import AttributeIndex, build_key_mask
from inkstar.store.items import ItemRow


class Catalogue:
    """One thread applies changes while others read, so lists only grow and masks are replaced, never modified.

    `apply_changes` publishes a new key in the lists, then in the masks, then by id. So a key from an id indexes any
    mask that is read afterwards, and a key from a mask indexes every list.
    """

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.titles: list[str] = []
        self.categories: list[Sequence[str]] = []
        self.descriptions: list[str] = []
        self.attribute_index = AttributeIndex()
        self._attribute_json: list[str | None] = []
        self._publication_times: list[int | None] = []
        self._existing_mask: Bools = np.zeros(0, bool)  # not deleted
        self._visible_mask: Bools = np.zeros(0, bool)  # neither deleted nor hidden
        self._keys_by_id: dict[str, int] = {}

    def apply_changes(self, rows: list[ItemRow]) -> None:
        """Add, replace or delete the items in `rows`, whose keys must be distinct."""
        added_count = max(0, max((row.key + 1 for row in rows), default=0) - len(self.ids))
        self._extend_lists(added_count)
        self.attribute_index.apply_changes(self._find_attribute_changes(rows))
        existing_mask = np.pad(self._existing_mask, (0, added_count))
        visible_mask = np.pad(self._visible_mask, (0, added_count))
        for row in rows:
            if row.id is not None:
                self.ids[row.key] = row.id
            self.titles[row.key] = row.title or ""
            self.categories[row.key] = row.categories or ()
            self.descriptions[row.key] = row.description or ""
            self._attribute_json[row.key] = row.attributes
            self._publication_times[row.key] = row.published_at
            existing_mask[row.key] = row.id is not None
            visible_mask[row.key] = not row.hidden
        self._existing_mask = existing_mask
        self._visible_mask = visible_mask
        for row in rows:
            if row.id is not None:
                self._keys_by_id[row.id] = row.key
            elif self._keys_by_id.get(self.ids[row.key]) == row.key:
                del self._keys_by_id[self.ids[row.key]]

    def get_item_count(self) -> int:
        """Return the number of keys, including those of deleted items. No later mask is shorter."""
        return len(self._visible_mask)

    def get_key(self, item_id: str) -> int:
        if (key := self._keys_by_id.get(item_id)) is None:
            raise NotFoundError.from_id("item", item_id)
        return key

    def find_keys(self, item_ids: Iterable[str]) -> list[int]:
        """Return the keys of `item_ids`, skipping unknown ids."""
        return [key for item_id in item_ids if (key := self._keys_by_id.get(item_id)) is not None]

    def get_existing_mask(self, categories: Sequence[str] = ()) -> Bools:
        """Return a new mask of the items, hidden or not, that have all of `categories`."""
        return self._restrict_to_categories(self._existing_mask.copy(), categories)

    def get_allowed_mask(
        self, categories: Sequence[str] = (), exclude: Sequence[str] = (), candidates: Sequence[str] | None = None
    ) -> Bools:
        """Return a new mask of the visible items that have all of `categories`.

        Args:
            exclude: Ids of items to exclude.
            candidates: If not None, the ids of the only items to allow.
        """
        allowed = self._restrict_to_categories(self._visible_mask.copy(), categories)
        if candidates is not None:
            allowed &= build_key_mask(self.find_keys(candidates), len(allowed))
        if exclude:
            allowed &= ~build_key_mask(self.find_keys(exclude), len(allowed))
        return allowed

    def apply_filters(self, mask: Bools, filters: Sequence[str], timezone: tzinfo = UTC) -> None:
        """Clear the items in `mask` that fail any of the `filters` expressions."""
        for index, expression in enumerate(filters):
            try:
                condition = parse_filter(expression, timezone)
                mask &= self.attribute_index.get_column(condition.name).get_mask(condition, len(mask))
            except ValueError as error:
                raise InvalidInputError.from_field_errors([FieldError(f"filter[{index}]", str(error))]) from None

    def _restrict_to_categories(self, mask: Bools, categories: Sequence[str]) -> Bools:
        for category in categories:
            condition = Condition(CATEGORY_FIELD, "=", (Operand(text=category, number=None),))
            mask &= self.attribute_index.get_column(CATEGORY_FIELD).get_mask(condition, len(mask))
        return mask

    def _extend_lists(self, count: int) -> None:
        self.titles += [""] * count
        self.categories += [()] * count
        self.descriptions += [""] * count
        self._attribute_json += [None] * count
        self._publication_times += [None] * count
        self.ids += [""] * count  # last, because readers use its length as the item count

    def _find_attribute_changes(self, rows: list[ItemRow]) -> dict[str, dict[int, object]]:
        """Return the changed values by name and item key, so that a price update replaces only the price column."""
        changes: defaultdict[str, dict[int, object]] = defaultdict(dict)
        for row in rows:
            if row.categories != list(self.categories[row.key]):
                changes[CATEGORY_FIELD][row.key] = row.categories or None
            if row.published_at != self._publication_times[row.key]:
                changes[PUBLISHED_AT_FIELD][row.key] = row.published_at
            if row.attributes == self._attribute_json[row.key]:
                continue
            old_values: dict[str, Any] = orjson.loads(self._attribute_json[row.key] or "{}")
            new_values = dict.fromkeys(old_values) | orjson.loads(row.attributes or "{}")
            for name, value in new_values.items():
                old_value = old_values.get(name)
                # True equals 1, so the types are compared too.
                if value != old_value or type(value) is not type(old_value):
                    changes[name][row.key] = value
        return changes
