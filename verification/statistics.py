"""Kinds of summary statistics, each in the layout of a program that writes them.

The cohort stands for a whole population. A study of any size draws its people from it with replacement, so
it is only a count for each person, and its LD differs from a panel's as a real study's does.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri, stdtr, xlogy

from verification.traits import Floats

Columns = dict[str, Floats]  # by heading: SNPs × traits, or what broadcasts to that
_PREDICTED = 0.25  # of the trait's variance, by a mixed model's background
_COHORTS, _ONLY_THE_LAST = (0.5, 0.25, 0.15, 0.1), 0.03
_UNLIKE = (0.8, 1.5, 0.6, 1.35)  # each cohort's effects, over those in them all


@dataclass(frozen=True)
class Locus:
    """The traits of one window, in one study."""

    rng: Generator
    calls: Floats  # SNPs × the population
    genetic: Floats  # traits × the population; with the noise, each has a variance of 1
    people: Floats  # how often each is in the study
    prevalence: float | None = None
    case_share: float | None = None
    inflation: float = 1.0  # of a score test

    @cached_property
    def n(self) -> int:
        return int(self.people.sum())

    @cached_property
    def noise(self) -> Floats:
        return np.asarray(1 - self.genetic.var(axis=1, keepdims=True))

    def true_r2(self) -> Floats:
        """In the study; or for a liability, in the population."""
        if self.prevalence:
            return np.asarray(1 - self.noise[:, 0])
        explained = (self.genetic**2 @ self.people - (self.genetic @ self.people) ** 2 / self.n) / (
            self.n - 1
        )
        return np.asarray(explained / (explained + self.noise[:, 0]))

    def regress(self, people: Floats, noise: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Slopes, the SNPs' and the traits' sums of squares, and the frequencies."""
        n, drawn = people.sum(), people > 0
        counts, x = people[drawn], self.calls[:, drawn]
        means = self.genetic[:, drawn] + np.sqrt(noise / counts) * self.rng.normal(
            size=(len(noise), len(counts))
        )
        means -= (means @ counts / n)[:, None]
        within = noise[:, 0] * self.rng.gamma((n - len(counts)) / 2, 2, len(noise))
        totals = x @ counts
        squares = ((x * x) @ counts - totals**2 / n)[:, None]
        return (
            x @ (means * counts).T / squares,
            squares,
            means**2 @ counts + within,
            totals[:, None] / (2 * n),
        )

    def tables(self) -> tuple[Floats, Floats]:
        """The cases and the controls with each genotype: 3 × SNPs × traits."""
        assert self.prevalence
        assert self.case_share
        threshold = np.full_like(self.noise, -ndtri(self.prevalence))
        for _ in range(12):
            risks = ndtr((self.genetic - threshold) / np.sqrt(self.noise))
            threshold += ndtri(risks.mean(axis=1, keepdims=True)) - ndtri(self.prevalence)
        found, n_cases = [], round(self.n * self.case_share)
        for size, chances in (n_cases, risks), (self.n - n_cases, 1 - risks):
            people = self.rng.multinomial(size, chances / chances.sum(axis=1, keepdims=True)).T
            ones, twos = ((self.calls == copies) @ people.astype(np.float32) for copies in (1, 2))
            found.append(np.array([size - ones - twos, ones, twos], dtype=np.float64))
        return found[0], found[1]


@dataclass(frozen=True)
class Kind:
    places: tuple[str, str, str, str]  # the headings of the chromosome, the position and the two alleles
    test: Callable[[Locus], Columns]
    options: dict[str, Any]
    is_complex: bool = False  # if its effects are as small as a disease's


def _linear(locus: Locus) -> Columns:
    beta, squares, totals, _ = locus.regress(locus.people, locus.noise)
    se = np.sqrt((totals / squares - beta**2) / (locus.n - 2))
    return {
        "beta": beta,
        "se": se,
        "pvalue": 2 * stdtr(locus.n - 2, -np.abs(beta / se)),
        "an": np.array(2.0 * locus.n),
    }


def _score(locus: Locus, predicted: float = 0.0) -> Columns:
    beta, squares, totals, frequencies = locus.regress(locus.people, locus.noise - predicted)
    se = np.sqrt(totals / (locus.n - 1) / squares)
    if locus.inflation > 1:  # what ancestry adds follows the LD, as noise does
        beta = (
            beta
            + replace(locus, genetic=0 * locus.genetic).regress(
                locus.people, 0 * locus.noise + locus.inflation - 1
            )[0]
        )
    return {"BETA": beta * np.sqrt(min(locus.inflation, 1)), "SE": se, "A1FREQ": frequencies}


