"""The realized r², ‖g‖² / (‖g‖² + mσ²), where g is what the window's SNPs add to these samples.

The model is y = (lead SNPs) + (polygenic term with share h) + noise. The posterior averages over the
number of lead SNPs, none included, and over a grid of h, 0 included. No lead and h = 0 is r² = 0,
which lets the interval reach 0. Given both, ‖g‖²/σ² has a known mean and variance, so nothing is drawn.

That leaves out noise that is not Gaussian, and the errors of an estimated background or scale.
These add variance on the scale s = √(r² / (1 − r²)), where the interval is nearly symmetric.
"""

from dataclasses import dataclass
from math import hypot, log, sqrt

import numpy as np
from scipy.special import expit, logit

from hdherit.arrays import Floats
from hdherit.columns import Column, interval_columns
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.intervals import Interval, critical_value
from hdherit.estimators.realized.averaging import Likely, likely_models
from hdherit.estimators.realized.lead_snps import CLEAR_SUPPORT
from hdherit.estimators.realized.mixture import mixture_quantiles
from hdherit.model.priors import PRIORS

# A sample that happens to lack outliers overstates r² and also understates its own kurtosis. Skewness
# still shows, so a share of it counts as kurtosis, and the sum is raised. Both were set by simulation.
_KURTOSIS_PER_SQUARED_SKEWNESS = 3
_TAIL_INFLATION = 1.5
# Each model takes its lead SNPs as known. This allows for their being uncertain; it was set by simulation.
_VARIANCE_INFLATION = 1.15


@dataclass(frozen=True)
class PosteriorMeans:
    """Averages over all the models."""

    genetic: Floats  # g = Hy, in the gene's m dimensions
    signal: float  # ‖g‖²/σ²
    noise_variance: float  # σ²
    trace_h: float
    trace_h2: float


def unwhitening_factor(gene: Gene, means: PosteriorMeans) -> float:
    """‖g‖² over its whitened value: the mean of the variances d, weighted by each dimension's E[g²]."""
    if gene.background is None:
        return 1.0
    known = means.genetic**2 / means.noise_variance
    uncertain = max(means.signal - float(known.sum()), 1e-12)
    weighted = gene.background.variances @ known + gene.background.variance_where_uncertain * uncertain
    return float(weighted / (known.sum() + uncertain))


def background_variance(gene: Gene, s: float) -> float:
    """From the uncertain total of background and noise, whose root divides s."""
    return 0.0 if gene.background is None else (s * gene.background.noise_level_se / 2) ** 2


def trait_variances(gene: Gene, s: float) -> tuple[float, ...]:
    """Below and above: from fitted ranks, unequal noise, and an overall level that is measured with error."""
    if gene.samples is None:
        return 0.0, 0.0
    (below, above), of_noise = gene.trait.signal_errors, (s * gene.trait.noise_error) ** 2
    # Without a lead the scale is that of the normal scores, and the upper end needs no allowance.
    return below**2 + of_noise, float(gene.likely.weights[:, 1:].sum()) * above**2 + of_noise


def own_noise_factor(gene: Gene, odds: float) -> float:
    """The response's noise over the gene's own, at these odds r² / (1 − r²)."""
    return 1 / max((1 + odds) / gene.r2_factor - odds, 0.05)


def non_gaussian_variance(gene: Gene, means: PosteriorMeans, s: float) -> float:
    """What the samples' influence on s has beyond its Gaussian variance.

    With a sample's genetic value f and noise e each on a unit scale, its influence is fe − s(e² − 1)/2.
    The Gaussian variance of that lacks s²·(excess kurtosis of e)/4 − s·E[fe³]. Ranking makes the trait
    Gaussian, but not the noise, and gives the second term.
    """
    m, n = gene.window.adjustment.dimensions, gene.window.adjustment.n_samples
    trace_p, trace_p2 = m - means.trace_h, m - 2 * means.trace_h + means.trace_h2
    residual = gene.response - means.genetic
    # A fitted value holds some of its own sample's noise; this takes out the average share.
    left_out = means.genetic - residual * (means.trace_h / trace_p)
    f, e = (_on_unit_scale(gene.window.adjustment.residuals(each)) for each in (left_out, residual))
    cubes = e * e * e
    kurtosis = float(cubes @ e) / n - 3 + _KURTOSIS_PER_SQUARED_SKEWNESS * (float(cubes.sum()) / n) ** 2
    crossed = float(f @ cubes - 3 * (f @ e)) / n
    # A residual mixes the noise of many samples, which keeps only this share of their fourth cumulants.
    kept = (trace_p**2 / (n * trace_p2)) ** 2
    return _TAIL_INFLATION * max(s * s * kurtosis / 4 - s * crossed, 0.0) / (kept * n)


def _on_unit_scale(values: Floats) -> Floats:
    return values / (sqrt(values @ values / len(values)) or 1.0)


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
    even, weighted = gene.likely, likely_models(other.covariance, gene.leads, other.y)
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
