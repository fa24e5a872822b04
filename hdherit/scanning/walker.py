"""Fits genes in genome order, decoding each variant once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Integers
from hdherit.inputs.study import GenotypeReader, Study
from hdherit.scanning.batch import BatchProducts, batches
from hdherit.scanning.buffer import VariantBuffer, block_rows, buffer_rows
from hdherit.scanning.copies import CopyFinder
from hdherit.scanning.gram import SlidingGram
from hdherit.scanning.locus import choose_snps, unplaced_status
from hdherit.scanning.options import ScanOptions
from hdherit.scanning.windows import Target, widest_window
from hdherit.stats.gene import Fit, WindowModel
from hdherit.stats.projection import Projection, project_out
from hdherit.stats.trait import Trait, prepare_trait
from hdherit.stats.variants import FATES, Filtered, filter_variants


@dataclass(frozen=True)
class GeneResult:
    gene: int
    fit: Fit
    fates: tuple[int, ...]  # counts, in the order of FATES, of the variants that no earlier gene has


@dataclass(frozen=True)
class Walk:
    """What a worker needs; called on its tasks."""

    study: Study
    options: ScanOptions
    targets: Sequence[Target]  # those of all the workers
    afresh: Sequence[bool]

    def __call__(self, tasks: Iterable[Sequence[Target]]) -> Iterator[GeneResult]:
        # A reader inherited through fork would silently return wrong genotypes.
        with closing(self.study.genotypes.open()) as reader:
            walker = _Walker(self, reader)
            for batch in batches(tasks):
                yield from walker.fit(batch)


def genes_fitted_afresh(study: Study, options: ScanOptions) -> list[bool]:
    """By gene: whether its SNPs or samples are its own, so that it cannot share the sliding window."""
    incomplete = np.isnan(study.genes.values.sum(axis=1))
    return [options.prune is not None or bool(flag) for flag in incomplete]


class _Walker:
    def __init__(self, walk: Walk, reader: GenotypeReader) -> None:
        self._study, self._options, self._afresh = walk.study, walk.options, walk.afresh
        self._targets, self._reader = walk.targets, reader
        n_samples = len(walk.study.samples)
        self._block = block_rows(n_samples)
        self._projection = project_out(walk.study.covariates)
        self._keeps_raw, self._keeps_projected = any(walk.afresh), not all(walk.afresh)
        capacity = buffer_rows(widest_window(walk.targets), n_samples)
        self._raw = VariantBuffer(capacity * self._keeps_raw, n_samples)
        self._projected = VariantBuffer(capacity * self._keeps_projected, self._projection.dimensions)
        self._gram = SlidingGram(self._projected)
        self._copy_finder = CopyFinder(n_samples)
        self._chrom: str | None = None
        # Where any window starts or stops, and where a stretch that windows cover ends.
        self._edges = self._gaps = np.empty(0, dtype=np.int64)
        self._loaded = 0
        self._fates = np.empty(0, dtype=np.int8)
        self._latest: tuple[object, WindowModel, Projection] | None = None

    def fit(self, batch: Sequence[Target]) -> Iterator[GeneResult]:
        traits = {
            target.gene: prepare_trait(
                self._study.genes.values[target.gene], self._projection, self._options.normalize
            )
            for target in batch
            if not self._afresh[target.gene]
        }
        products = BatchProducts(traits, self._projected)
        return (self._fit(target, traits.get(target.gene), products) for target in batch)

    def _fit(self, target: Target, trait: Trait | None, products: BatchProducts) -> GeneResult:
        study, options = self._study, self._options
        values, gene_id = study.genes.values[target.gene], study.genes.ids[target.gene]
        samples = ~np.isnan(values)
        if target.chrom is None:
            fit = Fit(int(samples.sum()), 0, unplaced_status(study, target.gene))
            return GeneResult(target.gene, fit, (0,) * len(FATES))

        # Phenotypes with the same window, samples and SNPs share one decomposition.
        key = target.span, samples.tobytes(), gene_id if options.prune else None
        if self._latest is None or self._latest[0] != key:
            self._latest = None
            self._latest = key, *self._prepare(target, target.chrom, samples)
        _, model, projection = self._latest
        trait = trait or prepare_trait(values[samples], projection, options.normalize)
        fit = model.fit(trait, options.level, options.also, options.seed, gene_id, products.of(target))
        fates = np.bincount(self._fates[target.unseen : target.stop], minlength=len(FATES))
        return GeneResult(target.gene, fit, tuple(fates.tolist()))

    def _prepare(self, target: Target, chrom: str, samples: Booleans) -> tuple[WindowModel, Projection]:
        first, stop = target.first, target.stop
        if chrom != self._chrom:
            self._enter(chrom)
        self._gram.shrink_to(first, stop)
        self._load(chrom, first, stop)
        if self._afresh[target.gene]:
            gene_id = self._study.genes.ids[target.gene]
            projection = self._projection if samples.all() else project_out(self._study.covariates[samples])
            snps = choose_snps(self._raw.rows(first, stop), first, samples, gene_id, self._options)
            return snps.model(projection, self._options.scale), projection
        design = self._projected.design(first, stop, self._gram.grow_to(stop))
        return WindowModel(
            design, self._projected.indices(first, stop), self._options.scale
        ), self._projection

    def _enter(self, chrom: str) -> None:
        self._chrom, self._loaded = chrom, 0
        firsts, stops = np.array([(t.first, t.stop) for t in self._targets if t.chrom == chrom]).T
        self._edges = np.sort(np.concatenate([firsts, stops]))
        reach = np.maximum.accumulate(stops)
        self._gaps = reach[np.append(firsts[1:] > reach[:-1], True)]
        self._fates = np.zeros(len(self._study.genotypes.positions[chrom]), dtype=np.int8)
        for held in (self._raw, self._projected, self._gram):
            held.clear()

    def _load(self, chrom: str, first: int, stop: int) -> None:
        self._raw.drop_before(first)
        self._projected.drop_before(first)
        # Whole blocks are faster, so read on past this window, but never beyond all the windows.
        limit = int(self._gaps[self._gaps.searchsorted(stop)])
        for start in range(max(self._loaded, first), stop, self._block):
            self._loaded = min(start + self._block, limit)
            dosages = self._reader.read(chrom, start, self._loaded)
            indices = np.arange(start, self._loaded)
            if self._keeps_raw:
                self._raw.append(indices, dosages)
            filtered = filter_variants(dosages, self._options.maf, self._options.geno)
            self._fates[indices] = filtered.fates
            if self._keeps_projected and len(filtered.centred):
                self._hold(indices[filtered.kept], filtered)

    def _hold(self, indices: Integers, filtered: Filtered) -> None:
        divisors = filtered.divisors(self._options.scale)
        # Copies merge only if every window has both or neither. Further estimators get every SNP in order.
        groups = indices if self._options.also else self._edges.searchsorted(indices, side="right")
        distinct, copies = self._copy_finder.distinct(filtered.centred, divisors, groups)
        projected = self._projection.apply(filtered.centred[distinct])
        projected *= (np.sqrt(copies) / divisors[distinct])[:, None]
        self._projected.append(indices[distinct], projected, copies)
