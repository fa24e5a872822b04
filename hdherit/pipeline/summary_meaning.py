"""Settles what a file's statistics are: from the options, its format, and what its standard errors imply."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from math import isnan, sqrt
from typing import Any

import numpy as np

from hdherit.errors import InputError
from hdherit.estimators.learned.prior import default_prior
from hdherit.estimators.published.liability import Liability
from hdherit.estimators.published.t_tests import Meaning
from hdherit.inputs.study import Sources
from hdherit.inputs.sumstats.load import SummaryStudy, unknown_trait
from hdherit.model.marginal import Statistic
from hdherit.pipeline.summary_fitting import Matched, SummaryWork, SummaryWorker
from hdherit.windows.plan import GeneRange, plan_windows

log = logging.getLogger(__name__)

_GENES, _MOST_VARIANTS = 16, 10_000
# With a share φ of cases, the standard errors of a 0/1 trait imply the variance φ(1 − φ), which is at most ¼.
# Those of log odds imply its inverse. Both limits leave room for the errors of frequencies.
_MOST_OF_0_1, _LEAST_OF_LOG_ODDS = 0.3, 3.0
# Where a mixed model leaves a variance this near 1, it took next to nothing from a standardized trait.
_AS_GOOD_AS_1 = 0.05
# Below this share of the stated people, a kinship that holds the window has changed the LD of the effects.
_LEFT_BY_A_KINSHIP = 0.9
# The effective sample size over the stated one. Cohorts with other shares of cases can only lower it.
_EFFECTIVE, _EFFECTIVE_OF_CASES = (0.2, 2.0), (0.2, 1.3)


class Pilot:
    """Genes with statistics, evenly spaced along the genome, whatever --genes and the order of the rows."""

    def __init__(self, work: SummaryWork) -> None:
        whole = work.summary
        study = replace(whole.study, genes=whole.pilot_genes)
        summary = replace(whole, study=study, traits=whole.pilot_traits)
        plan = plan_windows(study, work.options)
        placed = [_middle(each) for each in plan.ranges if each.n_variants]

        def has_rows(each: GeneRange) -> bool:
            return bool(
                len(whole.statistics.read(summary.traits[each.gene], each.chrom or "", each.first, each.stop))
            )

        groups = np.array_split(np.arange(len(placed)), _GENES)
        chosen = [
            each for group in groups for each in islice(filter(has_rows, map(placed.__getitem__, group)), 1)
        ]
        if placed and not chosen:
            raise InputError(
                "No gene has a statistic in its window. Check that --annotation or --regions is on the "
                "genome build of --sumstats, and that the file has the genes' own (cis) variants."
            )
        chroms = list(study.genotypes.positions)
        chosen.sort(key=lambda each: (chroms.index(each.chrom or ""), each.first, each.stop))
        self.work = replace(work, summary=summary, plan=replace(plan, ranges=chosen), prior=default_prior)

    def genes(self, meaning: Meaning) -> Iterator[tuple[SummaryWorker, Matched]]:
        worker = SummaryWorker(work := replace(self.work, meaning=meaning))
        with closing(work.source()) as source:
            for neighbours in source.along(work.ranges):
                yield from ((worker, each) for each in worker.matched(neighbours) if not worker.lacking(each))

    def implied_variance(self, meaning: Meaning) -> float:
        """The trait's, in a typical window."""
        found = np.array([matched.published.implied_variance for _, matched in self.genes(meaning)])
        return float(np.median(known)) if len(known := found[~np.isnan(found)]) else np.nan


def _middle(each: GeneRange) -> GeneRange:
    excess = max(each.n_variants - _MOST_VARIANTS, 0) // 2
    return each._replace(first=each.first + excess, stop=each.stop - excess, unseen=each.first + excess)


def distinct_loci(ranges: Sequence[GeneRange]) -> float:
    """Each window counts as 1 over the number of windows that its average variant is in."""

    def shared(one: GeneRange, other: GeneRange) -> int:
        return max(min(one.stop, other.stop) - max(one.first, other.first), 0) * (one.chrom == other.chrom)

    return sum(one.n_variants / sum(shared(one, other) for other in ranges) for one in ranges)


