"""The k ≤ min(m, p) dimensions that a window's SNPs can span.

The kernel is 0 in every other direction, so all that matters of a vector there is its length. A vector
therefore has k + 1 coordinates: k in the span, and the length of what lies outside it.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np
from scipy.linalg import eigh

from hdherit.arrays import Floats, Integers
from hdherit.model import factor
from hdherit.model.design import Design

# A larger kernel that came from a Gram matrix is decomposed in single precision, in half the time. Only the
# kernel is rounded, not the trait's coordinates, and estimates move by about 1e-5 standard errors.
SINGLE_PRECISION_ABOVE = 2500


@dataclass(frozen=True)
class SnpSpan:
    design: Design
    snps: Floats  # the design's rows, in k coordinates
    basis: Integers | None  # the k whose rows of `snps` are triangular; None if the coordinates are all m

    @classmethod
    def of(cls, design: Design) -> "SnpSpan":
        if design.basis is not None or len(design.snps) >= design.dimensions:
            return cls(design, design.snps, design.basis)
        return cls(design, *factor.factorize(design.gram))

    def gram(self) -> Floats:
        """A new k × k array, with XX' in its lower triangle."""
        if self.basis is None:
            return np.array(self.design.gram, order="F")
        is_large = self.design.basis is not None and len(self.basis) > SINGLE_PRECISION_ABOVE
        return factor.column_products(self.snps, self.basis, single=is_large)

    def coordinates(self, products: Floats, total: float, vector: Floats | None = None) -> Floats:
        """Those of a vector v, from X'v and v'v. Giving v itself, in m dimensions, can save time."""
        if self.basis is not None:
            inside = factor.coordinates(self.snps, self.basis, products)
        elif vector is not None:
            return np.append(vector, 0.0)
        else:
            inside = self._pseudoinverse @ (products @ self.snps)
        outside = max(total - float(inside @ inside), 0.0)
        if len(inside) == self.design.dimensions:
            outside = 0.0
        return np.append(inside, sqrt(outside))

    @cached_property
    def _pseudoinverse(self) -> Floats:
        values, vectors = eigh(self.design.gram, driver="evd")
        kept = values > factor.DEPENDENT * values[-1]
        return np.asarray((vectors[:, kept] / values[kept]) @ vectors[:, kept].T)

    def weights(self, coordinates: Floats) -> Floats:
        """A vector within the span, as a combination of the design's rows."""
        assert self.basis is not None
        return factor.combination(self.snps, self.basis, coordinates[:-1])
