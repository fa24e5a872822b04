"""A gene's part from summary statistics and a reference panel.

Undoing LD with another sample's would turn the panel's errors into signal. So the scores here are weighted
sums of z² − 1, as in LD score regression (Finucane et al. 2015). An effect that explains r² adds m·r²·ρ²
to the z² of a SNP whose correlation with it is ρ, and the panel estimates ρ² without bias.
"""

import numpy as np

from hdherit.analyses.partition.gene import Part, Sampler, contrasts, for_the_mean
from hdherit.estimators.learned.features import Annotator
from hdherit.estimators.realized.lead_snps import log_bayes_factor
from hdherit.estimators.reference.analysis import PanelGene


def reference_part(given: PanelGene, annotator: Annotator) -> tuple[Part, float]:
    """The part, and the estimate that stands in for `r2_for_mean`: that whose responses the part holds."""
    gene, rng = given.analysis.gene, given.rng()
    panel, m, sampler = gene.panel, gene.dimensions, Sampler.of(given.variants, given.context, annotator)
    probes, columns = sampler.probes(rng)
    linked = np.square(panel.snps[probes] @ panel.snps.T)
    linked = (panel.size * linked - 1) / (panel.size - 1)
    excess = (gene.z**2 - 1 / gene.shares) / (m - 1)

    # Dividing by its LD score counts a block of SNPs about once.
    alone = 1 / (1 + panel.leading(slice(None)) ** 2 @ panel.eigenvalues[: panel.n_leading] ** 2)
    weights = sampler.weighted_features(sampler.guess * alone / (sampler.guess @ sampler.guess))
    columns |= contrasts(excess @ weights, linked @ weights)
    columns |= for_the_mean(np.ones(len(probes)), linked @ alone)
    # Only the strongest effect: the place of any other depends on the LD.
    own = m * gene.shares
    columns |= sampler.effects([log_bayes_factor(np.minimum(gene.z**2 / m, 1 - 1e-6), own, own)], rng)
    return columns, float(excess @ alone)
