"""How likely each of a window's variants is to act on the gene, before its trait is seen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from hdherit.arrays import Floats
from hdherit.estimators.distance import distance_weights
from hdherit.model.priors import PRIORS
from hdherit.windows.window import Window

if TYPE_CHECKING:
    from hdherit.estimators.gene import GeneContext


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
