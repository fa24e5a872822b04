"""Summary statistics with the study's own LD, which give back X'y and so all that the samples would.

They also show whether it is the study's own. X'y must lie in the span of X and imply a trait no longer
than y, and each SNP's standard error must imply the same y'y.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.fitting import GeneFit, run_estimators
from hdherit.estimators.gene import Gene
from hdherit.estimators.modelling import gene_of_products
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.reference.analysis import LARGEST_MISMATCH
from hdherit.model.marginal import Statistic
from hdherit.model.status import Status
from hdherit.windows.window import Window

# Each of these counts as a mismatch of 1. Statistics with three digits stay below that.
_Z_ERROR, _LENGTH_ERROR, _SE_ERROR = 0.01, 0.01, 0.001


def fit_statistics(
    window: Window, t: Floats, se: Floats, context: GeneContext, estimators: Sequence[Estimator]
) -> GeneFit:
    gene, mismatch = gene_of_statistics(window, t, se, context)
    if isinstance(gene, Gene) and mismatch > LARGEST_MISMATCH:
        gene = Status.LD_MISMATCH
    fit = GeneFit({"status": gene}) if isinstance(gene, Status) else run_estimators(gene, estimators)
    return GeneFit(fit.row | {"ld_mismatch": mismatch}, fit.tables)


def gene_of_statistics(
    window: Window, t: Floats, se: Floats, context: GeneContext
) -> tuple[Gene | Status, float]:
    """The gene and its mismatch, from each variant's t statistic and its standard error, or NaN."""
    m = window.design.dimensions
    lengths = np.sqrt(window.design.squared_norms[window.rows]) * np.abs(window.row_factors)
    r = Statistic.WALD.correlations(t, m)
    gene = gene_of_products(window, r * lengths * np.sqrt(m), m, context)
    if isinstance(gene, Status):
        return gene, np.nan
    coordinates = gene.covariance.span.completed(gene.y_in_span, gene.total)
    inside = coordinates[:-1]
    fitted = (gene.covariance.span.snps @ inside)[window.rows] * window.row_factors
    z_error = float(np.linalg.norm(fitted - r * lengths * np.sqrt(m)) / np.linalg.norm(lengths))
    length = float(inside @ inside)
    total = length if length > m or not coordinates[-1] else m
    unit, se_error = trait_sd(se * lengths * window.variants.divisors, r, m)
    mismatch = max(z_error / _Z_ERROR, abs(total / m - 1) / _LENGTH_ERROR, se_error / _SE_ERROR)
    fitted_gene = replace(gene, total=total, unit=unit)
    vars(fitted_gene)["y_in_span"] = coordinates  # which took most of the time
    return fitted_gene, mismatch


def trait_sd(scaled_se: Floats, r: Floats, dimensions: Floats | float) -> tuple[float, float]:
    """After covariates, from each SNP's standard error times its length; and the SNPs' relative spread.

    Without standard errors the trait has an SD of 1.
    """
    sds = scaled_se * np.sqrt((dimensions - 1) / (dimensions * np.maximum(1 - r * r, 1e-12)))
    sds = sds[sds > 0]
    if not len(sds):
        return 1.0, 0.0
    median = float(np.median(sds))
    return median, float(np.median(np.abs(sds / median - 1)))
