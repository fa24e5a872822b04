"""The p-value for r² = 0, with power against one causal SNP, a few, or many.

It joins every SNP's own test, weighted by distance from the gene, with the polygenic test, by the
Cauchy rule (Liu and Xie 2020): the weighted mean of cot(πp) is nearly Cauchy however the tests are related.
"""

from math import atan2, log, pi, tan

import numpy as np
from scipy.special import erfc

from hdherit.arrays import Booleans, Floats
from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.tests.polygenic import polygenic_p_value
from hdherit.model.status import Status

# The expansion is trusted to lighten a tail only this far.
_LEAST_VARIANCE = 0.8
# The share of null traits at or below each nominal p-value, over that p-value, in windows of about 8 and
# 70 independent SNPs. benchmarks/size_table.py measures them.
_RATIOS = {
    1e-6: (1.0, 1.0),
    0.001: (1.02, 1.08),
    0.003: (1.05, 1.12),
    0.01: (1.1, 1.22),
    0.02: (1.13, 1.23),
    0.05: (1.14, 1.25),
    0.1: (1.08, 1.2),
    0.2: (0.95, 1.11),
    0.3: (0.87, 1.01),
    0.4: (0.82, 0.94),
    0.5: (0.785, 0.91),
    0.6: (0.785, 0.91),
    0.7: (0.815, 0.945),
    0.8: (0.89, 1.01),
    0.9: (0.985, 1.05),
    0.95: (1.02, 1.035),
    1.0: (1.0, 1.0),
}
NOMINAL = list(_RATIOS)
_LOG_NOMINAL, _BY_WINDOW = np.log(NOMINAL), np.array(list(_RATIOS.values())).T.copy()
_LOG_INDEPENDENT_SNPS = np.log([1, 8, 70])
_POLYGENIC_WEIGHT = 0.25
# A p-value next to 1 would give a term so negative that it hid any signal.
_LARGEST_P = 0.999
_SMALLEST_P = 1e-300


# Each SNP's regression test, allowing for residuals that are skewed or heavy-tailed.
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


# Under LD the Cauchy rule is exact only far in the tail. This makes its p-values uniform throughout.
def size_corrected(nominal: float, independent_snps: float) -> float:
    ratios = [np.interp(log(nominal), _LOG_NOMINAL, window) for window in _BY_WINDOW]
    # With a single SNP the rule is exact.
    return min(nominal * float(np.interp(log(independent_snps), _LOG_INDEPENDENT_SNPS, [1, *ratios])), 1.0)


def cauchy_p_value(gene: Gene, p_polygenic: float) -> float:
    window, (p_values, usable) = gene.window, single_snp_p_values(gene)
    weights = np.asarray(np.bincount(window.rows, gene.prior.test) * usable, dtype=np.float64)
    return cauchy_rule(p_values, weights, p_polygenic)


def cauchy_rule(p_values: Floats, weights: Floats, p_polygenic: float) -> float:
    scores = 1 / np.tan(pi * np.minimum(np.maximum(p_values, _SMALLEST_P), _LARGEST_P))
    single_snps = float(weights @ scores) / float(weights.sum())
    polygenic = 1 / tan(pi * min(max(p_polygenic, _SMALLEST_P), _LARGEST_P))
    return atan2(1, (1 - _POLYGENIC_WEIGHT) * single_snps + _POLYGENIC_WEIGHT * polygenic) / pi


def _fit(gene: Gene) -> Estimates:
    # No transform makes a mostly tied trait Gaussian, and the polygenic test needs that.
    if gene.status is not Status.OK:
        return {}
    p_polygenic = polygenic_p_value(gene.covariance, gene.y)
    return {
        "p_value": size_corrected(cauchy_p_value(gene, p_polygenic), gene.covariance.independent_snps),
        "p_polygenic": p_polygenic,
    }


ESTIMATOR = Estimator(
    "test",
    (
        Column("p_value", "p-value for r² = 0, from the single SNPs and the whole window together"),
        Column("p_polygenic", "Exact p-value of the test for variance spread over the window"),
    ),
    _fit,
    under_null=True,
    is_test=True,
)
