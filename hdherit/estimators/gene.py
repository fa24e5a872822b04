"""One gene as the estimators see it: y ~ N(0, s·V(h)), in the m dimensions that the covariates leave.

Any genome-wide background has been divided out of y and the SNPs, so the noise is independent.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from math import nan

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators.prior import GeneContext, SnpWeights
from hdherit.estimators.realized.averaging import Likely, likely_models
from hdherit.estimators.realized.lead_snps import Leads, select_leads
from hdherit.model.adjustment import Adjustment
from hdherit.model.covariance import Covariance
from hdherit.model.design import Design
from hdherit.model.marginal import EXPLAINED, Marginal
from hdherit.model.status import Status
from hdherit.model.trait import Trait
from hdherit.seeding import labelled_rng
from hdherit.windows.variants import Variants
from hdherit.windows.window import Window


@dataclass(frozen=True)
class Background:
    """The genome-wide background that was divided out of a gene's trait and SNPs."""

    share: float  # δ, of the variance that is not cis
    eigenvalues: Floats
    variances: Floats  # d = 1 − δ + δ·eigenvalues
    # The rest are known once it is fitted together with the cis term.
    deviance_above_null: float = 0.0  # at h = 0, over that of the best δ without a cis term
    se: float = nan  # of h
    noise_level_se: float = nan  # what not knowing δ adds to the relative SE of background plus noise
    variance_where_uncertain: float = nan  # the mean d, weighted by the cis term's posterior variance
    share_factor: float | None = None  # given where δ counts as known, and the window has no m dimensions

    def part_of(self, diagonal: Floats) -> Floats:
        """A diagonal matrix's regression on what a change of δ does to the whitened variances."""
        rates = (self.eigenvalues - 1) / self.variances
        rates -= rates.mean()
        return np.asarray(rates * (rates @ diagonal) / (rates @ rates))


@dataclass(frozen=True)
class Overlap:
    """The kernel's regression on the background: what a change of δ could pass off as cis."""

    unshared: float = 1.0  # share of var λ that is left
    fitted: Floats | None = None  # the diagonal matrix that the background accounts for


@dataclass(frozen=True)
class GeneSamples:
    """What is known of a gene only where there are samples."""

    trait: Trait
    adjustment: Adjustment  # the window's, followed by any whitening
    response: Floats  # y, in m dimensions


class GeneData(ABC):
    """What an estimator has of a gene with any kind of LD: the samples', a Gram matrix's or a panel's."""

    context: GeneContext
    unit: float  # the trait is divided by this, so that no square can overflow or vanish

    @property
    @abstractmethod
    def variants(self) -> Variants: ...

    @property
    @abstractmethod
    def marginal(self) -> Marginal:
        """Each variant's own test, for its counted allele."""

    @property
    def status(self) -> Status:
        return Status.OK

    def for_estimator(self, is_test: bool, under_null: bool) -> "GeneData":
        return self

    def rng(self) -> "np.random.Generator":
        return labelled_rng(self.context.seed, f"estimator {self.context.label}")


