"""A window's distinct SNPs, which are what is fitted, and the way back to its variants."""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.design import Design
from hdherit.windows.window import Window


@dataclass(frozen=True)
class DistinctSnps:
    """One row for each group of variants in perfect LD."""

    kept: Integers  # for each row, the first of the design's that equals it
    rows: Integers  # for each variant
    signs: Floats  # for each variant: −1 if it is its row negated
    divisors: Floats  # for each variant

    @classmethod
    def of(cls, window: Window) -> "DistinctSnps":
        # The window's own groups stop at other genes' edges, and no result may depend on those.
        firsts, signs = window.design.first_copies()
        kept, rows = np.unique(firsts, return_inverse=True)
        variants = window.variants
        return cls(kept, rows[window.rows], signs[window.rows] * variants.sign, variants.divisors)

    def snps(self, rows: Floats, copies: Floats) -> Floats:
        """Standardized and adjusted, from a design's rows in any coordinates."""
        snps = rows[self.kept]
        snps /= np.sqrt(copies[self.kept])[:, None]
        return snps

    def fitted(self, design: Design, weights: Floats) -> Floats:
        """Xb for each row of `weights`."""
        spread = np.zeros((len(weights), len(design.snps)))
        spread[:, self.kept] = weights / np.sqrt(design.copies[self.kept])
        return spread @ design.snps

    def total(self, values: Floats | Booleans) -> Floats:
        """For each row, the sum over its variants."""
        return np.bincount(self.rows, values).astype(np.float64)

    def shared(self, values: Floats, among: Booleans | Floats | None = None) -> Floats:
        """Each row's value, split equally among its variants, among these ones, or in these proportions."""
        takers = np.ones(len(self.rows), dtype=bool) if among is None else among
        return np.asarray(
            takers * (values / np.where((totals := self.total(takers)) > 0, totals, 1))[self.rows]
        )

    def per_allele(self, weights: Floats, among: Booleans | None = None) -> Floats:
        """The rows' weights, as each variant's for a copy of its counted allele."""
        return self.shared(weights, among) * self.signs / self.divisors + 0.0  # adding 0 turns −0 into 0
