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
from hdherit.stats.lead_models import fit_models
from hdherit.stats.lead_snps import Leads
from hdherit.stats.mixture import mixture_quantiles

# Prior mass of r² = 0, of a polygenic term alone, and of one or more lead SNPs.
_PRIOR_NULL, _PRIOR_POLYGENIC, _PRIOR_LEADS = 0.07, 0.43, 0.5
_PRIOR_ONE_MORE_LEAD = 0.5
_PRIOR_ONLY_LEADS = 0.2
# The density of a positive h falls as this power of it.
_PRIOR_DECAY = 0.3
# Each model takes its lead SNPs as known. This allows for their being uncertain; it was set by simulation.
_VARIANCE_INFLATION = 1.15
# The Bayes factor over the window that a SNP needs to be named.
_REPORTED_SUPPORT = 20
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class RealizedFit:
    r2: float
    interval: Interval
    lead_snps: tuple[int, ...]


def fit_realized(kernel: Kernel, leads: Leads, rotated: Floats, solved: Floats, level: float) -> RealizedFit:
    """`rotated` has the leads' directions and then the response, and `solved` V⁻¹ of each on the grid."""
    models = fit_models(kernel, leads, rotated, solved)
    log_weights = models.log_evidence + _log_prior(kernel.dimensions, len(leads.snps))
    weights = np.exp(log_weights - log_weights.max())
    likely = (weights.max(axis=1) > _NEGLIGIBLE).nonzero()[0]
    rows = slice(likely[0], likely[-1] + 1)
    weights = weights[rows] / weights[rows].sum()

    mean, variance = models.signal_moments(rows)
    tail = (1 - level) / 2
    signals = mixture_quantiles(weights, mean, _VARIANCE_INFLATION * variance, [tail, 0.5, 1 - tail])
    low, median, high = (1 - kernel.dimensions / (signal + kernel.dimensions) for signal in signals)
    return RealizedFit(median, Interval(low, high), _named_leads(leads, weights.sum(axis=0).tolist()))


def _named_leads(leads: Leads, count_probabilities: list[float]) -> tuple[int, ...]:
    """The top SNP if it is clearly associated, then others that also stand out from the polygenic term."""
    for place, support in enumerate(leads.log_supports.tolist()):
        if support <= log(_REPORTED_SUPPORT) or (place and sum(count_probabilities[place + 1 :]) <= 0.5):
            return leads.snps[:place]
    return leads.snps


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
