"""The realized r², ‖g‖² / (‖g‖² + mσ²), where g is what the window's SNPs add to these samples.

The model is y = (lead SNPs) + (polygenic term with share h) + noise. The posterior averages over the
number of lead SNPs, none included, and over a grid of h, 0 included. No lead and h = 0 is r² = 0,
which lets the interval reach 0. Given both, ‖g‖²/σ² has a known mean and variance, so nothing is drawn.
"""

from functools import lru_cache
from math import hypot, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from hdherit.arrays import Floats, Integers
from hdherit.columns import Column, interval_columns
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.intervals import Interval, critical_value
from hdherit.estimators.realized.allowances import (
    PosteriorMeans,
    background_variance,
    non_gaussian_variance,
    own_noise_factor,
    trait_variances,
    unwhitening_factor,
)
from hdherit.estimators.realized.lead_models import LeadModels, fit_models
from hdherit.estimators.realized.lead_snps import CLEAR_SUPPORT, Leads
from hdherit.estimators.realized.mixture import mixture_quantiles
from hdherit.model.covariance import REFINEMENT, Covariance
from hdherit.model.grid import arcsine_values

# Prior weights of a polygenic term alone, and of one or more lead SNPs.
_PRIOR_POLYGENIC, _PRIOR_LEADS = 0.43, 0.5
# The weight of r² = 0, over that of a polygenic term within one standard error of 0.
_PRIOR_NULL_RATIO = 1.5
_PRIOR_ONE_MORE_LEAD = 0.5
_PRIOR_ONLY_LEADS = 0.2
_PRIOR_EVEN_KERNEL = 0.1
# The density of a positive h falls as this power of it.
_PRIOR_DECAY = 0.3
# Each model takes its lead SNPs as known. This allows for their being uncertain; it was set by simulation.
_VARIANCE_INFLATION = 1.15
# With more of the posterior than this on two values of h, the grid is refined.
_TOO_NARROW = 0.85
_NEGLIGIBLE = 1e-8


def _fit(gene: Gene) -> Estimates:
    leads, m, tail = gene.leads, gene.covariance.dimensions, (1 - gene.level) / 2
    kernels = _likely_kernels(gene, leads)
    each_moments = [each.models.signal_moments(each.rows) for _, each in kernels]
    signals = mixture_quantiles(
        np.concatenate([chance * each.weights for chance, each in kernels]),
        np.concatenate([each.mean for each in each_moments]),
        np.concatenate([_VARIANCE_INFLATION * each.variance for each in each_moments]),
        [tail, 0.5, 1 - tail],
    )
    (gene, models, rows, weights, _), moments = kernels[0][1], each_moments[0]

    low, median, high = (sqrt(signal / m) for signal in signals)
    added, factor = background_variance(gene, median), 1.0
    if gene.samples is not None:
        genetic = gene.fitted(gene.y - models.mean_residual(rows, weights))
        averaged = (moments.mean, models.y_p_y[rows] / m, moments.trace_h, moments.trace_h2)
        means = PosteriorMeans(genetic, *(float(np.vdot(weights, each)) for each in averaged))
        added += non_gaussian_variance(gene, means, median)
        factor = unwhitening_factor(gene, means)
    below, above = (critical_value(gene.level) * sqrt(added + each) for each in trait_variances(gene, median))
    low, high = max(median - hypot(median - low, below), 0.0), median + hypot(high - median, above)
    factor *= own_noise_factor(gene, factor * median**2)
    low, median, high = (1 - 1 / (1 + factor * s * s) for s in (low, median, high))

    named = leads.variants[: named_leads(leads.log_supports, weights.sum(axis=0).tolist())]
    return {
        "r2_realized": median,
        **Interval(low, high).columns("realized"),
        "lead_snps": tuple(dict.fromkeys(named)),
    }


class _Likely(NamedTuple):
    gene: Gene
    models: LeadModels
    rows: slice  # the values of h that are not negligible
    weights: Floats  # the posterior over those
    log_evidence: float


