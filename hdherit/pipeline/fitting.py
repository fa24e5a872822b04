"""What one worker does: it fits genes in genome order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.families import can_be_streamed
from hdherit.estimators.fitting import GeneFit, fit_gene
from hdherit.estimators.gene import GeneContext
from hdherit.estimators.learned.prior import PriorOfGene, default_prior
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.inputs.study import Study
from hdherit.model.adjustment import Adjustment
from hdherit.model.filters import OUTCOMES
from hdherit.model.trait import Trait, prepare_trait
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.downdate import MOST_ABSENT
from hdherit.windows.plan import GeneRange, unplaced_status
from hdherit.windows.sliding import Neighbours, SlidingWindow
from hdherit.windows.streamed.windows import StreamedWindows
from hdherit.windows.window import Window, build_window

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

    def __call__(self, tasks: Iterable[Sequence[GeneRange]]) -> Iterator[GeneResult]:
        # A reader inherited through fork would silently return wrong genotypes.
        with closing(self.study.genotypes.open()) as reader:
            worker = (_StreamingWorker if self.is_streamed else _SlidingWorker)(self, reader)
            for task in tasks:
                yield from worker.fit(task)


def need_own_window(study: Study, options: ScanOptions) -> list[bool]:
    """By gene: whether its SNPs or samples are its own, so that it cannot share the sliding window."""
    incomplete = np.isnan(study.genes.values.sum(axis=1))
    return [options.prune is not None or bool(flag) for flag in incomplete]


class _Worker:
    def __init__(self, work: Work) -> None:
        self._work, self._genes, self._options = work, work.study.genes, work.options
        self._latest: tuple[object, Window] | None = None

    def _fit(
        self,
        wanted: GeneRange,
        make_window: Callable[[GeneRange, Booleans], Window],
        trait: Trait | None = None,
        products: Floats | None = None,
    ) -> GeneFit:
        genes, options, gene = self._genes, self._options, wanted.gene
        samples = ~np.isnan(genes.values[gene])
        # Phenotypes with the same variants and samples share one window, and so one decomposition.
        key = wanted.variants, samples.tobytes(), gene if options.prune else None
        if self._latest is None or self._latest[0] != key:
            self._latest = None  # freed before its successor is made
            self._latest = key, make_window(wanted, samples)
        window = self._latest[1]
        trait = trait or self._trait(wanted, window.adjustment)
        span = self._work.spans[gene]
        context = GeneContext(
            options.level,
            options.seed,
            genes.ids[gene],
            wanted.chrom,
            span,
            samples,
            self._work.prior(genes.ids[gene]),
        )
        return fit_gene(window, trait, self._work.estimators, context, products)

    def _trait(self, wanted: GeneRange, adjustment: Adjustment) -> Trait:
        values = self._genes.values[wanted.gene]
        samples = ~np.isnan(values)
        nuisances = self._work.cohort.nuisances(wanted.gene, samples)
        return prepare_trait(values[samples], adjustment, self._options.normalize, nuisances)

    def _without_window(self, gene: int) -> GeneResult:
        n_samples = int(np.count_nonzero(~np.isnan(self._genes.values[gene])))
        row = {"n_samples": n_samples, "n_snps": 0, "status": unplaced_status(self._genes, gene)}
        return GeneResult(gene, GeneFit(row), (0,) * len(OUTCOMES))


class _SlidingWorker(_Worker):
    def __init__(self, work: Work, reader: GenotypeReader) -> None:
        super().__init__(work)
        self._adjustment = work.cohort.adjustment()
        positions = work.study.genotypes.positions
        self._sliding = SlidingWindow(
            reader, positions, work.ranges, self._adjustment, work.options, work.keeps_genotypes
        )

    def fit(self, task: Sequence[GeneRange]) -> Iterator[GeneResult]:
        for neighbours in self._sliding.along(each for each in task if each.chrom is not None):
            # The last window's arrays may have been overwritten.
            self._latest = None
            traits = {
                each: self._trait(each, self._adjustment)
                for each in neighbours.genes
                if not self._work.own_window[each.gene]
            }
            responses = {each: trait.response for each, trait in traits.items() if trait.status.has_estimate}
            # With a background, each gene has its own weights in X'y.
            products = neighbours.products(responses if self._adjustment.background is None else {})
            for each in neighbours.genes:
                fit = self._fit(each, partial(self._window, neighbours), traits.get(each), products.get(each))
                yield GeneResult(each.gene, fit, neighbours.filter_counts(each))
        yield from (self._without_window(each.gene) for each in task if each.chrom is None)

    def _window(self, neighbours: Neighbours, wanted: GeneRange, samples: Booleans) -> Window:
        if not self._work.own_window[wanted.gene]:
            return neighbours.window(wanted)
        can_downdate = self._options.prune is None and self._work.cohort.kinship is None
        n_absent = np.count_nonzero(~samples)
        if can_downdate and n_absent <= MOST_ABSENT * self._adjustment.dimensions:
            return neighbours.window_among(wanted, samples)
        adjustment, gene_id = self._work.cohort.adjustment(samples), self._genes.ids[wanted.gene]
        return build_window(neighbours.dosages(wanted, samples), adjustment, self._options, gene_id)


class _StreamingWorker(_Worker):
    def __init__(self, work: Work, reader: GenotypeReader) -> None:
        super().__init__(work)
        folds = next((each.folds for each in work.estimators if each.folds is not None), None)
        self._windows = StreamedWindows(reader, work.cohort, work.options, folds)

    def fit(self, task: Sequence[GeneRange]) -> Iterator[GeneResult]:
        for each, following in zip_longest(task, task[1:]):
            if each.chrom is None:
                yield self._without_window(each.gene)
            else:
                fit = self._fit(each, partial(self._windows.window, following=following))
                yield GeneResult(each.gene, fit, self._windows.filter_counts(each))
