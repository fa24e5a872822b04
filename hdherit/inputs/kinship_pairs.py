"""Kinship files that list pairs of samples. Each reader gives the analysed samples' sparse matrix."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.lists import read_rows, read_sample_list
from hdherit.inputs.samples import GenotypedSamples, SampleId
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.delimited import PREVIEW_ROWS, Row
from hdherit.inputs.tables.text import damaged, examples, open_bytes, quoted, read_lines
from hdherit.model.families import Families, Sparse, are_small, from_pairs, scaled

# For each of GCTA's lists, the number of its first sample, and its columns. The value is the last.
NUMBERED = {".grm.sp": (0, 3), ".grm.gz": (1, 4), ".grm": (1, 4)}
_MATRIX_MARKET = b"%%matrixmarket"
# What turns a column into the share of the genome that two people have in common.
_FACTORS = {"kinship": 2.0, "kin": 2.0, "pihat": 1.0}
# Third-degree relatives are above this. Between families, lower estimates are noise and ancestry.
_LEAST_ESTIMATE = 2**-3.5
_ROUNDING = 1e-3
# Of the close pairs' eigenvalues. Estimates from a few hundred SNPs have more, and are too rough to mend.
_MOST_NEGATIVE = 0.1

# The columns of the first FID and IID, of the second, and of the value.
_Columns = tuple[int | None, int, int | None, int, int]
_PLAIN: _Columns = (None, 0, None, 1, 2)


def read_numbered_pairs(path: Path, id_file: Path, genotypes: Genotypes) -> Sparse:
    first, width = next(layout for ending, layout in NUMBERED.items() if path.name.endswith(ending))
    ids = [sample.id for sample in read_sample_list(id_file)]
    try:
        table = np.loadtxt(chain(["0 " * width], (line.text for line in read_lines(path))), ndmin=2)[1:]
    except InputError:
        raise
    except ValueError:
        raise damaged(path, f"not every line has {width} numbers") from None
    return _from_numbers(table[:, :2] - first, table[:, -1], ids, path, id_file, genotypes)


def is_matrix_market(path: Path) -> bool:
    with open_bytes(path) as content:
        return content.read(len(_MATRIX_MARKET)).lower() == _MATRIX_MARKET


def matrix_market_ids(path: Path) -> Path:
    """SAIGE's name for the file comes first."""
    prefix = str(path).removesuffix(".gz").removesuffix(".mtx")
    names = [Path(f"{path}.sampleIDs.txt"), Path(f"{path}.id"), Path(f"{prefix}.grm.id")]
    if found := next((name for name in names if name.is_file()), None):
        return found
    raise InputError(
        f"{path} is a Matrix Market file, which has no sample IDs. List them in {names[0]}, one a line "
        "in the matrix's order."
    )


def read_matrix_market(path: Path, id_file: Path, genotypes: Genotypes) -> Sparse:
    from scipy.io import mmread
    from scipy.sparse import coo_array

    ids = [sample.id for sample in read_sample_list(id_file)]
    with open_bytes(path) as content:
        try:
            matrix = coo_array(mmread(content))
        except (ValueError, OverflowError) as error:
            raise damaged(path, error) from None
    numbers = np.column_stack([matrix.row, matrix.col])
    return _from_numbers(numbers, matrix.data.real, ids, path, id_file, genotypes)


def _from_numbers(
    numbers: Floats, values: Floats, ids: Sequence[SampleId], path: Path, id_file: Path, genotypes: Genotypes
) -> Sparse:
    with_themselves = np.unique(numbers[numbers[:, 0] == numbers[:, 1], 0])
    if (
        not np.array_equal(with_themselves, np.arange(len(ids)))
        or not np.isin(numbers, with_themselves).all()
    ):
        raise InputError(
            f"{path} does not fit {id_file}: it must pair each of those {len(ids):,} samples with itself, "
            "and have no others. One of the two is cut off, edited or from another set: make both again."
        )
    places = np.full(len(ids), -1)
    places[genotypes.find_samples(ids, id_file)] = np.arange(len(genotypes.sample_ids))
    return _matrix(places[numbers.astype(np.int64)], values, path, genotypes)


def lists_pairs(path: Path) -> bool:
    """No square matrix of a study has three columns."""
    rows = [row.cells for row in islice(read_rows(path), PREVIEW_ROWS)]
    return any(map(_columns, rows)) or (bool(rows) and len(rows[-1]) == 3 and len(rows[0]) <= 3)


def king_files(path: Path) -> list[Path]:
    """KING writes the pairs between families to NAME.kin0, and those within them to NAME.kin."""
    both = [path.with_suffix(ending) for ending in (".kin0", ".kin")]
    return [each for each in both if each.is_file()] if path in both else [path]


