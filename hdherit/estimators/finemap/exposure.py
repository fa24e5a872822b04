"""Which SNPs can have their statistics shared without singling anyone out.

To someone with the genotypes, each statistic is one linear equation in the people's values. The share of a
person's variance that the equations give back is that person's leverage in the span of the SNPs. It is 1 for
whoever alone tells two of them apart, and nears 1 for everyone as the SNPs grow as many as the people.
"""

import numpy as np

from hdherit.arrays import Booleans, Floats

LARGEST_LEVERAGE = 0.6
_NOTHING_NEW = 1e-10  # share of a SNP that is outside the span of those before it


def expose_nobody(calls: Floats, dimensions: int) -> Booleans:
    """Takes SNPs × samples in turn, and passes over those that would give someone too much leverage.

    The covariates leave only `dimensions` to be solved for, which lowers the limit.
    """
    n_samples = calls.shape[1]
    span, rank = np.empty((min(len(calls), n_samples), n_samples)), 0
    room = np.full(n_samples, LARGEST_LEVERAGE * dimensions / n_samples)
    taken = np.ones(len(calls), dtype=bool)
    for row, snp in enumerate(calls):
        centred = snp - snp.mean()
        new = centred - (span[:rank] @ centred) @ span[:rank]
        if (squares := new @ new) > _NOTHING_NEW * (centred @ centred):
            left = room - new * new / squares
            taken[row] = left.min() >= 0
            if taken[row]:
                span[rank], rank, room = new / np.sqrt(squares), rank + 1, left
    return taken
