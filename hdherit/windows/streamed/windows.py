"""The streamed windows of genes in genome order, which share their decoding and their Gram matrix."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby, pairwise

import numpy as np

from hdherit.arrays import Booleans, Integers
from hdherit.model.design import SINGLE_PRECISION_ABOVE
from hdherit.model.trait import MIN_DIMENSIONS
from hdherit.model.tridiagonal import arcsine_values
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.plan import GeneRange, WindowOptions, widest_window
from hdherit.windows.source import Held, Neighbours, WindowSource
from hdherit.windows.streamed.calls import BLOCK_VARIANTS, Calls, CallStore
from hdherit.windows.streamed.products import SAMPLES_AT_A_TIME, SharedGram
from hdherit.windows.streamed.window import most_streamed, streamed_window
from hdherit.windows.window import Window

# In doubles for each pair of SNPs: a gene's Gram matrix and its factor, and the one that genes share.
_HELD, _SHARED = 2, 0.5
_VECTORS_A_COVARIATE = 12
_DENSE_COPIES = 6
_BLOCK_BYTES = 4 * BLOCK_VARIANTS  # for each sample, while a block is decoded


class StreamedWindows(WindowSource):
    def __init__(
        self,
        cohort: Cohort,
        ranges: Sequence[GeneRange],
        options: WindowOptions,
        folds: Integers | None = None,
        shares_gram: bool = True,
    ) -> None:
        """If genes share one Gram matrix of dosages, their last digits depend on their neighbours."""
        super().__init__(cohort, ranges, options)
        self._gram, self._folds, self._shares_gram = SharedGram(), folds, shares_gram
        self._chrom: str | None = None

    def along(self, genes: Sequence[GeneRange]) -> Iterator[Neighbours]:
        following = dict(pairwise(genes))
        for _, alike in groupby(genes, key=lambda gene: gene.variants):
            yield InOneStore(list(alike), following, self)

    def window(self, gene: GeneRange, present: Booleans, following: GeneRange | None) -> Window:
        """For the samples that are present. Knowing the gene that follows only saves time."""
        if gene.chrom != self._chrom:
            self._gram.clear()
            self._chrom = gene.chrom
        calls, shared = self.read(gene)[0], 0
        if following is not None and following.chrom == gene.chrom:
            shared = max(min(gene.stop, following.stop) - max(gene.first, following.first), 0)
        shared_gram = partial(self._gram.of, next_share=shared / max(gene.n_variants, 1))
        return streamed_window(
            calls,
            self.positions[gene.chrom or ""][calls.indices],
            present,
            self.cohort.study.covariates[present],
            self.cohort.adjustment(present),
            self.options,
            shared_gram if self._shares_gram else None,
            self._folds,
        )

    def read(self, gene: GeneRange) -> tuple[Calls, Integers]:
        return self._store.read(gene.chrom or "", gene.first, gene.stop)

    @cached_property
    def _store(self) -> CallStore:
        counts = map(self._n_present, range(len(self.cohort.study.genes.ids)))
        fewest = min((count for count in counts if count > MIN_DIMENSIONS), default=0)
        return CallStore(self._reader, self.positions, self.options, fewest)

    def _n_present(self, gene: int) -> int:
        """Genes without values, as in summary statistics, have all the samples."""
        genes = self.cohort.study.genes
        return genes.n_present(gene) if genes.values.size else self.n_samples

    def genotype_bytes(self) -> int:
        return self._at_most(widest_window(self.ranges)) + _BLOCK_BYTES * self.n_samples

    def bytes(self, held: Held, measure: bool = False) -> int:
        """Unless they are measured, all the variants are taken to be common dosages with gaps."""
        return max((self._bytes(each, held, measure) for each in self.ranges if each.n_variants), default=0)

    def _at_most(self, n_variants: int) -> int:
        return (n_variants + 2 * BLOCK_VARIANTS) * self.n_samples * 17 // 8

    def _bytes(self, gene: GeneRange, held: Held, measure: bool) -> int:
        p = gene.n_variants
        stored = self._at_most(gene.n_variants)
        has_gaps = True
        n = self._n_present(gene.gene)
        if measure:
            calls = self.read(gene)[0]
            gaps = sum(block.gaps.nbytes for block in calls.blocks if block.gaps is not None)
            p = len(calls)
            stored = gaps + sum(block.codes.nbytes for block in calls.blocks)
            has_gaps = gaps > 0
        streamed = min(p, int(most_streamed(n, self._folds, hard_calls=True)))
        square, grid = streamed**2, len(arcsine_values(n)) * streamed
        # A kernel of fewer dimensions than its bound may be in double precision.
        one_window = _HELD * square + max(0.5 * square, min(streamed, SINGLE_PRECISION_ABOVE) ** 2)
        # What is held for a while: the factor before it is reordered, the grid, or an estimator's own.
        passing = max(0.5 * square, held.grids * grid + one_window * held.second_kernel)
        passing += 0 if self._folds is None else (int(self._folds.max()) + 1) * square / 2
        if held.snp_matrices:
            filled = has_gaps * (_HELD * square + stored / 8)
            passing = max(passing, held.snp_matrices * square + 8 * grid + filled)
        doubles = one_window * (1 + (self.cohort.kinship is not None)) + _SHARED * square + passing
        doubles += SAMPLES_AT_A_TIME * streamed // 2
        if p > most_streamed(n, self._folds, hard_calls=False):
            dense = (_DENSE_COPIES + held.window_copies) * p * n
            doubles = max(doubles, dense + (_DENSE_COPIES + held.sample_matrices) * n**2)
        doubles += _VECTORS_A_COVARIATE * (self.cohort.study.covariates.shape[1] + 4) * self.n_samples
        return stored + _BLOCK_BYTES * self.n_samples + int(8 * doubles)


class InOneStore(Neighbours):
    """Genes with the same variants."""

    def __init__(
        self, genes: Sequence[GeneRange], following: dict[GeneRange, GeneRange], source: StreamedWindows
    ) -> None:
        super().__init__(genes, source.options, source.n_samples)
        self._following, self._source = following, source

    def calls(self, gene: GeneRange) -> Calls:
        """Those that pass the filters in all the samples."""
        calls, outcomes = self._source.read(gene)
        return calls.only(np.flatnonzero(outcomes[calls.indices - gene.first] == 0))

    def _window(self, gene: GeneRange, present: Booleans, label: str) -> Window:
        return self._source.window(gene, present, self._following.get(gene))

    def _outcomes(self, gene: GeneRange) -> Integers:
        return self._source.read(gene)[1]
