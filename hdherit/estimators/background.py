"""A genome-wide background beside the cis window: V = k·K + b·S + e·I, with S diagonal and of mean 1.

Background and noise together have the variances d = 1 − δ + δS, where δ = b / (b + e). Once δ is known,
dividing each dimension by √d leaves the model of one kernel, which every estimator fits. So this module
only finds δ by REML: without a cis term for the tests, and together with it for the estimates.

Where donors have several samples and relatives too, S is a mixture of the kinship and of the matrix that
marks one donor's samples. Of the latter, only the diagonal in the kinship's basis counts. That is all that
the expectation of a window's kernel, which is the kinship, can see of it.
"""

from dataclasses import dataclass
from math import log, sqrt
from typing import Protocol

import numpy as np
from scipy.linalg import blas, lapack

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.roots import find_root
from hdherit.model.adjustment import Adjustment
from hdherit.model.design import Design, squared_norms

# Dense at 1, where repeated samples make the likelihood vary with the logarithm of 1 − δ.
_SHARES = np.concatenate([np.linspace(0, 0.9, 10), 1 - np.logspace(-1.5, -6, 6), [1.0]])
_KINSHIP_WEIGHTS = [step / 8 for step in range(9)]
NO_KINSHIP, _ROUNDING = 1e-5, 1e-8
# Newton's method stops when it expects less than this fall in deviance, and then takes that last step.
_CONVERGED = 2e-4
_MOST_STEPS = 50
_MOST_SHRINKAGE = 0.1  # of k, and of b + e, in one step
# Below this k, the traces that are derived from tr(WV) = m lose their digits.
SMALLEST_CIS_SHARE = 1e-6


# The inverse W of V = k·K + diag(d), for a window's kernel K and a diagonal background with noise.
class Inverse(Protocol):
    @property
    def logdet(self) -> float:
        """Of V."""

    @property
    def diagonal(self) -> Floats: ...

    def times(self, rows: Floats) -> Floats: ...

    def traces(self, diagonals: Floats) -> Floats:
        """tr(W A W B), for each pair of diagonal matrices given as rows."""


def invert(design: Design, weight: float, variances: Floats) -> Inverse:
    """For V = weight · XX' + diag(variances), on whichever side is smaller."""
    if len(design.snps) < design.dimensions:
        return _BySnp.of(design, weight, variances)
    return _BySample.of(design, weight, variances)


@dataclass(frozen=True)
class _BySample:
    logdet: float
    lower: Floats  # triangle of W, with zeros above

    @classmethod
    def of(cls, design: Design, weight: float, variances: Floats) -> "_BySample":
        covariance = np.multiply(design.gram, weight, order="F")
        np.fill_diagonal(covariance, covariance.diagonal() + variances)
        factor, failed = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is singular to rounding error")
        logdet = 2 * float(np.log(factor.diagonal()).sum())
        return cls(logdet, lapack.dpotri(factor, lower=True, overwrite_c=True)[0])

    @property
    def diagonal(self) -> Floats:
        return self.lower.diagonal()

    def times(self, rows: Floats) -> Floats:
        return np.array([blas.dsymv(1.0, self.lower, row, lower=True) for row in rows])

    def traces(self, diagonals: Floats) -> Floats:
        one_triangle = diagonals @ np.square(self.lower) @ diagonals.T
        return np.asarray(one_triangle + one_triangle.T - (diagonals * self.diagonal**2) @ diagonals.T)


@dataclass(frozen=True)
class _BySnp:
    """By Woodbury's identity, W = diag(1/d) − F'F."""

    logdet: float
    precisions: Floats  # 1/d
    factor: Floats  # F, SNPs × m

    @classmethod
    def of(cls, design: Design, weight: float, variances: Floats) -> "_BySnp":
        sds = np.sqrt(variances)
        whitened = design.snps * (np.sqrt(weight) / sds)
        cholesky = np.linalg.cholesky(whitened @ whitened.T + np.eye(len(whitened)))
        logdet = float(np.log(variances).sum() + 2 * np.log(cholesky.diagonal()).sum())
        factor = blas.dtrsm(1.0, cholesky.T, whitened.T, side=1, overwrite_b=True).T
        return cls(logdet, 1 / variances, factor / sds)

    @property
    def diagonal(self) -> Floats:
        return self.precisions - squared_norms(self.factor.T)

    def times(self, rows: Floats) -> Floats:
        return np.asarray(rows * self.precisions - (rows @ self.factor.T) @ self.factor)

    def traces(self, diagonals: Floats) -> Floats:
        scaled = (self.factor * np.sqrt(row) for row in diagonals)
        inner = np.array([(rows @ rows.T).ravel() for rows in scaled])
        own = self.precisions * (2 * self.diagonal - self.precisions)
        return np.asarray(inner @ inner.T + (diagonals * own) @ diagonals.T)


