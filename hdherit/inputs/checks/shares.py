"""How much of the eQTLs' effects a right sample may show, as learned from the study.

In another condition, cell type or ancestry, some eQTLs are off. Such samples are many, and usually differ in
a covariate or in their expression as a whole. Wrong IDs fall on any sample alike.
"""

import numpy as np
from scipy.special import chdtri, softmax

from hdherit.arrays import Booleans, Floats
from hdherit.inputs.preparation.scores import unit_residuals
from hdherit.model.adjustment import covariate_basis

SHARES = np.array([1, 0.5, 0.25, 0])  # of the eQTLs that are on
_BY_CHANCE = 0.01
_CLEARLY_LESS = 2 / 3
# This share of the samples may be of people who were not genotyped, and so vouch for nobody.
_STRANGERS = 0.02
_LEAST_CHANCE, _ROUNDS = 1e-4, 50


def of_another_condition(shown: Floats, features: Floats) -> Booleans:
    """The samples of a kind that shows clearly less than the others, as samples × features tell kinds."""
    chosen, n = features[:, :0], len(shown)
    while True:
        basis = covariate_basis(chosen)
        r2 = (unit_residuals(features.T, basis) @ unit_residuals(shown[None], basis)[0]) ** 2
        if (n - basis.shape[1]) * r2.max() < chdtri(1, _BY_CHANCE / len(r2)):
            break
        chosen = np.column_stack([chosen, features[:, r2.argmax()]])
    # Each sample is predicted from the others, or a feature that singles it out would excuse it.
    errors = (shown - basis @ (basis.T @ shown)) / np.maximum(1 - np.sum(basis**2, axis=1), 1e-3)
    predicted = shown - errors if chosen.size else np.ones(n)
    return np.asarray(predicted < _CLEARLY_LESS * np.quantile(predicted, 0.75))


def chances_of_shares(as_own: Floats, as_other: Floats) -> Floats:
    """The chance of each of `SHARES` in a right sample, from log likelihoods of shares × samples.

    The samples are a mixture of those shares and of other people's genotypes, whose weights are fitted by EM.
    """
    likelihoods = softmax(np.vstack([as_own, as_other]), axis=0)
    weights = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(_ROUNDS):
        weights *= likelihoods @ (1 / (weights @ likelihoods)) / len(as_other)
    weaker = weights[1:-1]
    weaker = np.maximum(weaker - max(_STRANGERS, 1 / len(as_other)), 0) + _LEAST_CHANCE
    chances = np.r_[weights[0] + _LEAST_CHANCE, weaker]
    return np.asarray(chances / chances.sum())
