"""What one worker does with summary statistics: it fits genes in genome order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hdherit.arrays import Integers
from hdherit.columns import Column
from hdherit.estimators.finemap.beyond_window import Flanks
from hdherit.estimators.fitting import GeneFit
from hdherit.estimators.in_sample import fit_statistics, trait_sd
from hdherit.estimators.published.t_tests import Genotyped, Meaning, Published, TTests
from hdherit.estimators.reference.absent import Absent
from hdherit.estimators.reference.analysis import SUMMARY_COLUMNS, PanelGene, ReferenceAnalysis
from hdherit.estimators.reference.gene import FEWEST_PEOPLE, ReferenceGene, usual_size
from hdherit.estimators.reference.panel import Panel, SharedProducts, unit_rows
from hdherit.inputs.chromosomes import Kind
from hdherit.inputs.sumstats.load import SummaryStudy
from hdherit.inputs.sumstats.statistics import STRONG
from hdherit.model.marginal import EXPLAINED, Marginal, Statistic
from hdherit.model.status import Status
from hdherit.model.trait import MIN_DIMENSIONS
from hdherit.pipeline.fitting import Work
from hdherit.windows.plan import GeneRange
from hdherit.windows.source import Held, Neighbours
from hdherit.windows.window import Window

# In single precision: the SNPs twice, their squares, and the eigenvectors with their squares.
_WINDOW_COPIES = 3


@dataclass(frozen=True)
class WorkWithoutTraits(Work):
    """What its memory depends on, which is known before the statistics are read."""

    in_sample: bool = False

    @property
    def reads_genotypes(self) -> bool:
        return False

    @property
    def held(self) -> Held:
        held = super().held
        return replace(held, window_copies=max(held.window_copies, _WINDOW_COPIES))

    @property
    def is_streamed(self) -> bool:
        return self.in_sample and super().is_streamed

    @property
    def folds(self) -> None:
        """Statistics cannot be cross-validated."""

    def n_samples(self, gene: int) -> None:
        """Only a gene's statistics tell."""


@dataclass(frozen=True)
class SummaryWork(WorkWithoutTraits):
    summary: SummaryStudy = field(kw_only=True)
    meaning: Meaning = field(default_factory=Meaning)
    overlap: float = 0.0  # the share of the study's people who are in a reference panel
    independence: float = 0.5  # of the people whom the SNPs lack
    usual_mismatch: float = 1.0
    record: Mapping[str, Any] = field(default_factory=dict)  # of all these, for the provenance

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*super().columns, *SUMMARY_COLUMNS)

    @property
    def settings(self) -> dict[str, Any]:
        return {**super().settings, **self.record}

    def fitter(self) -> Callable[[Neighbours], Iterator[GeneFit]]:
        worker = SummaryWorker(self)
        return lambda neighbours: map(worker.fit, worker.matched(neighbours))

    def gene_id(self, gene: int) -> str:
        """A pilot has other genes than the cohort's."""
        return self.summary.study.genes.ids[gene]


@dataclass(frozen=True)
class Matched:
    """A gene's statistics beside its window of genotypes."""

    wanted: GeneRange
    window: Window
    places: Integers  # of the variants that have both
    tests: TTests  # of those
    absent: Absent  # strongly associated variants that cannot be used, as yet with positions for places
    n_samples: int | None
    published: Published

    @property
    def variants(self) -> Integers:
        return self.window.variants.indices[self.places]


