"""What most genes share, as against what moves only some of them.

Depth and loading move every gene. A hotspot moves its targets, and if they go one way, so does the mean of
all genes. Adjusting for that mean would give every other gene the opposite effect.

TMM has the same fault. It trims 30% of the genes at each end, so some targets stay in, and pass for depth.
If more than half of the genes then follow a factor by one amount, that is depth which it missed.
"""

from math import ceil

import numpy as np
from threadpoolctl import threadpool_limits

from hdherit.arrays import Floats
from hdherit.inputs.preparation.counts import LEAST_GENES
from hdherit.inputs.preparation.hidden_factors import by_chance, leading, principal_components
from hdherit.inputs.preparation.scores import evenly

_MOST_FACTORS, _GENES_A_FACTOR, _DIMENSIONS_A_FACTOR = 20, 8, 3
_FEWEST_GENES = 5  # for a majority and a minority of two
_STEPS = 200
_MOVES_ALL = 25  # a χ² that is less likely by chance than a SNP that moves every gene
# A group that is twice as large is then 32 times as likely to be the unmoved one.
_LIKING_FOR_MANY = 4
_ALIKE = 1.5  # standard errors
_FACTORS = 3
_ENOUGH_READS = 10  # in a typical sample. With fewer, a gene's ranks follow the depth through its zeros
_MOST_GENES, _FEWEST_SAMPLES = 500, 10


def closest_half(values: Floats) -> tuple[float, float]:
    """The shortest interval that holds more than half of them."""
    ordered, half = np.sort(values), len(values) // 2
    first = int((ordered[half:] - ordered[: len(values) - half]).argmin())
    return float(ordered[first]), float(ordered[first + half])


def typical(values: Floats, weights: Floats) -> float:
    """The mean of the middle half. A median jumps across gaps, so rounding could change the level."""
    order = values.argsort()
    edges = np.clip(np.append(0, weights[order].cumsum()) / weights.sum(), 0.25, 0.75)
    return float(2 * np.diff(edges) @ values[order])


def share_alike(loadings: Floats, weights: Floats) -> float:
    """Of the genes, by loadings in their standard errors. A batch moves each gene by its own amount."""
    return float((weights @ (np.abs(loadings[:, None] - _grid(loadings)) < _ALIKE)).max())


class Bystanders:
    """The genes that a SNP leaves alone. They are likely to be many, and alike in their loadings.

    The true loadings lie at points of a grid, whose shares are fitted by EM. No SNP acts on loading, so the
    level should follow it only by chance. `z` is how clearly it would, if it had each gene's slope.
    """

    def __init__(self, loadings: Floats, weights: Floats, z: Floats) -> None:
        grid = _grid(loadings)
        likelihoods, near = (np.exp(-((each[:, None] - grid) ** 2) / 2) for each in (loadings, grid))
        shares = weights @ likelihoods
        for _ in range(_STEPS):
            shares = shares * (weights / (likelihoods @ shares) @ likelihoods)
        members = (weights / (likelihoods @ shares))[:, None] * likelihoods
        self._members = members / members.sum(axis=0)  # genes × points
        by_chance_alone = np.exp(-np.minimum((z @ self._members) ** 2, _MOVES_ALL) / 2)
        self._plausible = shares * by_chance_alone
        likely = self._plausible * (near @ shares) ** _LIKING_FOR_MANY
        self.weights: Floats = self._members @ (likely * near[(near @ likely).argmax()])
        self.weights /= self.weights.sum()

    def doubt(self, slopes: Floats) -> float:
        """The mean square of their slope's error, if any gene were as likely as another to be unmoved."""
        errors = slopes @ self._members - typical(slopes, self.weights)
        return float(np.average(errors**2, weights=self._plausible))


def _grid(loadings: Floats) -> Floats:
    return np.asarray(np.unique(np.round(2 * loadings)) / 2)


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


def missed_depths(panel: Floats, depths: Floats) -> Floats | None:
    """What the depths are to be multiplied by, if anything. The panel has counts per million."""
    genes = panel[np.mean(panel * depths / 1e6 >= _ENOUGH_READS, axis=1) > 0.5]
    if len(genes) < LEAST_GENES or len(depths) < _FEWEST_SAMPLES:
        return None
    genes, nothing = genes[evenly(len(genes), _MOST_GENES)], np.empty((len(depths), 0))
    with threadpool_limits(1):
        factors = principal_components(genes, list(range(len(genes))), nothing, _FACTORS)[1].T
    logs = np.log(genes + 0.5e6 / np.median(depths))
    logs, missed = np.nan_to_num(logs - np.nanmean(logs, axis=1, keepdims=True)), np.zeros(len(depths))
    for factor in factors:
        low, high = closest_half(logs @ factor / (factor @ factor))
        if low * high > 0:
            missed += (low + high) / 2 * factor
    # Few decimals, so that chunks from different machines merge.
    return np.exp(missed).round(4) if missed.any() else None
