"""Cases and controls: the score test that is linear in LD, and r² on the scale of the liability.

A case is a person whose liability, which is normal, exceeds a threshold. The estimators work on the 0/1
trait. For small effects the two scales differ by one factor (Lee et al. 2011). A SNP with a large effect is
converted exactly, since a rare allele can raise the risk by far more than it can lower it.
"""

from dataclasses import dataclass
from functools import cached_property
from math import exp, pi, sqrt

import numpy as np
from scipy.special import ndtr, ndtri, xlog1py

from hdherit.arrays import Floats

# Beyond this, an allele is nearly absent from the cases or the controls, and a Wald test says little.
_LARGEST_LOG_ODDS = 3.0
_EFFECTS = np.sin(np.linspace(-1.4, 1.4, 280))[:, None]  # a SNP's correlation with the liability


def skews(frequencies: Floats, case_share: float, dimensions: Floats) -> Floats:
    """Of each SNP's score without any effect. It is large if few cases are expected to have the allele."""
    variances = 2 * frequencies * (1 - frequencies) * dimensions * case_share * (1 - case_share)
    return np.asarray((1 - 2 * frequencies) * (1 - 2 * case_share) / np.sqrt(variances))


def root_of_likelihood_ratio(score: Floats, skew: Floats | float) -> Floats:
    """This z is nearly normal where the score's is not. It is that of a Poisson count with the same skew."""
    excess = np.maximum(skew * score, -0.999)
    excess = np.where(np.abs(excess) < 1e-4, 1e-4, excess)
    return np.asarray(score * np.sqrt(2 * (xlog1py(1 + excess, excess) - excess)) / np.abs(excess))


def score_of_likelihood_ratio(root: Floats, skew: Floats) -> Floats:
    score = root
    for _ in range(12):
        score = score * np.divide(root, root_of_likelihood_ratio(score, skew), where=root != 0, out=0 * root)
    return score


def score_of_wald(z: Floats, se: Floats, frequencies: Floats, case_share: float) -> Floats:
    """A Wald test falls short for a large odds ratio. This is exact if the allele or the cases are rare."""
    balance = 12 * frequencies * (1 - frequencies) * case_share * (1 - case_share)
    half = np.clip(np.nan_to_num(np.abs(z * se)), 1e-6, _LARGEST_LOG_ODDS) / 2 * np.sqrt(1 - balance)
    return np.asarray(z * np.sinh(half) / half)


@dataclass(frozen=True)
class Liability:
    prevalence: float
    case_share: float  # of the study

    @cached_property
    def factor(self) -> float:
        """The liability's r² over that of the 0/1 trait, for small effects."""
        k, share, density = self.prevalence, self.case_share, _density(float(ndtri(self.prevalence)))
        return (k * (1 - k) / density) ** 2 / (share * (1 - share))

    def r2(self, observed: Floats, estimate: float, leads: Floats, frequencies: Floats) -> Floats:
        """For values of the 0/1 trait's r². Of its `estimate`, the leads have these correlations."""
        converted, whole = self.factor * observed, max(estimate, float(leads @ leads), 1e-300)
        for lead, frequency in zip(leads, frequencies, strict=True):
            own = lead * np.sqrt(np.maximum(observed, 0) / whole)
            converted += np.interp(own, self._observed(frequency), _EFFECTS[:, 0]) ** 2 - self.factor * own**2
        return np.asarray(converted)

    def _observed(self, frequency: float) -> Floats:
        """For each of the effects, the SNP's correlation with the 0/1 trait in the study."""
        f, k, share = frequency, self.prevalence, self.case_share
        genotypes = np.array([(1 - f) ** 2, 2 * f * (1 - f), f * f])
        x = (np.arange(3) - 2 * f) / sqrt(2 * f * (1 - f))
        genetic, noise = _EFFECTS * x, np.sqrt(1 - _EFFECTS**2)
        low, high = np.full_like(noise, -20), np.full_like(noise, 20)
        for _ in range(30):
            risks = ndtr((genetic - (threshold := (low + high) / 2)) / noise)
            too_many = risks @ genotypes[:, None] > k
            low, high = np.where(too_many, threshold, low), np.where(too_many, high, threshold)
        cases, controls = genotypes * risks / k, genotypes * (1 - risks) / (1 - k)
        study = share * cases + (1 - share) * controls
        r = (cases - controls) @ x * np.sqrt(share * (1 - share) / (study @ x**2 - (study @ x) ** 2))
        return np.asarray(np.maximum.accumulate(r))


def _density(z: float) -> float:
    return exp(-z * z / 2) / sqrt(2 * pi)
