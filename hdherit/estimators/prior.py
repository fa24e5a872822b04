"""What is known of a gene before its trait is seen, and how likely each variant is to act on it."""

from dataclasses import dataclass
from typing import Protocol

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.distance import distance_weights
from hdherit.model.priors import PRIORS
from hdherit.windows.window import Window


@dataclass(frozen=True)
class SnpWeights:
    """Each array has a value above 0 for every variant of the window, and sums to 1. None means even."""

    test: Floats
    fine_mapping: Floats
    leads: Floats | None = None
    kernel: Floats | None = None  # of the polygenic term in the realized r²


class SnpPrior(Protocol):
    def __call__(self, window: Window, context: "GeneContext") -> SnpWeights: ...


def by_distance(window: Window, context: "GeneContext") -> SnpWeights:
    """The default prior."""
    weights = distance_weights(window.variants.positions, context.span)
    return SnpWeights(weights, PRIORS.flat_share / len(weights) + (1 - PRIORS.flat_share) * weights)


@dataclass(frozen=True)
class GeneContext:
    level: float = 0.95
    seed: int = 0
    label: str = ""  # the gene's ID; with the seed, it decides the gene's random stream
    chrom: str | None = None  # of the window: its key in Genotypes.positions
    span: tuple[int, int] | None = None  # the gene's start and end, where positions are known
    samples: Booleans | None = None  # which of the study's have a value
    prior: SnpPrior = by_distance
