"""One gene's fine-mapping, variant by variant, and its cross-validation."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.finemap.beyond_window import BeyondWindow
from hdherit.estimators.finemap.cross_validation import Folds, cv_p_value, cv_r2
from hdherit.estimators.finemap.distinct import DistinctSnps
from hdherit.estimators.finemap.exposure import expose_nobody
from hdherit.estimators.finemap.model import Model, fit_model
from hdherit.estimators.finemap.regression import Regression, Rotated, Singles
from hdherit.estimators.finemap.streamed_folds import without_fold
from hdherit.estimators.gene import Gene
from hdherit.estimators.modelling import model_gene
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.model.covariance import Covariance
from hdherit.model.trait import MIN_DIMENSIONS
from hdherit.windows.imputation import with_gaps_filled
from hdherit.windows.streamed.samples import StreamedSamples
from hdherit.windows.window import Window

# A factor of the Gram matrix is decomposed this many dimensions at a time.
BLOCK = 3072


class FineMapper:
    """Arrays have a value for each variant of the window. Weights are in the unit of `gene.response`."""

    def __init__(
        self, gene: Gene, strand_safe: Booleans | None = None, genotypes: Genotypes | None = None
    ) -> None:
        """With the study's `genotypes`, SNPs beyond the window compete for effects in LD with them."""
        as_read = gene
        # After pruning, the causal SNP is seldom there, and the nearest that is would seem certain.
        self.locates = not gene.window.is_pruned
        by_variant = gene.prior.fine_mapping
        if (window := with_gaps_filled(gene.window)) is not gene.window:
            gene = _on_window(gene, window)
        variants = gene.window.variants
        self._gene, self._distinct = gene, DistinctSnps.of(gene.window)
        self._beyond = (
            BeyondWindow(genotypes, as_read, self._distinct.rows) if genotypes and gene.samples else None
        )
        self._strand_safe = np.ones(len(variants), dtype=bool) if strand_safe is None else strand_safe
        self._safe_rows = self._distinct.total(self._strand_safe) > 0
        self._prior = self._distinct.total(by_variant)

    @cached_property
    def model(self) -> Model:
        return fit_model(self.rotated(), self._safe_rows, self._beyond, self._can_share)

    def _can_share(self, rows: Integers) -> Booleans:
        window = self._gene.window
        if window.by_sample is None:
            return np.ones(len(rows), dtype=bool)
        if window.design.basis is None:
            calls = window.centred[np.unique(self._distinct.rows, return_index=True)[1][rows]]
        else:
            calls = window.by_sample_at(rows.tolist())
        return expose_nobody(calls, window.design.dimensions)

    @cached_property
    def _regression(self) -> Regression:
        """In the m dimensions of the samples."""
        return Regression(self._distinct.snps(self._gene.design), self._prior, self._gene.response)

    def rotated(self) -> Rotated:
        gene, design = self._gene, self._gene.design
        if gene.samples is not None and design.basis is None:
            return self._regression.rotated()
        snps = self._distinct.snps(replace(design, snps=gene.covariance.span.snps.astype(np.float32)))
        inside, outside = gene.y_in_span[:-1], float(gene.y_in_span[-1])
        regression = Regression(snps, self._prior, inside, design.dimensions, outside**2)
        if design.basis is None:
            return regression.rotated()

        def gram() -> Singles:
            roots = np.sqrt(design.copies, dtype=np.float32)
            return np.divide(design.gram.astype(np.float32) / roots, roots[:, None], dtype=np.float32)

        return regression.rotated_in_blocks(BLOCK, gram)

    @property
    def listed(self) -> Booleans:
        return self.model.listed[self._distinct.rows]

    @property
    def shareable(self) -> Booleans:
        return self.model.shareable[self._distinct.rows]

    @property
    def pip(self) -> Floats:
        # A learned prior tells SNPs in perfect LD apart.
        return self._distinct.shared(self.model.posterior.pip, self._gene.prior.leads) * (
            1 if self.locates else np.nan
        )

    @property
    def leads(self) -> tuple[int, ...]:
        """The index of each set's likeliest variant, the strongest association first."""
        pip, numbers, prior, z = self.pip, self.credible_set, self._gene.prior.fine_mapping, np.abs(self.z)
        sets = (np.flatnonzero(numbers == number + 1) for number in range(len(self.model.sets)))
        best = [each[np.lexsort((-prior[each], -pip[each]))[0]] for each in sets]
        return tuple(self._gene.window.variants.indices[sorted(best, key=lambda each: -z[each])].tolist())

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
    def sd(self) -> Floats:
        return self._gene.window.variants.sd

    @property
    def z(self) -> Floats:
        """The t statistic of each variant alone; 0 for one that is among the covariates."""
        return np.nan_to_num(self._gene.marginal.t)

    def cross_validate(self, folds: Folds) -> dict[str, float]:
        """The accuracy of `weights` and of `twas_weights`; nothing if a fold leaves too little to fit."""
        gene, plain = self._gene, self._gene.window
        if isinstance(plain.by_sample, StreamedSamples):
            return self._cross_validate_streamed(folds, plain.by_sample)
        held_out = folds.held_out(gene.adjustment)
        if len(gene.response) - max(fold.count for fold in held_out) < MIN_DIMENSIONS:
            return {}
        models = [fit_model(self._regression.rotated(fold), self._safe_rows) for fold in held_out]
        # R² is a share of all the variance, background included. The test needs that divided out, as
        # it is fitted without a cis term.
        null = gene.null or gene
        for_test, for_r2 = folds.held_out(null.adjustment), folds.held_out(plain.adjustment)
        columns = {}
        for prefix, weights in _weights_by_prefix(models).items():
            predictions = self._distinct.fitted(plain.design, weights)
            columns[f"{prefix}_r2"] = cv_r2(gene.trait.response / gene.unit, predictions, for_r2)
            if null.background:
                predictions = self._distinct.fitted(null.design, weights)
            columns[f"{prefix}_p_value"] = cv_p_value(null.response, predictions, for_test)
        return columns

    def _cross_validate_streamed(self, folds: Folds, samples: StreamedSamples) -> dict[str, float]:
        gene, prior = self._gene, self._prior
        for_test, for_r2 = folds.held_out_samples(samples.basis), folds.held_out_samples(samples.covariates)
        if gene.design.dimensions - max(fold.count for fold in for_test) < MIN_DIMENSIONS:
            return {}
        models = [fit_model(without_fold(gene, samples, fold, prior), self._safe_rows) for fold in for_test]
        response, columns = gene.adjustment.residuals(gene.response), {}
        for prefix, weights in _weights_by_prefix(models).items():
            predictions = samples.combine(weights / np.sqrt(gene.design.copies))
            columns[f"{prefix}_r2"] = cv_r2(response, predictions, for_r2)
            columns[f"{prefix}_p_value"] = cv_p_value(
                samples.mixed(response), samples.mixed(predictions), for_test, gene.design.dimensions
            )
        return columns


def _on_window(gene: Gene, window: Window) -> Gene:
    if isinstance(window.by_sample, StreamedSamples):  # whose kernel then needs no second decomposition
        covariance = Covariance.of(window.design, gene.covariance.divisor)
        return replace(gene, window=window, covariance=covariance, products=window.products(gene.response))
    found = model_gene(window, gene.trait, gene.context)
    return found if isinstance(found, Gene) else gene


def _weights_by_prefix(models: list[Model]) -> dict[str, Floats]:
    return {
        "cv": np.array([model.weights for model in models]),
        "twas_cv": np.array([model.twas_weights for model in models]),
    }
