"""From dosages to standardized, adjusted SNPs: the one place that filters, prunes, merges and scales."""

import math
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.adjustment import Adjustment
from hdherit.model.design import squared_norms
from hdherit.model.filters import filter_variants
from hdherit.model.perfect_ld import first_copies
from hdherit.seeding import labelled_rng
from hdherit.windows.plan import Scale, WindowOptions
from hdherit.windows.variants import LdGroups, Variants

_BLOCK = 256


def paper_threshold(n_samples: int) -> float:
    """The correlation above which Dicker and Erdogdu drop one SNP of a pair."""
    return 2 * math.sqrt(math.log(n_samples) / n_samples)


def prune(centred: Floats, threshold: float, rng: np.random.Generator) -> Integers:
    """Visit SNPs (rows) in a random order, and keep each that is within the threshold of all kept."""
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    limit = threshold + 1e-12
    order = rng.permutation(len(unit))
    kept: list[int] = []
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        block = block[(np.abs(unit[block] @ unit[kept].T) <= limit).all(axis=1)]
        linked = np.abs(unit[block] @ unit[block].T) > limit
        excluded = np.zeros(len(block), dtype=bool)
        for place, snp in enumerate(block):
            if not excluded[place]:
                kept.append(snp)
                excluded |= linked[place]
    return np.sort(np.array(kept, dtype=np.int64))


@dataclass(frozen=True)
class Dosages:
    """Neighbouring variants as they were read."""

    values: Floats  # variants × samples, NaN for a missing call
    first: int  # the index of the first on its chromosome
    positions: Integers


@dataclass(frozen=True)
class PreparedSnps:
    outcomes: Integers  # of the filters, for every variant given
    variants: Variants
    centred: Floats  # those variants × samples, in copies of the counted allele; missing calls are 0
    gaps: Booleans | None  # where those are, if any call is missing
    groups: LdGroups
    snps: Floats  # a row for each group, as in `Design`


def prepare_snps(
    dosages: Dosages,
    adjustment: Adjustment,
    options: WindowOptions,
    gene_id: str = "",
    edges: Integers | None = None,
    centre: bool = True,
) -> PreparedSnps:
    """Overwrites the dosages. `gene_id` seeds the pruning, and no LD group reaches across `edges`."""
    filtered = filter_variants(dosages.values, options.maf, options.geno, options.least_carriers)
    kept, centred, mean, sd = np.flatnonzero(filtered.kept), filtered.centred, filtered.mean, filtered.sd
    if options.prune is not None and len(kept):
        threshold = paper_threshold(adjustment.n_samples) if options.prune == "paper" else options.prune
        chosen = prune(centred, threshold, labelled_rng(options.seed, gene_id))
        kept, centred, mean, sd = kept[chosen], centred[chosen], mean[chosen], sd[chosen]
    if not centre:
        centred += mean[:, None]
    indices, divisors = dosages.first + kept, divisors_of(mean, sd, options.scale)

    sections = np.zeros_like(indices) if edges is None else edges.searchsorted(indices, side="right")
    firsts, signs = first_copies(centred, divisors, sections)
    sizes = np.bincount(firsts)
    distinct = sizes.nonzero()[0]
    copies = sizes[distinct].astype(np.float64)
    unique = centred[distinct]
    snps = adjustment.apply(unique)
    snps *= (np.sqrt(copies) / divisors[distinct])[:, None]
    return PreparedSnps(
        filtered.outcomes,
        Variants(indices, dosages.positions[kept], mean, sd, divisors, indices[firsts], signs),
        centred,
        None if filtered.gaps is None else filtered.gaps[kept],
        LdGroups(indices[distinct], copies, squared_norms(snps), *_shapes(unique, sd[distinct])),
        snps,
    )


def _shapes(centred: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The skewness and excess kurtosis of each row, which it overwrites."""
    n = centred.shape[1]
    centred *= (1 / sd)[:, None]
    variance = squared_norms(centred) / max(n, 1)
    skewness = np.einsum("ij,ij,ij->i", centred, centred, centred) / (n * variance**1.5)
    squares = np.square(centred, out=centred)
    return skewness, squared_norms(squares) / (n * variance**2) - 3


def shapes_from_moments(moments: Floats) -> tuple[Floats, Floats]:
    """Skewness and excess kurtosis, from the first four moments about 0."""
    mean, second, third, fourth = moments
    variance = second - mean**2
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    return skewness, (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3


def divisors_of(mean: Floats, sd: Floats, scale: Scale) -> Floats:
    if scale == "hwe":
        return np.sqrt(mean * (1 - mean / 2))
    if scale == "sample" or not len(sd):
        return sd
    # One common factor changes no estimate, and frees every tolerance from the predictors' units.
    return np.full(len(sd), np.sqrt(np.mean(sd**2)))
