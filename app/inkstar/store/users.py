"""The users table. A user is created by the first record that references its id."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from inkstar.store.database import insert_rows
from inkstar.store.state import WriteTransaction
from inkstar.store.statements import InStatement, build_in_clause
from inkstar.store.tables import users

_SELECT_KEYS = InStatement(select(users.c.id, users.c.key), users.c.id)


class User(NamedTuple):
    key: int
    id: str
    hidden: bool


class CacheVersion(NamedTuple):
    """The columns of the state row that determine whether a process's model cache is current."""

    model_version: int
    items_changed: int
    criteria_changed: int
    scale_version: int
    pin_sequence: int
    event_types_version: int

    def covers(self, other: CacheVersion) -> bool:
        # Every field is monotonic, so the later state row also sorts later.
        return self >= other


def find_user(connection: Connection, user_id: str) -> User | None:
    row = connection.execute(select(users.c.key, users.c.id, users.c.hidden).where(users.c.id == user_id)).first()
    return User(*row) if row else None


def find_user_keys(connection: Connection, user_ids: Iterable[str]) -> dict[str, int]:
    return _SELECT_KEYS.fetch_mapping(connection, user_ids)


def find_visible_user_ids(connection: Connection, keys: Iterable[int]) -> dict[int, str]:
    query = select(users.c.key, users.c.id).where(build_in_clause(connection, users.c.key, keys), ~users.c.hidden)
    return dict(connection.execute(query).all())


def ensure_users(transaction: WriteTransaction, user_ids: Collection[str]) -> dict[str, int]:
    """Insert the users that do not exist, and return the key of each of `user_ids`, which must be distinct."""
    existing_keys = find_user_keys(transaction.connection, user_ids)
    new_ids = [user_id for user_id in user_ids if user_id not in existing_keys]
    new_keys = {user_id: key for key, user_id in enumerate(new_ids, transaction.state.next_user)}
    transaction.state.next_user += len(new_keys)
    insert_rows(transaction.connection, users, [(key, user_id, False) for user_id, key in new_keys.items()])
    return existing_keys | new_keys


def set_users_hidden(transaction: WriteTransaction, keys: Iterable[int], hidden: bool) -> list[int]:
    """Return the keys of the users whose `hidden` flag changed."""
    is_selected = build_in_clause(transaction.connection, users.c.key, keys)
    statement = update(users).where(is_selected, users.c.hidden != hidden).values(hidden=hidden)
    return list(transaction.connection.scalars(statement.returning(users.c.key)))


def remove_user(transaction: WriteTransaction, key: int) -> None:
    """Delete the user's row. The rows that reference it must already be deleted."""
    transaction.connection.execute(delete(users).where(users.c.key == key))
    transaction.state.erased = transaction.change_sequence
    transaction.require_retraining()
