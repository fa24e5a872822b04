"""The scaled lasso (Sun and Zhang 2012): the σ at which a lasso with penalty σλ₀ leaves ‖r‖/√n = σ."""

import math
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Floats
from hdherit.stats.lasso import Lasso, require_lasso, unit_design

_TOLERANCE = 1e-7


@dataclass(frozen=True)
class ScaledLasso:
    r2_scaled_lasso: float
    sigma2_scaled_lasso: float


def scaled_lasso(design: Floats, response: Floats) -> ScaledLasso:
    """The estimate with λ₀ = √(2 log p / n). No intercept is fitted."""
    require_lasso("scaled-lasso")
    n, p = design.shape
    design = unit_design(design)
    universal = math.sqrt(2 * math.log(max(p, 2)) / n)
    lasso = Lasso(design, response, _TOLERANCE)
    total = float(np.mean(response**2))
    # From the trait's own variance the iterates only fall, so the loop ends.
    previous, sigma2 = math.inf, total
    while previous - sigma2 > _TOLERANCE * total:
        residual = response - design @ lasso.solve(universal * math.sqrt(sigma2))
        previous, sigma2 = sigma2, float(np.mean(residual**2))
    return ScaledLasso(1 - sigma2 / total, sigma2)
