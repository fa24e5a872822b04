"""Quantiles of a mixture of quadratic forms, each known by its mean and variance."""

from collections.abc import Sequence
from math import pi, sqrt

import numpy as np
from scipy.special import ndtr

from hdherit.arrays import Floats


def mixture_quantiles(
    weights: Floats, means: Floats, variances: Floats, probabilities: Sequence[float]
) -> Floats:
    """Treat each part as the square of a normal variable with those moments; a mean of 0 is an atom."""
    at_zero = weights[means == 0].sum()
    targets = np.array(probabilities) - at_zero
    quantiles = np.zeros(len(targets))
    positive = targets > 0
    if positive.any():
        used = (weights > 1e-13) & (means > 0)
        means = means[used]
        squared_centres = np.sqrt(np.maximum(means**2 - variances[used] / 2, 0.0))
        spreads = np.sqrt(np.maximum(means - squared_centres, 1e-12 * means))
        roots = _folded_normal_quantiles(weights[used], np.sqrt(squared_centres), spreads, targets[positive])
        quantiles[positive] = roots**2
    return quantiles


def _folded_normal_quantiles(weights: Floats, centres: Floats, spreads: Floats, targets: Floats) -> Floats:
    """Newton's method within a bracket, for all the targets at once."""
    signs = np.array([1.0, -1.0])[:, None, None]
    offsets = signs * centres / spreads
    heights = weights / (spreads * sqrt(2 * pi))
    mass = weights.sum()
    low, high = np.zeros(len(targets)), np.full(len(targets), (centres + 8 * spreads).max())
    centre = weights @ centres / mass
    spread = sqrt(weights @ ((centres - centre) ** 2 + spreads**2) / mass)
    points = np.clip(centre + 4 * (targets / mass - 0.5) * spread, spread * targets, high)
    for _ in range(100):
        scores = points[:, None] / spreads + offsets
        excess = (ndtr(scores) @ weights).sum(axis=0) - mass - targets
        density = (np.exp(-0.5 * np.minimum(scores * scores, 1000.0)) @ heights).sum(axis=0)
        newton = points - excess / density
        if np.abs(excess).max() < 1e-8:
            return np.asarray(np.clip(newton, low, high))
        low, high = np.where(excess < 0, points, low), np.where(excess < 0, high, points)
        points = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
    return np.asarray(points)
