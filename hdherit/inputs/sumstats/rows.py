"""A file of summary statistics as a stream of rows, in one shape whatever its format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.by_chromosome import chromosome_paths
from hdherit.inputs.sumstats.formats import Layout, case_control, find_layout
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.delimited import (
    TextTable,
    first_lines,
    has_decimal_commas,
    parse_block,
    separator_of,
    split,
)
from hdherit.inputs.tables.text import LONGEST_LINE, damaged, first_bytes, open_text, quoted

_BLOCK_CHARACTERS, _BLOCK_ROWS = 8_000_000, 100_000
_NUMBERS = ("position", "beta", "se", "z", "n", "alleles_called", "p", "frequency")
_MISSING = (*cells.MISSING, "#NA", "-")
_WORDS = pa.dictionary(pa.int32(), pa.string())
_FITTED_WITH_ADD = re.compile(r"DOMDEV$|GENO_2DF$|ADDx")
_VARIANT_ID = (
    r"^\s*(?P<chrom>[^_:]+)[_:](?P<position>\d{1,10})[_:](?P<other_allele>[A-Za-z*-]+)[_:]"
    r"(?P<effect_allele>[A-Za-z*-]+)(?:_b\d+)?\s*$"
)


class Words(NamedTuple):
    """A column of text, as its few distinct values and each row's place among them."""

    values: list[str]
    places: Integers

    def mapped(self, numbers: Sequence[int]) -> Integers:
        """Each row's number, given one for each value."""
        return np.asarray(np.array(numbers, dtype=np.int64)[self.places])


@dataclass(frozen=True)
class Rows:
    """A number that the file lacks is NaN."""

    genes: Words | None
    groups: Words | None  # the gene of a transcript, exon or junction
    chrom: Words
    position: Floats
    effect_allele: Words
    other_allele: Words
    t: Floats
    se: Floats
    n: Floats
    p: Floats
    frequency: Floats
    additive: Booleans  # false for the rows of covariates and of other tests


class SumstatsFiles:
    """One file, or one for each chromosome if its name has {chrom}."""

    def __init__(self, path: Path, named_columns: Sequence[str]) -> None:
        self.path, self._named = path, named_columns
        self.paths = sorted(map(Path, chromosome_paths(str(path)).values())) or [path]
        self.layout = self._open(self.paths[0])[0]

    def __iter__(self) -> Iterator[Rows]:
        for path in self.paths:
            layout, blocks = self._open(path)
            if layout.columns.keys() != self.layout.columns.keys():
                raise InputError(f"{path} has other columns than {self.paths[0]}. Give files of one format.")
            for block in blocks:
                for heading, place in layout.binary.items():
                    if set(_words(block[place]).values).difference(_MISSING):
                        raise case_control(path, heading)
                yield _rows({role: block[place] for role, place in layout.columns.items()}, path)

    def _open(self, path: Path) -> tuple[Layout, Iterator[Mapping[int, pa.Array]]]:
        if first_bytes(path, 4) != b"PAR1":
            table = TextTable(path)
            layout = find_layout(table.header, self._named, path)
            return layout, _text_blocks(table, _types(layout))
        try:
            names = pyarrow.parquet.read_schema(path).names
        except (pa.ArrowException, OSError) as error:
            raise damaged(path, error) from None
        layout = find_layout(names, self._named, path)
        return layout, _parquet_blocks(path, names, _types(layout))


def _types(layout: Layout) -> dict[int, pa.DataType]:
    types = dict.fromkeys(layout.binary.values(), _WORDS)
    return types | {
        place: pa.float64() if role in _NUMBERS else _WORDS for role, place in layout.columns.items()
    }


def _text_blocks(table: TextTable, types: Mapping[int, pa.DataType]) -> Iterator[Mapping[int, pa.Array]]:
    path, lines = table.path, [line for line in first_lines(table.path) if line.number >= table.header_line]
    separator = separator_of(lines)
    rows = [split(line, separator, path) for line in lines]
    point, by_name = (
        "," if has_decimal_commas(separator, rows) else ".",
        {str(at): each for at, each in types.items()},
    )
    width = max(len(table.header), len(rows[min(len(rows), 2) - 1]))
    with open_text(path) as file:
        for _ in range(table.header_line):
            file.readline()
        while text := file.read(_BLOCK_CHARACTERS) + file.readline(LONGEST_LINE):
            if separator == " " and re.search(r"  |\t| \n|\n |^ ", text):
                text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
            elif " \n" in text:
                text = re.sub(r"(?m)^ +$", "", text)
            if not text.strip():
                continue
            try:
                block = parse_block(text, separator, width, by_name, _MISSING, '"', point)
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


