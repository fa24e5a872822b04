"""The weights under which the genes' clear effects are likeliest: the prior for `--prior`.

An effect is at SNP j with the probability pⱼ = exp(θ′aⱼ) / Σ exp(θ′a), if it is there at all. With BFⱼ its
Bayes factor there and π the chance that it exists, it adds log(1 − π + π Σ pⱼBFⱼ) to the log likelihood.
A gene's first effect has one π, and those after it another.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hdherit.analyses.partition.samples import SampledSnps, flat, lengths
from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.learned.features import coefficient_precision, expected_coefficients

_MOST_STEPS, _SETTLED = 100, 0.02  # in log likelihood
_STEPS_OF_PI = 20


@dataclass(frozen=True)
class Locations:
    windows: SampledSnps
    effects: SampledSnps
    genes: Integers  # of each effect
    logs: Floats  # of what each effect's Bayes factors were divided by

    @classmethod
    def of(cls, parts: pa.Table, windows: SampledSnps, members: csr_array) -> "Locations":
        effects = SampledSnps.of(parts, "effect", members, flat(parts, "effect_sizes"))
        genes = np.repeat(np.arange(parts.num_rows), lengths(parts, "effect_sizes"))
        return cls(windows, effects, genes, flat(parts, "effect_logs").astype(np.float64))

    def fit(self, used: Booleans | None = None, start: Floats | None = None) -> Floats:
        """The posterior mode of θ from these genes, by scoring with the outer products of the gradients."""
        n_sets = self.windows.members.shape[1]
        expected, precision = expected_coefficients(n_sets), coefficient_precision(n_sets)
        counted = np.ones(len(self.genes)) if used is None else used[self.genes].astype(np.float64)

        def at(coefficients: Floats) -> tuple[float, Floats]:
            likelihood, present = self._likelihood(coefficients, counted)
            apart = coefficients - expected
            return likelihood - float(apart @ precision @ apart) / 2, present

        coefficients = expected if start is None else start
        value, present = at(coefficients)
        for _ in range(_MOST_STEPS):
            found, anywhere = (
                each.means(each.weighted(coefficients)) for each in (self.effects, self.windows)
            )
            scores = (counted * present)[:, None] * (found - anywhere[self.genes])
            gradient = scores.sum(axis=0) - precision @ (coefficients - expected)
            step = np.linalg.solve(scores.T @ scores + precision, gradient)
            while (trial := at(coefficients + step))[0] < value and step @ gradient > _SETTLED:
                step /= 2
            if step @ gradient <= _SETTLED:
                break
            coefficients, (value, present) = coefficients + step, trial
        return coefficients

    def _likelihood(self, coefficients: Floats, counted: Floats) -> tuple[float, Floats]:
        """At the best π, with the chance that each effect exists."""
        found, anywhere = (each.totals(each.weighted(coefficients)) for each in (self.effects, self.windows))
        logs = self.logs + np.log(found / anywhere[self.genes])
        is_further = np.append(False, self.genes[1:] == self.genes[:-1]).astype(np.int64)
        odds, chances = np.exp(np.clip(logs, -30, 30)), np.full(len(logs), 0.5)
        for _ in range(_STEPS_OF_PI):
            present = chances * odds / (chances * odds + 1 - chances)
            sums = (np.bincount(is_further, each) for each in (counted * present, counted))
            chances = ((next(sums) + 1) / (next(sums) + 2))[is_further]
        return float(counted @ np.logaddexp(np.log(chances) + logs, np.log1p(-chances))), present
