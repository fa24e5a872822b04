"""The windows of genes in genome order, which share their decoding and their Gram matrix."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.adjustment import Adjustment
from hdherit.model.design import Design
from hdherit.model.families import nbytes
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.downdate import MOST_ABSENT, AmongSamples, downdated
from hdherit.windows.plan import GeneRange, WindowOptions, widest_window
from hdherit.windows.prepare import Dosages
from hdherit.windows.source import Held, Neighbours, WindowSource
from hdherit.windows.stretch import SlidingGram, Stretch, StretchReader, WindowEdges, block_rows, buffer_rows
from hdherit.windows.variants import LdGroups, Variants
from hdherit.windows.window import HeldBySample, Window, build_window

_MOST_NEIGHBOURS = 32
# Phenotypes with one window, such as a gene's splice junctions, share more by staying together.
_MOST_IN_ONE_WINDOW = 256
# Small windows are fitted in batches, with up to this many genotypes in all.
_IN_A_BATCH = 2**20
# The Gram matrix, its factor, and the copies that the decomposition makes.
_SQUARE_MATRICES = 6
_BLOCK_COPIES = 6
# A gene's own window as read, filtered, merged and adjusted, and its squares.
_OWN_WINDOW_COPIES = 5
# A background needs the window whitened twice and inverted, and a gene with missing values its own kinship.
_BACKGROUND_COPIES, _BACKGROUND_SQUARES, _OWN_KINSHIP_SQUARES = 5, 5, 6


class InOneStretch(Neighbours):
    """A few genes, and a stretch that holds all their windows."""

    def __init__(self, genes: Sequence[GeneRange], stretch: Stretch, source: "SlidingWindows") -> None:
        super().__init__(genes, source.options, source.n_samples)
        self._stretch, self._source, self._adjustment = stretch, source, source.adjust(None)

    def _window(self, gene: GeneRange, present: Booleans, label: str) -> Window:
        n_absent, is_pruned = np.count_nonzero(~present), self._options.prune is not None
        if not (n_absent or is_pruned):
            stretch, rows = self._stretch, self._stretch.groups.places(gene.first, gene.stop)
            variants = stretch.variants[stretch.variants.places(gene.first, gene.stop)]
            groups, gram = stretch.groups[rows], partial(self._source.gram.of, stretch, gene)
            design = Design(
                stretch.snps[rows], groups.copies, groups.squared_norms, stretch.snps.shape[1], gram
            )
            return self._with_samples(gene, variants, groups, design, self._adjustment, slice(None))
        can_downdate = not is_pruned and self._adjustment.background is None
        if can_downdate and n_absent <= MOST_ABSENT * self._adjustment.dimensions:
            adjustment = AmongSamples.of(self._adjustment, present)
            parts = downdated(self._stretch, gene.first, gene.stop, adjustment, self._options)
            return self._with_samples(gene, *parts, adjustment, present)
        values = np.compress(present, self._stretch.dosages_between(gene.first, gene.stop), axis=1)
        dosages = Dosages(values, gene.first, self._stretch.chromosome.positions[gene.first : gene.stop])
        return build_window(dosages, self._source.adjust(present), self._options, label)

    def _with_samples(
        self,
        gene: GeneRange,
        variants: Variants,
        groups: LdGroups,
        design: Design,
        adjustment: Adjustment,
        samples: Booleans | slice,
    ) -> Window:
        stretch = self._stretch

        def as_read(places: Integers | slice = slice(None)) -> Floats:
            dosages = stretch.dosages_between(gene.first, gene.stop)[variants.indices[places] - gene.first]
            return dosages[:, samples]

        def read_centred(places: Integers | slice) -> Floats:
            dosages = as_read(places)
            dosages -= variants.mean[places, None]
            dosages[np.isnan(dosages)] = 0
            return dosages

        has_gaps = stretch.has_gaps[gene.first - stretch.first : gene.stop - stretch.first].any()
        by_sample = HeldBySample(
            adjustment, read_centred, (lambda: np.isnan(as_read())) if has_gaps else None
        )
        return Window(variants, groups, design, self._options.scale, by_sample)

    def batches(self) -> list[list[GeneRange]]:
        batches: list[list[GeneRange]] = []
        room, (n, m) = 0, self._adjustment.shape
        for gene in self.genes:
            # A Gram matrix of the samples is overwritten by the next window's, and a background takes copies.
            can_share = gene.n_variants < m and self._adjustment.background is None
            size = gene.n_variants * n if can_share else _IN_A_BATCH + 1
            if size > room or not batches:
                batches.append([])
                room = _IN_A_BATCH
            batches[-1].append(gene)
            room -= size
        return batches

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


class SlidingWindows(WindowSource):
    def __init__(
        self,
        cohort: Cohort,
        ranges: Sequence[GeneRange],
        options: WindowOptions,
        own_windows: bool,
        keep_as_read: bool,
        adjust: Callable[[Booleans | None], Adjustment] | None = None,
    ) -> None:
        """With `own_windows`, some genes have their own SNPs or samples. `adjust` replaces the cohort's."""
        super().__init__(cohort, ranges, options)
        self.adjust, self.gram = adjust or cohort.adjustment, SlidingGram()
        self._own_windows = own_windows
        self._keeps = own_windows or keep_as_read
        self._widest = widest_window(ranges)
        self._capacity = buffer_rows(self._widest, self.n_samples)
        self._chromosome: WindowEdges | None = None
        self._last: GeneRange | None = None

    @cached_property
    def _stretches(self) -> StretchReader:
        own = self.options
        unpruned = WindowOptions(
            maf=own.maf, geno=own.geno, scale=own.scale, least_carriers=own.least_carriers
        )
        return StretchReader(self._reader, self.adjust(None), unpruned, self._capacity, self._keeps)

    def genotype_bytes(self) -> int:
        rows = (1 + self._keeps) * self._capacity + _OWN_WINDOW_COPIES * self._own_windows * self._widest
        return 8 * self.n_samples * (rows + _BLOCK_COPIES * block_rows(self.n_samples))

    def bytes(self, held: Held, measure: bool = False) -> int:
        n, p, kinship = self.n_samples, self._widest, self.cohort.kinship
        doubles = n * (held.window_copies * p + _BLOCK_COPIES * self.cohort.study.covariates.shape[1])
        doubles += _SQUARE_MATRICES * min(p, n) ** 2 + held.sample_matrices * n**2
        if kinship is not None:
            doubles += _BACKGROUND_COPIES * p * n + _BACKGROUND_SQUARES * min(p, n) ** 2
            doubles += _OWN_KINSHIP_SQUARES * nbytes(kinship) // 8 * self._own_windows
        return self.genotype_bytes() + 8 * int(doubles)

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
        room = buffer_rows(gene.n_variants, self.n_samples)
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
            edges = [edge for each in self.ranges if each.chrom == chrom for edge in (each.first, each.stop)]
            self._chromosome = WindowEdges(chrom, self.positions[chrom], np.sort(edges))
        stretch = self._stretches.read(self._chromosome, first, stop)
        return InOneStretch(genes, stretch, self)
