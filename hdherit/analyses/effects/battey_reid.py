"""An interval for each coefficient of y = Xβ + ε when p > n, without selecting a model (Battey and Reid)."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np

from hdherit.analyses.effects.orthogonalization import Orthogonalization
from hdherit.arrays import Booleans, Floats
from hdherit.errors import InputError
from hdherit.estimators.fit import Fit
from hdherit.estimators.gene import Gene
from hdherit.estimators.intervals import critical_value
from hdherit.model.marginal import EXPLAINED


@dataclass(frozen=True)
class EffectIntervals:
    """One value for each column of X; NaN for a column that is constant or explained by the covariates."""

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats
    sigma2: float


def intervals_of(
    fitted: Orthogonalization, usable: Booleans, response: Floats, sigma2: float, level: float
) -> EffectIntervals:
    """`fitted` holds the usable columns alone."""
    estimate, se = np.full((2, len(usable)), np.nan)
    estimate[usable] = fitted.estimates(response)
    se[usable] = np.sqrt(sigma2 * fitted.variance_factors)
    margin = critical_value(level) * se
    return EffectIntervals(estimate, se, estimate - margin, estimate + margin, sigma2)


def residual_variance(gene: Gene, fit: Fit) -> float:
    """The fit's σ², or its upper 95% limit if the fit cannot tell it from 0.

    With few samples the estimate is often 0 or nearly so, which would give intervals of no length.
    """
    eigenvalues, h = gene.covariance.eigenvalues, fit.r2_mle
    variances = gene.covariance.variances(h)
    # The information for σ² is what its score leaves once the genetic variance's score is taken out.
    own, genetic = 1 / variances, eigenvalues / variances
    left = own - genetic * (own @ genetic) / (genetic @ genetic)
    margin = critical_value(0.95) * fit.sigma2 / (1 - h) * sqrt(2 / (left @ left))
    if fit.sigma2 > margin:
        return fit.sigma2
    return max(fit.sigma2, min(fit.sigma2 + margin, float(np.mean((gene.response * gene.unit) ** 2))))


def unexplained(centred: Floats, residuals: Floats) -> Booleans:
    """Which rows have something left once the covariates are taken out."""
    before, after = (np.einsum("ij,ij->i", rows, rows) for rows in (centred, residuals))
    return np.asarray(after > EXPLAINED * before)


def check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < inf:
        raise InputError(f"{name} is a number above 0, not {value}.")
