"""From the fitted weights to shares, enrichments and the mean r², each with its error."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from hdherit.analyses.partition.moments import Moments, Solution
from hdherit.analyses.partition.samples import SampledSnps, flat
from hdherit.arrays import Floats
from hdherit.estimators.learned.features import (
    DISTANCE,
    FREQUENCY,
    FREQUENCY_EDGES,
    N_FREQUENCIES,
    SIDES,
    distance_features,
    place_features,
    site_descriptions,
)
from hdherit.results.jackknife import Estimate, jackknife_variance, t_estimates
from hdherit.results.mean import ld_error
from hdherit.results.rows import numbers

_KILOBASES = (0, 10, 30, 100, 300)
# The mean's estimate is not scaled up by more than the inverse of this.
_LEAST_RESPONSE = 0.1


@cache
def distance_rows() -> dict[str, Floats]:
    """By name, in order along the gene's strand: 1 at each site that the row holds."""
    sides, beyond = site_descriptions()
    ranges = [(f"{low}-{high} kb", low, high) for low, high in pairwise(_KILOBASES)]
    ranges.append((f"over {_KILOBASES[-1]} kb", _KILOBASES[-1], 10**9))
    rows = {}
    for side, name in enumerate(SIDES):
        if name == "inside":
            rows["inside the gene"] = 1.0 * (sides == side)
            continue
        for label, low, high in ranges[:: -1 if name == "upstream" else 1]:
            rows[f"{label} {name}"] = 1.0 * (sides == side) * (1000 * low <= beyond) * (beyond < 1000 * high)
    return rows


def frequency_rows() -> list[str]:
    return [f"MAF {100 * low:g}-{100 * high:g}%" for low, high in pairwise([0, *FREQUENCY_EDGES, 0.5])]


@cache
def place_rows() -> Floats:
    """Places × the rows for distance and then for frequency."""
    sites = np.column_stack(list(distance_rows().values()))
    return np.hstack(
        [np.repeat(sites, N_FREQUENCIES, axis=0), np.tile(np.eye(N_FREQUENCIES), (len(sites), 1))]
    )


@dataclass(frozen=True)
class Errors:
    """A jackknife over blocks of neighbouring genes, in which θ is fitted again without each."""

    solution: Solution
    level: float

    def estimates(self, values: Floats, slopes: Floats, shifts: Floats | float = 0.0) -> list[Estimate]:
        """`slopes` are the derivatives by θ, and `shifts` what leaving out each block does at a fixed θ."""
        solution = self.solution
        variances = jackknife_variance(shifts + solution.shifts @ slopes.T)
        variances += ((slopes @ solution.unlearned) * slopes).sum(axis=1)
        return t_estimates(
            values + slopes @ solution.step, np.sqrt(variances), len(solution.shifts) - 1, self.level
        )

    def ratios(self, above: Floats, below: Floats, slopes: Floats) -> list[Estimate]:
        """Of sums that are given by block. `slopes` are those of the ratios."""
        values = above.sum(axis=0) / below.sum()
        without = (above.sum(axis=0) - above) / (below.sum() - below)[:, None]
        return self.estimates(values, slopes, without - values)

    def enrichments(self, logs: Floats, slopes: Floats) -> list[Estimate]:
        found = self.estimates(logs, slopes)
        return [enrichment_of(each.value, each.se, each.high - each.value) for each in found]


def enrichment_of(log: float, se: float, half: float) -> Estimate:
    """The scores are linear in an enrichment, and noisier when it is high; the ends allow for each."""
    value = np.exp(log)
    return Estimate(value, value * se, value * max(1 - half / 2, 0) ** 2, np.exp(log + half))


