"""Samples whose expression contradicts their genotypes.

At each lead SNP, a sample's expression implies a genetic value, with noise. Its score for a set of
genotypes is the log ratio of that value's density given those genotypes to its density given none, summed
over the leads. The evidence against a sample is the likelihood ratio of "somebody else's" to "its own".
"Its own" allows for eQTLs that are off, as far as the other samples show that such a thing happens.
In a right sample that has a mean of at most 1, which bounds the false discovery rate.

In another condition, cell type or ancestry, some eQTLs are off. Such samples are many, and usually differ in
a covariate or in their expression as a whole. Wrong IDs fall on any sample alike.

Mismatched samples can also be so many that no one of them stands out.
They weaken every eQTL, so that a wrong sample hardly contradicts what is left. But the eQTLs then come
from the right samples alone: those that show little of the other leads show little of this one too.
Wrong samples still vary by somebody's eQTLs, unlike right ones in which the eQTLs are off.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, logsumexp, softmax

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.gene_map import centre
from hdherit.inputs.preparation.scores import residuals, some_samples, unit_residuals
from hdherit.model.adjustment import covariate_basis

SHARES = np.array([1, 0.5, 0.25, 0])  # of the eQTLs that are on
_BY_CHANCE = 0.01
_CLEARLY_LESS = 2 / 3
# This share of the samples may be of people who were not genotyped, and so vouch for nobody.
_STRANGERS = 0.02
_LEAST_CHANCE, _ROUNDS_OF_EM = 1e-4, 50
FALSE_DISCOVERY_RATE = 0.05
MOST_MISMATCHED = 0.2
_FREEDOM = 6  # of the t distribution of the noise
_SUSPECTS, _PAIRS, _ROUNDS = 500, 5_000_000, 6
_CACHED_TERMS = 2**15
_NO_CHANGE = 0.002  # of the samples: leaving out fewer hardly moves the effects
_LEAST_FREEDOM = 1e-3
_LEAST_LEADS = 3
_WORST = 1 / 3  # of the samples
_ABLE = 0.5  # a sample that is sure of less of an effect than this is noisy or shallow, and is not judged
# Right samples show over 0.7, even if half of them lack most of the eQTLs.
_LITTLE = 0.6
_STANDARD_ERRORS = 3


def of_another_condition(shown: Floats, features: Floats) -> Booleans:
    """The samples of a kind that shows clearly less than the others, as samples × features tell kinds."""
    chosen, n = features[:, :0], len(shown)
    while True:
        basis = covariate_basis(chosen)
        r2 = (unit_residuals(features.T, basis) @ unit_residuals(shown[None], basis)[0]) ** 2
        if (n - basis.shape[1]) * r2.max() < chdtri(1, _BY_CHANCE / len(r2)):
            break
        chosen = np.column_stack([chosen, features[:, r2.argmax()]])
    # Each sample is predicted from the others, or a feature that singles it out would excuse it.
    errors = (shown - basis @ (basis.T @ shown)) / np.maximum(1 - np.sum(basis**2, axis=1), 1e-3)
    predicted = shown - errors if chosen.size else np.ones(n)
    return np.asarray(predicted < _CLEARLY_LESS * np.quantile(predicted, 0.75))


def chances_of_shares(as_own: Floats, as_other: Floats) -> Floats:
    """The chance of each of `SHARES` in a right sample, from log likelihoods of shares × samples.

    The samples are a mixture of those shares and of other people's genotypes, whose weights are fitted by EM.
    """
    likelihoods = softmax(np.vstack([as_own, as_other]), axis=0)
    weights = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(_ROUNDS_OF_EM):
        weights *= likelihoods @ (1 / (weights @ likelihoods)) / len(as_other)
    weaker = weights[1:-1]
    weaker = np.maximum(weaker - max(_STRANGERS, 1 / len(as_other)), 0) + _LEAST_CHANCE
    chances = np.r_[weights[0] + _LEAST_CHANCE, weaker]
    return np.asarray(chances / chances.sum())


@dataclass(frozen=True)
class LeadTraits:
    """The leads' genes."""

    residuals: Floats  # leads × samples, with each sample scaled to the typical one's variance
    known: Booleans
    basis: Floats  # of the covariates and factors that were removed
    features: Floats  # samples × those covariates and factors
    # By sample: the share of each SNP's effect that it is sure to show, and the most that it could.
    least_effect: Floats
    most_effect: Floats


@dataclass(frozen=True)
class Mismatch:
    sample: int
    best_match: int  # among the candidates
    is_clear: bool  # whether that one is likelier than all the others, and an unknown person, together


