"""The folder that `hdherit pseudobulk` writes."""

import csv
import logging
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdherit.errors import InputError
from hdherit.inputs.single_cells import Labels, open_cells
from hdherit.inputs.tables.text import counted, examples, quoted
from hdherit.inputs.tissue_sheet import sheet_names
from hdherit.pseudobulk.sums import cell_types, summed
from hdherit.results.atomic import explaining_write_errors
from hdherit.results.folder import output_folder

log = logging.getLogger(__name__)

SHEET, CELLS = "tissues.tsv", "cells.tsv"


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
