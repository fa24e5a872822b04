"""How likely a SNP is to act on a gene, from its distance alone."""

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.model.priors import PRIORS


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
