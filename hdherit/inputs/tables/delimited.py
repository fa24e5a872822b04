"""Delimited text as users save it. Separators, quotes, titles and ragged rows are dealt with here."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.on_disk import empty_table, release
from hdherit.inputs.tables.text import Line, counted, damaged, quoted, read_lines

logger = logging.getLogger(__name__)

PREVIEW_ROWS = 30
MOST_ROWS = 2_000_000
MOST_COLUMNS = 1_000_000
_BLOCK_CHARACTERS = 4_000_000
_LEAST_PREVIEW = 3
_BYTES_PER_CELL = 160  # as a string, with a second copy while it is parsed
# Arrow has a cost for each column of each block, which in a wider table outweighs that of the cells.
_WIDE = 10_000
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}", re.ASCII)
_RATIOS = re.compile(r"(?:\d{1,15}/\d{1,15}\n)*+", re.ASCII)
_QUOTED = re.compile(r'"[^"]*"')
# Lines above the header in GCT and BED, and in CSV files meant for Excel.
_PREAMBLE = re.compile(r"#1\.[23][\s,;]*|(track|browser) .*|sep=.")
# The table in an Illumina manifest lies between these lines.
_MANIFEST_START, _MANIFEST_END = "[Assay]", "[Controls]"


class Row(NamedTuple):
    number: int
    cells: list[str]


class InputTable(Protocol):
    path: Path
    header: list[str]  # the first row, which in some files is data
    short_header: bool  # it had one field too few, and was given an empty first one
    preview: list[Row]  # the next few
    reading_bytes: int  # the memory that reading takes beside the values

    def labels(self, count: int) -> Iterator[Row]:
        """The first `count` cells of each row below the header."""

    def numbers(
        self, rows: Sequence[int], columns: Sequence[int], missing: Sequence[str], transposed: bool = False
    ) -> Floats:
        """Values in these rows, which count from 0, and these columns. Either may be in any order."""


def first_lines(path: Path) -> list[Line]:
    """Enough lines to tell a table's layout, and fewer if they are long."""
    lines: list[Line] = []
    size = 0
    for line in read_lines(path):
        if line.text.startswith(_MANIFEST_END):
            break
        lines.append(line)
        size += len(line.text)
        if len(lines) == PREVIEW_ROWS or (size > _BLOCK_CHARACTERS and len(lines) >= _LEAST_PREVIEW):
            break
    return lines


def separator_of(lines: Sequence[Line]) -> str:
    """The first of tab, semicolon and comma that most lines use; otherwise blanks."""
    bare = [_QUOTED.sub("_", line.text).rstrip() for line in lines[:PREVIEW_ROWS]]
    # featureCounts joins exons with semicolons, which then fill the cells of a CSV file but not its header.
    is_csv = bool(bare) and "," in bare[0] and ";" not in bare[0] and len({t.count(",") for t in bare}) == 1
    for separator in "\t," if is_csv else "\t;,":
        using = [text for text in bare if separator in text]
        if 2 * len(using) > len(bare):
            # PLINK mixes tabs and spaces, and a table of spaces may hold decimal commas.
            ragged = separator not in bare[0] or len({text.count(separator) for text in bare[1:]}) > 1
            widths = {len(text.split()) for text in bare}
            blanks_fit = len(widths) == 1 and widths != {1} and any(" " in text for text in bare)
            # With its empty last cells counted, the table may be regular after all.
            regular = (
                len({_QUOTED.sub("_", line.text).count(separator) for line in lines[:PREVIEW_ROWS]}) == 1
            )
            return " " if ragged and blanks_fit and not regular else separator
    return " "


def split(line: Line, separator: str, path: Path, limit: int = -1) -> list[str]:
    """The cells of a line. With a limit, those beyond it may be left joined."""
    if '"' not in line.text:
        return [cell.strip() for cell in line.text.split(None if separator == " " else separator, limit)]
    text = line.text.replace("\t", " ").strip() if separator == " " else line.text
    try:
        return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"{path}, line {line.number}: {error}. Check its quotes.") from None


def has_decimal_commas(separator: str, rows: Iterable[Iterable[str]]) -> bool:
    """Excel separates by semicolons where it writes 1,5. Only cells like 1,500 could mean something else."""
    return separator == ";" and any(
        _DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for row in rows for cell in row
    )


