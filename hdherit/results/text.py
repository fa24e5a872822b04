"""Numbers, rows and result tables as text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import pyarrow as pa

from hdherit.columns import Column, as_array
from hdherit.inputs.tables.cells import MISSING, plain_word
from hdherit.results.schema import CONTROL_CHROM, READABLE_COLUMNS, split_ids

ABSENT = "NA"
_NEEDS_QUOTES = re.compile(r'[\t\n\r"]')
_LINES_ABOVE_HEADER = 30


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
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return tsv_lines(chain([table.column_names], rows)).encode()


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


def parse_text(text: str) -> pa.Table:
    """The table as it was written, or as R, pandas or a spreadsheet saved it again."""
    header, rows = _split(text)
    cells = dict(zip(header, zip(*rows, strict=True), strict=False))
    known = [column for column in READABLE_COLUMNS if column.name in header]
    if repeated := [column.name for column in known if header.count(column.name) > 1]:
        raise ValueError(f"it has two columns {repeated[0]}. Keep each result in a file of its own.")
    fractions = "".join(cell for c in known if c.kind == "number" for cell in cells.get(c.name, ()))
    decimal_mark = "," if "," in fractions and "." not in fractions else "."
    arrays = [_parse_column(column, cells.get(column.name, ()), decimal_mark) for column in known]
    return pa.Table.from_arrays(arrays, names=[column.name for column in known])


def _split(text: str) -> tuple[list[str], list[list[str]]]:
    """The header is the first line that names gene_id, and it decides the separator."""
    lines = io.StringIO(text, newline="")
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        for separator in "\t,; ":
            header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator), [])]
            if "gene_id" in header and len(header) > 1:
                return _below(header, csv.reader(lines, delimiter=separator, skipinitialspace=True), number)
    return [], []


def _below(header: list[str], records: Iterable[list[str]], above: int) -> tuple[list[str], list[list[str]]]:
    stripped = ([cell.strip(" ") for cell in record] for record in records)
    rows = {number: row for number, row in enumerate(stripped, above + 1) if any(row)}
    extra = [row[len(header) :] for row in rows.values()]
    if all(len(cells) == 1 for cells in extra) and any(map(any, extra)):  # R's row names have no heading
        header = ["", *header]
    for number, row in rows.items():
        if "gene_id" in row and "status" in row:
            raise ValueError(f"row {number} repeats the header. Keep each result in a file of its own.")
        if len(row) < len(header) or any(row[len(header) :]):
            raise ValueError(f"row {number} has {len(row)} fields, and the header {len(header)}.")
        if "status" in header and not row[header.index("status")]:
            raise ValueError(f"row {number} has no status. If it is a total or a note, delete it.")
    return header, [row[: len(header)] for row in rows.values()]


def _parse_column(column: Column, cells: Sequence[str], decimal_mark: str) -> pa.Array:
    if column.kind == "text":
        # NA is a missing value everywhere but in gene_id, where it is a name.
        texts = [None if cell in ("NA", "") and column.name != "gene_id" else cell for cell in cells]
        if column.name == "status":
            texts = [text and plain_word(text) for text in texts]
        elif column.name in ("chrom", CONTROL_CHROM.name):  # beside a gap, pandas writes 22 as 22.0
            texts = [text and re.sub(r"^(\d+)\.0$", r"\1", text) for text in texts]
        return as_array(texts, column.arrow_type)
    values = [None if cell in MISSING else _number(cell, column, decimal_mark) for cell in cells]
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
