"""Inner products of kernels between every two tissues, without forming a matrix for any pair.

A kernel A is symmetric, and over the donors of all the tissues. M_a takes a vector over donors to tissue a's
samples, and P_a then removes the covariates. So a kernel meets it through H_a = M_a'P_a M_a = D_a − U_a'U_a,
where the diagonal D_a holds each donor's number of samples, and the rows of U_a span the covariates.
The inner product of two kernels between tissues a and b is tr(H_a A H_b C), which expands to

    ⟨D_a A D_b, C⟩ − ⟨U_a A D_b, U_a C⟩ − ⟨U_b A D_a, U_b C⟩ + ⟨U_a A U_b', U_a C U_b'⟩.

So a kernel is multiplied by the covariates once, and everything else is sums of entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.adjustment import covariate_basis


@dataclass(frozen=True)
class TissueSamples:
    """Those of one tissue."""

    places: Integers  # each one's donor, who may have several
    covariates: Floats

    def among(self, chosen: Booleans) -> "TissueSamples":
        return TissueSamples(self.places[chosen], self.covariates[chosen])

    @cached_property
    def donors(self) -> Integers:
        return np.unique(self.places)

    @cached_property
    def counts(self) -> Floats:
        """The diagonal of D, over this tissue's donors."""
        return self._by_donor(np.ones(len(self.places)))

    @cached_property
    def donor_basis(self) -> Floats:
        """U, over this tissue's donors."""
        return self._by_donor(self._basis.T)

    def adjusted(self, values: Floats) -> tuple[Floats, float]:
        """For a trait's residuals y: M'y over this tissue's donors, and y'y."""
        residuals = values - self._basis @ (values @ self._basis)
        return self._by_donor(residuals), float(residuals @ residuals)

    def times_h(self, rows: Floats) -> Floats:
        """For rows over this tissue's donors."""
        return rows * self.counts - (rows @ self.donor_basis.T) @ self.donor_basis

    @cached_property
    def _basis(self) -> Floats:
        return covariate_basis(self.covariates)

    @cached_property
    def _m_transposed(self) -> sparse.csr_array:
        rows = self.donors.searchsorted(self.places)
        return sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))

    def _by_donor(self, rows: Floats) -> Floats:
        return np.asarray((self._m_transposed @ rows.T).T)


class Donors:
    """D and U of all the tissues, over all the donors."""

    def __init__(self, n_donors: int, tissues: Sequence[TissueSamples]) -> None:
        self.tissues = tissues
        self.starts = np.cumsum([0, *(len(own.donor_basis) for own in tissues)])
        self.dimensions = np.array([len(own.places) for own in tissues]) - np.diff(self.starts)
        self.counts = np.zeros((len(tissues), n_donors))  # the diagonals of D
        for row, own in zip(self.counts, tissues, strict=True):
            row[own.donors] = own.counts

    @cached_property
    def bases(self) -> Floats:
        """U, tissue below tissue."""
        bases = np.zeros((self.starts[-1], self.counts.shape[1]))
        for start, own in zip(self.starts, self.tissues, strict=False):
            bases[start : start + len(own.donor_basis), own.donors] = own.donor_basis
        return bases


class Kernel(Protocol):
    @property
    def traces(self) -> Floats:
        """For each tissue: tr D_a A."""

    @property
    def adjusted_traces(self) -> Floats:
        """For each tissue: tr H_a A."""

    def forms(self, residuals: Floats) -> Floats:
        """Tissues × tissues: y_a' A y_b, for tissues × donors or a stack of them."""

    def inner(self, other: Any) -> Floats:
        """Tissues × tissues: tr(H_a A H_b C), for a nuisance C or a kernel of the same window."""


WindowKernels = tuple[int, Sequence[Kernel]]  # after the number of SNPs


class MatrixKernel:
    """A kernel that is held as a dense or a sparse matrix."""

    def __init__(self, donors: Donors, matrix: Floats | sparse.csr_array) -> None:
        self._donors, self._matrix = donors, matrix
        self._sparse_blocks: dict[tuple[int, int], sparse.coo_array] = {}

    @cached_property
    def traces(self) -> Floats:
        return np.asarray(self._donors.counts @ self._matrix.diagonal())

    @cached_property
    def adjusted_traces(self) -> Floats:
        by_covariate = np.einsum("ij,ij->i", self._left, self._donors.bases)
        return np.asarray(self.traces - np.add.reduceat(by_covariate, self._donors.starts[:-1]))

    def forms(self, residuals: Floats) -> Floats:
        rows = residuals.reshape(-1, residuals.shape[-1])
        return np.asarray((rows @ self._matrix).reshape(residuals.shape) @ residuals.swapaxes(-1, -2))

    def between(self, a: int, left: Floats, b: int, right: Floats) -> Floats:
        """l' A r for each pair of rows, which are over the donors of tissues a and b."""
        rows, columns = (self._donors.tissues[each].donors for each in (a, b))
        if isinstance(self._matrix, np.ndarray):
            return np.asarray(np.einsum("ij,ij->i", left @ self._matrix[np.ix_(rows, columns)], right))
        if (a, b) not in self._sparse_blocks:
            self._sparse_blocks[a, b] = self._matrix[rows][:, columns].tocoo()
        block = self._sparse_blocks[a, b]
        return np.asarray((left.take(block.row, axis=1) * right.take(block.col, axis=1)) @ block.data)

    def inner(self, other: "MatrixKernel") -> Floats:
        counts, starts = self._donors.counts, self._donors.starts
        one_sided = np.empty(counts.shape)
        two_sided = np.zeros((len(counts), len(counts)))
        for a, (start, stop) in enumerate(pairwise(starts)):
            one_sided[a] = np.einsum("ij,ij->j", self._left[start:stop], other._left[start:stop])
            by_covariate = np.einsum("ij,ij->i", self._both[a], other._both[a])
            two_sided[a, a:] = two_sided[a:, a] = np.add.reduceat(by_covariate, starts[a:-1] - start)
        crossed = one_sided @ counts.T
        unprojected = counts @ ((other._matrix * self._matrix) @ counts.T)
        return np.asarray(unprojected - crossed - crossed.T + two_sided)

    @cached_property
    def _left(self) -> Floats:
        """U A"""
        return np.ascontiguousarray(self._donors.bases @ self._matrix)

    @cached_property
    def _both(self) -> list[Floats]:
        """For each tissue a: U_b A U_a' for b from a on, one below the other."""
        bases = self._donors.bases
        return [self._left[start:] @ bases[start:stop].T for start, stop in pairwise(self._donors.starts)]


def window_kernels(donors: Donors, snps: Floats, weights: Floats) -> list[MatrixKernel]:
    """Σ w xx' over SNPs × donors, for each row of `weights`."""
    scaled = (snps[own > 0] * np.sqrt(own[own > 0])[:, None] for own in weights)
    return [MatrixKernel(donors, rows.T @ rows) for rows in scaled]
