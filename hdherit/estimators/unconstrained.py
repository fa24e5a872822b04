"""REML without the limits 0 and 1, which bias an average over genes upward."""

from math import nan

from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.spectral_likelihood import FARTHEST, SpectralLikelihood


def _fit(gene: Gene) -> Estimates:
    h, _ = SpectralLikelihood(gene.covariance.eigenvalues, gene.squared_scores).maximum()
    if h < 0:
        # A background would rise as h falls below 0, and so let h fall further.
        h /= gene.overlap.unshared
    # A kernel that is not rescaled can leave the likelihood rising without end.
    return {"r2_unconstrained": h * gene.r2_factor if abs(h) < FARTHEST / 2 else nan}


ESTIMATOR = Estimator(
    "unconstrained", (Column("r2_unconstrained", "REML estimate of r² that may leave [0, 1]"),), _fit
)
