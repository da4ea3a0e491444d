"""The first phase of an import: validate the whole file into spools. It needs no database."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import cast

from inkstar import limits
from inkstar.data.events import EventTypeSettings
from inkstar.data.records import DataSettings, ReviewRow, get_current_microseconds
from inkstar.files.anonymous_users import get_source_user_id
from inkstar.files.diagnostics import Interface, InvalidFileError, Location
from inkstar.files.options import ReadOptions
from inkstar.files.record_reader import read_records
from inkstar.files.report import BadRow, BadRowHandler, ImportReport
from inkstar.files.spool import Spool
from inkstar.files.values import format_cell
from inkstar.schemas.files import FileLocation, SkippedRow
from inkstar.service.review_matching import validate_same_review

MAX_LISTED_BAD_ROWS = 1_000
MAX_LISTED_CELLS = 50
MAX_LISTED_CELL_LENGTH = 1_000

type ProgressCallback = Callable[[str, float | None], None]  # the stage, and the completed share if it is known


def ignore_progress(stage: str, share: float | None) -> None:
    """The default ProgressCallback."""


@dataclass
class StagedImport:
    """A valid file.

    Attributes:
        data_settings: Those against which the ratings were validated.
        event_type_names: The types in the file, up to just past MAX_EVENT_TYPES.
        items: Pairs of an id and the fields that the file gave.
    """

    report: ImportReport
    data_settings: DataSettings
    reviews: Spool
    events: Spool
    items: Spool
    criteria: dict[str, list[str]] = field(default_factory=dict)
    event_types: dict[str, EventTypeSettings] = field(default_factory=dict)
    event_type_names: set[str] = field(default_factory=set)
    hidden_users: list[str] = field(default_factory=list)
    started_at: int = field(default_factory=get_current_microseconds)

    @property
    def id_header(self) -> str | None:
        return self.report.columns.get("id")


@contextmanager
def stage_file(
    path: Path,
    options: ReadOptions,
    data_settings: DataSettings,
    report: ImportReport,
    skip: BadRowHandler | None = None,
    report_progress: ProgressCallback = ignore_progress,
) -> Iterator[StagedImport]:
    """Validate the file at `path`, and fill in `report`. Bad rows go to `skip`, or else raise FileError."""
    with ExitStack() as stack:
        reviews, events, items = (Spool(stack.enter_context(tempfile.TemporaryFile())) for _ in range(3))
        staged = StagedImport(report, data_settings, reviews=reviews, events=events, items=items)
        for chunk in read_records(path, options, data_settings, report, skip):
            reviews.add(chunk.reviews)
            events.add(chunk.events)
            items.add([(item.id, item.model_dump(mode="json", exclude_unset=True)) for item in chunk.items])
            staged.criteria |= {criterion.name: criterion.words for criterion in chunk.criteria}
            staged.event_types |= chunk.event_types
            if len(staged.event_type_names) <= limits.MAX_EVENT_TYPES:
                staged.event_type_names.update(chunk.event_types, (row.type for row in chunk.events))
            staged.hidden_users += chunk.hidden_users
            report_progress(f"checked {report.rows:,} rows", None)
        if staged.id_header and "id" not in options.columns:
            _validate_unique_ids(reviews, staged.id_header)
            _validate_unique_ids(events, staged.id_header)
        yield staged


def _validate_unique_ids(spool: Spool, id_header: str) -> None:
    """One id on the records of different users means that the column is not their id, and rows would be lost."""
    owners: dict[str, tuple[str, str]] = {}
    for record_id, user_id, item_id, *_ in spool.iter_duplicates():
        owner = get_source_user_id(user_id), item_id
        if owners.setdefault(record_id, owner) != owner:
            raise InvalidFileError.create("duplicate_id", id=record_id, header=id_header)


def validate_ids_across_files(staged: StagedImport, earlier_files: list[StagedImport]) -> None:
    """Reject a file that has the id of a different review in one of `earlier_files`."""
    for earlier in earlier_files:
        if staged.id_header and earlier.id_header:
            earlier_rows = {
                record[0]: ReviewRow._make(record) for record in earlier.reviews.iter_shared(staged.reviews)
            }
            for row in map(ReviewRow._make, staged.reviews.iter_shared(earlier.reviews)):
                validate_same_review(row, earlier_rows.get(row.id, row), staged.id_header)


def format_location(location: Location) -> FileLocation:
    return cast(FileLocation, asdict(location))


def append_skipped_row(skipped: list[SkippedRow], interface: Interface, bad_row: BadRow) -> None:
    """Append `bad_row` to `skipped`, up to MAX_LISTED_BAD_ROWS."""
    if len(skipped) >= MAX_LISTED_BAD_ROWS:
        return
    location = bad_row.error.location
    diagnostic = bad_row.error.diagnostic
    skipped.append(
        SkippedRow(
            line=location.line,
            place=str(location),
            location=format_location(location),
            message=diagnostic.format_message(interface),
            code=diagnostic.code,
            parameters=diagnostic.parameters,
            cells=[format_cell(cell)[:MAX_LISTED_CELL_LENGTH] for cell in bad_row.cells[:MAX_LISTED_CELLS]],
        )
    )
