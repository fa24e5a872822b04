"""The noise that a SNP has of its own, because it lacks some of the study's people.

With the share s of them, its z varies by (1/s − 1)(1 + τz²) about what all would have given. τ is there
because the cohorts of a meta-analysis differ in their effects. The strongest SNP's tags show how much.

That noise is independent between SNPs if each lacks other cohorts. It follows the LD if they lack the same
ones, as when some cohorts were imputed more sparsely. A study lies somewhere between the two.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hdherit.arrays import Floats
from hdherit.estimators.reference.panel import Panel
from hdherit.model.priors import PRIORS

_TAG = 0.7  # r²
_FREEDOM = 6  # of the t distribution of a tag's error, so that one wrong z counts for little
_STEPS = (0.005, 0.1, 0.35, 1, 2)  # SNPs whose 1/s − 1 lies between two of these are taken to be alike


@dataclass(frozen=True)
class Spread:
    """The variance of the noise along each of the panel's eigenvectors."""

    relative: Floats  # to the variance that z has there
    added: Floats
    outside: float  # of their span, in all

    def towards(self, other: "Spread", share: float) -> "Spread":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Spread(*(own + share * (theirs - own) for own, theirs in pairs))

    def mean(self, panel: Panel, weights: Floats, null_mean: float, outside: float = 0.0) -> float:
        """What it adds to a quadratic form of z with these weights, and that mean without it."""
        relative = float(np.average(self.relative, weights=weights * panel.eigenvalues))
        return relative * null_mean + float(weights @ self.added) + outside * self.outside


def spreads(panel: Panel, shares: Floats) -> tuple[Spread, Spread]:
    """If the SNPs' people are nested, so that two have the covariance r·min(1/s − 1); and if independent."""
    lacking, eigenvalues = 1 / shares - 1, panel.eigenvalues
    steps = np.searchsorted(_STEPS, lacking)
    present = [step for step in range(len(_STEPS), 0, -1) if (steps == step).any()]
    levels = np.array([lacking[steps == step].mean() for step in present] + [0])
    relative, nested, independent = np.zeros((3, len(eigenvalues)))
    products = np.zeros_like(panel.people)
    for step, rise in zip(present, -np.diff(levels), strict=True):
        snps = panel.snps[steps == step]
        products += snps.T @ (snps @ panel.people)
        held = np.einsum("ik,ik->k", panel.people, products) / eigenvalues  # by the SNPs so far
        relative += rise * held**2
        nested += rise * np.einsum("ik,ik->k", products, products) / eigenvalues
        independent += rise * held
    total = float(lacking[steps > 0].sum())
    return (
        Spread(relative, np.maximum(nested - relative * eigenvalues, 0), total - float(nested.sum())),
        Spread(0 * relative, independent, total - float(independent.sum())),
    )


def unlike_cohorts(panel: Panel, z: Floats, shares: Floats) -> float:
    """The posterior mean of τ, from the sizes of z alone, since a sign may be wrong."""
    z, lacking = np.abs(z), 1 / shares - 1
    if not lacking.any():
        return 0.0
    top = int((z**2 / (1 + lacking)).argmax())
    r = np.minimum(np.abs(panel.correlations(top)), 1)
    tags = np.setdiff1d(np.flatnonzero(r**2 > _TAG), top)
    r, expected = r[tags], r[tags] * z[top]
    of_ld = (1 - r**2 + 1 / panel.size) * (1 + z[top] ** 2 / panel.size)
    variances = of_ld + (lacking[tags] + r**2 * lacking[top]) * (
        1 + np.outer(PRIORS.cohort_variances, expected**2)
    )
    logs = -(np.log(variances) + (_FREEDOM + 1) * np.log1p((z[tags] - expected) ** 2 / variances / _FREEDOM))
    return float(softmax(logs.sum(axis=1) / 2 + np.log(PRIORS.cohort_chances)) @ PRIORS.cohort_variances)
