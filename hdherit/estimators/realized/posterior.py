"""The realized r², ‖g‖² / (‖g‖² + mσ²), where g is what the window's SNPs add to these samples.

The model is y = (lead SNPs) + (polygenic term with share h) + noise. The posterior averages over the
number of lead SNPs, none included, and over a grid of h, 0 included. No lead and h = 0 is r² = 0,
which lets the interval reach 0. Given both, ‖g‖²/σ² has a known mean and variance, so nothing is drawn.
"""

from math import hypot, log, sqrt

import numpy as np
from scipy.special import expit, logit

from hdherit.arrays import Floats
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
from hdherit.estimators.realized.averaging import Likely, likely_models
from hdherit.estimators.realized.lead_snps import CLEAR_SUPPORT
from hdherit.estimators.realized.mixture import mixture_quantiles
from hdherit.model.priors import PRIORS

# Each model takes its lead SNPs as known. This allows for their being uncertain; it was set by simulation.
_VARIANCE_INFLATION = 1.15


def _fit(gene: Gene) -> Estimates:
    leads, m, tail = gene.leads, gene.covariance.dimensions, (1 - gene.level) / 2
    kernels = _likely_kernels(gene)
    each_moments = [each.models.signal_moments(each.rows) for *_, each in kernels]
    signals = mixture_quantiles(
        np.concatenate([chance * each.weights for chance, _, each in kernels]),
        np.concatenate([each.mean for each in each_moments]),
        np.concatenate([_VARIANCE_INFLATION * each.variance for each in each_moments]),
        [tail, 0.5, 1 - tail],
    )
    (_, gene, (models, rows, weights, _)), moments = kernels[0], each_moments[0]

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


def _likely_kernels(gene: Gene) -> list[tuple[float, Gene, Likely]]:
    """Each with its posterior chance, the likeliest first."""
    if gene.prior.kernel is None:
        return [(1.0, gene, gene.likely)]
    other = gene.with_kernel_weights(gene.prior.kernel)
    even, weighted = gene.likely, likely_models(other.covariance, gene.leads, other.y, other.solved_on_grid)
    chance = float(expit(logit(PRIORS.even_kernel) + even.log_evidence - weighted.log_evidence))
    both = sorted([(chance, gene, even), (1 - chance, other, weighted)], key=lambda each: -each[0])
    return both if both[1][0] > 1e-3 else [(1.0, *both[0][1:])]


def named_leads(log_supports: Floats, count_probabilities: list[float]) -> int:
    """How many: the top SNP if clearly associated, then others that stand out from the polygenic term."""
    for place, support in enumerate(log_supports.tolist()):
        if support <= log(CLEAR_SUPPORT) or (place and sum(count_probabilities[place + 1 :]) <= 0.5):
            return place
    return len(log_supports)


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
