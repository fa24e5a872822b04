"""From expression values to the response that the model sees."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from hdherit.arrays import Floats
from hdherit.stats.projection import Projection
from hdherit.stats.status import Status

Normalization = Literal["rank", "none"]

MIN_DIMENSIONS = 10
_MOST_TIED = 0.8
_CONSTANT = 1e-8


@dataclass(frozen=True)
class Trait:
    status: Status
    n_samples: int
    response: Floats  # Q'y; empty if the status allows no estimate


def rank_normalize(values: Floats) -> Floats:
    """Φ⁻¹((rank − ½) / n), with average ranks for ties."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / len(values))[level])


def prepare_trait(values: Floats, projection: Projection, normalize: Normalization) -> Trait:
    n_samples = len(values)
    if projection.dimensions < MIN_DIMENSIONS:
        return Trait(Status.TOO_FEW_SAMPLES, n_samples, np.empty(0))
    # The raw values are checked too: a gene that is its own covariate leaves the span once ranked.
    versions = np.array([values, rank_normalize(values)] if normalize == "rank" else [values])
    residuals = projection.apply(versions)
    explained = np.abs(residuals).max(axis=1) <= _CONSTANT * np.abs(versions).max(axis=1)
    commonest = np.unique(values, return_counts=True)[1].max()
    if explained.any() or commonest == n_samples:
        return Trait(Status.CONSTANT_EXPRESSION, n_samples, np.empty(0))
    status = Status.MOSTLY_TIED if commonest > _MOST_TIED * n_samples else Status.OK
    return Trait(status, n_samples, residuals[-1])
