"""The realized r², ‖g‖² / (‖g‖² + mσ²), where g is what the window's SNPs add to these samples.

The model is y = (lead SNPs) + (polygenic term with share h) + noise. The posterior averages over the
number of lead SNPs, none included, and over a grid of h, 0 included. No lead and h = 0 is r² = 0,
which lets the interval reach 0. Given both, ‖g‖²/σ² has a known mean and variance, so nothing is drawn.
"""

from dataclasses import dataclass
from functools import cache
from math import log

import numpy as np

from hdherit.arrays import Floats
from hdherit.stats.intervals import Interval
from hdherit.stats.kernel import Kernel, h_grid
from hdherit.stats.lead_snps import EFFECT_SCALE, Leads, log_bayes_factor
from hdherit.stats.mixture import mixture_quantiles

# Prior mass of r² = 0, of a polygenic term alone, and of one or more lead SNPs.
_PRIOR_NULL, _PRIOR_POLYGENIC, _PRIOR_LEADS = 0.07, 0.43, 0.5
_PRIOR_ONE_MORE_LEAD = 0.5
_PRIOR_ONLY_LEADS = 0.2
# The density of a positive h falls as this power of it.
_PRIOR_DECAY = 0.3
# Each model takes its lead SNPs as known. This allows for their being uncertain; it was set by simulation.
_VARIANCE_INFLATION = 1.15
# A lead is named if it is more likely than not, and its Bayes factor over the window is this strong.
_REPORTED_SUPPORT = 20


@dataclass(frozen=True)
class RealizedFit:
    r2: float
    interval: Interval
    lead_snps: tuple[int, ...]


@dataclass(frozen=True)
class Models:
    """Arrays of (values of h) × (number of leads, from 0)."""

    log_evidence: Floats
    mean: Floats  # of ‖g‖²/σ²
    variance: Floats


def fit_realized(kernel: Kernel, leads: Leads, rotated: Floats, solved: Floats, level: float) -> RealizedFit:
    """`rotated` has the leads' directions and then the response, and `solved` V⁻¹ of each on the grid."""
    models = _models(kernel, leads, rotated, solved)
    log_weights = models.log_evidence + _log_prior(kernel.dimensions, len(leads.snps))
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()

    tail = (1 - level) / 2
    signal = mixture_quantiles(
        weights.ravel(), models.mean.ravel(), models.variance.ravel(), [tail, 0.5, 1 - tail]
    )
    low, median, high = (signal / (signal + kernel.dimensions)).tolist()
    at_least = np.cumsum(weights.sum(axis=0)[::-1])[::-1]
    named = (at_least[1:] > 0.5) & (leads.log_supports > log(_REPORTED_SUPPORT))
    reported = int(np.cumprod(named).sum())
    return RealizedFit(median, Interval(low, high), leads.snps[:reported])


@cache
def _log_prior(dimensions: int, n_leads: int) -> Floats:
    h = h_grid(dimensions)[:-2]
    # The grid is uniform in arcsin √h, so its spacing in h is √(h(1 − h)).
    polygenic = h[1:] ** -_PRIOR_DECAY * np.sqrt(h[1:] * (1 - h[1:]))
    polygenic /= polygenic.sum()
    counts = _PRIOR_LEADS * (1 - _PRIOR_ONE_MORE_LEAD) * _PRIOR_ONE_MORE_LEAD ** np.arange(n_leads)
    prior = np.empty((len(h), n_leads + 1))
    prior[0] = _PRIOR_NULL, *(_PRIOR_ONLY_LEADS * counts)
    prior[1:] = np.outer(polygenic, [_PRIOR_POLYGENIC, *((1 - _PRIOR_ONLY_LEADS) * counts)])
    return np.log(prior)


def _models(kernel: Kernel, leads: Leads, rotated: Floats, solved: Floats) -> Models:
    """With W = (1 − h)V⁻¹ and P the same after the leads' fit, g/σ ~ N(Hy/σ, H) for H = I − P."""
    m, n_leads = kernel.dimensions, len(leads.snps)
    # The two values of h next to 1 only serve the MLE.
    h = kernel.grid.h[:-2]
    noise = (1 - h)[:, None]
    once, twice = solved[:, :-2].transpose(1, 0, 2), kernel.grid.solve(solved)[:, :-2].transpose(1, 2, 0)
    first = noise[:, None] * (once @ rotated.T)
    second = noise[:, None] ** 2 * (once @ once.transpose(0, 2, 1))
    third = noise[:, None] ** 3 * (once @ twice)

    # Rows of `whiten` combine the leads into W-orthonormal vectors, which serve all the nested models.
    lower = np.linalg.cholesky(first[:, :-1, :-1])
    whiten = np.linalg.inv(lower)
    effects = (whiten @ first[:, :-1, -1:])[:, :, 0]
    residuals = np.zeros((len(h), n_leads + 1, n_leads + 1))
    residuals[:, :, -1] = 1
    residuals[:, 1:, :-1] = -np.cumsum(effects[:, :, None] * whiten, axis=1)
    included = np.tri(n_leads + 1, n_leads, -1)

    total = rotated[-1] @ rotated[-1]
    y_p_y = np.maximum(first[:, -1, -1:] - effects**2 @ included.T, 1e-12 * first[:, -1, -1:])
    second_residuals = residuals @ second
    y_p2_y = (second_residuals * residuals).sum(axis=2)
    overlaps = second_residuals[:, :, :-1] @ whiten.transpose(0, 2, 1)
    y_p3_y = ((residuals @ third) * residuals).sum(axis=2) - (overlaps**2 * included).sum(axis=2)

    shrinkage = 1 - noise / kernel.grid_variances[:-2]
    second_leads = whiten @ second[:, :-1, :-1] @ whiten.transpose(0, 2, 1)
    third_leads = ((whiten @ third[:, :-1, :-1]) * whiten).sum(axis=2)
    own = np.diagonal(second_leads, axis1=1, axis2=2)
    trace = shrinkage.sum(axis=1)[:, None] + own @ included.T
    trace_of_square = (
        np.einsum("ij,ij->i", shrinkage, shrinkage)[:, None]
        + 2 * (own - third_leads) @ included.T
        + ((included @ second_leads**2) * included).sum(axis=2)
    )

    freedom = m - np.arange(n_leads + 1.0)
    precision = freedom / y_p_y
    information = leads.lengths * np.diagonal(lower, axis1=1, axis2=2) ** 2 / noise
    explained = np.minimum(1 - y_p_y[:, 1:] / y_p_y[:, :-1], 1 - 1e-12)
    steps = log_bayes_factor(explained, information, freedom[:-1]) + leads.log_shares
    without_leads = -0.5 * (kernel.grid_log_determinants[:-2, None] + m * np.log(y_p_y[:, :1] / noise))

    # The fit has flat priors on the best SNPs. Take off the prior's shrinkage and the winner's luck.
    chi_squares = effects**2 * precision[:, 1:]
    excess = 4 * chi_squares / (1 + EFFECT_SCALE**2 * information + chi_squares) + leads.luck
    fitted = np.maximum((total - 2 * y_p_y + y_p2_y) * precision, 0.0)
    signal = np.maximum(fitted - np.minimum(excess, chi_squares) @ included.T, 0.0)
    cubed = np.maximum((total - 3 * y_p_y + 3 * y_p2_y - y_p3_y) * precision, 0.0)
    mean = signal + trace
    variance = 2 * signal**2 / freedom + 4 * cubed + 2 * trace_of_square
    mean[0, 0] = variance[0, 0] = 0
    return Models(without_leads + steps @ included.T, mean, _VARIANCE_INFLATION * variance)
