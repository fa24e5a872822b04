"""An interval for each coefficient of y = Xβ + ε when p > n, without selecting a model (Battey and Reid)."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from numpy.typing import ArrayLike

from hdherit.analyses.effects.orthogonalization import Orthogonalization, orthogonalize
from hdherit.arguments import complete_samples
from hdherit.arrays import Booleans, Floats
from hdherit.errors import InputError
from hdherit.estimators.fit import Fit, fit_trait
from hdherit.estimators.gene import Gene, GeneContext
from hdherit.estimators.intervals import check_level, critical_value
from hdherit.estimators.modelling import model_gene
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.windows.window import window_of_predictors

# Loose enough for a SNP that was rounded on its way into a covariate file.
_EXPLAINED = 1e-4


@dataclass(frozen=True)
class EffectIntervals:
    """One value for each column of X; NaN for a column that is constant or explained by the covariates."""

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats
    sigma2: float


def effect_intervals(
    X: ArrayLike,
    y: ArrayLike,
    delta: float = 1,
    *,
    covariates: ArrayLike | None = None,
    sigma2: float | None = None,
    level: float = 0.95,
) -> EffectIntervals:
    """Estimate the coefficient of each column of X (samples × predictors), in the units of X and y.

    X and y are centred and adjusted for the covariates, and not scaled. `delta` is the ridge that
    weighs variance against bias. `sigma2`, the residual variance, comes from the model of
    `hdherit.fit` unless given. The intervals leave out the bias from correlated columns that have
    effects of their own. As in `fit`, NaN in X takes the column's mean, and a sample with NaN in y
    or a covariate is left out.
    """
    check_positive("delta", delta)
    check_positive("sigma2", sigma2)
    check_level(level)
    predictors, values, known = complete_samples(X, y, covariates)
    adjustment = adjust_for(known)
    usable = np.zeros(len(predictors), dtype=bool)
    window = window_of_predictors(predictors, adjustment)
    projected = adjustment.apply(window.centred)
    usable[window.variants.indices] = left = unexplained(window.centred, projected)
    if not left.any():
        raise InputError("No column of X varies once the mean and covariates are taken out.")
    response = adjustment.apply(values)
    if sigma2 is None:
        trait, context = prepare_trait(values, adjustment, "none"), GeneContext(level)
        if not isinstance(gene := model_gene(window, trait, context), Gene):
            raise InputError(f"The residual variance cannot be estimated ({gene}). Give it as sigma2=.")
        sigma2 = residual_variance(gene, fit_trait(window, trait, context))
    return intervals_of(orthogonalize(projected[left].T, delta), usable, response, sigma2, level)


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
    return np.asarray(after > _EXPLAINED**2 * before)


def check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < inf:
        raise InputError(f"{name} is a number above 0, not {value}.")
