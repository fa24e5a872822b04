"""Tells a hidden factor from the cis effects that many genes share.

Where LD is long, as in a cross, the genes of a whole chromosome arm follow one haplotype. That makes a
principal component, and adjusting for it would erase those genes' own signals.
"""

import numpy as np

from hdherit.arrays import Floats
from hdherit.inputs.checks.leads import best_snps
from hdherit.inputs.gene_map import centre
from hdherit.inputs.preparation.hotspots import Guard
from hdherit.inputs.preparation.scores import normal_scores, unit_residuals
from hdherit.model.adjustment import covariate_basis


def left_without_leads(factors: Floats, covariates: Floats, guard: Guard) -> Floats:
    """Each factor's share of the variance once every gene's lead SNP is taken out, over its share before."""
    gene_map, basis = guard.gene_map, covariate_basis(covariates)
    on_each = ((c, np.intersect1d(gene_map.genes_on(c), guard.panel)) for c in gene_map.genome.autosomes())
    if not (probed := [(chrom, genes) for chrom, genes in on_each if len(genes)]):
        return np.ones(factors.shape[1])
    traits = unit_residuals(normal_scores(guard.read(np.concatenate([own for _, own in probed]))), basis)
    best = best_snps(gene_map, probed, traits, guard.samples)

    def shares() -> Floats:
        return np.asarray(np.sum((traits @ factors) ** 2, axis=0) / np.vdot(traits, traits))

    before = shares()
    for code in np.unique(best.codes[best.shows_signs]):
        genes = np.flatnonzero(best.shows_signs & (best.codes == code))
        variants, row = np.unique(best.variants[genes], return_inverse=True)
        centre(calls := gene_map.calls(best.chromosomes[code], variants, guard.samples))
        snps = unit_residuals(calls, basis)[row]
        traits[genes] -= np.sum(traits[genes] * snps, axis=1, keepdims=True) * snps
    return np.asarray(shares() / before)
