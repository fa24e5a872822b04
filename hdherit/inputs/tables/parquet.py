"""A Parquet file, seen as the same kind of table as delimited text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.annotation.spans import named_span_columns
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.delimited import PREVIEW_ROWS, Row, empty_values
from hdherit.inputs.tables.on_disk import in_blocks
from hdherit.inputs.tables.text import damaged, quoted

_COLUMNS_AT_ONCE, _CELLS_AT_ONCE = 64, 16_000_000
_PREVIEW_CELLS = 500_000
_BYTES_PER_COLUMN_PART = 2000  # Arrow's record of one column in one group of rows


class ParquetTable:
    """Rows are numbered as the lines of the same table in text would be."""

    short_header = False

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            names = file.schema_arrow.names
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"{path} has two columns named {quoted(twice[0])}. Keep one of them.")
            self._names = _column_order(file.schema_arrow)
            self.header = ["" if name.startswith("__index_level_") else name for name in self._names]
            self.preview = self._first_rows(file) if file.metadata.num_rows else []
            self.reading_bytes = _BYTES_PER_COLUMN_PART * len(names) * (1 + file.metadata.num_row_groups)

    def _first_rows(self, file: pyarrow.parquet.ParquetFile) -> list[Row]:
        """Few columns at a time and, of a wide table, few rows: each open column has its buffers."""
        n_rows = min(max(_PREVIEW_CELLS // len(self._names), 3), PREVIEW_ROWS)
        columns: list[list[str]] = []
        for first in range(0, len(self._names), _COLUMNS_AT_ONCE):
            names = self._names[first : first + _COLUMNS_AT_ONCE]
            columns += map(
                _as_text, next(file.iter_batches(n_rows, columns=names, use_threads=False)).columns
            )
        return list(_as_rows(columns))

    @contextmanager
    def _open(self) -> Iterator[pyarrow.parquet.ParquetFile]:
        try:
            with self.path.open("rb") as raw, pyarrow.parquet.ParquetFile(raw, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise damaged(self.path, error) from None

    def labels(self, count: int) -> Iterator[Row]:
        with self._open() as file:
            return _as_rows(list(map(_as_text, file.read(self._names[:count], use_threads=False).columns)))

    def numbers(
        self, rows: Sequence[int], columns: Sequence[int], missing: Sequence[str], transposed: bool = False
    ) -> Floats:
        result, values = empty_values(rows, columns, transposed)
        wanted = np.array(rows, dtype=np.int64)
        with self._open() as file:
            step = min(_COLUMNS_AT_ONCE, 1 + _CELLS_AT_ONCE // max(file.metadata.num_rows, 1))
            for some in (slice(first, first + step) for first in range(0, len(columns), step)):
                names = [self._names[i] for i in columns[some]]
                table = file.read(names, use_threads=False)
                read = np.array([self._floats(table[name], name, missing)[wanted] for name in names]).T
                for block in in_blocks(values):
                    values[block, some] = read[block]
        return result

    def _floats(self, column: pa.ChunkedArray, name: str, missing: Sequence[str]) -> Floats:
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            values: Floats = column.to_numpy().astype(np.float64)
            if not np.isinf(values).any():
                return values
        places = (f"{self.path}, row {row}, column {quoted(name)}" for row in range(1, len(column) + 1))
        return np.array(list(map(cells.number, _as_text(column), places, repeat(missing))))


def _column_order(schema: pa.Schema) -> list[str]:
    """pandas stores its index last. It belongs first, or fourth if it holds the IDs of a BED."""
    declared = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in schema.names if name in declared]
    others = [name for name in schema.names if name not in declared]
    span = named_span_columns(others[:3], from_zero=True)
    if span and span.from_zero and len(index) == 1 and not _holds_row_numbers(schema.field(index[0])):
        return [*others[:3], *index, *others[3:]]
    return [*index, *others]


def _holds_row_numbers(index: pa.Field) -> bool:
    return bool(pa.types.is_integer(index.type) and index.name.startswith("__index_level_"))


def _as_text(column: pa.ChunkedArray) -> list[str]:
    return ["" if value is None else str(value).strip() for value in column.to_pylist()]


def _as_rows(columns: list[list[str]]) -> Iterator[Row]:
    return (Row(number, list(row)) for number, row in enumerate(zip(*columns, strict=True), 2))
