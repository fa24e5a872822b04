"""The lines that end a run or a merge."""

import logging
from statistics import median

import numpy as np
from scipy.special import bdtr, bdtrc

from hdherit.arrays import Floats
from hdherit.results.files import Results
from hdherit.results.schema import CONTROL_CHROM

log = logging.getLogger(__name__)

_LEVELS = (0.05, 0.01, 0.001)
# Genes are co-expressed and share windows, so their counts vary more than a binomial's.
_TOLERATED_RATIO = 1.25
_SIGNIFICANCE = 0.002
_FEWEST_GENES = 50
_NARROWING = {"genes": "--genes", "chromosomes": "--chr"}


def uniformity_verdict(p_values: Floats) -> str:
    n = len(p_values)
    counts, levels = np.array([np.count_nonzero(p_values <= level) for level in _LEVELS]), np.array(_LEVELS)
    seen = ", ".join(
        f"{count:,} at {level} ({n * level:.1f} expected)"
        for count, level in zip(counts, _LEVELS, strict=True)
    )
    if (bdtrc(counts - 1, n, levels * _TOLERATED_RATIO) < _SIGNIFICANCE).any():
        verdict = (
            "NOT uniform: too many are small, so genes will look more heritable than they are. Look for "
            "relatives, ancestry or batches that the covariates miss, and for outliers under --normalize none"
        )
    elif n < _FEWEST_GENES:
        verdict = "too few to judge"
    elif (bdtr(counts, n, levels / _TOLERATED_RATIO) < _SIGNIFICANCE).any():
        verdict = "NOT uniform: too few are small, so the test is safe but loses power"
    else:
        verdict = "uniform, as they should be"
    return f"Negative control: of {n:,} genes, {seen}. The p-values are {verdict}."


def log_final_summary(results: Results) -> None:
    table, provenance = results.table, results.provenance
    variants = provenance["variants_in_windows"]
    log.info(
        f"Variants in windows: {variants['kept']:,} kept; dropped {variants['dropped_maf']:,} by --maf, "
        f"{variants['dropped_missing']:,} by --geno, {variants['dropped_constant']:,} constant"
    )
    statuses = ", ".join(f"{count:,} {status}" for status, count in provenance["statuses"].items())
    log.info(f"Genes: {statuses or 'none'}")
    rows = table.select(["status", "r2_realized", "p_value", "q_value"]).to_pylist()
    estimates = [row["r2_realized"] for row in rows if row["status"] == "ok"]
    q_values = [row["q_value"] for row in rows if row["q_value"] is not None]
    if estimates:
        log.info(f"Realized r²: median {median(estimates):.3f}, largest {max(estimates):.3f}")
    if q_values:
        log.info(
            f"Heritable at FDR 5%: {sum(q <= 0.05 for q in q_values):,} of {len(q_values):,} genes tested"
        )
        if narrowing := [option for name, option in _NARROWING.items() if name in provenance["inputs"]]:
            log.info(
                f"The q-values are over the genes of {' and '.join(narrowing)} alone, and differ from "
                "those of a run on all genes. To split a run and keep them, use --chunk and `hdherit merge`."
            )
    if CONTROL_CHROM.name in table.column_names and "chunk" not in provenance:
        log.info(uniformity_verdict(np.array([row["p_value"] for row in rows if row["status"] == "ok"])))