def noise_variances(background: Floats, share: float) -> Floats:
    return 1 + share * (background - 1)


def deviance_without_cis(background: Floats, response: Floats, share: float) -> float:
    variances = noise_variances(background, share)
    return len(response) * log(response @ (response / variances)) + float(np.log(variances).sum())


def share_without_cis(background: Floats, response: Floats) -> float:
    """δ, by the same search as for a window's h: every root of the slope that a grid brackets."""
    squares, excess, m = response * response, background - 1, len(response)

    def slope(share: Floats | float) -> Floats:
        precisions = 1 / (1 + np.multiply.outer(share, excess))
        weighted = (precisions * precisions) @ (squares * excess) / (precisions @ squares)
        return np.asarray(precisions @ excess - m * weighted)

    shares, slopes = _SHARES.tolist(), slope(_SHARES).tolist()
    minima = [
        find_root(lambda share: float(slope(share)), shares[i], shares[i + 1], slopes[i], slopes[i + 1])
        for i in range(len(shares) - 1)
        if slopes[i] < 0 <= slopes[i + 1]
    ]
    return min([0.0, *minima, 1.0], key=lambda share: deviance_without_cis(background, response, share))


def tied_repeats(eigenvalues: Floats, response: Floats) -> Booleans:
    """The dimensions that lie between repeats of a genome, if the trait is 0 in every one of them."""
    between_repeats = eigenvalues < NO_KINSHIP
    return np.asarray(between_repeats & (np.abs(response[between_repeats]) < _ROUNDING).all())


def mixture(kinship: Floats, repeats: Floats | None, weight: float) -> Floats:
    """S."""
    return kinship if repeats is None else repeats + weight * (kinship - repeats)


def weight_without_cis(kinship: Floats, repeats: Floats | None, response: Floats) -> float:
    def deviance(weight: float) -> float:
        background = mixture(kinship, repeats, weight)
        return deviance_without_cis(background, response, share_without_cis(background, response))

    return 1.0 if repeats is None else min(_KINSHIP_WEIGHTS, key=deviance)


def mixture_with_cis(
    design: Design, divisor: float, adjustment: Adjustment, y: Floats, start: Floats
) -> Floats:
    """S, fitted with a variance for each of its two parts, from (k, b, e)."""
    parts, (cis, background, noise) = np.array([adjustment.background, adjustment.repeats]), start
    weights = _maximize(design, divisor, parts, y, np.array([cis, background / 2, background / 2, noise]))[0][
        1:3
    ]
    return np.asarray(weights @ parts / weights.sum() if weights.sum() > 0 else parts[0])


@dataclass(frozen=True)
class Point:
    """The restricted likelihood at some (k, b, e), scaled by the common factor that fits best."""

    components: Floats
    deviance: float
    gradient: Floats
    observed: Floats  # second derivatives of the deviance
    expected: Floats  # their expectation, tr(W A W B) for A and B among K, S and I
    cis_shrinkage: Floats  # the diagonal of I − diag(bS + e) W: each dimension's share in the cis term


def fit_together(
    design: Design, divisor: float, background: Floats, response: Floats, start: Floats
) -> tuple[float, Point]:
    """δ at the maximum that Newton's method reaches from `start`, and the last point that it evaluated."""
    (_, background_variance, noise), point = _maximize(design, divisor, background[None], response, start)
    return float(background_variance / (background_variance + noise)), point


