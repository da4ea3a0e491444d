"""Detection of a table's header row by the table's shape. Only title rows, never data rows, can be above it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from inkstar.files.column_mapping import TEXT_HEADERS, count_known_headers, normalize_header
from inkstar.files.diagnostics import InvalidFileError
from inkstar.files.options import ReadOptions
from inkstar.files.readers.base import MAX_COLUMNS, validate_column_count

HEADER_SEARCH_ROWS = 50
MIN_REGULARITY = 0.8


class HeaderMatch(NamedTuple):
    """A header row. Tuple order ranks the matches of different delimiters or sheets.

    Attributes:
        known_count: The number of its cells that are known header names.
        regularity: The share of the rows below it that have its cell count, or 0 for a single column.
    """

    known_count: int
    regularity: float
    cell_count: int
    row_index: int


def get_search_row_count(options: ReadOptions) -> int:
    """Return how many of the first rows `find_header` needs."""
    return HEADER_SEARCH_ROWS + max(options.header_row or 0, 0)


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> HeaderMatch | None:
    """Return the header among a file's first `rows`, or None if it is blank. Without a header, return the first row."""
    filled_rows = {index: row[: MAX_COLUMNS + 1] for index, row in enumerate(rows) if any(map(str.strip, row))}
    if options.header_row is not None:
        index = options.header_row - 1
        return _match_row(filled_rows, index, options) if index in filled_rows else None
    if not filled_rows:
        return None
    first = _match_row(filled_rows, min(filled_rows), options)
    if not options.header:
        return first._replace(known_count=0)

    # The table starts at the first row of full width. The rows above it are titles, unless one has more known names.
    table_start = _find_first_full_row(filled_rows)
    matches = [_match_row(filled_rows, index, options) for index in filled_rows if index <= table_start]
    best = max(matches, key=lambda match: (match.known_count, match.row_index == table_start))
    # A header can have two rows, such as labels and then keys. The second must consist mostly of known names.
    if (next_index := min((index for index in filled_rows if index > table_start), default=None)) is not None:
        second = _match_row(filled_rows, next_index, options)
        filled_count = _count_filled(filled_rows[next_index])
        if second.known_count > max(best.known_count, 1, filled_count / 2):
            best = second
    # In a one-column file, a text that contains the delimiter can look like a header. Words such as 评价 and 优点
    # occur in texts, so they are no evidence, and no regular table follows such a row.
    if first.cell_count == 1 and first.known_count:
        other_cells = [cell for cell in filled_rows[best.row_index] if normalize_header(cell) not in TEXT_HEADERS]
        if not count_known_headers(other_cells, options):
            return first
    if best.regularity >= MIN_REGULARITY or best.known_count >= first.known_count + 2:
        return best
    return first


def build_missing_header_error(options: ReadOptions) -> InvalidFileError:
    """Return the error for a file in which `find_header` found nothing."""
    if options.header_row is None:
        return InvalidFileError.create("empty_file")
    return InvalidFileError.create("header_row_empty", row=options.header_row)


def get_column_names(row: Sequence[str], options: ReadOptions) -> tuple[str, ...]:
    validate_column_count(len(row))
    return tuple(row) if options.header else tuple(str(index + 1) for index in range(len(row)))


def _count_filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _match_row(rows: dict[int, Sequence[str]], index: int, options: ReadOptions) -> HeaderMatch:
    cell_count = len(rows[index])
    is_regular = [len(row) == cell_count for row_index, row in rows.items() if row_index > index]
    regularity = sum(is_regular) / len(is_regular) if is_regular and cell_count > 1 else 0
    return HeaderMatch(count_known_headers(rows[index], options), regularity, cell_count, index)


def _find_first_full_row(rows: dict[int, Sequence[str]]) -> int:
    """Return the index of the first row that reaches the table's usual width and fills most of it."""
    widths = {index: max(i for i, cell in enumerate(row, 1) if cell.strip()) for index, row in rows.items()}
    counts = Counter(widths.values())
    usual_width = max(counts, key=lambda width: width * counts[width])
    wide_indices = [index for index, width in widths.items() if width >= usual_width]
    return next((index for index in wide_indices if 2 * _count_filled(rows[index]) > usual_width), wide_indices[0])
