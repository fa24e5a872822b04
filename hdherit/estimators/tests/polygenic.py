"""The test for variance spread over the window: point-optimal, and exact for Gaussian noise under any LD.

Against the signal-to-noise ratio η, the most powerful invariant test rejects for large
t = Σwz² / Σz², where w = λ / (1 + ηλ). Without signal the z are independent and alike, so that
p = P(Σ (w − t) χ²₁ > 0).

Any P(Σ wᵢ χ²(countᵢ) > 0) is found in a way that keeps its relative accuracy far into the upper tail.
With M(s) = Π (1 − s·wᵢ)^(−countᵢ/2), the probability is the integral of M(s) / (2πi·s) up any vertical
line s = c + it with 0 < c < 1 / max w. Through the saddle point, where M(s)/s is least along the real
axis, the integrand hardly oscillates and nothing cancels:

    P = M(c) / (πc) · ∫₀^∞ Re Π (1 + i·rateⱼ·t)^(−powerⱼ) dt

The rates are w / (1 − c·w) with powers count/2, and the factor 1/s adds the rate −1/c with power 1.
"""

import sys
from math import exp, pi, sqrt

import numpy as np

from hdherit.arrays import Floats
from hdherit.model.covariance import Covariance

# The trapezoid rule converges geometrically in the step, which is at most these shares of the
# integrand's width and of the distance to its nearest singularity.
_STEP_IN_WIDTHS = 0.7
_STEP_TO_SINGULARITY = 0.3
# With more, the first products could overflow.
_NODES_AT_A_TIME = 36
_NEGLIGIBLE = 2e-7
_ROUNDING = 1e-14
_NULL_SES_TO_THE_ALTERNATIVE = 5


def probability_positive(weights: Floats, counts: Floats) -> float:
    if weights @ counts > 0:
        return 1 - probability_positive(-weights, counts)
    largest = float(weights.max())
    if largest <= _ROUNDING * -weights.min():
        return 0.0
    weights, powers = weights / largest, counts / 2

    saddle = _saddle_point(weights, powers)
    log_peak = -float(powers @ np.log1p(-saddle * weights))
    rates, powers = np.append(weights / (1 - saddle * weights), -1 / saddle), np.append(powers, 1.0)
    step = min(_STEP_IN_WIDTHS / sqrt(powers @ rates**2), _STEP_TO_SINGULARITY / float(np.abs(rates).max()))
    # The integrand is 1 at t = 0, where the trapezoid rule takes half of it.
    integral = step * (0.5 + float(_integrand(step * rates, powers).sum()))
    return exp(log_peak) / (pi * saddle) * integral


def _integrand(rates: Floats, powers: Floats) -> Floats:
    """Re Π(1 + i·rate·k)^(−power) for k = 1, 2, ..., until what is left is negligible.

    Nearly all the powers are ½. Those factors are multiplied and the root is taken once, which is
    several times faster than adding their logarithms.
    """
    halves = powers == 0.5
    half_rates, other_rates, other_powers = 1j * rates[halves, None], rates[~halves, None], powers[~halves]
    products, log_sizes = [], []
    done, count = 0, _NODES_AT_A_TIME
    while True:
        nodes = np.arange(done + 1, done + count + 1.0)
        factors = half_rates * nodes
        factors += 1
        products.append(factors.prod(axis=0))
        log_sizes.append(other_powers @ np.log1p((other_rates * nodes) ** 2) / 2)
        done += count
        if not done * exp(-log_sizes[-1][-1]) > _NEGLIGIBLE * sqrt(abs(products[-1][-1])):
            break
        count = max(done // 2, _NODES_AT_A_TIME)
    product, log_size = np.concatenate(products), np.concatenate(log_sizes)
    angle = other_powers @ np.arctan(other_rates * np.arange(1.0, done + 1))
    phase = _unwrapped_phase(product, at_first_node=float(np.arctan(rates[halves]).sum()))
    return np.asarray(np.exp(-log_size) / np.sqrt(np.abs(product)) * np.cos(angle + phase / 2))


def _unwrapped_phase(product: Floats, at_first_node: float) -> Floats:
    """θₖ = Σ arctan(rate·k), which the product gives only up to whole turns; its root needs them all.

    θ can gain several turns between two nodes, so `np.unwrap` would lose some. But its second
    differences θₖ₊₁ − 2θₖ + θₖ₋₁ stay below π at our step, and so can be read off the product.
    Two running sums then rebuild θ from θ₀ = 0 and θ₁.
    """
    directions = np.append(1.0, product / np.abs(product))
    first_differences = directions[1:] * directions[:-1].conj()
    second_differences = np.angle(first_differences[1:] * first_differences[:-1].conj())
    return np.append(at_first_node, second_differences).cumsum().cumsum()


def _saddle_point(weights: Floats, powers: Floats) -> float:
    """The minimum of the convex log(M(s)/s) on (0, 1), by Newton's method within a bracket."""
    low, high = 0.0, 1.0
    point = 0.5
    for _ in range(100):
        rates = weights / (1 - point * weights)
        slope = float(powers @ rates) - 1 / point
        curvature = float(powers @ (rates * rates)) + 1 / point**2
        # Any line is exact; being near the saddle only prevents cancellation.
        if slope**2 < 1e-4 * curvature:
            break
        low, high = (point, high) if slope < 0 else (low, point)
        point -= slope / curvature
        if not low < point < high:
            point = (low + high) / 2
    return point


def polygenic_p_value(covariance: Covariance, y: Floats) -> float:
    """`y` is in the covariance's basis."""
    eta = _NULL_SES_TO_THE_ALTERNATIVE * covariance.null_se
    h = eta / (1 + eta)
    observed = (1 - h) * (covariance.kernel_times(y) @ covariance.solve(h, y)) / (y @ y)
    eigenvalues = covariance.spanned_eigenvalues
    weights, counts = eigenvalues / (1 + eta * eigenvalues) - observed, np.ones(len(eigenvalues))
    if covariance.n_zeros:
        weights, counts = np.append(weights, -observed), np.append(counts, covariance.n_zeros)
    return max(probability_positive(weights, counts), sys.float_info.min)
