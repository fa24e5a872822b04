"""What one worker does: it fits genes in genome order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.columns import Column
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.families import can_be_streamed
from hdherit.estimators.fitting import GeneFit, WindowAndTrait, fit_genes
from hdherit.estimators.learned.prior import PriorOfGene, default_prior
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.realized.lead_snps import MOST_LEADS
from hdherit.inputs.study import Study
from hdherit.model.adjustment import Adjustment
from hdherit.model.families import nbytes
from hdherit.model.filters import OUTCOMES
from hdherit.model.trait import Trait, prepare_trait
from hdherit.pipeline.chunks import Chunk, estimate_costs
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import Cohort
from hdherit.results.schema import gene_columns
from hdherit.windows.plan import GeneRange, Plan, unplaced_status
from hdherit.windows.sliding import SlidingWindows
from hdherit.windows.source import Held, Neighbours, WindowSource
from hdherit.windows.streamed.windows import StreamedWindows

STREAMED_ABOVE = 4000  # samples
# Without a kinship, it is done as soon as it pays. That is sooner for a gene with folds or missing values,
# which has little to share with its neighbours.
_STREAMED_UNRELATED_ABOVE, _STREAMED_ALONE_ABOVE = 2500, 1000
# V⁻¹ of each lead on the grid, that again for the likely values, and the grids' own factors.
_GRIDS = 1.5 * (MOST_LEADS + 1) + 8
_BYTES_PER_RESULT = 1500  # as it waits, and in the table


@dataclass(frozen=True)
class GeneResult:
    gene: int
    fit: GeneFit
    filter_counts: tuple[int, ...]  # in the order of OUTCOMES, of the variants that no earlier gene has


@dataclass(frozen=True)
class Work:
    """All that a worker needs; it is called on its tasks. Other kinds of scan override `fitter`."""

    cohort: Cohort
    options: ScanOptions
    estimators: Sequence[Estimator]
    plan: Plan  # with the genes of all the workers
    prior: PriorOfGene = default_prior

    @property
    def study(self) -> Study:
        return self.cohort.study

    @property
    def ranges(self) -> Sequence[GeneRange]:
        return self.plan.ranges

    def of_genes(self, ranges: Iterable[GeneRange]) -> Self:
        return replace(self, plan=replace(self.plan, ranges=list(ranges)))

    def of_chunk(self, chunk: Chunk | None) -> Self:
        return self.of_genes(chunk.select(self.ranges, self.costs(self.ranges))) if chunk else self

    def costs(self, ranges: Sequence[GeneRange]) -> Floats:
        return estimate_costs(ranges, len(self.study.samples), self.own_window)

    @property
    def columns(self) -> tuple[Column, ...]:
        return gene_columns(self.estimators)

    @property
    def settings(self) -> dict[str, Any]:
        """For the provenance."""
        return {name: value for each in self.estimators for name, value in each.settings.items()}

    @cached_property
    def own_window(self) -> list[bool]:
        """By gene: whether its SNPs or samples are its own, so that it cannot share the sliding window."""
        return [self.options.prune is not None or bool(flag) for flag in self.study.genes.are_incomplete]

    @property
    def reads_genotypes(self) -> bool:
        return any(estimator.reads_genotypes for estimator in self.estimators)

    @property
    def is_streamed(self) -> bool:
        """Whether windows are fitted from their Gram matrices, with no matrix of the samples."""
        n = len(self.study.samples)
        pays_above = _STREAMED_ALONE_ABOVE if self._shares_little else _STREAMED_UNRELATED_ABOVE
        # Only a dense window fits the background exactly.
        pays_sooner = n > pays_above and self.cohort.kinship is None
        return (n > STREAMED_ABOVE or pays_sooner) and not self.needs_dense_windows

    @cached_property
    def _shares_little(self) -> bool:
        return self.folds is not None or 2 * sum(self.own_window) > len(self.own_window)

    @property
    def needs_dense_windows(self) -> list[str]:
        """What keeps a large study from being streamed, as the user would name it."""
        reasons = {
            "the dense kinship (give a file of related pairs)": not can_be_streamed(self.cohort.kinship),
            "--prune": self.options.prune is not None,
            **{f"--also {each.name}": each.needs_samples for each in self.estimators},
        }
        return [reason for reason, applies in reasons.items() if applies]

    @property
    def folds(self) -> Integers | None:
        """Each sample's, if an estimator cross-validates."""
        return next((each.folds for each in self.estimators if each.folds is not None), None)

    def __call__(self, tasks: Iterable[Sequence[GeneRange]]) -> Iterator[GeneResult]:
        with closing(self.source()) as source:
            fit = self.fitter()
            for task in tasks:
                for neighbours in source.along([each for each in task if each.chrom is not None]):
                    for each, found in zip(neighbours.genes, fit(neighbours), strict=True):
                        yield GeneResult(each.gene, found, neighbours.filter_counts(each))
                for gene in (each.gene for each in task if each.chrom is None):
                    yield GeneResult(gene, GeneFit(self.without_window(gene)), (0,) * len(OUTCOMES))

    def source(self) -> WindowSource:
        if self.is_streamed:
            shares_gram = len(self.study.samples) > STREAMED_ABOVE
            return StreamedWindows(self.cohort, self.ranges, self.options, self.folds, shares_gram)
        return SlidingWindows(
            self.cohort, self.ranges, self.options, any(self.own_window), self.reads_genotypes
        )

    @property
    def held(self) -> Held:
        counts = [(each.window_copies, each.sample_matrices, each.snp_matrices) for each in self.estimators]
        copies, of_samples, of_snps = np.max([(0, 0, 0), *counts], axis=0).tolist()
        return Held(copies, of_samples, of_snps, _GRIDS, self.options.prior is not None)

    def worker_bytes(self, measure: bool = False) -> int:
        with closing(self.source()) as source:
            return source.bytes(self.held, measure)

    def shared_bytes(self) -> int:
        """The results, and any kinship with its eigenvectors."""
        tables = len(self.ranges) * sum(estimator.table_bytes for estimator in self.estimators)
        return _BYTES_PER_RESULT * len(self.study.genes.ids) + tables + 3 * nbytes(self.cohort.kinship)

    def fitter(self) -> Callable[[Neighbours], Iterator[GeneFit]]:
        """What one worker fits its genes with."""
        return self._fit_samples

    def context(self, wanted: GeneRange, samples: Booleans | None = None) -> GeneContext:
        options, gene_id, span = self.options, self.gene_id(wanted.gene), self.plan.spans[wanted.gene]
        return GeneContext(
            options.level, options.seed, gene_id, wanted.chrom, span, samples, self.prior(gene_id)
        )

    def gene_id(self, gene: int) -> str:
        return self.study.genes.ids[gene]

    def n_samples(self, gene: int) -> int | None:
        return self.study.genes.n_present(gene)

    def _fit_samples(self, neighbours: Neighbours) -> Iterator[GeneFit]:
        shared = [each for each in neighbours.genes if not (self.own_window[each.gene] or self.is_streamed)]
        traits = {each: self._trait(each.gene, self.cohort.adjustment()) for each in shared}
        products = neighbours.products(
            {each: trait.response for each, trait in traits.items() if trait.status.has_estimate}
        )

        def prepared(wanted: GeneRange) -> WindowAndTrait:
            context = self.context(wanted, self.study.genes.present(wanted.gene))
            window = neighbours.window(wanted, context.samples, context.label)
            trait = traits.get(wanted) or self._trait(wanted.gene, window.adjustment)
            return WindowAndTrait(window, trait, context, products.get(wanted))

        for batch in neighbours.batches():
            yield from fit_genes([prepared(each) for each in batch], self.estimators)

    def _trait(self, gene: int, adjustment: Adjustment) -> Trait:
        present = ~np.isnan(values := self.study.genes.values_of(gene))
        return prepare_trait(
            values[present], adjustment, self.options.normalize, self.cohort.nuisances(gene, present)
        )

    def without_window(self, gene: int) -> dict[str, Any]:
        return {
            "n_samples": self.n_samples(gene),
            "n_snps": 0,
            "status": unplaced_status(self.study.genes, gene),
        }