@dataclass(frozen=True)
class Gene(GeneData):
    """The window gives X'X and m. With X'y and y'y, that is all that the default estimators need."""

    window: Window
    context: GeneContext
    covariance: Covariance
    products: Floats  # X'y, for each row of the design
    total: float  # y'y
    unit: float = 1.0
    samples: GeneSamples | None = None
    background: Background | None = None
    null: "Gene | None" = None  # the same with the background fitted without a cis term, if that differs
    tested: "Gene | None" = None  # the same for the trait as it was before its leads were known, likewise

    @property
    def design(self) -> Design:
        return self.covariance.design

    @property
    def level(self) -> float:
        return self.context.level

    @property
    def status(self) -> Status:
        return Status.OK if self.samples is None else self.samples.trait.status

    def for_estimator(self, is_test: bool, under_null: bool) -> "Gene":
        return (is_test and self.tested) or (under_null and self.null) or self

    @property
    def trait(self) -> Trait:
        return self._samples.trait

    @property
    def adjustment(self) -> Adjustment:
        return self._samples.adjustment

    @property
    def response(self) -> Floats:
        return self._samples.response

    @property
    def _samples(self) -> GeneSamples:
        assert self.samples is not None, "an estimator that cannot do without samples must declare it"
        return self.samples

    @property
    def variants(self) -> Variants:
        return self.window.variants

    @cached_property
    def marginal_by_row(self) -> Marginal:
        design = self.design
        varies = design.squared_norms > EXPLAINED * design.dimensions * design.mean_square * design.copies
        squares = np.where(varies, design.squared_norms, np.nan)
        return Marginal(self.products / np.sqrt(squares * self.total), design.dimensions)

    @property
    def marginal(self) -> Marginal:
        return self.marginal_by_row.at(self.window.rows, self.variants.sign)

    @cached_property
    def prior(self) -> SnpWeights:
        return self.context.prior(self.window, self.context)

    @cached_property
    def leads(self) -> Leads:
        return select_leads(
            self.window, self.covariance.span, self.prior, self.products, self.total, self.y_in_span
        )

    @cached_property
    def likely(self) -> Likely:
        """The posterior over models of lead SNPs and a polygenic term."""
        return likely_models(self.covariance, self.leads, self.y)

    @cached_property
    def y_in_span(self) -> Floats:
        response = None if self.samples is None else self.samples.response
        return self.covariance.span.coordinates(self.products, self.total, response)

    def fitted(self, coordinates: Floats) -> Floats:
        """A vector within the span, taken from the covariance's basis back to the m dimensions."""
        inside, window = self.covariance.form.rotate_back(coordinates[None])[0], self.window
        return self.covariance.span.vector(
            inside, lambda weights: window.samples.fitted(self.design, weights, window.design)
        )

    def with_kernel_weights(self, weights: Floats) -> "Gene":
        """With each variant's part in the kernel in proportion to its weight. The kernel keeps its trace."""
        excess = np.bincount(self.window.rows, weights / weights.min() - 1) / self.design.copies
        return replace(self, covariance=replace(self.covariance, excess=excess))

    @cached_property
    def y(self) -> Floats:
        """The response in the covariance's basis, for its solves."""
        return np.asarray(self.covariance.form.rotate(self.y_in_span[None])[0])

    @cached_property
    def squared_scores(self) -> Floats:
        """z², the squared response along each eigenvector of K. A default run never asks."""
        return self.covariance.squared_scores(self.y)

    @cached_property
    def predictors(self) -> Floats:
        """X, m × p: a column for every variant, scaled so that XX'/p is the kernel."""
        factors = self.window.row_factors * np.sqrt(self.design.n_snps / self.covariance.divisor)
        return np.asarray((self.design.in_samples[self.window.rows] * factors[:, None]).T)

    @cached_property
    def kernel_diagonal(self) -> Floats:
        return self.design.sample_norms / self.covariance.divisor

    @cached_property
    def overlap(self) -> Overlap:
        if self.background is None or self.background.share_factor is not None:
            return Overlap()
        fitted = self.background.part_of(self.kernel_diagonal)
        return Overlap(1 - float(np.mean(fitted**2)) / self.covariance.eigenvalue_variance, fitted)

    @property
    def r2_factor(self) -> float:
        return 1.0 if self.samples is None else self.samples.trait.r2_factor

    @property
    def share_factor(self) -> float:
        """Turns the cis share of the whitened response's variance into r²."""
        return self.r2_factor * self._unwhitening

    @property
    def _unwhitening(self) -> float:
        if self.background is None:
            return 1.0
        if self.background.share_factor is not None:
            return self.background.share_factor
        total = self.background.variances @ self.response**2
        return float(self.window.design.mean_square / self.design.mean_square * self.total / total)
