"""The posterior of a sum of single effects (Wang et al. 2020) beside a polygenic term.

    y = X(b₁ + … + b_L + u) + e,    u_j ~ N(0, ησ² prior_j),    e ~ N(0, σ²I)

Each b_l has one SNP, chosen by `prior`, with an effect from a mixture of normals. u is integrated
out, which leaves noise of variance σ²(1 + ηλ) along an eigenvector of its kernel. The posterior is
approximated by q(b₁) … q(b_L) q(η, σ²), and the factors are updated in turn.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, log, sqrt

import numpy as np

from hdherit.arrays import Floats, Integers, Singles
from hdherit.estimators.finemap.regression import Rotated
from hdherit.estimators.finemap.susie import EffectEvidence, fit_effects
from hdherit.model.priors import PRIORS

NOTABLE_RATIO = 0.03
_RATIOS = tuple(np.geomspace(*PRIORS.polygenic_ratios).tolist())
# The priors' sizes are for up to this many dimensions. A larger study is given smaller ones too.
_SMALL_STUDY = 2000
_NOTABLE_IN_ALL = 9  # η times the dimensions: what NOTABLE_RATIO is in the studies that it was set on
# Anything smaller is as good as 0, and would slow single precision down.
_LEAST_LOG = -50
COVERAGE = 0.95
# Some of a polygenic term passes for single effects, so beside one a set takes this much more.
BESIDE_POLYGENIC = 0.03
PURITY = 0.5  # any two SNPs of a set have an absolute correlation above this


@dataclass(frozen=True)
class Posterior:
    places: Floats  # effects × SNPs: the probability that the effect is there, and at this SNP
    effects: Floats  # effects × SNPs: their means
    weights: Floats  # the mean of the whole coefficient: all effects and the polygenic term
    log_bayes_factors: Floats  # effects × SNPs: for that SNP against no effect, given the other effects
    polygenic_chance: float = 0.0  # that η is large enough to matter
    converged: bool = True

    @property
    def pip(self) -> Floats:
        return np.asarray(1 - np.prod(1 - self.places, axis=0))


@dataclass(frozen=True)
class _Effect(EffectEvidence):
    logs: Singles  # its terms, by component of the mixture and by SNP
    places: Singles
    mean: Singles
    mean_square: Singles
    fitted: Floats


def fit_posterior(data: Rotated) -> Posterior:
    size = sqrt((data.response @ data.response + data.outside) / data.dimensions)
    if size == 0:
        nothing = np.empty((0, len(data.prior)))
        return Posterior(nothing, nothing, np.zeros(len(data.prior)), nothing)
    effects, converged = fit_effects(model := _BesidePolygenic(data, size))
    noise, residual = model.noise, model.residual
    if data.gram is None:
        polygenic = data.prior * data.products(noise.polygenic_gain * residual)
    else:
        polygenic = data.ridge_weights(residual, noise.mean_ratio)
    means = size * np.array([effect.mean for effect in effects], dtype=np.float64)
    there = np.array([[effect.chance] for effect in effects])
    places = np.array([effect.places for effect in effects], dtype=np.float64)
    return Posterior(
        there * places,
        there * means,
        means.sum(axis=0) + size * polygenic,
        np.logaddexp.reduce([effect.logs for effect in effects], axis=1) - np.log(data.prior),
        noise.polygenic_chance,
        converged,
    )


class _BesidePolygenic:
    """The noise of samples, which holds a polygenic term. The response is divided by `size`."""

    def __init__(self, data: Rotated, size: float) -> None:
        self._data, self.residual = data, data.response / size
        self.noise = _Noise(data, data.outside / size**2)
        self._on_trial = False  # whether the newest effect has been weak ever since it was added

    @cached_property
    def _single(self) -> "_SingleEffect":
        return _SingleEffect(self._data, self.noise.precision)

    def further(self, effects: list[_Effect]) -> _Effect:
        new = self._single.fit(_beyond(self.residual, effects, self.noise.precision))
        self.residual, self._on_trial = self.residual - new.fitted, True
        return new

    def refitted(self, effects: list[_Effect], index: int) -> tuple[_Effect, float]:
        old, precision = effects[index], self.noise.precision
        own, self._on_trial = self.residual + old.fitted, self._on_trial and effects[-1].is_weak
        is_on_trial = self._on_trial and old is effects[-1]
        new = self._single.fit(_beyond(own, effects[:-1], precision) if is_on_trial else own)
        self.residual = own - new.fitted
        return new, float(precision @ (new.fitted - old.fitted) ** 2)

    def update(self, effects: list[_Effect]) -> None:
        squares = np.sum([effect.mean_square for effect in effects], axis=0) @ self._data.squares
        self.noise.update(self.residual**2 + np.maximum(squares - sum(each.fitted**2 for each in effects), 0))
        del self._single


def _beyond(residual: Floats, others: list[_Effect], precision: Floats) -> Floats:
    """What no change in the other effects' sizes explains.

    An effect on trial is fitted to this. Where a window is one block of LD it would otherwise take over
    half of a strong one, and both would then seem needed.
    """
    if not others:
        return residual
    fitted = np.array([effect.fitted for effect in others])
    weighted = fitted * precision
    sizes = np.linalg.lstsq(weighted @ fitted.T, weighted @ residual, rcond=None)[0]
    return np.asarray(residual - sizes @ fitted)


@lru_cache(maxsize=64)
def _extended(given: tuple[float, ...], dimensions: int) -> tuple[Floats, Floats]:
    """The series, continued down to sizes that show as little in this study as its least in a small one.

    With the weight of each. The last one to be added gains its own gradually, so that no result jumps.
    """
    step = given[1] / given[0]
    further = log(max(dimensions / _SMALL_STUDY, 1)) / log(step)
    sizes = np.concatenate([given[0] / step ** np.arange(ceil(further), 0, -1), given])
    return sizes, np.append(further % 1 or 1.0, np.ones(len(sizes) - 1))


class _Noise:
    """q(η, σ²): η on a grid, and σ² integrated out under the prior 1/σ²."""

    def __init__(self, data: Rotated, outside: float) -> None:
        self._dimensions, self._outside = data.dimensions, outside
        ratios, weights = _extended(_RATIOS, data.dimensions)
        allowed = ratios * (data.prior @ data.prior) <= PRIORS.largest_ratio_per_snp
        self._ratios, self._log_prior = ratios[allowed], np.log(weights[allowed])
        # Each value stands for a step of the grid, of which this share is notable.
        notable = min(NOTABLE_RATIO, _NOTABLE_IN_ALL / data.dimensions)
        self._notable = np.clip(0.5 + np.log(self._ratios / notable) / log(ratios[1] / ratios[0]), 0, 1)
        self._inverses = 1 / (1 + np.outer(self._ratios, data.eigenvalues))
        self._log_determinants = -np.log(self._inverses).sum(axis=1)
        # From η = 0: a polygenic term that came first would take in some single effects, and keep them.
        self.precision: Floats = np.ones(len(data.eigenvalues))  # the mean of 1 / σ²(1 + ηλ)
        self.polygenic_gain: Floats = np.zeros(len(data.eigenvalues))  # the mean of η / (1 + ηλ)
        self.polygenic_chance = self.mean_ratio = 0.0

    def update(self, squared_residuals: Floats) -> None:
        sums = self._inverses @ squared_residuals + self._outside
        logs = self._log_prior - (self._log_determinants + self._dimensions * np.log(sums)) / 2
        chances = np.exp(logs - logs.max())
        chances /= chances.sum()
        self.precision = (chances * self._dimensions / sums) @ self._inverses
        self.polygenic_gain = (chances * self._ratios) @ self._inverses
        self.polygenic_chance = float(chances @ self._notable)
        self.mean_ratio = float(chances @ self._ratios)


class _SingleEffect:
    """The exact posterior of one effect, given the noise's precision in each dimension."""

    def __init__(self, data: Rotated, precision: Floats) -> None:
        self._data, self._precision = data, precision
        information = data.squares @ precision.astype(np.float32)
        variances, weights = _extended(PRIORS.effect_variances, data.dimensions)
        prior_variances = variances.astype(np.float32)[:, None]
        shrinkage = 1 / (1 + prior_variances * information)
        self._variances = prior_variances * shrinkage  # mixture components × SNPs
        self._offsets = np.log(
            np.outer(weights / weights.sum(), data.prior).astype(np.float32) * np.sqrt(shrinkage)
        )

    def fit(self, residual: Floats) -> _Effect:
        scores = self._data.products(self._precision * residual)
        means = self._variances * scores
        logs = self._offsets + means * (scores / 2)
        largest = logs.max()
        chances = np.exp(np.maximum(logs - largest, _LEAST_LOG))
        total = chances.sum()
        chances /= total
        mean = (chances * means).sum(axis=0)
        mean_square = (chances * (means**2 + self._variances)).sum(axis=0)
        return _Effect(
            float(largest + np.log(total)),
            logs.astype(np.float32, copy=False),
            chances.sum(axis=0),
            mean,
            mean_square,
            self._data.fitted(mean),
        )


