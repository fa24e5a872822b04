"""Binary traits: the tests of cases against controls, and how each follows from another.

The score test is the one that is linear in LD, but it is skewed.
"""

from dataclasses import dataclass
from math import exp

import numpy as np
from scipy.special import xlog1py

from hdherit.arrays import Booleans, Floats

Share = Floats | float  # of cases, for all SNPs or for each

# Beyond the first, an allele is absent from the cases or the controls, and the fit did not converge.
_SEPARATED, _LARGEST_LOG_ODDS = 7.0, 25.0
# A standard error must show this share of the expected carriers, or the SNP has few people.
_OF_THE_CARRIERS, _IF_SEPARATED = 0.2, 0.5
_COPIES = np.arange(3.0)[:, None]


def skews(frequencies: Floats, case_share: float, dimensions: Floats) -> Floats:
    """Of each SNP's score without any effect. It is large if few cases are expected to have the allele."""
    variances = 2 * frequencies * (1 - frequencies) * dimensions * case_share * (1 - case_share)
    return np.asarray((1 - 2 * frequencies) * (1 - 2 * case_share) / np.sqrt(variances))


def root_of_likelihood_ratio(score: Floats, skew: Floats | float) -> Floats:
    """This z is nearly normal where the score's is not. It is that of a Poisson count with the same skew."""
    excess = np.maximum(skew * score, -0.999)
    excess = np.where(np.abs(excess) < 1e-4, 1e-4, excess)
    return np.asarray(score * np.sqrt(2 * (xlog1py(1 + excess, excess) - excess)) / np.abs(excess))


def score_of_likelihood_ratio(root: Floats, frequencies: Floats, case_share: float, people: Floats) -> Floats:
    """Each allele, in the cases and in the controls, is a count with its own part of both tests."""
    f, share = frequencies, case_share
    cells = np.array([f * share, (1 - f) * (1 - share), (1 - f) * share, f * (1 - share)])
    parts = np.sqrt(cells[0] * cells[1] / cells) * np.array([1, 1, -1, -1])[:, None]
    score, skew = root, 1 / np.sqrt(2 * people * cells)
    for _ in range(12):
        implied = np.linalg.norm(root_of_likelihood_ratio(parts * score, skew), axis=0)
        score = score * np.divide(np.abs(root), implied, where=root != 0, out=0 * root)
    return score


def is_separated(log_odds: Floats) -> Booleans:
    return np.abs(log_odds) > _SEPARATED


def minor_frequencies(variances: Floats) -> Floats:
    return np.asarray((1 - np.sqrt(np.maximum(1 - 2 * variances, 0))) / 2)


@dataclass(frozen=True)
class WaldTests:
    """Of log odds ratios. With a prevalence of 0, the alleles of cases and of controls are a 2 × 2 table.

    A cohort departs from that where the carriers' risk is so high that few of them are left as controls.
    """

    case_share: Share
    prevalence: float = 0.0

    def scores(self, z: Floats, se: Floats, frequencies: Floats, weights: Floats) -> Floats:
        """A Wald test falls short for a large odds ratio, and is near 0 if no case has the allele.

        Its standard error is then often that of the fit's last step but one, which overstates the score
        by √e. `weights` are the people times the variance of the 0/1 trait.
        """
        beta = np.copysign(np.nan_to_num(np.abs(z * se)).clip(1e-6, _LARGEST_LOG_ODDS), z)
        difference, variance, information = self._moments(beta, frequencies)
        score = z * difference / (beta * np.sqrt(variance * information))
        in_everyone, has_empty_cell = np.abs(difference) * np.sqrt(weights / variance), is_separated(beta)
        has_few = score**2 < np.where(has_empty_cell, _IF_SEPARATED, _OF_THE_CARRIERS) * in_everyone**2
        largest = np.where(has_empty_cell, np.maximum(in_everyone, np.abs(score) * exp(-0.5)), np.inf)
        return np.where(has_few, z, score.clip(-largest, largest))

    def variances(self, beta: Floats, frequencies: Floats) -> Floats:
        """Over those without any effect."""
        return np.asarray(2 * frequencies * (1 - frequencies) / self._moments(beta, frequencies)[2])

    def frequencies(self, beta: Floats, seeming_variances: Floats) -> Floats:
        """Of minor alleles, whose standard errors would imply these variances if they had no effect.

        In a cohort, several frequencies can give the same error. The table of alleles leads to the lowest.
        """
        variances = seeming_variances
        for tests in [WaldTests(self.case_share)] * 5 + [self] * 3:
            variances = seeming_variances * tests.variances(beta, minor_frequencies(variances))
        return minor_frequencies(variances)

    def _moments(self, beta: Floats, frequencies: Floats) -> tuple[Floats, Floats, Floats]:
        """The cases' mean genotype less the controls', the variance in them all, and the information on beta.

        The last is over the variance of the 0/1 trait, so that it equals the second without any effect.
        """
        share, x = self.case_share, _COPIES - 2 * frequencies
        odds_ratios = np.exp(beta.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS) * x)
        prevalence = np.where(is_separated(beta), 0, self.prevalence)
        allele_odds, odds = frequencies / (1 - frequencies), prevalence
        for _ in range(8):  # until the population gives this prevalence, and the study these frequencies
            population = np.array([np.ones_like(allele_odds), 2 * allele_odds, allele_odds**2])
            controls = population / (1 + odds * odds_ratios)
            cases = controls * odds_ratios
            odds = prevalence / (1 - prevalence) * controls.sum(axis=0) / cases.sum(axis=0)
            cases, controls = cases / cases.sum(axis=0), controls / controls.sum(axis=0)
            study = share * cases + (1 - share) * controls
            allele_odds *= (
                frequencies / (1 - frequencies) * (_COPIES[::-1, 0] @ study) / (_COPIES[:, 0] @ study)
            )
        weights = cases * controls / study
        centre = (weights * _COPIES).sum(axis=0) / weights.sum(axis=0)
        information = (weights * (_COPIES - centre) ** 2).sum(axis=0)
        return ((cases - controls) * x).sum(axis=0), (study * x * x).sum(axis=0), information
