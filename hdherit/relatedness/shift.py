"""Whether what the samples share across the genome is enough to move an estimate."""

from math import sqrt

from scipy.special import ndtri

from hdherit.relatedness.kernels import Sharing

# The background is fitted above this shift, in null standard errors.
LARGEST_IDLE_SHIFT = 0.2
# The level of the tests of whether two halves share something.
BY_CHANCE = 1e-4
# A human window with 1 Mb flanks holds about this many independent SNPs.
_INDEPENDENT_SNPS, USUAL_FLANK = 100, 1_000_000


def shift(sharing: Sharing, flank: int) -> float:
    """How far a trait that is all background would move a window's estimate, in null standard errors.

    The estimate moves by v / var λ, for the variance v of the true kinship's eigenvalues, and its
    standard error is √(2 / (m var λ)). A window of M independent SNPs has var λ = v + m/M.
    """
    m, shared = sharing.dimensions, max(sharing.variance, 0.0)
    independent_snps = _INDEPENDENT_SNPS * max(flank / USUAL_FLANK, 1)
    return shared * sqrt(m / (2 * (shared + m / independent_snps)))


def matters(sharing: Sharing, flank: int, limit: float = LARGEST_IDLE_SHIFT) -> bool:
    """In a few regions, chance alone can give a large shift."""
    beyond_chance = sharing.variance > -ndtri(BY_CHANCE) * sharing.standard_error
    return bool(beyond_chance and shift(sharing, flank) > limit)
