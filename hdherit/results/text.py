"""Numbers, rows and result tables as text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from hdherit.columns import Column, as_array
from hdherit.inputs.tables.cells import MISSING, plain_word
from hdherit.results.schema import CONTROL_CHROM, READABLE_COLUMNS, split_ids

ABSENT = "NA"
_NEEDS_QUOTES = re.compile(r'[\t\n\r"]')
_LINES_ABOVE_HEADER = 30
_ROWS_AT_A_TIME = 4096  # as Python objects, a cell takes ten times the room


def decimal(value: float | None, places: int = 3) -> str:
    return ABSENT if value is None or math.isnan(value) else f"{value:z.{places}f}"


def printable(text: str | None) -> str:
    """An ID from the user's files, without characters that would steer a terminal or break an SVG file."""
    return "".join(letter if letter.isprintable() else "?" for letter in text or "")


def lead_snp_label(lead_snps: str | None) -> str:
    first, *others = map(printable, split_ids(lead_snps) or [""])
    return f"{first} +{len(others)}" if others else first


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as columns of text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_tsv(table: pa.Table) -> bytes:
    text = io.BytesIO()
    text.write(tsv_lines([table.column_names]).encode())
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        text.write(tsv_lines(zip(*(column.to_pylist() for column in batch.columns), strict=True)).encode())
    return text.getvalue()


def tsv_lines(rows: Iterable[Iterable[object]]) -> str:
    return "".join("\t".join(map(_cell, row)) + "\n" for row in rows)


def _cell(value: object) -> str:
    if value is None or value != value:
        return "NA"
    if isinstance(value, float):
        return f"{value:.7g}"
    # Before Python 3.13, csv.writer leaves a carriage return unquoted unless lines end in one.
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def parse_text(content: bytes) -> pa.Table:
    """The table as it was written, or as R, pandas or a spreadsheet saved it again."""
    import pyarrow.compute as pc

    header, cells = _split(content)
    known = [column for column in READABLE_COLUMNS if column.name in header]
    if repeated := [column.name for column in known if header.count(column.name) > 1]:
        raise ValueError(f"it has two columns {repeated[0]}. Keep each result in a file of its own.")

    def any_number_has(mark: str) -> bool:
        of_numbers = (cells[column.name] for column in known if column.kind == "number")
        return any(pc.any(pc.match_substring(each, mark)).as_py() for each in of_numbers)

    decimal_mark = "," if not any_number_has(".") and any_number_has(",") else "."
    arrays = [_parse_column(column, cells.pop(column.name), decimal_mark) for column in known]
    pa.default_memory_pool().release_unused()  # it would keep what the cells took
    return pa.Table.from_arrays(arrays, names=[column.name for column in known])


def _records(content: bytes) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header is the first line that names gene_id, and it decides the separator. Rows are numbered."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "backslashreplace", newline="")
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        for separator in "\t,; ":
            header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator), [])]
            if "gene_id" in header and len(header) > 1:
                rows = enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), number + 1)
                return header, ((number, row) for number, row in rows if any(row))
    return [], iter(())


def _split(content: bytes) -> tuple[list[str], dict[str, pa.ChunkedArray]]:
    """The header, and the cells under each heading."""
    import pyarrow.compute as pc

    header, rows = _records(content)
    if all(len(row) == len(header) + 1 for _, row in rows) and any(
        row[-1] for _, row in _records(content)[1]
    ):
        header = ["", *header]  # R's row names have no heading
    checked, blocks = (_checked(header, *each) for each in _records(content)[1]), []
    while cells := list(chain.from_iterable(islice(checked, _ROWS_AT_A_TIME))):
        block = pc.ascii_trim(pa.array(cells, pa.string()), " ")
        blocks.append([block.take(np.arange(at, len(cells), len(header))) for at in range(len(header))])
    columns = (pa.chunked_array([block[at] for block in blocks], pa.string()) for at in range(len(header)))
    return header, dict(zip(header, columns, strict=True))


def _checked(header: list[str], number: int, row: list[str]) -> list[str]:
    if "gene_id" in row and "status" in row:
        raise ValueError(f"row {number} repeats the header. Keep each result in a file of its own.")
    if len(row) < len(header) or any(row[len(header) :]):
        raise ValueError(f"row {number} has {len(row)} fields, and the header {len(header)}.")
    if "status" in header and not row[header.index("status")]:
        raise ValueError(f"row {number} has no status. If it is a total or a note, delete it.")
    return row[: len(header)]


def _parse_column(column: Column, cells: pa.ChunkedArray, decimal_mark: str) -> pa.Array:
    """Arrow reads plain numbers. Cell by cell is slower, but takes every form, and can say what is wrong."""
    import pyarrow.compute as pc

    if column.kind == "text":
        # NA is a missing value everywhere but in gene_id, where it is a name.
        absent = () if column.name == "gene_id" else ("NA", "")
        texts = [None if cell in absent else cell for cell in cells.to_pylist()]
        if column.name == "status":
            texts = list(map(cache(lambda text: text and plain_word(text)), texts))
        elif column.name in ("chrom", CONTROL_CHROM.name):  # beside a gap, pandas writes 22 as 22.0
            texts = list(map(cache(lambda text: text and re.sub(r"^(\d+)\.0$", r"\1", text)), texts))
        return as_array(texts, column.arrow_type)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    if decimal_mark == ".":
        with suppress(pa.ArrowInvalid):
            read = cells.cast(pa.float64()).combine_chunks()
            return pc.if_else(pc.is_nan(read), None, read).cast(column.arrow_type)
    values = [cell and _number(cell, column, decimal_mark) for cell in cells.to_pylist()]
    return as_array(values, column.arrow_type)


def _number(cell: str, column: Column, decimal_mark: str) -> float:
    try:
        # Where commas are decimal marks, a point can only separate thousands.
        value = float(cell if decimal_mark == "." else cell.replace(".", " ").replace(",", "."))
        if column.kind == "number" or value.is_integer():
            return value
    except ValueError:
        pass
    raise ValueError(
        f"{cell!r} in the column {column.name} is not a plain {column.kind}. Write all numbers with the same "
        "decimal mark, and without thousands separators or units."
    )
