"""What one worker does: it fits each gene in all the tissues, in genome order."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from hdherit.analyses.compare.donors import Donors, TissueSamples
from hdherit.analyses.compare.genes import ABSENT
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.analyses.compare.sliding import SlidingKernels
from hdherit.analyses.compare.streamed import StreamedKernels
from hdherit.analyses.compare.work import ComparisonWork, KernelsOf
from hdherit.arrays import Booleans, Floats
from hdherit.model.adjustment import adjust_for
from hdherit.model.status import Status
from hdherit.model.trait import prepare_trait, without_leads
from hdherit.windows.plan import GeneRange, unplaced_status

POSITIONS_DIFFER = "positions_differ"


@dataclass(frozen=True)
class GeneCovariances:
    gene: int
    n_snps: int
    statuses: list[str | None]  # None where a tissue lacks the gene
    covariances: Floats  # the upper triangle of tissues × tissues, row by row


def fit_covariances(work: ComparisonWork, tasks: Iterable[Sequence[GeneRange]]) -> Iterator[GeneCovariances]:
    worker = _Worker(work)
    with closing(work.cohort.as_read.genotypes.open()) as reader:
        windows = (
            StreamedKernels(work, reader)
            if work.is_streamed
            else SlidingKernels(work, reader, worker.complete)
        )
        for task in tasks:
            for wanted, kernels_of in windows.along([each for each in task if each.chrom is not None]):
                yield worker.fit(wanted, kernels_of)
            yield from (worker.without_window(each.gene) for each in task if each.chrom is None)


class _Worker:
    def __init__(self, work: ComparisonWork) -> None:
        self._work = work
        self._adjustments = [adjust_for(tissue.samples.covariates) for tissue in work.tissues]
        self.complete = self._model([tissue.samples for tissue in work.tissues])
        self._upper = np.triu_indices(len(work.tissues))

    def fit(self, wanted: GeneRange, kernels_of: KernelsOf) -> GeneCovariances:
        work = self._work
        statuses: list[str | None] = [None] * len(work.tissues)
        residuals, totals = np.zeros((len(work.tissues), work.n_donors)), np.zeros(len(work.tissues))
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

        model = self.complete if complete else self._model(samples)
        n_snps, kernels = kernels_of(model)
        covariances = np.full((len(statuses), len(statuses)), np.nan)
        if n_snps and totals.any():
            covariances = model.fit(kernels, residuals, totals)
        for index in np.flatnonzero(np.isnan(covariances.diagonal()) & (totals > 0)).tolist():
            statuses[index] = Status.NOT_IDENTIFIABLE if n_snps else Status.NO_VARIANTS
        return GeneCovariances(wanted.gene, n_snps, statuses, covariances[self._upper])

    def without_window(self, gene: int) -> GeneCovariances:
        matched = self._work.matched
        status = POSITIONS_DIFFER if matched.positions_differ[gene] else unplaced_status(matched.genes, gene)
        statuses = [None if row == ABSENT else status for row in matched.rows[gene]]
        return GeneCovariances(gene, 0, statuses, np.full(len(self._upper[0]), np.nan))

    def _model(self, samples: Sequence[TissueSamples]) -> CovarianceModel:
        return CovarianceModel(Donors(self._work.n_donors, samples), self._work.cohort.kinship)
