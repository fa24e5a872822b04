"""Each gene's cis window, and the order in which a scan takes the genes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.study import Genes, Study
from hdherit.model.status import Status

Anchor = Literal["gene", "tss", "midpoint"]
Scale = Literal["sample", "hwe", "none"]


@dataclass(frozen=True)
class WindowOptions:
    window: int = 1_000_000
    anchor: Anchor = "gene"
    maf: float = 0.01
    geno: float = 0.1
    scale: Scale = "sample"
    prune: float | Literal["paper"] | None = None
    seed: int = 0
    least_carriers: int = 0  # of the minor allele


class GeneRange(NamedTuple):
    """A gene and its variants, first to stop − 1 of a chromosome."""

    gene: int
    chrom: str | None  # None if the gene has no position, or its chromosome no genotypes
    first: int
    stop: int
    unseen: int  # variants from here on are in no earlier gene's range, so each is counted once

    @property
    def variants(self) -> tuple[str | None, int, int]:
        return self.chrom, self.first, self.stop

    @property
    def n_variants(self) -> int:
        return self.stop - self.first


@dataclass(frozen=True)
class Plan:
    starts: Integers  # by gene: the window's ends, 1-based and inclusive
    ends: Integers
    spans: list[tuple[int, int]]  # what the flanks start from, and SNPs' distances are measured to
    ranges: list[GeneRange]  # in genome order


def anchors(genes: Genes, options: WindowOptions) -> tuple[Integers, Integers]:
    left, right = genes.start, genes.end
    if options.anchor == "midpoint":
        left = right = (genes.start + genes.end) // 2
    elif options.anchor == "tss":
        unknown = np.flatnonzero((genes.strand == 0) & (genes.start != genes.end))
        if len(unknown):
            raise InputError(
                f"--anchor tss needs a strand, and gene {genes.ids[unknown[0]]} has a span but none. Give "
                "the strand (+ or -) in a six-column BED or with --annotation, or use --anchor gene or "
                "midpoint."
            )
        left = right = np.where(genes.strand < 0, genes.end, genes.start)
    return left, right


def plan_windows(study: Study, options: WindowOptions) -> Plan:
    left, right = anchors(study.genes, options)
    starts, ends = np.maximum(left - options.window, 1), right + options.window
    by_chrom: dict[str | None, list[int]] = {}
    for gene, chrom in enumerate(study.genes.genotyped_chrom):
        by_chrom.setdefault(chrom, []).append(gene)

    ranges = []
    for chrom, positions in study.genotypes.positions.items():
        genes = by_chrom.get(chrom, [])
        firsts = np.searchsorted(positions, starts[genes], side="left").tolist()
        stops = np.searchsorted(positions, ends[genes], side="right").tolist()
        seen = 0
        for first, stop, gene in sorted(zip(firsts, stops, genes, strict=True)):
            ranges.append(GeneRange(gene, chrom, first, stop, min(max(first, seen), stop)))
            seen = max(seen, stop)
    ranges += [GeneRange(gene, None, 0, 0, 0) for gene in by_chrom.get(None, [])]
    return Plan(starts, ends, list(zip(left.tolist(), right.tolist(), strict=True)), ranges)


def widest_window(ranges: Iterable[GeneRange]) -> int:
    return max((each.n_variants for each in ranges), default=0)


def require_some_variants(study: Study, plan: Plan) -> None:
    """A whole study without one variant in a window is a mistake, not a result."""
    if any(each.n_variants for each in plan.ranges):
        return
    named = list(dict.fromkeys(chrom for chrom in study.genes.chrom if chrom is not None))
    genotyped = [
        f"{chrom} ({positions[0]:,} to {positions[-1]:,})"
        for chrom, positions in study.genotypes.positions.items()
        if len(positions)
    ]
    raise InputError(
        "No gene has any variant in its window. The likely causes are different genome builds, different "
        "chromosome names, or a very small --window. The genes are on: "
        f"{', '.join(named[:5]) or 'no chromosome'}. The variants are on: "
        f"{', '.join(genotyped[:5]) or 'no chromosome'}."
    )


def unplaced_status(genes: Genes, gene: int) -> Status:
    return Status.NO_POSITION if genes.chrom[gene] is None else Status.CHROMOSOME_NOT_GENOTYPED
