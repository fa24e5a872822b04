"""What one worker does: it fits genes in genome order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Integers
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.families import can_be_streamed
from hdherit.estimators.fitting import GeneFit, fit_gene
from hdherit.estimators.learned.prior import PriorOfGene, default_prior
from hdherit.estimators.prior import GeneContext
from hdherit.inputs.study import Study
from hdherit.model.adjustment import Adjustment
from hdherit.model.filters import OUTCOMES
from hdherit.model.trait import Trait, prepare_trait
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.plan import GeneRange, unplaced_status
from hdherit.windows.sliding import SlidingWindows
from hdherit.windows.source import Neighbours, WindowSource
from hdherit.windows.streamed.windows import StreamedWindows

STREAMED_ABOVE = 4000  # samples


@dataclass(frozen=True)
class GeneResult:
    gene: int
    fit: GeneFit
    filter_counts: tuple[int, ...]  # in the order of OUTCOMES, of the variants that no earlier gene has


@dataclass(frozen=True)
class Work:
    """All that a worker needs; it is called on its tasks."""

    cohort: Cohort
    options: ScanOptions
    estimators: Sequence[Estimator]
    ranges: Sequence[GeneRange]  # those of all the workers
    spans: Sequence[tuple[int, int]]  # by gene
    own_window: Sequence[bool]  # by gene
    prior: PriorOfGene = default_prior

    @property
    def study(self) -> Study:
        return self.cohort.study

    @property
    def keeps_genotypes(self) -> bool:
        return any(self.own_window) or any(estimator.reads_genotypes for estimator in self.estimators)

    @property
    def is_streamed(self) -> bool:
        """Whether windows are fitted from their Gram matrices, with no matrix of the samples."""
        return len(self.study.samples) > STREAMED_ABOVE and not self.needs_dense_windows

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
        with self.windows() as source:
            fit = self.fitter()
            for task in tasks:
                for neighbours in source.along([each for each in task if each.chrom is not None]):
                    for each, found in zip(neighbours.genes, fit(neighbours), strict=True):
                        yield GeneResult(each.gene, found, neighbours.filter_counts(each))
                yield from (self._without_window(each.gene) for each in task if each.chrom is None)

    @contextmanager
    def windows(self) -> Iterator[WindowSource]:
        # A reader inherited through fork would silently return wrong genotypes.
        with closing((genotypes := self.study.genotypes).open()) as reader:
            if self.is_streamed:
                yield StreamedWindows(reader, self.cohort, self.options, self.folds)
            else:
                adjust, options = self.cohort.adjustment, self.options
                yield SlidingWindows(
                    reader, genotypes.positions, self.ranges, adjust, options, self.keeps_genotypes
                )

    def fitter(self) -> Callable[[Neighbours], Iterator[GeneFit]]:
        """What one worker fits its genes with."""
        return self._fit_samples

    def context(self, wanted: GeneRange, samples: Booleans | None = None) -> GeneContext:
        options, gene_id, span = self.options, self.gene_id(wanted.gene), self.spans[wanted.gene]
        return GeneContext(
            options.level, options.seed, gene_id, wanted.chrom, span, samples, self.prior(gene_id)
        )

    def gene_id(self, gene: int) -> str:
        return self.study.genes.ids[gene]

    def n_samples(self, gene: int) -> int | None:
        return int(np.count_nonzero(self._present(gene)))

    def _fit_samples(self, neighbours: Neighbours) -> Iterator[GeneFit]:
        shared = [each for each in neighbours.genes if not (self.own_window[each.gene] or self.is_streamed)]
        traits = {each: self._trait(each.gene, self.cohort.adjustment()) for each in shared}
        products = neighbours.products(
            {each: trait.response for each, trait in traits.items() if trait.status.has_estimate}
        )

        def fit(wanted: GeneRange) -> GeneFit:
            context = self.context(wanted, self._present(wanted.gene))
            window = neighbours.window(wanted, context.samples, context.label)
            trait = traits.get(wanted) or self._trait(wanted.gene, window.adjustment)
            return fit_gene(window, trait, self.estimators, context, products.get(wanted))

        return map(fit, neighbours.genes)

    def _present(self, gene: int) -> Booleans:
        return np.asarray(~np.isnan(self.study.genes.values[gene]))

    def _trait(self, gene: int, adjustment: Adjustment) -> Trait:
        values, present = self.study.genes.values[gene], self._present(gene)
        return prepare_trait(
            values[present], adjustment, self.options.normalize, self.cohort.nuisances(gene, present)
        )

    def _without_window(self, gene: int) -> GeneResult:
        row = {
            "n_samples": self.n_samples(gene),
            "n_snps": 0,
            "status": unplaced_status(self.study.genes, gene),
        }
        return GeneResult(gene, GeneFit(row), (0,) * len(OUTCOMES))


def need_own_window(study: Study, options: ScanOptions) -> list[bool]:
    """By gene: whether its SNPs or samples are its own, so that it cannot share the sliding window."""
    incomplete = np.isnan(study.genes.values.sum(axis=1))
    return [options.prune is not None or bool(flag) for flag in incomplete]
