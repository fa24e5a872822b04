"""What a scan of summary statistics settles before it starts: its options, and how well the LD fits."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hdherit.arguments import flag
from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.in_sample import gene_of_statistics
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.reference.analysis import (
    LARGEST_MISMATCH,
    NOTABLE_MISMATCH,
    estimate_independence,
    estimate_overlap,
)
from hdherit.estimators.reference.panel import SMALLEST_PANEL
from hdherit.estimators.registry import DEFAULT, FURTHER
from hdherit.inputs.sources import OF_SUMSTATS
from hdherit.inputs.study import Sources, Study
from hdherit.inputs.sumstats.formats import OWN_FORMAT
from hdherit.inputs.sumstats.load import SummaryStudy
from hdherit.inputs.sumstats.plausibility import Covariates
from hdherit.inputs.tables.text import counted
from hdherit.pipeline.fitting import Work
from hdherit.pipeline.memory import require_room
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.summary_fitting import SummaryWork, WorkWithoutTraits
from hdherit.pipeline.summary_meaning import Pilot, distinct_loci, settle_meaning
from hdherit.relatedness.ancestry import require_one_ancestry
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.plan import plan_windows

log = logging.getLogger(__name__)

_FEWEST_TO_POOL = 3
# The default --maf, in a panel. A SNP of just that frequency in the study is rarer there half of the time.
_OF_THE_PANEL = 0.5
# The default filter's carriers, in a panel. One shows no LD, and more would drop much of a small panel's r².
_CARRIERS_IN_THE_PANEL = 2
_MOST_COVARIATES = 0.75  # of the degrees of freedom that they leave
_OF_SAMPLES = ("counts", "expression_pcs", "overall_level", "mismatched", "sample_weights")


def check_source(sources: Sources, options: ScanOptions, associations: Path | None) -> None:
    """Refuses the options that do not go with the source of the traits."""
    if sources.sumstats is None:
        if given := [name for name in OF_SUMSTATS if getattr(sources, name)]:
            raise InputError(f"{flag(given[0])} describes summary statistics. Give those with --sumstats.")
        if sources.expression is None:
            raise InputError(
                "Give the expression file with --expression, or summary statistics with --sumstats."
            )
        return
    if sources.expression:
        raise InputError("--sumstats takes the place of --expression. Give one of them.")
    refused = {
        "--prune": options.prune is not None,
        **{
            flag(name): getattr(sources, name) not in (getattr(Sources(), name), "no", "none", "keep")
            for name in _OF_SAMPLES
        },
        "--kinship": isinstance(options.kinship, Path),
        "--negative-control": options.negative_control,
        "--associations": associations is not None,
        **{f"--also {name}": FURTHER[name].needs_samples for name in options.also},
    }
    if given := [name for name, applies in refused.items() if applies]:
        raise InputError(
            f"{given[0]} needs each sample's values, which --sumstats does not give. Leave it out."
        )
    if sources.ld != "in-sample" and (options.also or options.scale != "sample"):
        option = "--also" if options.also else "--scale"
        raise InputError(f"{option} needs the study's own LD. Leave it out, or use --ld in-sample.")


def summary_options(options: ScanOptions, summary: SummaryStudy) -> ScanOptions:
    """The study has made its own corrections. Only a run of ours may have added components unasked."""
    if not summary.in_sample and options.genotype_pcs == "auto":
        require_one_ancestry(summary.study)
    repeats_ours = summary.in_sample and summary.files.layout.format is OWN_FORMAT
    components = 0 if options.genotype_pcs == "auto" and not repeats_ours else options.genotype_pcs
    if options.least_carriers and not summary.in_sample:
        options = replace(options, maf=_OF_THE_PANEL * options.maf, least_carriers=_CARRIERS_IN_THE_PANEL)
    return replace(
        options,
        normalize="none",
        kinship="none",
        equalize_sexes=False,
        equalize_ancestries=False,
        genotype_pcs=components,
    )


def require_room_for_windows(
    sources: Sources,
    options: ScanOptions,
    own_estimator: Callable[[Cohort], Estimator] | None,
    allowed: int,
    study: Study,
) -> None:
    """From the genotypes alone, so that a window which is too large is refused at once."""
    cohort, plan = Cohort(study, study.covariates[:, :0], None, None, {}), plan_windows(study, options)
    estimators = [own_estimator(cohort)] if own_estimator else []
    require_room(
        WorkWithoutTraits(cohort, options, estimators, plan, in_sample=sources.ld == "in-sample"), allowed
    )


def summary_work(plain: Work, sources: Sources, summary: SummaryStudy, allowed: int) -> SummaryWork:
    """A few genes are looked at first, if `allowed` bytes are enough. They are the same for every chunk."""
    if not summary.in_sample:
        _require_use_of_a_panel(plain, summary)
    parts = plain.cohort, plain.options, plain.estimators, plain.plan, plain.prior
    work = SummaryWork(*parts, in_sample=summary.in_sample, summary=summary)
    pilot, covariates = Pilot(work), summary.statistics.covariates
    for each in (work, pilot.work):
        require_room(each, allowed)
    with threadpool_limits(1):
        meaning, record = settle_meaning(sources, summary, pilot)
        if summary.in_sample:
            work = replace(work, meaning=replace(meaning, covariates=_own_covariates(work)))
            _require_own_ld(work, pilot)
        else:
            work = _with_fit_of_reference(replace(work, meaning=meaning), pilot)
    settings = {
        "sumstats": summary.statistics.store.digest,
        "ld": "in-sample" if summary.in_sample else "reference",
        "ld_overlap": work.overlap,
        "independence_of_missing_people": work.independence,
        "usual_ld_mismatch": work.usual_mismatch,
        "study_covariates": covariates and covariates.count,
    }
    return replace(work, record=settings | record)


def _own_covariates(work: Work) -> int:
    return len(work.study.samples) - 1 - work.cohort.adjustment().dimensions


def _require_possible_covariates(covariates: Covariates | None) -> None:
    if covariates and covariates.count < -1 - covariates.spread:
        raise InputError(
            f"The p-values of --sumstats imply at least {counted(-covariates.count, 'more sample')} "
            "than the sample size that was given. Correct --n or the file's column."
        )
    if covariates and covariates.count > _MOST_COVARIATES * covariates.freedom:
        log.warning(
            f"The p-values of --sumstats are those of a test with {covariates.freedom:,.0f} degrees "
            f"of freedom, which would take {covariates.count:,} covariates. The sample size is "
            "probably too large. The estimates follow the p-values, but check --n or the file's column."
        )
    log.info(
        f"Covariates of the study: {max(covariates.count, 0)}, as its p-values show"
        if covariates
        else "Covariates of the study: taken as none, since the file's p-values do not tell"
    )


def _require_own_ld(work: SummaryWork, first: Pilot) -> None:
    n_samples, found = len(work.study.samples), work.summary.statistics.covariates
    ours = work.meaning.covariates
    pilot = []
    for worker, matched in first.genes(work.meaning):
        window, tests = worker.own_window(matched), matched.tests
        _, mismatch = gene_of_statistics(window, tests.t, tests.se, GeneContext())
        pilot.append((mismatch, matched.n_samples or 0))
    misfit = [n for mismatch, n in pilot if mismatch > LARGEST_MISMATCH]
    sizes = [n for _, n in pilot]
    if sizes and n_samples not in sizes:
        cause = (
            f"The statistics are of {max(sizes):,} people, and the genotypes of {n_samples:,}. "
            "Choose the study's people with --keep"
        )
    elif found and abs(found.count - ours) > found.spread + 0.5:
        cause = (
            f"The p-values are those of a test with {counted(found.count, 'covariate')}, and {ours:,} are "
            "given. Give all of the study's with --covariates, including any hidden factors and ancestry "
            "components"
        )
    elif 2 * len(misfit) > len(pilot):
        cause = (
            f"In {len(misfit)} of {counted(len(pilot), 'gene')} tried, no trait gives these statistics with "
            "these genotypes and covariates. Give exactly those that the study used; a mixed model, sample "
            "weights, or a test that skips missing calls cannot be matched"
        )
    else:
        return
    raise InputError(
        f"--ld in-sample needs the study's own genotypes and covariates. {cause}. Or use --ld reference."
    )


def _require_use_of_a_panel(work: Work, summary: SummaryStudy) -> None:
    if (size := work.cohort.adjustment().dimensions + 1) < SMALLEST_PANEL:
        raise InputError(
            f"A reference of {size:,} people, after any covariates, says too little about LD. It needs at "
            f"least {SMALLEST_PANEL}, and some hundreds are better."
        )
    usable = (*DEFAULT, *FURTHER)
    if unable := [each.name for each in work.estimators if not (each.takes_a_panel or each.name in usable)]:
        raise InputError(f"`{unable[0]}` needs the study's own LD. Give its genotypes with --ld in-sample.")
    if summary.trait == "binary" and any(each.name == "partition" for each in work.estimators):
        raise InputError("`partition` needs many quantitative traits, each around its own gene.")
    _require_possible_covariates(summary.statistics.covariates)


def _with_fit_of_reference(work: SummaryWork, first: Pilot) -> SummaryWork:
    pilot = [
        (worker.panel_gene(matched).analysis.leftover, matched.wanted)
        for worker, matched in first.genes(work.meaning)
    ]
    leftovers = [leftover for leftover, _ in pilot]
    overlap = round(estimate_overlap(leftovers, distinct_loci([wanted for _, wanted in pilot])), 2)
    independence = round(estimate_independence(leftovers, overlap), 2)
    mismatches = [each.ratio(overlap, independence) for each in leftovers]
    if work.summary.statistics.has_one_sign and mismatches and np.median(mismatches) > NOTABLE_MISMATCH:
        raise InputError(
            f"Every effect in {work.summary.files.path} has the same sign, and they do not follow the "
            "panel's LD. So their signs seem to be lost. Give each effect with its sign for the effect "
            "allele."
        )
    usual = round(float(np.median(mismatches)), 1) if len(mismatches) >= _FEWEST_TO_POOL else 1.0
    if overlap:
        log.info(
            f"About {overlap:.0%} of the study's people seem to be in the reference, or else its SNPs are "
            "imputed, and that is allowed for. If these are the study's own genotypes, --ld in-sample with "
            "its covariates gives shorter intervals."
        )
    if usual > NOTABLE_MISMATCH:
        outcome = "No gene gets an estimate" if usual > LARGEST_MISMATCH else "Intervals are wider for it"
        log.warning(
            f"The reference fits the statistics poorly: a typical gene has an ld_mismatch of {usual:g}. "
            f"{outcome}. The usual causes are another ancestry, poor imputation, and an effect allele that "
            "is named wrongly."
        )
    return replace(work, overlap=overlap, independence=independence, usual_mismatch=max(usual, 1.0))
