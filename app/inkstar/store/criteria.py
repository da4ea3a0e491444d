"""Criteria that an operator declared."""

import orjson
from sqlalchemy import Connection, delete, insert, select

from inkstar import limits
from inkstar.errors import InvalidInputError
from inkstar.store.state import WriteTransaction
from inkstar.store.tables import criteria


def read_declared_criteria(connection: Connection) -> dict[str, list[str]]:
    rows = connection.execute(select(criteria).order_by(criteria.c.name))
    return {name: orjson.loads(words) for name, words in rows}


def declare_criterion(transaction: WriteTransaction, name: str, words: list[str] | None) -> list[str] | None:
    """Set a criterion's keywords, or delete it if `words` is None. Return its previous keywords."""
    declared = read_declared_criteria(transaction.connection)
    if declared.get(name) == words:
        return words
    if name not in declared and len(declared) >= limits.MAX_DECLARED_CRITERIA:
        raise InvalidInputError(f"at most {limits.MAX_DECLARED_CRITERIA} criteria can be declared")
    transaction.connection.execute(delete(criteria).where(criteria.c.name == name))
    if words is not None:
        transaction.connection.execute(insert(criteria).values(name=name, words=orjson.dumps(words).decode()))
    transaction.state.criteria_changed = transaction.change_sequence
    transaction.require_retraining()
    return declared.get(name)
