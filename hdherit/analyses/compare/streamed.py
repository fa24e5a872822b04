"""The windows of many thousands of donors, from genotypes that are held in a byte or two each."""

from collections.abc import Iterator

import numpy as np

from hdherit.analyses.compare.ancestry import Populations
from hdherit.analyses.compare.kernels import WindowKernels
from hdherit.analyses.compare.ld import SNPS_AT_ONCE, own_terms, pair_terms, summed_kernels
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.arrays import Floats
from hdherit.windows.buffer import block_rows
from hdherit.windows.options import Scale
from hdherit.windows.prepare import divisors_of
from hdherit.windows.streamed import products
from hdherit.windows.streamed.calls import Calls


def streamed_kernels(
    calls: Calls, model: CovarianceModel, populations: Populations | None, scale: Scale
) -> WindowKernels:
    if not len(calls):
        return 0, []
    n = model.donors.counts.shape[1]
    mean, squares = calls.power_sums(np.full(n, 1 / n))[:2]
    divisors = divisors_of(mean, np.sqrt((squares - mean**2) * n / (n - 1)), scale)
    weights = np.ones((1, len(calls)))
    if populations is not None:
        weights = populations.kernel_weights(calls.times(populations.shares.T), divisors)
    # The SNPs stay in copies of an allele, and their weights standardize them.
    weights /= divisors**2
    own = np.vstack([own_terms(model, block) for block in _centred_blocks(calls, mean, n)])
    pairs = _pair_terms(calls, products.centres_of(calls, mean), model, weights)
    # Residuals sum to 0, so their products need no centring.
    return len(calls), summed_kernels(model, lambda rows: calls.times(rows.T).T, weights, own, pairs)


def _centred_blocks(calls: Calls, mean: Floats, n_donors: int) -> Iterator[Floats]:
    step = block_rows(n_donors)
    for block, rows, places in calls.parts:
        for start in range(0, len(rows), step):
            some = slice(start, start + step)
            yield block.codes[rows[some]] * block.step - mean[places][some, None]


def _pair_terms(calls: Calls, centres: Floats, model: CovarianceModel, weights: Floats) -> Floats:
    """x_i'H_a x_j is the product over the tissue's samples, less that of the loadings on its covariates."""
    donors = model.donors
    grams = [products.gram(calls, centres, tissue.places) for tissue in donors.tissues]
    loadings = calls.times(donors.bases.T) - np.outer(centres, donors.bases.sum(axis=1))
    by_tissue = list(zip(grams, np.split(loadings, donors.starts[1:-1], axis=1), strict=True))
    terms = np.zeros((len(calls), len(weights) * len(grams) ** 2))
    for first in range(0, len(calls), SNPS_AT_ONCE):
        end = min(first + SNPS_AT_ONCE, len(calls))
        ld = np.array([gram[first:end, :end].T - own[:end] @ own[first:end].T for gram, own in by_tissue])
        terms[:end] += pair_terms(ld, weights[:, first:end])
    return terms
