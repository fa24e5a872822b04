"""One gene's fine-mapping, variant by variant."""

from abc import ABC, abstractmethod
from functools import cached_property, partial

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.finemap.beyond_window import BeyondWindow
from hdherit.estimators.finemap.cross_validation import Folds
from hdherit.estimators.finemap.data import DistinctSnps, GramData, SampleData
from hdherit.estimators.finemap.exposure import expose_nobody
from hdherit.estimators.finemap.model import Model, fit_model
from hdherit.estimators.gene import Gene, GeneData
from hdherit.estimators.prior import SnpWeights
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.model.design import Design, GramDesign


class Mapper(ABC):
    """Arrays have a value for each variant of the window. Weights are in the gene's `unit`."""

    locates = True

    def __init__(
        self, gene: GeneData, prior: SnpWeights, distinct: DistinctSnps, strand_safe: Booleans | None
    ) -> None:
        self._gene, self._prior, self._distinct = gene, prior, distinct
        self._strand_safe = np.ones(len(distinct.rows), dtype=bool) if strand_safe is None else strand_safe
        self._safe_rows = distinct.total(self._strand_safe) > 0

    @cached_property
    def model(self) -> Model:
        return self._fit()

    @abstractmethod
    def _fit(self) -> Model: ...

    def cross_validate(self, folds: Folds) -> dict[str, float]:
        """The accuracy of `weights` and of `twas_weights`; nothing without samples, or with too few."""
        return {}

    @property
    def listed(self) -> Booleans:
        return self.model.listed[self._distinct.rows]

    @property
    def shareable(self) -> Booleans:
        return self.model.shareable[self._distinct.rows]

    @property
    def pip(self) -> Floats:
        # A learned prior tells SNPs in perfect LD apart.
        return self._distinct.shared(self.model.posterior.pip, self._prior.leads) * (
            1 if self.locates else np.nan
        )

    @property
    def leads(self) -> tuple[int, ...] | None:
        """The index of each set's likeliest variant, the strongest association first."""
        if not self.locates:
            return None
        pip, numbers, prior, z = self.pip, self.credible_set, self._prior.fine_mapping, np.abs(self.z)
        sets = (np.flatnonzero(numbers == number + 1) for number in range(len(self.model.sets)))
        best = [each[np.lexsort((-prior[each], -pip[each]))[0]] for each in sets]
        return tuple(self._gene.variants.indices[sorted(best, key=lambda each: -z[each])].tolist())

    @property
    def credible_set(self) -> Floats:
        """Its number from 1, or NaN."""
        numbers = np.full(len(self._distinct.kept), np.nan)
        for number, members in enumerate(self.model.sets if self.locates else (), 1):
            numbers[members] = number
        return numbers[self._distinct.rows]

    @property
    def single_effects(self) -> tuple[Floats, Floats]:
        """Effects × variants: each effect's probability of being there, and its mean."""
        posterior, distinct = self.model.posterior, self._distinct
        places = np.array([distinct.shared(each) for each in posterior.places])
        return places, np.array([distinct.per_allele(each) for each in posterior.effects])

    @property
    def log_bayes_factors(self) -> Floats:
        """Credible sets × variants: the evidence for each set's effect at each variant, given the others.

        The prior over the variants is not part of it.
        """
        posterior = self.model.posterior
        effects = [int(posterior.places[:, members].sum(axis=1).argmax()) for members in self.model.sets]
        return posterior.log_bayes_factors[effects if self.locates else []][:, self._distinct.rows]

    @property
    def posterior_mean(self) -> Floats:
        return self._distinct.per_allele(self.model.posterior.weights)

    @property
    def weights(self) -> Floats:
        return self._distinct.per_allele(self.model.weights)

    @property
    def twas_weights(self) -> Floats:
        return self._distinct.per_allele(self.model.twas_weights, self._strand_safe)

    @property
    def z(self) -> Floats:
        """The t statistic of each variant alone; 0 for one that is among the covariates."""
        return np.nan_to_num(self._gene.marginal.t)


class FineMapper(Mapper):
    """For samples, or statistics with the study's own LD."""

    def __init__(
        self, gene: Gene, strand_safe: Booleans | None = None, genotypes: Genotypes | None = None
    ) -> None:
        """With the study's `genotypes`, SNPs beyond the window compete for effects in LD with them."""
        # After pruning, the causal SNP is seldom there, and the nearest that is would seem certain.
        self.locates = not gene.window.is_pruned
        self.data = {Design: SampleData, GramDesign: GramData}[type(gene.design)](gene)
        super().__init__(self.data.gene, self.data.gene.prior, self.data.distinct, strand_safe)
        self._beyond = (
            BeyondWindow(genotypes, gene, self._distinct.rows) if genotypes and gene.samples else None
        )

    def _fit(self) -> Model:
        return fit_model(self.data.rotated(), self._safe_rows, self._beyond, self._can_share)

    def _can_share(self, rows: Integers) -> Booleans:
        if (window := self.data.gene.window).by_sample is None:
            return np.ones(len(rows), dtype=bool)
        places = np.unique(self._distinct.rows, return_index=True)[1][rows]
        return expose_nobody(window.by_sample.calls(window, places), window.design.dimensions)

    def cross_validate(self, folds: Folds) -> dict[str, float]:
        fit = partial(fit_model, strand_safe=self._safe_rows)
        return self.data.cross_validate(folds, fit) if self.data.gene.samples else {}
