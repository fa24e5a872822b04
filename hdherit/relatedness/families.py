"""The relatives in a large cohort, as a sparse kinship."""

from dataclasses import replace
from math import sqrt

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.model.adjustment import covariate_basis
from hdherit.model.families import Sparse, pairs_of
from hdherit.relatedness.kernels import HalvesBySnp, Sharing, matters
from hdherit.relatedness.pairs import Relatives

# Every pair of samples is compared on this many SNPs. The first finds parents and sibs, the second cousins.
_SEARCHES = (256, 1_000)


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
        families = None if pairs is None else relatives.families(np.unique(np.r_[identical, pairs], axis=0))
        if families is None:
            return None
        if not matters(replace(sharing, variance=sharing.variance - sharing_in(families).variance), flank):
            return families
    return None


def sharing_in(families: Sparse) -> Sharing:
    """What two halves would share, if these were all the relatives."""
    n_samples, correlations = families.shape[0], pairs_of(families)[1]
    return Sharing(2 * float(correlations @ correlations) / n_samples, (0.0, 0.0), n_samples)
