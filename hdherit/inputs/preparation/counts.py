"""Telling read counts from other values, and dividing counts by each sample's depth.

The depth is by the trimmed mean of M-values (Robinson and Oshlack 2010), as edgeR defines it.
Most genes are taken to be expressed alike in two samples. A sample's factor is then a mean of the
log ratios M of its genes' shares to those in a reference sample, without the 30% of genes at each
end of M and the 5% at each end of abundance, and weighted by the inverse of M's binomial variance.

The depth is a covariate too where a SNP sets it, as one that makes a cell type commoner does in a pseudobulk.
Dividing by the depth evens out a count's mean but not its rank: a gene with few reads is more often 0 in a
shallow sample. Such genes would look heritable beside that SNP.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.errors import InputError
from hdherit.inputs.preparation.hotspots import Guard, Hotspot
from hdherit.inputs.preparation.scores import normal_scores, reproducible
from hdherit.inputs.tables.text import counted, examples
from hdherit.model.nuisances import weighting_for

_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05
_SAMPLES_AT_ONCE = 16
_ROUNDING = 1e-12
# With fewer, the genes' own variation adds over 1% to each gene's variance.
LEAST_GENES = 100
_HIGHEST_CODE = 2  # of a binary trait or a genotype
_GENES_AT_CEILING = 5
# RSEM and salmon give whole numbers wherever no read is shared between genes.
_OFTEN_WHOLE = 0.25
# The lowest values of a table, undone, are whole to within the rounding of its logarithms.
_LEVELS_TRIED, _LEVELS_TO_TELL, _ROUNDED, _LARGEST_COUNT = 30, 10, 0.15, 1e5
# The sums of a spreadsheet, and the tallies of HTSeq, STAR and featureCounts.
_NO_GENE = re.compile(
    r"(grand|col(umn)?)?\W?_?(totals?|sums?)\W?_?(reads|counts?)?:?|lib(rary)?\W?_?size|unassigned_\w+"
    r"|(__|n_)?(no_?feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique|unmapped|multimapping)",
    re.IGNORECASE,
)
# Weights are used where they are worth at least this many more samples.
LEAST_GAIN = 0.05
# Below this share of the median library, values are nearly all noise, and would only dilute r².
HARDLY_ANY_READS = 0.01


def library_sizes(counts: Floats) -> Floats:
    """Of genes × samples. Here and below a missing count is as a zero, which is in no ratio."""
    totals = counts.sum(axis=0)
    return np.array([sample.sum() for sample in _samples(counts)]) if np.isnan(totals).any() else totals


def tmm_factors(counts: Floats, sizes: Floats) -> Floats:
    """Times the library sizes, these are the depths. Their geometric mean is 1."""
    reference = _reference(counts, sizes)
    typical = np.nan_to_num(counts[:, reference])
    logs = [
        _trimmed_mean(sample, size, typical, sizes[reference])
        for sample, size in zip(_samples(counts), sizes, strict=True)
    ]
    factors: Floats = np.exp2(np.array(logs) - np.mean(logs))
    return factors


def _samples(counts: Floats) -> Iterator[Floats]:
    for first in range(0, counts.shape[1], _SAMPLES_AT_ONCE):
        block = counts[:, first : first + _SAMPLES_AT_ONCE].copy()  # turning a compact copy is faster
        yield from np.fmax(block.T, 0, order="C")


def _reference(counts: Floats, sizes: Floats) -> int:
    """The sample whose upper quartile is nearest the mean one; the fullest if most of those are 0."""
    seen = np.fmax.reduce(counts, axis=1) > 0
    # Sorting copes with many ties better than selecting does.
    places = np.arange(np.count_nonzero(seen))
    quartiles = [np.interp(0.75 * places[-1], places, np.sort(sample[seen])) for sample in _samples(counts)]
    shares = quartiles / sizes
    if np.median(shares[sizes > 0]) == 0:
        return int(np.argmax([np.sqrt(sample).sum() for sample in _samples(counts)]))
    return int(np.argmin(np.abs(shares - shares.mean())))


def _trimmed_mean(sample: Floats, size: float, reference: Floats, reference_size: float) -> float:
    both = np.flatnonzero((sample > 0) & (reference > 0))
    if not len(both):
        return 0.0
    share, reference_share = sample[both] / size, reference[both] / reference_size
    ratio = share / reference_share
    kept = _middle(ratio, _RATIO_TRIM, lambda near: _log2(ratio[near])) & _middle(
        share * reference_share,
        _ABUNDANCE_TRIM,
        lambda near: _log2(share[near]) + _log2(reference_share[near]),
    )
    kept_genes = np.flatnonzero(kept)
    share, reference_share = share[kept_genes], reference_share[kept_genes]
    variance = (1 / share - 1) / size + (1 / reference_share - 1) / reference_size
    if not len(variance) or not variance.all():
        return 0.0
    return float(np.average(np.log2(ratio[kept_genes]), weights=1 / variance))


def _middle(values: Floats, trim: float, logs: Callable[[Booleans], Floats]) -> Booleans:
    """The values whose rank, averaged over ties, is not among the lowest or highest share `trim`.

    Small counts tie in their thousands, and edgeR ranks logarithms, whose rounding splits some ties.
    That moves a factor by up to a tenth, so the values at a cut are ranked by `logs` too.
    """
    lowest = math.floor(len(values) * trim) + 1
    highest = len(values) + 1 - lowest
    cuts = np.sort(values)[[lowest - 1, highest - 1]]
    kept: Booleans = (values > cuts[0]) & (values < cuts[1])
    for cut in cuts:
        below = values < cut * (1 - _ROUNDING)
        near = ~below & (values <= cut * (1 + _ROUNDING))
        _, tie, tied = np.unique(logs(near), return_inverse=True, return_counts=True)
        ranks = np.count_nonzero(below) + (np.cumsum(tied) - (tied - 1) / 2)[tie]
        kept[near] = (lowest <= ranks) & (ranks <= highest)
    return kept


def _log2(values: Floats) -> Floats:
    """The C library's, which R uses. NumPy's own differs in the last bit, and only on some processors."""
    distinct, place = np.unique(values, return_inverse=True)
    return np.array([math.log2(value) for value in distinct])[place]


def look_like_counts(values: Floats) -> bool:
    """From some of a table's genes. What is missed here is left to the overall level."""
    known = np.nan_to_num(values[np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)])
    large = known[known > _HIGHEST_CODE]
    # One negative value among counts is a code for a gap, and gets its message later.
    if not len(large) or (known[known < 0] > known.min()).any():
        return False
    return bool(np.mean(large == large.round()) >= _OFTEN_WHOLE)


