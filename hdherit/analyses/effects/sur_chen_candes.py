"""The rescaled χ² limit of the logistic likelihood-ratio statistic (Sur, Chen and Candès 2019).

With p/n → κ < ½ and every coefficient 0, the statistic for one coefficient tends to α(κ)χ²₁.
Let ρ(t) = log(1 + eᵗ), Z be standard normal and x solve x + bρ'(x) = τZ. Then α = τ²/b, where

    κτ² = E[(bρ'(x))²]        κ = E[bρ''(x) / (1 + bρ''(x))]
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from hdherit.arrays import Floats


def likelihood_ratio_scale(kappa: float) -> float:
    """α(κ); NaN from κ = ½ on, where the data are separated and there is no limit."""
    if not 0 < kappa < 0.5:
        return np.nan

    def shrinkage(tau: float) -> float:
        def excess(log_b: float) -> float:
            on, weights = _quadrature(tau, np.exp(log_b))
            curvature = np.exp(log_b) * on * (1 - on)
            return float(weights @ (curvature / (1 + curvature))) - kappa

        # ρ'' ≤ ¼ gives the lower end; E[…] rises to 1 with b.
        low = high = np.log(3 * kappa)
        while excess(high) < 0:
            high += 1
        return float(np.exp(_root(excess, low, high)))

    def imbalance(log_tau: float) -> float:
        tau = np.exp(log_tau)
        b = shrinkage(tau)
        on, weights = _quadrature(tau, b)
        return float(weights @ (b * on / tau) ** 2) - kappa

    low = high = np.log(kappa) / 2
    while imbalance(high) > 0:
        high += 1
    tau = float(np.exp(_root(imbalance, low, high)))
    return tau**2 / shrinkage(tau)


def _quadrature(tau: float, b: float) -> tuple[Floats, Floats]:
    """ρ'(x) on a grid of x, and the probability of each point.

    Integrating over x, not Z, needs no inversion, and the grid can be finest near x = 0, where ρ' turns.
    """

    def reaching(z: float) -> float:
        return _root(lambda x: x + b * expit(x) - tau * z, tau * z - b - 1, tau * z + 1)

    steps = np.linspace(np.arcsinh(reaching(-9)), np.arcsinh(reaching(9)), 2001)
    x = np.sinh(steps)
    on = expit(x)
    density = np.exp(-(((x + b * on) / tau) ** 2) / 2) * (1 + b * on * (1 - on)) * np.cosh(steps)
    return on, density / density.sum()


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    return float(brentq(function, low, high, xtol=1e-15))
