"""The approximate-message-passing estimate of the residual variance (Bayati, Erdogdu and Montanari 2013).

With lasso residual r and k degrees of freedom, σ² = [(n + p − 2k)‖r‖² − ‖X'r‖²] / (n − k)².
It holds at any penalty, but only for uncorrelated predictors.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Floats
from hdherit.stats.extra import GeneData
from hdherit.stats.lasso import Lasso, best_on_path, penalty_path, require_lasso, unit_design

_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Amp:
    r2_amp: float
    sigma2_amp: float


def check_available() -> None:
    require_lasso("amp")


def estimate(gene: GeneData) -> Amp:
    return amp(gene.design, gene.response)


def amp(design: Floats, response: Floats) -> Amp:
    """The estimate at the penalty with the least estimated prediction error. No intercept is fitted."""
    check_available()
    sigma2 = best_on_path(_along_path(unit_design(design), response))
    return Amp(1 - sigma2 / float(np.mean(response**2)), sigma2)


def _along_path(design: Floats, response: Floats) -> Iterator[tuple[float, float]]:
    """The prediction error that the same theory gives, n‖r‖²/(n − k)², and σ², at each penalty."""
    n, p = design.shape
    lasso = Lasso(design, response, _TOLERANCE)
    for penalty in penalty_path(design, response):
        coefficients = lasso.solve(penalty)
        residual = response - design @ coefficients
        active = design[:, coefficients != 0]
        # SNPs in perfect LD may share a coefficient, and count once.
        k = int(np.linalg.matrix_rank(active.T @ active, hermitian=True)) if active.size else 0
        if k > n / 2:  # both formulas grow unstable as k nears n
            return
        squares = float(residual @ residual)
        leftover = float(np.sum((design.T @ residual) ** 2))
        yield n * squares / (n - k) ** 2, ((n + p - 2 * k) * squares - leftover) / (n - k) ** 2
