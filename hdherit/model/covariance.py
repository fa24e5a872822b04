"""The covariance V(h) = (1 − h)I + hK of an adjusted trait, for a window's kernel K = XX' / divisor.

Vectors are given in a basis in which K is tridiagonal, so that a solve for any h is linear in time
and no eigenvectors are needed. Lengths and products of vectors are the same in any basis.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np
from scipy.linalg import blas, lapack

from hdherit.arrays import Floats, Integers
from hdherit.model.design import Design, SnpSpan
from hdherit.model.tridiagonal import TAIL, Grid, Tridiagonal, arcsine_values

REFINEMENT, _FEWEST_REFINED = 4, 64
_DEGENERATE = 1e-8
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Covariance:
    design: Design
    divisor: float
    span: SnpSpan
    excess: Floats | None = None  # each row's weight in K, less 1; it is fast if most are 0

    @classmethod
    def of(cls, design: Design, divisor: float) -> "Covariance":
        return cls(design, divisor, design.span())

    @cached_property
    def form(self) -> Tridiagonal:
        """Of K within the span."""
        gram, divisor = self.span.gram(), self.divisor
        if self.excess is not None and len(rows := np.flatnonzero(self.excess)):
            heavy = self.span.snps[rows] * np.sqrt(self.excess[rows])[:, None]
            norms = self.design.squared_norms
            gram = blas.dsyrk(1.0, heavy.T, 1.0, gram, lower=True, overwrite_c=True)
            divisor *= 1 + self.excess @ norms / norms.sum()
        return Tridiagonal.of(gram, divisor)

    @cached_property
    def dimensions(self) -> int:
        return self.design.dimensions

    @cached_property
    def spanned_eigenvalues(self) -> Floats:
        """The k eigenvalues of K within the span, increasing."""
        eigenvalues = self.form.eigenvalues()
        return np.where(eigenvalues > _ROUNDING * eigenvalues[-1], eigenvalues, 0.0)

    @cached_property
    def n_zeros(self) -> int:
        return self.dimensions - len(self.spanned_eigenvalues)

    @cached_property
    def eigenvalues(self) -> Floats:
        """All m, increasing."""
        return np.concatenate([np.zeros(self.n_zeros), self.spanned_eigenvalues])

    @property
    def mean_eigenvalue(self) -> float:
        return self.design.mean_square * self.design.n_snps / self.divisor

    @cached_property
    def eigenvalue_variance(self) -> float:
        return variance(self.eigenvalues)

    @property
    def independent_snps(self) -> float:
        """How many SNPs without LD would spread the eigenvalues as much."""
        return self.dimensions * self.mean_eigenvalue**2 / self.eigenvalue_variance

    @property
    def null_se(self) -> float:
        """The standard error of an estimate of h when h = 0."""
        return sqrt(2 / (self.dimensions * self.eigenvalue_variance))

    def variances(self, h: float) -> Floats:
        """The m eigenvalues of V(h)."""
        return h * self.eigenvalues + (1 - h)

    def logdet(self, h: float) -> float:
        return float(np.log1p(h * (self.eigenvalues - 1)).sum())

    def solve(self, h: float, vector: Floats) -> Floats:
        """V(h)⁻¹v."""
        form = self.form
        solved: Floats = lapack.dptsv(h * form.diagonal + (1 - h), h * form.off_diagonal[:-1], vector)[2]
        return solved

    def kernel_times(self, vectors: Floats) -> Floats:
        """K v, along the last axis."""
        return self.form.times(vectors)

    def kernel_form(self, vectors: Floats) -> Floats:
        """v'K v, along the last axis."""
        neighbours = vectors[..., 1:] * vectors[..., :-1]
        return (vectors * vectors) @ self.form.diagonal + 2 * (neighbours @ self.form.off_diagonal[:-1])

    def squared_scores(self, vector: Floats) -> Floats:
        """The squared coordinates along the m eigenvectors; the null space shares its total equally."""
        outside = np.full(self.n_zeros, vector[-1] ** 2 / max(self.n_zeros, 1))
        return np.concatenate([outside, (vector[:-1] @ self._eigenvectors) ** 2])

    @cached_property
    def _eigenvectors(self) -> Floats:
        return self.form.eigenvectors()

    @cached_property
    def grid(self) -> Grid:
        return self._grid_at(arcsine_values(self.dimensions))

    def finer_grid(self, weights: Floats) -> tuple[Grid, Integers]:
        """The grid made REFINEMENT times finer around its weightiest values, and their places in the whole.

        A large study takes only those where the weights are, so that it needs no more memory than before.
        """
        beside = np.maximum(np.maximum(weights[:-1], weights[1:]), np.append(weights[2:], 0))
        steps = np.sort(np.argsort(-beside, kind="stable")[: max(len(beside) // REFINEMENT, _FEWEST_REFINED)])
        places = np.append(0, 1 + (REFINEMENT * steps[:, None] + np.arange(REFINEMENT)).ravel())
        return self._grid_at(arcsine_values(self.dimensions, REFINEMENT)[places]), places

    @cached_property
    def tail_grid(self) -> Grid:
        return self._grid_at(TAIL)

    def _grid_at(self, h: Floats) -> Grid:
        return Grid.of(h, self.form, self.spanned_eigenvalues, self.n_zeros)


def variance(values: Floats) -> float:
    """np.var, at a fifth of its overhead."""
    deviations = values - values.sum() / len(values)
    return float(deviations @ deviations) / len(values)


def kernel_divisor(design: Design, rescale: bool) -> float | None:
    """p, times what gives K a mean eigenvalue of 1 if `rescale`; None if the covariates explain the SNPs."""
    if not design.mean_square >= _DEGENERATE:
        return None
    return design.n_snps * (design.mean_square if rescale else 1.0)


def is_identifiable(covariance: Covariance) -> bool:
    """A kernel that is a multiple of the identity cannot be told from noise."""
    return covariance.eigenvalue_variance >= _DEGENERATE * covariance.mean_eigenvalue**2
