"""The background of small families, for a window that is known only by its Gram matrix.

Each δ costs a decomposition of its own, so one δ serves the tests and the estimates, and counts as known.
That holds where the relatives are a small part of what tells the window from noise. δ comes from what a
ridge regression on the window leaves of the trait. For a null gene that is nearly the trait itself.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from hdherit.arrays import Booleans, Floats
from hdherit.estimators import background as joint
from hdherit.estimators.gene import Background, Gene, GeneSamples
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.reml import maximize_likelihood, random_effects_se
from hdherit.model.covariance import Covariance, is_identifiable
from hdherit.model.families import Kinship
from hdherit.model.mixing import Mixing
from hdherit.model.status import Status
from hdherit.model.trait import Trait
from hdherit.seeding import labelled_rng
from hdherit.windows.streamed.window import mixed_window
from hdherit.windows.window import Window

# Taking δ as known then changes the variance of a test by 2%, in a window of 200 independent SNPs.
_MOST_VARIANCE_A_SAMPLE = 1e-4
# Twins would otherwise have no noise, and single precision would not hold their weight.
_LARGEST_SHARE = 0.99
_LARGEST_RIDGE_SHARE = 0.9
_PROBES = 8


def can_be_streamed(kinship: "Kinship | None") -> bool:
    if kinship is None or isinstance(kinship, np.ndarray):
        return kinship is None
    n_samples = kinship.shape[0]
    variance_of_eigenvalues = float(kinship.data @ kinship.data) / n_samples - 1
    return bool(variance_of_eigenvalues <= _MOST_VARIANCE_A_SAMPLE * n_samples)


def gene_in_families(window: Window, trait: Trait, context: GeneContext, null_only: bool) -> Gene | Status:
    """As in `modelling.py`, the kernel keeps its divisor, so that h stays a share of all the variance."""
    unit = float(np.abs(trait.response).max())
    plain, divisor, y = window.adjustment, window.divisor, trait.response / unit
    if divisor is None:
        return Status.NOT_IDENTIFIABLE
    assert plain.families is not None
    kinship, repeats = plain.background, plain.repeats
    assert kinship is not None
    tied = joint.tied_repeats(kinship, y)
    weight, share = _fit(kinship, repeats, _without_cis(window, kinship, y), ~tied)

    families, eigenvalues = plain.families, joint.mixture(kinship, repeats, weight)
    related = families.related
    by_family = joint.mixture(families.eigenvalues, families.repeats, weight)[related]
    variances = joint.noise_variances(np.maximum(by_family, 0), share)
    mixed = mixed_window(window, Mixing(families.rotation[related], variances))
    if not is_identifiable(covariance := Covariance.of(mixed.design, divisor)):
        return Status.NOT_IDENTIFIABLE
    response = mixed.adjustment.apply(plain.residuals(y))
    samples = GeneSamples(replace(trait, response=unit * response), mixed.adjustment, response)
    gene = Gene(
        mixed, context, covariance, mixed.products(response), float(response @ response), unit, samples
    )

    deviances = [
        joint.deviance_without_cis(joint.mixture(kinship, repeats, own_weight), y, own_share)
        for own_weight, own_share in ((weight, share), _fit(kinship, repeats, y, ~tied))
    ]
    shrunk = window.design.mean_square / mixed.design.mean_square
    background = Background(
        share,
        eigenvalues,
        np.full(len(y), shrunk),
        deviance_above_null=max(deviances[0] - deviances[1], 0.0),
        se=random_effects_se(covariance, maximize_likelihood(gene).h),
        noise_level_se=joint.noise_level_se_without_cis(eigenvalues, share),
        variance_where_uncertain=shrunk,
        share_factor=shrunk * gene.total / float(y @ y),
    )
    return replace(gene, background=background)


def _fit(kinship: Floats, repeats: Floats | None, y: Floats, used: Booleans) -> tuple[float, float]:
    """The kinship's weight in S, and δ."""
    kinship, repeats, y = kinship[used], None if repeats is None else repeats[used], y[used]
    weight = joint.weight_without_cis(kinship, repeats, y)
    return weight, min(joint.share_without_cis(joint.mixture(kinship, repeats, weight), y), _LARGEST_SHARE)


def _without_cis(window: Window, kinship: Floats, y: Floats) -> Floats:
    """The residuals of a ridge regression, each divided by the root of 1 − its expected leverage."""
    gram, m, products = window.design.gram, len(y), window.products(y)
    # The ridge needs h only roughly, and takes it from the method of moments.
    mean = gram.trace() / m
    squares = 2 * sum(gram[row:, row] @ gram[row:, row] for row in range(len(gram)))
    squares -= gram.diagonal() @ gram.diagonal()
    h = mean * (products @ products / (y @ y) - mean) / (squares / m - mean**2)
    if not h > joint.SMALLEST_CIS_SHARE:
        return y
    ridge = mean * (1 / min(h, _LARGEST_RIDGE_SHARE) - 1)
    shifted = gram.astype(np.float32, order="F")
    np.fill_diagonal(shifted, gram.diagonal() + ridge)
    factor = cho_factor(shifted, lower=True, overwrite_a=True, check_finite=False)
    probes = labelled_rng(0, "leverage").choice([-1.0, 1.0], (len(gram), _PROBES))
    solved = cho_solve(factor, np.column_stack([products, probes]).astype(np.float32), check_finite=False)
    freedom = len(gram) - ridge * np.vdot(probes, solved[:, 1:]) / _PROBES
    # A dimension's leverage grows with its variance in the genotypes, which is its kinship.
    return np.asarray(
        (y - window.samples.fitted(window.design, solved[:, 0], window.design))
        * np.sqrt(1 + kinship * freedom / (m - freedom))
    )
