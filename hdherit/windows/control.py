"""A negative control: each gene is given a place far away, where it should have no cis signal."""

import logging
from dataclasses import replace

import numpy as np

from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.study import Study
from hdherit.relatedness.genome import KINSHIP_MARKERS
from hdherit.windows.plan import WindowOptions

log = logging.getLogger(__name__)

# An eQTL can lie this far from its gene, whatever --window says.
_CIS_REACH = 1_000_000


def moved_far_away(study: Study, options: WindowOptions) -> Study:
    """The study with its genes on the next autosome, or else half a chromosome on. They keep their order."""
    genes, positions = study.genes, {c: at for c, at in study.genotypes.positions.items() if len(at)}
    autosomes = study.genotypes.markers(KINSHIP_MARKERS).chromosomes
    hosts = [chrom for chrom in autosomes if chrom in positions] or list(positions)
    # A scaffold with a few variants would give many genes one window.
    most = max((len(positions[chrom]) for chrom in hosts), default=0)
    hosts = [chrom for chrom in hosts if 20 * len(positions[chrom]) >= most]
    chroms, shifts = list(genes.genotyped_chrom), np.zeros(len(genes.ids), dtype=np.int64)
    middles, n_beside = (genes.start + genes.end) // 2, 0
    for chrom, own in positions.items():
        host = hosts[(hosts.index(chrom) + 1) % len(hosts) if chrom in hosts else 0]
        on_it = np.flatnonzero([each == chrom for each in genes.genotyped_chrom])
        if host == chrom:
            places = _across_the_chromosome(middles[on_it], own)
            _require_distance(study, on_it, places - middles[on_it], options.window)
            n_beside += len(on_it)
        else:
            ranks = own.searchsorted(middles[on_it]) * (len(positions[host]) - 1) // len(own)
            places = positions[host][ranks]
        shifts[on_it] = places - middles[on_it]
        for gene in on_it:
            chroms[gene] = host
    where = f"far away on its own chromosome for {n_beside:,} genes" if n_beside else "on another chromosome"
    log.info(f"Negative control: each gene's window is moved, {where}")
    moved = replace(genes, genotyped_chrom=chroms, start=genes.start + shifts, end=genes.end + shifts)
    return replace(study, genes=moved)


def _across_the_chromosome(middles: Integers, positions: Integers) -> Integers:
    """The variant half the genotyped length on, going round at the end; never one nearer than that."""
    half = (positions[-1] - positions[0]) // 2
    onwards = positions[np.minimum(positions.searchsorted(middles + half), len(positions) - 1)]
    back = positions[np.maximum(positions.searchsorted(middles - half, side="right") - 1, 0)]
    return np.asarray(np.where(middles - positions[0] <= half, onwards, back), dtype=np.int64)


def _require_distance(study: Study, genes: Integers, shifts: Integers, flank: int) -> None:
    lengths = study.genes.end[genes] - study.genes.start[genes]
    too_near = genes[np.abs(shifts) < lengths + flank + max(flank, _CIS_REACH)]
    if len(too_near):
        raise InputError(
            f"--negative-control has no window far enough from gene {study.genes.ids[too_near[0]]}: the "
            "genotypes cover too little of one chromosome. Give more chromosomes, or a smaller --window."
        )
