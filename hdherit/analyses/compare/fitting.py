"""The works of a comparison: each gene's covariances in all the tissues, and then each tissue's own r²."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hdherit.analyses.compare.ancestry import Populations
from hdherit.analyses.compare.genes import ABSENT, MatchedGenes
from hdherit.analyses.compare.kernels import Donors, TissueSamples
from hdherit.analyses.compare.ld import SNPS_AT_ONCE, streamed_kernels
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.analyses.compare.sliding import SlidingKernels
from hdherit.arrays import Booleans, Floats
from hdherit.estimators.fitting import GeneFit
from hdherit.model.adjustment import adjust_for
from hdherit.model.families import nbytes
from hdherit.model.status import Status
from hdherit.model.trait import prepare_trait, without_leads
from hdherit.pipeline.fitting import GeneResult, Work
from hdherit.relatedness.cohort import Cohort
from hdherit.sizes import MEBIBYTE
from hdherit.windows.plan import GeneRange, unplaced_status, widest_window
from hdherit.windows.sliding import SlidingWindows
from hdherit.windows.source import Neighbours, WindowSource
from hdherit.windows.streamed.products import SAMPLES_AT_A_TIME
from hdherit.windows.streamed.windows import InOneStore
from hdherit.windows.stretch import block_rows

POSITIONS_DIFFER = "positions_differ"
_FIGURE_BYTES = 140 * MEBIBYTE  # with matplotlib
_BYTES_PER_GENE_AND_TISSUE, _RESULT_COPIES = 1500, 3


class TissueWork(Work):
    """Fitted as `hdherit run` fits it, so that its mean is `summary`'s."""

    def __call__(self, tasks: Iterable[Sequence[GeneRange]]) -> Iterator[GeneResult]:
        # On a copy of the cohort, so that the matrices that it keeps are freed before the next tissue.
        return Work.__call__(replace(self, cohort=replace(self.cohort)), tasks)

    def worker_bytes(self, measure: bool = False) -> int:
        """Unlike in `run`, each worker decomposes any kinship itself."""
        return super().worker_bytes(measure) + 4 * nbytes(self.cohort.kinship)

    def shared_bytes(self) -> int:
        return _BYTES_PER_GENE_AND_TISSUE * len(self.study.genes.ids) + nbytes(self.cohort.kinship)


@dataclass(frozen=True)
class TissueValues:
    samples: TissueSamples
    cohort: Cohort  # as it is on its own

    @property
    def values(self) -> Floats:
        """Its own genes × samples."""
        return self.cohort.study.genes.values


