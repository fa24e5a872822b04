"""A gene's part from summary statistics and a reference panel.

Undoing LD with another sample's would turn the panel's errors into signal. So the scores here are weighted
sums of z² − 1, as in LD score regression (Finucane et al. 2015). An effect that explains r² adds m·r²·ρ²
to the z² of a SNP whose correlation with it is ρ, and the panel estimates ρ² without bias.
"""

import numpy as np

from hdherit.analyses.partition.gene import Part, Sampler, contrasts, for_the_mean
from hdherit.arrays import Floats, Integers
from hdherit.estimators.learned.features import Annotator
from hdherit.estimators.realized.lead_snps import log_bayes_factor
from hdherit.estimators.reference.analysis import PanelGene
from hdherit.estimators.reference.panel import Panel, unit_rows

_MOST_IN_A_PART = 500  # people
_LEAST_IN_A_PART = 0.2  # of a SNP's variance; with less, all its carriers are among the other people


def reference_part(given: PanelGene, annotator: Annotator) -> tuple[Part, float]:
    """The part, and the estimate that stands in for `r2_for_mean`: that whose responses the part holds."""
    gene, rng = given.analysis.gene, given.rng()
    panel, m, sampler = gene.panel, gene.dimensions, Sampler.of(given.variants, given.context, annotator)
    probes, columns = sampler.probes(rng)
    linked, alone = _linked(panel, probes), _alone(panel)
    excess = (gene.z**2 - 1 / gene.shares) / (m - 1)
    weights = sampler.weighted_features(sampler.guess * alone / (sampler.guess @ sampler.guess))
    columns |= contrasts(excess @ weights, linked @ weights)
    columns |= for_the_mean(np.ones(len(probes)), responses(panel, probes, linked, alone))
    # Only the strongest effect: the place of any other depends on the LD.
    own = m * gene.shares
    columns |= sampler.effects([log_bayes_factor(np.minimum(gene.z**2 / m, 1 - 1e-6), own, own)], rng)
    return columns, float(excess @ alone)


def responses(panel: Panel, probes: Integers, linked: Floats, alone: Floats) -> Floats:
    """What an r² of 1 at each probe adds to the estimate.

    Where chance raises a panel's LD, it also lowers the weights, so their product is too small by a share
    that falls as 1/N. Every k-th person falls short of the whole panel by k − 1 times that share.
    """
    k = max(2, -(-panel.size // _MOST_IN_A_PART))
    people = panel.snps[:, ::k].copy()
    centred = people - people.mean(axis=1, keepdims=True)
    varies = np.einsum("ij,ij->i", centred, centred) > _LEAST_IN_A_PART / k
    if not (seen := varies[probes]).any():
        return linked @ alone
    part = Panel.of(unit_rows(centred, np.flatnonzero(varies), np.ones(varies.sum())))
    weights = _alone(part)
    in_whole = (seen @ linked)[varies] @ weights
    in_part = _linked(part, varies.cumsum()[probes[seen]] - 1).sum(axis=0) @ weights
    return np.asarray(linked @ alone * (in_whole / in_part if in_part > 0 else 1) ** (1 / (k - 1)))


def _linked(panel: Panel, probes: Integers) -> Floats:
    """Probes × SNPs: ρ²."""
    return np.asarray((panel.size * np.square(panel.snps[probes] @ panel.snps.T) - 1) / (panel.size - 1))


def _alone(panel: Panel) -> Floats:
    """Dividing by its LD score counts a block of SNPs about once."""
    return 1 / (1 + panel.ld_scores)