def with_decimal_point(cell: str) -> str:
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def filled(row: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


class TextTable:
    """A rectangular table. Only the first lines are held; each request reads the file again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = first_lines(path)
        self._declared_rows, described = self._strip_preamble(lines)
        if not lines:
            raise InputError(f"{path} is empty. Check that it is the right file, and whole.")
        self._separator = separator_of(lines)
        rows = [Row(line.number, self._split(line)) for line in lines]
        self._decimal_commas = has_decimal_commas(self._separator, (row.cells for row in rows))
        self._usual_length = _commonest(len(row.cells) for row in rows[1:] or rows)
        usual_width = _commonest(len(filled(row.cells)) for row in rows[1:] or rows)
        while len(rows) > 1 and _is_title(rows[0].cells, rows[1].cells, usual_width):
            logger.info("%s: skipped line %d as a title.", path, rows.pop(0).number)
            del lines[0]
        self.header_line, self.header = rows[0].number, filled(rows[0].cells)
        # R's write.table gives the column of row names no heading.
        self.short_header = usual_width == len(self.header) + 1
        if self.short_header:
            self.header.insert(0, "")
        elif len(self.header) < usual_width and len(rows[0].cells) == self._usual_length:
            self.header = rows[0].cells[:usual_width]
        elif len(self.header) != usual_width and len(rows[0].cells) != self._usual_length:
            raise InputError(
                f"{path}, line {self.header_line} has {counted(len(self.header), 'field')}, but the lines "
                f"below it have {usual_width:,}. If it is a title, delete it or start it with ##. "
                "Otherwise use one separator throughout, and decimal points, not decimal commas."
            )
        if self._decimal_commas:  # the first row may be data
            self.header = list(map(with_decimal_point, self.header))
        self._above = self.header_line
        if len(rows) > 1 and cells.plain_name(rows[1].cells[0]) in ("reporterref", "compositeelementref"):
            self._above = rows[1].number  # the second header row of ArrayExpress
        if described:
            below = (line for line in read_lines(path) if line.number > self._above)
            lines = list(islice(below, described - 1, described + PREVIEW_ROWS))
            if not lines:
                raise damaged(path, "it ends among the rows that describe its samples")
            self._above = lines[0].number
        self.preview = [self._row(line) for line in lines if line.number > self._above]
        self.reading_bytes = _BYTES_PER_CELL * len(self.header) * (len(self.preview) + _LEAST_PREVIEW)

    def _split(self, line: Line) -> list[str]:
        """Splits no further than the limit, so that refusing a line takes little memory."""
        row = split(line, self._separator, self.path, MOST_COLUMNS)
        if len(row) > MOST_COLUMNS:
            raise InputError(
                f"{self.path}, line {line.number} has more than the limit of {MOST_COLUMNS:,} columns. "
                "Check that it has line breaks; write a very wide table with its genes as rows."
            )
        return row

    def _strip_preamble(self, lines: list[Line]) -> tuple[int | None, int]:
        """Returns what a GCT file declares: its rows of genes, and those above them that describe samples."""
        first = lines[0].text if lines else ""
        for place, line in enumerate(lines):
            if line.text.startswith(_MANIFEST_START):
                del lines[: place + 1]
                break
        while lines and _PREAMBLE.fullmatch(lines[0].text):
            del lines[0]
        if not first.startswith(("#1.2", "#1.3")):
            return None, 0
        sizes = re.findall(r"\d{1,15}", lines.pop(0).text) if lines else []
        if len(sizes) not in (2, 4):
            raise InputError(
                f"{self.path}: line 2 must give the numbers of rows and samples, and in GCT 1.3 those of "
                "the columns and rows that describe them. Correct the line."
            )
        return int(sizes[0]), int(sizes[3]) if len(sizes) == 4 else 0

    def _lines(self) -> Iterator[Line]:
        count = 0
        for line in read_lines(self.path):
            if line.text.startswith(_MANIFEST_END):
                break
            if line.number > self._above:
                if (count := count + 1) > MOST_ROWS:
                    raise InputError(
                        f"{self.path} has more than the limit of {MOST_ROWS:,} rows. "
                        "Check that it is the right file; if so, split it by chromosome."
                    )
                yield line
        if self._declared_rows not in (None, count):
            raise InputError(
                f"{self.path} has {counted(count, 'row')}, but its line 2 declares {self._declared_rows:,}. "
                "If it is cut off, copy it again; if you removed rows, correct line 2."
            )

    def _row(self, line: Line) -> Row:
        row, width = self._split(line), len(self.header)
        # Where lines end in a separator, a lost field would otherwise pass for an empty last cell.
        lost_field = len(row) < self._usual_length and not row[-1]
        if len(row) < width or any(row[width:]) or lost_field:
            raise InputError(
                f"{self.path}, line {line.number} ({quoted(row[0])}) has "
                f"{counted(len(filled(row)), 'field')}, but line {self.header_line} has {width:,}. "
                "Correct or delete the line, with NA for a missing value; the file may also be cut off."
            )
        if self._decimal_commas:
            if dotted := next((cell for cell in row[1:] if "." in cell and cells.is_number(cell)), None):
                raise InputError(
                    f"{self.path} has decimal commas, but line {line.number} has {quoted(dotted)}. "
                    "Write all numbers one way, without thousands separators."
                )
            row = list(map(with_decimal_point, row))
        return Row(line.number, row[:width])

    def rows(self) -> Iterator[Row]:
        return map(self._row, self._lines())

    def labels(self, count: int) -> Iterator[Row]:
        for line in self._lines():
            if line.text.count(self._separator) + 1 == self._usual_length and self._separator != " ":
                start = split(line, self._separator, self.path, count)[:count]
                if len(start) == count and not (self._decimal_commas and "," in "".join(start)):
                    yield Row(line.number, start)
                    continue
            yield Row(line.number, self._row(line).cells[:count])

    def numbers(
        self,
        rows: Sequence[int],
        columns: Sequence[int],
        missing: Sequence[str] = cells.MISSING,
        transposed: bool = False,
    ) -> Floats:
        result, values = empty_values(rows, columns, transposed)
        wanted, places = set(rows), np.argsort(rows)
        done = 0
        for block in _blocks(line for index, line in enumerate(self._lines()) if index in wanted):
            values[places[done : done + len(block)]] = self._parse(block, columns, missing)
            release(values)
            done += len(block)
        return result

    def ratios(
        self, rows: Sequence[int], columns: Sequence[int], missing: Sequence[str]
    ) -> Iterator[tuple[int, Floats]]:
        """For cells such as 3/10: each row's place in `rows`, and its 2 × columns counts. A gap is 0/0."""
        places, gaps = {row: place for place, row in enumerate(rows)}, set(missing)
        for index, line in enumerate(self._lines()):
            if index in places:
                row = self._row(line).cells
                texts = ["0/0" if row[column] in gaps else row[column] for column in columns]
                if _RATIOS.fullmatch(text := "\n".join([*texts, ""])):
                    counts = (
                        np.fromstring(text.replace("/", " "), np.int64, sep=" ")
                        .astype(np.float64)
                        .reshape(-1, 2)
                    )
                else:
                    counts = np.array(
                        [cells.ratio(each, f"{self.path}, line {line.number}") for each in texts]
                    )
                yield places[index], counts.T

    def _parse(self, block: list[Line], columns: Sequence[int], missing: Sequence[str]) -> Floats:
        """Arrow reads a regular block. Cell by cell is slower, but can say what is wrong."""
        parse = self._parse_cells if len(self.header) > _WIDE else self._parse_lines
        with suppress(pa.ArrowInvalid):
            values = parse(block, columns, missing)
            if values.size == len(block) * len(columns) and not np.isinf(values).any():
                return values.reshape(len(block), len(columns))
        return np.array([self._numbers_of(self._row(line), columns, missing) for line in block])

    def _parse_lines(self, block: list[Line], columns: Sequence[int], missing: Sequence[str]) -> Floats:
        texts = [line.text for line in block]
        if self._separator == " ":
            texts = [" ".join(text.split()) for text in texts]
        types = dict.fromkeys(map(str, columns), pa.float64())
        point = "," if self._decimal_commas else "."
        table = parse_block("\n".join(texts), self._separator, self._usual_length, types, missing, '"', point)
        if self._usual_length > len(self.header):  # nothing may stand beyond the header
            for line in block:
                self._row(line)
        return _as_floats(table)

    def _parse_cells(self, block: list[Line], columns: Sequence[int], missing: Sequence[str]) -> Floats:
        """As one long column."""
        rows = (self._row(line).cells for line in block)
        text = "\n".join("\n".join([row[column] or "NA" for column in columns]) for row in rows)
        return _as_floats(parse_block(text, "\t", 1, {"0": pa.float64()}, missing))

    def _numbers_of(self, row: Row, columns: Sequence[int], missing: Sequence[str]) -> list[float]:
        place = f"{self.path}, line {row.number}, column"
        return [cells.number(row.cells[i], f"{place} {quoted(self.header[i])}", missing) for i in columns]


def empty_values(rows: Sequence[int], columns: Sequence[int], transposed: bool) -> tuple[Floats, Floats]:
    """The array to return, and its view as rows × columns. Turning it afterwards would need a copy."""
    result = np.empty((len(columns), len(rows))) if transposed else empty_table(len(rows), len(columns))
    return result, result.T if transposed else result


def _as_floats(table: pa.Table) -> Floats:
    return np.asarray(table.to_batches()[0].to_tensor(null_to_nan=True))


def parse_block(
    text: str,
    separator: str,
    width: int,
    types: dict[str, pa.DataType],
    missing: Sequence[str] = (),
    quote: str | bool = False,
    decimal_point: str = ".",
) -> pa.Table:
    """Some columns of headerless lines, in one piece. A column's name is its number from 0."""
    content = text.encode()
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(content) + 1, column_names=[str(i) for i in range(width)]
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quote),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=missing, decimal_point=decimal_point
        ),
        memory_pool=pa.system_memory_pool(),
    ).combine_chunks()


def _commonest(lengths: Iterable[int]) -> int:
    return max(Counter(lengths).items(), key=lambda item: (item[1], item[0]))[0]


def _is_title(row: list[str], below: list[str], width: int) -> bool:
    return 3 * sum(map(bool, row)) <= width or (row[0].startswith("#") and below[0].startswith("#"))


def _blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    block: list[Line] = []
    size = 0
    for line in lines:
        block.append(line)
        size += len(line.text)
        if size >= _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block
