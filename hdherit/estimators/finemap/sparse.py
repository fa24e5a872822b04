"""A few SNPs that predict what all the posterior-mean weights do."""

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.finemap.regression import Rotated
from hdherit.model.stepwise import Stepwise, ridge_weights

MOST_SNPS = 30
# Each SNP's statistics give away a dimension of the people's values, so a small study gets fewer.
DIMENSIONS_PER_SNP = 10
LEAST_GAIN = 0.001  # share of the predicted variance that a further SNP must add
# Keeps two SNPs in tight LD from taking large opposite weights. A share of a SNP's sum of squares.
RIDGE = 0.05


def choose_snps(data: Rotated, weights: Floats, allowed: Booleans, most: int) -> Booleans:
    """Forward ridge regression of the predicted values on the allowed SNPs."""
    target = data.fitted(weights)
    target /= np.linalg.norm(target) or 1
    selection = Stepwise(
        data.snps, data.products(target), data.sums_of_squares, most, RIDGE * data.dimensions
    )
    for _ in range(most):
        gains = allowed * selection.gains()
        if gains[best := int(gains.argmax())] <= LEAST_GAIN:
            break
        selection.choose(best)
        selection.take_out()
    return np.isin(np.arange(len(weights)), selection.chosen)


def moved_onto(data: Rotated, weights: Floats, chosen: Booleans) -> Floats:
    """Weights on the chosen SNPs alone whose predictions come closest to those of `weights`."""
    moved = np.zeros(len(weights))
    moved[chosen] = ridge_weights(data.snps[chosen], data.fitted(weights), RIDGE * data.dimensions)
    return moved
