"""Tests of cases against controls. The score test is the one that is linear in LD, but it is skewed."""

import numpy as np
from scipy.special import expit, logit, xlog1py

from hdherit.arrays import Floats

# Beyond this, an allele is nearly absent from the cases or the controls, and a Wald test says little.
_LARGEST_LOG_ODDS = 3.0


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


def wald_variances(beta: Floats, frequencies: Floats, case_share: float) -> Floats:
    """Over those of a score test, which do not depend on the effect."""
    f, beta = frequencies, np.clip(beta, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
    cases, controls = (expit(logit(f) + each * beta) for each in (1 - case_share, -case_share))
    inverses = (1 - case_share) / (cases * (1 - cases)) + case_share / (controls * (1 - controls))
    return np.asarray(f * (1 - f) * inverses)
