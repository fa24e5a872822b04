"""The maximum-likelihood estimate of Dicker and Erdogdu (2016), and its two standard errors.

The model is y ~ N(0, s·V) with V = (1 − h)I + hK. Profiling out s leaves the deviance
D(h) = m log(y'V⁻¹y / m) + log |V|, which is minimised over [0, 1].
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from hdherit.arrays import Floats
from hdherit.stats.kernel import LARGEST_H, Kernel
from hdherit.stats.roots import find_root


@dataclass(frozen=True)
class MleFit:
    r2: float
    sigma2: float
    eta2: float
    lrt: float
    se_fe: float
    se_re: float


def fit_mle(kernel: Kernel, rotated: Floats) -> MleFit:
    """Fit a response given in the kernel's tridiagonal basis."""
    m = kernel.dimensions
    excess = kernel.eigenvalues - 1

    def deviance(h: float) -> float:
        return m * log(rotated @ kernel.solve(h, rotated)) + float(np.log1p(h * excess).sum())

    # D can have several minima, so every one that the grid brackets is compared with both ends.
    h = min([0.0, *_local_minima(kernel, rotated), LARGEST_H], key=deviance)
    se_re = sqrt(2 / (m * np.var(excess / (1 + h * excess))))
    return MleFit(
        r2=h,
        sigma2=(1 - h) * float(rotated @ kernel.solve(h, rotated)) / m,
        eta2=h / (1 - h),
        lrt=deviance(0.0) - deviance(h),
        se_fe=sqrt(max(se_re**2 - 2 * (h * (1 - h)) ** 2 / kernel.n_snps, 0.0)),
        se_re=se_re,
    )


def _local_minima(kernel: Kernel, rotated: Floats) -> list[float]:
    """Roots of D′, since minimising D itself would leave noise near the square root of rounding error.

    The function solved is (1 − h)·D′(h), which has the same roots and stays bounded near 1.
    """
    m, eigenvalues = kernel.dimensions, kernel.spanned_eigenvalues
    pulled = kernel.times(rotated)

    def slope(h: float) -> float:
        solved = kernel.solve(h, rotated)
        genetic = kernel.solve(h, pulled)
        trace = (eigenvalues / (1 + h * (eigenvalues - 1))).sum()
        return float(trace - m * (solved @ genetic) / (solved @ rotated))

    grid = kernel.grid.h
    solved, genetic = kernel.grid.solve(np.array([rotated, pulled])[:, None])
    traces = (eigenvalues / kernel.grid_variances).sum(axis=1)
    slopes = traces - m * np.einsum("ij,ij->i", solved, genetic) / (solved @ rotated)
    rising = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0))
    points, values = grid.tolist(), slopes.tolist()
    return [find_root(slope, points[i], points[i + 1], values[i], values[i + 1]) for i in rising]
