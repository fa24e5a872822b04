"""The simulation table of Reid's 2021 talk "Likelihood inference in high dimensions" (with Battey and Tang).

The slides give ρ, n and p. The rest is inferred from matching them: Gaussian columns with a common
correlation ρ, centred; five coefficients of 1; δ = 1; σ² = 1 and known; 95% intervals.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hdherit.analyses.effects.battey_reid import orthogonalize
from hdherit.arrays import Floats
from hdherit.estimators.intervals import critical_value
from hdherit.results.text import aligned

_SIGNALS = 5
_DRAWS = 1000  # of the errors, for each design
_Z = critical_value(0.95)

STATISTICS = ("modal_coverage", "median_coverage", "median_length", "median_theta2", "p95_theta2")


@dataclass(frozen=True)
class Setting:
    rho: float
    n: int
    p: int
    slides: tuple[float, ...]  # in the order of STATISTICS


SETTINGS = (
    Setting(0.9, 70, 2450, (0.941, 0.921, 1.509, 0.0065, 0.056)),
    Setting(0.9, 70, 1225, (0.941, 0.923, 1.534, 0.0063, 0.055)),
    Setting(0.9, 35, 2450, (0.941, 0.909, 2.127, 0.0135, 0.120)),
    Setting(0.9, 35, 1225, (0.947, 0.910, 2.134, 0.0133, 0.117)),
    Setting(0.1, 70, 2450, (0.939, 0.732, 0.504, 0.0065, 0.056)),
    Setting(0.1, 70, 1225, (0.942, 0.745, 0.511, 0.0063, 0.055)),
    Setting(0.1, 35, 2450, (0.948, 0.715, 0.707, 0.0134, 0.118)),
    Setting(0.1, 35, 1225, (0.942, 0.696, 0.717, 0.0133, 0.118)),
)


def _simulate_design(setting: Setting, rng: np.random.Generator) -> tuple[float, ...]:
    """The STATISTICS over the p coefficients of one random X."""
    n, p = setting.n, setting.p
    X = np.sqrt(setting.rho) * rng.standard_normal((n, 1)) + np.sqrt(1 - setting.rho) * rng.standard_normal(
        (n, p)
    )
    X -= X.mean(axis=0)
    beta = (np.arange(p) < _SIGNALS).astype(float)
    fitted = orthogonalize(X, delta=1)
    half_lengths = _Z * np.sqrt(fitted.variance_factors)
    responses = X @ beta + rng.standard_normal((_DRAWS, n))
    covered = (np.abs(fitted.estimates(responses) - beta) <= half_lengths).sum(axis=0)
    # ϑ of each null column towards each signal: the terms of its bias.
    nulls, signals = np.mgrid[_SIGNALS:p, :_SIGNALS].reshape(2, -1)
    median_theta2, p95_theta2 = np.quantile(fitted.theta(nulls, signals) ** 2, [0.5, 0.95])
    # At ρ = 0.1 the coverages have a second peak at 0. The slides give the upper one.
    upper_mode = np.bincount(covered[2 * covered > _DRAWS]).argmax()
    return (
        float(upper_mode / _DRAWS),
        float(np.median(covered) / _DRAWS),
        float(np.median(2 * half_lengths)),
        float(median_theta2),
        float(p95_theta2),
    )


def simulate(rng: np.random.Generator) -> Floats:
    """Settings × statistics, for one design of each setting."""
    return np.array([_simulate_design(setting, rng) for setting in SETTINGS])


def compare(simulated: Floats) -> pa.Table:
    """The slides' values beside our mean, smallest and largest over designs × settings × statistics."""
    return pa.Table.from_pylist(
        [
            {
                "rho": setting.rho,
                "n": setting.n,
                "p": setting.p,
                "statistic": statistic,
                "slides": published,
                "ours": ours.mean(),
                "ours_min": ours.min(),
                "ours_max": ours.max(),
            }
            for setting, designs in zip(SETTINGS, simulated.transpose(1, 2, 0), strict=True)
            for statistic, published, ours in zip(STATISTICS, setting.slides, designs, strict=True)
        ]
    )


def as_text(simulated: Floats) -> str:
    """The table in the slides' layout, with the slides' value in brackets after each of ours."""
    lines: list[tuple[str, ...]] = [("rho", "n", "p", *STATISTICS)]
    for setting, means in zip(SETTINGS, simulated.mean(axis=0), strict=True):
        cells = (
            f"{ours:.{digits}f} ({slides:.{digits}f})"
            for ours, slides, digits in zip(means, setting.slides, (3, 3, 3, 4, 3), strict=True)
        )
        lines.append((str(setting.rho), str(setting.n), str(setting.p), *cells))
    return f"Mean over {len(simulated):,} designs (the slides' value)\n{aligned(lines)}"
