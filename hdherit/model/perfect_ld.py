"""SNPs in perfect LD. In sequence data two SNPs in five repeat a neighbour, so merging them saves much."""

from functools import lru_cache
from math import sqrt

import numpy as np

from hdherit.arrays import Floats, Integers

_EQUAL = 1e-10


def first_copies(centred: Floats, divisors: Floats, sections: Integers) -> tuple[Integers, Floats]:
    """For each SNP, the first of its section that equals it once standardized, and the sign between them.

    SNPs are compared by their products with two fixed random vectors.
    """
    return first_alike((centred @ probes(centred.shape[1])).T / divisors, sections)


def first_alike(marks: Floats, sections: Integers) -> tuple[Integers, Floats]:
    """The same, from those products: 2 × SNPs."""
    signs = np.copysign(1.0, marks[0])
    order = np.lexsort((np.abs(marks[0]), sections))
    marks, sections = (marks * signs)[:, order], sections[order]
    starts_group = np.ones(len(order), dtype=bool)
    starts_group[1:] = np.abs(marks[:, 1:] - marks[:, :-1]).max(axis=0) > _EQUAL
    starts_group[1:] |= sections[1:] != sections[:-1]
    firsts = np.empty_like(order)
    firsts[order] = np.minimum.reduceat(order, starts_group.nonzero()[0])[starts_group.cumsum() - 1]
    return firsts, signs * signs[firsts]


@lru_cache(maxsize=8)
def probes(n_samples: int) -> Floats:
    return np.random.default_rng(0).normal(size=(n_samples, 2)) / sqrt(n_samples + 1)
