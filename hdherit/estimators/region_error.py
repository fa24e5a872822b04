"""What the total over regions needs of each: its standard error, and with a reference panel its inflation.

The spread between regions cannot give the error, since their true values differ too.
"""

from math import isnan, sqrt

import numpy as np

from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.reference.analysis import PanelGene
from hdherit.estimators.reference.moments import inflation

SE_FOR_MEAN = Column("se_for_mean", "With --regions, the standard error of `r2_for_mean`")
INFLATION_COLUMNS = (
    Column("inflation", "With --regions and a panel, the factor on the noise in χ²; only for `summary`"),
    Column("se_inflation", "Its standard error in a region without any effect"),
    Column("r2_per_inflation", "What each unit of it adds to `r2_for_mean`"),
)
# A single causal SNP counts for more or less than the average SNP by about this share, as its LD differs.
_ONE_SNP_ERROR = 0.3


def _fit(gene: Gene | PanelGene, r2_for_mean: float) -> Estimates:
    return _from_a_panel(gene) if isinstance(gene, PanelGene) else _from_own_ld(gene, r2_for_mean)


def _from_own_ld(gene: Gene, r2_for_mean: float) -> Estimates:
    if isnan(r2_for_mean):
        return {}
    m, eigenvalues = gene.covariance.dimensions, gene.covariance.eigenvalues / gene.covariance.mean_eigenvalue
    weights = 1 / (1 + eigenvalues)
    squares = ((weights - weights.mean()) / (m * (2 * weights.mean() - 1))) ** 2
    return _column(r2_for_mean, 2 * float(squares.sum()), 4 * float(squares @ eigenvalues), 0.0)


def _from_a_panel(gene: PanelGene) -> Estimates:
    own = gene.analysis.gene
    r2, null_se = gene.analysis.moments
    growth = own.dimensions * gene.analysis.allowance * own.strangers / own.panel.size
    se = _column(r2, null_se**2, 4 / own.dimensions, growth)[SE_FOR_MEAN.name]
    scale = gene.analysis.scale(gene.context.level)
    factor, error, weight = inflation(own, gene.analysis.form)
    values = scale.error(se), factor, error, scale.factor * weight
    return {
        column.name: value for column, value in zip((SE_FOR_MEAN, *INFLATION_COLUMNS), values, strict=True)
    }


def _column(r2: float, null_variance: float, by_r2: float, noise_by_r2: float) -> Estimates:
    """r² is not cut at 0, so that the variances of many regions add up without bias."""
    noise = 1 + noise_by_r2 * float(np.clip(r2, 0, 1))
    variance = max(null_variance * noise**2 + by_r2 * r2 * noise, null_variance / 2)
    surely = max(r2 - 2 * sqrt(variance), 0.0)
    return {SE_FOR_MEAN.name: sqrt(variance + (_ONE_SNP_ERROR * surely) ** 2)}


ESTIMATOR = Estimator("regions", (SE_FOR_MEAN,), _fit, needs=("r2_for_mean",), takes_a_panel=True)
