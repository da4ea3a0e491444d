"""Reader of Parquet files. It requires the extra `parquet`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inkstar.files.diagnostics import InvalidFileError, Location
from inkstar.files.readers.archives import validate_unpacked_size
from inkstar.files.readers.base import Row, TableReader, validate_column_count
from inkstar.files.report import BadRowHandler

# Small, because dictionary encoding lets every row repeat one long value at no cost in the file.
BATCH_ROWS = 256


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except pa.ArrowException, OSError, ValueError, OverflowError:
        raise InvalidFileError.create("damaged_file", format="Parquet") from None


def _flatten_table(table: Any) -> dict[str, Any]:
    """Return the columns by name. A struct's members are columns such as user.id, as in JSON."""
    flat = table.flatten()
    return dict(zip(flat.column_names, flat.columns, strict=True))


def _convert_column(column: Any) -> list[Any]:
    """Return a column's values as the types that JSON has, or as dates and times."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    elif pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    elif pa.types.is_floating(column.type):
        # The cast through text keeps a float32 4.1 from becoming 4.099999904.
        column = column.cast(pa.string()).cast(pa.float64())
        column = pc.if_else(pc.is_nan(column), None, column)
    cells: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    return cells


class ParquetReader(TableReader):
    """A position is a row number."""

    format = "parquet"
    is_typed = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with _open_parquet(path) as file:
            row_groups = map(file.metadata.row_group, range(file.num_row_groups))
            validate_unpacked_size(sum(group.total_byte_size for group in row_groups))
            self.headers = tuple(_flatten_table(file.schema_arrow.empty_table()))
        validate_column_count(len(self.headers))

    def get_location(self, position: int) -> Location:
        return Location(line=position, row=position)

    def iter_rows(self, on_bad_row: BadRowHandler) -> Iterator[Row]:
        row_number = 0
        with _open_parquet(self._path) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                columns = _flatten_table(pa.Table.from_batches([batch])).values()
                for cells in zip(*map(_convert_column, columns), strict=True):
                    row_number += 1
                    if cells.count(None) < len(cells):
                        yield row_number, self.headers, list(cells)
