"""REML without the limits 0 and 1, which bias an average over genes upward."""

from dataclasses import dataclass

from hdherit.stats.extra import GeneData
from hdherit.stats.spectral_likelihood import SpectralLikelihood


@dataclass(frozen=True)
class Unconstrained:
    r2_unconstrained: float


def estimate(gene: GeneData) -> Unconstrained:
    return Unconstrained(SpectralLikelihood(gene.eigenvalues, gene.squared_scores).maximum()[0])