def are_counts(table: Floats) -> bool:
    """The whole table settles it: neither rounded TPM nor percentages are counts."""
    sizes = library_sizes(table)
    return not (np.allclose(sizes[sizes > 0], 1e6, rtol=0.02) or _has_ceiling(table))


def _has_ceiling(table: Floats) -> bool:
    """Percentages and scores stop at a value that many genes reach. The largest count is one gene's."""
    highest = np.fmax.reduce(table, axis=1)
    # Copies of a row would pass for many genes.
    reaching = {table[gene].tobytes() for gene in np.flatnonzero(highest == np.fmax.reduce(highest))[:100]}
    return len(reaching) >= _GENES_AT_CEILING


def named_tallies(ids: Sequence[str]) -> list[int]:
    """The rows whose names say that they are no genes."""
    return [row for row, name in enumerate(ids) if _NO_GENE.fullmatch(name)]


def totals(counts: Floats) -> list[int]:
    """The row, under any name, that is the sum of all the others."""
    largest = int(np.nan_to_num(np.fmax.reduce(counts, axis=1)).argmax())
    is_total = np.allclose(2 * counts[largest], library_sizes(counts), rtol=1e-3)
    return [largest] if is_total else []


def n_expressed(counts: Floats) -> int:
    """The genes with reads in most samples."""
    return sum(2 * int(np.count_nonzero(gene > 0)) > len(gene) for gene in counts)


