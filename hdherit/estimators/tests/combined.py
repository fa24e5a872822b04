"""The p-value for r² = 0, with power against one causal SNP, a few, or many.

It joins every SNP's own test, weighted by distance from the gene, with the polygenic test, by the
Cauchy rule (Liu and Xie 2020): the weighted mean of cot(πp) is nearly Cauchy however the tests are related.
"""

from math import atan2, pi, tan

import numpy as np

from hdherit.arrays import Floats
from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.tests.polygenic import polygenic_p_value
from hdherit.estimators.tests.single_snps import single_snp_p_values
from hdherit.estimators.tests.size_correction import size_corrected
from hdherit.model.status import Status

_POLYGENIC_WEIGHT = 0.25
# A p-value next to 1 would give a term so negative that it hid any signal.
_LARGEST_P = 0.999
_SMALLEST_P = 1e-300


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
