"""A gene's part from samples, or from summary statistics with the study's own LD."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from hdherit.analyses.partition.gene import Part, Sampler, contrasts, for_the_mean
from hdherit.analyses.partition.scores import Scores, by_row
from hdherit.arrays import Floats
from hdherit.estimators.for_mean import responses
from hdherit.estimators.gene import Gene
from hdherit.estimators.learned.features import Annotator
from hdherit.estimators.realized.lead_snps import CLEAR_SUPPORT, log_bayes_factor
from hdherit.model.design import Design
from hdherit.model.stepwise import Stepwise

_MOST_EFFECTS = 3
# A SNP with less of its variance left, by the covariates and the earlier effects, says nothing.
_LEAST_LEFT = 1e-3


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
