"""The SNPs of a window as the estimators see them: adjusted, standardized, and one row for each LD group.

The estimators need only the products of the SNPs with each other and with the trait. So the rows may be in
any coordinates that keep those: the m dimensions of the samples, or the k of a factor of the Gram matrix.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from hdherit.arrays import Floats, Integers
from hdherit.model.factor import DEPENDENT, factorize


@dataclass(frozen=True)
class Design:
    snps: Floats  # LD groups × m or k, each times the root of its number of copies, so that XX' is kept
    copies: Floats
    squared_norms: Floats
    gram: Floats  # lower triangle of the smaller product: m × m, or groups × groups; the latter with a basis
    dimensions: int  # m
    basis: Integers | None = None  # where `snps` is a factor of `gram`, its k rows that are triangular

    @classmethod
    def of(cls, snps: Floats, copies: Floats) -> "Design":
        return cls(snps, copies, squared_norms(snps), smaller_gram(snps), snps.shape[1])

    @classmethod
    def of_gram(cls, gram: Floats, copies: Floats, dimensions: int, rounding: float = DEPENDENT) -> "Design":
        """From the lower triangle of X'X alone, whose entries have this relative error."""
        snps, basis = factorize(gram, rounding, dimensions)
        return cls(snps, copies, gram.diagonal().copy(), gram, dimensions, basis)

    @cached_property
    def n_snps(self) -> int:
        return int(self.copies.sum())

    @cached_property
    def mean_square(self) -> float:
        """The mean eigenvalue of XX'/p: what the covariates leave of a SNP's variance, on average."""
        return float(self.squared_norms.sum()) / (self.n_snps * self.dimensions)

    def only(self, rows: Integers, copies: Floats) -> "Design":
        """These rows, which now stand for so many copies each."""
        factors = np.sqrt(copies / self.copies[rows])
        if self.basis is None:
            return Design.of(self.snps[rows] * factors[:, None], copies)
        return Design.of_gram(
            self.gram[np.ix_(rows, rows)] * np.outer(factors, factors), copies, self.dimensions
        )

    def whitened(self, sds: Floats) -> "Design":
        """With each of the m dimensions divided by its SD."""
        assert self.basis is None
        snps = self.snps / sds
        by_snp = len(snps) < self.dimensions
        gram = smaller_gram(snps) if by_snp else np.divide(self.gram, np.outer(sds, sds).T, order="F")
        return Design(snps, self.copies, squared_norms(snps), gram, self.dimensions)

    @property
    def sample_norms(self) -> Floats:
        """The diagonal of XX'."""
        assert self.basis is None
        return squared_norms(self.snps.T) if len(self.snps) < self.dimensions else self.gram.diagonal()


def squared_norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def smaller_gram(snps: Floats) -> Floats:
    if not snps.size:
        return np.empty((0, 0))
    return np.asarray(blas.dsyrk(1.0, snps.T, trans=snps.shape[0] < snps.shape[1], lower=True))
