"""The windows of genes in genome order, held as numbers, and their kernels in the cheapest form."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hdherit.analyses.compare.kernels import MatrixKernel, window_kernels
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.analyses.compare.sliding_ld import SlidingLd
from hdherit.analyses.compare.work import ComparisonWork, KernelsOf, WindowKernels
from hdherit.arrays import Floats
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.adjustment import adjust_for
from hdherit.windows.plan import GeneRange
from hdherit.windows.prepare import prepare_snps
from hdherit.windows.sliding import InOneStretch, SlidingWindows
from hdherit.windows.variants import LdGroups, Variants


class SlidingKernels:
    """`complete` is the model of the genes without missing values, whose windows share their LD."""

    def __init__(self, work: ComparisonWork, reader: GenotypeReader, complete: CovarianceModel) -> None:
        self._work, self._complete, self._pruned = work, complete, work.options.prune is not None
        # One kernel over all the donors serves every tissue; the model removes each one's covariates.
        self._unadjusted = adjust_for(np.empty((work.n_donors, 0)), intercept=False)
        positions = work.cohort.as_read.genotypes.positions
        self._window = SlidingWindows(
            reader, positions, work.ranges, lambda _: self._unadjusted, work.options, self._pruned
        )
        self._ld = SlidingLd(complete, work.most_by_sliding_ld, work.n_kernels)

    def along(self, genes: Sequence[GeneRange]) -> Iterator[tuple[GeneRange, KernelsOf]]:
        for neighbours in self._window.along(genes):
            yield from ((each, partial(self._kernels, neighbours, each)) for each in neighbours.genes)

    def _kernels(self, neighbours: InOneStretch, wanted: GeneRange, model: CovarianceModel) -> WindowKernels:
        work = self._work
        if self._pruned:
            dosages = neighbours.dosages(wanted, np.ones(work.n_donors, dtype=bool))
            own = prepare_snps(dosages, self._unadjusted, work.options, work.matched.genes.ids[wanted.gene])
            variants, groups, snps = own.variants, own.groups, own.snps
        else:
            variants, (groups, snps) = neighbours.variants, neighbours.snps(wanted)
        n_snps, count = int(groups.copies.sum()), len(snps)
        if not count:
            return 0, []
        slides = model is self._complete and count <= work.most_by_sliding_ld
        if slides:
            groups, snps = neighbours.snps(wanted._replace(stop=max(wanted.stop, self._ld.end(wanted.chrom))))
        weights = self._weights(variants, groups, snps)
        if slides or count * work.n_samples <= work.n_donors**2:
            ld = self._ld if slides else SlidingLd(model, count, work.n_kernels)
            return n_snps, ld.kernels(wanted.chrom, groups, snps, weights, count)
        if not self._pruned and work.n_kernels == 1 and count >= work.n_donors:
            gram = neighbours.window(wanted).design.gram
            return n_snps, [MatrixKernel(model.donors, np.where(np.tri(len(gram), dtype=bool), gram, gram.T))]
        return n_snps, window_kernels(model.donors, snps, weights)

    def _weights(self, variants: Variants, groups: LdGroups, snps: Floats) -> Floats:
        if (populations := self._work.populations) is None:
            return np.ones((1, len(snps)))
        rows = variants.indices.searchsorted(groups.indices)
        in_copies = (variants.divisors[rows] / np.sqrt(groups.copies))[:, None]
        means = variants.mean[rows, None] + in_copies * (snps @ populations.shares.T)
        return populations.kernel_weights(means, variants.divisors[rows])
