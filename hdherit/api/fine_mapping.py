"""`hdherit.finemap`, on arrays."""

from dataclasses import dataclass, field
from math import nan

import numpy as np
from numpy.typing import ArrayLike

from hdherit.arguments import check_whole_number, complete_kinship, complete_samples, positions_and_span
from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.estimators.finemap.cross_validation import Folds
from hdherit.estimators.finemap.folds import assign_folds
from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.gene import Gene, GeneContext
from hdherit.estimators.modelling import model_gene
from hdherit.model.adjustment import adjust_for
from hdherit.model.status import Status
from hdherit.model.trait import NORMALIZATIONS, Normalization, prepare_trait
from hdherit.pipeline.options import check_choice
from hdherit.windows.window import window_of_predictors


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
    """Find which columns of X (samples × SNPs) affect y, and weights that predict it in its units.

    `positions`, `gene_span`, `kinship` and missing values are as in `fit`: SNPs near the gene are likelier
    from the start. `strand_safe` marks the SNPs that `twas_weight` may use. `folds` is True for five
    folds that keep relatives together, False for no cross-validation, or each sample's fold.
    """
    check_choice("normalize", normalize, NORMALIZATIONS)
    check_whole_number("seed", seed, least=0)
    predictors, values, known = complete_samples(X, y, covariates)
    n_snps = len(predictors)
    places, span = positions_and_span(positions, gene_span, n_snps)
    safe = np.ones(n_snps, dtype=bool) if strand_safe is None else np.asarray(strand_safe)
    if safe.shape != (n_snps,) or safe.dtype != bool:
        raise InputError(f"strand_safe must be True or False for each of the {n_snps} columns of X.")
    related = complete_kinship(kinship, y, covariates)
    adjustment = adjust_for(known, kinship=related)
    if isinstance(folds, bool):
        labels = assign_folds(len(values), related, seed) if folds else None
    else:
        labels = _given_folds(folds, y, covariates)

    window = window_of_predictors(predictors, adjustment, positions=places)
    trait = prepare_trait(values, adjustment, normalize)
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


def _given_folds(folds: ArrayLike, y: ArrayLike, covariates: ArrayLike | None) -> Integers:
    """Numbered, for the samples that are analysed."""
    if np.shape(folds) != np.shape(y)[:1]:
        raise InputError("folds is True, False, or one label for each sample.")
    numbers = np.unique(np.asarray(folds).astype(str), return_inverse=True)[1]
    labels: Integers = complete_samples(numbers, y, covariates)[0][0].astype(np.int64)
    if len(set(labels.tolist())) < 2:
        raise InputError("folds must have at least two different labels.")
    return labels
