"""The functions for one trait and the SNPs of one window, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan

import numpy as np
from numpy.typing import ArrayLike

from hdherit.analyses.effects.battey_reid import (
    EffectIntervals,
    check_positive,
    intervals_of,
    orthogonalize,
    residual_variance,
    unexplained,
)
from hdherit.api.arrays import CompleteSamples, by_column, positions_and_span
from hdherit.arguments import check_whole_number, one_of
from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.estimators.finemap.cross_validation import Folds, assign_folds
from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.fit import Fit, fit_trait
from hdherit.estimators.gene import Gene
from hdherit.estimators.intervals import check_level
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.model.adjustment import adjust_for
from hdherit.model.status import Status
from hdherit.model.trait import NORMALIZATIONS, Normalization, prepare_trait
from hdherit.pipeline.options import parse_also
from hdherit.windows.plan import Scale
from hdherit.windows.window import window_of_predictors


def fit(
    X: ArrayLike,
    y: ArrayLike,
    covariates: ArrayLike | None = None,
    intercept: bool = True,
    *,
    scale: Scale = "sample",
    normalize: Normalization = "none",
    level: float = 0.95,
    also: str | Sequence[str] = (),
    seed: int = 0,
    kinship: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    gene_span: tuple[int, int] | int | None = None,
) -> Fit:
    """Estimate the share of y's variance that the columns of X explain.

    The model is y = covariates·γ + Xβ + ε with Gaussian ε. Unlike `scan`, this filters nothing by frequency,
    and takes y as it is. The result has an attribute for each estimate. Its `lead_snps` are columns of X.

    Arrays are matched by position. pandas objects are matched by their index, and only the samples that all
    of them have are used.

    Parameters:
        X: Samples × predictors. NaN takes the column's mean, and constant columns are left out.
        y: A value for each sample. A sample with NaN here or in a covariate is left out.
        covariates: Samples × covariates.
        intercept: False for data that need no centring.
        scale: What the columns are divided by: "sample" for their standard deviation, "hwe" for
            √(2f(1 − f)) of allele counts, or "none".
        normalize: "fitted" or "rank" to rank y as `scan` does.
        level: The confidence level.
        also: Further estimators, whose columns are in the result's `extra`.
        seed: The seed of every random choice.
        kinship: Samples × samples, for a genome-wide background.
        positions: Each column's. With them, the test gives more weight to SNPs near the gene.
        gene_span: The gene's start and end, or one position. By default it is the middle of the positions.

    Example:
        >>> X = np.random.default_rng(1).binomial(2, 0.3, size=(300, 1000))
        >>> hdherit.fit(X, X[:, 7] + np.random.default_rng(2).normal(size=300)).lead_snps
        (7,)
    """
    scale = one_of(("sample", "hwe", "none"), "scale", scale)
    normalize = one_of(NORMALIZATIONS, "normalize", normalize)
    check_level(level)
    check_whole_number("seed", seed, least=0)
    estimators = parse_also(also)
    data, (positions,) = CompleteSamples.of(X, y, covariates, kinship), by_column(X, positions=positions)
    if scale == "hwe" and ((data.predictors < 0) | (data.predictors > 2)).any():
        raise InputError("scale='hwe' needs allele counts from 0 to 2 in X, with NaN for a missing call.")

    places, span = positions_and_span(positions, gene_span, len(data.predictors))
    adjustment = adjust_for(data.covariates, intercept, data.kinship)
    window = window_of_predictors(data.predictors, adjustment, scale, places, centre=intercept)
    trait = prepare_trait(data.values, adjustment, normalize)
    return fit_trait(window, trait, GeneContext(level, seed, span=span), estimators)


@dataclass(frozen=True)
class FineMapping:
    """Arrays have a value for each column of X. The names are those of the columns of `hdherit finemap`."""

    pip: Floats
    credible_sets: list[Integers]  # columns of X
    weight: Floats
    twas_weight: Floats
    cv_r2: float = nan
    cv_p_value: float = nan
    twas_cv_r2: float = nan
    twas_cv_p_value: float = nan
    # Credible sets × columns of X, for colocalization; 0 for a column that does not vary.
    log_bayes_factors: Floats = field(default_factory=lambda: np.empty((0, 0)))


def finemap(
    X: ArrayLike,
    y: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    positions: ArrayLike | None = None,
    gene_span: tuple[int, int] | int | None = None,
    kinship: ArrayLike | None = None,
    strand_safe: ArrayLike | None = None,
    folds: ArrayLike | bool = True,
    normalize: Normalization = "none",
    seed: int = 0,
) -> FineMapping:
    """Find which columns of X affect y, and weights that predict it in its units.

    Parameters:
        X: Samples × SNPs, as in `fit`, which also says how pandas objects are matched.
        y: A value for each sample.
        covariates: Samples × covariates.
        positions: Each column's. With them, SNPs near the gene are likelier from the start.
        gene_span: As in `fit`.
        kinship: Samples × samples, for a genome-wide background.
        strand_safe: For each column, whether `twas_weight` may use it.
        folds: True for five folds that keep relatives together, False for no cross-validation, or each
            sample's fold.
        normalize: As in `fit`.
        seed: The seed of the folds.

    Example:
        >>> X = np.random.default_rng(1).binomial(2, 0.3, size=(300, 1000))
        >>> hdherit.finemap(X, X[:, 7] + np.random.default_rng(2).normal(size=300)).credible_sets
        [array([7])]
    """
    normalize = one_of(NORMALIZATIONS, "normalize", normalize)
    check_whole_number("seed", seed, least=0)
    data = CompleteSamples.of(X, y, covariates, kinship, None if isinstance(folds, bool) else folds)
    positions, strand_safe = by_column(X, positions=positions, strand_safe=strand_safe)
    n_snps = len(data.predictors)
    places, span = positions_and_span(positions, gene_span, n_snps)
    safe = np.ones(n_snps, dtype=bool) if strand_safe is None else np.asarray(strand_safe)
    if safe.shape != (n_snps,) or safe.dtype != bool:
        raise InputError(f"strand_safe must be True or False for each of the {n_snps} columns of X.")
    adjustment = adjust_for(data.covariates, kinship=data.kinship)
    labels = assign_folds(len(data.values), data.kinship, seed) if folds is True else data.folds

    window = window_of_predictors(data.predictors, adjustment, positions=places)
    trait = prepare_trait(data.values, adjustment, normalize)
    gene = model_gene(window, trait, GeneContext(span=span))
    if not isinstance(gene, Gene) or trait.status is not Status.OK:
        status = trait.status if isinstance(gene, Gene) else gene
        raise InputError(f"These data cannot be fine-mapped: their status is {status}.")
    columns = window.variants.indices
    mapper = FineMapper(gene, safe[columns])
    pip, weight, twas_weight = arrays = np.zeros((3, n_snps))
    arrays[:, columns] = mapper.pip, mapper.weights * gene.unit, mapper.twas_weights * gene.unit
    sets = [columns[mapper.credible_set == number + 1] for number in range(len(mapper.model.sets))]
    accuracy = {} if labels is None else mapper.cross_validate(Folds(labels))
    factors = np.zeros((len(sets), n_snps))
    factors[:, columns] = mapper.log_bayes_factors
    return FineMapping(pip, sets, weight, twas_weight, **accuracy, log_bayes_factors=factors)


def effect_intervals(
    X: ArrayLike,
    y: ArrayLike,
    delta: float = 1,
    *,
    covariates: ArrayLike | None = None,
    sigma2: float | None = None,
    level: float = 0.95,
) -> EffectIntervals:
    """Estimate the coefficient of each column of X, in the units of X and y.

    X and y are centred and adjusted for the covariates, and not scaled. The intervals leave out the bias
    from correlated columns that have effects of their own.

    Parameters:
        X: Samples × predictors, as in `fit`, which also says how pandas objects are matched.
        y: A value for each sample.
        delta: The ridge that weighs variance against bias.
        covariates: Samples × covariates.
        sigma2: The residual variance. By default it comes from the model of `fit`.
        level: The confidence level.

    Example:
        >>> X = np.random.default_rng(1).binomial(2, 0.3, size=(300, 400))
        >>> found = hdherit.effect_intervals(X, X[:, 7] + np.random.default_rng(2).normal(size=300))
        >>> int(found.low.argmax())
        7
    """
    check_positive("delta", delta)
    check_positive("sigma2", sigma2)
    check_level(level)
    data = CompleteSamples.of(X, y, covariates)
    predictors, values, adjustment = data.predictors, data.values, adjust_for(data.covariates)
    usable = np.zeros(len(predictors), dtype=bool)
    window = window_of_predictors(predictors, adjustment)
    projected = adjustment.apply(window.centred)
    usable[window.variants.indices] = left = unexplained(window.centred, projected)
    if not left.any():
        raise InputError("No column of X varies once the mean and covariates are taken out.")
    response = adjustment.apply(values)
    if sigma2 is None:
        trait, context = prepare_trait(values, adjustment, "none"), GeneContext(level)
        if not isinstance(gene := model_gene(window, trait, context), Gene):
            raise InputError(f"The residual variance cannot be estimated ({gene}). Give it as sigma2=.")
        sigma2 = residual_variance(gene, fit_trait(window, trait, context))
    return intervals_of(orthogonalize(projected[left].T, delta), usable, response, sigma2, level)
