"""Quadratic forms that say how much of a gene's signal lies with each feature, and what to expect of them.

With weights ω over the SNPs, W = (I + ηK)⁻¹ for their kernel K, and tⱼ = xⱼ′Wy, feature c has the score

    q_c = Σⱼ ωⱼ aⱼc (tⱼ² − ‖Wxⱼ‖² ‖Wy‖² / tr W²) / y′y.

Noise alone gives it a mean of 0. A SNP s that explains the share r² adds r² times the score of xₛ itself,
its response, whatever the other effects are. So the expectation is right for one causal SNP or thousands,
and under any LD. W only makes the scores less noisy: it undoes as much LD as the sample can.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import csc_array

from hdherit.arrays import Floats, Integers
from hdherit.estimators.finemap.regression import Singles

# η times √m: larger studies see weaker genes. A value three times as large or small does nearly as well.
_RATIO = 7


@dataclass(frozen=True)
class Scores:
    """In units of the first feature's response to effects that follow ω, so that genes count by their r²."""

    snps: Singles
    inverse: Singles  # W
    weights: Singles  # rows × features: Σ ωa over each row's variants
    noise: Floats  # what each feature has for each unit of ‖Wy‖²

    @classmethod
    def of(cls, snps: Singles, weights: Singles, dimensions: int) -> "Scores":
        """`snps` have a mean squared length of 1, and the first feature is 1 for every SNP."""
        scale = _RATIO * np.sqrt(dimensions)
        kernel = blas.ssyrk(scale, (snps * np.sqrt(weights[:, :1])).T, lower=True)
        inverse = _inverse_with_identity(kernel.astype(np.float64))
        # The sums over W's eigenvalues w of w², of w(1 − w) and of (1 − w)².
        trace, squares = inverse.trace(), np.vdot(inverse, inverse)
        of_noise, mixed = squares + dimensions - len(inverse), trace - squares
        unit = (len(inverse) - trace - mixed - mixed**2 / of_noise) / scale**2
        weights = weights / np.float32(unit)
        return cls(
            snps, inverse.astype(np.float32), weights, _squared_lengths(inverse, snps) @ weights / of_noise
        )

    def of_vectors(self, vectors: Singles, outside: float = 0.0) -> Floats:
        """Vectors × features. `outside` is their sum of squares in the dimensions that no SNP has."""
        ridged = vectors @ self.inverse
        left = np.square(ridged).sum(axis=1) + outside
        return np.asarray(np.square(ridged @ self.snps.T) @ self.weights - left[:, None] * self.noise)


def _inverse_with_identity(lower_triangle: Floats) -> Floats:
    """(I + matrix)⁻¹, for a matrix that is 0 above the diagonal. It overwrites that."""
    lower_triangle[np.diag_indices_from(lower_triangle)] += 1
    factor = lapack.dpotrf(lower_triangle, lower=True, overwrite_a=True)[0]
    inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    return np.asarray(inverse + np.tril(inverse, -1).T)


def _squared_lengths(matrix: Floats, snps: Singles) -> Singles:
    """‖Wx‖² for each row x. A triangular factor of W² takes half the time of W itself."""
    factor = lapack.dpotrf(blas.dsyrk(1.0, matrix), overwrite_a=True)[0]
    turned = blas.strmm(1.0, factor.astype(np.float32), snps.T).T
    return np.asarray(np.einsum("ij,ij->i", turned, turned))


def by_row(values: Singles, rows: Integers) -> Singles:
    """The sums over the variants of each row."""
    return np.asarray(csc_array((np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1))) @ values)
