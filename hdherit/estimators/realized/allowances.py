"""What the posterior leaves out: noise that is not Gaussian, and that a background or scale was estimated.

They add variance on the scale s = √(r² / (1 − r²)), where the interval is nearly symmetric.
"""

from dataclasses import dataclass
from math import sqrt

from hdherit.arrays import Floats
from hdherit.estimators.gene import Gene

# A sample that happens to lack outliers overstates r² and also understates its own kurtosis. Skewness
# still shows, so a share of it counts as kurtosis, and the sum is raised. Both were set by simulation.
_KURTOSIS_PER_SQUARED_SKEWNESS = 3
_TAIL_INFLATION = 1.5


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
