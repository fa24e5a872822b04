"""Traits with a known r² on a real window."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import e, sqrt
from typing import Literal, cast

import numpy as np
from scipy.special import ndtri, stdtrit

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.model.adjustment import Adjustment
from hdherit.model.trait import Normalization, prepare_trait, with_leads
from hdherit.windows.window import Window

Noise = Literal["gaussian", "heavy", "skewed"]
Causal = int | Literal["all", "random"]

_HEAVY_FREEDOM = 3
_HEAVY_SD = sqrt(_HEAVY_FREEDOM / (_HEAVY_FREEDOM - 2))
_LOG_NORMAL_MEAN, _LOG_NORMAL_SD = sqrt(e), sqrt(e * (e - 1))
_NOISE_PAIRS = 6


@dataclass(frozen=True)
class Scenario:
    """Effects on `causal` SNPs are scaled to give exactly `r2`; "random" ones give it only on average."""

    r2: float
    causal: Causal
    background: float = 0.0  # share of all the variance


def parse_scenarios(r2_list: str, causal_list: str, background_list: str = "0") -> list[Scenario]:
    """Every combination from comma-separated lists; r² = 0 has no causal SNPs, and so appears once."""
    shares, backgrounds = _parse_shares("--r2", r2_list), _parse_shares("--background", background_list)
    if max(shares) + max(backgrounds) >= 1:
        raise InputError(
            "--r2 and --background are shares of one variance, so each pair must sum to below 1."
        )
    words = [word.strip().lower() for word in causal_list.split(",")]
    if not all(re.fullmatch(r"[1-9]\d*|all|random", word) for word in words):
        raise InputError(
            f"--causal lists numbers from 1, all or random, such as 1,5,all, not '{causal_list}'."
        )
    counts = [cast(Causal, int(word) if word.isdigit() else word) for word in words]
    combinations = product(backgrounds, shares, counts)
    return list(dict.fromkeys(Scenario(r2, count if r2 else 1, other) for other, r2, count in combinations))


def _parse_shares(option: str, text: str) -> list[float]:
    words = [word.strip() for word in text.split(",")]
    if not all(re.fullmatch(r"0|0?\.\d+", word) for word in words):
        raise InputError(f"{option} lists values from 0 to below 1, such as 0,0.05,0.2, not '{text}'.")
    return list(map(float, words))


@dataclass(frozen=True)
class SimulatedTrait:
    values: Floats
    genetic: Floats
    realized_r2: float
    background_share: float  # of the variance that is not cis


@dataclass(frozen=True)
class TraitSimulator:
    window: Window
    noise: Noise
    kinship: Adjustment | None = None  # one with a background, if any scenario has one

    @cached_property
    def standardized(self) -> Floats:
        """SNPs × samples."""
        return self.window.centred / self.window.variants.divisors[:, None]

    @cached_property
    def _candidates(self) -> Integers:
        """A SNP that the covariates explain can add nothing to r²."""
        design = self.window.design
        left = (design.squared_norms / design.copies)[self.window.rows]
        return np.flatnonzero(left > 1e-8 * design.dimensions)

    def draw(self, scenario: Scenario, rng: np.random.Generator) -> SimulatedTrait:
        m, n_samples, candidates = self.window.design.dimensions, self.standardized.shape[1], self._candidates
        if isinstance(scenario.causal, int):
            causal = rng.choice(candidates, min(scenario.causal, len(candidates)), replace=False)
            genetic = rng.normal(size=len(causal)) @ self.standardized[causal]
        else:
            genetic = rng.normal(size=len(self.standardized)) @ self.standardized
        size = float(np.sum(self.window.adjustment.apply(genetic) ** 2))
        expected = float(self.window.design.squared_norms.sum()) if scenario.causal == "random" else size
        ratio = scenario.r2 / (1 - scenario.r2) / expected
        genetic *= sqrt(m * ratio)
        errors, share = _draw_noise(self.noise, rng, n_samples), scenario.background / (1 - scenario.r2)
        if share:
            errors = sqrt(1 - share) * errors + sqrt(share) * self._draw_background(rng)
        return SimulatedTrait(genetic + errors, genetic, ratio * size / (1 + ratio * size), share)

    def _draw_background(
        self, rng: np.random.Generator, count: int | None = None, exact: bool = False
    ) -> Floats:
        """With a variance of 1 after the covariates: on average, or `exact`ly."""
        assert self.kinship is not None
        sds = np.sqrt(1.0 if self.kinship.background is None else self.kinship.background)
        draws = sds * rng.normal(size=(count or 1, self.kinship.dimensions))
        if exact:
            draws /= np.sqrt(np.mean(draws**2, axis=1, keepdims=True))
        return self.kinship.residuals(draws if count else draws[0])

    def r2_after_ranking(
        self, trait: SimulatedTrait, rng: np.random.Generator, normalize: Normalization = "rank"
    ) -> float:
        """The share of the rank-normalized trait that is linear in the genetic value, averaged over noise.

        Ranking changes what there is to estimate: it shortens heavy tails of the noise, and also the
        gaps that one large effect opens between genotypes. Shuffled quantiles, each used in both
        directions, keep the error of the average far below that of any estimate.
        """
        if trait.realized_r2 == 0:
            return 0.0
        quantiles = _noise_quantiles(self.noise, len(trait.values))
        orders = np.array([rng.permutation(len(quantiles)) for _ in range(_NOISE_PAIRS)])
        errors = np.concatenate([quantiles[orders], quantiles[::-1][orders]])
        if share := trait.background_share:
            backgrounds = self._draw_background(rng, _NOISE_PAIRS, exact=True)
            errors = sqrt(1 - share) * errors + sqrt(share) * np.concatenate([backgrounds, -backgrounds])
        adjustment = self.window.adjustment
        ranked = (prepare_trait(trait.genetic + each, adjustment, normalize) for each in errors)
        responses = np.array([with_leads(each, trait.genetic[None]).response for each in ranked])
        genetic = adjustment.apply(trait.genetic)
        along = (responses @ genetic).mean() ** 2 / (genetic @ genetic)
        return float(along / (responses**2).sum(axis=1).mean())


def _draw_noise(noise: Noise, rng: np.random.Generator, count: int) -> Floats:
    if noise == "heavy":
        return rng.standard_t(_HEAVY_FREEDOM, count) / _HEAVY_SD
    return _from_normal(noise, rng.normal(size=count))


@cache
def _noise_quantiles(noise: Noise, count: int) -> Floats:
    levels = (np.arange(count) + 0.5) / count
    if noise == "heavy":
        return np.asarray(stdtrit(_HEAVY_FREEDOM, levels) / _HEAVY_SD)
    return _from_normal(noise, ndtri(levels))


def _from_normal(noise: Noise, normal: Floats) -> Floats:
    return (np.exp(normal) - _LOG_NORMAL_MEAN) / _LOG_NORMAL_SD if noise == "skewed" else normal
