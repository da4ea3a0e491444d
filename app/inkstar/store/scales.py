"""The rating scales, which belong to the database.

A process uses the first of these that is set: the scale of the stored ratings, its own configured scale, the scale
last configured by any process (the `default_` columns), and 1-5.
"""

from contextlib import closing
from typing import Any

from sqlalchemy import Connection, exists, inspect, literal_column, select

from inkstar.data.records import SCALE_NAMES, DataSettings
from inkstar.data.scale import Scale
from inkstar.errors import SetupError, UnavailableError
from inkstar.settings import Settings
from inkstar.store import tables
from inkstar.store.database import Database, get_sqlite_path
from inkstar.store.state import DatabaseState, WriteTransaction, begin_write, read_state

RATING_COLUMNS = {"rating_scale": tables.reviews.c.rating, "criteria_scale": tables.reviews.c.criteria}


def resolve_data_settings(state: DatabaseState, data_settings: DataSettings) -> DataSettings:
    """Return `data_settings`, which come from the settings, with the scales that apply at `state`."""
    configured_scales = dict(data_settings.configured_scales)
    stored_scales: dict[str, Any] = {}
    for name in SCALE_NAMES:
        default_scale = None if name in configured_scales else getattr(state, f"default_{name}")
        if stored_scale := getattr(state, name) or default_scale:
            stored_scales[name] = Scale.parse(stored_scale)
    return data_settings._replace(**stored_scales)


def load_data_settings(settings: Settings) -> DataSettings:
    """Return the data settings for a new process, without creating, migrating or writing to the database."""
    with closing(Database(settings.database_url, settings.lock_timeout)) as database:
        if database.is_sqlite and not get_sqlite_path(database.url).exists():
            return settings.data_settings
        with database.begin_read() as connection:
            if not inspect(connection).has_table(tables.state.name):
                return settings.data_settings
            # An older schema lacks some of the columns.
            row = connection.execute(select(literal_column("*")).select_from(tables.state)).mappings().one()
            state_values: dict[str, Any] = {name: row.get(name) for name in DatabaseState.__slots__}
            state = DatabaseState(**state_values)
            check_scales(connection, state, settings.data_settings)
    configured_scales: dict[str, Any] = dict(settings.data_settings.configured_scales)
    return resolve_data_settings(state, settings.data_settings)._replace(**configured_scales)


def check_scales(connection: Connection, state: DatabaseState, data_settings: DataSettings) -> None:
    """Raise SetupError if a configured scale differs from the scale of stored ratings."""
    for name, scale in data_settings.configured_scales:
        if _conflicts_with_ratings(connection, state, name, scale):
            stored_scale = getattr(state, name)
            raise SetupError(
                f"this database has ratings on {stored_scale}, and INKSTAR_{name.upper()}={scale} would change their "
                f"meaning: unset it, set it to {stored_scale}, or import converted ratings into a new database"
            )


def register_scales(database: Database, data_settings: DataSettings) -> None:
    """Store the configured scales, so that processes without the settings adopt them."""
    with database.connect() as connection:
        if not _get_scale_updates(read_state(connection), data_settings):
            return
    with begin_write(database) as transaction:
        check_scales(transaction.connection, transaction.state, data_settings)
        for column, value in _get_scale_updates(transaction.state, data_settings).items():
            _set_scale_column(transaction.state, column, value)


def claim_scale(transaction: WriteTransaction, data_settings: DataSettings, name: str) -> None:
    """Call before storing ratings that were validated against the scale `name` of `data_settings`."""
    check_scales(transaction.connection, transaction.state, data_settings)
    scale = getattr(data_settings, name)
    if _conflicts_with_ratings(transaction.connection, transaction.state, name, scale):
        raise UnavailableError(
            f"another process set this database's {name.upper()} to {getattr(transaction.state, name)} after these "
            f"ratings were validated against {scale}: check their scale before you retry"
        )
    _set_scale_column(transaction.state, name, str(scale))


def _conflicts_with_ratings(connection: Connection, state: DatabaseState, name: str, scale: Scale) -> bool:
    if getattr(state, name) in (None, str(scale)):
        return False
    return bool(connection.scalar(select(exists().where(RATING_COLUMNS[name].is_not(None)))))


def _get_scale_updates(state: DatabaseState, data_settings: DataSettings) -> dict[str, str | None]:
    updates: dict[str, str | None] = {}
    for name, scale in data_settings.configured_scales:
        if getattr(state, name) == str(scale):
            continue
        if getattr(state, name) is not None:
            updates[name] = None  # valid only if no ratings remain, which `check_scales` verifies
        if getattr(state, f"default_{name}") != str(scale):
            updates[f"default_{name}"] = str(scale)
    return updates


def _set_scale_column(state: DatabaseState, column: str, value: str | None) -> None:
    if getattr(state, column) != value:
        setattr(state, column, value)
        state.scale_version += 1
