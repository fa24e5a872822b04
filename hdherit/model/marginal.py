"""Each SNP's own regression on the trait, which follows from their correlation r, and r from a published z.

With m degrees of freedom, the three usual tests agree while r² is small. At an r² of .3 they are 40% apart.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import exprel, stdtr

from hdherit.arrays import Floats, Integers

# Less than this share of a SNP's variance is left only if the SNP is among the covariates, even
# if it was rounded on its way into their file.
EXPLAINED = 1e-8


@dataclass(frozen=True)
class Marginal:
    correlations: Floats  # after covariates; NaN for a SNP that they explain
    dimensions: Floats | float  # m, for all the SNPs or for each

    def at(self, rows: Integers, signs: Floats) -> "Marginal":
        return Marginal(self.correlations[rows] * signs, self.dimensions)

    @property
    def unexplained(self) -> Floats:
        """1 − r², which stays above 0 for a trait that is a SNP."""
        return np.asarray(np.maximum(1 - self.correlations**2, np.finfo(float).eps))

    @property
    def t(self) -> Floats:
        return np.asarray(self.correlations * np.sqrt((self.dimensions - 1) / self.unexplained))

    @property
    def p_values(self) -> Floats:
        """Two-sided."""
        return np.asarray(2 * stdtr(self.dimensions - 1, -np.abs(self.t)))


class Statistic(StrEnum):
    WALD = "wald"  # against the variance that the SNP leaves, as in a t test
    SCORE = "score"  # against the variance without the SNP
    FROM_P = "from-p"  # the normal quantile of a Wald or likelihood-ratio test's p-value

    @property
    def meaning(self) -> str:
        return {"wald": "Wald or t tests", "score": "score tests"}.get(self, "normal quantiles of p-values")

    def correlations(self, z: Floats, dimensions: Floats | Integers | float) -> Floats:
        return np.asarray(z / np.sqrt(self.per_unit_r2(z, dimensions)))

    def per_unit_r2(self, z: Floats, dimensions: Floats | Integers | float) -> Floats:
        """z² / r²."""
        if self is Statistic.WALD:
            return np.asarray(z * z + dimensions - 1)
        if self is Statistic.SCORE:
            return np.asarray(np.zeros_like(z) + dimensions)
        # r² = 1 − exp(−z² / (ν − ½)) for a t test with ν = m − 1.
        return np.asarray((dimensions - 1.5) / exprel(-z * z / (dimensions - 1.5)))
