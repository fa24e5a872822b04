"""REML without the limits 0 and 1, which bias an average over genes upward."""

from dataclasses import dataclass
from math import nan

import numpy as np

from hdherit.arrays import Floats
from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene

# Stands in for no limit, which arises when every eigenvalue is on one side of 1.
FARTHEST = 1e6
ROOT_TOLERANCE = 1e-15
_NEAR_EDGE = np.logspace(-9, -2, 15)
_FRACTIONS = np.concatenate([_NEAR_EDGE, np.linspace(0.02, 0.98, 49), 1 - _NEAR_EDGE[::-1]])


# The restricted likelihood over every h at which V is positive definite, from λ and z².
@dataclass(frozen=True)
class SpectralLikelihood:
    eigenvalues: Floats
    squared_scores: Floats

    def variances(self, h: Floats | float) -> Floats:
        """d = 1 − h + hλ, with the eigenvalues along the last axis."""
        return np.asarray(1 + np.multiply.outer(h, self.eigenvalues - 1))

    def deviance(self, h: Floats | float) -> Floats:
        d = self.variances(h)
        return np.asarray(
            d.shape[-1] * np.log((self.squared_scores / d).mean(axis=-1)) + np.log(d).sum(axis=-1)
        )

    def slope(self, h: Floats | float) -> Floats:
        d = self.variances(h)
        rates, weights = (self.eigenvalues - 1) / d, self.squared_scores / d
        return np.asarray(rates.sum(axis=-1) - (rates * weights).sum(axis=-1) / weights.mean(axis=-1))

    def maximum(self) -> tuple[float, bool]:
        """The best h, and whether it is a stationary point and not an edge of the range."""
        from scipy.optimize import brentq

        lowest = -1 / max(self.eigenvalues.max() - 1, 1 / FARTHEST)
        highest = 1 / max(1 - self.eigenvalues.min(), 1 / FARTHEST)
        grid = np.unique(np.concatenate([lowest * _FRACTIONS, _FRACTIONS, highest * _FRACTIONS]))
        grid = grid[grid <= highest * _FRACTIONS[-1]]
        slopes = self.slope(grid)
        roots = [
            brentq(self.slope, grid[i], grid[i + 1], xtol=ROOT_TOLERANCE)
            for i in np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0))
        ]
        candidates = np.array([*roots, grid[0], grid[-1]])
        best = int(np.argmin(self.deviance(candidates)))
        return float(candidates[best]), best < len(roots)


def _fit(gene: Gene) -> Estimates:
    h, _ = SpectralLikelihood(gene.covariance.eigenvalues, gene.squared_scores).maximum()
    if h < 0:
        # A background would rise as h falls below 0, and so let h fall further.
        h /= gene.overlap.unshared
    # A kernel that is not rescaled can leave the likelihood rising without end.
    return {"r2_unconstrained": h * gene.r2_factor if abs(h) < FARTHEST / 2 else nan}


ESTIMATOR = Estimator(
    "unconstrained", (Column("r2_unconstrained", "REML estimate of r² that may leave [0, 1]"),), _fit
)
