"""The scaled lasso's columns."""

from hdherit.estimators.comparison.residual_variance import as_estimates, residual_variance_columns
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.stats.extra.scaled_lasso import scaled_lasso


def _fit(gene: Gene) -> Estimates:
    return as_estimates(scaled_lasso(gene.predictors, gene.response), gene, ESTIMATOR.columns)


ESTIMATOR = Estimator(
    "scaled-lasso",
    residual_variance_columns("scaled_lasso", "the scaled lasso"),
    _fit,
    needs_lasso=True,
    needs_samples=True,
    window_copies=3,
)
