"""Standing in for the SNPs that a target lacks, with others in LD."""

from math import log

import numpy as np

from hdherit.arrays import Floats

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
    """By pivoted Cholesky. A SNP must also add more than the best of so many would add by chance."""
    n_snps, n_samples = snps.shape
    weights = np.zeros(n_snps)
    if not n_snps:
        return weights
    # Each SNP's product with the target, and its own sum of squares, given the SNPs chosen.
    products = (snps @ target.astype(snps.dtype)).astype(np.float64)
    squares = np.einsum("ij,ij->i", snps, snps) + np.float64(RIDGE * n_samples)
    factor, left, chosen = np.empty((MOST_PROXIES, n_snps)), float(target @ target), list[int]()
    for step in range(MOST_PROXIES):
        gains = products**2 / squares
        gains[chosen] = 0
        best = int(gains.argmax())
        if gains[best] <= max(least_gain * n_samples, left * 2 * log(n_snps) / n_samples):
            break
        chosen.append(best)
        left -= gains[best]
        pivot = np.sqrt(squares[best])
        factor[step] = (snps @ snps[best] - factor[:step, best] @ factor[:step]) / pivot
        products -= factor[step] * (products[best] / pivot)
        squares -= factor[step] ** 2
    proxies = snps[chosen].astype(np.float64)
    gram = proxies @ proxies.T + RIDGE * n_samples * np.eye(len(chosen))
    weights[chosen] = np.linalg.solve(gram, proxies @ target)
    return weights
