"""The windows of genes in genome order, which share their decoding and their Gram matrix."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.adjustment import Adjustment
from hdherit.model.design import Design
from hdherit.windows.buffer import buffer_rows
from hdherit.windows.downdate import MOST_ABSENT, AmongSamples, downdated
from hdherit.windows.gram import SlidingGram
from hdherit.windows.options import WindowOptions
from hdherit.windows.plan import GeneRange, widest_window
from hdherit.windows.prepare import Dosages
from hdherit.windows.source import Neighbours
from hdherit.windows.stretch import Stretch, StretchReader, WindowEdges
from hdherit.windows.variants import LdGroups, Variants
from hdherit.windows.window import HeldBySample, Window, build_window

_MOST_NEIGHBOURS = 16
# Phenotypes with one window, such as a gene's splice junctions, share more by staying together.
_MOST_IN_ONE_WINDOW = 256


class InOneStretch(Neighbours):
    """A few genes, and a stretch that holds all their windows."""

    def __init__(self, genes: Sequence[GeneRange], stretch: Stretch, source: "SlidingWindows") -> None:
        super().__init__(genes, source.options, source.adjustment.n_samples)
        self._stretch, self._source, self._adjustment = stretch, source, source.adjustment

    @property
    def variants(self) -> Variants:
        """Those of the whole stretch that pass the filters."""
        return self._stretch.variants

    def _window(self, gene: GeneRange, present: Booleans, label: str) -> Window:
        n_absent, is_pruned = np.count_nonzero(~present), self._options.prune is not None
        if not (n_absent or is_pruned):
            rows = self.rows(gene)
            design = replace(rows.design, gram=self._source.gram.of(self._stretch, gene))
            return self._with_samples(gene, rows.variants, rows.groups, design, self._adjustment, slice(None))
        can_downdate = not is_pruned and self._adjustment.background is None
        if can_downdate and n_absent <= MOST_ABSENT * self._adjustment.dimensions:
            adjustment = AmongSamples.of(self._adjustment, present)
            parts = downdated(self._stretch, gene.first, gene.stop, adjustment, self._options)
            return self._with_samples(gene, *parts, adjustment, present)
        return build_window(self.dosages(gene, present), self._source.adjust(present), self._options, label)

    def rows(self, gene: GeneRange) -> Window:
        variants, (groups, snps) = self.variants[self.variants.places(gene.first, gene.stop)], self.snps(gene)
        design = Design(snps, groups.copies, groups.squared_norms, np.empty((0, 0)), snps.shape[1])
        return Window(variants, groups, design, self._options.scale)

    def _with_samples(
        self,
        gene: GeneRange,
        variants: Variants,
        groups: LdGroups,
        design: Design,
        adjustment: Adjustment,
        samples: Booleans | slice,
    ) -> Window:
        def as_read() -> Floats:
            dosages = self._stretch.dosages_between(gene.first, gene.stop)[variants.indices - gene.first]
            return dosages[:, samples]

        def read_centred() -> Floats:
            dosages = as_read()
            dosages -= variants.mean[:, None]
            dosages[np.isnan(dosages)] = 0
            return dosages

        by_sample = HeldBySample(adjustment, read_centred, lambda: np.isnan(as_read()))
        return Window(variants, groups, design, self._options.scale, by_sample)

    def snps(self, gene: GeneRange) -> tuple[LdGroups, Floats]:
        """The rows of the window's design, without the cost of its Gram matrix."""
        rows = self._stretch.groups.places(gene.first, gene.stop)
        return self._stretch.groups[rows], self._stretch.snps[rows]

    def dosages(self, gene: GeneRange, samples: Booleans) -> Dosages:
        """A copy, from which a window of the gene's own can be built."""
        values = np.compress(samples, self._stretch.dosages_between(gene.first, gene.stop), axis=1)
        return Dosages(values, gene.first, self._stretch.chromosome.positions[gene.first : gene.stop])

    def products(self, responses: Mapping[GeneRange, Floats]) -> dict[GeneRange, Floats]:
        """In one pass, since a window is too large for the cache. A background weights each gene anew."""
        if not responses or self._adjustment.background is not None:
            return {}
        groups = self._stretch.groups
        rows = groups.places(min(gene.first for gene in responses), max(gene.stop for gene in responses))
        products, covered = self._stretch.snps[rows] @ np.array(list(responses.values())).T, groups[rows]
        return {
            gene: products[covered.places(gene.first, gene.stop), column]
            for column, gene in enumerate(responses)
        }

    def _outcomes(self, gene: GeneRange) -> Integers:
        return self._stretch.outcomes[gene.first - self._stretch.first : gene.stop - self._stretch.first]


class SlidingWindows:
    """`ranges` are those of all the genes that it may be asked for. `adjust` is for some samples, or all."""

    def __init__(
        self,
        reader: GenotypeReader,
        positions: Mapping[str, Integers],
        ranges: Sequence[GeneRange],
        adjust: Callable[[Booleans | None], Adjustment],
        options: WindowOptions,
        keep_as_read: bool,
    ) -> None:
        self.adjust, self.adjustment, self.options, self.gram = adjust, adjust(None), options, SlidingGram()
        self._positions, self._ranges = positions, ranges
        unpruned = WindowOptions(
            maf=options.maf, geno=options.geno, scale=options.scale, least_carriers=options.least_carriers
        )
        self._capacity = buffer_rows(widest_window(ranges), self.adjustment.n_samples)
        self._reader = StretchReader(reader, self.adjustment, unpruned, self._capacity, keep_as_read)
        self._chromosome: WindowEdges | None = None
        self._last: GeneRange | None = None

    def along(self, genes: Sequence[GeneRange]) -> Iterator[InOneStretch]:
        together: list[GeneRange] = []
        first = stop = 0
        for gene in genes:
            if together and not self._joins(gene, together, first, stop):
                yield self._read(together, first, stop)
                together = []
            if not together:
                first, stop = self._first_needed(gene), gene.stop
            together.append(gene)
            stop = max(stop, gene.stop)
        if together:
            yield self._read(together, first, stop)

    def _joins(self, gene: GeneRange, together: Sequence[GeneRange], first: int, stop: int) -> bool:
        if gene.variants == together[-1].variants:
            return len(together) < _MOST_IN_ONE_WINDOW
        room = buffer_rows(gene.n_variants, self.adjustment.n_samples)
        adjoins = gene.chrom == together[0].chrom and gene.first <= stop
        return adjoins and len(together) < _MOST_NEIGHBOURS and gene.stop <= max(stop, first + room)

    def _first_needed(self, gene: GeneRange) -> int:
        """The start of the last window, if its Gram matrix is worth updating and there is room."""
        last = self._last
        if last is None or last.chrom != gene.chrom or gene.stop - last.first > self._capacity:
            return gene.first
        leaving, staying = gene.first - last.first, min(last.stop, gene.stop) - gene.first
        return last.first if 0 <= leaving < staying else gene.first

    def _read(self, genes: Sequence[GeneRange], first: int, stop: int) -> InOneStretch:
        self._last, chrom = genes[-1], genes[0].chrom
        assert chrom is not None
        if self._chromosome is None or self._chromosome.name != chrom:
            edges = [edge for each in self._ranges if each.chrom == chrom for edge in (each.first, each.stop)]
            self._chromosome = WindowEdges(chrom, self._positions[chrom], np.sort(edges))
        stretch = self._reader.read(self._chromosome, first, stop)
        return InOneStretch(genes, stretch, self)