def gene_r2(parts: pa.Table, moments: Moments, coefficients: Floats) -> tuple[Floats, Floats]:
    """Each gene's `r2_for_mean` over its response to effects with these weights, and the derivatives by θ."""
    probes, weights = moments.probes, moments.probes.weighted(coefficients)
    # The probes may miss a small cell of great weight, so both sums come from them.
    explained, seen = weights * flat(parts, "probe_explained"), weights * flat(parts, "probe_seen")
    response = np.maximum(probes.totals(seen) / np.maximum(probes.totals(explained), 1e-300), _LEAST_RESPONSE)
    r2 = numbers(parts, "r2_for_mean") / response
    slopes = probes.means(explained + 1e-300) - probes.means(np.maximum(seen, 0) + 1e-300)
    return r2, r2[:, None] * slopes


def means(parts: pa.Table, moments: Moments, errors: Errors) -> list[Estimate]:
    """Of the variance left after covariates, and of the total."""
    r2, slopes = gene_r2(parts, moments, errors.solution.coefficients)
    factors = np.column_stack([np.ones(len(r2)), numbers(parts, "variance_left")])
    sums = np.add.reduceat(r2[:, None] * factors, moments.blocks[:-1])
    found = errors.ratios(sums, np.diff(moments.blocks) * 1.0, factors.T @ slopes / len(r2))
    # As in `summary`: causal SNPs may have unusual LD in ways that no feature tells.
    return [each.with_error(ld_error(parts) * each.value) for each in found]


def r2_shares(parts: pa.Table, moments: Moments, every_set: SampledSnps, errors: Errors) -> list[Estimate]:
    """For distance, frequency and each set. `every_set` is the windows' sample with the unfitted sets too."""
    coefficients, windows = errors.solution.coefficients, moments.windows
    r2, r2_slopes = gene_r2(parts, moments, coefficients)
    weights = windows.weighted(coefficients)
    shares = every_set.means(weights, place_rows())
    explained = weights * windows.each(r2 / windows.totals(weights))
    slopes = (shares - r2 @ shares / r2.sum()).T @ r2_slopes - (r2[:, None] * shares).T @ windows.means(
        weights
    )
    for first, stop in pairwise(moments.blocks.tolist()):
        rows = every_set.part(first, stop).features(place_rows()) * explained[windows.rows(first, stop), None]
        slopes += rows.T @ windows.part(first, stop).features()
    above, below = (np.add.reduceat(each, moments.blocks[:-1]) for each in (r2[:, None] * shares, r2))
    return errors.ratios(above, below, slopes / r2.sum())


def enrichments(windows: SampledSnps, errors: Errors) -> list[Estimate]:
    """Each distance and frequency against all SNPs, and then each fitted set against those outside it."""
    coefficients = errors.solution.coefficients
    counts = np.bincount(windows.places, windows.weights, len(place_features())).reshape(-1, N_FREQUENCIES)
    identity, bins = np.eye(len(coefficients)), np.eye(N_FREQUENCIES)
    rows = np.array(list(distance_rows().values()))
    by_distance = _against_all(
        rows, counts.sum(axis=1), distance_features() @ identity[DISTANCE], coefficients
    )
    by_frequency = _against_all(bins, counts.sum(axis=0), identity[FREQUENCY], coefficients)
    of_sets = coefficients[FREQUENCY.stop :], identity[FREQUENCY.stop :]
    return errors.enrichments(*map(np.concatenate, zip(by_distance, by_frequency, of_sets, strict=True)))


def _against_all(
    rows: Floats, counts: Floats, features: Floats, coefficients: Floats
) -> tuple[Floats, Floats]:
    """The log of each row's mean weight over that of all SNPs, and its derivatives."""
    counted = np.vstack([rows, np.ones(len(counts))]) * (counts + 1e-9)
    weights = counted * np.exp(features @ coefficients)
    logs = np.log(weights.sum(axis=1) / counted.sum(axis=1))
    slopes = weights @ features / weights.sum(axis=1)[:, None]
    return logs[:-1] - logs[-1], slopes[:-1] - slopes[-1]