def unlike_the_rest(views: Sequence[LeadTraits], calls: Floats) -> Booleans:
    """The samples in which the leads are expected to be off, from their covariates, factors or genotypes."""
    centre(centred := calls.copy())
    unusual_genotypes = (1 / np.maximum(centred.var(axis=1), 1e-9)) @ centred**2
    shown = _Model(views[-1], calls, np.ones(calls.shape[1], dtype=bool)).shares_shown()
    return of_another_condition(shown, np.column_stack([unusual_genotypes, *(v.features for v in views)]))


def find_mismatches(
    views: Sequence[LeadTraits], candidates: Floats, own: Integers, unlike: Booleans
) -> list[Mismatch]:
    """`views` are the same genes under different covariates, and their evidence is averaged.

    `candidates` is leads × people, of 0, 1, 2 or NaN, and `own` has each sample's place among them.
    """
    calls, wrong = candidates[:, own], np.zeros(len(own), dtype=bool)
    # Wrong samples weaken every effect, so the effects are fitted again without those found.
    for _ in range(_ROUNDS):
        models, left = [_Model(traits, calls, ~wrong & ~unlike) for traits in views], np.flatnonzero(~wrong)
        evidence = np.logaddexp.reduce([model.against(left, unlike, candidates, own) for model in models])
        found = _discoveries(evidence - np.log(len(views)), len(own))
        wrong[left[found]] = True
        if len(found) < _NO_CHANGE * len(own) or wrong.mean() > MOST_MISMATCHED:
            break
    samples = np.flatnonzero(wrong)
    by_view = np.array([model.matches(samples, candidates, own) for model in models])
    best, highest, mean = by_view[by_view[:, 1].argmax(axis=0), :, np.arange(len(samples))].T
    is_clear = highest - np.log(candidates.shape[1] / 2) > np.logaddexp(0, mean)
    return list(map(Mismatch, samples.tolist(), best.astype(int).tolist(), is_clear.tolist()))


def _discoveries(log_evidence: Floats, n_samples: int) -> Integers:
    """Benjamini and Hochberg's rule on likelihood ratios. The samples that are not given count as found."""
    order = np.argsort(-log_evidence, kind="stable")
    ranks = n_samples - len(order) + 1 + np.arange(len(order))
    passing = np.flatnonzero(log_evidence[order] >= np.log(n_samples / (FALSE_DISCOVERY_RATE * ranks)))
    return order[: passing.max(initial=-1) + 1]


