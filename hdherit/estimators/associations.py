"""Each SNP's own regression, for `--associations`."""

import numpy as np
from scipy.special import stdtr

from hdherit.columns import Column, Table, Unit
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene

# Less than this share of a SNP is left only if it is among the covariates.
_EXPLAINED = 1e-8

ASSOCIATIONS = Table(
    "associations",
    (
        Column("af", "Frequency of the effect allele"),
        Column("pval_nominal", "Two-sided p-value of the t test"),
        Column("slope", "Change in the analysed trait for each copy of the effect allele", unit=Unit.TRAIT),
        Column("slope_se", "Its standard error", unit=Unit.TRAIT),
    ),
    by_variant=True,
    streamed=True,
)


def _fit(gene: Gene) -> Estimates:
    design, window, variants = gene.design, gene.window, gene.window.variants
    freedom = design.dimensions - 1
    testable = design.squared_norms > _EXPLAINED * design.dimensions * design.copies
    squares = np.where(testable, design.squared_norms, np.nan)
    slopes = gene.products / squares
    left = np.maximum(gene.total - slopes * gene.products, np.finfo(float).eps * gene.total)
    errors = np.sqrt(left / freedom / squares)
    per_allele = 1 / (window.row_factors * variants.divisors)
    columns = {
        "variant": variants.indices.astype(np.int32),
        "af": (variants.mean / 2).astype(np.float32),
        "pval_nominal": 2 * stdtr(freedom, -np.abs(slopes / errors))[window.rows],
        "slope": (slopes[window.rows] * per_allele).astype(np.float32),
        "slope_se": (errors[window.rows] * np.abs(per_allele)).astype(np.float32),
    }
    return {ASSOCIATIONS.name: columns}


# A background is fitted without a cis term, which would take in the very effect that is tested.
ESTIMATOR = Estimator(
    "associations", (), _fit, (ASSOCIATIONS,), settings={"associations": True}, under_null=True, is_test=True
)
