"""The SNPs of a window as the estimators see them: adjusted, standardized, and one row for each LD group.

The estimators need only the products of the SNPs with each other and with the trait. So the rows may be in
any coordinates that keep those: the m dimensions of the samples, or the k of a factor of the Gram matrix.

The SNPs span k ≤ min(m, p) dimensions. The kernel is 0 in every other direction, so all that matters of a
vector there is its length. A vector therefore has k + 1 coordinates: k in the span, and that length.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import sqrt

import numpy as np
from scipy.linalg import blas, eigh, solve_triangular

from hdherit.arrays import Floats, Integers
from hdherit.model import factor
from hdherit.model.perfect_ld import first_copies

# A larger kernel that came from a Gram matrix is decomposed in single precision, in half the time. Only the
# kernel is rounded, not the trait's coordinates, and estimates move by about 1e-5 standard errors.
SINGLE_PRECISION_ABOVE = 2500
_NO_DIMENSION = 1e-3


@dataclass(frozen=True)
class Design:
    """In the m dimensions of the samples."""

    snps: Floats  # a row for each LD group, times the root of its number of copies, so that XX' is kept
    copies: Floats
    squared_norms: Floats
    dimensions: int  # m
    make_gram: Callable[[], Floats]

    @staticmethod
    def of(snps: Floats, copies: Floats, norms: Floats | None = None) -> "Design":
        norms = squared_norms(snps) if norms is None else norms
        return Design(snps, copies, norms, snps.shape[1], partial(smaller_gram, snps))

    @cached_property
    def gram(self) -> Floats:
        """The lower triangle of the smaller product: m × m, or groups × groups. A panel never asks."""
        return self.make_gram()

    @cached_property
    def n_snps(self) -> int:
        return int(self.copies.sum())

    @cached_property
    def mean_square(self) -> float:
        """The mean eigenvalue of XX'/p: what the covariates leave of a SNP's variance, on average."""
        return float(self.squared_norms.sum()) / (self.n_snps * self.dimensions)

    @property
    def in_samples(self) -> Floats:
        """The rows, for what cannot be done in other coordinates."""
        return self.snps

    @property
    def sample_norms(self) -> Floats:
        """The diagonal of XX'."""
        snps = self.in_samples
        return squared_norms(snps.T) if len(snps) < self.dimensions else self.gram.diagonal()

    def span(self) -> "SnpSpan":
        if len(self.snps) >= self.dimensions:
            return SnpSpan(self, self.snps)
        return _FactoredSpan(self, *factor.factorize(self.gram))

    def only(self, rows: Integers, copies: Floats) -> "Design":
        """These rows, which now stand for so many copies each."""
        return Design.of(self.snps[rows] * np.sqrt(copies / self.copies[rows])[:, None], copies)

    def first_copies(self) -> tuple[Integers, Floats]:
        """For each row, the first that is in perfect LD with it, and the sign between them."""
        return first_copies(self.snps, np.sqrt(self.copies), np.zeros(len(self.snps), dtype=np.int64))

    def whitened(self, sds: Floats) -> "Design":
        """With each of the m dimensions divided by its SD."""
        plain = Design.of(self.in_samples / sds, self.copies)
        if len(self.snps) < self.dimensions:
            return plain
        return replace(plain, make_gram=lambda: np.divide(self.gram, np.outer(sds, sds).T, order="F"))


