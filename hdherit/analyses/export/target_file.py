"""The variants that a file of --match lists: a .bim, a .pvar or a GWAS table."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hdherit.errors import InputError
from hdherit.inputs.chromosomes import PLACEHOLDER, chromosome_paths
from hdherit.inputs.tables.delimited import filled, first_lines, separator_of, split
from hdherit.inputs.tables.text import quoted, read_lines, require_file

log = logging.getLogger(__name__)

# Without case or punctuation, and in order of preference.
_HEADINGS = {
    "snp": "snp rsid rsids id variantid markername marker snpid varid rs panelvariantid variant name",
    "chrom": "chrom chr chromosome snpchr chrname chrid",
    "position": "pos bp position basepairlocation genpos snppos chrposition ps",
}
_ALLELES = (
    "alt ref, a1 a2, a1 a0, effectallele otherallele, effectallele noneffectallele, allele1 allele0, "
    "allele1 allele2, ea nea, ea oa, assessedallele otherallele, testedallele otherallele"
)
# A client needs these of a GWAS. A p-value is not among them, since the smallest may be missing.
_STATISTICS = "z zscore zstat tstat beta b effect or oddsratio logor se stderr standarderror sebeta logorse"
_NUMBER = r"^[-+]?[.,]?\d"
_BIM = {"chrom": 0, "snp": 1, "position": 3, "effect_allele": 4, "other_allele": 5}
_NO_ID = (".", "", "NA", "#NA", "nan", "NaN")
_PLACE_IN_ID = r"^(?P<chrom>(?i:chr)?(?:\d+|[XY]))[:_](?P<position>\d+)(?:[:_]|$)"
# As in the Neale lab's UK Biobank files and GTEx's: 22:17000000:A:G or chr22_17000000_A_G_b38.
_ALLELES_IN_ID = r"^[^:_]+[:_]\d+[:_](?P<other_allele>[ACGT]+)[:_](?P<effect_allele>[ACGT]+)(?:_b\d+)?$"
_BATCH_ROWS = 100_000


def read_target(path: Path) -> pa.Table:
    """The columns of a table of variants, `chrom`, and `tested`. A missing ID is null.

    `tested` is false where a GWAS lists a variant without its result. A file that gives no places has neither
    `chrom` nor `position`.
    """
    tables = [_read(each) for each in target_files(path)]
    if any(table.schema != tables[0].schema for table in tables):
        raise InputError(f"The files that match {path} have different columns. End the name as they end.")
    return pa.concat_tables(tables)


def target_files(path: Path, quiet: bool = False) -> list[Path]:
    """`{chrom}` in the name stands for each chromosome."""
    if PLACEHOLDER not in str(path):
        prefix = str(path).removesuffix(".bed").removesuffix(".pgen")
        for listing in (Path(f"{prefix}.bim"), Path(f"{prefix}.pvar")):
            if listing.is_file() and (prefix != str(path) or not path.is_file()):
                raise InputError(f"--match takes the file that lists the variants. Give {listing}.")
        require_file(path)
        return [path]
    if not (found := sorted(chromosome_paths(str(path), quiet=quiet).values())):
        raise InputError(f"No file matches {path}. Give the whole name, with its ending, such as .bim.")
    return list(map(Path, found))


def _read(path: Path) -> pa.Table:
    if path.suffix.lower() == ".parquet":
        raise InputError(
            f"--match reads text, as the clients do. Give {path} as the table that they will get."
        )
    separator = separator_of(lines := first_lines(path))
    rows = [filled(split(line, separator, path)) for line in lines]
    above, columns, statistics = _layout(rows, path)
    names = [name for name in _BIM if name in columns]
    cells = _cells(path, separator, [columns[name] for name in names], statistics, above)
    batches = []
    while batch := list(islice(cells, _BATCH_ROWS)):
        texts = list(map(pa.array, zip(*batch, strict=True)))
        numeric = [pc.match_substring_regex(column, _NUMBER) for column in texts[len(names) :]]
        batches.append(pa.table([*texts[: len(names)], *numeric], [*names, *map(str, statistics)]))
    if not batches:
        raise InputError(f"{path} lists no variant. Check that it is the right file, and whole.")
    table = pa.concat_tables(batches)
    found = {name: table[name] for name in names}
    # The GWAS Catalog has columns for both beta and the odds ratio, and leaves one of them empty.
    in_use = [numeric for numeric in table.columns[len(names) :] if pc.any(numeric).as_py()]
    found["tested"] = reduce(pc.and_, in_use, pa.repeat(True, len(table)))
    ids = found.get("snp", pa.nulls(len(table), pa.string()))
    found["snp"] = pc.if_else(pc.is_in(ids, pa.array(_NO_ID)), None, ids)
    if "effect_allele" not in found:
        alleles = pc.extract_regex(found["snp"], _ALLELES_IN_ID)
        found |= {field.name: pc.struct_field(alleles, field.name).fill_null("") for field in alleles.type}
    if "position" not in found:
        places = pc.extract_regex(found["snp"], _PLACE_IN_ID)
        if 2 * places.null_count < len(table):
            found |= {name: pc.struct_field(places, name) for name in ("chrom", "position")}
    if "position" in found:
        found["position"] = _positions(found["position"], path)
        return pa.table(found).filter(pc.greater(found["position"], 0))
    return pa.table(found)


def _layout(rows: Sequence[list[str]], path: Path) -> tuple[int, dict[str, int], list[int]]:
    """The number of lines above the variants, the place of each column, and those of any statistics."""
    for number, row in enumerate(rows):
        if (number == 0 or ".bim" in path.suffixes) and len(row) == 6 and row[3].isdecimal():
            return number, _BIM, []
        below = rows[number + 1 :]
        row_names = bool(below) and all(len(cells) == len(row) + 1 for cells in below)
        written = [""] * row_names + row  # R gives its row names no heading
        headings = ["".join(filter(str.isalnum, cell.lower())) for cell in written]
        pairs = (pair for pair in map(str.split, _ALLELES.split(",")) if set(pair) <= set(headings))
        chosen = dict(zip(("effect_allele", "other_allele"), next(pairs, ()), strict=False))
        for name, known in _HEADINGS.items():
            if heading := next(filter(headings.__contains__, known.split()), None):
                chosen[name] = heading
        if "effect_allele" not in chosen and not (
            "snp" in chosen and _hold_alleles(below, headings.index(chosen["snp"]))
        ):
            continue
        if not {"chrom", "position"} <= chosen.keys():
            chosen = {name: heading for name, heading in chosen.items() if name not in ("chrom", "position")}
        if chosen.keys() & {"snp", "position"}:
            columns = {name: headings.index(heading) for name, heading in chosen.items()}
            statistics = [place for place, heading in enumerate(headings) if heading in _STATISTICS.split()]
            read = (written[place] for place in sorted([*columns.values(), *statistics]))
            log.info(f"{path}: read the columns {', '.join(read)}")
            return number + 1, columns, statistics
    raise InputError(
        f"{path} is not a list of variants that --match can read. Give a .bim or .pvar file, or a table with "
        "the headings SNP, CHR, POS, A1 and A2."
    )


def _hold_alleles(rows: Sequence[list[str]], column: int) -> bool:
    ids = [row[column] for row in rows if len(row) > column]
    return 2 * sum(bool(re.match(_ALLELES_IN_ID, each)) for each in ids) > len(ids)


def _cells(
    path: Path, separator: str, columns: list[int], statistics: list[int], above: int
) -> Iterator[list[str]]:
    """Empty statistics may be left off the end of a line."""
    needed, wanted = max(columns) + 1, [*columns, *statistics]
    width = max(wanted) + 1
    for line in islice(read_lines(path), above, None):
        cells = split(line, separator, path, width)
        if len(cells) < needed:
            raise InputError(f"{path}, line {line.number} has too few columns. Check that the file is whole.")
        cells += [""] * (width - len(cells))
        yield [cells[column] for column in wanted]


def _positions(texts: pa.ChunkedArray, path: Path) -> pa.ChunkedArray:
    """R writes 1e+06, and pandas 1000000.0 in a column with gaps."""
    texts = pc.if_else(pc.is_in(texts, pa.array(_NO_ID)), None, texts)
    wrong = texts.filter(
        pc.invert(pc.match_substring_regex(texts, r"^-?\d{1,10}(\.0|(\.\d+)?[eE]\+?0?\d)?$"))
    )
    if len(wrong):
        raise InputError(
            f"{path} has {quoted(wrong[0].as_py())} as a position. Write whole numbers without separators."
        )
    return pc.round(texts.cast(pa.float64())).cast(pa.int64())
