"""A symmetric matrix as P T P', with T tridiagonal and P a product of Householder reflectors."""

from dataclasses import dataclass
from functools import cache
from math import ceil, sqrt

import numpy as np
from scipy.linalg import eigh_tridiagonal

from hdherit.arrays import Floats
from hdherit.compiled import compiled
from hdherit.model.eigenvalues import tridiagonal_eigenvalues
from hdherit.model.householder import Reflectors, tridiagonalize

# The likelihood is unbounded at h = 1 when the trait lies in the span of the SNPs.
LARGEST_H = 1 - 1e-9
# Next to 1, the likelihood varies with the logarithm of 1 − h.
TAIL = np.append(1 - np.logspace(-2, -9, 28, endpoint=False), LARGEST_H)
# Each step along a tridiagonal matrix waits for the last, so this many values of h are worked on together.
_TOGETHER = 7


@dataclass(frozen=True)
class Tridiagonal:
    """The k × k matrix, followed by one more dimension in which it is 0."""

    diagonal: Floats  # k + 1
    off_diagonal: Floats  # padded with zeros to the same length
    reflectors: Reflectors

    @classmethod
    def of(cls, lower_triangle: Floats, divisor: float) -> "Tridiagonal":
        """The form of the matrix divided by `divisor`. It may overwrite the matrix."""
        diagonal, off_diagonal, reflectors = tridiagonalize(lower_triangle)
        return cls(
            np.append(diagonal, 0.0) / divisor, np.append(off_diagonal, [0.0, 0.0]) / divisor, reflectors
        )

    def eigenvalues(self) -> Floats:
        """The k of the matrix, increasing."""
        return tridiagonal_eigenvalues(self.diagonal[:-1], self.off_diagonal[:-2])

    def eigenvectors(self) -> Floats:
        """Those of T, as columns in the same order."""
        if len(self.diagonal) == 2:
            return np.ones((1, 1))
        return np.asarray(eigh_tridiagonal(self.diagonal[:-1], self.off_diagonal[:-2])[1])

    def rotate(self, rows: Floats) -> Floats:
        """P'v for each row v: its coordinates in the basis of T."""
        return self.reflectors.times(rows, transposed=True)

    def rotate_back(self, rows: Floats) -> Floats:
        return self.reflectors.times(rows, transposed=False)

    def times(self, vectors: Floats) -> Floats:
        """T v, along the last axis."""
        product = self.diagonal * vectors
        product[..., :-1] += self.off_diagonal[:-1] * vectors[..., 1:]
        product[..., 1:] += self.off_diagonal[:-1] * vectors[..., :-1]
        return product


@cache
def arcsine_values(dimensions: int, refinement: int = 1) -> Floats:
    """0, then values evenly spaced in arcsin √h, and so dense at both ends; more as the sample grows."""
    steps = refinement * max(24, ceil(1.4 * sqrt(dimensions)))
    return np.append(0.0, np.sin((np.arange(steps) + 0.5) * (np.pi / 2 / steps)) ** 2)


@dataclass(frozen=True)
class Grid:
    """V = (1 − h)I + hK at many values of h, each factored as LDL'."""

    h: Floats
    variances: Floats  # d = 1 − h + hλ, for each h and each spanned eigenvalue
    n_zeros: int  # eigenvalues outside the span
    inverse_pivots: Floats  # for each h, and each dimension
    multipliers: Floats

    @classmethod
    def of(cls, h: Floats, kernel: Tridiagonal, eigenvalues: Floats, n_zeros: int) -> "Grid":
        factors = _factors(h, kernel.diagonal, kernel.off_diagonal)
        return cls(h, 1 + h[:, None] * (eigenvalues - 1), n_zeros, *factors)

    def part(self, rows: slice) -> "Grid":
        factors = self.inverse_pivots[rows], self.multipliers[rows]
        return Grid(self.h[rows], self.variances[rows], self.n_zeros, *factors)

    def logdets(self) -> Floats:
        return np.asarray(np.log(self.variances).sum(axis=1) + self.n_zeros * np.log(1 - self.h))

    def solve(self, vectors: Floats) -> Floats:
        """V⁻¹v, for vectors of shape (count, 1 or len(h), order)."""
        solved = np.empty((len(vectors), *self.multipliers.shape))
        _solve(self.inverse_pivots, self.multipliers, vectors, solved)
        return solved


@compiled("f8: f8: f8:")
def _factors(h: Floats, diagonal: Floats, off_diagonal: Floats) -> tuple[Floats, Floats]:
    inverse_pivots, multipliers = np.empty((len(h), len(diagonal))), np.empty((len(h), len(diagonal)))
    for first in range(0, len(h), _TOGETHER):
        taken = np.zeros(_TOGETHER)
        for row in range(len(diagonal)):
            for at in range(first, min(first + _TOGETHER, len(h))):
                beside = h[at] * off_diagonal[row]
                inverse_pivots[at, row] = inverse = 1 / (
                    h[at] * diagonal[row] + (1 - h[at]) - taken[at - first]
                )
                multipliers[at, row], taken[at - first] = beside * inverse, beside * inverse * beside
    return inverse_pivots, multipliers


@compiled("f8:: f8:: f8:::", writes="f8:::")
def _solve(inverse_pivots: Floats, multipliers: Floats, vectors: Floats, solved: Floats) -> None:
    n_values, order = multipliers.shape
    for vector in range(len(vectors)):
        given, own = vectors[vector], solved[vector]
        for at in range(n_values):
            source = at if len(given) > 1 else 0
            for row in range(order):
                own[at, row] = given[source, row]
        for first in range(0, n_values, _TOGETHER):
            together = range(first, min(first + _TOGETHER, n_values))
            for row in range(1, order):
                for at in together:
                    own[at, row] -= multipliers[at, row - 1] * own[at, row - 1]
            for at in together:
                own[at, -1] *= inverse_pivots[at, -1]
            for row in range(order - 2, -1, -1):
                for at in together:
                    own[at, row] = (
                        own[at, row] * inverse_pivots[at, row] - multipliers[at, row] * own[at, row + 1]
                    )
