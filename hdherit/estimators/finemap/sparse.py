"""A few SNPs that predict what all the posterior-mean weights do."""

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.finemap.regression import Rotated

MOST_SNPS = 30
# Each SNP's statistics give away a dimension of the people's values, so a small study gets fewer.
DIMENSIONS_PER_SNP = 10
LEAST_GAIN = 0.001  # share of the predicted variance that a further SNP must add
# Keeps two SNPs in tight LD from taking large opposite weights. A share of a SNP's sum of squares.
RIDGE = 0.05


def choose_snps(data: Rotated, weights: Floats, allowed: Booleans, most: int) -> Booleans:
    """Forward ridge regression of the predicted values on the allowed SNPs, by pivoted Cholesky."""
    target = data.fitted(weights)
    target /= np.linalg.norm(target) or 1
    # Each SNP's product with the target, and its own sum of squares, given the SNPs chosen.
    products = data.products(target)
    squares = data.sums_of_squares + RIDGE * data.dimensions
    factor = np.empty((most, len(weights)), np.float32)
    left = allowed.copy()
    for step in range(most):
        gains = left * products**2 / squares
        best = int(gains.argmax())
        if gains[best] <= LEAST_GAIN:
            break
        left[best] = False
        pivot = np.sqrt(squares[best])
        factor[step] = (data.snps @ data.snps[best] - factor[:step, best] @ factor[:step]) / pivot
        products -= factor[step] * (products[best] / pivot)
        squares -= factor[step] ** 2
    return allowed & ~left


def moved_onto(data: Rotated, weights: Floats, chosen: Booleans) -> Floats:
    """Weights on the chosen SNPs alone whose predictions come closest to those of `weights`."""
    snps = data.snps[chosen].astype(np.float64)
    gram = snps @ snps.T + RIDGE * data.dimensions * np.eye(len(snps))
    moved = np.zeros(len(weights))
    moved[chosen] = np.linalg.solve(gram, snps @ data.fitted(weights))
    return moved
