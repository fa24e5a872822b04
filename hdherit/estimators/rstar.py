"""The interval for the random-effects r² from Skovgaard's modified likelihood root r*."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from hdherit.arrays import Floats
from hdherit.columns import interval_columns
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.intervals import Interval, critical_value
from hdherit.estimators.reml import random_effects_se
from hdherit.estimators.unconstrained import ROOT_TOLERANCE, SpectralLikelihood
from hdherit.model.tridiagonal import LARGEST_H

# Within this many standard errors of the maximum, log(u/r)/r is 0/0 and is interpolated.
_NEAR = 0.01
_GRID = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2 * LARGEST_H


@dataclass(frozen=True)
class LikelihoodRoot:
    likelihood: SpectralLikelihood
    best: float
    stationary: bool

    @classmethod
    def of(cls, eigenvalues: Floats, squared_scores: Floats) -> "LikelihoodRoot":
        likelihood = SpectralLikelihood(eigenvalues, squared_scores)
        return cls(likelihood, *likelihood.maximum())

    def plain(self, h: Floats) -> Floats:
        drop = self.likelihood.deviance(h) - self.likelihood.deviance(self.best)
        return np.asarray(np.sign(self.best - h) * np.sqrt(np.maximum(drop, 0.0)))

    def modified(self, h: Floats) -> Floats:
        """r*; r itself if the likelihood is largest at an edge, where the correction has no meaning."""
        if not self.stationary:
            return self.plain(h)
        _, rates, _ = self._at_best
        reach = min(_NEAR * sqrt(2 / (len(rates) * rates.var())), 0.5 / np.abs(rates).max())
        near = np.abs(h - self.best) < reach
        correction = np.empty(len(h))
        correction[~near] = self._correction(h[~near])
        if near.any():
            sides = self.best + np.array([-reach, reach])
            correction[near] = np.interp(h[near], sides, self._correction(sides))
        return self.plain(h) + correction

    def _fitted(self, h: Floats | float) -> tuple[Floats, Floats]:
        """The variances s·d of the scores, and the derivative of their logarithm in h."""
        d = self.likelihood.variances(h)
        total = (self.likelihood.squared_scores / d).mean(axis=-1, keepdims=True)
        return total * d, (self.likelihood.eigenvalues - 1) / d

    @cached_property
    def _at_best(self) -> tuple[Floats, Floats, float]:
        """Variances, rates, and the factor √|ĵ| / (|i| √(m/2)) of u that does not depend on h."""
        variances, rates = self._fitted(self.best)
        m, ratios = len(rates), self.likelihood.squared_scores / variances
        observed = float(((2 * ratios - 1) @ rates**2) * m - (ratios @ rates) ** 2) / 4
        expected = m**2 * rates.var() / 4
        return variances, rates, float(sqrt(max(observed, 0.0)) / (expected * sqrt(m / 2)))

    def _correction(self, h: Floats) -> Floats:
        best_variances, best_rates, factor = self._at_best
        ratios = best_variances / self._fitted(h)[0]
        # [S⁻¹q]ₕ·|S| by Cramer's rule, in which the rates at h cancel.
        excess = ratios - 1
        u = (
            factor
            * ((excess @ best_rates) * ratios.sum(axis=1) - (ratios @ best_rates) * excess.sum(axis=1))
            / 4
        )
        r = self.plain(h)
        agree = u * r > 0
        correction = np.zeros(len(h))
        correction[agree] = np.log(u[agree] / r[agree]) / r[agree]
        return correction

    def interval(self, level: float, widening: float = 1.0) -> Interval:
        """From the first h in [0, 1] with r* ≤ z to the last with r* ≥ −z."""
        from scipy.optimize import brentq

        z = critical_value(level) * widening
        grid = np.unique(np.append(_GRID, min(max(self.best, 0.0), LARGEST_H)))
        roots = self.modified(grid)

        def crossing(place: int, height: float) -> float:
            if not 0 < place < len(grid):
                return 0.0 if place == 0 else 1.0
            ends = grid[place - 1 : place + 1]
            return float(
                brentq(lambda h: self.modified(np.array([h]))[0] - height, *ends, xtol=ROOT_TOLERANCE)
            )

        first = min(np.flatnonzero(roots <= z), default=len(grid))
        after_last = max(np.flatnonzero(roots >= -z), default=-1) + 1
        return Interval(crossing(int(first), z), crossing(int(after_last), -z))


def _fit(gene: Gene, r2_mle: float, p_polygenic: float) -> Estimates:
    root, widening = LikelihoodRoot.of(gene.covariance.eigenvalues, gene.squared_scores), 1.0
    if gene.background:
        # r* takes the background as known, so it is held to the joint fit's standard error.
        widening = max(gene.background.se / random_effects_se(gene.covariance, r2_mle), 1.0)
    interval = root.interval(gene.level, widening)
    # Where the likelihood is flat between two modes the correction can run away. At 0 there is an exact test.
    if interval.low > 0 and not p_polygenic <= (1 - gene.level) / 2:
        interval = Interval(0.0, interval.high)
    return Interval(*(min(end * gene.r2_factor, 1.0) for end in (interval.low, interval.high))).columns(
        "rstar"
    )


ESTIMATOR = Estimator(
    "rstar", interval_columns("rstar", "r* (random-effects r²)"), _fit, needs=("r2_mle", "p_polygenic")
)
