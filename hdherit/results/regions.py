"""Each trait's total r² over the regions of `--regions`.

It adds up `r2_for_mean`. The realized r² cannot be negative, so its sum grows with every region of noise.
"""

from dataclasses import dataclass
from math import hypot, isnan, nan, sqrt

import numpy as np
import pyarrow as pa

from hdherit.arrays import Floats
from hdherit.estimators.intervals import critical_value
from hdherit.estimators.region_error import INFLATION_COLUMNS, SE_FOR_MEAN
from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.regions import overlap
from hdherit.inputs.sumstats.formats import FORMATS
from hdherit.inputs.tables.text import counted
from hdherit.model.status import Status
from hdherit.results.files import Results
from hdherit.results.rows import numbers
from hdherit.results.text import aligned, decimal, printable

# Where regions count an effect more often than 1 + this, dividing that out is not to be trusted.
MOST_LEAKAGE = 1.5
# Errors that all regions share: the LD of causal SNPs and the measured leakage, as shares of the total and
# of the leakage; and what a reference panel leaves in the intercept.
_LD_ERROR, _LEAKAGE_ERROR, _PANEL_ERROR = 0.05, 0.3, 0.02
_SMALL_PANEL = 500  # people, below which that grows
# Effects at common SNPs alone look like deflation, by this share of them, and those that are equal at all
# SNPs do not. Real traits lie between the two. A total's interval allows for either end.
_LIKE_DEFLATION = 0.2
# Without an intercept, what a panel leaves as a share of each region's standard error.
_WITHOUT_INTERCEPT = 0.03
# The prior SD of the intercept around 1. It matters only if the regions are few or all strong.
_USUAL_INFLATION = 0.3
_HIDE_THE_TOTAL = [each.name for each in FORMATS if each.window_in_kinship]


@dataclass(frozen=True)
class Total:
    trait: str
    n_regions: int  # with an estimate
    n_withheld: int  # with variants, but no estimate
    value: float
    se: float
    intercept: float = nan  # the factor on the noise in χ², which the total allows for
    intercept_se: float = nan

    def interval(self, level: float) -> str:
        margin = critical_value(level) * self.se
        return f"{self.text(self.value - margin)} to {self.text(self.value + margin)}"

    def text(self, value: float) -> str:
        """A disease's locus needs more decimals than a trait's whole genome."""
        return decimal(value, 5 if self.se < 0.002 else 3)


def has_regions(table: pa.Table) -> bool:
    return SE_FOR_MEAN.name in table.column_names


def why_no_total(results: Results) -> str | None:
    columns = (results.table[name].to_pylist() for name in ("chrom", "window_start", "window_end"))
    leakage = results.provenance.get("options", {}).get("region_leakage")
    if overlap([Span(chrom, start, end, 0) for chrom, start, end in set(zip(*columns, strict=True))]):
        return "The regions overlap, so they have no total."
    if results.provenance.get("preparation", {}).get("sumstats", {}).get("format") in _HIDE_THE_TOTAL:
        return "The regions have no total: GEMMA's kinship usually holds them, and takes their weak effects."
    if leakage is None:
        return "A total over the regions needs the run's provenance, the .json file beside the table."
    if leakage > MOST_LEAKAGE:
        return (
            f"The regions have no total. LD reaches so far past them that their sum would count an effect "
            f"{1 + leakage:.1f} times or more. Use longer regions."
        )
    return None


