"""Every gene of a table among the variants, whatever --genes and --chr select."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.chromosomes import ChromosomeNames, Kind, chromosome_order, plain_chromosome
from hdherit.inputs.genotypes.catalogue import Chromosome
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.records import records_at
from hdherit.inputs.preparation.scores import evenly, some_samples

_BEYOND_ANY_CHROMOSOME = 10**10
_LARGE_COHORT = 10_000
_COMMON = 0.05
_CALLS_AT_ONCE = 2**16
_VARIANTS_FOR_SEX = 500
# Of the heterozygosity that the allele frequencies imply. Pseudo-autosomal SNPs and errors give males some.
HEMIZYGOUS = 0.25


class GeneMap:
    def __init__(self, genome: GenotypeFiles, spans: Sequence[Span | None]) -> None:
        self.genome, self.spans = genome, spans
        self._genes_on: dict[str, list[int]] = defaultdict(list)
        plain = {name: plain_chromosome(name) for name in {span.chrom for span in spans if span}}
        for gene, span in enumerate(spans):
            if span:
                self._genes_on[plain[span.chrom]].append(gene)
        # With a file for each chromosome, only those of --chr have been read.
        genotyped = [*filter(None, genome.files)] or list(genome.catalogue.lengths)
        names = ChromosomeNames(plain, genotyped)
        keys = set(map(names.key, genotyped))
        self._genotyped = {name for name in plain if names.key(name) in keys}

    def locations(self, genes: Sequence[int]) -> Integers:
        """The genes' starts on one line. One without genotypes or a position is far from all the others."""
        numbers: dict[object, int] = {}
        starts = (
            (span.chrom, span.start) if span and span.chrom in self._genotyped else (gene, 0)
            for gene, span in ((gene, self.spans[gene]) for gene in genes)
        )
        on_a_line = [
            numbers.setdefault(key, len(numbers)) * _BEYOND_ANY_CHROMOSOME + at for key, at in starts
        ]
        return np.array(on_a_line, dtype=np.int64)

    def ends(self, genes: Integers) -> Integers:
        """2 × genes: the starts and ends of genes that have a position."""
        spans = filter(None, (self.spans[gene] for gene in genes))
        return np.array([(span.start, span.end) for span in spans], dtype=np.int64).reshape(-1, 2).T

    def genes_on(self, chrom: Chromosome) -> Integers:
        return np.array(self._genes_on.get(plain_chromosome(chrom.name), []), dtype=np.int64)

    def near(self, chrom: Chromosome, position: int, reach: int) -> Integers:
        genes = self.genes_on(chrom)
        starts, ends = self.ends(genes)
        return np.asarray(genes[(starts - reach <= position) & (position <= ends + reach)])

    def genotyped_genes(self, count: int, reach: int) -> list[tuple[Chromosome, Integers]]:
        """At most `count` genes with a variant within reach, from as few of the last autosomes as will do.

        Those are the shortest, and the files of the others need not be read. If they have none, X serves.
        """
        found: list[tuple[Chromosome, Integers]] = []
        for name in sorted(self._genes_on, key=chromosome_order, reverse=True):
            chrom = self.genome.autosome(name) if count else None
            if chrom and len(genes := self._within_reach(chrom, count, reach)):
                found.append((chrom, genes))
                count -= len(genes)
        if found:
            return found[::-1]
        on_x = ((x, self._within_reach(x, count, reach)) for x in self.genome.x_chromosomes())
        return sorted((each for each in on_x if len(each[1])), key=lambda each: len(each[1]))[-1:]

    def _within_reach(self, chrom: Chromosome, count: int, reach: int) -> Integers:
        starts, ends = self.ends(genes := self.genes_on(chrom))
        firsts, stops = chrom.positions.searchsorted([starts - reach, ends + reach])
        genes = genes[firsts < stops][np.argsort(starts[firsts < stops], kind="stable")]
        return np.asarray(genes[evenly(len(genes), count)])

    def sex_on(self, chrom: Chromosome, samples: Sequence[int]) -> Floats:
        """Samples × covariates: whether each is male, if this is X and there are both sexes."""
        males = self.males(chrom, samples) if _is_x(self.genome, chrom) else np.zeros(len(samples), bool)
        return males[:, None].astype(np.float64) if 0 < males.mean() < 1 else np.empty((len(samples), 0))

    def calls(self, chrom: Chromosome, variants: Integers, samples: Sequence[int]) -> Floats:
        with closing(self.genome.open(samples)) as reader:
            return reader.read(records_at(chrom.records, variants), _is_x(self.genome, chrom))

    def males(self, chrom: Chromosome, samples: Sequence[int]) -> Booleans:
        """Those with one copy of this X: they lack either the 1s or the 2s, by how the file codes them."""
        calls = self.calls(chrom, evenly(len(chrom.positions), _VARIANTS_FOR_SEX), samples)
        frequencies = centre(calls.copy()) / 2
        expected = np.array([2 * frequencies * (1 - frequencies), frequencies**2]) @ ~np.isnan(calls)
        found = np.array([np.sum(np.abs(calls - call) < 0.5, axis=0) for call in (1, 2)])
        return np.asarray((found < HEMIZYGOUS * expected).any(axis=0))


