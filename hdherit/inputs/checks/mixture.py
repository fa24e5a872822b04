"""So many mismatched samples that no one of them stands out.

They weaken every eQTL, so that a wrong sample hardly contradicts what is left. But the eQTLs then come
from the right samples alone: those that show little of the other leads show little of this one too.
Wrong samples still vary by somebody's eQTLs, unlike right ones in which the eQTLs are off.
"""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.inputs.checks.identity import LeadTraits
from hdherit.inputs.gene_map import centre
from hdherit.inputs.preparation.scores import some_samples, unit_residuals

_LEAST_LEADS = 3
_WORST = 1 / 3  # of the samples
_ABLE = 0.5  # a sample that is sure of less of an effect than this is noisy or shallow, and is not judged
# Right samples show over 0.7, even if half of them lack most of the eQTLs.
_LITTLE = 0.6
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class WorstThird:
    effect: float  # of the leads in those samples, as a share of that in all
    standard_error: float
    varies_less: bool  # than the other samples, at the leads

    @property
    def seems_mismatched(self) -> bool:
        shows_little = self.effect < min(_LITTLE, 1 - _STANDARD_ERRORS * self.standard_error)
        return shows_little and not self.varies_less


def worst_third(traits: LeadTraits, calls: Floats, trusted: Booleans) -> WorstThird | None:
    """For each lead the samples are ranked by the other leads, so that the choice biases nothing."""
    able = np.flatnonzero(trusted & (traits.least_effect > _ABLE))
    judged = able[some_samples(len(able))]
    if len(calls) < _LEAST_LEADS or not len(judged):
        return None
    centre(centred := calls.copy())
    snps = unit_residuals(centred, traits.basis)[:, judged] * traits.known[:, judged]
    products, squares = snps * traits.residuals[:, judged], snps**2
    slopes = products.sum(axis=1, keepdims=True) / np.maximum(squares.sum(axis=1, keepdims=True), 1e-12)
    shown, expected = slopes * products, slopes**2 * squares
    by_others = (shown.sum(axis=0) - shown) / np.maximum(expected.sum(axis=0) - expected, 1e-12)
    worst = by_others < np.quantile(by_others, _WORST, axis=1, keepdims=True)
    if not (total := expected[worst].sum()):
        return None
    # Each two leads choose samples for one another, which can double the variance.
    variance = 2 * np.sum((shown - expected)[worst] ** 2)
    spreads = traits.residuals[:, judged] ** 2
    excess = (slopes**2 * (spreads - spreads.mean(axis=1, keepdims=True)))[worst]
    varies_less = bool(excess.sum() < -_STANDARD_ERRORS * np.linalg.norm(excess))
    return WorstThird(float(shown[worst].sum() / total), float(np.sqrt(variance) / total), varies_less)
