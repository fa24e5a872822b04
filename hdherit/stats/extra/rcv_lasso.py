"""Refitted cross-validation (Fan, Guo and Hao 2012).

A cross-validated lasso selects predictors on a random half of the rows, and least squares on the other half
gives a residual variance. The halves then swap, and the two variances are averaged.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.stats.extra import GeneData
from hdherit.stats.lasso import Lasso, best_on_path, penalty_path, require_lasso

_FOLDS = 5
_TOLERANCE = 1e-4  # loose, since the lasso only selects


@dataclass(frozen=True)
class RcvLasso:
    r2_rcv_lasso: float
    sigma2_rcv_lasso: float


def check_available() -> None:
    require_lasso("rcv-lasso")


def estimate(gene: GeneData) -> RcvLasso:
    return rcv_lasso(gene.design, gene.response, gene.rng())


def rcv_lasso(design: Floats, response: Floats, rng: np.random.Generator) -> RcvLasso:
    """The estimate from one random split. No intercept is fitted."""
    check_available()
    first, second = np.array_split(rng.permutation(len(response)), 2)
    variances = []
    for selecting, refitting in ((first, second), (second, first)):
        selected = best_on_path(_cross_validated(design[selecting], response[selecting]))
        variances.append(_refitted_variance(design[np.ix_(refitting, selected)], response[refitting]))
    sigma2 = float(np.mean(variances))
    return RcvLasso(1 - sigma2 / float(np.mean(response**2)), sigma2)


def _cross_validated(design: Floats, response: Floats) -> Iterator[tuple[float, Booleans]]:
    """The held-out error and the selected predictors at each penalty."""
    n = len(response)
    held_out = [np.arange(n) % _FOLDS == fold for fold in range(_FOLDS)]  # the rows come shuffled
    folds = [
        (Lasso(design[~rows], response[~rows], _TOLERANCE), design[rows], response[rows]) for rows in held_out
    ]
    whole = Lasso(design, response, _TOLERANCE)
    for penalty in penalty_path(design, response):
        selected = whole.solve(penalty) != 0
        if selected.sum() > n / 2:  # leave the refit about half of its rows as degrees of freedom
            return
        errors = [np.sum((y - x @ lasso.solve(penalty)) ** 2) for lasso, x, y in folds]
        yield float(np.sum(errors)), selected


def _refitted_variance(design: Floats, response: Floats) -> float:
    coefficients, _, rank, _ = np.linalg.lstsq(design, response, rcond=None)
    return float(np.sum((response - design @ coefficients) ** 2) / (len(response) - rank))
