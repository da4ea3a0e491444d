"""Event types and their settings."""

from collections.abc import Collection

from sqlalchemy import Connection, select, update

from inkstar import limits
from inkstar.data.events import BUILTIN_TYPE_KEYS, IMPRESSION, EventType, EventTypeSettings, get_default_event_type
from inkstar.errors import FieldError, InvalidInputError
from inkstar.store.database import insert_rows
from inkstar.store.state import WriteTransaction
from inkstar.store.tables import event_types

SELECT_SETTINGS = select(event_types.c.name, event_types.c.weight, event_types.c.consumed).order_by(event_types.c.key)
SELECT_KEYS = select(event_types.c.name, event_types.c.key)


def read_event_types(connection: Connection) -> list[EventType]:
    """Return every type with its effective settings, indexed by type key."""
    types = []
    for name, weight, consumed in connection.execute(SELECT_SETTINGS):
        default = get_default_event_type(name)
        weight = default.weight if weight is None else weight
        consumed = default.consumed if consumed is None else consumed
        types.append(EventType(name=name, weight=weight, consumed=consumed))
    return types


def read_configured_event_types(connection: Connection) -> dict[str, EventTypeSettings]:
    """Return the settings of the types that override a default."""
    return {
        name: EventTypeSettings(weight=weight, consumed=consumed)
        for name, weight, consumed in connection.execute(SELECT_SETTINGS)
        if weight is not None or consumed is not None
    }


def read_event_type_keys(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(SELECT_KEYS).all())


def check_event_type_limit(connection: Connection, names: Collection[str]) -> None:
    """Raise InvalidInputError if storing events of the types `names` would exceed MAX_EVENT_TYPES."""
    type_count = len(read_event_type_keys(connection).keys() | names)
    if type_count > limits.MAX_EVENT_TYPES:
        message = f"this would make {type_count} event types, and the limit is {limits.MAX_EVENT_TYPES}"
        raise InvalidInputError.from_field_errors([FieldError("type", message)])


def ensure_event_types(transaction: WriteTransaction, names: Collection[str]) -> dict[str, int]:
    """Create the missing types, and return a mapping that contains the key of each of `names`."""
    if all(name in BUILTIN_TYPE_KEYS for name in names):
        return BUILTIN_TYPE_KEYS
    keys = read_event_type_keys(transaction.connection)
    if new_names := sorted(set(names) - keys.keys()):
        check_event_type_limit(transaction.connection, new_names)
        new_rows = list(enumerate(new_names, len(keys)))
        insert_rows(transaction.connection, event_types, new_rows)
        keys |= {name: key for key, name in new_rows}
        transaction.state.event_types_version += 1
    return keys


def configure_event_type(transaction: WriteTransaction, name: str, settings: EventTypeSettings) -> EventType:
    """Replace the settings of the type `name`, creating it if necessary. Return its effective settings."""
    name = name.lower()
    if len(name) > limits.MAX_EVENT_TYPE_CHARACTERS:
        message = f"an event type has at most {limits.MAX_EVENT_TYPE_CHARACTERS} characters, not {len(name)}"
        raise InvalidInputError.from_field_errors([FieldError("name", message)])
    if name == IMPRESSION and (settings.weight or settings.consumed):
        field = "weight" if settings.weight else "consumed"
        raise InvalidInputError.from_field_errors([FieldError(field, "an impression is only counted in click reports")])
    connection = transaction.connection
    key = ensure_event_types(transaction, [name])[name]
    previous_type = read_event_types(connection)[key]
    statement = update(event_types).where(event_types.c.key == key)
    connection.execute(statement.values(weight=settings.weight, consumed=settings.consumed))
    event_type = read_event_types(connection)[key]
    if event_type != previous_type:
        transaction.state.event_types_version += 1
        transaction.require_retraining()
    return event_type
