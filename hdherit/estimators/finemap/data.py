"""A gene's distinct SNPs as a regression, whole and without each fold: from samples or a Gram matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers, Singles
from hdherit.estimators.finemap.cross_validation import Folds, cv_p_value, cv_r2, without_fold
from hdherit.estimators.finemap.model import Model
from hdherit.estimators.finemap.regression import Regression, Rotated
from hdherit.estimators.gene import Gene
from hdherit.estimators.modelling import model_gene
from hdherit.model.covariance import Covariance
from hdherit.model.design import Design, SnpSpan
from hdherit.model.trait import MIN_DIMENSIONS
from hdherit.windows.streamed.window import StreamedSamples
from hdherit.windows.window import Window

# A factor of the Gram matrix is decomposed this many dimensions at a time.
BLOCK = 3072


@dataclass(frozen=True)
class DistinctSnps:
    """One row for each group of variants in perfect LD."""

    kept: Integers  # for each row, the first of the design's that equals it
    rows: Integers  # for each variant
    signs: Floats  # for each variant: −1 if it is its row negated
    divisors: Floats  # for each variant

    @classmethod
    def of(cls, window: Window) -> "DistinctSnps":
        # The window's own groups stop at other genes' edges, and no result may depend on those.
        firsts, signs = window.design.first_copies()
        kept, rows = np.unique(firsts, return_inverse=True)
        variants = window.variants
        return cls(kept, rows[window.rows], signs[window.rows] * variants.sign, variants.divisors)

    def snps(self, rows: Floats, copies: Floats) -> Singles:
        """Standardized and adjusted, from a design's rows in any coordinates."""
        snps = rows.astype(np.float32)
        snps = snps if len(self.kept) == len(rows) else snps[self.kept]
        snps /= np.sqrt(copies[self.kept], dtype=np.float32)[:, None]
        return snps

    def fitted(self, design: Design, weights: Floats) -> Floats:
        """Xb for each row of `weights`."""
        spread = np.zeros((len(weights), len(design.snps)))
        spread[:, self.kept] = weights / np.sqrt(design.copies[self.kept])
        return spread @ design.snps

    def total(self, values: Floats | Booleans) -> Floats:
        """For each row, the sum over its variants."""
        return np.bincount(self.rows, values).astype(np.float64)

    def shared(self, values: Floats, among: Booleans | Floats | None = None) -> Floats:
        """Each row's value, split equally among its variants, among these ones, or in these proportions."""
        takers = np.ones(len(self.rows), dtype=bool) if among is None else among
        return np.asarray(
            takers * (values / np.where((totals := self.total(takers)) > 0, totals, 1))[self.rows]
        )

    def per_allele(self, weights: Floats, among: Booleans | None = None) -> Floats:
        """The rows' weights, as each variant's for a copy of its counted allele."""
        return self.shared(weights, among) * self.signs / self.divisors + 0.0  # adding 0 turns −0 into 0


class SampleData:
    """Its gene has any missing calls filled in."""

    def __init__(self, gene: Gene) -> None:
        window = gene.window.with_gaps_filled()
        self.gene = gene if window is gene.window else self._on_window(gene, window)
        self.distinct = DistinctSnps.of(self.gene.window)
        self._prior = self.distinct.total(gene.prior.fine_mapping)

    def rotated(self) -> Rotated:
        return (self._regression if self.gene.samples else self._in_span()).rotated()

    def cross_validate(self, folds: Folds, fit: Callable[[Rotated], Model]) -> dict[str, float]:
        gene, plain = self.gene, self.gene.window
        held_out = folds.held_out(gene.adjustment)
        if len(gene.response) - max(fold.count for fold in held_out) < MIN_DIMENSIONS:
            return {}
        regression, span = self._regression, self._own_span
        models = [fit(regression.without(fold.within(span), fold.along(gene.response))) for fold in held_out]
        # R² is a share of all the variance, background included. The test needs that divided out, as
        # it is fitted without a cis term.
        null = gene.null or gene
        for_test, for_r2 = folds.held_out(null.adjustment), folds.held_out(plain.adjustment)
        columns = {}
        for prefix, weights in _weights_by_prefix(models).items():
            predictions = self.distinct.fitted(plain.design, weights)
            columns[f"{prefix}_r2"] = cv_r2(gene.trait.response / gene.unit, predictions, for_r2)
            if null.background:
                predictions = self.distinct.fitted(null.design, weights)
            columns[f"{prefix}_p_value"] = cv_p_value(null.response, predictions, for_test)
        return columns

    @staticmethod
    def _on_window(gene: Gene, window: Window) -> Gene:
        found = model_gene(window, gene.trait, gene.context)
        return found if isinstance(found, Gene) else gene

    @cached_property
    def _own_span(self) -> SnpSpan:
        """The window's coordinates depend on other genes, and their rounding would settle near ties."""
        kept = self.distinct.kept
        # With unequal lengths, no two SNPs are tied as pivots.
        return self.gene.design.only(kept, np.linspace(1, 0.999, len(kept))).span()

    @cached_property
    def _regression(self) -> Regression:
        span, y = self._own_span, self.gene.response
        snps = np.divide(span.snps, np.sqrt(span.design.copies)[:, None], dtype=np.float32)
        inside = span.projections(y)
        return Regression(snps, self._prior, inside, len(y), max(float(y @ y - inside @ inside), 0.0))

    def _in_span(self) -> Regression:
        gene, y = self.gene, self.gene.y_in_span
        snps = self.distinct.snps(gene.covariance.span.snps, gene.design.copies)
        return Regression(snps, self._prior, y[:-1], gene.design.dimensions, float(y[-1]) ** 2)


class GramData(SampleData):
    def rotated(self) -> Rotated:
        def gram() -> Singles:
            roots = np.sqrt(self.gene.design.copies, dtype=np.float32)
            return np.divide(
                self.gene.design.gram.astype(np.float32) / roots, roots[:, None], dtype=np.float32
            )

        return self._in_span().rotated_in_blocks(BLOCK, gram)

    def cross_validate(self, folds: Folds, fit: Callable[[Rotated], Model]) -> dict[str, float]:
        gene, samples = self.gene, self.gene.window.samples
        assert isinstance(samples, StreamedSamples)
        for_test, for_r2 = folds.held_out_samples(samples.basis), folds.held_out_samples(samples.covariates)
        if gene.design.dimensions - max(fold.count for fold in for_test) < MIN_DIMENSIONS:
            return {}
        models = [fit(without_fold(gene, samples, fold, self._prior)) for fold in for_test]
        response, columns = gene.adjustment.residuals(gene.response), {}
        for prefix, weights in _weights_by_prefix(models).items():
            predictions = samples.combine(weights / np.sqrt(gene.design.copies))
            columns[f"{prefix}_r2"] = cv_r2(response, predictions, for_r2)
            columns[f"{prefix}_p_value"] = cv_p_value(
                samples.mixed(response), samples.mixed(predictions), for_test, gene.design.dimensions
            )
        return columns

    @staticmethod
    def _on_window(gene: Gene, window: Window) -> Gene:
        """The kernel needs no second decomposition."""
        covariance = Covariance.of(window.design, gene.covariance.divisor)
        return replace(gene, window=window, covariance=covariance, products=window.products(gene.response))


def _weights_by_prefix(models: list[Model]) -> dict[str, Floats]:
    return {
        "cv": np.array([model.weights for model in models]),
        "twas_cv": np.array([model.twas_weights for model in models]),
    }
