"""Some columns of a file of summary statistics, a block of rows at a time: text, Parquet or GWAS-VCF."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hdherit.errors import InputError
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.delimited import (
    TextTable,
    first_lines,
    has_decimal_commas,
    parse_block,
    separator_of,
    split,
)
from hdherit.inputs.tables.text import damaged, examples, first_bytes, quoted, read_blocks

Types = Mapping[int, pa.DataType]  # by the column's place
Block = Mapping[int, pa.Array]

MISSING = (*cells.MISSING, "#NA", "-", "-nan")
WORDS = pa.dictionary(pa.int32(), pa.string())
_BLOCK_CHARACTERS, _BLOCK_ROWS = 8_000_000, 100_000
_VCF_HEADER = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
# Each of these becomes a column. The specification's second version renamed SS.
_VCF_KEYS = {"ES": ("ES",), "SE": ("SE",), "LP": ("LP",), "AF": ("AF",), "SS": ("SS", "NS"), "NC": ("NC",)}


def open_table(path: Path) -> tuple[Sequence[str], Callable[[Types], Iterator[Block]]]:
    """The headings, and a reader."""
    if first_bytes(path, 4) == b"PAR1":
        try:
            names = pyarrow.parquet.read_schema(path).names
        except (pa.ArrowException, OSError) as error:
            raise damaged(path, error) from None
        return names, partial(_parquet_blocks, path, names)
    table = TextTable(path)
    if tuple(table.header[: len(_VCF_HEADER)]) != _VCF_HEADER:
        return table.header, partial(_text_blocks, table)
    if len(traits := table.header[len(_VCF_HEADER) :]) != 1:
        raise InputError(
            f"{path} is a VCF with {len(traits):,} traits or samples ({examples(traits)}). --sumstats takes "
            "a GWAS-VCF of one trait, which `bcftools view -s NAME` can choose. Genotypes go to --vcf."
        )
    return [*table.header, *(f"FORMAT/{key}" for key in _VCF_KEYS)], partial(_vcf_blocks, table)


def _text_blocks(table: TextTable, types: Types) -> Iterator[Block]:
    path, lines = table.path, [line for line in first_lines(table.path) if line.number >= table.header_line]
    separator = separator_of(lines)
    rows = [split(line, separator, path) for line in lines]
    point = "," if has_decimal_commas(separator, rows) else "."
    by_name = {str(place): each for place, each in types.items()}
    width = max(len(table.header), len(rows[min(len(rows), 2) - 1]))
    for text in read_blocks(path, table.header_line, _BLOCK_CHARACTERS):
        if separator == " " and re.search(r"  |\t| \n|\n |^ ", text):
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        elif " \n" in text:
            text = re.sub(r"(?m)^ +$", "", text)
        if not text.strip():
            continue
        try:
            block = parse_block(text, separator, width, by_name, MISSING, '"', point)
        except pa.ArrowInvalid as error:
            raise _unreadable(table, str(error)) from None
        yield {place: block[str(place)].chunk(0) for place in types}


def _unreadable(table: TextTable, error: str) -> InputError:
    if found := re.search(r"column #(\d+).*invalid value '(.*)'", error, re.DOTALL):
        return InputError(
            f"{table.path} has {quoted(found[2])} in its column {quoted(table.header[int(found[1])])}, where "
            "a number belongs. Write plain numbers, NA for a missing one, and the headings only once."
        )
    return InputError(
        f"{table.path} has a line that does not fit its headings "
        f"({quoted(error.rpartition('Expected ')[2])}). Correct or delete the line; the file may also be cut "
        "off."
    )


def _parquet_blocks(path: Path, names: Sequence[str], types: Types) -> Iterator[Block]:
    texts = [names[place] for place, kind in types.items() if kind == WORDS]
    try:
        with pyarrow.parquet.ParquetFile(
            path, pre_buffer=False, buffer_size=2**20, read_dictionary=texts
        ) as file:
            for batch in file.iter_batches(
                _BLOCK_ROWS, columns=[names[at] for at in types], use_threads=False
            ):
                columns = {place: batch[names[place]] for place in types}
                yield {
                    at: each if types[at] == WORDS else each.cast(types[at]) for at, each in columns.items()
                }
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, error) from None


def _vcf_blocks(table: TextTable, types: Types) -> Iterator[Block]:
    """Each row has its own FORMAT, which leaves out the values that it lacks."""
    import pyarrow.compute as pc  # slow to load, and every run imports this module

    width, totals = len(table.header), _vcf_totals(table)
    plain = {place: kind for place, kind in types.items() if place < width}
    for block in _text_blocks(table, plain | {width - 2: WORDS, width - 1: pa.string()}):
        formats, lists = block[width - 2], pc.split_pattern(block[width - 1], ":")
        keys, offsets = [each.split(":") for each in formats.dictionary.to_pylist()], lists.offsets.to_numpy()
        found = {place: block[place] for place in plain}
        for place, (key, names) in enumerate(_VCF_KEYS.items(), width):
            within = np.array([next((own.index(name) for name in names if name in own), -1) for own in keys])
            at = offsets[:-1] + within[formats.indices.to_numpy()]
            texts = lists.values.take(pa.array(at, mask=(at < offsets[:-1]) | (at >= offsets[1:])))
            try:
                numbers = pc.if_else(pc.is_in(texts, pa.array(MISSING)), None, texts).cast(pa.float64())
            except pa.ArrowInvalid as error:
                raise InputError(f"{table.path} has a value of {key} that is no number ({error}).") from None
            found[place] = numbers.fill_null(totals.get(key, np.nan))
        yield found


def _vcf_totals(table: TextTable) -> dict[str, float]:
    """The whole study's counts, for the rows that have none."""
    stated: dict[str, str] = {}
    for text in read_blocks(table.path, 0, _BLOCK_CHARACTERS):
        for line in re.findall(r"(?m)^##(?:SAMPLE|trait)=.*", text):
            stated |= dict(re.findall(r'Total(Samples|Cases|Controls)="?(\d{1,15})', line))
        if not text.startswith("#") or re.search(r"(?m)^#CHROM", text):
            break
    cases, controls = (float(stated.get(name, 0)) for name in ("Cases", "Controls"))
    return {
        "SS": float(stated.get("Samples", controls and cases + controls)) or np.nan,
        "NC": cases or np.nan,
    }
