"""A gene's part from samples, or from summary statistics with the study's own LD.

Its scores are quadratic forms that say how much of the gene's signal lies with each feature.
With weights ω over the SNPs, W = (I + ηK)⁻¹ for their kernel K, and tⱼ = xⱼ′Wy, feature c has the score

    q_c = Σⱼ ωⱼ aⱼc (tⱼ² − ‖Wxⱼ‖² ‖Wy‖² / tr W²) / y′y.

Noise alone gives it a mean of 0. A SNP s that explains the share r² adds r² times the score of xₛ itself,
its response, whatever the other effects are. So the expectation is right for one causal SNP or thousands,
and under any LD. W only makes the scores less noisy: it undoes as much LD as the sample can.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import csc_array

from hdherit.analyses.partition.gene import Part, Sampler, contrasts, for_the_mean
from hdherit.arrays import Floats, Integers, Singles
from hdherit.estimators.for_mean import responses
from hdherit.estimators.gene import Gene
from hdherit.estimators.learned.features import Annotator
from hdherit.estimators.realized.lead_snps import CLEAR_SUPPORT, log_bayes_factor
from hdherit.model.design import Design
from hdherit.model.stepwise import Stepwise

# η times √m: larger studies see weaker genes. A value three times as large or small does nearly as well.
_RATIO = 7
_MOST_EFFECTS = 3
# A SNP with less of its variance left, by the covariates and the earlier effects, says nothing.
_LEAST_LEFT = 1e-3


@dataclass(frozen=True)
class Scores:
    """In units of the first feature's response to effects that follow ω, so that genes count by their r²."""

    snps: Singles
    inverse: Singles  # W
    weights: Singles  # rows × features: Σ ωa over each row's variants
    noise: Floats  # what each feature has for each unit of ‖Wy‖²

    @classmethod
    def of(cls, snps: Singles, weights: Singles, dimensions: int) -> "Scores":
        """`snps` have a mean squared length of 1, and the first feature is 1 for every SNP."""
        scale = _RATIO * np.sqrt(dimensions)
        kernel = blas.ssyrk(scale, (snps * np.sqrt(weights[:, :1])).T, lower=True)
        inverse = _inverse_with_identity(kernel.astype(np.float64))
        # The sums over W's eigenvalues w of w², of w(1 − w) and of (1 − w)².
        trace, squares = inverse.trace(), np.vdot(inverse, inverse)
        of_noise, mixed = squares + dimensions - len(inverse), trace - squares
        unit = (len(inverse) - trace - mixed - mixed**2 / of_noise) / scale**2
        weights = weights / np.float32(unit)
        return cls(
            snps, inverse.astype(np.float32), weights, _squared_lengths(inverse, snps) @ weights / of_noise
        )

    def of_vectors(self, vectors: Singles, outside: float = 0.0) -> Floats:
        """Vectors × features. `outside` is their sum of squares in the dimensions that no SNP has."""
        ridged = vectors @ self.inverse
        left = np.square(ridged).sum(axis=1) + outside
        return np.asarray(np.square(ridged @ self.snps.T) @ self.weights - left[:, None] * self.noise)


def _inverse_with_identity(lower_triangle: Floats) -> Floats:
    """(I + matrix)⁻¹, for a matrix that is 0 above the diagonal. It overwrites that."""
    lower_triangle[np.diag_indices_from(lower_triangle)] += 1
    factor = lapack.dpotrf(lower_triangle, lower=True, overwrite_a=True)[0]
    inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    return np.asarray(inverse + np.tril(inverse, -1).T)


def _squared_lengths(matrix: Floats, snps: Singles) -> Singles:
    """‖Wx‖² for each row x. A triangular factor of W² takes half the time of W itself."""
    factor = lapack.dpotrf(blas.dsyrk(1.0, matrix), overwrite_a=True)[0]
    turned = blas.strmm(1.0, factor.astype(np.float32), snps.T).T
    return np.asarray(np.einsum("ij,ij->i", turned, turned))


def by_row(values: Singles, rows: Integers) -> Singles:
    """The sums over the variants of each row."""
    return np.asarray(csc_array((np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1))) @ values)


@dataclass(frozen=True)
class Probes:
    columns: Part
    responses: Floats  # probes × features


@dataclass(frozen=True)
class PartMaker:
    """It depends on the window alone, and so do its probes: both serve any trait without a background."""

    sampler: Sampler
    scores: Scores

    @classmethod
    def of(cls, gene: Gene, annotator: Annotator) -> "PartMaker":
        sampler = Sampler.of(gene.window.variants, gene.context, annotator)
        factors = _usual(gene.design) ** -0.5
        snps = np.multiply(gene.covariance.span.snps, factors[:, None], dtype=np.float32)
        weights = by_row(sampler.weighted_features(sampler.guess), gene.window.rows)
        return cls(sampler, Scores.of(snps, weights, gene.design.dimensions))

    def probes(self, gene: Gene, rng: np.random.Generator) -> Probes:
        variants, columns = self.sampler.probes(rng)
        rows, plain = gene.window.rows[variants], gene.window.design
        columns |= for_the_mean((plain.squared_norms / _usual(plain))[rows], responses(gene, rows))
        return Probes(columns, self.scores.of_vectors(self.scores.snps[rows]))

    def part(self, gene: Gene, probes: Probes, rng: np.random.Generator) -> Part:
        trait = (gene.y_in_span / np.sqrt(gene.total)).astype(np.float32)
        scores = self.scores.of_vectors(trait[None, :-1], trait[-1] ** 2)[0] * gene.share_factor
        effects = self.sampler.effects(self._log_bayes_factors(gene), rng)
        return probes.columns | contrasts(scores, probes.responses) | effects

    def _log_bayes_factors(self, gene: Gene) -> Iterator[Floats]:
        """Of each variant, for each step of a forward selection."""
        m, usual, residual = gene.design.dimensions, _usual(gene.design), 1.0
        products, squares = gene.products / np.sqrt(usual * gene.total), gene.design.squared_norms / usual
        selection = Stepwise(self.scores.snps, products, squares, _MOST_EFFECTS)
        for step in range(_MOST_EFFECTS):
            usable, left = selection.remaining > _LEAST_LEFT, np.maximum(selection.remaining, _LEAST_LEFT)
            explained = np.minimum(selection.gains(usable) / residual, 1 - 1e-6)
            logs = usable * log_bayes_factor(explained, m * left, m - step)
            yield logs[gene.window.rows]
            best = int(logs.argmax())
            support = logs[best] + log(np.exp(logs - logs[best])[gene.window.rows] @ self.sampler.guess)
            if support < log(CLEAR_SUPPORT) or explained[best] > 0.99:
                return
            selection.choose(best)
            selection.take_out()
            residual *= 1 - explained[best]


def _usual(design: Design) -> Floats:
    """The sum of squares that each row would have, if its SNP's were the window's average."""
    return design.copies * (design.mean_square * design.dimensions)
