"""What the measured values tell of a strong SNP's effect, and their ranks cannot."""

from math import log, sqrt

import numpy as np

from hdherit.arrays import Floats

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
