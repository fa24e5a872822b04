"""What most genes share, as against what moves only some of them.

Depth and loading move every gene. A hotspot moves its targets, and if they go one way, so does the mean of
all genes. Adjusting for that mean would give every other gene the opposite effect.
"""

from math import ceil

import numpy as np
from threadpoolctl import threadpool_limits

from hdherit.arrays import Floats
from hdherit.inputs.preparation.hidden_factors import by_chance, leading

_MOST_FACTORS, _GENES_A_FACTOR, _DIMENSIONS_A_FACTOR = 20, 8, 3
_FEWEST_GENES = 5  # for a majority and a minority of two
_ENOUGH_TO_HALVE = 100
# Noise alone makes the closest quarter of the genes 0.64 wide, or twice that if half of them are targets.
_WIDEST_QUARTER = 3.0
# A group apart: in widths of the closest quarter (over two SDs); its share and size; and its gain in χ².
_WIDTHS_APART, _LEAST_APART, _FEWEST_APART, _CLEARER = 3.5, 0.1, 20, 10


def closest_half(values: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """The shortest interval that holds more than half of them."""
    order = values.argsort()
    below = np.insert((np.ones(len(values)) if weights is None else weights[order]).cumsum(), 0, 0)
    lasts = below[1:].searchsorted(below[:-1] + below[-1] * (0.5 + 1e-9))
    ordered = np.append(values[order], np.inf)
    first = int((ordered[lasts] - ordered[:-1]).argmin())
    return float(ordered[first]), float(ordered[lasts[first]])


def median(values: Floats, weights: Floats) -> float:
    order = values.argsort()
    order = order[weights[order] > 0]
    return float(np.interp(weights.sum() / 2, weights[order].cumsum() - weights[order] / 2, values[order]))


def has_a_majority(loadings: Floats, weights: Floats) -> bool:
    """From loadings in their standard errors. Ancestry moves each gene by its own amount, and so has none."""
    low, high = closest_half(loadings, _within(closest_half(loadings, weights), loadings, weights))
    return high - low < _WIDEST_QUARTER


def unmoved(loadings: Floats, weights: Floats, z: Floats) -> Floats:
    """The weights of the genes that a SNP leaves alone, and 0 for the others. Mostly they are the majority.

    But no SNP acts on loading. `z` is each gene's slope on it, over the error that chance gives the level's.
    If that is clear in the majority, and not in a group apart, then the majority are the SNP's targets.
    """
    half = _within(closest_half(loadings, weights), loadings, weights)
    low, high = closest_half(loadings, half)
    # Weak targets lean on one side of the half. Enough genes can afford to leave more out.
    found = _within((low, high), loadings, half) if np.count_nonzero(half) >= _ENOUGH_TO_HALVE else half
    least = np.average(z, weights=found) ** 2 - _CLEARER
    for side in (-1, 1):
        apart = weights * (side * (loadings - (low + high) / 2) > _WIDTHS_APART * (high - low))
        if apart.sum() >= _LEAST_APART and np.count_nonzero(apart) >= _FEWEST_APART:
            group = _within(closest_half(loadings, apart), loadings, apart)
            if (chi_squared := np.average(z, weights=group) ** 2) < least:
                found, least = group, chi_squared
    return found


def _within(ends: tuple[float, float], values: Floats, weights: Floats) -> Floats:
    return np.asarray(weights * ((ends[0] <= values) & (values <= ends[1])))


def clear_factors(genes: Floats, weights: Floats, dimensions: int) -> Floats:
    """Orthonormal samples × factors: the principal components that stand out from those after them.

    The genes have a length of 1, and their weights sum to 1.
    """
    n_genes = round(1 / float(weights @ weights))
    most = min(_MOST_FACTORS, ceil(n_genes / _GENES_A_FACTOR), dimensions // _DIMENSIONS_A_FACTOR)
    if n_genes < _FEWEST_GENES or most < 1 or not genes.any():
        return genes[:0].T
    rows, is_wide = np.sqrt(weights)[:, None] * genes, len(genes) < genes.shape[1]
    with threadpool_limits(1):
        shares, vectors = leading(rows @ rows.T if is_wide else rows.T @ rows, most)
    edges = [by_chance(n_genes - 1 - earlier, dimensions - earlier) for earlier in range(most)]
    vectors = vectors[:, np.logical_and.accumulate(shares > (1 - shares.cumsum() + shares) * edges)]
    return np.asarray(np.linalg.qr(rows.T @ vectors)[0] if is_wide else vectors)
