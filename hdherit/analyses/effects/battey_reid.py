"""An interval for each coefficient of y = Xβ + ε when p > n, without selecting a model (Battey and Reid).

Column j is estimated as q'y / q'x_j with q = (δI + X₋ⱼX₋ⱼ')⁻¹x_j. That q is proportional to
(δI + XX')⁻¹x_j, so one decomposition serves every j. The estimate has variance σ²q'q / (q'x_j)² and
bias Σ ϑ_jk β_k over k ≠ j, where ϑ_jk = q'x_k / q'x_j.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.errors import InputError
from hdherit.estimators.fit import Fit
from hdherit.estimators.gene import Gene
from hdherit.estimators.intervals import critical_value
from hdherit.model.marginal import EXPLAINED

_BLOCK_ROWS = 256
_BLOCK_COLUMNS = 2048
_TIE, _ROUNDING, _UNLIKE_SCALES = 1e-9, 1e-14, 1e-4
BIASED_BY_LD = "biased_by_ld"
# A bias of this many standard errors takes a 95% interval's coverage to 94.3%.
MOST_LEAKAGE = 0.25
# The posterior spreads an effect that is too weak to be found over the whole window, and so thinly that
# it spoils no interval, though it breaks those of its neighbours. So each SNP's closest is given this
# chance of one. At 80 samples, twice as much withholds over half of the rest, for 0.01 more coverage.
UNFOUND_CHANCE = 0.15


@dataclass(frozen=True)
class Orthogonalization:
    """With A'A = (δI + XX')⁻¹, `columns` holds each Ax_j as a row, so that q'x_k is a dot product of two."""

    predictors: Floats  # X
    transform: Floats  # A'
    columns: Floats
    squared_norms: Floats  # q'x_j
    variance_factors: Floats  # V_jj: the estimate's variance over σ²

    def estimates(self, y: Floats) -> Floats:
        """One estimate for each column; given several responses as rows, one row of estimates for each."""
        return np.asarray((y @ self.transform) @ self.columns.T / self.squared_norms)

    def theta(self, j: Integers, k: Integers) -> Floats:
        """ϑ_jk for pairs of columns."""
        return np.asarray(np.einsum("ij,ij->i", self.columns[j], self.columns[k]) / self.squared_norms[j])

    @cached_property
    def closest_columns(self) -> Integers:
        """For each j, the k ≠ j with the largest |ϑ_jk|, or the first of those within 1e-9 of it.

        Needs two columns. The p × p product is symmetric, so only its upper blocks are formed, one at a time.
        """
        p = len(self.columns)
        largest, closest = np.full(p, -1.0), np.zeros(p, dtype=np.int64)

        def offer(block: Floats, rows_from: int, columns_from: int) -> None:
            rows = slice(rows_from, rows_from + len(block))
            found, tie = block.max(axis=1), _TIE * self.squared_norms[rows]
            better = np.flatnonzero(found > largest[rows] + tie)
            first = (block[better] >= (found - tie)[better, None]).argmax(axis=1)
            largest[rows_from + better], closest[rows_from + better] = found[better], columns_from + first

        # In this order every j meets the other columns from first to last, so earlier ones win ties.
        for top in range(0, p, _BLOCK_ROWS):
            for left in range(top, p, _BLOCK_COLUMNS):
                block = self.columns[top : top + _BLOCK_ROWS] @ self.columns[left : left + _BLOCK_COLUMNS].T
                np.abs(block, out=block)
                square = len(block) if left == top else 0
                np.fill_diagonal(block[:square, :square], -1)
                offer(block, top, left)
                offer(block[:, square:].T, left + square, top)
        return closest


def orthogonalize(X: Floats, delta: float) -> Orthogonalization:
    """X is samples × columns, with the intercept and covariates already taken out and no column of zeros."""
    eigenvalues, vectors = _decomposed(X)
    weights = 1 / (delta + np.maximum(eigenvalues, 0))
    transform = vectors * np.sqrt(weights)
    columns = X.T @ transform
    squares = columns**2
    squared_norms = squares.sum(axis=1)
    return Orthogonalization(X, transform, columns, squared_norms, squares @ weights / squared_norms**2)


