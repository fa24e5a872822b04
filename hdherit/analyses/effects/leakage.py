"""How much of other SNPs' effects, found or not, leaks into each SNP's Battey-Reid estimate."""

import numpy as np

from hdherit.analyses.effects.orthogonalization import Orthogonalization
from hdherit.arrays import Floats

BIASED_BY_LD = "biased_by_ld"
# A bias of this many standard errors takes a 95% interval's coverage to 94.3%.
MOST_LEAKAGE = 0.25
# The posterior spreads an effect that is too weak to be found over the whole window, and so thinly that
# it spoils no interval, though it breaks those of its neighbours. So each SNP's closest is given this
# chance of one. At 80 samples, twice as much withholds over half of the rest, for 0.01 more coverage.
UNFOUND_CHANCE = 0.15


def expected_bias(fitted: Orthogonalization, places: Floats, means: Floats, whole: Floats) -> Floats:
    """For each column j, the posterior root mean square of Σ ϑ_jk β_k over k ≠ j.

    `places` and `means` are effects × columns. The effects are independent, and each is at one column.
    `whole` is the mean of β, polygenic term included; that term's variance is left out.
    """
    columns, norms = fitted.columns, fitted.squared_norms
    stacked = np.vstack([whole, means])
    leaked = (stacked @ columns) @ columns.T / norms - stacked
    squares = np.divide(means**2, places, out=np.zeros_like(means), where=places > 0).sum(axis=0)
    # Σ_k ϑ_jk² squares_k, without the columns × columns matrix of ϑ.
    spread = np.einsum("ij,ij->i", columns @ ((columns.T * squares) @ columns), columns) / norms**2 - squares
    return np.asarray(np.sqrt(leaked[0] ** 2 + np.maximum(spread - (leaked[1:] ** 2).sum(axis=0), 0)))


def unfound_bias(fitted: Orthogonalization, response: Floats, found: Floats, sigma2: float) -> Floats:
    """For each column j, the root mean square of ϑ_jk β_k, if its closest column k may hold one more effect.

    Were it there, all that is known of it is the regression on x_k of what the effects `found` leave.
    """
    X = fitted.predictors
    if X.shape[1] == 1:
        return np.zeros(1)
    information = np.einsum("ij,ij->j", X, X)
    squares = ((response - X @ found) @ X / information) ** 2 + sigma2 / information
    closest = fitted.closest_columns
    theta = fitted.theta(np.arange(len(closest)), closest)
    return np.asarray(np.abs(theta) * np.sqrt(UNFOUND_CHANCE * squares[closest]))
