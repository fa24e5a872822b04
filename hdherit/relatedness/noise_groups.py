"""The directions among a study's covariates in which its genotypes differ: its ancestries."""

import numpy as np

from hdherit.arrays import Floats
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.model.adjustment import covariate_basis
from hdherit.model.filters import filter_variants
from hdherit.seeding import labelled_rng

_MARKERS, _FEWEST_MARKERS, _MAF, _MISSING = 1000, 100, 0.01, 0.1
# Of the SNPs' variance, beyond chance. Europe's populations have a third of this, and differ too little
# for unequal noise to pass for an effect.
_LEAST_SHARE = 0.005


def ancestry_axes(genotypes: Genotypes, covariates: Floats) -> Floats:
    """Samples × combinations of the covariates. Shuffling the samples shows how much chance would explain."""
    basis = covariate_basis(covariates)[:, 1:]
    if not basis.shape[1]:
        return basis
    both = np.column_stack([basis, labelled_rng(0, "ancestry axes").permutation(basis)])
    loadings = [np.empty((0, both.shape[1]))]
    for block in genotypes.markers(_MARKERS).blocks():
        snps = filter_variants(block, _MAF, _MISSING)
        loadings.append(snps.centred @ both / snps.sd[:, None])
    real, shuffled = np.hsplit(np.concatenate(loadings), 2)
    if len(real) < _FEWEST_MARKERS:
        return basis[:, :0]
    by_chance = np.linalg.eigvalsh(shuffled.T @ shuffled)[-1] / (len(real) * len(basis))
    axes = np.linalg.eigh(real.T @ real)[1]
    # A SNP among the covariates explains much of one half of a short file, and little of the other.
    shares = np.min([np.mean((half @ axes) ** 2, axis=0) for half in np.array_split(real, 2)], axis=0) / len(
        basis
    )
    return np.asarray(basis @ axes[:, shares > by_chance + max(by_chance, _LEAST_SHARE)])
