"""The noise that a SNP has of its own, because it lacks some of the study's people.

With the share s of them, its z varies by (1/s − 1)(1 + τz²) about what all would have given. τ is there
because the cohorts of a meta-analysis differ in their effects. The strongest SNP's tags show how much.
"""

import numpy as np
from scipy.special import softmax

from hdherit.arrays import Floats
from hdherit.estimators.reference.panel import Panel

_TAUS, _PRIOR = np.array([0.005, 0.02, 0.06, 0.18]), np.array([0.45, 0.35, 0.15, 0.05])
_TAG = 0.7  # r²
_FREEDOM = 6  # of the t distribution of a tag's error, so that one wrong z counts for little


def own_noise(panel: Panel, z: Floats, shares: Floats) -> Floats:
    lacking = 1 / shares - 1
    return lacking * (1 + _unlike_cohorts(panel, np.abs(z), lacking) * z**2) if lacking.any() else lacking


def _unlike_cohorts(panel: Panel, z: Floats, lacking: Floats) -> float:
    """The posterior mean of τ, from the sizes of z alone, since a sign may be wrong."""
    top = int((z**2 / (1 + lacking)).argmax())
    r = np.minimum(np.abs(panel.correlations(top)), 1)
    tags = np.setdiff1d(np.flatnonzero(r**2 > _TAG), top)
    r, expected = r[tags], r[tags] * z[top]
    of_ld = (1 - r**2 + 1 / panel.size) * (1 + z[top] ** 2 / panel.size)
    variances = of_ld + (lacking[tags] + r**2 * lacking[top]) * (1 + np.outer(_TAUS, expected**2))
    logs = -(np.log(variances) + (_FREEDOM + 1) * np.log1p((z[tags] - expected) ** 2 / variances / _FREEDOM))
    return float(softmax(logs.sum(axis=1) / 2 + np.log(_PRIOR)) @ _TAUS)
