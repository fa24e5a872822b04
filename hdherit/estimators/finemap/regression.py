"""A window and a trait, turned so that the polygenic term and the noise are independent across dimensions.

The products with the SNPs take nearly all the time, so they are in single precision. Probabilities
then agree with those of double precision to three decimals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, eigh, lapack

from hdherit.arrays import Floats, Integers, Singles
from hdherit.model import factor
from hdherit.model.design import SnpSpan

# SNPs that do not fit in the cache are worth picking out, where an effect rests on a few of them.
_LARGE, _NEGLIGIBLE = 2**22, 1e-10
# A dimension is dropped if the other samples have less than this share of it.
_ONLY_IN_THE_FOLD = 1e-5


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
    directions: Floats  # dimensions × few: orthonormal, or the projections of such columns

    @property
    def count(self) -> int:
        return int(self.directions.shape[1])

    def along(self, vector: Floats) -> Floats:
        return vector @ self.directions

    def back(self, coordinates: Floats) -> Floats:
        return self.directions @ coordinates

    def within(self, span: SnpSpan) -> "HeldOut":
        """Their projections on the span, in its coordinates."""
        projections = span.projections(self.directions)
        return self if projections is self.directions else HeldOut(projections)

    @cached_property
    def rest(self) -> tuple[Floats, Integers]:
        """A factor of I − DD' for the directions D, and its triangular rows."""
        left = blas.dsyrk(-1.0, self.directions.T, 1.0, np.eye(len(self.directions)), trans=True, lower=True)
        return factor.factorize(left, _ONLY_IN_THE_FOLD)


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

    def rotated(self) -> Rotated:
        eigenvalues, vectors = _decomposed(self._kernel)
        response = self.response @ vectors
        return Rotated(
            self.snps @ vectors, self.prior, response, eigenvalues, self._dimensions, self._outside
        )

    def without(self, fold: HeldOut, held: Floats) -> Rotated:
        """What is orthogonal to the fold's directions, along which the whole response is `held`."""
        rest, triangular = fold.rest
        inside = factor.coordinates(rest, triangular, self.response - fold.directions @ held)
        outside = self._outside + float(self.response @ self.response - held @ held - inside @ inside)
        basis = rest.astype(np.float32)
        eigenvalues, vectors = _decomposed(basis.T @ self._kernel @ basis)
        snps, dimensions = self.snps @ (basis @ vectors), self._dimensions - fold.count
        return Rotated(snps, self.prior, inside @ vectors, eigenvalues, dimensions, max(outside, 0.0))

    def rotated_in_blocks(self, size: int, gram: Callable[[], Singles]) -> Rotated:
        """For a pivoted Cholesky factor, which it overwrites: each block of dimensions is turned on its own.

        The single effects keep all of their LD, and the polygenic term's mean is exact for its η. Only in
        weighing the dimensions is its covariance between blocks left out, and later blocks hold little of it.
        """
        width = self.snps.shape[1]
        response, eigenvalues = np.empty(width), np.empty(width)
        for block in (slice(start, start + size) for start in range(0, width, size)):
            snps = self.snps[:, block]
            eigenvalues[block], vectors = _decomposed(self._weighted_gram(snps))
            snps[:], response[block] = snps @ vectors, self.response[block] @ vectors
        products = gram() if width > size else None
        return Rotated(
            self.snps, self.prior, response, eigenvalues, self._dimensions, self._outside, products
        )

    @cached_property
    def _kernel(self) -> Singles:
        return self._weighted_gram(self.snps)

    def _weighted_gram(self, snps: Singles) -> Singles:
        weighted = snps * np.sqrt(self.prior, dtype=np.float32)[:, None]
        return weighted.T @ weighted


def _decomposed(kernel: Singles) -> tuple[Floats, Singles]:
    eigenvalues, vectors = eigh(kernel, driver="evd", check_finite=False)
    return np.maximum(eigenvalues, 0, dtype=np.float64), vectors