def settle_meaning(sources: Sources, summary: SummaryStudy, pilot: Pilot) -> tuple[Meaning, dict[str, Any]]:
    """With its record for the provenance."""
    form, statistics, trait = summary.files.layout.format, summary.statistics, summary.trait
    is_t_test = statistics.covariates is not None
    statistic = Statistic.WALD if is_t_test else form.statistic
    statistic = (trait == "binary" and form.binary_statistic) or statistic
    if not statistics.has_errors and "z" not in summary.files.layout.columns:
        statistic = Statistic.FROM_P
    meaning = Meaning(
        sources.statistic or statistic,
        is_certain=bool(sources.statistic) or is_t_test or not statistics.has_errors,
        covariates=max(statistics.covariates.count, 0) if statistics.covariates else 0,
        own_sizes=statistics.has_errors and (form.mixed or not form.one_cohort) and not summary.in_sample,
        one_cohort=form.one_cohort,
        roundings=summary.files.roundings,
    )
    sd = sources.trait_sd or form.trait_sd
    if sources.trait_sd and (summary.in_sample or not statistics.has_errors):
        raise InputError("--trait-sd needs standard errors, and --ld reference. Leave it out.")
    is_mixed = form.mixed and not summary.in_sample
    needed = statistics.has_errors and (trait != "quantitative" or sd or is_mixed)
    variance = pilot.implied_variance(meaning) if needed else float("nan")
    # Only a linear regression has the p-values of a t test.
    if trait is None and (
        variance <= _MOST_OF_0_1 or (variance >= _LEAST_OF_LOG_ODDS and not is_t_test) or not needed
    ):
        raise unknown_trait(summary.files, is_mixed)

    if trait == "binary":
        meaning = replace(meaning, is_logistic=not is_t_test and not variance < 1)
        if needed and meaning.is_logistic:  # whose standard errors also depend on the effects
            variance = pilot.implied_variance(meaning)
        meaning = _of_cases(meaning, sources, summary, variance)
    elif is_mixed and not sd and abs(variance - 1) > _AS_GOOD_AS_1:
        raise InputError(
            f"{summary.files.path} is in the format of {form.name}, whose mixed model tests each SNP against "
            "what a genome-wide background leaves. To make r² a share of the trait, give the trait's "
            "standard deviation after covariates with --trait-sd, in the unit of beta. That is 1 if its "
            f"residuals were rank-normalized. The standard errors imply {sqrt(variance):.3g} for what the "
            "model leaves."
        )
    elif sd and not summary.in_sample:
        meaning = replace(meaning, trait_variance=sd**2)
    if meaning.own_sizes and not (form.one_cohort or meaning.trait_variance):
        meaning = replace(meaning, variance_in_everyone=statistics.variance_in_everyone)
    share = meaning.trait_variance / variance if meaning.trait_variance and not isnan(variance) else None
    if share:
        _require_plausible(share, sources, summary)
        if form.window_in_kinship and share < _LEFT_BY_A_KINSHIP:
            raise InputError(
                f"The standard errors of {summary.files.path} are those of {share:.0%} of the study's "
                f"people. {form.name} gives such errors if the kinship holds much of each window, as in a "
                "cross or a colony, and its effects then no longer follow the LD. Give statistics from a "
                "kinship that leaves out the tested chromosome, and check --trait-sd. Or give the samples "
                "with --expression."
            )
        if statistics.largest_r2 > form.scale_holds_below and abs(share - 1) > _AS_GOOD_AS_1:
            raise InputError(
                f"{form.name} shrinks beta and its standard error beside a SNP as strong as those of "
                f"{summary.files.path}, so they do not tell the effective sample size. Give another "
                "program's statistics. Or, if the background gained little power, give --trait-sd "
                f"{sqrt(variance):.3g}, which takes r² as z² / n."
            )
    record = {
        "trait": trait or "quantitative",
        "statistic": meaning.statistic.value,
        "trait_sd": sd,
        "effective_n": share and round(share * statistics.n),
        "variance_in_everyone": meaning.variance_in_everyone and float(f"{meaning.variance_in_everyone:.4g}"),
        "case_share": meaning.case_share and round(meaning.case_share, 6),
        "prevalence": sources.prevalence,
    }
    _log(record, meaning)
    return meaning, record


def _of_cases(meaning: Meaning, sources: Sources, summary: SummaryStudy, variance: float) -> Meaning:
    statistics = summary.statistics
    if sources.cases and sources.cases >= statistics.n:
        raise InputError(
            f"--cases is {sources.cases:,}, and the study has only {statistics.n:,.0f} people in all."
        )
    share = sources.cases / statistics.n if sources.cases else statistics.case_share
    if share and not 0 < share < 1:
        raise InputError(f"{summary.files.path} counts as many cases as people. Give the cases with --cases.")
    if sources.prevalence and not share:
        raise InputError("--prevalence needs the number of cases in the study too. Give it with --cases.")
    meaning, is_logistic = replace(meaning, case_share=share), meaning.is_logistic
    if share:
        spread = share * (1 - share)
        own = sources.trait_sd**2 if sources.trait_sd else 1 / spread if is_logistic else spread
        liability = Liability(sources.prevalence, share) if sources.prevalence else None
        return replace(meaning, trait_variance=own, liability=liability)
    # The variance tells the share well enough for the tests, if cases are the fewer.
    if is_logistic and variance > 4:
        return replace(meaning, case_share=(1 - sqrt(1 - 4 / variance)) / 2)
    return meaning


def _require_plausible(share: float, sources: Sources, summary: SummaryStudy) -> None:
    by_cases = summary.trait == "binary" and not sources.trait_sd
    least, most = _EFFECTIVE_OF_CASES if by_cases else _EFFECTIVE
    if not least <= share <= most:
        remedy = (
            "Check the numbers of people and of cases. If beta is neither a log odds ratio nor an effect on "
            "a 0/1 trait, give the trait's standard deviation in its unit with --trait-sd"
            if by_cases
            else "Check the sample size, and that --trait-sd is in the unit of beta"
        )
        raise InputError(
            f"The standard errors of {summary.files.path} are those of {share * summary.statistics.n:,.0f} "
            f"people, and the study is said to have {summary.statistics.n:,.0f}. {remedy}."
        )


def _log(record: dict[str, Any], meaning: Meaning) -> None:
    words = [f"Trait: {record['trait']}, with {meaning.statistic.meaning}."]
    if record["effective_n"]:
        words.append(f"The standard errors imply an effective sample size of {record['effective_n']:,}.")
    if meaning.liability:
        words.append(f"r² is that of the liability, for a prevalence of {record['prevalence']:g}.")
    elif record["trait"] == "binary":
        words.append(
            "r² is that of the 0/1 trait in this sample; --cases and --prevalence give that of the liability."
        )
    log.info(" ".join(words))
