"""A window and a trait, turned so that the polygenic term and the noise are independent across dimensions.

The products with the SNPs take nearly all the time, so they are in single precision. Probabilities
then agree with those of double precision to three decimals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh, lapack, qr

from hdherit.arrays import Floats, Singles

# SNPs that do not fit in the cache are worth picking out, where an effect rests on a few of them.
_LARGE, _NEGLIGIBLE = 2**22, 1e-10


@dataclass(frozen=True)
class Rotated:
    """The data in the eigenvectors of the kernel K = Σ prior_j x_j x_j'."""

    snps: Singles  # SNPs × k, which hold all of every SNP
    prior: Floats
    response: Floats  # k
    eigenvalues: Floats  # k
    dimensions: int  # k or more
    outside: float  # the response's sum of squares in the other dimensions
    gram: Singles | None = None  # X'X, where the rotation leaves K only roughly diagonal

    @cached_property
    def squares(self) -> Singles:
        return np.square(self.snps)

    @cached_property
    def sums_of_squares(self) -> Singles:
        return self.squares @ np.ones(len(self.response), np.float32)

    def products(self, vector: Floats) -> Singles:
        """X'v: a number for each SNP."""
        return self.snps @ vector.astype(np.float32)

    def fitted(self, weights: Floats | Singles) -> Floats:
        """Xb: a number for each dimension."""
        weights, snps = weights.astype(np.float32, copy=False), self.snps
        if snps.size > _LARGE:
            used = np.flatnonzero(np.abs(weights) > _NEGLIGIBLE * np.abs(weights).max())
            weights, snps = (weights[used], snps[used]) if 4 * len(used) < len(snps) else (weights, snps)
        return (weights @ snps).astype(np.float64)

    def ridge_weights(self, residual: Floats, ratio: float) -> Floats:
        """The mean of a polygenic term with this η, from the Gram matrix, which needs no eigenvectors."""
        assert self.gram is not None
        matrix, diagonal = np.array(self.gram, order="F"), self.gram.diagonal()
        # A smaller ridge would be lost in the rounding of single precision.
        np.fill_diagonal(matrix, diagonal + np.maximum(1 / (ratio * self.prior), 1e-3 * diagonal.mean()))
        weights, failed = lapack.sposv(matrix, self.products(residual), lower=True, overwrite_a=True)[1:]
        return np.asarray(weights * (not failed), dtype=np.float64)


@dataclass(frozen=True)
class HeldOut:
    directions: Floats  # m × few, orthonormal

    @property
    def count(self) -> int:
        return int(self.directions.shape[1])

    def along(self, vector: Floats) -> Floats:
        return vector @ self.directions

    def back(self, coordinates: Floats) -> Floats:
        return self.directions @ coordinates

    @cached_property
    def rest(self) -> Singles:
        """Orthonormal columns for all that is orthogonal to them."""
        whole = qr(self.directions.astype(np.float32), check_finite=False)[0]
        return np.asarray(whole[:, self.directions.shape[1] :])


class Regression:
    """y = Xb + e after covariates, with independent noise. `snps` is X', and `prior` sums to 1.

    There may be more `dimensions` than are given: in those X is 0, and y has the sum of squares `outside`.
    """

    def __init__(
        self,
        snps: Floats | Singles,
        prior: Floats,
        response: Floats,
        dimensions: int | None = None,
        outside: float = 0,
    ) -> None:
        self.snps: Singles = snps.astype(np.float32, copy=False)
        self.prior, self.response = prior, response
        self._dimensions, self._outside = dimensions or len(response), outside

    def rotated(self, held_out: HeldOut | None = None) -> Rotated:
        """All the data, or what is orthogonal to the held-out directions."""
        n_snps, dimensions = self.snps.shape
        directions = held_out.directions if held_out else np.empty((dimensions, 0))
        n_held = directions.shape[1]
        response = self.response - directions @ (self.response @ directions)
        basis = None
        if n_snps < dimensions - n_held:
            spanned = np.hstack([directions, self.snps.T], dtype=np.float32)
            basis = qr(spanned, mode="economic", check_finite=False)[0][:, n_held:]
            kernel = self._weighted_gram(self.snps @ basis)
        elif held_out:
            basis = held_out.rest
            kernel = basis.T @ self._kernel @ basis
        else:
            kernel = self._kernel
        eigenvalues, vectors = eigh(kernel, driver="evd", check_finite=False)
        rotation = vectors if basis is None else basis @ vectors
        inside = response @ rotation
        return Rotated(
            self.snps @ rotation,
            self.prior,
            inside,
            np.maximum(eigenvalues, 0, dtype=np.float64),
            self._dimensions - n_held,
            self._outside + float(np.sum((response - rotation @ inside) ** 2)),
        )

    def rotated_in_blocks(self, size: int, gram: Callable[[], Singles]) -> Rotated:
        """For a pivoted Cholesky factor, which it overwrites: each block of dimensions is turned on its own.

        The single effects keep all of their LD, and the polygenic term's mean is exact for its η. Only in
        weighing the dimensions is its covariance between blocks left out, and later blocks hold little of it.
        """
        width = self.snps.shape[1]
        response, eigenvalues = np.empty(width), np.empty(width)
        for block in (slice(start, start + size) for start in range(0, width, size)):
            snps = self.snps[:, block]
            eigenvalues[block], vectors = eigh(self._weighted_gram(snps), driver="evd", check_finite=False)
            snps[:], response[block] = snps @ vectors, self.response[block] @ vectors
        eigenvalues, products = np.maximum(eigenvalues, 0), gram() if width > size else None
        return Rotated(
            self.snps, self.prior, response, eigenvalues, self._dimensions, self._outside, products
        )

    @cached_property
    def _kernel(self) -> Singles:
        return self._weighted_gram(self.snps)

    def _weighted_gram(self, snps: Singles) -> Singles:
        weighted = snps * np.sqrt(self.prior, dtype=np.float32)[:, None]
        return weighted.T @ weighted
