"""The windows of genes in genome order, which share their decoding and their Gram matrix."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.adjustment import Adjustment
from hdherit.model.design import Design
from hdherit.model.filters import OUTCOMES
from hdherit.windows.buffer import buffer_rows
from hdherit.windows.downdate import AmongSamples, downdated
from hdherit.windows.gram import SlidingGram
from hdherit.windows.options import WindowOptions
from hdherit.windows.plan import GeneRange, widest_window
from hdherit.windows.prepare import Dosages
from hdherit.windows.stretch import Chromosome, Stretch, StretchReader
from hdherit.windows.variants import LdGroups, Variants
from hdherit.windows.window import HeldBySample, Window

_MOST_NEIGHBOURS = 16
# Phenotypes with one window, such as a gene's splice junctions, share more by staying together.
_MOST_IN_ONE_WINDOW = 256


@dataclass(frozen=True)
class Neighbours:
    """A few genes, and a stretch that holds all their windows. It lasts until the next is asked for."""

    genes: Sequence[GeneRange]
    _stretch: Stretch
    _gram: SlidingGram
    _adjustment: Adjustment
    _options: WindowOptions

    @property
    def variants(self) -> Variants:
        """Those of the whole stretch that pass the filters."""
        return self._stretch.variants

    def window(self, gene: GeneRange) -> Window:
        """On all the samples, and not pruned. Its Gram matrix lasts until the next window is asked for."""
        stretch = self._stretch
        variants = stretch.variants[stretch.variants.places(gene.first, gene.stop)]
        groups, snps = self.snps(gene)
        design = Design(
            snps, groups.copies, groups.squared_norms, self._gram.of(stretch, gene), snps.shape[1]
        )
        return self._with_samples(gene, variants, groups, design, self._adjustment, slice(None))

    def window_among(self, gene: GeneRange, present: Booleans) -> Window:
        """On these samples, which are most of them. There must be no background."""
        adjustment = AmongSamples.of(self._adjustment, present)
        parts = downdated(self._stretch, gene.first, gene.stop, adjustment, self._options)
        return self._with_samples(gene, *parts, adjustment, present)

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
        """X'y for several genes in one pass, since a window is too large for the cache."""
        if not responses:
            return {}
        groups = self._stretch.groups
        rows = groups.places(min(gene.first for gene in responses), max(gene.stop for gene in responses))
        products, covered = self._stretch.snps[rows] @ np.array(list(responses.values())).T, groups[rows]
        return {
            gene: products[covered.places(gene.first, gene.stop), column]
            for column, gene in enumerate(responses)
        }

    def filter_counts(self, gene: GeneRange) -> tuple[int, ...]:
        """The variants that no earlier gene has, counted in the order of OUTCOMES."""
        outcomes = self._stretch.outcomes[gene.unseen - self._stretch.first : gene.stop - self._stretch.first]
        return tuple(np.bincount(outcomes, minlength=len(OUTCOMES)).tolist())


class SlidingWindow:
    """`ranges` are those of all the genes that it may be asked for."""

    def __init__(
        self,
        reader: GenotypeReader,
        positions: Mapping[str, Integers],
        ranges: Sequence[GeneRange],
        adjustment: Adjustment,
        options: WindowOptions,
        keep_as_read: bool,
    ) -> None:
        self._positions, self._ranges, self._adjustment = positions, ranges, adjustment
        self._options = WindowOptions(  # never pruned
            maf=options.maf, geno=options.geno, scale=options.scale, least_carriers=options.least_carriers
        )
        self._capacity = buffer_rows(widest_window(ranges), adjustment.n_samples)
        self._reader = StretchReader(reader, adjustment, self._options, self._capacity, keep_as_read)
        self._gram = SlidingGram()
        self._chromosome: Chromosome | None = None
        self._last: GeneRange | None = None

    def along(self, genes: Iterable[GeneRange]) -> Iterator[Neighbours]:
        """Genes on genotyped chromosomes, in the order of the plan."""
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
        room = buffer_rows(gene.n_variants, self._adjustment.n_samples)
        adjoins = gene.chrom == together[0].chrom and gene.first <= stop
        return adjoins and len(together) < _MOST_NEIGHBOURS and gene.stop <= max(stop, first + room)

    def _first_needed(self, gene: GeneRange) -> int:
        """The start of the last window, if its Gram matrix is worth updating and there is room."""
        last = self._last
        if last is None or last.chrom != gene.chrom or gene.stop - last.first > self._capacity:
            return gene.first
        leaving, staying = gene.first - last.first, min(last.stop, gene.stop) - gene.first
        return last.first if 0 <= leaving < staying else gene.first

    def _read(self, genes: Sequence[GeneRange], first: int, stop: int) -> Neighbours:
        self._last, chrom = genes[-1], genes[0].chrom
        assert chrom is not None
        if self._chromosome is None or self._chromosome.name != chrom:
            edges = [edge for each in self._ranges if each.chrom == chrom for edge in (each.first, each.stop)]
            self._chromosome = Chromosome(chrom, self._positions[chrom], np.sort(edges))
        stretch = self._reader.read(self._chromosome, first, stop)
        return Neighbours(genes, stretch, self._gram, self._adjustment, self._options)