def _maximize(
    design: Design, divisor: float, backgrounds: Floats, response: Floats, start: Floats
) -> tuple[Floats, Point]:
    diagonals = np.vstack([backgrounds, np.ones(len(response))])

    def at(components: Floats) -> Point:
        return _evaluate(design, divisor, diagonals, response, components)

    point = at(start)
    for _ in range(_MOST_STEPS):
        step, gain = _newton_step(point)
        if gain < _CONVERGED:
            return point.components + step, point
        try:
            trials = (at(point.components + step / 2**halvings) for halvings in range(10))
            point = next(trial for trial in trials if trial.deviance < point.deviance)
        except (StopIteration, np.linalg.LinAlgError):  # rounding error has the last word
            break
    return point.components, point


def _evaluate(design: Design, divisor: float, diagonals: Floats, y: Floats, components: Floats) -> Point:
    m, cis, others = len(y), float(components[0]), components[1:]
    variances = others @ diagonals
    inverse = invert(design, cis / divisor, variances)
    (solved,) = inverse.times(y[None])
    scale = float(y @ solved) / m

    # K enters only through kK = V − bS − eI, so that it never multiplies a matrix.
    def with_kernel(with_v: Floats | float, with_diagonals: Floats) -> Floats:
        return np.concatenate([[(with_v - others @ with_diagonals) / cis], with_diagonals])

    traces = with_kernel(m, diagonals @ inverse.diagonal)
    against_diagonals = with_kernel(traces[1:], inverse.traces(diagonals))
    expected = with_kernel(traces, against_diagonals.T)
    moved = with_kernel(y, diagonals * solved)  # K, S and I, each times Wy
    return Point(
        components * scale,
        m * log(scale) + inverse.logdet,
        (traces - moved @ solved / scale) / scale,
        (2 * moved @ inverse.times(moved).T / scale - expected) / scale**2,
        expected / scale**2,
        1 - variances * inverse.diagonal,
    )


def _newton_step(point: Point) -> tuple[Floats, float]:
    """The best step within the bounds under a quadratic deviance, and the fall that it promises."""
    from scipy.optimize import nnls

    units = 1 / np.sqrt(np.abs(point.expected.diagonal()))
    for curvature in (point.observed, point.expected):
        values, vectors = np.linalg.eigh(curvature * np.outer(units, units))
        if values[0] > 1e-6:
            break
    roots = np.sqrt(np.maximum(values, 1e-9))
    factor = roots[:, None] * vectors.T
    to_bounds = -point.components / units
    to_bounds[0] *= 1 - _MOST_SHRINKAGE
    above_bounds = nnls(factor, -(vectors.T @ (point.gradient * units)) / roots - factor @ to_bounds)[0]
    step = np.maximum((to_bounds + above_bounds) * units, -point.components)
    if (fall := -step[1:].sum() / point.components[1:].sum()) > 1 - _MOST_SHRINKAGE:
        step *= (1 - _MOST_SHRINKAGE) / fall
    return step, -float(point.gradient @ step + step @ curvature @ step / 2)


def cis_share_se(components: Floats, expected: Floats) -> float:
    """The standard error of k / (k + b + e), by the delta method."""
    total = components.sum()
    return _se((np.array([1.0, 0, 0]) - components[0] / total) / total, expected)


def noise_level_se(components: Floats, expected: Floats) -> float:
    """What not knowing δ adds to the relative standard error of b + e."""
    total = components[1:].sum()
    along_share = np.array([[1.0, 0, 0], [0, *(components[1:] / total)]])
    known = _se(np.array([0, 1 / total]), along_share @ expected @ along_share.T)
    return sqrt(max(_se(np.array([0, 1, 1]) / total, expected) ** 2 - known**2, 0.0))


def noise_level_se_without_cis(background: Floats, share: float) -> float:
    """The same, where the cis term is known."""
    diagonals = np.array([background, np.ones(len(background))]) / noise_variances(background, share)
    expected = np.eye(3)
    expected[1:, 1:] = diagonals @ diagonals.T
    return noise_level_se(np.array([0, share, 1 - share]), expected)


def _se(gradient: Floats, expected: Floats) -> float:
    units = 1 / np.sqrt(np.abs(expected.diagonal()))
    covariance = 2 * np.linalg.pinv(expected * np.outer(units, units), hermitian=True)
    return sqrt(max(float((gradient * units) @ covariance @ (gradient * units)), 0.0))
