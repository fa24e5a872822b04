"""The windows of genes in genome order, held as numbers, and their kernels in the cheapest form."""

import numpy as np

from hdherit.analyses.compare.ancestry import Populations
from hdherit.analyses.compare.kernels import MatrixKernel, WindowKernels, window_kernels
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.analyses.compare.sliding_ld import SlidingLd
from hdherit.arrays import Floats
from hdherit.windows.plan import GeneRange
from hdherit.windows.source import Neighbours
from hdherit.windows.window import Window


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
