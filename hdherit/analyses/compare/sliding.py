"""The kernels of a moving window in their cheapest form. In the sums of `ld.py`, only new SNPs cost time."""

from collections.abc import Sequence

import numpy as np

from hdherit.analyses.compare.ancestry import Populations
from hdherit.analyses.compare.kernels import MatrixKernel, TissueSamples, WindowKernels, window_kernels
from hdherit.analyses.compare.ld import (
    SNPS_AT_ONCE,
    SummedKernel,
    n_own_terms,
    own_terms,
    pair_terms,
    summed_kernels,
)
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.arrays import Floats
from hdherit.windows.plan import GeneRange
from hdherit.windows.source import Neighbours
from hdherit.windows.stretch import RowBuffer
from hdherit.windows.variants import LdGroups
from hdherit.windows.window import Window


class SlidingLd:
    """Right for any order of calls. `widest` is the most SNPs that a window may have."""

    def __init__(self, model: CovarianceModel, widest: int, n_kernels: int) -> None:
        self._model, capacity = model, widest + widest // 2
        self._chrom: str | None = None
        self._held = np.empty((0, 2))  # each row's first variant and number of copies, which identify it
        self._paired = 0  # so many rows, from the first, have been multiplied by one another
        # A row for each SNP. Its pairs with later SNPs are its own, so that they leave with it.
        self._own = RowBuffer(capacity, n_own_terms(model))
        self._pairs = RowBuffer(capacity, n_kernels * len(model.donors.tissues) ** 2)

    def kernels(
        self, chrom: str | None, groups: LdGroups, snps: Floats, weights: Floats, count: int
    ) -> Sequence[SummedKernel]:
        """One for each row of `weights`, of the first `count` SNPs. A SNP's weights must never change.

        The SNPs after those save starting again where a long gene holds a short one, so that a window ends
        before the last one did.
        """
        given = np.column_stack([groups.indices, groups.copies])
        self._drop(int(self._held[:, 0].searchsorted(given[0, 0])))
        if chrom != self._chrom or not np.array_equal(self._held, given[: len(self._held)]):
            self._drop(len(self._held))
        for first in range(len(self._held), count, SNPS_AT_ONCE):
            entering = snps[first : min(first + SNPS_AT_ONCE, count)]
            self._own.append(own_terms(self._model, entering))
            self._pairs.append(np.zeros((len(entering), self._pairs.rows.shape[1])))
        self._chrom, self._held = chrom, given[: max(count, len(self._held))]

        sign, (start, stop) = 1 if count > self._paired else -1, sorted((self._paired, count))
        for first in range(start, stop, SNPS_AT_ONCE):
            end = min(first + SNPS_AT_ONCE, stop)
            ld = np.array([_ld(tissue, snps[:end], first) for tissue in self._model.donors.tissues])
            self._pairs.rows[:end] += sign * pair_terms(ld, weights[:, first:end])
        self._paired = count
        terms = self._own.rows[:count], self._pairs.rows[:count]
        return summed_kernels(self._model, lambda rows: rows @ snps[:count].T, weights[:, :count], *terms)

    def end(self, chrom: str | None) -> int:
        """The variant up to which `kernels` would like to be given SNPs."""
        return int(self._held[-1, 0]) + 1 if chrom == self._chrom and len(self._held) else 0

    def _drop(self, count: int) -> None:
        self._own.drop(count)
        self._pairs.drop(count)
        self._held, self._paired = self._held[count:], max(self._paired - count, 0)


def _ld(tissue: TissueSamples, snps: Floats, first: int) -> Floats:
    """x_i'H x_j for every SNP i, and each j from `first` on."""
    adjusted = tissue.times_h(snps[first:].take(tissue.donors, axis=1))
    # Multiplying by some zeros is cheaper than picking out the tissue's donors.
    if 2 * len(tissue.donors) >= snps.shape[1]:
        padded = np.zeros((len(adjusted), snps.shape[1]))
        padded[:, tissue.donors] = adjusted
        return snps @ padded.T
    blocks = np.split(snps, range(SNPS_AT_ONCE, len(snps), SNPS_AT_ONCE))
    return np.vstack([block.take(tissue.donors, axis=1) @ adjusted.T for block in blocks])


class SlidingKernels:
    """`complete` models the genes without missing values. Their windows of up to `most` SNPs share LD."""

    def __init__(self, complete: CovarianceModel, populations: Populations | None, most: int) -> None:
        self._complete, self._populations, self._most = complete, populations, most
        self._n_kernels = 1 if populations is None else Populations.N_KERNELS
        self._ld = SlidingLd(complete, most, self._n_kernels)

    def of(
        self, neighbours: Neighbours, wanted: GeneRange, label: str, model: CovarianceModel
    ) -> WindowKernels:
        window, donors = neighbours.window(wanted, label=label), model.donors
        n_snps, (count, n_donors) = window.design.n_snps, window.design.snps.shape
        if not count:
            return 0, []
        if slides := model is self._complete and count <= self._most:
            window = neighbours.window(wanted._replace(stop=max(wanted.stop, self._ld.end(wanted.chrom))))
        snps, weights = window.design.snps, self._weights(window)
        if slides or count * np.count_nonzero(self._complete.donors.counts) <= n_donors**2:
            ld = self._ld if slides else SlidingLd(model, count, self._n_kernels)
            return n_snps, ld.kernels(wanted.chrom, window.groups, snps, weights, count)
        if self._n_kernels == 1 and count >= n_donors:
            gram = window.design.gram
            return n_snps, [MatrixKernel(donors, np.where(np.tri(len(gram), dtype=bool), gram, gram.T))]
        return n_snps, window_kernels(donors, snps, weights)

    def _weights(self, window: Window) -> Floats:
        variants, groups = window.variants, window.groups
        if self._populations is None:
            return np.ones((1, len(groups)))
        rows = variants.indices.searchsorted(groups.indices)
        in_copies = (variants.divisors[rows] / np.sqrt(groups.copies))[:, None]
        means = variants.mean[rows, None] + in_copies * (window.design.snps @ self._populations.shares.T)
        return self._populations.kernel_weights(means, variants.divisors[rows])
