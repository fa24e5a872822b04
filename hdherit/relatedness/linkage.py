"""Tells distant cousins from close relatives on one chromosome.

In a large cohort, many people share a haplotype that spans both halves of a chromosome, and nothing else
in the genome. That LD falls as one over the distance, while what close relatives share hardly falls at all.
"""

from dataclasses import replace
from math import hypot, sqrt

import numpy as np
from numpy.typing import NDArray

from hdherit.arrays import Floats, Integers
from hdherit.model.adjustment import covariate_basis
from hdherit.relatedness.genome import MarkerGenome
from hdherit.relatedness.kernels import Sharing

# The mean r² is about 1/(4Nc). More than that of N = 2,500, at 1 cM a Mb, is a colony or a cross.
_MOST_R2_TIMES_DISTANCE = 10_000
# The relative error of that law, in base pairs and in a population whose size has changed.
_MISFIT = 0.1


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