def _likely_kernels(gene: Gene, leads: Leads) -> list[tuple[float, _Likely]]:
    """Each with its posterior chance, the likeliest first. The polygenic term may ignore a learned prior."""
    even = _likely_models(gene, leads)
    if gene.prior.kernel is None:
        return [(1.0, even)]
    weighted = _likely_models(gene.with_kernel_weights(gene.prior.kernel), leads)
    chance = float(expit(logit(_PRIOR_EVEN_KERNEL) + even.log_evidence - weighted.log_evidence))
    both = sorted([(chance, even), (1 - chance, weighted)], key=lambda each: -each[0])
    return both if both[1][0] > 1e-3 else [(1.0, both[0][1])]


def _likely_models(gene: Gene, leads: Leads) -> _Likely:
    covariance, m = gene.covariance, gene.covariance.dimensions
    vectors = np.concatenate([covariance.form.rotate(leads.directions), gene.y[None]])
    models = fit_models(m, covariance.grid, leads, vectors, covariance.grid.solve(vectors[:, None]))
    weights, log_evidence = _posterior(covariance, models)
    by_h = weights[2:].sum(axis=1)
    if (by_h[1:] + by_h[:-1]).max() > _TOO_NARROW:
        del models
        fine, places = covariance.finer_grid(weights.max(axis=1))
        models = fit_models(m, fine, leads, vectors, fine.solve(vectors[:, None]))
        weights, log_evidence = _posterior(covariance, models, places)
    likely = (weights.max(axis=1) > _NEGLIGIBLE).nonzero()[0]
    rows = slice(likely[0], likely[-1] + 1)
    return _Likely(gene, models, rows, weights[rows] / weights[rows].sum(), log_evidence)


def named_leads(log_supports: Floats, count_probabilities: list[float]) -> int:
    """How many: the top SNP if clearly associated, then others that stand out from the polygenic term."""
    for place, support in enumerate(log_supports.tolist()):
        if support <= log(CLEAR_SUPPORT) or (place and sum(count_probabilities[place + 1 :]) <= 0.5):
            return place
    return len(log_supports)


def _posterior(
    covariance: Covariance, models: LeadModels, finer_places: Integers | None = None
) -> tuple[Floats, float]:
    refinement = 1 if finer_places is None else REFINEMENT
    prior = _prior_on_grid(covariance.dimensions, refinement, len(models.leads.snps)).copy()
    prior[0, 0] *= _null_factor(covariance.null_se)
    prior = prior if finer_places is None else prior[finer_places]
    weights = prior * np.exp(models.log_evidence - models.log_evidence.max())
    return weights / weights.sum(), float(models.log_evidence.max() + log(weights.sum()))


@lru_cache(maxsize=64)
def _prior_on_grid(dimensions: int, refinement: int, n_leads: int) -> Floats:
    """Only the weight of r² = 0 differs between genes."""
    return model_prior(arcsine_values(dimensions, refinement), n_leads, null_se=1.0)


def _null_factor(null_se: float) -> float:
    """A fixed mass at 0 would hide ever more evidence as the sample grows."""
    return float(min(null_se, 1.0) ** (1 - _PRIOR_DECAY))


def model_prior(h: Floats, n_leads: int, null_se: float) -> Floats:
    """For each h, and each number of leads from 0."""
    # The grid is uniform in arcsin √h, so its spacing in h is √(h(1 − h)).
    polygenic = h[1:] ** -_PRIOR_DECAY * np.sqrt(h[1:] * (1 - h[1:]))
    polygenic /= polygenic.sum()
    counts = _PRIOR_LEADS * (1 - _PRIOR_ONE_MORE_LEAD) * _PRIOR_ONE_MORE_LEAD ** np.arange(n_leads)
    prior = np.empty((len(h), n_leads + 1))
    prior[0] = (_PRIOR_NULL_RATIO * _PRIOR_POLYGENIC * _null_factor(null_se), *(_PRIOR_ONLY_LEADS * counts))
    prior[1:] = polygenic[:, None] * [_PRIOR_POLYGENIC, *((1 - _PRIOR_ONLY_LEADS) * counts)]
    return prior


ESTIMATOR = Estimator(
    "realized",
    (
        Column("r2_realized", "Share of the variance that the window's SNPs explain in these samples"),
        *interval_columns("realized", "realized r²"),
        Column(
            "lead_snps",
            "The top SNP and any further independent signals, separated by commas",
            "text",
            lists_variants=True,
        ),
    ),
    _fit,
)
