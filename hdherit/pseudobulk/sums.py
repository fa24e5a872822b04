"""Which cells are summed together, and their sums in bounded memory."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.single_cells import CellCounts, Labels, are_counts
from hdherit.inputs.tables.text import counted, quoted
from hdherit.progress import progress_bar

log = logging.getLogger(__name__)

# The sums of more cell types than fit in this take another pass over the file.
SUMS_BYTES = 2**30


@dataclass(frozen=True)
class CellType:
    name: str
    donors: list[str]
    cells: Integers  # their rows in the file
    donor_of: Integers  # each cell's place in `donors`

    @property
    def n_cells(self) -> Integers:
        return np.bincount(self.donor_of)


def cell_types(donors: Labels, types: Labels, min_cells: int, min_donors: int) -> list[CellType]:
    """Those with enough donors, each with the donors that have enough of its cells."""
    labelled = (donors.codes >= 0) & (types.codes >= 0)
    if not labelled.all():
        log.warning(f"Left out {counted(int((~labelled).sum()), 'cell')} without a donor or a cell type.")
    found = []
    for code, name in enumerate(types.names):
        cells = np.flatnonzero(labelled & (types.codes == code))
        cells = cells[np.bincount(donors.codes[cells])[donors.codes[cells]] >= min_cells]
        present, donor_of = np.unique(donors.codes[cells], return_inverse=True)
        found.append(CellType(name, [donors.names[donor] for donor in present], cells, donor_of))
    rare = sorted(
        (each for each in found if len(each.donors) < min_donors), key=lambda each: -len(each.donors)
    )
    listed = ", ".join(f"{quoted(each.name)} ({counted(len(each.donors), 'donor')})" for each in rare[:50])
    if len(rare) == len(found):
        raise InputError(
            f"No cell type has {min_donors} donors with at least {counted(min_cells, 'cell')}. There are "
            f"{listed or 'no labelled cells'}. Check --donor and --cell-type, or lower --min-donors."
        )
    if rare:
        log.warning(f"Left out {counted(len(rare), 'cell type')} with under {min_donors} donors: {listed}.")
    return [each for each in found if len(each.donors) >= min_donors]


def summed(
    counts: CellCounts, types: Sequence[CellType], whole: bool, quiet: bool
) -> Iterator[tuple[CellType, NDArray[Any]]]:
    """Each type's donors × genes, until the next is asked for. Unless `whole`, fractions are allowed.

    A sum is NaN if any of its cells is.
    """
    n_cells, n_genes = counts.shape
    kind = np.dtype(np.uint32 if whole else np.float64)
    passes = _passes(types, SUMS_BYTES // (kind.itemsize * n_genes))
    room = np.empty((max(sum(len(each.donors) for each in own) for own in passes), n_genes), kind)
    with progress_bar(n_cells * len(passes), "cell", quiet) as bar:
        for own in passes:
            starts = np.cumsum([0, *(len(each.donors) for each in own)])
            rows = np.concatenate([start + each.donor_of for start, each in zip(starts, own, strict=False)])
            cells = np.concatenate([each.cells for each in own])
            belongs = sparse.csc_matrix((np.ones(len(cells)), (rows, cells)), (len(room), n_cells))
            room[:], gaps = 0, np.zeros(room.shape, bool)  # the gaps take no memory until there are some
            for block in counts.blocks():
                _require_counts(block.counts.data, counts, whole)
                sums = belongs[:, block.cells].tocsr() @ block.counts
                if (unknown := np.isnan(sums.data)).any():
                    entries, sums.data = sums.tocoo(), np.nan_to_num(sums.data)
                    gaps[:, block.genes][entries.row[unknown], entries.col[unknown]] = True
                for row in np.flatnonzero(np.diff(sums.indptr)).tolist():
                    part = slice(sums.indptr[row], sums.indptr[row + 1])
                    room[row, block.genes][sums.indices[part]] += sums.data[part].astype(kind)
                bar.update(round(block.counts.shape[0] * block.counts.shape[1] / n_genes))
            for each, donors in zip(own, map(slice, starts, starts[1:]), strict=True):
                yield (
                    each,
                    np.where(gaps[donors], np.nan, room[donors]) if gaps[donors].any() else room[donors],
                )


def _passes(types: Sequence[CellType], most_donors: int) -> list[list[CellType]]:
    passes: list[list[CellType]] = []
    for each in types:
        if not passes or sum(len(other.donors) for other in [*passes[-1], each]) > most_donors:
            passes.append([])
        passes[-1].append(each)
    return passes


def _require_counts(values: NDArray[Any], counts: CellCounts, whole: bool) -> None:
    if np.isinf(values).any() or (values < 0).any():
        raise InputError(
            f"{counts.path} has negative or infinite values in {quoted(counts.name)}, so they are not "
            "counts. Name the counts with --layer."
        )
    if whole and not are_counts(values):
        raise InputError(
            f"{counts.path} has fractions in {quoted(counts.name)} after its first cells. If these are "
            "estimated counts, name that layer with --layer; otherwise save the file again with raw counts."
        )
