"""A result table as text."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from hdherit.results.columns import as_column
from hdherit.results.schema import COLUMNS, Column


def as_tsv(table: pa.Table) -> bytes:
    def cell(value: object) -> object:
        if value is None or value != value:
            return "NA"
        return f"{value:.7g}" if isinstance(value, float) else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(table.column_names)
    writer.writerows(zip(*(map(cell, column.to_pylist()) for column in table.columns), strict=True))
    return text.getvalue().encode()


def parse_text(text: str) -> pa.Table:
    """The table as it was written, or as R, pandas or a spreadsheet saved it again."""
    separator = "\t" if "\t" in text.partition("\n")[0] else ","
    header, *rows = [row for row in csv.reader(io.StringIO(text), delimiter=separator) if any(row)] or [[]]
    if rows and len(rows[0]) == len(header) + 1:  # R's row names have no heading
        header.insert(0, "")
    for number, row in enumerate(rows, 2):
        if len(row) != len(header):
            raise ValueError(f"row {number} has {len(row)} fields, and the header {len(header)}.")
    known = [column for column in COLUMNS if column.name in header]
    cells = dict(zip(header, zip(*rows, strict=True), strict=False))
    arrays = [_parse_column(column, cells.get(column.name, ())) for column in known]
    return pa.Table.from_arrays(arrays, names=[column.name for column in known])


def _parse_column(column: Column, cells: Iterable[str]) -> pa.Array:
    # NA is a missing value everywhere but in gene_id, where it is a name.
    values: list[Any] = [None if cell in ("NA", "") and column.name != "gene_id" else cell for cell in cells]
    if column.kind != "text":
        try:
            values = [value and float(value) for value in values]
        except ValueError as error:
            raise ValueError(
                f"in the column {column.name}, {error}. Write numbers with a decimal point."
            ) from error
    return as_column(values, column.arrow_type)
