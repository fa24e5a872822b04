"""Credible sets and weights from a reference panel, by a sum of single effects (Wang et al. 2020).

One effect alone needs no LD: its likelihood at a SNP follows from that SNP's z. LD only serves to take the
other effects out, so an effect's noise is raised by the panel's error on those others.
"""

from contextlib import closing
from dataclasses import dataclass
from math import log

import numpy as np
from scipy.special import expit, logsumexp

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.finemap.beyond_window import Flanks, reaches_an_end
from hdherit.estimators.finemap.data import DistinctSnps
from hdherit.estimators.finemap.gene import Mapper
from hdherit.estimators.finemap.model import Model, model_of
from hdherit.estimators.finemap.posterior import NOTABLE_RATIO, PURITY, Posterior
from hdherit.estimators.finemap.regression import Rotated
from hdherit.estimators.finemap.susie import EffectEvidence, fit_effects
from hdherit.estimators.reference.absent import AbsentRivals
from hdherit.estimators.reference.analysis import PanelGene, ReferenceAnalysis
from hdherit.estimators.reference.gene import ReferenceGene
from hdherit.model.priors import PRIORS

_VARIANCES = 4  # of an effect's z, in its prior
_TOO_UNLIKELY = 1e-4
# A SNP with noise of its own takes the top's place only if it beats it by this χ².
_BEATS, _MOST_TOPS = 16, 4
_FREEDOM = 3  # of a t distribution
# Single effects are judged beside the polygenic share that the gene then has with this chance.
_SURELY = 0.9
# With more than this chance that an effect is at a SNP that the panel lacks, it has no set.
_MOST_ABSENT = 0.35
_RIDGE = 0.1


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


class PanelMapper(Mapper):
    """Each of the panel's SNPs is fitted on its own."""

    def __init__(self, gene: PanelGene, strand_safe: Booleans) -> None:
        every = np.arange(len(gene.variants))
        distinct = DistinctSnps(every, every, np.ones(len(every)), gene.variants.sd)
        super().__init__(gene, gene.analysis.gene.weights, distinct, strand_safe)
        self._effects = PanelEffects(gene.analysis, gene.flanks)

    def _fit(self) -> Model:
        return self._effects.model(self._strand_safe)

    @property
    def leads(self) -> tuple[int, ...] | None:
        """In the order of the sets. Without a set, those of `run` stand."""
        best = [each[self.model.posterior.pip[each].argmax()] for each in self.model.sets]
        return tuple(self._gene.variants.indices[best].tolist()) or None


class PanelEffects:
    """Arrays have a value for each SNP of the panel. Weights are for standardized genotypes and trait."""

    def __init__(self, analysis: ReferenceAnalysis, flanks: Flanks | None = None) -> None:
        self._analysis, self._gene, self._flanks = analysis, analysis.gene, flanks
        polygenic = analysis.realized.least_polygenic(_SURELY)
        self.effects, self._converged = fit_effects(WithPanelError(self._gene, analysis.allowance, polygenic))

    def model(self, strand_safe: Booleans) -> Model:
        gene, fit, panel = self._gene, self._analysis.realized, self._gene.panel
        unit, there = gene.dimensions**-0.5, np.array([[each.chance] for each in self.effects])
        means = unit * np.array([each.mean for each in self.effects])
        places = there * np.array([each.places for each in self.effects])
        absent = np.array([[self._chance_absent(each)] for each in self.effects])
        places *= np.where(absent > _MOST_ABSENT, 1 - absent, 1)
        places *= np.array([[self._chance_inside(each)] for each in self.effects])
        posterior = Posterior(
            places,
            there * means,
            means.sum(axis=0) + unit * self._polygenic(),
            np.array([each.by_snp for each in self.effects]),
            float(fit.weights[fit.h >= NOTABLE_RATIO].sum()),
            self._converged,
        )
        nothing = np.zeros(panel.size)
        return model_of(posterior, Rotated(panel.snps, gene.prior, nothing, nothing, 1, 0.0), strand_safe)

    def _chance_absent(self, effect: Effect) -> float:
        """That the effect is due to a SNP which the panel lacks."""
        gene, lead = self._gene, int(effect.places.argmax())
        if effect.is_weak or not len(gene.absent.z):
            return 0.0
        others = [each for each in self.effects if each is not effect and not each.is_weak]
        return AbsentRivals(gene.absent, gene.panel, gene.z, gene.frequencies).chance(
            lead,
            gene.prior[lead] / effect.places[lead],
            [int(each.places.argmax()) for each in others],
            noise_beside(others, gene.panel_error(self._analysis.allowance)),
        )

    def _chance_inside(self, effect: Effect) -> float:
        """That the effect is in the window at all, where LD runs far past it, as in a cross.

        A file of cis pairs has no statistics out there, so each SNP is judged by those of the window.
        """
        gene, panel, flanks = self._gene, self._gene.panel, self._flanks
        lead = int(effect.places.argmax())
        if (
            not flanks
            or effect.is_weak
            or not reaches_an_end(panel.snps, np.arange(panel.n_snps), lead, panel.size)
        ):
            return 1.0
        with closing(flanks.genotypes.open()) as reader:
            if not (rivals := flanks.rivals(reader, flanks.read(reader, flanks.indices[lead], 1))):
                return 1.0
        residual = gene.z - sum(
            each.fitted for each in self.effects if each is not effect and not each.is_weak
        )
        gains = np.sqrt(panel.eigenvalues) / (panel.eigenvalues + _RIDGE)
        weights = (rivals.snps @ panel.people) * gains
        chi_squares = (weights @ panel.scores(residual)) ** 2 / np.maximum(
            weights**2 @ panel.eigenvalues, 1e-12
        )
        noise = 1 + self._analysis.allowance * gene.strangers * chi_squares[0] / panel.size
        # A rival's effect is the lead's over their correlation, and can explain no more than the whole trait.
        products = rivals.snps @ rivals.snps[0]
        linked = products**2 / (products[0] * np.square(rivals.snps).sum(axis=1) + 1e-30)
        possible = linked > max(PURITY**2, residual[lead] ** 2 / gene.dimensions)
        logs = np.where(possible, (chi_squares - chi_squares[0]) / (2 * noise), -np.inf)
        evidence = logsumexp(logs[1:], b=rivals.counts[1:])
        # The lead's posterior over its prior is its likelihood over the whole window's.
        log_odds = evidence + np.log(gene.prior.min() * effect.places[lead] / gene.prior[lead])
        return max(float(expit(-log_odds)), 1e-12)

    def _polygenic(self) -> Floats:
        """The best linear predictor from what the single effects leave, on the scale of z."""
        gene, fit, panel = self._gene, self._analysis.realized, self._gene.panel
        m, residual = gene.dimensions, gene.z - sum(each.fitted for each in self.effects)
        noise = 1 + self._analysis.allowance * m * fit.mean(fit.of_leads + fit.rest) / panel.size
        variances = m * fit.h[:, None] / panel.n_snps
        gains = fit.weights.sum(axis=1) @ (variances / (noise + variances * gene.variances))
        return panel.along_leading(gains * panel.scores(residual)[: len(gains)])
