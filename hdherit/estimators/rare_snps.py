"""What the mean over genes needs, to tell whether causal SNPs are rarer or commoner than the others.

Rare SNPs have little LD, so `r2_for_mean` sees less of their effects. The mean χ² of the rare SNPs sees
more, and the two together give both kinds their due. One gene says too little for that, so these columns
mean something only as sums over genes (see `results/mean.py`). In each window one rare SNP stands in for
all of them, since each costs a pass over it.
"""

from math import isnan

import numpy as np

from hdherit.arrays import Floats
from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.for_mean import responses, without_clear_effects
from hdherit.estimators.gene import Gene

_RARE, _STEEPNESS, _OFFSET = 0.04, 12, 0.01
# In a small study, a SNP with under 7 copies is rare too. One or two copies show too little of any effect.
_RARE_COPIES, _TOO_FEW_COPIES, _SMALL_STUDY = 7, 2.5, 100
_GOLDEN_RATIO = 0.618034


def rarity_of(frequencies: Floats, n_samples: int) -> Floats:
    """Half of the weight is on frequencies under 4%, or else the lowest; half falls slowly over the rest.

    In a small study, what is missed grows too steeply with rarity for that, and the second part counts less.
    """
    squares = np.square(_TOO_FEW_COPIES / np.maximum(2 * n_samples * frequencies, 1))
    telling = 1 / (1 + np.square(squares * squares))
    rare = max(_RARE, _RARE_COPIES / (2 * n_samples))
    low, gradual = telling / (1 + (frequencies / rare) ** _STEEPNESS), telling / (frequencies + _OFFSET)
    return np.asarray(low / low.sum() + min(n_samples / _SMALL_STUDY, 1) ** 2 * gradual / gradual.sum())


def _fit(gene: Gene, r2_for_mean: float) -> Estimates:
    if isnan(r2_for_mean):
        return {}
    design, window, m = gene.design, gene.window, gene.design.dimensions
    n_samples = m if window.by_sample is None else window.adjustment.n_samples
    rarity = rarity_of(np.maximum(1 - np.abs(window.variants.mean - 1), 0) / 2, n_samples)
    weights = np.bincount(window.rows, rarity) / design.copies
    weights /= weights @ design.squared_norms
    # The clear lead SNPs have had their due already.
    squares = gene.products**2 - gene.leads.clear_products**2
    explained = float(np.sum(gene.leads.clear_signal**2)) / gene.total
    rare_score = (m + 2) / m * (weights @ squares / gene.total - (1 - explained) / m) * gene.share_factor

    # Its place along the window's summed weights differs between windows, but is not drawn at random.
    summed = np.cumsum(rarity * (design.squared_norms / design.copies)[window.rows])
    row = window.rows[summed.searchsorted(summed[-1] * (len(rarity) * _GOLDEN_RATIO % 1), side="right")]
    snps = gene.covariance.span.snps
    linked = np.square(snps @ snps[row]) / design.squared_norms[row]
    # What an effect adds to the rare score, if it is at any SNP and if it is at a rare one.
    if_any, if_rare = linked.sum() / design.squared_norms.sum() - 1 / m, weights @ linked - 1 / m
    plain = window.design
    scale = plain.copies[row] / plain.squared_norms[row] * plain.mean_square * m
    seen = float(responses(gene, np.array([row]))[0] * scale)
    return {
        "rare_excess": float(rare_score - if_any * without_clear_effects(gene)),
        "rare_rate": float(if_rare - if_any * seen),
        "rare_missed": float(1 - seen),
    }


ESTIMATOR = Estimator(
    "rare-snps",
    (
        Column("rare_excess", "What the rare SNPs explain beyond their due; only for `summary`'s mean"),
        Column("rare_rate", "What that would be for each unit of r², if only rare SNPs were causal"),
        Column("rare_missed", "The share of their r² that `r2_for_mean` would then miss"),
    ),
    _fit,
    needs=("r2_for_mean",),
)
