"""Export the stored records from one snapshot of the database."""

from functools import partial
from pathlib import Path
from typing import IO

from inkstar.errors import UnavailableError
from inkstar.files import export_format
from inkstar.files.export_format import CriterionLine, EventTypeLine, UserLine, serialize_records
from inkstar.parallel.subprocesses import Cancellation, run_in_subprocess
from inkstar.runtime.context import Runtime
from inkstar.schemas.files import ExportParams
from inkstar.service.spreadsheet_exports import write_item_sheet, write_review_sheet
from inkstar.settings import Settings
from inkstar.store.criteria import read_declared_criteria
from inkstar.store.event_types import read_configured_event_types
from inkstar.store.exports import iter_event_pages, iter_item_pages, iter_review_pages, list_hidden_user_ids
from inkstar.store.scales import resolve_data_settings
from inkstar.store.state import read_state

MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def write_export(runtime: Runtime, params: ExportParams, file: IO[bytes]) -> None:
    """A read transaction stays open while this writes, so `file` must not be a slow client's connection."""
    if params.format == "jsonl":
        _write_json_lines(runtime, file)
    elif params.per == "review":
        write_review_sheet(runtime, params, params.format, file)
    else:
        write_item_sheet(runtime, params if params.is_filtered else None, params.format, file)


def save_export(runtime: Runtime, params: ExportParams, path: Path, cancellation: Cancellation) -> None:
    """Write `path` in a subprocess. Its parent must be a scratch directory, and receives temporary files."""
    try:
        run_in_subprocess(partial(_save_export, runtime.settings, params, path), path.parent, cancellation)
    except MemoryError:
        raise UnavailableError("the export ran out of memory") from None


def _save_export(settings: Settings, params: ExportParams, path: Path) -> None:
    with Runtime.open(settings) as runtime, path.open("wb") as file:
        write_export(runtime, params, file)


def _write_json_lines(runtime: Runtime, file: IO[bytes]) -> None:
    with runtime.database.begin_read() as connection:
        state = read_state(connection)
        data_settings = resolve_data_settings(state, runtime.settings.data_settings)
        file.write(serialize_records([export_format.build_settings_line(data_settings)]))
        criteria = read_declared_criteria(connection).items()
        file.write(serialize_records(CriterionLine(name=name, words=words) for name, words in criteria))
        file.write(serialize_records(UserLine(id=user_id, hidden=True) for user_id in list_hidden_user_ids(connection)))
        for page in iter_item_pages(connection, state):
            file.write(serialize_records(item.to_item() for item in page))
        file.writelines(map(export_format.serialize_reviews, iter_review_pages(connection, state)))
        event_types = read_configured_event_types(connection).items()
        file.write(serialize_records(EventTypeLine(name=name, **dict(settings)) for name, settings in event_types))
        file.writelines(map(export_format.serialize_events, iter_event_pages(connection, state)))