def totals(results: Results) -> list[Total]:
    """NaN where there can be none."""
    table, options = results.table, results.provenance.get("options", {})
    leakage = nan if why_no_total(results) else float(options["region_leakage"])
    estimates, errors = numbers(table, "r2_for_mean"), numbers(table, SE_FOR_MEAN.name)
    statuses, traits = (np.array(table[name].to_pylist(), dtype=str) for name in ("status", "gene_name"))
    known = np.isfinite(estimates + errors) & (statuses == Status.OK)
    is_empty = np.isin(statuses, [Status.NO_VARIANTS.value, Status.CHROMOSOME_NOT_GENOTYPED.value])
    found, inflations = [], [numbers(table, column.name) for column in INFLATION_COLUMNS]
    n_people = results.provenance.get("counts", {}).get("samples_analysed", _SMALL_PANEL)
    panel_error = _PANEL_ERROR * sqrt(max(_SMALL_PANEL / n_people, 1))
    for trait in dict.fromkeys(traits.tolist()):
        rows = known & (own := traits == trait)
        value = float(estimates[rows].sum()) / (1 + leakage) if rows.any() else nan
        se = float(np.linalg.norm(errors[rows])) / (1 + leakage) ** 0.5
        intercept, typical, error = _intercept(estimates[rows], panel_error, *(of[rows] for of in inflations))
        if not isnan(intercept):
            weight = float(np.nansum(inflations[2][rows])) / (1 + leakage)
            value -= weight * (intercept - 1)
            # Genomic control deflates the effects with the noise. Most inflation leaves them as they are.
            deflation = min(intercept + typical, 1.0)
            left_in, raised = deflation / min(intercept, 1) - 1, 1 - 1 / max(intercept - error, 1)
            se = hypot(se, weight * error + left_in * max(value, 0), raised * value)
            value, se = value / deflation, se / deflation
        elif options.get("ld") == "reference":
            se = hypot(se, _WITHOUT_INTERCEPT * float(errors[rows].sum()))
        se = hypot(se, hypot(_LD_ERROR, _LEAKAGE_ERROR * leakage / (1 + leakage)) * max(value, 0.0))
        counts = int(rows.sum()), int((own & ~known & ~is_empty).sum())
        found.append(Total(trait, *counts, value, se, intercept, error))
    return found


def _intercept(
    estimates: Floats, panel_error: float, inflations: Floats, errors: Floats, weights: Floats
) -> tuple[float, float, float]:
    """The regions' mean inflation, its typical error, and a safe standard error. NaN if they have none."""
    if not (known := np.isfinite(inflations + errors)).any():
        return nan, nan, nan
    growth = 1 + np.maximum(estimates / weights, 0)[known]  # of the errors, with a region's own signal
    # Only a region that stands out counts for less, or the weights would follow the errors.
    precisions = (errors[known] * np.maximum(growth, 2 * np.median(growth))) ** -2
    shares = precisions / precisions.sum()
    variance = float(np.sum((shares * errors[known] * growth) ** 2)) + panel_error**2
    measured = float(shares @ inflations[known])
    signal = max(float(shares @ (estimates / weights)[known]) - (measured - 1), 0)  # over the noise
    shift = _LIKE_DEFLATION * signal / 2
    typical, safe = ((_USUAL_INFLATION**-2 + 1 / (variance + off**2)) ** -0.5 for off in (shift, 2 * shift))
    trusted = 1 - (typical / _USUAL_INFLATION) ** 2
    return 1 + trusted * (measured + shift - 1), typical, safe


def total_text(results: Results, level: float) -> str:
    if reason := why_no_total(results):
        return reason
    found = totals(results)
    rows = [("Trait", "Regions", "Total r²", "SE", f"{100 * level:g}% interval", "Intercept (SE)")]
    rows += [
        (
            printable(each.trait),
            f"{each.n_regions:,}",
            each.text(each.value),
            each.text(each.se),
            each.interval(level),
            f"{decimal(each.intercept)} ({decimal(each.intercept_se)})",
        )
        for each in found
    ]
    table = aligned(rows if any(not isnan(each.intercept) for each in found) else [row[:-1] for row in rows])
    lacking = sum(each.n_withheld for each in found)
    remark = f"\nThis lacks {counted(lacking, 'region')} without an estimate, so it may be too low."
    remarks = remark * bool(lacking) + _inflation_remark(found)
    return f"Total r² over the regions: the figure to report\n{table}{remarks}"


def _inflation_remark(found: list[Total]) -> str:
    if not any(abs(each.intercept - 1) > 2 * each.intercept_se for each in found):
        return ""
    return (
        "\nAn intercept above 1 is inflation, as by ancestry, and one below 1 is deflation, as by genomic "
        "control. The total allows for it; each region's own estimate and p-value do not."
    )


def total_rows(results: Results) -> list[dict[str, object]]:
    """For `summary --tsv`."""
    return [
        {
            "trait": each.trait,
            "n_regions": each.n_regions,
            "n_withheld": each.n_withheld,
            "r2_total": each.value,
            "r2_total_se": each.se,
            "intercept": each.intercept,
            "intercept_se": each.intercept_se,
        }
        for each in totals(results)
    ]


def total_figures(results: Results, level: float) -> list[tuple[str, str]]:
    """For the report's headline."""
    if reason := why_no_total(results):
        return [(decimal(nan), reason)]
    return [
        (
            each.text(each.value),
            f"total r² of {each.trait}; SE {each.text(each.se)}, {100 * level:g}% interval "
            f"{each.interval(level)}",
        )
        for each in totals(results)[:4]
    ]
