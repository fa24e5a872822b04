"""Each SNP's own regression on the trait, which follows from their correlation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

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
