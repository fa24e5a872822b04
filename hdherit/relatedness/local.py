"""Tells ancestry that holds for a whole genome from that of a stretch of it.

A population's members have both copies of every chromosome from it, so they are less often heterozygous, by
just the variance that its component takes from each SNP (Wahlund's effect). The local ancestry of admixed
people, and the haplotypes of a cross, are drawn anew for each copy, and leave heterozygosity as it is.
Such a component holds a window's own genotypes, and would take their effects with it.
"""

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.inputs.genotypes.interface import Genotypes, Markers
from hdherit.inputs.preparation.scores import residuals
from hdherit.model.adjustment import covariate_basis
from hdherit.model.filters import filter_variants
from hdherit.relatedness.kernels import Halves

_COMMON, _MISSING = 0.05, 0.1
_SNPS, _MOST_CALLS = 20_000, 2**24
_STANDARD_ERRORS = 2.5
# Even a population's component has the noise of the SNPs that it is made from, which is local.
_NOISE = 0.25
# Of the SNPs' variance. Those that differ most between ancestries lose over ten times as much.
_HARMLESS = 0.003
# With less of the heterozygosity that their variance implies, the samples are inbred, and nothing tells.
_INBRED = 0.5
# With this much more, a SNP is miscalled, as in a duplicated sequence.
_MISCALLED = 1.5
_CLUSTERS = 0.5


def count_genome_wide(components: Floats, covariates: Floats, genotypes: Genotypes, halves: Halves) -> int:
    """How many of the first components can be fitted without harm to the windows."""
    markers = genotypes.markers(min(_SNPS, max(_MOST_CALLS // len(covariates), _SNPS // 10)))
    shares, local, errors = _taken_by(components, covariates, markers)
    harmful = (local > np.maximum(_STANDARD_ERRORS * errors, _NOISE)) & (local * shares > _HARMLESS)
    basis = covariate_basis(covariates)
    by_half = (residuals(halves.seen_by(half, components).T, basis) for half in (0, 1))
    return int(np.r_[harmful & ~_are_clusters(*by_half), True].argmax())


def z_of_populations(component: Floats, covariates: Floats, genotypes: Genotypes) -> float:
    """Against samples × one component being local alone. That needs no second half of a file."""
    _, local, error = _taken_by(component, covariates, genotypes.markers(_SNPS // 10))[:, 0]
    return float((1 - local) / error) if error else 0.0


def _are_clusters(first: Floats, second: Floats) -> Booleans:
    """Whether components × samples, as each half sees them, lack the people with one copy of each kind.

    That tells populations even where the calls do not follow Hardy and Weinberg. Kurtosis − skewness² − 1 is
    0 for two clusters, and at least 1 for a sum of two independent copies. The halves' noise cancels in it.
    """
    shared, bends = np.mean(first * second, axis=1, keepdims=True), []
    for own, other in ((first, second), (second, first)):
        squares = own**2 - np.mean(own**2, axis=1, keepdims=True)
        bends.append(squares - own * np.mean(squares * other, axis=1, keepdims=True) / shared)
    terms = bends[0] * bends[1] / shared**2
    return np.asarray(
        terms.mean(axis=1) + _STANDARD_ERRORS * terms.std(axis=1) / np.sqrt(terms.shape[1]) < _CLUSTERS
    )


def _taken_by(components: Floats, covariates: Floats, markers: Markers) -> Floats:
    """For the first component, the first two, and so on: the share of the SNPs' variance that they take
    beyond chance, the part of that which is local, and its standard error.

    A SNP's heterozygosity is c·(1 − t + local·t), where the components take the share t of its variance.
    The constant c allows for inbreeding and for errors in the calls.
    """
    basis, count = covariate_basis(covariates), components.shape[1]
    m, shares = len(basis) - basis.shape[1], [np.empty((0, count))]
    # Sums over the SNPs, plain and weighted by t, for each number of components and each sample.
    heterozygous, left = np.zeros((2, count, 2, len(basis)))
    for block in markers.blocks():
        are_ones = np.abs(block - 1) < 0.5
        snps = filter_variants(block, _COMMON, _MISSING)
        ones = are_ones[snps.kept].astype(float)
        plausible = ones.mean(axis=1) < _MISCALLED * snps.sd**2
        adjusted, ones = residuals(snps.centred[plausible], basis), ones[plausible]
        scales, loadings = m / np.maximum(np.sum(adjusted**2, axis=1), 1e-9), adjusted @ components
        shares.append(np.cumsum(loadings**2, axis=1) * scales[:, None] / m)
        for k in range(count):
            adjusted -= np.outer(loadings[:, k], components[:, k])
            weights = np.array([scales, scales * shares[-1][:, k]])
            heterozygous[k] += weights @ ones
            left[k] += weights @ adjusted**2
    found = np.zeros((3, count))
    for k, t in enumerate(np.concatenate(shares).T):
        if heterozygous[k, 0].sum() > _INBRED * left[k, 0].sum():
            excess = heterozygous[k] * left[k, 0].sum() / heterozygous[k, 0].sum() - left[k]
            slopes = (excess[1] - t.mean() * excess[0]) / max(len(t) * t.var(), 1e-12) * len(basis) / m
            local = slopes.mean() * (1 - t.mean()) / max(1 - slopes.mean() * t.mean(), 1 - t.mean())
            # Chance gives each t a part that no heterozygosity follows, and that would pass for local.
            chance = (k + 1) / m
            real = max(1 - chance / t.mean(), 0.1) ** 2
            error = slopes.std() / np.sqrt(len(slopes))
            found[:, k] = t.mean() - 2 * chance, 1 - (1 - local) / real, error / real
    return found