@dataclass(frozen=True)
class ComparisonWork(Work):
    """Its cohort has all the donors and the matched genes.

    A gene's row has `n_snps`, the `statuses` by tissue, and the upper triangle of the `covariances`.
    """

    tissues: Sequence[TissueValues] = field(kw_only=True)
    matched: MatchedGenes = field(kw_only=True)
    populations: Populations | None = None  # if the tissues differ in ancestry

    @property
    def needs_dense_windows(self) -> list[str]:
        too_many = len(self.tissues) * widest_window(self.ranges) > 4 * len(self.study.samples)
        return ["--prune"] * (self.options.prune is not None) + ["so many tissues"] * too_many

    def source(self) -> WindowSource:
        if self.is_streamed:
            return super().source()
        # One kernel over all the donors serves every tissue; the model removes each one's covariates.
        nothing, is_pruned = adjust_for(self.study.covariates[:, :0], intercept=False), any(self.own_window)
        return SlidingWindows(self.cohort, self.ranges, self.options, is_pruned, False, lambda _: nothing)

    def fitter(self) -> Callable[[Neighbours], Iterator[GeneFit]]:
        worker = _Worker(self)
        return lambda neighbours: (worker.fit(neighbours, each) for each in neighbours.genes)

    def without_window(self, gene: int) -> dict[str, Any]:
        matched, count = self.matched, len(self.tissues)
        status = POSITIONS_DIFFER if matched.positions_differ[gene] else unplaced_status(matched.genes, gene)
        statuses = [None if row == ABSENT else status for row in matched.rows[gene]]
        return _row(0, statuses, np.full((count, count), np.nan))

    @property
    def n_kernels(self) -> int:
        return 1 if self.populations is None else Populations.N_KERNELS

    @cached_property
    def n_in_tissues(self) -> int:
        """A donor counts once in each."""
        return sum(len(own.samples.donors) for own in self.tissues)

    @cached_property
    def most_by_sliding_ld(self) -> int:
        """The most SNPs in a window that shares its LD with its neighbours."""
        n, widest = len(self.study.samples), widest_window(self.ranges) if self.options.prune is None else 0
        # Only a single kernel's matrix of the donors can slide.
        if (few_shared := self.n_in_tissues <= 2 * n) and self.n_kernels > 1:
            return widest
        return min((3 if few_shared else 1) * n**2 // self.n_in_tissues, widest)

    def shared_bytes(self) -> int:
        pairs = len(self.tissues) * (len(self.tissues) + 1) // 2
        results = len(self.ranges) * (_BYTES_PER_GENE_AND_TISSUE + 8 * _RESULT_COPIES * pairs)
        return _FIGURE_BYTES + results + nbytes(self.cohort.kinship)

    def worker_bytes(self, measure: bool = False) -> int:
        n, p, count = len(self.study.samples), widest_window(self.ranges), len(self.tissues)
        # A gene with missing values has a model of its own, beside the one for all the others.
        incomplete = any(np.isnan(own.values).any() for own in self.tissues)
        kernels = (1 + incomplete) * (1 + (self.cohort.kinship is not None)) + self.n_kernels
        covariates = sum(own.samples.covariates.shape[1] + 1 for own in self.tissues)
        doubles = covariates * (6 * n + 2 * p) + kernels * covariates * (n + covariates * 3 // 4)
        doubles += 2 * n**2 * isinstance(self.cohort.kinship, np.ndarray)
        by_ld, at_once = max(self.most_by_sliding_ld, min(p, n**2 // self.n_in_tissues)), SNPS_AT_ONCE
        if self.is_streamed:  # a Gram matrix is in single precision, and takes more as it is made
            by_ld, at_once = p, block_rows(n)
            doubles += (count + 1) * p**2 // 2 + SAMPLES_AT_A_TIME * p
        elif p * self.n_in_tissues > n**2 and (incomplete or p > self.most_by_sliding_ld):
            doubles += (3 + self.n_kernels) * n**2 + 2 * p * n
        doubles += by_ld * 3 * count * (count * (3 + self.n_kernels) + SNPS_AT_ONCE)
        doubles += min(by_ld, at_once) * (self.n_in_tissues + 5 * n)
        return self.source().genotype_bytes() + 8 * doubles


class _Worker:
    def __init__(self, work: ComparisonWork) -> None:
        self._work, self._n_donors = work, len(work.study.samples)
        self._adjustments = [adjust_for(tissue.samples.covariates) for tissue in work.tissues]
        self._complete = self._model([tissue.samples for tissue in work.tissues])

    def fit(self, neighbours: Neighbours, wanted: GeneRange) -> GeneFit:
        work = self._work
        statuses: list[str | None] = [None] * len(work.tissues)
        residuals, totals = np.zeros((len(work.tissues), self._n_donors)), np.zeros(len(work.tissues))
        samples, complete = [tissue.samples for tissue in work.tissues], True
        for index, (tissue, row) in enumerate(zip(work.tissues, work.matched.rows[wanted.gene], strict=True)):
            if row == ABSENT:
                continue
            known: Booleans = ~np.isnan(tissue.values[row])
            own = tissue.samples if known.all() else tissue.samples.among(known)
            adjustment = self._adjustments[index] if known.all() else adjust_for(own.covariates)
            nuisances = tissue.cohort.nuisances(row, known)
            trait = prepare_trait(tissue.values[row, known], adjustment, work.options.normalize, nuisances)
            statuses[index] = trait.status
            if trait.status is Status.OK:
                residuals[index, own.donors], totals[index] = own.adjusted(without_leads(trait).residuals)
                samples[index], complete = own, complete and own is tissue.samples

        model = self._complete if complete else self._model(samples)
        if isinstance(neighbours, InOneStore):
            n_snps, kernels = streamed_kernels(
                neighbours.calls(wanted), model, work.populations, work.options.scale
            )
        else:
            n_snps, kernels = self._sliding.of(neighbours, wanted, work.gene_id(wanted.gene), model)
        covariances = np.full((len(statuses), len(statuses)), np.nan)
        if n_snps and totals.any():
            covariances = model.fit(kernels, residuals, totals)
        for index in np.flatnonzero(np.isnan(covariances.diagonal()) & (totals > 0)).tolist():
            statuses[index] = Status.NOT_IDENTIFIABLE if n_snps else Status.NO_VARIANTS
        return GeneFit(_row(n_snps, statuses, covariances))

    @cached_property
    def _sliding(self) -> SlidingKernels:
        return SlidingKernels(self._complete, self._work.populations, self._work.most_by_sliding_ld)

    def _model(self, samples: Sequence[TissueSamples]) -> CovarianceModel:
        return CovarianceModel(Donors(self._n_donors, samples), self._work.cohort.kinship)


def _row(n_snps: int, statuses: list[str | None], covariances: Floats) -> dict[str, Any]:
    upper = covariances[~np.tri(len(statuses), k=-1, dtype=bool)]
    return {"n_snps": n_snps, "statuses": statuses, "covariances": upper}
