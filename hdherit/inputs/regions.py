"""Stretches of the genome in place of cis windows: every trait is fitted in every region."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from hdherit.errors import InputError
from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.chromosomes import ChromosomeNames, plain_chromosome
from hdherit.inputs.snp_sets import bed_intervals
from hdherit.inputs.study import Genes, Sources, Study
from hdherit.inputs.tables.text import counted, examples

log = logging.getLogger(__name__)

MOST_ROWS, _MOST_VALUES = 500_000, 250_000_000


def read_regions(path: Path) -> dict[str, Span]:
    """By name: that in column 4 if each has its own, or else chrom:start-end."""
    rows = list(bed_intervals(path))
    if not rows:
        raise InputError(
            f"{path} has no region. A BED file has a chromosome, a start and an end on each line."
        )
    spans = [Span(chrom, start + 1, end, 0) for chrom, start, end, _ in rows]
    names = [name for *_, name in rows]
    if not all(names) or len(set(names)) < len(names):
        names = [f"{span.chrom}:{span.start}-{span.end}" for span in spans]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} lists {examples(repeated)} more than once. Keep one line for each region.")
    return dict(zip(names, spans, strict=True))


def overlap(spans: Sequence[Span]) -> bool:
    """Published blocks often share the one base at which they meet, which does not count."""
    ordered = sorted((plain_chromosome(span.chrom), span.start, span.end) for span in spans)
    return any(first[0] == second[0] and second[1] < first[2] for first, second in pairwise(ordered))


def in_regions(study: Study, sources: Sources, is_logged: bool = True) -> Study:
    """With a phenotype `trait:region` for each pair, whose name is the trait's."""
    if (path := sources.regions) is None:
        return study
    regions, traits = read_regions(path), study.genes
    names = ChromosomeNames({span.chrom for span in regions.values()}, study.genotypes.positions)
    genotyped = {names.key(chrom): chrom for chrom in study.genotypes.positions}
    keys = {name: genotyped.get(names.key(span.chrom)) for name, span in regions.items()}
    if not any(keys.values()):
        raise InputError(
            f"The regions of {path} are on other chromosomes "
            f"({examples(span.chrom for span in regions.values())}) than the genotypes "
            f"({examples(study.genotypes.positions)}). Check their names, and any --chr."
        )
    regions = {name: span for name, span in regions.items() if keys[name] or not sources.chromosomes}
    n_traits, n_rows = len(traits.ids), len(traits.ids) * len(regions)
    if n_traits > 1 and (n_rows > MOST_ROWS or n_rows * traits.values.shape[1] > _MOST_VALUES):
        raise InputError(
            f"--regions fits every trait in every region, and {n_traits:,} traits in {len(regions):,} "
            "regions are too many for one run. Choose some traits with --genes."
        )
    if is_logged:
        log.info(f"Regions: {len(regions):,}, for {counted(n_traits, 'trait')}")
        if overlap(list(regions.values())):
            log.warning(f"Some regions of {path} overlap, so `hdherit summary` will give no total.")
    spans = list(regions.values()) * n_traits
    # One trait's rows all share its values.
    values = np.broadcast_to(traits.values[:, None], (n_traits, len(regions), traits.values.shape[1]))
    genes = Genes(
        ids=[f"{trait}:{name}" for trait in traits.ids for name in regions],
        names=[trait for trait in traits.ids for _ in regions],
        chrom=[span.chrom for span in spans],
        genotyped_chrom=[keys[name] for name in regions] * n_traits,
        start=np.array([span.start for span in spans], dtype=np.int64),
        end=np.array([span.end for span in spans], dtype=np.int64),
        strand=np.zeros(n_rows, dtype=np.int64),
        values=values.reshape(n_rows, traits.values.shape[1]),
    )
    level = study.level and study.level.of_genes(np.arange(n_traits).repeat(len(regions)))
    return replace(study, genes=genes, level=level, counts={**study.counts, "regions": len(regions)})
