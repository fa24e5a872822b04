"""The approximate-message-passing estimate of the residual variance (Bayati, Erdogdu and Montanari 2013).

With lasso residual r and k degrees of freedom, σ² = [(n + p − 2k)‖r‖² − ‖X'r‖²] / (n − k)².
It holds at any penalty, but only for uncorrelated predictors.
"""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators.comparison.residual_variance import as_estimates, residual_variance_columns
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.stats.lasso import Lasso, penalty_path, require_lasso, unit_design

_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Amp:
    r2_amp: float
    sigma2_amp: float


def amp(design: Floats, response: Floats) -> Amp:
    """The estimate at the last penalty on the path that keeps k ≤ n/2. No intercept is fitted.

    Smaller penalties lower the variance until k nears n. Choosing one by prediction error instead would bias
    the estimate upward, since that error and σ̂² move together.
    """
    require_lasso("amp")
    n, p = design.shape
    design = unit_design(design)
    lasso = Lasso(design, response, _TOLERANCE)
    residual, k = response, 0
    for penalty in penalty_path(design, response)[1:]:
        coefficients = lasso.solve(penalty)
        active = design[:, coefficients != 0]
        # SNPs in perfect LD may share a coefficient, and count once.
        rank = int(np.linalg.matrix_rank(active.T @ active, hermitian=True)) if active.size else 0
        if rank > n / 2:
            break
        residual, k = response - design @ coefficients, rank
    sigma2 = (
        float((n + p - 2 * k) * (residual @ residual) - np.sum((design.T @ residual) ** 2)) / (n - k) ** 2
    )
    return Amp(1 - sigma2 / float(np.mean(response**2)), sigma2)


def _fit(gene: Gene) -> Estimates:
    return as_estimates(amp(gene.predictors, gene.response), gene, ESTIMATOR.columns)


ESTIMATOR = Estimator(
    "amp",
    residual_variance_columns("amp", "the AMP formula, which fails under LD and so needs `--prune`"),
    _fit,
    needs_lasso=True,
    needs_pruning=True,
    needs_samples=True,
    window_copies=3,
)