def credible_sets(places: Floats, data: Rotated, polygenic_chance: float = 0.0) -> list[Integers]:
    """Disjoint sets, the most concentrated first. An effect that is spread over unlinked SNPs has none."""
    sets: list[Integers] = []
    coverage = COVERAGE + BESIDE_POLYGENIC * polygenic_chance
    free = np.ones(len(data.prior), dtype=bool)
    for chances in places[np.argsort(-places.max(axis=1).round(3), kind="stable")]:  # ties keep their order
        if (found := _credible_set(chances * free, data, coverage)) is not None:
            sets.append(found)
            free[found] = False
    return sets


def _credible_set(chances: Floats, data: Rotated, coverage: float) -> Integers | None:
    """Take SNPs from the likeliest down, passing over those that are not in LD with all taken so far."""
    if chances.sum() < coverage:
        return None
    lengths, best = np.sqrt(data.sums_of_squares), chances.argmax()
    candidates = np.flatnonzero(np.abs(data.snps @ data.snps[best]) > PURITY * lengths * lengths[best])
    rows = data.snps[candidates] / lengths[candidates, None]
    left, needed = chances[candidates], coverage
    taken = []
    while needed > 0:
        if left.sum() < needed:
            return None
        taken.append(place := int(left.argmax()))
        needed -= left[place]
        left[place] = 0
        left *= np.abs(rows @ rows[place]) > PURITY
    return np.sort(candidates[taken])
