"""The r² of a binary trait's liability: a normal trait that exceeds a threshold in the cases.

The estimators work on the 0/1 trait. For small effects the scales differ by one factor.
A lead SNP is converted exactly, since a rare allele can raise the risk by far more than it can lower it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, hypot, pi, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from hdherit.arrays import Floats
from hdherit.estimators.intervals import Interval, critical_value
from hdherit.model.priors import PRIORS

# A lead's correlation with the liability is sought within these multiples of what the one factor gives.
_COARSE, _FINE = np.geomspace(0.05, 8, 60), np.geomspace(0.05, 8, 2000)
_LARGEST = 0.9
# Frequencies that are tried, in standard errors from the best guess: for a lead, and for every SNP.
_FREQUENCIES, _ABOUT_THE_PANEL = np.linspace(-2.4, 2.4, 9)[:, None], np.linspace(-4, 4, 49)[:, None]
_MISREAD = 0.002  # the likelihood of a SNP's variance in the study, if that is something else
_RARE, _OF_RARE = 0.05, 0.15  # an unseen allele's frequency, and the SD of its logit
_BESIDE_OTHERS = 0.7  # of what a conversion changes. Set by simulation
# A score that comes from another test has a relative error: this much, and this much of its r².
_OF_A_CONVERTED_TEST = 0.01, 0.3
_OF_THE_FIT = 0.9  # the prior takes no more than the rest from an ordinary lead
_OF_ITS_TAGS = 1.25  # together, they may seem to explain this many times what an absent SNP does
_LEAST_NOISE = 0.2  # of a count that is expected to be near 0


class Lead(NamedTuple):
    correlation: float  # with the 0/1 trait, beside the leads before it
    variance: float  # of that, from the study and without any effect
    further_variance: float  # from the panel's error on those leads
    frequency: float
    frequency_error: float  # the SD of its logit
    share: float = 0.0  # of the 0/1 trait's variance, in the fit


class Frequencies(NamedTuple):
    """In the population."""

    values: Floats
    errors: Floats  # the SDs of their logits

    @classmethod
    def among(cls, n_people: float, values: Floats) -> "Frequencies":
        return cls(values, 1 / np.sqrt(2 * n_people * values * (1 - values)))


class LeadPosterior(NamedTuple):
    """Of a lead's r²."""

    sd: float
    median: float
    below: float  # from the median to the ends of the interval
    above: float
    reach: float  # the largest that the likelihood alone accepts


@dataclass(frozen=True)
class Converted:
    """The liability's scale for one gene. Each lead has its exact posterior, and that by the one factor."""

    factor: float = 1.0
    leads: Sequence[tuple[LeadPosterior, LeadPosterior]] = ()
    candidates: Sequence[tuple[LeadPosterior, LeadPosterior]] = ()  # that may be leads
    protective: float = 1.0  # an unseen effect may be this many times what the one factor gives
    reach: float = 0.0  # of any one SNP. If no case has an allele, a larger effect would look the same
    # The leads' part of the fit, by the one factor. If it is vast, the prior keeps their posteriors lower.
    of_leads: float = 0.0
    # The strongest SNP, if the panel lacks it. The leads then tag it, and their own frequencies mislead.
    absent: tuple[LeadPosterior, LeadPosterior] | None = None

    def mean(self, value: float, rest: float) -> float:
        """The value's own error is in proportion to the leads, beside which there is this `rest`.

        An allele that few cases have may be far more protective, so its posterior mean would be too high.
        """
        if self.absent:
            return self._as_the_absent(value)
        likely = *self.leads, *self.candidates
        exact, plain = (sum(pair[at].median for pair in likely) for at in (0, 1))
        plain = max(plain, _OF_THE_FIT * self.of_leads)
        rest = min(self.factor * rest, max(self.factor * value - plain, 0))
        return self.factor * value * ((exact + rest) / (plain + rest) if likely else 1)

    def _as_the_absent(self, value: float) -> float:
        assert self.absent
        exact, plain = self.absent
        own = min(self.factor * value, _OF_ITS_TAGS * plain.median)
        return self.factor * value + own * (exact.median / plain.median - 1)

    def error(self, value: float, name: str = "sd") -> float:
        exact, plain = (sum(getattr(pair[at], name) ** 2 for pair in self.leads) for at in (0, 1))
        rest = max((self.factor * value) ** 2 - plain, 0)
        return sqrt(exact + self._strain**2 + rest * (self.protective**2 if name == "above" else 1))

    @property
    def _strain(self) -> float:
        """Each lead is converted as if the rest of the liability were normal, which the other leads belie."""
        total = sum(exact.median for exact, _ in self.leads)
        changes = (
            abs(exact.median - plain.median) * (1 - exact.median / total) for exact, plain in self.leads
        )
        return _BESIDE_OTHERS * sum(changes)

    def estimate(self, median: float, interval: Interval, missed: float) -> tuple[float, Interval]:
        """What may have been `missed` counts again for a liability, since a strong risk masks weaker ones."""
        if self == Converted():
            return median, Interval(interval.low, min(interval.high + missed, 1.0))
        replaced = max(sum(plain.median for _, plain in self.leads), self.of_leads)
        middle = self.factor * median - replaced + sum(exact.median for exact, _ in self.leads)
        low = middle - self.error(median - interval.low, "below") if interval.low else 0.0
        high = middle + self.error(interval.high + missed - median, "above")
        high += sum(max(exact.median - plain.median, 0) for exact, plain in self.candidates)
        high += self.factor * self.protective * missed
        if self.absent:
            exact, middle = self.absent[0], self._as_the_absent(median)
            low = min(low, self._as_the_absent(interval.low) * (1 - exact.below / exact.median))
            tagged = max((each.median for each, _ in self.leads), default=0.0)
            high = max(high, middle) + max(exact.median + exact.above - tagged, exact.reach - tagged, 0)
        ends = np.clip([low, middle, max(high, self.reach)], 0, 1).tolist()
        return ends[1], Interval(ends[0], ends[2])


