"""The maximum-likelihood estimate of Dicker and Erdogdu (2016), and its two standard errors.

The model is y ~ N(0, s·V) with V = (1 − h)I + hK. Profiling out s leaves the deviance
D(h) = m log(y'V⁻¹y / m) + log |V|, which is minimised over [0, 1].
"""

from dataclasses import dataclass
from math import log, nan, sqrt

import numpy as np

from hdherit.arrays import Floats
from hdherit.columns import Column, Unit, interval_columns
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.intervals import wald_interval
from hdherit.estimators.roots import find_root
from hdherit.model.covariance import Covariance, variance
from hdherit.model.tridiagonal import LARGEST_H, TAIL, Grid


@dataclass(frozen=True, order=True)
class Maximum:
    deviance: float  # D(h) − D(0)
    h: float
    scale: float  # s


def maximize_likelihood(gene: Gene) -> Maximum:
    covariance, y, m = gene.covariance, gene.y, gene.covariance.dimensions

    def at(h: float) -> Maximum:
        if h == 0:
            return Maximum(0.0, 0.0, gene.total / m)
        quadratic = float(y @ covariance.solve(h, y))
        return Maximum(m * log(quadratic / gene.total) + covariance.logdet(h), h, quadratic / m)

    best = min(map(at, [0.0, *_local_minima(covariance, y, covariance.grid)]))
    if _may_be_lower_near_one(gene, best.deviance):
        minima = _local_minima(covariance, y, covariance.tail_grid)
        best = min(best, *map(at, [*minima, LARGEST_H]))
    return best


def _may_be_lower_near_one(gene: Gene, deviance: float) -> bool:
    covariance, y, m = gene.covariance, gene.y, gene.covariance.dimensions
    # y'V⁻¹y is at least (what lies outside the span)²/(1 − h). That settles it for a window of few SNPs.
    if (outside := float(y[-1]) ** 2 / gene.total) > 0:
        odds = TAIL[0] / (1 - TAIL[0])
        if m * log(outside) + np.log1p(odds * covariance.spanned_eigenvalues).sum() >= deviance:
            return False
    # With V/h for V, one part of D rises as h nears 1 and the other falls, which bounds it there.
    rising = m * log(TAIL[0] * (y @ covariance.solve(TAIL[0], y)) / gene.total)
    return bool(rising + np.log(covariance.eigenvalues + (1 - LARGEST_H)).sum() < deviance)


def _local_minima(covariance: Covariance, y: Floats, grid: Grid) -> list[float]:
    """Every minimum that the grid brackets; D can have several.

    They are found as roots of (1 − h)·D′(h) = tr(V⁻¹K) − m·y'V⁻¹KV⁻¹y / y'V⁻¹y, which stays bounded
    near 1. Minimising D itself would leave noise near the square root of rounding error.
    """
    m, eigenvalues = covariance.dimensions, covariance.spanned_eigenvalues

    def slope(solved: Floats, variances: Floats) -> Floats:
        return np.asarray((1 / variances) @ eigenvalues - m * covariance.kernel_form(solved) / (solved @ y))

    def slope_at(h: float) -> float:
        return float(slope(covariance.solve(h, y), covariance.variances(h)[covariance.n_zeros :]))

    h, slopes = grid.h.tolist(), slope(grid.solve(y[None, None])[0], grid.variances).tolist()
    turns = [i for i in range(len(h) - 1) if slopes[i] < 0 <= slopes[i + 1]]
    return [find_root(slope_at, h[i], h[i + 1], slopes[i], slopes[i + 1]) for i in turns]


def random_effects_se(covariance: Covariance, h: float) -> float:
    """From the expected information."""
    rates = (covariance.eigenvalues - 1) / covariance.variances(h)
    return sqrt(2 / (covariance.dimensions * variance(rates)))


def _fit(gene: Gene) -> Estimates:
    best = maximize_likelihood(gene)
    h, background = best.h, gene.background
    se_re = background.se if background else random_effects_se(gene.covariance, h)
    # Their Theorem 2: fixed effects lack the variance that drawing them adds.
    se_fe = sqrt(max(se_re**2 - 2 * (h * (1 - h)) ** 2 / gene.design.n_snps, 0.0))
    factor = min(gene.r2_factor, LARGEST_H / h) if h else gene.r2_factor
    h, se_re, se_fe, scale = h * factor, se_re * factor, se_fe * factor, best.scale / factor
    return {
        "r2_mle": h,
        "se_fe": se_fe,
        **wald_interval(h, se_fe, gene.level).columns("fe"),
        "se_re": se_re,
        **wald_interval(h, se_re, gene.level).columns("re"),
        "sigma2": (1 - h) * scale,
        "eta2": h / (1 - h),
        "lrt": max(0.0, -best.deviance - (background.deviance_above_null if background else 0)),
        "r2_background": (1 - h) * background.share if background else nan,
    }


ESTIMATOR = Estimator(
    "reml",
    (
        Column("r2_mle", "Maximum-likelihood (REML) estimate of r², within [0, 1]"),
        Column("se_fe", "Its fixed-effects standard error", assumes_gaussian=True),
        *interval_columns("fe", "fixed-effects"),
        Column("se_re", "Random-effects standard error of `r2_mle`", assumes_gaussian=True),
        *interval_columns("re", "random-effects"),
        Column(
            "sigma2",
            "Variance that is not cis at the MLE, on the scale of the analysed values",
            unit=Unit.VARIANCE,
        ),
        Column("eta2", "Signal-to-noise ratio at the MLE, r² / (1 − r²)"),
        Column("lrt", "Likelihood-ratio statistic against r² = 0"),
        Column("r2_background", "Share explained by kinship or by the donor; missing where none is fitted"),
    ),
    _fit,
)
