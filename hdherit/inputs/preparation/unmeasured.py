"""Numbers that stand where nothing was measured.

Genes that a pool of samples never measured become zeros when the pools' counts are joined.
One gene's zeros may be real, as in a deletion, and so may those of one locus or of a sex chromosome.
A pool shows as genes in several places of the autosomes that are well expressed, yet 0 in the same samples.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.errors import InputError
from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.preparation.scores import distinct, evenly, informative, some_samples
from hdherit.inputs.tables.text import counted, examples

_GENES_TO_TELL, _MANY_VALUES = 5, 50
# So many times a sample's smallest value is far above what it could detect.
_WELL_DETECTED = 3
# No unit that is made from reads starts this high in a library that can be used.
_LEAST_INTENSITY = 1000
_LEAST_SAMPLES, _LEAST_PLACES, _NEAR = 5, 4, 250_000
_SEX_CHROMOSOMES = ("X", "Y", "Z", "W", "23", "24")
# A zero is unexpected if a sample at this low quantile of the gene would have had so many reads there.
_LOW, _READS = 0.1, 10
# Where real zeros are the low end of a wide spread, a few reads are about as common as none.
_FEW_READS, _ZEROS_TO_FEW = 5, 10
_BY_CHANCE = 0.01  # that any gene of the table loses real zeros to a pool
_COMPARED, _GENES_AT_ONCE = 200, 256


def refuse_empty_samples(panel: Floats, samples: Sequence[str], path: Path) -> None:
    """A sample without reads has one value throughout or, once genes are scaled, each gene's lowest."""
    # In genes with few distinct values, a real sample can have the same one throughout.
    steps = np.diff(np.sort(panel[:, some_samples(len(samples))], axis=1), axis=1) > 0
    varied = panel[steps.sum(axis=1) > min(len(samples) / 4, _MANY_VALUES)]
    genes = varied[informative(varied)]
    genes = genes[distinct(genes)]
    if len(genes) < _GENES_TO_TELL:
        return
    enough = np.count_nonzero(~np.isnan(genes), axis=0) >= _GENES_TO_TELL
    constant = enough & (np.fmin.reduce(genes) == np.fmax.reduce(genes))
    lowest = enough & ~(genes > np.fmin.reduce(genes, axis=1, keepdims=True)).any(axis=0)
    # One sample alone may be the lowest everywhere only because it is shallow.
    if (empty := constant | lowest if lowest.sum() > 1 else constant).any():
        names = [samples[place] for place in np.flatnonzero(empty).tolist()]
        raise InputError(
            f"{path} has no reads or measurements for {counted(len(names), 'sample')}: {examples(names)}. "
            "Every gene has the same value there, or its lowest. Leave such samples out with --remove."
        )


def refuse_zero_as_code(panel: Floats, path: Path) -> None:
    """A real 0 lies just below the least that can be measured. A code lies far from any value."""
    if np.fmin.reduce(panel, axis=None) != 0:
        return
    genes = panel[informative(panel)]
    zeros = genes == 0
    if zeros.any(axis=1).sum() < _GENES_TO_TELL:
        return
    positive = np.where(genes > 0, genes, np.nan)
    floors = np.fmin.reduce(np.where(panel > 0, panel, np.nan))  # the least that each sample shows
    floor = np.fmin.reduce(floors)
    # In most units that are made from counts, many of a sample's genes have exactly one read.
    is_stepped = np.median(np.count_nonzero(panel == floors, axis=0)[zeros.any(axis=0)]) > 1
    # And a shallow sample has both more zeros and a higher floor.
    by_floor = np.array_split(zeros.mean(axis=0)[np.argsort(floors)], 2)
    follows_depth = by_floor[1].mean() > 2 * by_floor[0].mean()
    are_logs = not (is_stepped or follows_depth) and 2 * floor > np.nanmedian(positive)
    if are_logs or floor > _LEAST_INTENSITY or _in_abundant_genes(positive, zeros, floors):
        raise InputError(
            f"{path} has 0 in {zeros.mean():.1%} of its cells, far below the other values of those genes. If "
            "that marks a value that was not measured, give --missing 0; if it is real, --missing none."
        )


