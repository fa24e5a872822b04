"""From a window and a trait to probabilities, credible sets and the two models that are written."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.finemap.beyond_window import BeyondWindow
from hdherit.estimators.finemap.posterior import Posterior, credible_sets, fit_posterior
from hdherit.estimators.finemap.regression import Rotated
from hdherit.model.stepwise import Stepwise, ridge_weights

MOST_SNPS = 30
# Each SNP's statistics give away a dimension of the people's values, so a small study gets fewer.
DIMENSIONS_PER_SNP = 10
LEAST_GAIN = 0.001  # share of the predicted variance that a further SNP must add
# Keeps two SNPs in tight LD from taking large opposite weights. A share of a SNP's sum of squares.
RIDGE = 0.05
LISTED_FROM = 0.01  # the probability from which a SNP, or a group in perfect LD, has a row
ALWAYS_LISTED_FROM = 0.1  # below this, only if that exposes nobody

# Of these distinct SNPs, in this order, the ones whose statistics can be shared.
Shareable = Callable[[Integers], Booleans]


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


@dataclass(frozen=True)
class Model:
    """Arrays have a value for each distinct SNP, and weights are for standardized genotypes."""

    posterior: Posterior
    sets: list[Integers]
    listed: Booleans
    shareable: Booleans  # the listed ones whose own statistic is given
    weights: Floats  # the posterior mean, with that of the other SNPs moved onto the listed ones
    twas_weights: Floats  # the same predictions from a few strand-safe SNPs


def fit_model(
    data: Rotated,
    strand_safe: Booleans,
    beyond: BeyondWindow | None = None,
    can_share: Shareable | None = None,
) -> Model:
    posterior = fit_posterior(data)
    if beyond:  # a proxy predicts as well as the cause, so the weights stay
        posterior = replace(
            posterior, places=beyond.chances_inside(posterior, data)[:, None] * posterior.places
        )
    most = min(ceil(data.dimensions / DIMENSIONS_PER_SNP), MOST_SNPS)
    return model_of(posterior, data, strand_safe, most, can_share)


def model_of(
    posterior: Posterior,
    data: Rotated,
    strand_safe: Booleans,
    most: int = MOST_SNPS,
    can_share: Shareable | None = None,
) -> Model:
    """Of `data`, only the SNPs are used. The sparse model has at most `most` distinct ones."""
    sets = credible_sets(posterior.places, data, posterior.polygenic_chance)
    mean = posterior.weights
    sparse = choose_snps(data, mean, strand_safe, most)
    pip = posterior.pip
    needed = sparse | (pip >= ALWAYS_LISTED_FROM)
    needed[np.abs(mean).argmax()] = True
    for members in sets:
        needed[members] = True
    shareable = needed | (pip >= LISTED_FROM)
    if can_share:
        rows = np.lexsort((-pip, ~needed))[: np.count_nonzero(shareable)]
        shareable[rows] = can_share(rows)
    listed = needed | shareable
    weights = mean * listed + moved_onto(data, mean * ~listed, listed)
    return Model(posterior, sets, listed, shareable, weights, moved_onto(data, mean, sparse))
