"""Whether the traits of a colony or a cross look heritable far from their genes.

Its few haplotypes are shared by relatives and strangers alike, so the closest pairs in a short file tell
little. But a background shows in the SNPs beyond a gene's window as it does in those within.
"""

import numpy as np
from scipy.linalg import pinvh
from scipy.special import ndtri

from hdherit.arrays import Floats
from hdherit.inputs.study import Genes
from hdherit.model.adjustment import covariate_basis
from hdherit.relatedness.genome import MarkerGenome
from hdherit.relatedness.linkage import adjusted_section
from hdherit.relatedness.resemblance import independent_traits, some_traits
from hdherit.relatedness.shift import BY_CHANCE, USUAL_FLANK

_COLLINEAR = 1e-4


def far_shift(genes: Genes, covariates: Floats, genome: MarkerGenome, flank: int) -> float:
    """The traits' mean score, in null standard errors, for the SNPs beyond their windows; 0 within chance."""
    basis, flank = covariate_basis(covariates), max(flank, USUAL_FLANK)
    sections = [adjusted_section(genome, each, basis) for each in range(3) if len(genome.sections[each])]
    snps, codes, positions = map(np.concatenate, zip(*sections, strict=True))
    chroms, gram = np.array(genome.sections[0].chromosomes)[codes], np.asarray(snps @ snps.T, dtype=float)
    chosen, traits = some_traits(genes.values, covariates)
    found = []
    for gene, scores in zip(chosen, traits.astype(snps.dtype) @ snps.T, strict=True):
        near = (genes.start[gene] - flank <= positions) & (positions <= genes.end[gene] + flank)
        near &= chroms == genes.genotyped_chrom[gene]
        if near.any() and not near.all():
            inverse, rank = pinvh(gram[np.ix_(near, near)], rtol=_COLLINEAR, return_rank=True)
            across = gram[np.ix_(~near, near)]
            far = gram[np.ix_(~near, ~near)] - (slopes := across @ inverse) @ across.T
            m = len(basis) - basis.shape[1] - rank
            noise = max(1 - scores[near] @ inverse @ scores[near], _COLLINEAR) / max(m, 1)
            squares = np.sum((scores[~near] - slopes @ scores[near]) ** 2) / noise
            found.append((squares - far.trace()) / max(np.sqrt(2) * np.linalg.norm(far), 1))
    mean, count = sum(found) / max(len(found), 1), min(independent_traits(traits), len(found))
    return float(mean) if mean * np.sqrt(count) > -ndtri(BY_CHANCE) else 0.0
