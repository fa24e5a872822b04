"""A sum of single effects (Wang et al. 2020) on z-scores, for a panel whose LD is not the study's.

One effect alone needs no LD: its likelihood at a SNP follows from that SNP's z. LD only serves to take the
other effects out, so an effect's noise is raised by the panel's error on those others.
"""

from dataclasses import dataclass
from math import log

import numpy as np
from scipy.special import logsumexp

from hdherit.arrays import Floats
from hdherit.estimators.finemap.susie import EffectEvidence
from hdherit.estimators.reference.gene import ReferenceGene
from hdherit.model.priors import PRIORS

_VARIANCES = 4  # of an effect's z, in its prior
_TOO_UNLIKELY = 1e-4
# A SNP with noise of its own takes the top's place only if it beats it by this χ².
_BEATS, _MOST_TOPS = 16, 4
_FREEDOM = 3  # of a t distribution


@dataclass(frozen=True)
class Effect(EffectEvidence):
    by_snp: Floats  # the log Bayes factor at each
    places: Floats  # the probability of each, if the effect is there
    mean: Floats  # on the scale of z
    fitted: Floats


def noise_beside(others: list[Effect], panel_error: float) -> float:
    """The variance of a typical z, once the panel has taken these effects out."""
    return 1 + panel_error * sum(float(each.mean @ each.fitted) for each in others)


class WithPanelError:
    """The noise of z beside a panel, and beside a polygenic term with this share."""

    def __init__(self, gene: ReferenceGene, mismatch: float, polygenic: float) -> None:
        panel, m = gene.panel, gene.dimensions
        self._gene, self._log_prior = gene, np.log(gene.prior)
        self._panel_error = gene.panel_error(mismatch)
        largest = max(PRIORS.largest_z_share * m, 10 * PRIORS.least_z_variance)
        self._variances = np.geomspace(PRIORS.least_z_variance, largest, _VARIANCES)[:, None]
        self._noise = np.ones(panel.n_snps)
        if polygenic:
            ld_scores = np.square(panel.leading(slice(None))) @ np.square(gene.variances)
            self._noise += m * polygenic / panel.n_snps * ld_scores

    def refitted(self, effects: list[Effect], index: int) -> tuple[Effect, float]:
        # A weak effect takes nothing from the others, or it would split a strong one in two.
        old = effects[index]
        new = self.further(others := [each for each in effects if each is not old and not each.is_weak])
        change = float((new.mean - old.mean) @ (new.fitted - old.fitted))
        return new, change / noise_beside(others, self._panel_error)

    def update(self, effects: list[Effect]) -> None:
        """The noise follows from the other effects alone."""

    def further(self, others: list[Effect]) -> Effect:
        gene, panel = self._gene, self._gene.panel
        residual, noise = gene.z.copy(), self._noise.copy()
        if others:
            residual -= sum(each.fitted for each in others)
            weights = sum(np.where(each.places > _TOO_UNLIKELY, each.mean, 0) for each in others)
            seen, unseen = panel.correlation_errors(np.asarray(weights))
            fitted = gene.z - residual
            noise += self._panel_error * (seen + unseen + fitted**2)
        chi_squares, noise = self._chi_squares(residual, noise)
        kept = self._variances / (self._variances + noise)
        logs = 0.5 * (np.log1p(-kept) + kept * chi_squares) - log(_VARIANCES)
        largest = logs.max(axis=0)
        mixture = np.exp(logs - largest)
        by_snp = largest + np.log(mixture.sum(axis=0))
        total = float(logsumexp(by_snp + self._log_prior))
        places = np.exp(np.maximum(by_snp + self._log_prior - total, -50))
        mean = places * residual * (mixture * kept).sum(axis=0) / mixture.sum(axis=0)
        if gene.case_share:
            # Only for whether there is an effect: the panel's frequencies are too rough to move its place.
            excess = np.maximum(residual**2 - gene.normalized(residual) ** 2, 0) / (noise + gene.noise)
            total = float(logsumexp(by_snp + self._log_prior - excess / 2))
        return Effect(total, by_snp, places, mean, panel.times(mean))

    def _chi_squares(self, z: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """Each SNP's χ², from how much better it explains the top SNP's z than the top SNP explains its.

        That is z²/noise if all SNPs have all the people. If not, two SNPs in perfect LD differ by chance,
        and this keeps that from passing as evidence.
        """
        own = self._gene.noise
        top = int((z * z / (noise + own) / 2 + self._log_prior).argmax())
        of_top = z[top] ** 2 / (noise[top] + own[top])
        # The surest z may be that of a distant tag, which tells nothing of the SNPs that beat it.
        gains, noises = self._against(top, z, noise)
        for _ in range(_MOST_TOPS):
            best = int((gains / 2 + self._log_prior).argmax())
            if not own.any() or gains[best] < _BEATS:
                break
            top, of_top = best, of_top + gains[best]
            gains, noises = self._against(top, z, noise)
        return of_top * (noise[top] + own[top]) / (noises + own[top]) + gains, noises

    def _against(self, top: int, z: Floats, noise: Floats) -> tuple[Floats, Floats]:
        own = self._gene.noise
        r = self._gene.panel.correlations(top)
        r *= np.sqrt(np.minimum((1 - 2 / self._gene.panel.size) / np.maximum(r * r, 1e-12), 1))
        noise = r * r * noise[top] + (1 - r * r) * noise
        apart = noise * (1 - r * r)
        by_top = (z - r * z[top]) ** 2 / (apart + own + r * r * own[top])
        top_by = (z[top] - r * z) ** 2 / (apart + own[top] + r * r * own)
        # What close SNPs differ by may rest on one odd cohort, so that part of their errors has long tails.
        of_cohorts = r**4 * (own + own[top]) / (apart + own + own[top])
        freedom = _FREEDOM / np.maximum(of_cohorts, 1e-6) ** 2
        return freedom * (np.log1p(by_top / freedom) - np.log1p(top_by / freedom)), noise
