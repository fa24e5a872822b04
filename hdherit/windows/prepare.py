"""From dosages to standardized, adjusted SNPs: the one place that filters, prunes, merges and scales.

For fine-mapping, missing calls are filled in from SNPs in LD.
The mean will do for r², but not for telling SNPs apart: it adds noise of its own to each SNP of a block,
and the one whose gaps fell best then seems to be the cause.
"""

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
# A SNP's proxies are the most correlated among so many variants on each side.
_PROXIES, _REACH = 6, 500
_AT_A_TIME = 256
_FEWEST_SHARED = 10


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
    squares = centred * centred
    variance = squares @ np.full(n, 1 / max(n, 1))
    skewness = np.einsum("ij,ij->i", squares, centred) / (n * variance**1.5)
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


def from_proxies(centred: Floats, gaps: Booleans) -> Floats:
    """Variants × samples. Each gap takes its regression on the best proxy that is called in that sample."""
    filled = centred.copy()
    units = (centred / np.linalg.norm(centred, axis=1, keepdims=True)).astype(np.float32)
    # Gaps lower a correlation by the root of the share that is called.
    units /= np.sqrt(1 - gaps.mean(axis=1, keepdims=True), dtype=np.float32)
    for first in range(0, len(centred), _AT_A_TIME):
        rows = first + np.flatnonzero(gaps[first : first + _AT_A_TIME].any(axis=1))
        if not len(rows):
            continue
        own, own_gaps = centred[rows], gaps[rows]
        places, samples = own_gaps.nonzero()
        best = np.zeros(len(places))
        for proxies in _proxies(units, rows).T:
            other, other_gaps = centred[proxies], gaps[proxies]
            intercept, slope, r2 = _regressions(own, other, ~(own_gaps | other_gaps))
            better = (r2[places] > best) & ~other_gaps[places, samples]
            at, sample = places[better], samples[better]
            filled[rows[at], sample] = intercept[at] + slope[at] * other[at, sample]
            best[better] = r2[at]
    return filled


def _proxies(units: Floats, rows: Integers) -> Integers:
    """Rows × proxies. In a small window a SNP is among its own, where it fills nothing."""
    start = max(int(rows[0]) - _REACH, 0)
    closeness = np.abs(units[rows] @ units[start : rows[-1] + _REACH + 1].T)
    count = min(_PROXIES + 1, closeness.shape[1])
    return np.asarray(start + np.argpartition(-closeness, count - 1, axis=1)[:, :count])


def _regressions(y: Floats, x: Floats, shared: Booleans) -> tuple[Floats, Floats, Floats]:
    """For each row, over the shared samples: intercept, slope and r², which is 0 if it cannot be told."""
    y, x, counts = y * shared, x * shared, np.maximum(shared.sum(axis=1), 1)
    mean_y, mean_x = y.sum(axis=1) / counts, x.sum(axis=1) / counts
    xx, xy, yy = (np.einsum("ij,ij->i", a, b) / counts for a, b in ((x, x), (x, y), (y, y)))
    covariance, variance_x, variance_y = xy - mean_x * mean_y, xx - mean_x**2, yy - mean_y**2
    varies = (counts >= _FEWEST_SHARED) & (variance_x > 1e-9 * xx) & (variance_y > 1e-9 * yy)
    slope = covariance / np.where(varies, variance_x, np.inf)
    return mean_y - slope * mean_x, slope, slope * covariance / np.where(varies, variance_y, np.inf)
