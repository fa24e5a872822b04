"""Battey and Reid's approximate orthogonalization of each column of X against all the others.

Column j is estimated as q'y / q'x_j with q = (δI + X₋ⱼX₋ⱼ')⁻¹x_j. That q is proportional to
(δI + XX')⁻¹x_j, so one decomposition serves every j. The estimate has variance σ²q'q / (q'x_j)² and
bias Σ ϑ_jk β_k over k ≠ j, where ϑ_jk = q'x_k / q'x_j.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdherit.arrays import Floats, Integers

_BLOCK_ROWS = 256
_BLOCK_COLUMNS = 2048
_TIE = 1e-9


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
    n, p = X.shape
    if p < n:
        vectors, singular_values, _ = np.linalg.svd(X, full_matrices=False)
        eigenvalues = singular_values**2
    else:
        eigenvalues, vectors = np.linalg.eigh(X @ X.T)
    weights = 1 / (delta + np.maximum(eigenvalues, 0))
    transform = vectors * np.sqrt(weights)
    columns = X.T @ transform
    squares = columns**2
    squared_norms = squares.sum(axis=1)
    return Orthogonalization(X, transform, columns, squared_norms, squares @ weights / squared_norms**2)