def _decomposed(X: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of XX', which span at least the columns."""
    if X.shape[1] >= len(X):
        return np.linalg.eigh(X @ X.T)
    squares = np.einsum("ij,ij->j", X, X)
    if squares.min() < _UNLIKE_SCALES * squares.max():  # X'X would lose the small columns
        vectors, singular_values, _ = np.linalg.svd(X, full_matrices=False)
        return singular_values**2, vectors
    eigenvalues, loadings = np.linalg.eigh(X.T @ X)
    spanned = eigenvalues > _ROUNDING * eigenvalues[-1]
    return eigenvalues[spanned], X @ (loadings[:, spanned] / np.sqrt(eigenvalues[spanned]))


@dataclass(frozen=True)
class EffectIntervals:
    """One value for each column of X; NaN for a column that is constant or explained by the covariates."""

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats
    sigma2: float


def intervals_of(
    fitted: Orthogonalization, usable: Booleans, response: Floats, sigma2: float, level: float
) -> EffectIntervals:
    """`fitted` holds the usable columns alone."""
    estimate, se = np.full((2, len(usable)), np.nan)
    estimate[usable] = fitted.estimates(response)
    se[usable] = np.sqrt(sigma2 * fitted.variance_factors)
    margin = critical_value(level) * se
    return EffectIntervals(estimate, se, estimate - margin, estimate + margin, sigma2)


def residual_variance(gene: Gene, fit: Fit) -> float:
    """The fit's σ², or its upper 95% limit if the fit cannot tell it from 0.

    With few samples the estimate is often 0 or nearly so, which would give intervals of no length.
    """
    eigenvalues, h = gene.covariance.eigenvalues, fit.r2_mle
    variances = gene.covariance.variances(h)
    # The information for σ² is what its score leaves once the genetic variance's score is taken out.
    own, genetic = 1 / variances, eigenvalues / variances
    left = own - genetic * (own @ genetic) / (genetic @ genetic)
    margin = critical_value(0.95) * fit.sigma2 / (1 - h) * sqrt(2 / (left @ left))
    if fit.sigma2 > margin:
        return fit.sigma2
    return max(fit.sigma2, min(fit.sigma2 + margin, float(np.mean((gene.response * gene.unit) ** 2))))


def unexplained(centred: Floats, residuals: Floats) -> Booleans:
    """Which rows have something left once the covariates are taken out."""
    before, after = (np.einsum("ij,ij->i", rows, rows) for rows in (centred, residuals))
    return np.asarray(after > EXPLAINED * before)


def check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < inf:
        raise InputError(f"{name} is a number above 0, not {value}.")


def expected_bias(fitted: Orthogonalization, places: Floats, means: Floats, whole: Floats) -> Floats:
    """For each column j, the posterior root mean square of Σ ϑ_jk β_k over k ≠ j.

    `places` and `means` are effects × columns. The effects are independent, and each is at one column.
    `whole` is the mean of β, polygenic term included; that term's variance is left out.
    """
    columns, norms = fitted.columns, fitted.squared_norms
    stacked = np.vstack([whole, means])
    leaked = (stacked @ columns) @ columns.T / norms - stacked
    squares = np.divide(means**2, places, out=np.zeros_like(means), where=places > 0).sum(axis=0)
    # Σ_k ϑ_jk² squares_k, without the columns × columns matrix of ϑ.
    spread = np.einsum("ij,ij->i", columns @ ((columns.T * squares) @ columns), columns) / norms**2 - squares
    return np.asarray(np.sqrt(leaked[0] ** 2 + np.maximum(spread - (leaked[1:] ** 2).sum(axis=0), 0)))


def unfound_bias(fitted: Orthogonalization, response: Floats, found: Floats, sigma2: float) -> Floats:
    """For each column j, the root mean square of ϑ_jk β_k, if its closest column k may hold one more effect.

    Were it there, all that is known of it is the regression on x_k of what the effects `found` leave.
    """
    X = fitted.predictors
    if X.shape[1] == 1:
        return np.zeros(1)
    information = np.einsum("ij,ij->j", X, X)
    squares = ((response - X @ found) @ X / information) ** 2 + sigma2 / information
    closest = fitted.closest_columns
    theta = fitted.theta(np.arange(len(closest)), closest)
    return np.asarray(np.abs(theta) * np.sqrt(UNFOUND_CHANCE * squares[closest]))
