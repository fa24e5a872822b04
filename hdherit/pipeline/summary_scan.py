"""What a scan of summary statistics settles before it starts: its options, and how well the LD fits."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.reference.analysis import LARGEST_MISMATCH, NOTABLE_MISMATCH, estimate_overlap
from hdherit.estimators.reference.columns import SUMMARY_COLUMNS
from hdherit.estimators.reference.panel import SMALLEST_PANEL
from hdherit.estimators.registry import DEFAULT, FURTHER
from hdherit.inputs.study import Sources
from hdherit.inputs.sumstats.load import SummaryStudy
from hdherit.inputs.tables.text import counted
from hdherit.pipeline.fitting import Work
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.summary_fitting import Matched, SummaryWork, SummaryWorker
from hdherit.relatedness.panel_structure import require_one_ancestry
from hdherit.windows.plan import GeneRange

log = logging.getLogger(__name__)

_PILOT_GENES, _FEWEST_TO_POOL = 16, 3
_MOST_COVARIATES = 0.75  # of the degrees of freedom that they leave
# In single precision: the SNPs twice, their squares, and the eigenvectors with their squares.
_WINDOW_COPIES = 3
_OF_SAMPLES = ("counts", "expression_pcs", "overall_level", "mismatched", "sample_weights")


def check_source(sources: Sources, options: ScanOptions, associations: Path | None) -> None:
    """Refuses the options that do not go with the source of the traits."""
    if sources.sumstats is None:
        if given := [name for name in ("sumstats_columns", "ld", "n") if getattr(sources, name)]:
            raise InputError(f"{_flag(given[0])} describes summary statistics. Give those with --sumstats.")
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
            _flag(name): getattr(sources, name) not in (getattr(Sources(), name), "no", "none", "keep")
            for name in _OF_SAMPLES
        },
        "--kinship": isinstance(options.kinship, Path),
        "--negative-control": options.negative_control,
        "--associations": associations is not None,
        **{f"--also {name}": FURTHER[name].needs_samples for name in options.also},
    }
    if given := [flag for flag, applies in refused.items() if applies]:
        raise InputError(
            f"{given[0]} needs each sample's values, which --sumstats does not give. Leave it out."
        )
    if sources.ld != "in-sample" and (options.also or options.scale != "sample"):
        flag = "--also" if options.also else "--scale"
        raise InputError(f"{flag} needs the study's own LD. Leave it out, or use --ld in-sample.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def summary_options(options: ScanOptions, summary: SummaryStudy) -> ScanOptions:
    """The study has made its own corrections. Only a run of ours may have added components unasked."""
    if not summary.in_sample and options.genotype_pcs == "auto":
        require_one_ancestry(summary.study)
    repeats_ours = summary.in_sample and summary.is_ours
    components = 0 if options.genotype_pcs == "auto" and not repeats_ours else options.genotype_pcs
    return replace(
        options,
        normalize="none",
        kinship="none",
        equalize_sexes=False,
        equalize_ancestries=False,
        genotype_pcs=components,
    )


def summary_work(plain: Work, summary: SummaryStudy, all_ranges: Sequence[GeneRange]) -> SummaryWork:
    """A few genes are looked at first. They are the same for every chunk."""
    work = SummaryWork(**vars(plain), summary=summary)
    covariates = summary.statistics.covariates
    with threadpool_limits(1):
        if summary.in_sample:
            _require_own_ld(work, all_ranges)
        else:
            if covariates and covariates.count < -1 - covariates.spread:
                raise InputError(
                    f"The p-values of --sumstats imply at least {counted(-covariates.count, 'more sample')} "
                    "than the sample size that was given. Correct --n or the file's column."
                )
            if covariates and covariates.count > _MOST_COVARIATES * covariates.freedom:
                log.warning(
                    f"The p-values of --sumstats are those of a test with {covariates.freedom:,.0f} degrees "
                    f"of freedom, which would take {covariates.count:,} covariates. The sample size is "
                    "probably too large. The estimates follow the p-values, but check --n or the file's "
                    "column."
                )
            log.info(
                f"Covariates of the study: {covariates.count}, as its p-values show"
                if covariates
                else "Covariates of the study: taken as none, since the file's p-values do not tell"
            )
            work = _with_fit_of_reference(work, all_ranges)
    settings = {
        "sumstats": summary.statistics.store.digest,
        "ld": "in-sample" if summary.in_sample else "reference",
        "ld_overlap": work.overlap,
        "usual_ld_mismatch": work.usual_mismatch,
        "study_covariates": covariates and covariates.count,
    }
    own = Estimator("sumstats", SUMMARY_COLUMNS, _nothing, settings=settings, window_copies=_WINDOW_COPIES)
    return replace(work, estimators=(*work.estimators, own))


def _nothing(_: object) -> dict[str, object]:
    """The worker gives these columns itself."""
    return {}


def _pilot(work: SummaryWork, ranges: Sequence[GeneRange]) -> Iterator[tuple[SummaryWorker, Matched]]:
    """Genes with statistics, evenly spaced along the genome."""
    statistics, traits = work.summary.statistics, work.summary.traits
    placed = [each for each in ranges if each.n_variants]
    groups = np.array_split(np.arange(len(placed)), _PILOT_GENES)
    with_rows = (
        (
            each
            for at in group.tolist()
            if len(
                statistics.read(traits[(each := placed[at]).gene], each.chrom or "", each.first, each.stop)
            )
        )
        for group in groups
    )
    chosen = [each for found in with_rows for each in islice(found, 1)]
    if ranges and placed and not chosen:
        raise InputError(
            "No gene has a statistic in its window. Check that --annotation or --regions is on the genome "
            "build of --sumstats, and that the file has the genes' own (cis) variants."
        )
    with closing(work.study.genotypes.open()) as reader:
        worker = SummaryWorker(replace(work, ranges=chosen), reader)
        yield from ((worker, matched) for matched, _ in worker.matched(chosen) if not worker.lacking(matched))


def _require_own_ld(work: SummaryWork, ranges: Sequence[GeneRange]) -> None:
    n_samples, found = len(work.study.samples), work.summary.statistics.covariates
    ours = n_samples - 1 - work.cohort.adjustment().dimensions
    pilot = [
        (worker.in_sample(matched)[1], matched.n_samples or 0) for worker, matched in _pilot(work, ranges)
    ]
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


def distinct_loci(ranges: Sequence[GeneRange]) -> float:
    """Each window counts as 1 over the number of windows that its average variant is in."""

    def shared(one: GeneRange, other: GeneRange) -> int:
        return max(min(one.stop, other.stop) - max(one.first, other.first), 0) * (one.chrom == other.chrom)

    return sum(one.n_variants / sum(shared(one, other) for other in ranges) for one in ranges)


def _with_fit_of_reference(work: SummaryWork, ranges: Sequence[GeneRange]) -> SummaryWork:
    if (size := work.cohort.adjustment().dimensions + 1) < SMALLEST_PANEL:
        raise InputError(
            f"A reference of {size:,} people, after any covariates, says too little about LD. It needs at "
            f"least {SMALLEST_PANEL}, and some hundreds are better."
        )
    usable = (*DEFAULT, *FURTHER)
    if unable := [each.name for each in work.estimators if not (each.with_reference or each.name in usable)]:
        raise InputError(f"`{unable[0]}` needs the study's own LD. Give its genotypes with --ld in-sample.")
    pilot = [(worker.analysis(matched).leftover, matched.wanted) for worker, matched in _pilot(work, ranges)]
    leftovers = [leftover for leftover, _ in pilot]
    overlap = round(estimate_overlap(leftovers, distinct_loci([wanted for _, wanted in pilot])), 2)
    mismatches = [each.ratio(overlap) for each in leftovers]
    usual = round(float(np.median(mismatches)), 1) if len(mismatches) >= _FEWEST_TO_POOL else 1.0
    if overlap:
        log.info(
            f"About {overlap:.0%} of the study's people seem to be in the reference, and that is allowed "
            "for. If these are the study's own genotypes, --ld in-sample with its covariates gives shorter "
            "intervals."
        )
    if usual > NOTABLE_MISMATCH:
        outcome = "No gene gets an estimate" if usual > LARGEST_MISMATCH else "Intervals are wider for it"
        log.warning(
            f"The reference fits the statistics poorly: a typical gene has an ld_mismatch of {usual:g}. "
            f"{outcome}. The usual causes are another ancestry, and an effect allele that is named wrongly."
        )
    return replace(work, overlap=overlap, usual_mismatch=max(usual, 1.0))
