"""Quantiles of a mixture of quadratic forms, each known by its mean and variance."""

from collections.abc import Sequence
from math import erfc, exp, pi, sqrt

import numpy as np
from scipy.special import ndtri

from hdherit.arrays import Floats
from hdherit.compiled import compiled

_NEGLIGIBLE = 1e-9
_TRUSTED_STEPS = 7
_FAR = 6  # where erfc is below the rounding of 1


def mixture_quantiles(
    weights: Floats, means: Floats, variances: Floats, probabilities: Sequence[float]
) -> list[float]:
    """Each part is the square of a normal variable; a mean of 0 is an atom."""
    parts = weights.ravel(), means.ravel(), variances.ravel()
    return [_root_of_quantile(*parts, each, ndtri(each)) ** 2 for each in probabilities]


@compiled("f8: f8: f8: f8 f8")
def _root_of_quantile(
    weights: Floats, means: Floats, variances: Floats, target: float, score: float
) -> float:
    """Newton's method within a bracket, from the quantile of a normal variable, which has this score."""
    parts, n_parts = np.empty((len(weights), 3)), 0
    mass = first = second = low = high = 0.0
    for at in range(len(weights)):
        weight, mean = weights[at], means[at]
        target -= weight * (mean == 0)
        if weight > _NEGLIGIBLE and mean > 0:
            squared_centre = sqrt(max(mean * mean - variances[at] / 2, 0.0))
            centre, spread = sqrt(squared_centre), sqrt(max(mean - squared_centre, 1e-12 * mean))
            parts[n_parts, 0], parts[n_parts, 1], parts[n_parts, 2] = weight, centre, spread
            mass, first, second = mass + weight, first + weight * centre, second + weight * mean
            n_parts, high = n_parts + 1, max(high, centre + 8 * spread)
    if target <= 0 or not n_parts:
        return 0.0
    whole_spread = sqrt(max(second / mass - (first / mass) ** 2, 1e-12 * second / mass))
    point = min(max(first / mass + whole_spread * score, whole_spread * target), high)
    for attempt in range(100):
        excess, density = -target, 0.0
        for at in range(n_parts):
            weight, centre, spread = parts[at, 0], parts[at, 1], parts[at, 2]
            # Each part has a mirror image below 0.
            above, below = (point - centre) / (spread * sqrt(2)), (point + centre) / (spread * sqrt(2))
            excess += weight * (erfc(-above) - (erfc(below) if below < _FAR else 0)) / 2
            height = exp(-above * above) + (exp(-below * below) if below < _FAR else 0)
            density += weight * height / (spread * sqrt(2 * pi))
        low, high = (point, high) if excess < 0 else (low, point)
        step = excess / density
        # Between two modes, Newton's steps can go to and fro for ever.
        is_trusted = low <= point - step <= high and (attempt < _TRUSTED_STEPS or attempt % 2)
        point = point - step if is_trusted else (low + high) / 2
        if (abs(step) if is_trusted else high - low) < 1e-6 * whole_spread:
            break
    return point