@dataclass(frozen=True)
class Liability:
    prevalence: float
    case_share: float  # of the study

    @cached_property
    def factor(self) -> float:
        """The liability's r² over that of the 0/1 trait, for small effects."""
        k, share = self.prevalence, self.case_share
        density = exp(-(ndtri(k) ** 2) / 2) / sqrt(2 * pi)
        return (k * (1 - k) / density) ** 2 / (share * (1 - share))

    def frequencies(self, panel: Frequencies, r: Floats, variances: Floats, errors: Floats) -> Frequencies:
        """The panel's, corrected by the SNPs' variances in the study, which have these relative errors.

        A panel has few copies of a rare allele. If it has too few, a protective effect looks far larger.
        """
        logits = logit(panel.values) + _ABOUT_THE_PANEL * panel.errors
        in_study = (expit(logits) + self.raised_by_cases(r, variances)).clip(1e-9, 1 - 1e-9)
        misfits = np.log(2 * in_study * (1 - in_study) / (variances * (1 - r**2 / 2)))
        misfits /= np.hypot(errors, r**2)  # a strong effect also upsets Hardy-Weinberg proportions
        weights = np.exp(-(_ABOUT_THE_PANEL**2) / 2) * (np.exp(-(np.nan_to_num(misfits) ** 2) / 2) + _MISREAD)
        mean = np.average(logits, axis=0, weights=weights)
        return Frequencies(expit(mean), np.sqrt(np.average((logits - mean) ** 2, axis=0, weights=weights)))

    def raised_by_cases(self, r: Floats, variances: Floats) -> Floats:
        """By how much an allele is more frequent in the study than in the population."""
        share = self.case_share
        return np.asarray((share - self.prevalence) * r * np.sqrt(variances / (share * (1 - share))) / 2)

    def in_population(self, correlations: Floats, frequencies: Floats) -> Floats:
        """Over the SNP's SD in the population. A study with many cases has more of a risk allele."""
        half = self._enrichment(frequencies) * correlations / 2
        return np.asarray(correlations * (half + np.sqrt(1 + half**2)))

    def _enrichment(self, frequencies: Floats | float) -> Floats:
        """By how much a SNP's variance in the study grows with that correlation."""
        f, share = np.asarray(frequencies), self.case_share
        return np.asarray(
            (share - self.prevalence) * (1 - 2 * f) / np.sqrt(2 * f * (1 - f) * share * (1 - share))
        )

    def converted(
        self,
        leads: Sequence[Lead],
        n_clear: int,
        last: Lead,
        level: float,
        surest: Lead | None = None,
        absent: Lead | None = None,
    ) -> Converted:
        """`last` is the candidate that was too weak to go on with. An unseen effect is about as strong.

        The `surest` SNP has the smallest p-value. If it is protective, its score may be too small for a lead.
        """
        unseen = Lead(-abs(last.correlation), last.variance, last.further_variance, _RARE, _OF_RARE)
        exact, plain = self._posteriors(unseen, level)
        protective = max(exact.median / plain.median, 1.0)
        pairs = [self._posteriors(lead, level) for lead in leads]
        sure = pairs[:n_clear] + ([self._posteriors(surest, level)] if surest else [])
        of_leads = self.factor * sum(lead.share for lead in leads[:n_clear])
        reach = max((exact.reach for exact, _ in sure), default=0.0)
        of_absent = absent and self._posteriors(absent, level)
        return Converted(
            self.factor, pairs[:n_clear], pairs[n_clear:], protective, reach, of_leads, of_absent
        )

    def _posteriors(self, lead: Lead, level: float) -> tuple[LeadPosterior, LeadPosterior]:
        r, f = lead.correlation, lead.frequency
        coarse, fine = ((r * sqrt(self.factor) * each).clip(-_LARGEST, _LARGEST) for each in (_COARSE, _FINE))
        frequencies = expit(logit(f) + _FREQUENCIES * lead.frequency_error)
        means, noise = self._observed(coarse, frequencies)
        slopes, noise = (
            np.array([np.interp(np.abs(fine), np.abs(coarse), row) for row in each])
            for each in (means / coarse, noise)
        )
        variances = lead.variance * np.maximum(noise, _LEAST_NOISE) + lead.further_variance
        in_study = r / sqrt(max(1 + float(self._enrichment(f)) * r, 0.01))
        variances += (in_study * hypot(_OF_A_CONVERTED_TEST[0], _OF_A_CONVERTED_TEST[1] * in_study**2)) ** 2
        exact = -((in_study - slopes * fine) ** 2 / variances + np.log(variances) + _FREQUENCIES**2) / 2
        # The one factor can give a rare risk allele an r² above 1, and so does the fit that this stands for.
        plain = -((r - r * _FINE) ** 2) / (lead.variance + lead.further_variance) / 2
        return _posterior(fine, exact, level), _posterior(r * sqrt(self.factor) * _FINE, plain[None], level)

    def _observed(self, effects: Floats, frequencies: Floats) -> tuple[Floats, Floats]:
        """Frequencies × effects: the correlation with the 0/1 trait, and m times its variance."""
        f, k, share = frequencies, self.prevalence, self.case_share
        genotypes = np.array([(1 - f) ** 2, 2 * f * (1 - f), f * f])
        x = (np.arange(3)[:, None, None] - 2 * f) / np.sqrt(2 * f * (1 - f))
        genetic, noise = effects * x, np.sqrt(1 - effects**2)
        low, high = np.full_like(genetic[0], -20), np.full_like(genetic[0], 20)
        for _ in range(24):
            risks = ndtr((genetic - (threshold := (low + high) / 2)) / noise)
            too_many = (genotypes * risks).sum(axis=0) > k
            low, high = np.where(too_many, threshold, low), np.where(too_many, high, threshold)
        groups = np.array([genotypes * risks / k, genotypes * (1 - risks) / (1 - k)])
        cases, controls = means = (groups * x).sum(axis=1)
        in_cases, in_controls = (groups * x * x).sum(axis=1) - means**2
        between = share * (1 - share) * (cases - controls) ** 2
        total = share * in_cases + (1 - share) * in_controls + between
        variance = ((1 - share) * in_cases + share * in_controls) / total
        return np.sign(effects) * np.sqrt(between / total), variance


def _posterior(effects: Floats, log_likelihoods: Floats, level: float) -> LeadPosterior:
    """On an increasing grid of sizes, with a row of likelihoods for each value of what is not known."""
    prior = (1 + (effects / PRIORS.liability_scale) ** 2 / PRIORS.liability_freedom) ** (
        -(PRIORS.liability_freedom + 1) / 2
    )
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max()).sum(axis=0)
    weights = likelihoods * prior * (np.abs(np.gradient(effects)) + 1e-12)
    weights, r2 = weights / weights.sum(), effects**2
    low, median, high = np.interp([(1 - level) / 2, 0.5, (1 + level) / 2], weights.cumsum() - weights / 2, r2)
    reach = r2[likelihoods >= likelihoods.max() * exp(-(critical_value(level) ** 2) / 2)][-1]
    return LeadPosterior(sqrt(weights @ (r2 - weights @ r2) ** 2), median, median - low, high - median, reach)
