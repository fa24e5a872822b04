"""From a window and a trait to the gene that the estimators see, with any background divided out."""

from dataclasses import replace

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators import background as joint
from hdherit.estimators.families import gene_in_families
from hdherit.estimators.gene import Background, Gene, GeneSamples
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.reml import maximize_likelihood
from hdherit.model.adjustment import Whitened
from hdherit.model.covariance import Covariance, is_identifiable
from hdherit.model.design import Design, GramDesign
from hdherit.model.status import Status
from hdherit.model.trait import Trait, with_leads
from hdherit.windows.window import Window

# Below this h, the information is taken at 0, where it is exact and not derived by subtraction.
_NEARLY_NULL = 1e-4
_LIKE_THE_BACKGROUND = 1e-8
_MOST_TIED_REPEATS = 0.1


def model_gene(
    window: Window,
    trait: Trait,
    context: GeneContext,
    products: Floats | None = None,
    null_only: bool = False,
) -> Gene | Status:
    """The gene, or why it has no estimate. `products` is X'y, if the caller has it.

    With `null_only`, no cis effect has a part in the trait or its background, which is what tests need.
    """
    if not trait.status.has_estimate:
        return trait.status
    if not len(window.variants):
        return Status.NO_VARIANTS
    if (divisor := window.divisor) is None:
        return Status.NOT_IDENTIFIABLE
    has_background = window.adjustment.background is not None
    if (covariance := Covariance.of(window.design, divisor) if has_background else window.covariance) is None:
        return Status.NOT_IDENTIFIABLE

    def plain(trait: Trait, products: Floats | None = None) -> Gene:
        unit = float(np.abs(trait.response).max())
        products = window.products(trait.response) if products is None else products
        response = trait.response / unit
        samples = GeneSamples(trait, window.adjustment, response)
        return Gene(window, context, covariance, products / unit, float(response @ response), unit, samples)

    def with_background(trait: Trait, null_only: bool) -> Gene | Status:
        return _WITH_BACKGROUND[type(window.design)](window, trait, context, null_only)

    if null_only or not trait.preparation:
        return with_background(trait, null_only) if has_background else plain(trait, products)
    first = plain(trait, products)
    refitted = with_leads(trait, window.by_sample_at(first.leads.supported), first.leads.n_clear)
    if refitted is trait:
        return with_background(trait, null_only) if has_background else first
    tested = with_background(trait, True) if has_background else first
    gene = with_background(refitted, False) if has_background else plain(refitted)
    if isinstance(tested, Status) or isinstance(gene, Status):
        return Status.NOT_IDENTIFIABLE
    return replace(gene, tested=tested)


def gene_of_products(window: Window, products: Floats, total: float, context: GeneContext) -> Gene | Status:
    """A gene without samples, from y'y and each variant's X'y, for its standardized, adjusted genotypes."""
    if not len(window.variants):
        return Status.NO_VARIANTS
    if (covariance := window.covariance) is None:
        return Status.NOT_IDENTIFIABLE
    by_row = np.bincount(window.rows, products * window.row_factors).astype(np.float64, copy=False)
    return Gene(window, context, covariance, by_row, total)


def _along_the_kinship(window: Window, trait: Trait, context: GeneContext, null_only: bool) -> Gene | Status:
    gene = _without_cis(window, trait, context, float(np.abs(trait.response).max()))
    return gene if null_only or isinstance(gene, Status) else _together_with_cis(gene)


_WITH_BACKGROUND = {Design: _along_the_kinship, GramDesign: gene_in_families}


