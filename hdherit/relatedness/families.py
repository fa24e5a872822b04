"""The relatives in a large cohort, as a sparse kinship."""

from dataclasses import replace
from math import sqrt

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.inputs.preparation.scores import residuals
from hdherit.model import families
from hdherit.model.adjustment import covariate_basis
from hdherit.model.families import Sparse, from_pairs, pairs_of
from hdherit.relatedness.kernels import HalvesBySnp, Sharing, matters
from hdherit.relatedness.pairs import Relatives

# Every pair of samples is compared on this many SNPs. The first finds parents and sibs, the second cousins.
_SEARCHES = (256, 1_000)
_NOTHING_LEFT = 1e-8
_CLOSE = 0.12  # about the least correlation that those searches tell from chance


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
