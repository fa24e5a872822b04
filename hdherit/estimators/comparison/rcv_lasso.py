"""Refitted cross-validation (Fan, Guo and Hao 2012).

A cross-validated lasso selects predictors on a random half of the rows, and least squares on the other half
gives a residual variance. The halves then swap, and the two variances are averaged.
"""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.comparison.residual_variance import as_estimates, residual_variance_columns
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.stats.lasso import Lasso, penalty_path, require_lasso

_FOLDS = 5
_PATIENCE = 3  # small penalties are slow, so stop this many steps past the best
_TOLERANCE = 1e-4  # loose, since the lasso only selects


@dataclass(frozen=True)
class RcvLasso:
    r2_rcv_lasso: float
    sigma2_rcv_lasso: float


def rcv_lasso(design: Floats, response: Floats, rng: np.random.Generator) -> RcvLasso:
    """The estimate from one random split. No intercept is fitted."""
    require_lasso("rcv-lasso")
    first, second = np.array_split(rng.permutation(len(response)), 2)
    variances = []
    for selecting, refitting in ((first, second), (second, first)):
        selected = _select(design[selecting], response[selecting])
        variances.append(_refitted_variance(design[np.ix_(refitting, selected)], response[refitting]))
    sigma2 = float(np.mean(variances))
    return RcvLasso(1 - sigma2 / float(np.mean(response**2)), sigma2)


def _select(design: Floats, response: Floats) -> Booleans:
    """The predictors of the lasso whose penalty has the least held-out error."""
    n = len(response)
    held_out = [np.arange(n) % _FOLDS == fold for fold in range(_FOLDS)]  # the rows come shuffled
    folds = [
        (Lasso(design[~rows], response[~rows], _TOLERANCE), design[rows], response[rows]) for rows in held_out
    ]
    whole = Lasso(design, response, _TOLERANCE)
    selections: list[Booleans] = []
    errors = []
    for penalty in penalty_path(design, response):
        selected = whole.solve(penalty) != 0
        if selected.sum() > n / 2:  # leave the refit about half of its rows as degrees of freedom
            break
        selections.append(selected)
        errors.append(sum(np.sum((y - x @ lasso.solve(penalty)) ** 2) for lasso, x, y in folds))
        if len(errors) - 1 - np.argmin(errors) == _PATIENCE:
            break
    return selections[int(np.argmin(errors))]


def _refitted_variance(design: Floats, response: Floats) -> float:
    coefficients, _, rank, _ = np.linalg.lstsq(design, response, rcond=None)
    return float(np.sum((response - design @ coefficients) ** 2) / (len(response) - rank))


def _fit(gene: Gene) -> Estimates:
    return as_estimates(rcv_lasso(gene.predictors, gene.response, gene.rng()), gene, ESTIMATOR.columns)


ESTIMATOR = Estimator(
    "rcv-lasso",
    residual_variance_columns("rcv_lasso", "refitted cross-validation"),
    _fit,
    needs_lasso=True,
    needs_samples=True,
    window_copies=3,
)