@dataclass(frozen=True)
class GramDesign(Design):
    """In the k dimensions of a factor of its Gram matrix, which is groups × groups."""

    basis: Integers  # the k rows that are triangular

    @classmethod
    def of_gram(
        cls, gram: Floats, copies: Floats, dimensions: int, rounding: float = factor.DEPENDENT
    ) -> "GramDesign":
        """From the lower triangle of X'X alone, whose entries have this relative error."""
        snps, basis = factor.factorize(gram, rounding, dimensions)
        return cls(snps, copies, gram.diagonal().copy(), dimensions, lambda: gram, basis)

    @property
    def in_samples(self) -> Floats:
        raise AssertionError("an estimator that cannot do without samples must declare it")

    def span(self) -> "SnpSpan":
        return _FactoredSpan(self, self.snps, self.basis, len(self.basis) > SINGLE_PRECISION_ABOVE)

    def only(self, rows: Integers, copies: Floats) -> "Design":
        factors = np.sqrt(copies / self.copies[rows])
        return self.of_gram(
            self.gram[np.ix_(rows, rows)] * np.outer(factors, factors), copies, self.dimensions
        )

    def first_copies(self) -> tuple[Integers, Floats]:
        """It was made for one gene alone, with all its copies merged."""
        return np.arange(len(self.snps)), np.ones(len(self.snps))


@dataclass(frozen=True)
class SnpSpan:
    """All m dimensions, where there are at least as many rows."""

    design: Design
    snps: Floats  # the design's rows, in k coordinates

    def gram(self) -> Floats:
        """A new k × k array, with XX' in its lower triangle."""
        return np.array(self.design.gram, order="F")

    def coordinates(self, products: Floats, total: float, vector: Floats | None = None) -> Floats:
        """Those of a vector v, from X'v and v'v. Giving v itself, in m dimensions, can save time."""
        return np.append(self._pseudoinverse @ (products @ self.snps) if vector is None else vector, 0.0)

    def projections(self, columns: Floats) -> Floats:
        """Of columns in the m dimensions: their k coordinates."""
        return columns

    def completed(self, coordinates: Floats, total: float) -> Floats:
        """Over m SNPs may still span fewer than m dimensions. What v'v leaves goes to one of the others."""
        if (missing := total - float(coordinates @ coordinates)) <= 0:
            return coordinates
        probe = np.random.default_rng(0).normal(size=len(coordinates) - 1)
        beyond = probe - self.coordinates(self.snps @ probe, 0.0)[:-1]
        if (length := float(np.linalg.norm(beyond))) < _NO_DIMENSION:
            return coordinates
        return np.asarray(coordinates + np.append(beyond * (np.sqrt(missing) / length), 0.0))

    def vector(self, coordinates: Floats, combined: Callable[[Floats], Floats]) -> Floats:
        """One within the span, in m dimensions. `combined` gives that for any weights on the rows."""
        return coordinates[:-1]

    @cached_property
    def _pseudoinverse(self) -> Floats:
        values, vectors = eigh(self.design.gram, driver="evd")
        kept = values > factor.DEPENDENT * values[-1]
        return np.asarray((vectors[:, kept] / values[kept]) @ vectors[:, kept].T)


@dataclass(frozen=True)
class _FactoredSpan(SnpSpan):
    basis: Integers  # the k rows of `snps` that are triangular
    single_precision: bool = False

    def gram(self) -> Floats:
        return factor.column_products(self.snps, self.basis, self.single_precision)

    def coordinates(self, products: Floats, total: float, vector: Floats | None = None) -> Floats:
        inside = factor.coordinates(self.snps, self.basis, products)
        outside = max(total - float(inside @ inside), 0.0) * (len(inside) < self.design.dimensions)
        return np.append(inside, sqrt(outside))

    def projections(self, columns: Floats) -> Floats:
        products = self.design.in_samples[self.basis] @ columns
        return np.asarray(solve_triangular(self.snps[self.basis], products, lower=True, check_finite=False))

    def completed(self, coordinates: Floats, total: float) -> Floats:
        return coordinates

    def vector(self, coordinates: Floats, combined: Callable[[Floats], Floats]) -> Floats:
        return combined(factor.combination(self.snps, self.basis, coordinates[:-1]))


def squared_norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def smaller_gram(snps: Floats) -> Floats:
    if not snps.size:
        return np.empty((0, 0))
    return np.asarray(blas.dsyrk(1.0, snps.T, trans=snps.shape[0] < snps.shape[1], lower=True))
