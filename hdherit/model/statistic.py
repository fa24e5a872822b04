"""What a published z, or beta / se, says of a SNP's correlation r with the trait.

With m degrees of freedom, the three usual tests agree while r² is small. At an r² of .3 they are 40% apart.
"""

from enum import StrEnum

import numpy as np
from scipy.special import exprel

from hdherit.arrays import Floats, Integers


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