def _in_abundant_genes(positive: Floats, zeros: Booleans, floors: Floats) -> bool:
    """Whether most of the highest quarter of the genes have a 0 where far less could be measured.

    Zeros that are few reads are much rarer in those genes than in the others.
    """
    abundant = np.argsort(np.nanmedian(positive, axis=1))[-max(len(positive) // 4, _GENES_TO_TELL) :]
    lowest = np.fmin.reduce(positive[abundant], axis=1, keepdims=True)
    unexpected = zeros[abundant] & (lowest > _WELL_DETECTED * floors)
    return bool(unexpected.any(axis=1).mean() > 0.5 and unexpected.mean() > zeros.mean() / 2)


def blank_absent_genes(counts: Floats, spans: Sequence[Span | None]) -> list[int]:
    """Makes those zeros of genes × samples missing. Returns the genes."""
    genes, sizes = set(), _depths(counts)
    for pool in _pools(counts, sizes, spans):
        for gene, own in enumerate(counts):
            if _is_absent(own, sizes, pool, _BY_CHANCE / len(counts)):
                own[pool] = np.nan
                genes.add(gene)
    return sorted(genes)


def _depths(counts: Floats) -> Floats:
    """On any scale. Each gene has about one vote, so that a few huge ones cannot make a sample seem deep."""
    depths = np.zeros(counts.shape[1])
    for first in range(0, len(counts), _GENES_AT_ONCE):
        block = np.fmax(counts[first : first + _GENES_AT_ONCE], 0)
        depths += 1 / (1 + block.mean(axis=1)) @ block
    return depths


def _pools(counts: Floats, sizes: Floats, spans: Sequence[Span | None]) -> list[Booleans]:
    names = {span.chrom for span in spans if span}
    autosomes = {name for name in names if plain_chromosome(name) not in _SEX_CHROMOSOMES}
    placed = sorted((span, gene) for gene, span in enumerate(spans) if span and span.chrom in autosomes)
    found = {gene: own for _, gene in placed if (own := _unexpected_zeros(counts[gene], sizes)) is not None}
    genes, unexpected = np.array(list(found)), np.array(list(found.values()))
    zeros, waiting, pools = np.array([counts[gene] == 0 for gene in found]), np.ones(len(found), bool), []
    # The clearest genes first. Two agree if neither has a read where the other's zero is unexpected.
    for row in sorted(range(len(found)), key=lambda row: -unexpected[row].sum()):
        if waiting[row]:
            alike = np.asarray(zeros[:, unexpected[row]].all(axis=1))
            alike[alike] = ~unexpected[alike][:, ~zeros[row]].any(axis=1)
            if alike.sum() >= _LEAST_PLACES:
                waiting &= ~alike
                pool = np.asarray(zeros[alike].all(axis=0))
                if _n_places(set(genes[alike].tolist()), placed, counts, pool) >= _LEAST_PLACES:
                    pools.append(pool)
    return pools


def _n_places(genes: set[int], placed: Sequence[tuple[Span, int]], counts: Floats, pool: Booleans) -> int:
    """Two genes are in one place if they are near, or if the pool has no read of any gene between them."""
    n_places, last, reads_between = 0, Span("", 0, 0, 0), False
    for span, gene in placed:
        if gene not in genes:
            reads_between = reads_between or bool((counts[gene, pool] > 0).any())
        elif span.chrom != last.chrom or (reads_between and span.start - last.start > _NEAR):
            n_places, last, reads_between = n_places + 1, span, False
    return n_places


def _unexpected_zeros(counts: Floats, sizes: Floats) -> Booleans | None:
    """None unless there are enough for a pool."""
    seen = counts > 0
    reads = counts[seen]
    if not _LEAST_SAMPLES <= len(reads) <= len(counts) - _LEAST_SAMPLES or reads.mean() < _READS:
        return None
    low = np.sort(reads / sizes[seen])[int(_LOW * len(reads))]
    deep = low * sizes > _READS
    unexpected: Booleans = deep & (counts == 0)
    if unexpected.sum() < _LEAST_SAMPLES:
        return None
    compared = deep | (sizes >= np.median(sizes[counts == 0]))
    n_few = np.count_nonzero(compared & seen & (counts <= _FEW_READS))
    return unexpected if unexpected.sum() >= _ZEROS_TO_FEW * n_few else None


def _is_absent(counts: Floats, sizes: Floats, pool: Booleans, limit: float) -> bool:
    """Whether the other samples, read to the pool's depths, would hardly all have had no read."""
    if (counts[pool] > 0).any() or not (counts > 0).any():
        return False
    others = ~pool & ~np.isnan(counts)
    rates = counts[others] / sizes[others]
    none = np.exp(-np.outer(sizes[pool & (counts == 0)], rates[evenly(len(rates), _COMPARED)])).mean(axis=1)
    return bool(none.prod() < limit)
