"""Each SNP's own regression, for `--associations`."""

import numpy as np

from hdherit.columns import Column, FurtherTable, Unit
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene

ASSOCIATIONS = FurtherTable(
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
    tests, window, variants = gene.marginal_by_row, gene.window, gene.variants
    scales = np.sqrt(gene.total / np.where(np.isnan(tests.correlations), np.nan, gene.design.squared_norms))
    slopes, errors = scales * tests.correlations, scales * np.sqrt(tests.unexplained / (tests.dimensions - 1))
    per_allele = 1 / (window.row_factors * variants.divisors)
    columns = {
        "variant": variants.indices.astype(np.int32),
        "af": (variants.mean / 2).astype(np.float32),
        "pval_nominal": tests.p_values[window.rows],
        "slope": (slopes[window.rows] * per_allele).astype(np.float32),
        "slope_se": (errors[window.rows] * np.abs(per_allele)).astype(np.float32),
    }
    return {ASSOCIATIONS.name: columns}


# A background is fitted without a cis term, which would take in the very effect that is tested.
ESTIMATOR = Estimator(
    "associations",
    (),
    _fit,
    (ASSOCIATIONS,),
    settings={"associations": True},
    under_null=True,
    is_test=True,
    table_bytes=5000,  # its row waits as a dictionary until the table is written
)