def _without_cis(window: Window, trait: Trait, context: GeneContext, unit: float) -> Gene | Status:
    kinship, repeats = window.adjustment.background, window.adjustment.repeats
    assert kinship is not None
    eigenvalues = joint.mixture(
        kinship, repeats, joint.weight_without_cis(kinship, repeats, trait.response / unit)
    )
    tied = joint.tied_repeats(eigenvalues, trait.response / unit)
    if window.divisor is None or tied.mean() > _MOST_TIED_REPEATS:
        return Status.NOT_IDENTIFIABLE
    if tied.any():
        # Two zero counts agree without meaning that there is no noise, so make those dimensions typical.
        eigenvalues = np.where(tied, eigenvalues[~tied].mean(), eigenvalues) / eigenvalues[~tied].mean()
        typical = unit * np.sqrt(np.mean((trait.response[~tied] / unit) ** 2))
        trait = replace(trait, response=np.where(tied, typical, trait.response))
    share = joint.share_without_cis(eigenvalues, trait.response / unit)
    gene = _whitened(window, trait, context, unit, eigenvalues, share)
    covariance = gene.covariance
    if not is_identifiable(covariance) or gene.overlap.unshared < _LIKE_THE_BACKGROUND:
        return Status.NOT_IDENTIFIABLE
    return gene


def _whitened(
    window: Window, trait: Trait, context: GeneContext, unit: float, eigenvalues: Floats, share: float
) -> Gene:
    """The kernel keeps its divisor, and d has a mean of 1, so that h stays a share of all the variance."""
    divisor = window.divisor
    assert divisor is not None
    variances = joint.noise_variances(eigenvalues, share)
    sds = np.sqrt(variances)
    design, response = window.design.whitened(sds), trait.response / unit / sds
    return Gene(
        window,
        context,
        Covariance.of(design, divisor),
        design.snps @ response,
        float(response @ response),
        unit,
        GeneSamples(trait, Whitened(window.adjustment, sds), response),
        Background(share, eigenvalues, variances),
    )


def _together_with_cis(null: Gene) -> Gene:
    window, without, best = null.window, null.background, maximize_likelihood(null)
    assert without is not None
    response, share, eigenvalues = null.trait.response / null.unit, without.share, without.eigenvalues
    components = np.array([best.h, (1 - best.h) * share, (1 - best.h) * (1 - share)])
    # At h = 0 the fit without a cis term is already the joint one.
    expected, cis_shrinkage = _expected_without_cis(null), null.kernel_diagonal
    if best.h > joint.SMALLEST_CIS_SHARE:
        divisor = null.covariance.divisor
        if window.adjustment.repeats is not None and eigenvalues.min() < joint.NO_KINSHIP:
            eigenvalues = joint.mixture_with_cis(
                window.design, divisor, window.adjustment, response, components
            )
        share, point = joint.fit_together(window.design, divisor, eigenvalues, response, components)
        if point.components[0] > _NEARLY_NULL * point.components.sum():
            components, expected, cis_shrinkage = point.components, point.expected, point.cis_shrinkage
    gene = (
        null
        if share == without.share and eigenvalues is without.eigenvalues
        else _whitened(window, null.trait, null.context, null.unit, eigenvalues, share)
    )
    assert gene.background is not None
    deviances = [
        joint.deviance_without_cis(each.eigenvalues, response, each.share)
        for each in (gene.background, without)
    ]
    background = replace(
        gene.background,
        deviance_above_null=deviances[0] - deviances[1],
        se=joint.cis_share_se(components, expected),
        noise_level_se=joint.noise_level_se(components, expected),
        variance_where_uncertain=float(gene.background.variances @ cis_shrinkage / cis_shrinkage.sum()),
    )
    return replace(gene, background=background, null=null)


def _expected_without_cis(null: Gene) -> Floats:
    """tr(W A W B) among K, S and I, where W = diag(1/d)."""
    assert null.background is not None
    precisions = 1 / null.background.variances
    diagonals = np.array([null.kernel_diagonal, null.background.eigenvalues * precisions, precisions])
    expected = diagonals @ diagonals.T
    expected[0, 0] = null.covariance.eigenvalues @ null.covariance.eigenvalues
    return np.asarray(expected)
