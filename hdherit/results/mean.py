"""The mean r² over genes.

The realized r² and the MLE cannot be negative, so noise alone gives them a positive mean, and the fewer the
samples the larger. `r2_for_mean` is noisier for one gene, but its errors cancel over many.

It is unbiased if the effects that are too weak to stand out have the frequencies of the other SNPs. The mean
does not assume so: it adds what rare causal SNPs take from it, and takes off what common ones add.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import hypot, isnan, pi, sqrt

import numpy as np
import pyarrow as pa
from scipy.special import ndtr, ndtri

from hdherit.arrays import Floats, Integers
from hdherit.results.jackknife import Estimate, block_sums, genome_blocks, jackknife, jackknife_difference
from hdherit.results.rows import benjamini_hochberg, is_ok, numbers, ok_rows

RARE_COLUMNS = ("rare_excess", "rare_rate", "rare_missed")
# The share of the mean by which the LD of causal SNPs still moves it, however many genes there are.
# Set by simulation; it is larger where the samples are too few to tell the blocks of LD apart.
_LD_ERROR, _ENOUGH_SAMPLES = 0.02, 200
# One measure of rarity cannot fit every spread of frequencies, so the shift has this relative error.
_SHIFT_ERROR = 0.45
# A kinship is measured with error, so about this share of the background passes for cis.
_KINSHIP_ERROR = 0.01
# Weak effects at the SNPs that a reference panel lacks take about this share from the mean.
_PANEL_ERROR = 0.03
# All genes share the panel's error in what chance gives. It is this share of a null gene's SD.
_PANEL_NULL_ERROR = 0.05
_AT_ZERO = 1e-6


@dataclass(frozen=True)
class MeanR2:
    n_genes: int
    n_blocks: int
    r2: Estimate  # of the variance left after covariates
    of_total: Estimate | None  # of all the variance; None if the table does not say how much was left
    frequency_shift: float = 0.0  # what allowing for frequency has added, if more than the standard error


@dataclass(frozen=True)
class SetMean:
    name: str
    mean: MeanR2
    others: Estimate  # the mean of the genes outside the set
    difference: Estimate
    q_value: float  # of the difference, over the sets


def mean_r2(table: pa.Table, level: float = 0.95, weights: Floats | None = None) -> MeanR2:
    """Over the `ok` rows. `weights` has a value for each of those."""
    ok = ok_rows(table)
    if weights is None:
        return _means(ok, block_sums(genome_blocks(ok), _columns(ok)), level)[0]
    weights = np.where(np.isnan(numbers(ok, "r2_for_mean")), np.nan, weights)
    sums = block_sums(genome_blocks(ok), [weights, *(weights * each for each in _columns(ok))])
    return _means(ok, sums[1:], level)[0]


def set_means(table: pa.Table, sets: Mapping[str, Integers], level: float) -> list[SetMean]:
    """The `ok` rows of each set against the other `ok` rows."""
    ok, kept = ok_rows(table), is_ok(table)
    place_among_ok = np.cumsum(kept) - 1
    blocks, columns = genome_blocks(ok), _columns(ok)
    inside = block_sums(blocks, columns, [place_among_ok[rows[kept[rows]]] for rows in sets.values()])
    outside = block_sums(blocks, columns) - inside
    others = jackknife(average, outside[:2], level, ld_error(ok))
    differences = jackknife_difference(average, inside[:2], outside[:2], level)
    q_values = benjamini_hochberg(np.array([difference.p_value for difference in differences])).tolist()
    return list(map(SetMean, sets, _means(ok, inside, level), others, differences, q_values))


def mean_background(table: pa.Table, level: float) -> Estimate | None:
    """None if no `ok` gene has one. The interval allows for estimates that were stopped at 0."""
    ok = ok_rows(table)
    shares = numbers(ok, "r2_background")
    if np.isnan(shares).all():
        return None
    sums = block_sums(genome_blocks(ok), [shares, np.where(shares > _AT_ZERO, 1.0, 0.0)])
    found = _spanning(jackknife(average, sums[:2], level)[0], jackknife(_before_the_bound, sums, level)[0])
    return replace(found, low=max(found.low, 0.0))


def _before_the_bound(n_genes: Floats, total: Floats, n_above_zero: Floats) -> Floats:
    """The mean of a normal variable, from its mean after negative values were raised to 0. At least 0."""
    z = np.maximum(ndtri(np.minimum(n_above_zero / n_genes, 1 - 1e-12)), 0)
    return np.asarray(total / n_genes * z / (z * ndtr(z) + np.exp(-z * z / 2) / sqrt(2 * pi)))


def average(n_genes: Floats, total: Floats) -> Floats:
    return total / n_genes


def _means(ok: pa.Table, sums: Floats, level: float) -> list[MeanR2]:
    # Only the study's own LD gives an MLE.
    has_panel = "ld_mismatch" in ok.column_names and not np.isfinite(numbers(ok, "r2_mle")).any()
    means = means_of(sums, level, hypot(ld_error(ok), _PANEL_ERROR * has_panel))
    background = float(np.nan_to_num(numbers(ok, "r2_background")).sum()) / max(len(ok), 1)
    negative = (estimates := numbers(ok, "r2_for_mean"))[has_panel & (estimates < 0)]
    null_sd = sqrt(negative @ negative / max(len(negative), 1))
    error = hypot(_KINSHIP_ERROR * background, _PANEL_NULL_ERROR * null_sd)
    return [replace(each, r2=each.r2.with_error(error)) for each in means]


def means_of(sums: Floats, level: float, shared_error: float) -> list[MeanR2]:
    """For each set, from the block sums of r², of the share of the total, and of any further `_columns`."""

    def averages(row: int) -> list[tuple[Estimate, float]]:
        means = jackknife(average, sums[[0, row]], level, shared_error)
        totals = sums[row + 2].sum(axis=1) if len(sums) > row + 2 else np.zeros(len(means))
        shifts = (totals / np.maximum(sums[0].sum(axis=1), 1)).tolist()
        return [
            (mean.with_error(_SHIFT_ERROR * shift), shift) for mean, shift in zip(means, shifts, strict=True)
        ]

    return [
        MeanR2(
            round(counts.sum()),
            int(np.count_nonzero(counts)),
            r2,
            None if isnan(total.value) else total,
            shift if abs(shift) > r2.se else 0.0,
        )
        for counts, (r2, shift), (total, _) in zip(sums[0], averages(1), averages(2), strict=True)
    ]


def _spanning(first: Estimate, other: Estimate) -> Estimate:
    """The first value, with an error and an interval that also hold if the other is the right one."""
    se = hypot(max(first.se, other.se), other.value - first.value)
    return replace(first, se=se, low=min(first.low, other.low), high=max(first.high, other.high))


def ld_error(ok: pa.Table) -> float:
    n_samples = np.nanmax(numbers(ok, "n_samples"), initial=1)
    return _LD_ERROR * max(1.0, float(np.sqrt(_ENOUGH_SAMPLES / n_samples)))


def shares(ok: pa.Table) -> list[Floats]:
    """Each gene's unbiased r²: of the variance left after covariates, and of the total."""
    return _columns(ok)[:2]


def _columns(ok: pa.Table) -> list[Floats]:
    """Those two, and what allowing for frequency has added to each."""
    shifts, left = _frequency_shifts(ok), numbers(ok, "variance_left")
    r2 = numbers(ok, "r2_for_mean") + shifts
    return [r2, r2 * left, shifts, shifts * left]


def _frequency_shifts(ok: pa.Table) -> Floats:
    """Each gene's excess in its rare SNPs, times what the estimate misses for each unit of that.

    The frequencies may be too alike to tell, and then to matter. Older tables lack these columns.
    """
    excess, rates, missed = (numbers(ok, name) for name in RARE_COLUMNS)
    (rate,) = jackknife(average, block_sums(genome_blocks(ok), [rates]), 0.95)
    if not rate.value > 2.5 * rate.se:
        return np.zeros(len(excess))
    return np.asarray(np.nan_to_num(excess) * np.nansum(missed) / np.nansum(rates))
