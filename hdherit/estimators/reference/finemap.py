"""Credible sets and weights from a reference panel."""

from contextlib import closing

import numpy as np
from scipy.special import expit, logsumexp

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.finemap.beyond_window import Flanks, reaches_an_end
from hdherit.estimators.finemap.credible_sets import PURITY
from hdherit.estimators.finemap.distinct import DistinctSnps
from hdherit.estimators.finemap.gene import Mapper
from hdherit.estimators.finemap.model import Model, model_of
from hdherit.estimators.finemap.posterior import NOTABLE_RATIO, Posterior
from hdherit.estimators.finemap.regression import Rotated
from hdherit.estimators.finemap.susie import fit_effects
from hdherit.estimators.reference.absent import AbsentRivals
from hdherit.estimators.reference.analysis import ReferenceAnalysis
from hdherit.estimators.reference.effects import Effect, WithPanelError, noise_beside
from hdherit.estimators.reference.estimates import PanelGene

# Single effects are judged beside the polygenic share that the gene then has with this chance.
_SURELY = 0.9
# With more than this chance that an effect is at a SNP that the panel lacks, it has no set.
_MOST_ABSENT = 0.35
_RIDGE = 0.1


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
        gene, panel, flanks, lead = (
            self._gene,
            self._gene.panel,
            self._flanks,
            int(effect.places.argmax()),
        )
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
