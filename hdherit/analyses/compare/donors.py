"""How the samples of each tissue relate to the donors of all the tissues.

M_a takes a vector over donors to tissue a's samples, and P_a then removes the covariates. Every kernel meets
the tissue through H_a = M_a'P_a M_a = D_a − U_a'U_a, where the diagonal D_a holds each donor's number of
samples, and the rows of U_a span the covariates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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