class SummaryWorker:
    def __init__(self, work: SummaryWork) -> None:
        self._work, self._statistics = work, work.summary.statistics
        self._latest: tuple[object, Any] = None, None
        self._products = SharedProducts()

    def matched(self, neighbours: Neighbours) -> Iterator[Matched]:
        """Each lasts until the next."""
        if self._work.in_sample:  # the last window's arrays may have been overwritten
            self._latest = None, None
        for each in neighbours.genes:
            yield self._match(each, neighbours.window(each))

    def _match(self, wanted: GeneRange, window: Window) -> Matched:
        work, chrom = self._work, wanted.chrom or ""
        records = self._statistics.read(work.summary.traits[wanted.gene], chrom, wanted.first, wanted.stop)
        design, indices, is_absent = window.design, window.variants.indices, records["absent_at"] > 0
        varies = (design.squared_norms > EXPLAINED * design.dimensions * design.copies)[window.rows]
        usable = ~is_absent & np.isin(records["variant"], indices[varies], kind="table")
        n = usual_size(records["n"][usable]) if usable.any() else None
        places = indices.searchsorted(records["variant"][usable])
        # Elsewhere, standard errors also depend on how the study counted a single copy.
        is_autosome = work.study.genotypes.kinds[chrom] is Kind.AUTOSOME
        meaning = work.meaning if is_autosome else replace(work.meaning, variance_in_everyone=None)
        published = Published(records[usable], meaning, self._genotyped(window, places))
        tests = published.t_tests()
        shares = np.minimum(records["n"] / (n or 1), 1, dtype=np.float64)
        if n:
            shares[usable] = tests.dimensions / usual_size(tests.dimensions)
            enough = (shares >= FEWEST_PEOPLE)[usable] | np.isinf(records["z"][usable])
            usable[usable], places, tests = enough, places[enough], tests[enough]
        absent = records[is_strong := is_absent | ~usable & (np.abs(records["z"]) > STRONG)]
        positions = work.study.genotypes.positions[chrom].take(absent["variant"], mode="clip")
        positions = np.where(absent["absent_at"] > 0, absent["absent_at"], positions)
        start, end = work.plan.spans[wanted.gene]
        inside = (start - work.options.window <= positions) & (positions <= end + work.options.window)
        (z, variances), own = published.unmatched(absent[inside]), is_strong.nonzero()[0][inside]
        variances *= np.minimum(records["n"][own] / (n or 1), 1) / shares[own]  # for those with fewer people
        unusable = Absent(z, places=positions[inside], shares=shares[own], variances=variances)
        return Matched(wanted, window, places, tests, unusable, round(n) if n else None, published)

    def _genotyped(self, window: Window, places: Integers) -> Genotyped:
        variants, design = window.variants, window.design
        if not self._work.in_sample:
            return Genotyped(
                variants.mean[places] / 2, variants.sd[places] ** 2, len(self._work.study.samples)
            )
        squares = design.squared_norms[window.rows] * (window.row_factors * variants.divisors) ** 2
        return Genotyped(variants.mean[places] / 2, squares[places] / design.dimensions, None)

    def fit(self, matched: Matched) -> GeneFit:
        counts = {"n_samples": matched.n_samples, "n_snps": len(matched.places)}
        if status := self.lacking(matched):
            return GeneFit(counts | {"status": status})
        work, tests = self._work, matched.tests
        if work.in_sample:
            fit = fit_statistics(
                self.own_window(matched), tests.t, tests.se, work.context(matched.wanted), work.estimators
            )
        else:
            fit = self.panel_gene(matched).fit(work.estimators)
        return GeneFit(counts | fit.row, fit.tables)

    def lacking(self, matched: Matched) -> Status | None:
        if matched.n_samples is None:
            return Status.NO_VARIANTS
        if matched.n_samples - 1 - self._work.meaning.covariates < MIN_DIMENSIONS:
            return Status.TOO_FEW_SAMPLES
        is_finite = np.isfinite(matched.tests.t).all() and np.isfinite(matched.absent.z).all()
        return None if is_finite else Status.IMPOSSIBLE_STATISTIC

    def own_window(self, matched: Matched) -> Window:
        key = matched.wanted.variants, matched.variants.tobytes()
        if self._latest[0] != key:
            self._latest = key, matched.window.only(matched.places)
        window: Window = self._latest[1]
        return window

    def panel_gene(self, matched: Matched) -> PanelGene:
        window, places, tests, meaning = matched.window, matched.places, matched.tests, self._work.meaning
        # Phenotypes with the same variants share one panel, and so one decomposition.
        key = matched.wanted.chrom, matched.variants.tobytes()
        if self._latest[0] != key:
            self._latest = None, None  # freed before its successor is made
            snps = unit_rows(window.design.snps, window.rows[places], window.variants.sign[places])
            products = partial(self._products.of, chrom=key[0], indices=matched.variants)
            self._latest = key, Panel.of(snps, products)
        variants, context = window.variants[places], self._work.context(matched.wanted)
        weights = context.prior(Window(variants, window.groups, window.design, window.scale), context)
        # A variant that cannot be used has the prior of its neighbour.
        beside = variants.positions.searchsorted(matched.absent.places)
        gene = ReferenceGene.of(
            self._latest[1],
            tests.t,
            tests.dimensions,
            weights,
            self._work.overlap,
            replace(matched.absent, prior=weights.fine_mapping.take(beside, mode="clip"), places=beside),
            relative_errors=tests.relative_errors,
            frequencies=tests.frequencies,
            frequency_errors=tests.frequency_errors,
            case_share=meaning.case_share,
            independence=self._work.independence,
        )
        r = Statistic.WALD.correlations(tests.t, m := tests.dimensions)
        return PanelGene(
            ReferenceAnalysis(gene, self._work.usual_mismatch, meaning.liability),
            variants,
            Marginal(r, m),
            context,
            trait_sd(tests.se * variants.sd * np.sqrt(m), r, m)[0],
            Flanks(self._work.study.genotypes, context, self._work.cohort.adjustment(), variants.indices),
        )
