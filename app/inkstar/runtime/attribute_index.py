"""A columnar index of the items' categories, attributes and publication dates, which evaluates filters."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import IntEnum
from functools import cached_property
from itertools import islice

import numpy as np

from inkstar.data.filters import EQUALITY_OPERATORS, Condition, Operand
from inkstar.data.items import CATEGORY_FIELD, PUBLISHED_AT_FIELD
from inkstar.numeric.arrays import Bools, Floats, Ints

BUILTIN_FIELDS = (CATEGORY_FIELD, PUBLISHED_AT_FIELD)
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
BOOLEAN_LITERALS = {"true": 1.0, "false": 0.0}
MAX_CACHED_MASKS = 64
MAX_SUGGESTION_CANDIDATES = 200
MAX_REPORTED_NAMES = 10


class ValueKind(IntEnum):
    NUMBER = 0
    BOOLEAN = 1
    STRING = 2


@dataclass(frozen=True)
class AttributeColumn:
    """One attribute's values, as parallel arrays with an entry per value, so a list has several entries.

    A column is immutable and is replaced when a value changes, so its cached masks cannot become stale.
    """

    keys: Ints
    kinds: Ints
    values: Floats  # a number, 0 or 1 for a boolean, or a string's hash
    _masks: dict[Condition, Bools] = field(default_factory=dict)

    def replace_values(self, values_by_key: Mapping[int, object]) -> AttributeColumn:
        """Return a copy in which the items in `values_by_key` have those values. None removes a value."""
        entries = [(key, *entry) for key, value in values_by_key.items() for entry in _encode_value(value)]
        keys, kinds, values = np.array(entries, np.float64).reshape(-1, 3).T
        keep_mask = ~np.isin(self.keys, list(values_by_key))
        return AttributeColumn(
            keys=np.concatenate([self.keys[keep_mask], keys.astype(np.int32)]),
            kinds=np.concatenate([self.kinds[keep_mask], kinds.astype(np.int8)]),
            values=np.concatenate([self.values[keep_mask], values]),
        )

    @cached_property
    def descending_entries(self) -> tuple[Ints, Floats]:
        """The keys and the values, by descending value and then by descending key."""
        order = np.lexsort((self.keys, self.values))[::-1]
        return self.keys[order], self.values[order]

    def get_mask(self, condition: Condition, item_count: int) -> Bools:
        """Return which items satisfy `condition`, with shape (item_count,). The caller must not modify it."""
        mask = self._masks.get(condition)
        if mask is None or len(mask) != item_count:
            mask = build_key_mask(self.keys[self._match_entries(condition)], item_count)
            if condition.operator == "!=":
                mask = ~mask
            if len(self._masks) >= MAX_CACHED_MASKS:
                self._masks.clear()
            self._masks[condition] = mask
        return mask

    def _match_entries(self, condition: Condition) -> Bools:
        """Raise ValueError if the type of an operand matches no value, which would silently match no item."""
        matches = np.zeros(len(self.keys), bool)
        kind_masks = {kind: mask for kind in ValueKind if (mask := self.kinds == kind.value).any()}
        is_equality = condition.operator in EQUALITY_OPERATORS
        operand_values = defaultdict(list)
        for operand in condition.operands:
            encodings = _encode_operand(operand) if is_equality else {ValueKind.NUMBER: operand.number or 0.0}
            if kind_masks and kind_masks.keys().isdisjoint(encodings):
                kind_names = " and ".join(f"{kind.name.lower()}s" for kind in kind_masks)
                comparison = f"{condition.operator}{operand.text}"
                raise ValueError(f"{condition.name!r} contains only {kind_names}, to which {comparison!r} cannot apply")
            for kind, value in encodings.items():
                operand_values[kind].append(value)
        for kind in kind_masks.keys() & operand_values.keys():
            if is_equality:
                matches |= kind_masks[kind] & np.isin(self.values, operand_values[kind])
            else:
                matches |= kind_masks[kind] & COMPARISONS[condition.operator](self.values, operand_values[kind][0])
        return matches


class AttributeIndex:
    """One thread applies changes while others read, so a column is replaced and never modified."""

    def __init__(self) -> None:
        self._columns = {name: _build_empty_column() for name in BUILTIN_FIELDS}

    def apply_changes(self, changes: Mapping[str, Mapping[int, object]]) -> None:
        """`changes` maps an attribute name to the new values by item key. None removes a value."""
        for name, values_by_key in changes.items():
            column = (self._columns.get(name) or _build_empty_column()).replace_values(values_by_key)
            if len(column.keys) or name in BUILTIN_FIELDS:
                self._columns[name] = column
            else:
                self._columns.pop(name, None)

    def get_column(self, name: str) -> AttributeColumn:
        """Raise ValueError if no item has the attribute `name`."""
        if column := self._columns.get(name):
            return column
        names = list(islice(self._columns.copy(), MAX_SUGGESTION_CANDIDATES))
        if suggestions := get_close_matches(name, names, n=1):
            raise ValueError(f"no item has the attribute {name!r}; did you mean {suggestions[0]!r}?")
        raise ValueError(f"no item has the attribute {name!r}; filters accept {', '.join(names[:MAX_REPORTED_NAMES])}")


def build_key_mask(keys: Ints | list[int], item_count: int) -> Bools:
    """Return a mask of shape (item_count,) that is true at `keys`. Keys of newer items are ignored."""
    key_array = np.asarray(keys, np.intp)
    mask = np.zeros(item_count, bool)
    mask[key_array[key_array < item_count]] = True
    return mask


def _build_empty_column() -> AttributeColumn:
    return AttributeColumn(keys=np.zeros(0, np.int32), kinds=np.zeros(0, np.int8), values=np.zeros(0))


def _encode_value(value: object) -> Iterator[tuple[ValueKind, float]]:
    match value:
        case bool():
            yield ValueKind.BOOLEAN, value
        case int() | float():
            yield ValueKind.NUMBER, value
        case str():
            yield ValueKind.STRING, _hash_string(value)
        case []:
            # NaN equals nothing, and the entry keeps the attribute known.
            yield ValueKind.STRING, np.nan
        case [*strings]:
            yield from ((ValueKind.STRING, _hash_string(str(string))) for string in strings)


def _encode_operand(operand: Operand) -> dict[ValueKind, float]:
    """Return the operand's value for each kind as which it can be interpreted."""
    encodings = {ValueKind.STRING: _hash_string(operand.text)}
    if operand.number is not None:
        encodings[ValueKind.NUMBER] = operand.number
    if (boolean := BOOLEAN_LITERALS.get(operand.text.lower())) is not None:
        encodings[ValueKind.BOOLEAN] = boolean
    return encodings


def _hash_string(string: str) -> float:
    """Return 53 bits of the hash, which a float stores exactly. Unlike a dictionary encoding, this keeps no string."""
    return float(hash(string) >> 11)
