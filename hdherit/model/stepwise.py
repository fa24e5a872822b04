"""Forward selection of SNPs by least squares. Each caller has its own score, and its own rule to stop.

It is a pivoted Cholesky factorization of X'X, so a step costs one pass over the window.
"""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdherit.arrays import Booleans, Floats


class Stepwise:
    """`snps` has a row for each SNP, and `squares` their sums of squares. It has the precision of X'y."""

    def __init__(
        self, snps: NDArray[Any], products: NDArray[Any], squares: NDArray[Any], most: int, ridge: float = 0.0
    ) -> None:
        self.chosen: list[int] = []
        # Both are of what the SNPs that were taken out leave.
        self.products, self.remaining = products, squares.astype(products.dtype) + ridge
        self._snps, self._overlaps = snps, np.zeros((most, len(snps)), products.dtype)

    def gains(self, usable: Booleans | None = None) -> Floats:
        """What each SNP would explain next; 0 for one that is not usable."""
        usable = self.remaining > 0 if usable is None else usable
        return np.asarray(self.products**2 / np.where(usable, self.remaining, np.inf))

    def choose(self, snp: int) -> float:
        """Returns the trait's coordinate along what the SNP adds. Nothing is taken out yet."""
        self._overlaps[len(self.chosen), snp] = pivot = np.sqrt(self.remaining[snp])
        self.chosen.append(snp)
        return float(self.products[snp] / pivot)

    def take_out(self) -> Floats:
        """Takes the last choice out of the trait and all the SNPs, and returns their coordinates along it."""
        snp, step = self.chosen[-1], len(self.chosen) - 1
        earlier, overlaps, pivot = self._overlaps[:step], self._overlaps[step], self._overlaps[step, snp]
        overlaps[:] = (self._snps @ self._snps[snp] - earlier[:, snp] @ earlier) / pivot
        self.products = self.products - overlaps * (self.products[snp] / pivot)
        self.remaining -= overlaps**2
        self.remaining[snp] = 0
        return np.asarray(overlaps)

    @property
    def factor(self) -> Floats:
        """Cholesky's, of the products of the chosen SNPs without a ridge. It is triangular to rounding."""
        return np.asarray(self._overlaps[: len(self.chosen), self.chosen].T)

    @property
    def directions(self) -> Floats:
        """Orthonormal rows: what each chosen SNP adds to those before it."""
        rows = self._snps[self.chosen].astype(np.float64)
        for step, row in enumerate(rows):
            row -= (rows[:step] @ row) @ rows[:step]
            row /= sqrt(row @ row)
        return np.asarray(rows)


def ridge_weights(snps: NDArray[Any], target: Floats, ridge: float) -> Floats:
    """Of the few SNPs that were chosen."""
    snps = snps.astype(np.float64)
    return np.asarray(np.linalg.solve(snps @ snps.T + ridge * np.eye(len(snps)), snps @ target))
