"""A scan from loaded inputs to one result for each gene."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from hdherit.errors import InputError
from hdherit.estimators import region_error
from hdherit.estimators.associations import ESTIMATOR as ASSOCIATIONS
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.learned.prior import prior_of_genes
from hdherit.estimators.registry import chosen_estimators
from hdherit.inputs.load import load_study
from hdherit.inputs.regions import in_regions
from hdherit.inputs.study import Genes, Sources, Study
from hdherit.inputs.sumstats.load import load_summary_study
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.fitting import Work
from hdherit.pipeline.job import Job
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.resources import allowed_memory
from hdherit.pipeline.summary_scan import (
    check_source,
    require_room_for_windows,
    summary_options,
    summary_work,
)
from hdherit.relatedness.cohort import Cohort, cohort_of, kinship_finder
from hdherit.windows.control import moved_far_away
from hdherit.windows.leakage import leakage
from hdherit.windows.plan import GeneRange, Plan, plan_windows, require_some_variants

log = logging.getLogger(__name__)


def region_options(sources: Sources, options: ScanOptions) -> ScanOptions:
    """A region is a window without flanks."""
    if sources.regions is None:
        return options
    refused = {
        "--annotation": sources.annotation is not None,
        "--window": options.window not in (0, ScanOptions().window),
        "--anchor": options.anchor != "gene",
        "--negative-control": options.negative_control,
        "--prior": options.prior is not None,
        "--phenotype-groups": sources.phenotype_groups not in ("auto", "none"),
    }
    if given := [flag for flag, applies in refused.items() if applies]:
        raise InputError(
            f"{given[0]} is about genes and their cis windows, which --regions replaces. Leave it out."
        )
    return replace(options, window=0)


def region_estimator(study: Study, plan: Plan, options: ScanOptions, has_panel: bool) -> Estimator:
    """It gives each region's standard error, and records what the total needs."""
    columns = region_error.ESTIMATOR.columns + region_error.INFLATION_COLUMNS * has_panel
    settings = {"region_leakage": round(leakage(study, plan.ranges, options.maf), 2)}
    return replace(region_error.ESTIMATOR, columns=columns, settings=settings)


@dataclass(frozen=True)
class Scan:
    """Everything is read and checked; nothing is fitted yet."""

    job: Job
    genes: Genes  # where they are, even if a negative control has moved those of the study
    command: str
    associations: Path | None = None

    @property
    def work(self) -> Work:
        return self.job.works[0]

    @property
    def chunk(self) -> Chunk | None:
        return self.job.chunk

    @property
    def study(self) -> Study:
        return self.work.study


def prepare_scan(
    sources: Sources,
    options: ScanOptions,
    chunk: Chunk | None = None,
    threads: int | None = None,
    memory: int | None = None,
    own_estimator: Callable[[Cohort], Estimator] | None = None,
    associations: Path | None = None,
) -> Scan:
    """A command's `own_estimator` has its name, and runs after those of `run`."""
    check_source(sources, options, associations)
    if associations and options.negative_control:
        raise InputError("--associations lists each gene's own window. Leave out --negative-control.")
    allowed = allowed_memory() if memory is None else memory
    find_kinship = kinship_finder(options, allowed, options.window)
    flank, options = options.window, region_options(sources, options)
    require_room = partial(require_room_for_windows, sources, options, own_estimator, allowed)
    if summary := sources.sumstats and load_summary_study(sources, require_room):
        study, options = summary.study, summary_options(options, summary)
    else:
        study = in_regions(load_study(sources, find_kinship), sources)
    if options.negative_control and sources.chromosomes and study.genes.ids:
        log.info("The negative control needs the other chromosomes too")
        study = load_study(replace(sources, chromosomes=(), genes=tuple(study.genes.ids)), find_kinship)
    genes, plan = study.genes, plan_windows(study, options)
    if not (sources.genes or sources.chromosomes):
        require_some_variants(study, plan)

    if options.negative_control:
        study = moved_far_away(study, options)
        plan = plan_windows(study, options)
    cohort = cohort_of(study, options, allowed, flank)
    work = Work(cohort, options, (), plan).of_chunk(chunk)
    around_genes = f"{options.window:,} bp each side of the {options.anchor}"
    _log_windows(work.ranges, "the regions" if sources.regions else around_genes)

    of_run = (*chosen_estimators(options.also), *([ASSOCIATIONS] if associations else []))
    has_panel = bool(summary and not summary.in_sample)
    of_run += (region_estimator(cohort.study, plan, options, has_panel),) if sources.regions else ()
    estimators = (*of_run, *([own_estimator(cohort)] if own_estimator else []))
    work = replace(work, estimators=estimators, prior=prior_of_genes(options.prior, study, genes))
    work = summary_work(work, sources, summary, allowed) if summary else work
    job = Job.of([work], threads, allowed, chunk)
    cohort.adjustment()  # once, before the workers fork
    return Scan(job, genes, estimators[-1].name if own_estimator else "run", associations)


def _log_windows(ranges: Sequence[GeneRange], extent: str) -> None:
    sizes = np.array([each.n_variants for each in ranges if each.chrom is not None])
    if len(sizes):
        log.info(
            f"Windows: {extent}; {sizes.min():,} to "
            f"{sizes.max():,} variants before filters (median {int(np.median(sizes)):,}); "
            f"{np.count_nonzero(sizes == 0):,} empty"
        )


def load_cohort(sources: Sources, options: ScanOptions) -> Cohort:
    """For a command that plans no scan."""
    decision = options, allowed_memory(), options.window
    return cohort_of(load_study(sources, kinship_finder(*decision)), *decision)
