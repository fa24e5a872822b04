"""Each SNP's regression test, allowing for residuals that are skewed or heavy-tailed."""

import numpy as np
from scipy.special import erfc

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.gene import Gene

# The expansion is trusted to lighten a tail only this far.
_LEAST_VARIANCE = 0.8


def single_snp_p_values(gene: Gene) -> tuple[Floats, Booleans]:
    """Two-sided, for each row of the design, and whether the covariates leave anything of it to test."""
    correlations = gene.marginal_by_row.correlations
    usable = ~np.isnan(correlations)
    explained = np.where(usable, np.minimum(correlations**2, 1 - 1e-15), 0)
    scores = _normal_scores(explained, gene.design.dimensions - 1)
    variances = _tail_variance(gene, np.copysign(scores, gene.products))
    return erfc(scores / np.sqrt(2 * variances)), usable


def _normal_scores(explained: Floats, freedom: int) -> Floats:
    """The |z| with the tail of the t statistic, by Hill's (1970) expansion, which is much the faster."""
    shifted = freedom - 0.5
    squares = -shifted * np.log1p(-explained)
    return np.asarray(np.sqrt(squares) * (1 + (squares + 3) / (48 * shifted**2)))


def _tail_variance(gene: Gene, z: Floats) -> Floats:
    """The variance of a normal variable whose tail at z is that of the statistic, over shuffled samples.

    The statistic's skewness γ and excess kurtosis κ are those of the SNP times those of the residuals,
    over √n and n. They are far from 0 for a rare variant and a trait with many zeros, or with outliers.
    The Cornish-Fisher expansion gives z − γ(z² − 1)/6 − κ(z³ − 3z)/24. Dividing z by the root of
    1 + γz/3 + κ(z² − 3)/12 agrees with that in the tail, and never turns back.
    """
    if gene.samples is None:
        return np.ones(len(z))
    groups, residuals = gene.window.groups, gene.trait.residuals
    n = len(residuals)
    standardized = residuals / np.sqrt(residuals @ residuals / n)
    squares = standardized * standardized
    skewness = float(squares @ standardized) / n**1.5 / 3
    kurtosis = (float(squares @ squares) / n - 3) / n / 12
    variance = 1 + skewness * groups.skewness * z + kurtosis * groups.kurtosis * (z * z - 3)
    return np.asarray(np.maximum(variance, _LEAST_VARIANCE))
