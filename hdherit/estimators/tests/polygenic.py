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
from math import atan, atan2, cos, exp, hypot, log1p, pi, sin, sqrt

import numpy as np

from hdherit.arrays import Floats
from hdherit.compiled import compiled
from hdherit.model.covariance import Covariance

# The trapezoid rule converges geometrically in the step, which is at most these shares of the
# integrand's width and of the distance to its nearest singularity.
_STEP_IN_WIDTHS = 0.7
_STEP_TO_SINGULARITY = 0.3
_NODES_AT_A_TIME = 32
_NEGLIGIBLE = 1e-7
_ROUNDING = 1e-14
_NULL_SES_TO_THE_ALTERNATIVE = 5


def probability_positive(weights: Floats, counts: Floats) -> float:
    return 1 - _upper_tail(-weights, counts) if weights @ counts > 0 else _upper_tail(weights, counts)


def _upper_tail(weights: Floats, counts: Floats) -> float:
    largest = float(weights.max())
    if largest <= _ROUNDING * -weights.min():
        return 0.0
    weights, powers = weights / largest, counts / 2
    saddle = _saddle_point(weights, powers)
    # M(c) is also a bound on the probability.
    if (peak := exp(-float(powers @ np.log1p(-saddle * weights)))) < sys.float_info.min:
        return 0.0
    return peak / (pi * saddle) * _integral(weights / (1 - saddle * weights), powers, saddle)


@compiled("f8: f8: f8")
def _integral(rates: Floats, powers: Floats, saddle: float) -> float:
    """By the trapezoid rule, until what is left is negligible.

    Nearly all the powers are ½. Those factors are multiplied and the root is taken once, which is
    several times faster than adding their logarithms. The root needs the product's whole turns about 0.
    """
    curvature, fastest = saddle**-2, 1 / saddle
    for at in range(len(rates)):
        curvature, fastest = curvature + powers[at] * rates[at] ** 2, max(fastest, abs(rates[at]))
    step = min(_STEP_IN_WIDTHS / sqrt(curvature), _STEP_TO_SINGULARITY / fastest)
    total, done = 0.5, 0  # the integrand is 1 at t = 0, where the rule takes half of it
    while True:
        nodes = np.empty(_NODES_AT_A_TIME)
        real, imaginary, turns = np.ones(len(nodes)), np.zeros(len(nodes)), np.zeros(len(nodes))
        others = np.zeros(len(nodes), np.complex128)  # the logarithm of the other factors
        for node in range(len(nodes)):
            nodes[node] = (done + node + 1) * step
        for at in range(len(rates)):
            rate = rates[at]
            if powers[at] != 0.5:
                for node in range(len(nodes)):
                    angle = rate * nodes[node]
                    others[node] += powers[at] * complex(log1p(angle * angle) / 2, atan(angle))
                continue
            for node in range(len(nodes)):
                x, y, angle = real[node], imaginary[node], rate * nodes[node]
                real[node], imaginary[node] = x - y * angle, y + x * angle
                # A factor turns it by less than a right angle, so this is a pass over the negative axis.
                passed = (imaginary[node] < 0) - (y < 0)
                turns[node] += passed if passed * rate > 0 else 0
        for node in range(len(nodes)):
            size = sqrt(hypot(real[node], imaginary[node])) * exp(others[node].real)
            phase = atan2(imaginary[node] + 0.0, real[node]) / 2 + pi * turns[node] + others[node].imag
            term = 1 / size / complex(1, -nodes[node] / saddle)
            if not (done := done + 1) * abs(term) > _NEGLIGIBLE:  # or the product has overflowed
                return step * total
            total += term.real * cos(phase) + term.imag * sin(phase)


@compiled("f8: f8:")
def _saddle_point(weights: Floats, powers: Floats) -> float:
    """The minimum of the convex log(M(s)/s) on (0, 1), by Newton's method within a bracket."""
    low, high = 0.0, 1.0
    point = 0.5
    for _ in range(100):
        slope, curvature = -1 / point, 1 / point**2
        for at in range(len(weights)):
            rate = weights[at] / (1 - point * weights[at])
            slope, curvature = slope + powers[at] * rate, curvature + powers[at] * rate * rate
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
