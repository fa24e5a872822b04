"""The streamed windows of genes in genome order, which share their decoding and their Gram matrix."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise

from hdherit.arrays import Booleans, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.options import WindowOptions
from hdherit.windows.plan import GeneRange
from hdherit.windows.source import Neighbours
from hdherit.windows.streamed.shared import SharedGram
from hdherit.windows.streamed.store import CallStore, fewest_samples
from hdherit.windows.streamed.window import streamed_window
from hdherit.windows.window import Window


class StreamedWindows:
    def __init__(
        self, reader: GenotypeReader, cohort: Cohort, options: WindowOptions, folds: Integers | None = None
    ) -> None:
        self.cohort, self.options, self._positions = cohort, options, cohort.study.genotypes.positions
        self._store = CallStore(reader, self._positions, options, fewest_samples(cohort.study))
        self._gram, self._folds = SharedGram(), folds
        self._chrom: str | None = None

    def along(self, genes: Sequence[GeneRange]) -> Iterator[Neighbours]:
        following = dict(pairwise(genes))
        for _, alike in groupby(genes, key=lambda gene: gene.variants):
            yield _WithOneWindow(list(alike), following, self)

    def window(self, gene: GeneRange, present: Booleans, following: GeneRange | None) -> Window:
        """For the samples that are present. Knowing the gene that follows only saves time."""
        assert gene.chrom is not None
        if gene.chrom != self._chrom:
            self._gram.clear()
            self._chrom = gene.chrom
        calls, _ = self._store.read(gene.chrom, gene.first, gene.stop)
        shared = 0
        if following is not None and following.chrom == gene.chrom:
            shared = max(min(gene.stop, following.stop) - max(gene.first, following.first), 0)
        return streamed_window(
            calls,
            self._positions[gene.chrom][calls.indices],
            present,
            self.cohort.study.covariates[present],
            self.cohort.adjustment(present),
            self.options,
            partial(self._gram.of, next_share=shared / max(gene.n_variants, 1)),
            self._folds,
        )

    def outcomes(self, gene: GeneRange) -> Integers:
        assert gene.chrom is not None
        return self._store.read(gene.chrom, gene.first, gene.stop)[1]


class _WithOneWindow(Neighbours):
    def __init__(
        self, genes: Sequence[GeneRange], following: dict[GeneRange, GeneRange], source: StreamedWindows
    ) -> None:
        super().__init__(genes, source.options, len(source.cohort.study.samples))
        self._following, self._source = following, source

    def _window(self, gene: GeneRange, present: Booleans, label: str) -> Window:
        return self._source.window(gene, present, self._following.get(gene))

    def _outcomes(self, gene: GeneRange) -> Integers:
        return self._source.outcomes(gene)
