"""Quantiles of a mixture of quadratic forms, each known by its mean and variance."""

from collections.abc import Sequence
from math import pi, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from hdherit.arrays import Floats

_NEGLIGIBLE = 1e-9


def mixture_quantiles(
    weights: Floats, means: Floats, variances: Floats, probabilities: Sequence[float]
) -> list[float]:
    """For increasing probabilities. Each part is the square of a normal variable; a mean of 0 is an atom."""
    at_zero = float(weights[means == 0].sum())
    targets = [probability - at_zero for probability in probabilities if probability > at_zero]
    roots: list[float] = []
    if targets:
        used = (weights > _NEGLIGIBLE) & (means > 0)
        means = means[used]
        squared_centres = np.sqrt(np.maximum(means * means - variances[used] / 2, 0.0))
        spreads = np.sqrt(np.maximum(means - squared_centres, 1e-12 * means))
        roots = _folded_normal_quantiles(weights[used], np.sqrt(squared_centres), spreads, targets)
    return [0.0] * (len(probabilities) - len(roots)) + [root * root for root in roots]


def _folded_normal_quantiles(
    weights: Floats, centres: Floats, spreads: Floats, targets: list[float]
) -> list[float]:
    """Newton's method within a bracket, for all the targets at once."""
    mass = float(weights.sum())
    centre = float(weights @ centres) / mass
    spread = sqrt(weights @ ((centres - centre) ** 2 + spreads * spreads) / mass)
    # Each part has a mirror image, which matters only if it reaches above 0.
    mirrored = centres < 7 * spreads
    offset = float(weights[~mirrored].sum()) - mass
    weights, spreads = (np.concatenate([values, values[mirrored]]) for values in (weights, spreads))
    centres = np.concatenate([centres, -centres[mirrored]])
    heights = weights / (spreads * sqrt(2 * pi))

    lows, highs = [0.0] * len(targets), [float((centres + 8 * spreads).max())] * len(targets)
    points = [max(centre + spread * float(ndtri(min(t / mass, 0.999))), spread * t) for t in targets]
    for _ in range(100):
        scores = (np.array(points)[:, None] - centres) / spreads
        excesses = (ndtr(scores) @ weights + offset - targets).tolist()
        densities = (np.exp(-0.5 * np.minimum(scores * scores, 1000.0)) @ heights).tolist()
        settled = True
        for place, (excess, density) in enumerate(zip(excesses, densities, strict=True)):
            (lows if excess < 0 else highs)[place] = points[place]
            step = excess / density
            settled &= abs(step) < 1e-6 * spread
            points[place] -= step
            if not lows[place] <= points[place] <= highs[place]:
                points[place] = (lows[place] + highs[place]) / 2
        if settled:
            break
    return points
