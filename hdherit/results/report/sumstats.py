"""What the report and the summary say of summary statistics and of regions."""

from collections.abc import Iterator, Mapping
from typing import Any

from hdherit.estimators.reference.analysis import LARGEST_MISMATCH, NOTABLE_MISMATCH
from hdherit.inputs.tables.text import counted
from hdherit.model.marginal import Statistic
from hdherit.model.status import Status

Record = Mapping[str, Any]


def uses_reference(run: Record) -> bool:
    return bool(run.get("options", {}).get("ld") == "reference")


def sumstats_notices(run: Record) -> list[str]:
    found, options = [], run.get("options", {})
    if prevalence := options.get("prevalence"):
        found.append(
            f"The trait is binary, and r² is that of its liability, for a prevalence of {prevalence:g}."
        )
    elif options.get("trait") == "binary":
        found.append(
            "The trait is binary, and r² is that of the 0/1 trait in this sample. It depends on the share of "
            "cases; --cases and --prevalence give the r² of the liability, which does not."
        )
    if withheld := run.get("statuses", {}).get(Status.LD_MISMATCH):
        found.append(
            f"The LD does not fit the statistics in {withheld:,} of the {sum(run['statuses'].values()):,} "
            "rows, which have no estimate. Strong signals show a misfit soonest, so means over the others "
            "may be too low."
        )
    if (usual := options.get("usual_ld_mismatch", 1)) > NOTABLE_MISMATCH:
        found.append(
            f"The reference fits poorly throughout, with a typical ld_mismatch of {usual:g}. Each row's "
            "interval allows for that, but the standard error of a mean or a total does not."
        )
    return found


def sumstats_methods(run: Record) -> Iterator[str]:
    """In place of the sentences on samples, their values and their covariates."""
    counts, options = run["counts"], run["options"]
    rows = counted(run["statuses"].get("ok", 0), "region" if "regions" in counts else "gene")
    yield (
        f"The share of variance explained by local variants (r²) was estimated with hdherit {run['version']} "
        f"for {rows}, from summary statistics; {counts['rows_used']:,} of their {counts['rows_read']:,} rows "
        "were matched to genotypes by position or ID, and by alleles."
    )
    yield from _of_the_trait(options)
    people, covariates = f"{counts['samples_analysed']:,} people", counts["covariate_columns"]
    covariates += run.get("cohort", {}).get("genotype_pcs", 0)
    adjusted = f", adjusted for {counted(covariates, 'covariate')}" * bool(covariates)
    if not uses_reference(run):
        yield f"LD was that of the study's own {people}{adjusted}."
        return
    yield f"LD came from a reference panel of {people}{adjusted}, whose sampling error was part of the model."
    if overlap := options["ld_overlap"]:
        yield f"An estimated {overlap:.0%} of the study's people were in the panel, which was allowed for."
    if fitted := options["study_covariates"]:
        yield f"r² is a share of what the study's covariates left, of which its p-values imply {fitted:,}."
    yield (
        "Statistics that contradicted those of neighbouring variants were corrected, and no estimate was "
        f"given where the panel left over {LARGEST_MISMATCH:g} times the expected share of the statistics "
        "unexplained."
    )


def _of_the_trait(options: Record) -> Iterator[str]:
    if options.get("statistic", "wald") != "wald":
        yield f"The statistics were read as {Statistic(options['statistic']).meaning}."
    if effective := options.get("effective_n"):
        yield f"Their standard errors gave an effective sample size of about {effective:,}."
    if options.get("prevalence"):
        yield (
            f"r² was converted to the liability scale, for a prevalence of {options['prevalence']:g} and a "
            f"sample with {options['case_share']:.1%} of cases."
        )
    elif options.get("trait") == "binary":
        yield "r² is on the observed scale of the binary trait."


def region_methods(run: Record) -> Iterator[str]:
    """In place of the sentence on the mean over genes."""
    yield (
        "The total is the sum of untruncated moment estimates over the regions, divided by "
        f"{1 + run['options']['region_leakage']:.2f} for the effects that LD carries across their borders."
    )
    if uses_reference(run) and "trait" in run["options"]:
        yield "It allows for inflation of the statistics, by an intercept that was fitted over the regions."