def too_few_genes(n_genes: int, path: Path) -> InputError:
    return InputError(
        f"{path} is taken as read counts, but has too few genes to tell each sample's depth: {n_genes} "
        f"with reads in most samples, and {LEAST_GENES} are needed. Give the whole table, and choose "
        "genes with --genes or --chr; or give --counts no if the values are normalized, or not counts."
    )


def refuse_logged_counts(values: Floats, path: Path) -> None:
    """For a table too small for an overall level. log(count + 1) keeps the differences in depth."""
    logs = np.unique(values[values > 0])[:_LEVELS_TRIED]
    logs = logs[logs != logs.round()]  # whose powers are whole in any table
    for base, offset in product((2, np.e, 10), (0, 0.5)):
        counts = base ** logs[logs < np.log(_LARGEST_COUNT) / np.log(base)] - offset
        whole = counts.round()
        if len(np.unique(whole)) == len(whole) >= _LEVELS_TO_TELL and np.abs(counts - whole).max() < _ROUNDED:
            raise InputError(
                f"{path} holds logarithms of read counts, and has too few genes to tell each sample's depth, "
                "which lowers every r². Give the whole table, and choose genes with --genes or --chr; or "
                "give --counts no if the depth is among the covariates."
            )


def require_reads(counts: Floats, sizes: Floats, samples: Sequence[str], path: Path) -> None:
    if (lowest := np.fmin.reduce(counts, axis=None)) < 0:
        raise InputError(
            f"{path} has the value {lowest:g}, and counts cannot be negative. Give --missing {lowest:g} if "
            "it marks a gap, or --counts no if the values are not counts."
        )
    if empty := [samples[i] for i in np.flatnonzero(sizes == 0).tolist() if not np.isnan(counts[:, i]).all()]:
        raise InputError(
            f"{path} has no reads for {counted(len(empty), 'sample')}: {examples(empty)}. "
            "Leave such samples out with --remove."
        )


def correct_for_depth(counts: Floats, sizes: Floats) -> Floats:
    """Turns genes × samples into counts per million, in place. Returns the depths."""
    sizes = np.where(sizes == 0, sizes.mean(), sizes)  # of a sample without any value
    # Single precision hides the last bits, in which machines differ, so that their chunks still merge.
    depths = (sizes * tmm_factors(counts, sizes)).astype(np.float32).astype(np.float64)
    counts /= depths / 1e6
    return depths


def with_heritable_depth(
    depths: Floats, panel: Floats, covariates: Floats, guard: Guard
) -> tuple[Floats, list[Hotspot]]:
    """The covariates with the log depth if it is needed, and the SNPs that make it so."""
    # Where the noise does not follow the depth, neither do the ranks, and the scan is saved.
    if gain(depths, panel, covariates) < LEAST_GAIN:
        return covariates, []
    column = reproducible(np.log(depths / depths.mean())[:, None])
    column -= column.mean()
    if not (snps := guard.protect(column, covariates)[1]):
        return covariates, []
    return np.column_stack([covariates, column]), snps


def with_hardly_any_reads(library_sizes: Floats) -> Booleans:
    return np.asarray((library_sizes > 0) & (library_sizes < HARDLY_ANY_READS * np.median(library_sizes)))


def gain(weights: Floats, genes: Floats, covariates: Floats) -> float:
    """How much more precise genes × samples are with weights than without, as a share of the samples."""
    if not len(genes) or (weighting := weighting_for(weights, covariates)) is None:
        return 0.0
    return float(np.mean(1 / weighting.weights_for(normal_scores(genes))) - 1)
