"""What is known of a gene before its trait is seen, and how likely each variant is to act on it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.priors import PRIORS
from hdherit.windows.window import Window


def distance_weights(positions: Integers, span: tuple[int, int] | None) -> Floats:
    """1 / (distance to the span + 20 kb), scaled to sum to 1; equal without a span."""
    if span is None:
        return np.full(len(positions), 1 / max(len(positions), 1))
    middle, half_length = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2
    weights = np.abs(positions - middle)
    weights -= half_length - PRIORS.halving_distance
    np.reciprocal(np.maximum(weights, PRIORS.halving_distance, out=weights), out=weights)
    weights *= 1 / weights.sum()
    return np.asarray(weights)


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
