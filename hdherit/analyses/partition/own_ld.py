"""A gene's part from samples, or from summary statistics with the study's own LD."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from hdherit.analyses.partition.gene import Part, Sampler, contrasts, for_the_mean
from hdherit.analyses.partition.scores import Scores, by_row
from hdherit.arrays import Floats
from hdherit.estimators.finemap.regression import Singles
from hdherit.estimators.for_mean import responses
from hdherit.estimators.gene import Gene
from hdherit.estimators.learned.features import Annotator
from hdherit.estimators.realized.lead_snps import log_bayes_factor
from hdherit.model.design import Design

_MOST_EFFECTS = 3
# A further effect is looked for after one with this Bayes factor, averaged over the window.
_CLEAR = 20
# A SNP with less of its variance left, by the covariates and the earlier effects, says nothing.
_EXPLAINED = 1e-3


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
        sampler, factors = (
            Sampler.of(gene.window.variants, gene.context, annotator),
            _usual(gene.design) ** -0.5,
        )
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
        effects = self.sampler.effects(self._log_bayes_factors(gene, trait[:-1]), rng)
        return probes.columns | contrasts(scores, probes.responses) | effects

    def _log_bayes_factors(self, gene: Gene, trait: Singles) -> Iterator[Floats]:
        """Of each variant, for each step of a forward selection."""
        m, snps, usual = gene.design.dimensions, self.scores.snps, _usual(gene.design)
        products, remaining = gene.products / np.sqrt(usual * gene.total), gene.design.squared_norms / usual
        residual, earlier = 1.0, np.empty((0, len(trait)), np.float32)
        for step in range(_MOST_EFFECTS):
            usable, left = remaining > _EXPLAINED, np.maximum(remaining, _EXPLAINED)
            explained = np.minimum(usable * products**2 / (left * residual), 1 - 1e-6)
            logs = usable * log_bayes_factor(explained, m * left, m - step)
            yield logs[gene.window.rows]
            best = int(logs.argmax())
            if (
                logs[best] + log(np.exp(logs - logs[best])[gene.window.rows] @ self.sampler.guess)
                < log(_CLEAR)
                or explained[best] > 0.99
            ):
                return
            direction = snps[best] - (earlier @ snps[best]) @ earlier
            direction /= np.linalg.norm(direction)
            overlaps, earlier = snps @ direction, np.vstack([earlier, direction])
            products = products - overlaps * (direction @ trait)
            remaining, residual = remaining - overlaps**2, residual * (1 - explained[best])


def _usual(design: Design) -> Floats:
    """The sum of squares that each row would have, if its SNP's were the window's average."""
    return design.copies * (design.mean_square * design.dimensions)
