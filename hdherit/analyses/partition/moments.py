"""The weights exp(θ′a): from the genes' clear effects for the prior, and from their scores for shares.

For the prior, an effect is at SNP j with the probability pⱼ = exp(θ′aⱼ) / Σ exp(θ′a), if it is there at all.
With BFⱼ its Bayes factor there and π the chance that it exists, it adds log(1 − π + π Σ pⱼBFⱼ) to the log
likelihood. A gene's first effect has one π, and those after it another.

For the shares, SNP j should explain the part pⱼ of its gene's r². At the true θ, the probes'
contrasts (see `gene.py`) weighted by p have a mean of 0 in every gene. So θ solves U(θ) = 0 for their sum
U over genes. Few genes leave some directions of θ nearly free, so it minimises

    U′Σ⁻¹U + (θ − θ₀)′Γ⁻¹(θ − θ₀),

where Σ is the variance of U, θ₀ a first guess, and Γ how far that may be off.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hdherit.analyses.partition.samples import SampledSnps, flat, lengths
from hdherit.arrays import Booleans, Floats, Integers, Singles
from hdherit.estimators.learned.features import FREQUENCY, coefficient_precision, expected_coefficients

_MOST_CLIMBS, _AT_THE_TOP = 100, 0.02  # in log likelihood
_STEPS_OF_PI = 20
_MOST_STEPS, _SETTLED = 50, 0.01  # in χ²
# Features can add up to others. Σ then has eigenvalues that are rounding alone, and this lies above them.
_LEAST_VARIANCE = 1e-5
_FREED = 0.01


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
        for _ in range(_MOST_CLIMBS):
            found, anywhere = (
                each.means(each.weighted(coefficients)) for each in (self.effects, self.windows)
            )
            scores = (counted * present)[:, None] * (found - anywhere[self.genes])
            gradient = scores.sum(axis=0) - precision @ (coefficients - expected)
            step = np.linalg.solve(scores.T @ scores + precision, gradient)
            while (trial := at(coefficients + step))[0] < value and step @ gradient > _AT_THE_TOP:
                step /= 2
            if step @ gradient <= _AT_THE_TOP:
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


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    step: Floats  # from there, which estimates follow in a straight line
    shifts: Floats  # blocks × features: what leaving out each block would add to them
    unlearned: Floats  # the covariance that comes from Γ, where the genes say little


@dataclass(frozen=True)
class Moments:
    windows: SampledSnps
    probes: SampledSnps
    contrasts: Singles  # probes × features
    blocks: Integers  # the first gene of each block, and the end of the last

    @classmethod
    def of(cls, parts: pa.Table, windows: SampledSnps, fitted: Booleans, blocks: Integers) -> "Moments":
        """`fitted` marks the sets that have a coefficient."""
        probes = SampledSnps.of(parts, "probe", windows.members)
        used = np.append([True] * FREQUENCY.stop, fitted)
        contrasts = np.empty((len(probes.weights), used.sum()), np.float32)
        for first, stop in pairwise(blocks.tolist()):  # all at once would take twice the memory
            stored = flat(parts[first:stop], "contrasts").view(np.float16).reshape(-1, len(used))
            contrasts[probes.rows(first, stop)] = stored[:, used]
        contrasts *= probes.each(flat(parts, "contrast_scale"))[:, None]
        return cls(windows, probes, contrasts, blocks)

    def solve(self, guess: Floats) -> tuple[Solution, Solution]:
        """The solution, and one more step from it in which the frequencies are free of Γ.

        A share cannot fall below 0, which biases the mean r² where some frequencies have no causal SNP.
        Whatever follows that step in a straight line can, and so is free of that bias.
        """
        precision = coefficient_precision(len(guess) - FREQUENCY.stop)
        coefficients = guess
        for _ in range(2):  # Σ depends on θ
            weight = _inverse_variance(self._by_gene(coefficients))
            coefficients = self._minimum(coefficients, guess, weight, precision)
        sums, slopes = self._by_block(coefficients)
        # With all the blocks, and then without each.
        sums, slopes = (each.sum(axis=0) - np.insert(each, 0, 0, axis=0) for each in (sums, slopes))
        weighted = slopes.transpose(0, 2, 1) @ weight

        def stepped(precision: Floats) -> tuple[Floats, Floats, Floats]:
            inverses = np.linalg.inv(weighted @ slopes + precision)
            gradients = weighted @ sums[:, :, None] + (precision @ (coefficients - guess))[:, None]
            steps = -(inverses @ gradients)[:, :, 0]
            return steps[0], steps[1:] - steps[0], inverses[0] @ precision @ inverses[0]

        freed = precision.copy()
        freed[FREQUENCY, FREQUENCY] *= _FREED
        _, *errors = stepped(precision)
        return Solution(coefficients, 0 * guess, *errors), Solution(coefficients, *stepped(freed))

    def _minimum(self, coefficients: Floats, guess: Floats, weight: Floats, precision: Floats) -> Floats:
        """By the method of Gauss and Newton."""

        def at(trial: Floats) -> float:
            total = self._by_gene(trial).sum(axis=0)
            return float(total @ weight @ total + (trial - guess) @ precision @ (trial - guess))

        value = at(coefficients)
        for _ in range(_MOST_STEPS):
            total, slope = (each.sum(axis=0) for each in self._by_block(coefficients))
            downhill = -slope.T @ weight @ total - precision @ (coefficients - guess)
            step = np.linalg.solve(slope.T @ weight @ slope + precision, downhill)
            while (
                step @ downhill > _SETTLED
                and (lower := at(coefficients + step)) > value - step @ downhill / 4
            ):
                step /= 2
            if not step @ downhill > _SETTLED:
                break
            coefficients, value = coefficients + step, lower
        return coefficients

    def _chances(self, coefficients: Floats) -> Singles:
        """p, times the number of SNPs that each probe stands for."""
        totals = self.windows.totals(self.windows.weighted(coefficients))
        return (self.probes.weighted(coefficients) / self.probes.each(totals)).astype(np.float32)

    def _by_gene(self, coefficients: Floats) -> Floats:
        chances = self._chances(coefficients)
        summing = csr_array((chances, np.arange(len(chances), dtype=np.int32), self.probes.starts))
        return np.asarray(summing @ self.contrasts, dtype=np.float64)

    def _by_block(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each block's part of U, and of its derivatives by θ."""
        chances, by_gene = self._chances(coefficients), self._by_gene(coefficients)
        means, slopes = self.windows.means(self.windows.weighted(coefficients)), []
        for first, stop in pairwise(self.blocks.tolist()):
            rows, features = self.probes.rows(first, stop), self.probes.part(first, stop).features()
            own = (self.contrasts[rows] * chances[rows, None]).T @ features
            slopes.append(own - by_gene[first:stop].T @ means[first:stop])
        return np.add.reduceat(by_gene, self.blocks[:-1]), np.array(slopes)


def _inverse_variance(by_gene: Floats) -> Floats:
    """Of the sum over genes. Few genes give spurious correlations between the features, which are damped."""
    variance = by_gene.T @ by_gene
    damping = _LEAST_VARIANCE + (by_gene.shape[1] / len(by_gene)) ** 2
    floor = damping * variance.diagonal() + 1e-12 * variance.diagonal().max()
    return np.asarray(np.linalg.inv(variance + np.diag(floor)))
