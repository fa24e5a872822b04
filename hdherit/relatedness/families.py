"""The relatives in a large cohort: as a sparse kinship, and as against distant cousins on one chromosome.

In a large cohort, many people share a haplotype that spans both halves of a chromosome, and nothing else
in the genome. That LD falls as one over the distance, while what close relatives share hardly falls at all.
"""

from dataclasses import replace
from math import hypot, sqrt

import numpy as np
from numpy.typing import NDArray

from hdherit.arrays import Floats, Integers
from hdherit.inputs.preparation.scores import residuals
from hdherit.model import families
from hdherit.model.adjustment import covariate_basis
from hdherit.model.families import Sparse, from_pairs, pairs_of
from hdherit.relatedness.genome import MarkerGenome
from hdherit.relatedness.kernels import HalvesBySnp, Sharing, matters
from hdherit.relatedness.pairs import Relatives

# The mean r² is about 1/(4Nc). More than that of N = 2,500, at 1 cM a Mb, is a colony or a cross.
_MOST_R2_TIMES_DISTANCE = 10_000
# The relative error of that law, in base pairs and in a population whose size has changed.
_MISFIT = 0.1
# Every pair of samples is compared on this many SNPs. The first finds parents and sibs, the second cousins.
_SEARCHES = (256, 1_000)
_NOTHING_LEFT = 1e-8
_CLOSE = 0.12  # about the least correlation that those searches tell from chance


def as_if_unlinked(sharing: Sharing, genome: MarkerGenome, covariates: Floats) -> Sharing:
    """What the halves would share if they lay on different chromosomes."""
    basis, m = covariate_basis(covariates), sharing.dimensions
    (first, codes, positions), (second, other_codes, other_positions) = (
        adjusted_section(genome, half, basis) for half in (0, 1)
    )
    distances = np.maximum(np.abs(np.subtract.outer(positions, other_positions)), 1)
    nearness = np.equal.outer(codes, other_codes) / distances
    if not nearness.any():
        return sharing
    # A pair of SNPs weighs what it does in `sharing`: the product of their variances.
    grams = [np.asarray(half @ half.T, dtype=np.float64) for half in (first, second)]
    total = grams[0].trace() * grams[1].trace()
    weights = np.outer(grams[0].diagonal(), grams[1].diagonal()) / total
    mean = float(np.vdot(weights, nearness))
    nearness -= mean
    spread = float(np.vdot(weights, nearness**2))
    slope = float(np.vdot(np.square(first @ second.T, dtype=np.float64), nearness)) / float(total * spread)
    from_ld = m * mean * min(max(slope, 0.0), _MOST_R2_TIMES_DISTANCE)
    # Among strangers, the covariance of two pairs' r² is 2/m² times the product of their r² within each half.
    error = sqrt(2 * np.vdot(grams[0] ** 2 @ nearness, nearness @ grams[1] ** 2)) / total / spread * mean
    return replace(
        sharing, variance=sharing.variance - from_ld, further_error=hypot(error, _MISFIT * from_ld)
    )


def adjusted_section(
    genome: MarkerGenome, section: int, basis: Floats
) -> tuple[NDArray[np.float32], Integers, Integers]:
    """Its SNPs × samples after the covariates, in single precision, and their chromosomes and positions."""
    markers, count, kept = genome.sections[section], 0, []
    adjusted = np.empty((len(markers), len(basis)), dtype=np.float32)
    for snps, usable in genome.standardized_with_places(section):
        adjusted[count : count + len(snps)] = snps - (snps @ basis) @ basis.T
        count += len(snps)
        kept.append(usable)
    usable = np.concatenate(kept)
    return adjusted[:count], markers.chrom_codes[usable], markers.positions[usable]


def find_families(
    halves: HalvesBySnp,
    covariates: Floats,
    sharing: Sharing,
    identical: Integers,
    flank: int,
    always_search: bool = False,
) -> "Sparse | None":
    """None if no small families account for what the halves share.

    Comparing every pair takes a time that grows with the square of the samples. So it is done only while
    the halves share something that the families found so far do not explain.
    """
    chance_sd = sqrt(sum(sharing.spreads) / (4 * sharing.dimensions))
    relatives = Relatives(halves.snps, covariate_basis(covariates), chance_sd)
    for n_snps in _SEARCHES if always_search else (0, *_SEARCHES):
        pairs = relatives.search(n_snps) if n_snps else identical
        found = None if pairs is None else relatives.families(np.unique(np.r_[identical, pairs], axis=0))
        if found is None:
            return None
        if not matters(replace(sharing, variance=sharing.variance - sharing_in(found).variance), flank):
            return found
    return None


def towards_families(kinship: Floats, covariates: Floats, sharing: Sharing, flank: int) -> Floats:
    """From half the largest dense cohort up, more and more small families count as unrelated to all others.

    To shrink the kinship between families instead would inflate the background's share.
    """
    if not 0 <= (kept := 2 - 2 * len(kinship) / families.LARGEST_DENSE) < 1:
        return kinship
    from scipy.sparse.csgraph import connected_components

    basis, ones = covariate_basis(covariates), np.ones(len(kinship))
    left = residuals(residuals(kinship, basis).T, basis)
    left += np.diag(_NOTHING_LEFT * ones)  # or the rounding errors of a batch of one would pass for relatives
    count, family = connected_components(from_pairs(pairs_of(left, _CLOSE)[0], 1.0, ones), directed=False)
    within = np.sum(left[family[:, None] == family] ** 2) - np.sum(left.diagonal() ** 2)
    if matters(replace(sharing, variance=sharing.variance - within * len(ones) / left.trace() ** 2), flank):
        return kinship
    family[family < kept * count] = 0
    return np.asarray(left * (family[:, None] == family))


def sharing_in(kinship: Sparse) -> Sharing:
    """What two halves would share, if these were all the relatives."""
    n_samples, correlations = kinship.shape[0], pairs_of(kinship)[1]
    return Sharing(2 * float(correlations @ correlations) / n_samples, (0.0, 0.0), n_samples)