def read_named_pairs(paths: Sequence[Path], genotypes: Genotypes) -> Sparse:
    """Lines of two IDs and a value, or a table whose header names those columns."""
    numbers: dict[SampleId, int] = {}
    listed, factors, path = [], [], paths[0]
    for one, other, value, factor in chain.from_iterable(map(_entries, paths)):
        listed.append((numbers.setdefault(one, len(numbers)), numbers.setdefault(other, len(numbers)), value))
        factors.append(factor)
    table, n = np.array(listed).reshape(-1, 3), len(genotypes.sample_ids)
    pairs, values, places = table[:, :2].astype(np.int64), table[:, 2], np.full(len(numbers), -1)
    if (with_itself := pairs[:, 0] == pairs[:, 1]).any():
        places[genotypes.find_samples(list(numbers), path)] = np.arange(n)
        if absent := np.setdiff1d(np.arange(n), places[pairs[with_itself, 0]]).tolist():
            names = examples(genotypes.sample_ids[sample][1] for sample in absent)
            raise InputError(f"{path} pairs some samples with themselves, but not {names}. Add their lines.")
        return _matrix(places[pairs], values, path, genotypes)
    if np.isnan(factors).any():
        raise InputError(
            f"{path} pairs no sample with itself, so its scale is unknown. Add a line such as `A A 1` for "
            "each sample, or a header: `ID1 ID2 kinship` if sibs have 0.25, `ID1 ID2 PI_HAT` if 0.5."
        )
    analysed = GenotypedSamples(genotypes.sample_ids, "the genotypes")
    found = analysed.match(list(numbers), path, {})
    if numbers and not found:
        raise InputError(
            f"{path} names no analysed sample. It has {examples(iid for _, iid in numbers)}; the genotypes "
            f"have {examples(analysed.names)}. Use the genotypes' IDs, or leave out --kinship."
        )
    places[list(found.values())] = list(found)
    values = values * factors
    itself = np.repeat(np.arange(n)[:, None], 2, axis=1)
    close, whole = (
        _matrix(np.r_[places[pairs[chosen]], itself], np.r_[values[chosen], np.ones(n)], path, genotypes)
        for chosen in (values > _LEAST_ESTIMATE, _in_one_family(pairs, values, len(numbers)) & (values > 0))
    )
    return _as_covariance(whole) if are_small(whole) and not _is_rough(close) else close


def _in_one_family(pairs: Integers, values: Floats, n: int) -> Booleans:
    """Whether a chain of close relatives links each pair. A pedigree needs its distant pairs too."""
    from scipy.sparse.csgraph import connected_components

    close = values > _LEAST_ESTIMATE
    family = connected_components(from_pairs(pairs[close], 1.0, np.ones(n)), directed=False)[1]
    return np.asarray(family[pairs[:, 0]] == family[pairs[:, 1]])


def _is_rough(close: Sparse) -> bool:
    families = Families.of(close)
    return bool(np.sum(families.eigenvalues < -_ROUNDING) > 1 + _MOST_NEGATIVE * len(families.related))


def _as_covariance(kinship: Sparse) -> Sparse:
    """Noise, and a file's own cut at some degree, leave negative eigenvalues. Those become 0."""
    families = Families.of(kinship)
    if not len(negative := np.flatnonzero(families.eigenvalues < -_ROUNDING)):
        return kinship
    vectors, excess = families.rotation[negative], -families.eigenvalues[negative]
    mended = kinship + vectors.T @ (vectors * excess[:, None])
    return scaled(mended, mended.diagonal() ** -0.5)


def _entries(path: Path) -> Iterator[tuple[SampleId, SampleId, float, float]]:
    """Two samples, their value, and its factor, which is NaN if no header tells it."""
    rows = read_rows(path)
    preview = list(islice(rows, PREVIEW_ROWS))
    header = next((index for index, row in enumerate(preview) if _columns(row.cells)), None)
    if header is None:
        start = next((index for index, row in enumerate(preview) if _is_pair(row)), 0)
        columns, factor, width = _PLAIN, np.nan, 3
    else:
        names, start = preview[header].cells, header + 1
        columns, width = _columns(names) or _PLAIN, len(names)
        factor = _FACTORS[cells.plain_name(names[columns[-1]])]
    fid1, iid1, fid2, iid2, value = columns
    for number, row in chain(preview[start:], rows):
        if len(row) != width:
            raise InputError(f"{path}, line {number} has {len(row)} fields, and needs {width}. Correct it.")
        one = (None if fid1 is None else row[fid1], row[iid1])
        other = (None if fid2 is None else row[fid2], row[iid2])
        # KING's estimate is this for a sample without heterozygous calls.
        cell = "0" if row[value] == "-inf" else row[value]
        yield one, other, cells.number(cell, f"{path}, line {number}", missing=()), factor


def _is_pair(row: Row) -> bool:
    return len(row.cells) == 3 and (cells.is_number(row.cells[2]) or cells.is_formatted_number(row.cells[2]))


def _columns(header: list[str]) -> _Columns | None:
    one, other = (cells.find_heading(header, [f"(i?id|sample){side}"]) for side in (1, 2))
    value = cells.find_heading(header, list(_FACTORS))
    if one is None or other is None or value is None:
        return None
    first, second = (cells.find_heading(header, [f"fid{side}", "fid"]) for side in (1, 2))
    return first, one, second, other, value


def _matrix(pairs: Integers, values: Floats, path: Path, genotypes: Genotypes) -> Sparse:
    """From places among the analysed samples, or −1. A pair may be listed in both orders."""
    n, analysed = len(genotypes.sample_ids), (pairs >= 0).all(axis=1)
    pairs, values = np.sort(pairs[analysed], axis=1), values[analysed]
    _, firsts, same = np.unique(pairs @ [n, 1], return_index=True, return_inverse=True)
    for faults, problem in (
        (~np.isfinite(values), "a missing or infinite value"),
        (~np.isclose(values, values[firsts][same], _ROUNDING, _ROUNDING), "two different values"),
    ):
        if faults.any():
            one, other = (quoted(genotypes.sample_ids[sample][1]) for sample in pairs[faults.argmax()])
            raise InputError(f"{path} has {problem} for samples {one} and {other}. Make it again.")
    pairs, values = pairs[firsts], values[firsts]
    itself = pairs[:, 0] == pairs[:, 1]
    related = ~itself & (values != 0)
    return from_pairs(pairs[related], values[related], values[itself])
