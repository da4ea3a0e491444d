"""IN conditions with one bound parameter per column, which costs far less than one per value."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import (
    ColumnElement,
    Connection,
    CursorResult,
    Select,
    Text,
    Update,
    any_,
    bindparam,
    cast,
    func,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import ARRAY

DIALECTS = ("sqlite", "postgresql")


class InStatement:
    """`statement` restricted to a list of values of `column`. Building it once saves most of a small query's cost."""

    def __init__(self, statement: Select[*tuple[Any, ...]] | Update, column: ColumnElement[Any]) -> None:
        self._statements = {
            dialect: statement.where(_build_condition(dialect, column, "in_values", None)) for dialect in DIALECTS
        }

    def execute(
        self, connection: Connection, values: Iterable[str | int], **parameters: object
    ) -> CursorResult[*tuple[Any, ...]]:
        dialect = connection.dialect.name
        return connection.execute(
            self._statements[dialect], {"in_values": _encode_values(dialect, values), **parameters}
        )

    def fetch_mapping(self, connection: Connection, values: Iterable[str | int]) -> dict[Any, Any]:
        """Execute a query of two columns, and map the first to the second."""
        return {row[0]: row[1] for row in self.execute(connection, values).all()}


def build_in_clause(
    connection: Connection, column: ColumnElement[Any], values: Iterable[str | int]
) -> ColumnElement[bool]:
    dialect = connection.dialect.name
    return _build_condition(dialect, column, None, _encode_values(dialect, values))


def build_tuple_in_clause(
    connection: Connection, columns: Sequence[ColumnElement[Any]], rows: Sequence[tuple[int, ...]]
) -> ColumnElement[bool]:
    """Return the condition that the values of `columns` equal one of `rows`."""
    if connection.dialect.name == "sqlite":
        row_json = _bind_json_array(None, _encode_values("sqlite", rows))
        return tuple_(*columns).in_(select(*(row_json.op("->>")(index) for index in range(len(columns)))))
    arrays = [_bind_array(column, None, [row[index] for row in rows]) for index, column in enumerate(columns)]
    return tuple_(*columns).in_(select(*map(func.unnest, arrays)))


def _encode_values(dialect: str, values: Iterable[object]) -> object:
    return orjson.dumps(list(values)).decode() if dialect == "sqlite" else list(values)


def _build_condition(dialect: str, column: ColumnElement[Any], name: str | None, value: object) -> ColumnElement[bool]:
    """`name` and `value` are those of the bound parameter."""
    if dialect == "sqlite":
        return column.in_(select(_bind_json_array(name, value)))
    return column == any_(_bind_array(column, name, value))


def _bind_json_array(name: str | None, value: object) -> ColumnElement[Any]:
    return func.json_each(bindparam(name, value, Text)).table_valued("value").c.value


def _bind_array(column: ColumnElement[Any], name: str | None, value: object) -> ColumnElement[Any]:
    array_type = ARRAY(type(column.type)())
    return cast(bindparam(name, value, array_type), array_type)