class Scanner:
    """Streams common SNPs in a bounded number of the samples."""

    def __init__(self, genome: GenotypeFiles, samples: Sequence[int], rarest: float = _COMMON) -> None:
        self.places = some_samples(len(samples))
        self._samples = [samples[place] for place in self.places]
        self._genome, self._rarest = genome, rarest

    def budget(self, n_variants: int) -> int:
        """Fewer in a large file, since most formats decode every sample of a variant."""
        return n_variants * _LARGE_COHORT // max(len(self._genome.reference.samples), _LARGE_COHORT)

    def unit_rows(self, rows: Floats) -> Floats:
        """In the scanned samples, centred and of length 1, so that a product with SNPs is a correlation."""
        scanned = rows[:, self.places]
        scanned = scanned - scanned.mean(axis=1, keepdims=True)
        return np.asarray(scanned / np.maximum(np.linalg.norm(scanned, axis=1, keepdims=True), 1e-4))

    def snps(self, chrom: Chromosome, variants: Integers) -> Iterator[tuple[Integers, Floats]]:
        """Blocks of those increasing variants that are common, and their calls as `unit_rows`."""
        size = max(_CALLS_AT_ONCE // len(self._samples), 64)
        is_x = _is_x(self._genome, chrom)
        with closing(self._genome.open(self._samples)) as reader:
            for first in range(0, len(variants), size):
                block = variants[first : first + size]
                calls = reader.read(records_at(chrom.records, block), is_x)
                frequencies = centre(calls) / 2
                lengths = np.sqrt(np.einsum("ij,ij->i", calls, calls))
                common = (np.abs(frequencies - 0.5) <= 0.5 - self._rarest + 1e-9) & (lengths > 1e-6)
                if common.any():
                    calls *= (1 / np.maximum(lengths, 1e-6))[:, None]
                    yield block[common], calls if common.all() else calls[common]


def _is_x(genome: GenotypeFiles, chrom: Chromosome) -> bool:
    return genome.karyotype().kind(chrom.name) is Kind.X


def centre(calls: Floats) -> Floats:
    """Centres variants × samples in place, with missing calls at 0. Returns the means."""
    means: Floats = calls @ np.full(calls.shape[1], 1 / calls.shape[1])
    if not np.isnan(means).any():
        calls -= means[:, None]
        return means
    gaps = np.isnan(calls)
    calls[gaps] = 0
    means[:] = calls.sum(axis=1) / np.maximum((~gaps).sum(axis=1), 1)
    calls -= means[:, None]
    calls[gaps] = 0
    return means


def chi_squared(explained: Floats, dimensions: float) -> Floats:
    """The likelihood ratio statistic for a share of the variance explained."""
    return np.asarray(-dimensions * np.log1p(-np.minimum(explained, 1 - 1e-12)))
