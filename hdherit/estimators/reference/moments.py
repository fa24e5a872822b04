"""The test, and the estimate for means and totals. Both rest on a quadratic form of z with an exact mean.

The form is the difference between what two ridge regressions on the panel leave of z. It counts a block
of LD about once, and gives no weight to the directions that the panel lacks, where errors gather.
"""

import sys
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.estimators.reference.gene import ReferenceGene
from hdherit.estimators.reference.panel import Expected
from hdherit.estimators.tests.combined import cauchy_rule, size_corrected
from hdherit.estimators.tests.polygenic import probability_positive
from hdherit.model.marginal import Marginal

# The two ridges, as multiples of the number of SNPs for each person.
_RIDGES = (0.3, 1.0)
# A study scales each SNP by its own SD, which weakens the form as if it had this many people fewer.
_LOST_PEOPLE = 8
# The panel scales its SNPs with an error, and so its people look more novel than a study's. This share of
# that error's variance is their excess in the finest form, as measured in panels of 120 to 1,500.
_OF_THE_SCALE_ERROR = 0.22
# The ridges of the form for inflation are this many times larger. With a few SNPs, that changes too little.
_COARSER, _LEAST_CONTRAST = 5, 1.02


@dataclass(frozen=True)
class Form:
    weights: Floats  # of the squared score along each eigenvector
    null_mean: float
    slope: float  # what m·r² adds to the mean
    parts: Floats  # of the null mean, along the leading eigenvectors

    @classmethod
    def of(cls, gene: ReferenceGene, people: float, exact: bool = True) -> "Form":
        panel, overlap, eigenvalues = gene.panel, gene.overlap, gene.panel.eigenvalues
        low, high = (each * panel.n_snps / people for each in _RIDGES)
        weights = high / (eigenvalues + high) - low / (eigenvalues + low)
        means = [panel.ridge_mean(ridge, exact) for ridge in (low, high)]
        held_out = [
            (ridge + mean.held_out / panel.size) * (1 - mean.held_out / panel.n_snps)
            for ridge, mean in zip((low, high), means, strict=True)
        ]
        inside = float(weights @ eigenvalues**2) / panel.n_snps
        slope = (1 - overlap) * (held_out[1] - held_out[0]) + overlap * inside
        parts = weights[: panel.n_leading] * gene.variances
        null = Expected(*np.subtract(means[1], means[0]).tolist())
        excess = exact * _OF_THE_SCALE_ERROR * (people / panel.size) ** 0.25 * panel.scale_error
        return cls(weights, null._replace(held_out=null.held_out / (1 + excess)).at(overlap), slope, parts)


def form_for_mean(gene: ReferenceGene) -> Form:
    return Form.of(gene, min(gene.panel.size, gene.dimensions))


def by_moments(gene: ReferenceGene, form: Form) -> tuple[float, float]:
    """An estimate of r² that is unbiased for an average SNP's effect, and its standard error if r² is 0."""
    chance = form.null_mean + gene.noise_spread.mean(gene.panel, form.weights, form.null_mean)
    per_unit, parts = _per_unit(gene, form), _noisy_parts(gene, form)
    spread = sqrt(2 * (parts @ parts + chance**2 / gene.panel.size))
    return (float(form.weights @ gene.scores**2) - chance) / per_unit, spread / per_unit


def _noisy_parts(gene: ReferenceGene, form: Form) -> Floats:
    k, noise = len(form.parts), gene.noise_spread
    return np.asarray(form.parts * (1 + noise.relative[:k]) + (form.weights * noise.added)[:k])


def inflation(gene: ReferenceGene, form: Form) -> tuple[float, float, float]:
    """The factor on the noise in z, its standard error without any effect, and its weight in `by_moments`.

    Inflation adds to every direction of the LD alike, and heritability in proportion to its variance. So a
    second form, which leans on the large directions, tells them apart. The small ones would do so more
    precisely, but they are the first to show a panel's misfit.
    """
    panel, coarse = gene.panel, Form.of(gene, min(gene.panel.size, gene.dimensions) / _COARSER)
    own, other = (each.null_mean / _per_unit(gene, each) for each in (form, coarse))
    if own < _LEAST_CONTRAST * other:
        return nan, nan, own
    fine_parts, coarse_parts = (_noisy_parts(gene, each) / _per_unit(gene, each) for each in (form, coarse))
    parts = (fine_parts - coarse_parts) / (own - other)
    excess = by_moments(gene, form)[0] - by_moments(gene, coarse)[0]
    return 1 + excess / (own - other), sqrt(2 * (parts @ parts + 1 / panel.size)), own


def responses(gene: ReferenceGene, form: Form, snps: Integers) -> Floats:
    """What an effect at each of these SNPs adds to `by_moments`. A rare SNP's counts for less than 1."""
    panel = gene.panel
    inside = np.square(panel.snps[snps] @ panel.people) @ (form.weights * panel.eigenvalues)
    return np.asarray(1 + (inside - float(form.weights @ panel.eigenvalues**2) / panel.n_snps) / form.slope)


def _per_unit(gene: ReferenceGene, form: Form) -> float:
    m, lost = gene.dimensions, 1 + (_LOST_PEOPLE - 1) * (1 - gene.overlap)
    return m * m / (m + lost) * form.slope - gene.sameness * form.null_mean


def p_values(gene: ReferenceGene, mismatch: float) -> tuple[float, float]:
    """For r² = 0: from the single SNPs and the whole window together, and from the window alone."""
    panel, m = gene.panel, gene.dimensions
    # Larger ridges lean on the larger blocks of LD, as the test on samples does.
    form = Form.of(gene, min(panel.size, m) / 5, exact=False)
    own_z = gene.z * np.sqrt(gene.shares)
    observed = float(form.weights @ panel.scores(own_z) ** 2)
    observed -= (1 - float(gene.shares.mean())) * float(form.weights.sum())
    observed -= max(form.null_mean - float(form.parts.sum()), 0.0)
    observed /= max(mismatch, 1.0) ** 0.5 * min(form.null_mean / float(form.parts.sum()), 1.0)
    # The scores are not quite independent, which acts as an error in their common scale.
    weights = np.append(form.parts, -observed / panel.size)
    counts = np.append(np.ones(panel.n_leading), panel.size)
    p_polygenic = max(probability_positive(weights, counts), sys.float_info.min) if observed > 0 else 1.0

    single = Marginal(gene.normalized(gene.z) / sqrt(m), m * gene.shares).p_values
    independent_snps = panel.n_snps**2 / float(gene.variances @ gene.variances)
    return size_corrected(cauchy_rule(single, gene.weights.test, p_polygenic), independent_snps), p_polygenic
