"""Ranks in place of values, so that no result depends on the scale of measurement.

Ranking to a normal distribution closes the gaps that a strong SNP or covariate opens between groups of
samples. With fitted values fᵢ and noise σᵢ, the trait should follow the mixture of the N(fᵢ, σᵢ²). So each
sample gets that mixture's quantile at its own rank, the model is fitted again, and so on until nothing moves.
This is close to the EM algorithm for the likelihood of the ranks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, exp, expm1, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from hdherit.arrays import Floats, Integers
from hdherit.compiled import compiled

# Ranks cannot tell how far apart two groups are that do not overlap. The plain normal scores count as this
# many samples more, which keeps such a gap finite.
_PRIOR_SAMPLES = 2.5
# For values with a variance of 1: the mean square of what is left to go, and of a step that is none.
_SETTLED, _STANDSTILL, _MOST_CYCLES = 1e-5, 1e-7, 12
_STEPS_AN_SD, _SDS_EACH_SIDE, _CLASSES_A_LOG_SD = 4, 6, 6
_LEAST_NOISE = 0.02  # SD, of a trait with an SD of 1
_Z, _FURTHEST_LOG = 1.96, 1.5
# A few carriers can outrank all the others by luck. That doubles the lower error in so small a study.
_FEW_SAMPLES = 50
# In SDs of the noise: between the means of groups that may not overlap, and from a gap to the samples that
# show the scale beside it.
_APART, _BESIDE = 3, 4
_FEWEST_BESIDE = 5
# A gap may be this many SDs wider than ranks make it. From twice that, it counts in full.
_BY_CHANCE = 0.75
# With only so many values for each group, ties hide the noise, and ranks can tell nothing of the scale.
_FEW_LEVELS = 4
_LEAST_VARIANCE = 0.1  # of a genotype's noise, over the mean
_GRID = 33


def rank_normalize(values: Floats) -> Floats:
    """Φ⁻¹((rank − ½) / n), with average ranks for ties."""
    order = values.argsort()
    edges, normalized = _edges_of_runs(values[order]), np.empty(len(values))
    normalized[order] = _normal_scores(len(values))[edges[:-1] + edges[1:]].repeat(edges[1:] - edges[:-1])
    return normalized


def _edges_of_runs(ordered: Floats) -> Integers:
    """Where each run of equal values starts, and where the last one ends."""
    return np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]).nonzero()[0]


@lru_cache(maxsize=8)
def _normal_scores(n_samples: int) -> Floats:
    return np.asarray(ndtri(np.arange(2 * n_samples) / (2 * n_samples)))


@dataclass(frozen=True)
class Ranks:
    scores: Floats  # the trait's normal scores

    def quantiles(self, means: Floats, sd: float, classes: "_NoiseClasses") -> Floats:
        """Equal values get their mean quantile. The noise that this hides must not be lost at each step."""
        if self._ties is None:
            return classes.quantiles(means, sd, self.scores)
        (levels, starts, sizes), untied = self._ties, _normal_scores(len(means))[1::2]
        apart = classes.quantiles(means, sd, untied)
        hidden = apart - (np.add.reduceat(apart, starts) / sizes).repeat(sizes)
        apart = classes.quantiles(means, sqrt(sd * sd + hidden @ hidden / len(hidden)), untied)
        return np.asarray(np.add.reduceat(apart, starts) / sizes)[levels]

    @cached_property
    def _ties(self) -> tuple[Integers, Integers, Integers] | None:
        """Each sample's place among the distinct values, and their first ranks and sizes; None if few tie."""
        ordered = np.sort(self.scores)
        hidden = ordered - _normal_scores(len(ordered))[1::2]
        if hidden @ hidden < _SETTLED * len(hidden):
            return None
        edges = _edges_of_runs(ordered)
        return ordered[edges[:-1]].searchsorted(self.scores), edges[:-1], edges[1:] - edges[:-1]