def _parquet_blocks(
    path: Path, names: Sequence[str], types: Mapping[int, pa.DataType]
) -> Iterator[Mapping[int, pa.Array]]:
    texts = [names[place] for place, kind in types.items() if kind == _WORDS]
    try:
        with pyarrow.parquet.ParquetFile(
            path, pre_buffer=False, buffer_size=2**20, read_dictionary=texts
        ) as file:
            for batch in file.iter_batches(
                _BLOCK_ROWS, columns=[names[at] for at in types], use_threads=False
            ):
                columns = {place: batch[names[place]] for place in types}
                yield {
                    at: each if types[at] == _WORDS else each.cast(types[at]) for at, each in columns.items()
                }
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, error) from None


def _encoded(column: pa.Array) -> tuple[pa.Array, Integers]:
    """The distinct texts, with an empty one last for the nulls, and each row's place among them."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    values = pa.concat_arrays([column.dictionary.cast(pa.string()).fill_null(""), pa.array([""])])
    return values, column.indices.cast(pa.int64()).fill_null(len(values) - 1).to_numpy()


def _words(column: pa.Array) -> Words:
    values, places = _encoded(column)
    return Words([value.strip() for value in values.to_pylist()], places)


def _rows(columns: Mapping[str, pa.Array], path: Path) -> Rows:
    count = len(next(iter(columns.values())))
    numbers = dict.fromkeys(_NUMBERS, np.full(count, np.nan))
    numbers |= {role: columns[role].to_numpy(zero_copy_only=False) for role in _NUMBERS if role in columns}
    words = {role: _words(each) for role, each in columns.items() if role not in (*_NUMBERS, "variant")}
    if "variant" in columns:
        numbers["position"], in_id = _parse_ids(columns["variant"], path)
        words |= in_id
    if "other_allele" not in words:
        words["other_allele"] = _the_other(words["effect_allele"], words["ref"], words["alt"])
    additive = np.ones(count, dtype=bool)
    if tests := words.get("test"):
        if joint := [value for value in tests.values if _FITTED_WITH_ADD.match(value)]:
            raise InputError(
                f"{path} has the test {quoted(joint[0])}, so its ADD rows are not each SNP's own effect. "
                "Run --glm again without 'genotypic' or 'interaction'."
            )
        additive = tests.mapped([value.upper() == "ADD" for value in tests.values]) == 1
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        t = (
            numbers["z"]
            if "z" in columns
            else np.where(numbers["se"] > 0, numbers["beta"] / numbers["se"], np.nan)
        )
    n = numbers["n"] if "n" in columns else numbers["alleles_called"] / 2
    alleles = words["effect_allele"], words["other_allele"]
    genes = words.get("gene"), words.get("group")
    statistics = t, numbers["se"], n, numbers["p"], numbers["frequency"]
    return Rows(*genes, words["chrom"], numbers["position"], *alleles, *statistics, additive)


def _parse_ids(column: pa.Array, path: Path) -> tuple[Floats, dict[str, Words]]:
    """Each ID is parsed once, although every gene near it repeats it."""
    import pyarrow.compute as pc  # slow to load, and every run imports this module

    ids, places = _encoded(column)
    parts = pc.extract_regex(ids, _VARIANT_ID)
    if 2 * (parts.null_count - 1) > len(parts):
        raise InputError(
            f"{path} has variant IDs such as {quoted(ids.filter(parts.is_null())[0].as_py())}, which do not "
            "say where the variant is or which allele has the effect. They must be like chr1_13550_G_A, "
            "with the effect allele last. Or add columns for those, and name them with --sumstats-columns."
        )
    words = {
        role: _words(pc.struct_field(parts, role)) for role in ("chrom", "effect_allele", "other_allele")
    }
    positions = pc.struct_field(parts, "position").cast(pa.float64()).to_numpy(zero_copy_only=False)
    return positions[places], {role: Words(each.values, each.places[places]) for role, each in words.items()}


def _the_other(effect: Words, ref: Words, alt: Words) -> Words:
    """PLINK tests the rarer allele, which is often REF."""
    known = {value: place for place, value in enumerate(ref.values)}
    is_ref = effect.mapped([known.get(value, -1) for value in effect.values]) == ref.mapped(
        [known[value] for value in ref.values]
    )
    return Words([*ref.values, *alt.values], np.where(is_ref, len(ref.values) + alt.places, ref.places))
