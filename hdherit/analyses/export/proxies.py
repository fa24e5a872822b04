"""Standing in for the SNPs that a target lacks, with others in LD."""

from math import log

import numpy as np

from hdherit.arrays import Floats
from hdherit.model.stepwise import Stepwise, ridge_weights

MOST_PROXIES = 30
LEAST_GAIN = 0.001  # share of the whole prediction's variance that a further proxy must add
RIDGE = 0.01  # keeps two proxies in tight LD from taking large opposite weights
FOLDS = 5


def replace_lost(snps: Floats, staying: Floats, lost: Floats) -> tuple[Floats, float]:
    """Weights on `snps` that predict `lost`, and the share of the prediction's variance that is then kept.

    `snps` is candidates × samples, standardized. The prediction is `staying + lost`. The share is its squared
    correlation with the new one in samples that had no part in choosing the proxies: with more candidates
    than samples, any share could be reached in the others.
    """
    whole = staying + lost
    least_gain = LEAST_GAIN * float(whole @ whole) / len(whole)
    folds, new = np.arange(len(whole)) % FOLDS, staying.copy()
    for fold in range(FOLDS):
        held = folds == fold
        new[held] += _forward_ridge(snps[:, ~held], lost[~held], least_gain) @ snps[:, held]
    product = max(float(new @ whole), 0)
    kept = product**2 / float((new @ new) * (whole @ whole)) if product else 0.0
    return _forward_ridge(snps, lost, least_gain), min(kept, 1.0)


def _forward_ridge(snps: Floats, target: Floats, least_gain: float) -> Floats:
    """A SNP must also add more than the best of so many would add by chance."""
    n_snps, n_samples = snps.shape
    weights = np.zeros(n_snps)
    if not n_snps:
        return weights
    squares, ridge, left = np.einsum("ij,ij->i", snps, snps), RIDGE * n_samples, float(target @ target)
    selection = Stepwise(
        snps, (snps @ target.astype(snps.dtype)).astype(np.float64), squares, MOST_PROXIES, ridge
    )
    for _ in range(MOST_PROXIES):
        gains = selection.gains()
        best = int(gains.argmax())
        if gains[best] <= max(least_gain * n_samples, left * 2 * log(n_snps) / n_samples):
            break
        left -= selection.choose(best) ** 2
        selection.take_out()
    weights[selection.chosen] = ridge_weights(snps[selection.chosen], target, ridge)
    return weights