@dataclass(frozen=True)
class RankModel:
    ranks: Ranks
    residuals: Callable[[Floats], Floats]  # what the model leaves of any values
    relative_sds: Callable[[Floats], Floats | None]  # of the samples' noise, from residuals; None if equal

    def fitted_ranks(self, start: Floats) -> Floats:
        """With the variance of the normal scores. Steps are lengthened as in SQUAREM."""
        values = _standardized(start)
        for cycle in range(_MOST_CYCLES):
            classes = _NoiseClasses.of(self.relative_sds(left := self.residuals(values)))
            first = (latest := self._step(values, left, classes)) - values
            # Steps are slow only near a wide gap, and the first one towards that is long.
            if (size := float(first @ first)) < (_STANDSTILL if cycle else _SETTLED) * len(values):
                break
            once, latest = latest, self._step(latest, self.residuals(latest), classes)
            bend = latest - once - first
            length = min(sqrt(size / max(float(bend @ bend), 1e-30)), len(values) / _PRIOR_SAMPLES)
            length = float(f"{length:.2g}")  # or it would magnify the rounding errors of `bend`
            if length**2 * ((latest - once) @ (latest - once)) < _SETTLED * len(values):
                break
            values = _standardized(values + 2 * length * first + length**2 * bend)
        return np.asarray(latest * sqrt(self.ranks.scores @ self.ranks.scores / len(values)))

    def added_errors(self, values: Floats, directions: Floats) -> tuple[float, float]:
        """What not knowing the scale adds to the standard error of signal over noise, below it and above.

        The signal is the part of the values along these orthonormal rows. It is stretched until the ranks
        contradict it. One step of EM shows by how much they do, since it is the score over the information.
        """
        values = _standardized(values)
        left, signal = self.residuals(values), (directions @ values) @ directions
        ratio = sqrt(signal @ signal / (left @ left))
        known_scale = sqrt(
            (max(ratio, 1e-9) ** -2 + 0.5) / len(values)
        )  # the standard error of the ratio's logarithm
        if _Z * known_scale > _FURTHEST_LOG:  # too weak a signal to bend the scale
            return 0.0, 0.0
        classes = _NoiseClasses.of(self.relative_sds(left))

        def pull(stretch: float) -> float:
            moved = self.ranks.quantiles(values - left + expm1(stretch) * signal, _spread(left), classes)
            along, rest = directions @ moved, self.residuals(moved)
            return log(along @ along / (rest @ rest)) / 2 - log(ratio) - stretch

        def added(side: int) -> float:
            reached, stretch, z = (0.0, 0.0), _Z * known_scale, 0.0
            while stretch < _FURTHEST_LOG:
                z = sqrt(max(side * stretch * (at_rest - pull(side * stretch)), 0)) / known_scale
                if z >= _Z:
                    stretch = float(np.interp(_Z, (reached[0], z), (reached[1], stretch)))
                    break
                reached, stretch = (z, stretch), 1.6 * stretch
            whole, known = (exp(side * each) - 1 for each in (stretch, _Z * known_scale))
            return ratio * sqrt(max(whole**2 - known**2, 0)) / _Z

        at_rest = pull(0.0)
        return added(-1) * (1 + _FEW_SAMPLES / len(values)), added(1)

    def _step(self, values: Floats, left: Floats, classes: "_NoiseClasses") -> Floats:
        quantiles = self.ranks.quantiles(values - left, _spread(left), classes)
        return _standardized(quantiles + _PRIOR_SAMPLES / len(values) * self.ranks.scores)


class _NoiseClasses(NamedTuple):
    """A few SDs that increase by a fixed factor. A sample is shared between the two around its own."""

    least: float
    places: Floats  # of the samples among those; empty if there is only one
    masses: Floats

    @classmethod
    def of(cls, relative_sds: Floats | None) -> "_NoiseClasses":
        if relative_sds is None:
            return cls(1.0, np.empty(0), _normal_masses(1))
        least = float(relative_sds.min())
        places = np.log(relative_sds / least) * _CLASSES_A_LOG_SD
        return cls(least, places, _normal_masses(ceil(places.max()) + 1))

    def quantiles(self, means: Floats, sd: float, scores: Floats) -> Floats:
        """Of the mixture, at these normal scores. It is tabulated on a grid, where it is nearly a line."""
        step = sd * self.least / _STEPS_AN_SD
        return _on_the_grid(scores, ndtri(_distribution(means, step, self.places, self.masses)), step)


@compiled("f8: f8 f8: f8::")
def _distribution(means: Floats, step: float, classes: Floats, normal_masses: Floats) -> Floats:
    """The share of the mixture below each point of a grid with this step."""
    lowest, (n_classes, width) = means.min(), normal_masses.shape
    span = (means.max() - lowest) / step
    if not np.isfinite(span + means.sum() + classes.sum()):
        raise ValueError("ranks cannot be fitted around values that are not finite")
    counts = np.zeros((n_classes + 1, int(span) + 2))
    for sample in range(len(means)):
        place, among = (means[sample] - lowest) / step, classes[sample] if len(classes) else 0.0
        cell, lower = int(place), int(among)
        for own, share in ((lower, lower + 1 - among), (lower + 1, among - lower)):
            counts[own, cell] += share * (cell + 1 - place)
            counts[own, cell + 1] += share * (place - cell)
    below, total = np.zeros(counts.shape[1] + width - 1), 0.0
    for own in range(n_classes):
        for cell in range(counts.shape[1]):
            reached, count = below[cell:], counts[own, cell]
            for offset in range(width):
                reached[offset] += count * normal_masses[own, offset]
    for cell in range(len(below)):
        total += below[cell]
        # The slope keeps the table increasing where groups lie far apart.
        below[cell] = min(total / len(means), 1 - 1e-9) + 1e-15 * (cell + 1)
    return below