def _meta_analysed(
    locus: Locus, with_frequencies: bool = True, unlike: bool = False, sparse: bool = False
) -> Columns:
    """By inverse variances. Each SNP may be missing from some cohorts, and from more if they are unlike.

    If it is sparse, the largest cohort has only half of the SNPs, and the others have all.
    """
    own = np.random.default_rng(len(locus.calls))  # the same for every trait
    has = own.random((len(_COHORTS), len(locus.calls), 1)) > (0.2 if unlike else 0.1)
    has[0] |= ~has[1] if unlike else True
    has[:, own.random(len(locus.calls)) < _ONLY_THE_LAST] = np.eye(len(_COHORTS))[-1][:, None, None]
    if sparse:
        has[0], has[1:] = own.random(has[0].shape) < 0.5, True
    weights, effects, alleles = 0.0, 0.0, 0.0
    cohorts = locus.rng.multinomial(locus.people.astype(int), _COHORTS).T
    for typed, people, factor in zip(has, cohorts, _UNLIKE, strict=True):
        cohort = replace(locus, genetic=factor * locus.genetic) if unlike else locus
        beta, squares, totals, frequencies = cohort.regress(people * 1.0, locus.noise)
        weight = np.nan_to_num(typed * (people.sum() - 2) / (totals / squares - beta**2))
        weights, effects = weights + weight, effects + weight * np.nan_to_num(beta)
        alleles = alleles + weight * frequencies
    columns = {"Effect": effects / weights, "StdErr": weights**-0.5}
    return {
        name: np.asarray(each)
        for name, each in (columns | {"Freq1": alleles / weights} if with_frequencies else columns).items()
    }


_COPIES = np.arange(3.0)[:, None, None]


def logistic_fit(cases: Floats, controls: Floats) -> tuple[Floats, Floats, Floats]:
    """The log odds ratios, their standard errors, and the likelihood ratio statistics."""
    people, share = cases + controls, cases.sum(axis=0) / (cases + controls).sum(axis=0)
    x = _COPIES - (_COPIES * people).sum(axis=0) / people.sum(axis=0)
    intercept, beta = np.log(share / (1 - share)), 0 * share
    for _ in range(12):
        risks = expit(intercept + beta * x)
        weights, left = people * risks * (1 - risks), cases - people * risks
        centred = x - (centre := (weights * x).sum(axis=0) / weights.sum(axis=0))
        information = (weights * centred**2).sum(axis=0)
        step = np.clip((left * centred).sum(axis=0) / information, -1, 1)
        intercept, beta = intercept + left.sum(axis=0) / weights.sum(axis=0) - step * centre, beta + step
    gain = xlogy(cases, risks / share) + xlogy(controls, (1 - risks) / (1 - share))
    return beta, information**-0.5, np.maximum(2 * gain.sum(axis=0), 1e-12)


def _frequencies(people: Floats) -> Floats:
    return np.asarray((_COPIES * people).sum(axis=0) / (2 * people.sum(axis=0)))


def _logistic(locus: Locus) -> Columns:
    beta, se, _ = logistic_fit(*locus.tables())
    return {"odds_ratio": np.exp(beta), "standard_error": se}


def _logistic_score(locus: Locus) -> Columns:
    cases, controls = locus.tables()
    frequencies, share = _frequencies(people := cases + controls), locus.case_share or 0
    x = _COPIES - 2 * frequencies
    information = share * (1 - share) * (people * x**2).sum(axis=0)
    return {"BETA": (cases * x).sum(axis=0) / information, "SE": information**-0.5, "A1FREQ": frequencies}


def _likelihood_ratio(locus: Locus) -> Columns:
    """With standard errors that follow from the p-values, as Firth's and saddlepoint tests are published."""
    cases, controls = locus.tables()
    beta, _, ratio = logistic_fit(cases, controls)
    return {"beta": beta, "sebeta": np.abs(beta) / np.sqrt(ratio), "af_alt": _frequencies(cases + controls)}


_REGENIE, _METAL = ("CHROM", "GENPOS", "ALLELE1", "ALLELE0"), ("Chromosome", "Position", "Allele1", "Allele2")
STATISTICS = {
    "linear": Kind(("chromosome", "position", "alt", "ref"), _linear, {}),
    "score": Kind(_REGENIE, _score, {"trait": "quantitative"}),
    "mixed": Kind(_REGENIE, lambda locus: _score(locus, _PREDICTED), {"trait_sd": 1}),
    "meta-analysed": Kind(_METAL, _meta_analysed, {}),
    "meta-analysed, no frequencies": Kind(_METAL, lambda locus: _meta_analysed(locus, False), {}),
    "meta-analysed, unlike cohorts": Kind(_METAL, lambda locus: _meta_analysed(locus, unlike=True), {}, True),
    "meta-analysed, a sparse cohort": Kind(
        _METAL, lambda locus: _meta_analysed(locus, sparse=True), {}, True
    ),
    "logistic": Kind(("chromosome", "base_pair_location", "effect_allele", "other_allele"), _logistic, {}),
    "logistic score": Kind(_REGENIE, _logistic_score, {}),
    "logistic likelihood ratio": Kind(("chrom", "pos", "alt", "ref"), _likelihood_ratio, {}),
}
