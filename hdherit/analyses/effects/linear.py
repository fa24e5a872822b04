"""Probabilities, credible sets and Battey-Reid intervals for the SNPs of one gene."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdherit.analyses.effects.battey_reid import (
    BIASED_BY_LD,
    MOST_LEAKAGE,
    Orthogonalization,
    expected_bias,
    intervals_of,
    orthogonalize,
    residual_variance,
    unexplained,
    unfound_bias,
)
from hdherit.analyses.effects.window import EXPLAINED_BY_COVARIATES, NamedLocus, require_estimate
from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.fit import Fit, fit_trait
from hdherit.estimators.gene import Gene
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.model.status import Status
from hdherit.pipeline.options import ScanOptions


@dataclass(frozen=True)
class LinearEffects:
    columns: dict[str, Any]
    gene: Gene
    fit: Fit
    sigma2: float
    sigma2_source: str  # "given", "fit" or "upper_limit"


def linear_effects(
    window: NamedLocus, options: ScanOptions, delta: float, sigma2: float | None
) -> LinearEffects:
    locus = window.locus
    trait = locus.trait(options.normalize)
    context = GeneContext(
        options.level, chrom=locus.chrom, span=locus.span, samples=window.samples, prior=window.prior
    )
    fit = fit_trait(locus.window, trait, context)
    require_estimate(locus, fit.status)
    gene = model_gene(locus.window, trait, context)
    assert isinstance(gene, Gene)
    source = "given"
    if sigma2 is None:
        sigma2 = residual_variance(gene, fit)
        source = "fit" if sigma2 == fit.sigma2 else "upper_limit"

    projected = gene.adjustment.apply(locus.window.centred)
    usable = unexplained(locus.window.centred, projected)
    if not usable.any():
        require_estimate(locus, Status.NOT_IDENTIFIABLE)
    rows = np.flatnonzero(usable)
    fitted = orthogonalize(projected[rows].T, delta)
    columns = snp_columns(gene, fitted, usable, sigma2, window.genotypes)

    theta, partners = np.full(len(usable), np.nan), np.full(len(usable), None)
    if len(rows) > 1:
        closest = fitted.closest_columns
        theta[rows] = np.abs(fitted.theta(np.arange(len(rows)), closest))
        partners[rows] = [window.ids[row] for row in rows[closest]]
    columns |= {"max_abs_theta": theta, "max_theta_snp": partners.tolist()}
    return LinearEffects(columns, gene, fit, sigma2, source)


def snp_columns(
    gene: Gene, fitted: Orthogonalization, usable: Booleans, sigma2: float, genotypes: Genotypes | None = None
) -> dict[str, Any]:
    """`fitted` holds the usable SNPs alone."""
    response = gene.response * gene.unit
    intervals = intervals_of(fitted, usable, response, sigma2, gene.level)
    nothing = np.full(len(usable), np.nan)
    found: dict[str, Floats] = dict.fromkeys(("pip", "credible_set", "posterior_mean"), nothing)
    leakage = nothing.copy()
    if gene.trait.status is Status.OK:
        mapper = FineMapper(gene, genotypes=genotypes)
        found = {
            "pip": mapper.pip,
            "credible_set": mapper.credible_set,
            "posterior_mean": mapper.posterior_mean * gene.unit,
        }
        places, means = (each[:, usable] for each in mapper.single_effects)
        means = means * gene.unit
        bias = np.hypot(
            expected_bias(fitted, places, means, found["posterior_mean"][usable]),
            unfound_bias(fitted, response, means.sum(axis=0), sigma2),
        )
        leakage[usable] = bias / intervals.se[usable]
    biased = leakage > MOST_LEAKAGE
    statuses = np.select([~usable, biased], [EXPLAINED_BY_COVARIATES, BIASED_BY_LD], gene.trait.status.value)
    limits = {"se": intervals.se, "ci_low": intervals.low, "ci_high": intervals.high}
    return {
        "status": statuses.tolist(),
        **{name: np.where(usable, values, np.nan) for name, values in found.items()},
        "estimate": intervals.estimate,
        **{name: np.where(biased, np.nan, values) for name, values in limits.items()},
        "leakage": leakage,
    }


def credible_set_rows(numbers: Floats, pip: Floats) -> list[Integers]:
    """The rows of each set, the likeliest first."""
    order = np.argsort(-pip, kind="stable")
    return [order[numbers[order] == number] for number in np.unique(numbers[~np.isnan(numbers)])]