class _Model:
    def __init__(self, traits: LeadTraits, calls: Floats, trusted: Booleans) -> None:
        self._calls, self._known = calls, traits.known
        centred = calls.copy()
        self._means = centre(centred)[:, None]
        adjusted = residuals(centred, traits.basis)
        freedom = np.maximum(1 - np.sum(traits.basis**2, axis=1), _LEAST_FREEDOM)
        used = traits.known & trusted

        def total(first: Floats, second: Floats) -> Floats:
            return np.asarray(np.einsum("ij,ij,ij->i", first, second, used)[:, None])

        self._slopes = total(traits.residuals, adjusted) / np.maximum(total(adjusted, adjusted), 1e-9)
        errors = traits.residuals - self._slopes * adjusted
        self._noise = total(errors, errors) / np.maximum(used @ freedom, 1)[:, None] + 1e-12
        self._predicted = self._slopes * centred
        self._genetic = self._slopes**2 * centred.var(axis=1, keepdims=True)
        self._least_effect = traits.least_effect
        self._most_effect = traits.most_effect
        self._freedom = freedom
        # Dividing by 1 − leverage gives the error under covariates that were fitted without the sample.
        self._implied = self._predicted + errors / freedom

    def shares_shown(self) -> Floats:
        """Each sample's slope on the genetic values that its own genotypes predict."""
        weighted = self._known * self._predicted / self._noise
        expected = np.sum(weighted * self._predicted, axis=0)
        return np.asarray(np.sum(weighted * self._implied, axis=0) / np.maximum(expected, 1e-9))

    def against(self, samples: Integers, unlike: Booleans, candidates: Floats, own: Integers) -> Floats:
        """The log ratio of "somebody else", a candidate or an unknown person alike, to "its own"."""
        by_share = np.array([self._own_scores(share)[samples] for share in SHARES])
        suspects = np.argsort(by_share[0], kind="stable")[: min(_SUSPECTS, _PAIRS // candidates.shape[1])]
        as_other = np.zeros(len(samples))
        as_other[suspects] = np.logaddexp(0, self.matches(samples[suspects], candidates, own)[2]) - np.log(2)
        usual = ~unlike[samples]
        chances = chances_of_shares(by_share[:, usual], as_other[usual])
        as_own = logsumexp(by_share, b=chances[:, None], axis=0)
        # Another condition may show anything, even as much variance as a stranger, whose score is 0.
        anything = np.logaddexp(logsumexp(by_share, axis=0), 0) - np.log(len(SHARES) + 1)
        return np.asarray(as_other - np.where(usual, as_own, anything))

    def _own_scores(self, share: float) -> Floats:
        blocks = _blocks(np.arange(self._calls.shape[1]), _CACHED_TERMS // len(self._calls))
        terms = (self._terms(own, self._calls[:, own], self._least_effect, share) for own in blocks)
        return np.concatenate([each.sum(axis=0) for each in terms])

    def matches(self, samples: Integers, candidates: Floats, own: Integers) -> Floats:
        """3 × samples: the best other candidate, its score, and the log of the others' mean ratio."""
        found = [np.empty((3, 0))]
        for block in _blocks(samples, _PAIRS // candidates.shape[1]):
            terms = np.vstack([self._terms(block, np.array(call), self._most_effect) for call in range(3)]).T
            scores = np.empty((len(block), candidates.shape[1]))
            for people in _blocks(np.arange(candidates.shape[1]), _SUSPECTS):
                calls = candidates[:, people[0] : people[-1] + 1]
                scores[:, people[0] : people[-1] + 1] = terms @ np.vstack(
                    [calls == call for call in range(3)]
                )
            scores[np.arange(len(block)), own[block]] = -np.inf
            highest = scores.max(axis=1)
            mean = highest + np.log(np.exp(scores - highest[:, None]).mean(axis=1))
            found.append(np.array([scores.round(8).argmax(axis=1), highest, mean]))
        return np.concatenate(found, axis=1)

    def _terms(self, samples: Integers, calls: Floats, effects: Floats, share: float = 1) -> Floats:
        """Leads × samples of log ratios, if `share` of the leads are on, with `effects` of their size."""
        implied, effect = self._implied[:, samples], share * effects[samples]
        noise = self._noise / self._freedom[samples]
        given = _log_density(
            implied - effect * self._slopes * (calls - self._means),
            noise + (share - effect**2) * self._genetic,
        )
        ratios = given - _log_density(implied, noise + self._genetic)
        return np.where(self._known[:, samples] & ~np.isnan(calls), ratios, 0)


def _log_density(errors: Floats, variances: Floats) -> Floats:
    """Of a t distribution with this variance, up to a constant."""
    tail = np.log1p(errors**2 / ((_FREEDOM - 2) * variances))
    return np.asarray(-(np.log(variances) + (_FREEDOM + 1) * tail) / 2)


def _blocks(samples: Integers, size: int) -> Iterator[Integers]:
    size = max(size, 1)
    return (samples[first : first + size] for first in range(0, len(samples), size))


@dataclass(frozen=True)
class WorstThird:
    effect: float  # of the leads in those samples, as a share of that in all
    standard_error: float
    varies_less: bool  # than the other samples, at the leads

    @property
    def seems_mismatched(self) -> bool:
        shows_little = self.effect < min(_LITTLE, 1 - _STANDARD_ERRORS * self.standard_error)
        return shows_little and not self.varies_less


def worst_third(traits: LeadTraits, calls: Floats, trusted: Booleans) -> WorstThird | None:
    """For each lead the samples are ranked by the other leads, so that the choice biases nothing."""
    able = np.flatnonzero(trusted & (traits.least_effect > _ABLE))
    judged = able[some_samples(len(able))]
    if len(calls) < _LEAST_LEADS or not len(judged):
        return None
    centre(centred := calls.copy())
    snps = unit_residuals(centred, traits.basis)[:, judged] * traits.known[:, judged]
    products, squares = snps * traits.residuals[:, judged], snps**2
    slopes = products.sum(axis=1, keepdims=True) / np.maximum(squares.sum(axis=1, keepdims=True), 1e-12)
    shown, expected = slopes * products, slopes**2 * squares
    by_others = (shown.sum(axis=0) - shown) / np.maximum(expected.sum(axis=0) - expected, 1e-12)
    worst = by_others < np.quantile(by_others, _WORST, axis=1, keepdims=True)
    if not (total := expected[worst].sum()):
        return None
    # Each two leads choose samples for one another, which can double the variance.
    variance = 2 * np.sum((shown - expected)[worst] ** 2)
    spreads = traits.residuals[:, judged] ** 2
    excess = (slopes**2 * (spreads - spreads.mean(axis=1, keepdims=True)))[worst]
    varies_less = bool(excess.sum() < -_STANDARD_ERRORS * np.linalg.norm(excess))
    return WorstThird(float(shown[worst].sum() / total), float(np.sqrt(variance) / total), varies_less)