@compiled("f8: f8: f8")
def _on_the_grid(scores: Floats, table: Floats, step: float) -> Floats:
    """np.interp from the table to its grid. Scores come in no order, so this search does not branch."""
    found = np.empty(len(scores))
    for sample in range(len(scores)):
        score, cell, left = min(max(scores[sample], table[0]), table[-1]), 0, len(table) - 1
        while left > 1:
            cell += (left // 2) * (table[cell + left // 2] <= score)
            left -= left // 2
        found[sample] = step * (cell + (score - table[cell]) / (table[cell + 1] - table[cell]))
    return found


@lru_cache(maxsize=64)
def _normal_masses(n_classes: int) -> Floats:
    """By class, in each step of the grid. Sharing a mean between two steps has added a variance of 1/6."""
    sds = _STEPS_AN_SD * np.exp(np.arange(n_classes) / _CLASSES_A_LOG_SD)
    reach = ceil(_SDS_EACH_SIDE * sds[-1] - 1e-9)
    edges = np.arange(-reach, reach + 1) / np.sqrt(sds.round(6) ** 2 - 1 / 6)[:, None]
    return np.asarray(np.diff(ndtr(edges)))


def _spread(residuals: Floats) -> float:
    return max(sqrt(residuals @ residuals / len(residuals)), _LEAST_NOISE)


def _standardized(values: Floats) -> Floats:
    centred = values - values.sum() / len(values)
    return np.asarray(centred / sqrt(centred @ centred / len(values)))


def with_gaps_as_measured(values: Floats, noise: Floats, measured: Floats) -> Floats:
    """Ranks only show that groups without overlap are at least so far apart.

    The measured gap between them shows how far, in units of the spread of the samples on its two sides.
    """
    sd = sqrt(noise @ noise / len(noise))
    cuts = np.flatnonzero(np.diff(np.sort(values - noise)) > _APART * sd) + 1
    if not len(cuts):
        return values
    order = measured.argsort(kind="stable")
    fitted, raw = values[order], measured[order] / np.abs(measured).max()
    if np.count_nonzero(np.diff(raw)) < _FEW_LEVELS * (len(cuts) + 1):
        return _with_spread_of(values, measured / np.abs(measured).max())
    # A wrong call or a swapped sample moves the gap by one place.
    slack, steps, wider = 2 + len(values) // 100, np.diff(raw, prepend=raw[0]), np.zeros(len(values))
    cuts = np.unique(
        [max(cut - slack, 0) + steps[max(cut - slack, 0) : cut + slack + 1].argmax() for cut in cuts]
    )
    for first, cut, stop in zip([0, *cuts], cuts, [*cuts[1:], len(values)], strict=False):
        first = max(first, fitted.searchsorted(fitted[cut - 1] - _BESIDE * sd))
        stop = min(stop, fitted.searchsorted(fitted[cut] + _BESIDE * sd))
        sides = slice(first, cut), slice(cut, stop)
        if min(cut - first, stop - cut) >= _FEWEST_BESIDE and all(np.ptp(raw[side]) for side in sides):
            below, above = (float(raw[side].std() / fitted[side].std()) for side in sides)
            excess = steps[cut] / _logarithmic_mean(below, above) - (fitted[cut] - fitted[cut - 1])
            wider[cut] = min(2 * max(excess - _BY_CHANCE * sd, 0), max(excess, 0))
    if not wider.any():
        return values
    widened = np.empty(len(values))
    widened[order] = fitted + wider.cumsum()
    return _with_spread_of(values, widened)


def _with_spread_of(values: Floats, others: Floats) -> Floats:
    return np.asarray((others - others.mean()) * values.std() / others.std())


def _logarithmic_mean(a: float, b: float) -> float:
    """The mean slope of an exponential curve between the points where its slope is a and b."""
    return a if abs(a - b) < 1e-6 * a else (a - b) / log(a / b)


def on_the_log_scale(logs: Floats, noise: Floats, leads: Floats) -> float:
    """The leads' effect on log(reads + 1), over that on the scale with equal noise. Both are in noise SDs.

    Fewer reads have more Poisson noise on the log scale, so fitted ranks draw their genotypes closer.
    """

    def poisson(at: Floats) -> Floats:
        inverse = np.exp(-np.maximum(at, 0))
        return np.asarray(inverse * (1 - inverse))

    signal, centre = (leads @ logs) @ leads, float(logs.mean())
    if not (total := float(noise @ noise) / len(noise)) or not np.ptp(signal):
        return 1.0
    counted = min(float(poisson(logs).mean()), total)
    grid = np.linspace(signal.min(), signal.max(), _GRID)
    middles = (grid[1:] + grid[:-1]) / 2
    shape = poisson(centre + middles) / max(float(poisson(centre + signal).mean()), 1e-300)
    slopes = np.maximum(1 + counted / total * (shape - 1), _LEAST_VARIANCE) ** -0.5
    evened = np.interp(signal, grid, np.insert(slopes.cumsum(), 0, 0)) * (grid[1] - grid[0])
    return float(np.linalg.norm(signal) / np.linalg.norm(leads @ evened))
