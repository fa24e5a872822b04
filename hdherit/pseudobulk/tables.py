"""The folder that `hdherit pseudobulk` writes."""

import csv
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.single_cells import CellCounts, Labels, are_counts, open_cells
from hdherit.inputs.tables.text import counted, examples, quoted
from hdherit.inputs.tissue_sheet import sheet_names
from hdherit.progress import progress_bar
from hdherit.results.atomic import explaining_write_errors
from hdherit.results.folder import output_folder

log = logging.getLogger(__name__)

# The sums of more cell types than fit in this take another pass over the file.
SUMS_BYTES = 2**30
SHEET, CELLS = "tissues.tsv", "cells.tsv"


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


def write_pseudobulk(
    path: Path,
    donor: str,
    cell_type: str | None,
    layer: str | None,
    min_cells: int,
    min_donors: int,
    out: Path,
    quiet: bool,
) -> None:
    with open_cells(path) as file, output_folder(out, "pseudobulk", [SHEET, CELLS], [path]) as folder:
        donors, *types = file.labels({"--donor": donor} | ({"--cell-type": cell_type} if cell_type else {}))
        one_type = Labels(["all"], np.zeros_like(donors.codes))
        kept = cell_types(donors, types[0] if types else one_type, min_cells, min_donors)
        counts = file.counts(layer)
        genes, used, other_kinds = counts.genes()
        n_cells, n_genes = counts.shape[0], int(used.sum())
        log.info(f"Summing {quoted(counts.name)}: {counted(n_cells, 'cell')} by {counted(n_genes, 'gene')}")
        if other_kinds:
            others = counted(len(used) - n_genes, "feature")
            log.warning(f"Left out {others} of other types than gene expression: {examples(other_kinds)}.")
        if layer and not counts.starts_as_counts():
            log.warning(f"{quoted(layer)} has fractions. Its sums are right only if they are not normalized.")
        sheet = [(name, f"{label}.counts.tsv") for name, label in sheet_names([each.name for each in kept])]
        folder.reserve(name for _, name in sheet)

        cells: list[Sequence[object]] = [("tissue", "donor", "n_cells", "n_reads")]
        for (tissue, name), (each, sums) in zip(sheet, summed(counts, kept, not layer, quiet), strict=True):
            reads = np.array([np.nansum(own[used]) for own in sums])
            cells += zip(
                [tissue] * len(reads), each.donors, each.n_cells, reads.round().astype(int), strict=True
            )
            # A donor without reads has no expression to analyse.
            if not len(present := np.flatnonzero(reads)):
                raise InputError(f"The cells of {quoted(each.name)} have no reads in {quoted(counts.name)}.")
            if n_absent := int(np.isnan(sums.max(axis=0))[used].sum()):
                log.warning(
                    f"{quoted(each.name)}: some cells have no value for {counted(n_absent, 'gene')}, as when "
                    "pools with different genes are joined. Those genes are NA in those cells' donors."
                )
            rows = (
                [*labels, *_as_cells(gene[present])]
                for *labels, gene in zip(*genes.values(), compress(sums.T, used), strict=True)
            )
            _write(folder.new / name, chain([[*genes, *(each.donors[i] for i in present)]], rows))
        _write(folder.new / CELLS, cells)
        _write(folder.new / SHEET, [("tissue", "expression"), *sheet])
        folder.publish()
    log.info(f"Wrote {counted(len(kept), 'table')} of counts, listed in {out / SHEET}")


def _as_cells(sums: NDArray[Any]) -> list[object]:
    if sums.dtype.kind != "f":
        return list(sums.tolist())
    return ["NA" if isnan(each) else f"{each:.15g}" for each in sums.tolist()]


def _write(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with explaining_write_errors(path), path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
