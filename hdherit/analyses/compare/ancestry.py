"""Tissues whose donors differ in ancestry.

A SNP that is rare in one population adds to one tissue's variance and hardly to the covariance. One kernel
of all the SNPs assumes a certain share of such effects, and makes up for it. Real effects are mostly those of
common SNPs, so rg would come out far too high: 1.1 for a true 1 at an Fst of .01, and 1.5 at .1. Here the
SNPs that are common in every tissue have a kernel of their own, and rg is that of their effects.
"""

from collections.abc import Sequence

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.model.filters import filter_variants

# With one kernel the bias is about ten times Fst, so up to here it is about .01.
LARGEST_IDLE_FST = 0.001
# Beyond this, the kernels below leave a bias of over .04 for some kinds of causal SNP.
LARGEST_FST = 0.2
COMMON = 0.1
_MARKERS = 5000
_MOST_MISSING = 0.1


class Populations:
    """Each tissue's donors, as a sample of the population that they come from."""

    N_KERNELS = 3

    def __init__(self, n_donors: int, donors: Sequence[Integers]) -> None:
        self.shares = np.zeros((len(donors), n_donors))  # of each donor in a tissue's mean
        for row, own in zip(self.shares, donors, strict=True):
            row[own] = 1 / len(own)

    def fst(self, genotypes: Genotypes) -> Floats:
        """Tissues × tissues, over the whole genome, less what the choice of donors gives by chance.

        It is the squared difference in allele frequency over the heterozygosity between two tissues, each
        summed over SNPs. Without autosomal SNPs it is NaN, unless the donors are the same.
        """
        squares, heterozygosity, variance = np.zeros((3, len(self.shares), len(self.shares)))
        for block in genotypes.markers(_MARKERS).blocks():
            filtered = filter_variants(block, 0.01, _MOST_MISSING)
            frequencies = (filtered.mean[:, None] + filtered.centred @ self.shares.T) / 2
            squares += _squared_distances(frequencies.T)
            between = frequencies.T @ (1 - frequencies)
            heterozygosity += between + between.T
            # Of half a genotype, which is one donor's frequency. This holds for inbred lines too.
            within = (filtered.centred**2).sum(axis=0) @ self.shares.T / 4
            within -= ((frequencies - filtered.mean[:, None] / 2) ** 2).sum(axis=0)
            within /= 1 - self.shares.max(axis=1)
            variance += np.add.outer(within, within) / 2
        by_chance = _squared_distances(self.shares)
        excess = np.maximum(squares - variance * by_chance, 0)
        same_donors = by_chance < 1e-12
        return np.where(same_donors, 0, excess / np.where(heterozygosity > 0, heterozygosity, np.nan))

    @staticmethod
    def kernel_weights(means: Floats, divisors: Floats) -> Floats:
        """Kernels × SNPs, from SNPs × tissues of mean allele counts, and what standardized each SNP.

        The last row marks the SNPs that are common in every tissue. The others are in two kernels, one with
        effects of equal size per standard deviation and one with equal effects per allele, so that little
        is assumed of how effects depend on frequency.
        """
        # Frequencies are often exactly at the limit, where rounding must not decide.
        common = np.minimum(means, 2 - means).min(axis=1) / 2 >= COMMON - 1e-9
        return np.array([~common, ~common * divisors**2, common], dtype=np.float64)


def differ_in_ancestry(fst: Floats) -> bool:
    """Also where that is unknown."""
    return not (fst <= LARGEST_IDLE_FST).all()


def _squared_distances(rows: Floats) -> Floats:
    products = rows @ rows.T
    return np.asarray(np.add.outer(products.diagonal(), products.diagonal()) - 2 * products)
