"""A window's inner products from each tissue's LD, which needs no matrix of the donors.

For a window's kernels K = Σ w xx' and L = Σ v xx', and a nuisance C,

    tr(H_a K H_b C) = Σ_i w_i x_i'H_a C H_b x_i    and
    tr(H_a K H_b L) = Σ_ij w_i v_j (x_i'H_a x_j)(x_i'H_b x_j).

Both are sums over SNPs, whose cost grows with the number of samples and not with the square of the donors.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from hdherit.analyses.compare.ancestry import Populations
from hdherit.analyses.compare.kernels import MatrixKernel, WindowKernels
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.arrays import Floats
from hdherit.windows.plan import Scale
from hdherit.windows.prepare import divisors_of
from hdherit.windows.streamed import products
from hdherit.windows.streamed.calls import Calls
from hdherit.windows.stretch import block_rows

SNPS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class SummedKernel:
    """A kernel of a window whose inner products are known."""

    number: int  # among the window's kernels
    by_snp: Callable[[Floats], Floats]  # from rows × donors to their products with each SNP
    weights: Floats
    traces: Floats
    adjusted_traces: Floats
    with_nuisances: Mapping[MatrixKernel, Floats]
    with_window: Floats  # by the other kernel's number

    def forms(self, residuals: Floats) -> Floats:
        by_snp = self.by_snp(residuals.reshape(-1, residuals.shape[-1])).reshape(*residuals.shape[:-1], -1)
        return np.asarray((by_snp * self.weights) @ by_snp.swapaxes(-1, -2))

    def inner(self, other: "SummedKernel | MatrixKernel") -> Floats:
        if isinstance(other, SummedKernel):
            return np.asarray(self.with_window[other.number])
        return self.with_nuisances[other]


def n_own_terms(model: CovarianceModel) -> int:
    n_tissues = len(model.donors.tissues)
    return 2 * n_tissues + len(model.nuisances) * n_tissues**2


def own_terms(model: CovarianceModel, snps: Floats) -> Floats:
    """A row for each SNP: x'D_a x, then x'H_a x, and then x'H_a C H_b x for each nuisance."""
    n_tissues = len(model.donors.tissues)
    traces, adjusted = np.empty((len(snps), 2, n_tissues)), []
    for index, tissue in enumerate(model.donors.tissues):
        own = snps.take(tissue.donors, axis=1)
        adjusted.append(tissue.times_h(own))
        traces[:, 0, index] = (own * own) @ tissue.counts
        traces[:, 1, index] = np.einsum("ij,ij->i", own, adjusted[-1])
    forms = np.empty((len(snps), len(model.nuisances), n_tissues, n_tissues))
    for number, kernel in enumerate(model.nuisances):
        for a, b in combinations_with_replacement(range(n_tissues), 2):
            forms[:, number, a, b] = forms[:, number, b, a] = kernel.between(a, adjusted[a], b, adjusted[b])
    return np.hstack([traces.reshape(len(snps), -1), forms.reshape(len(snps), -1)])


def pair_terms(ld: Floats, weights: Floats) -> Floats:
    """A row for each SNP: the sums over its pairs with those of the last SNPs that do not come before it.

    `ld` is tissues × SNPs × the last SNPs of x_i'H_a x_j, and is overwritten. `weights` are the last SNPs'.
    """
    _, n_snps, last = ld.shape
    # Each pair is counted from both sides in the end, so a SNP with itself counts half.
    ld[:, n_snps - last :] *= np.tri(last, k=-1).T + np.sqrt(0.5) * np.eye(last)
    by_snp = ld.swapaxes(0, 1)
    return np.hstack([((by_snp * own) @ by_snp.swapaxes(1, 2)).reshape(n_snps, -1) for own in weights])


def summed_kernels(
    model: CovarianceModel, by_snp: Callable[[Floats], Floats], weights: Floats, own: Floats, pairs: Floats
) -> Sequence[SummedKernel]:
    """One for each row of `weights`, from the `own_terms` and all the `pair_terms` of each SNP."""
    n_tissues = len(model.donors.tissues)
    traces, adjusted_traces, forms = np.split(weights @ own, [n_tissues, 2 * n_tissues], axis=1)
    forms = forms.reshape(len(weights), -1, n_tissues, n_tissues)
    with_later = (weights @ pairs).reshape(len(weights), -1, n_tissues, n_tissues)
    with_window = with_later + with_later.swapaxes(0, 1)
    return [
        SummedKernel(
            number,
            by_snp,
            weights[number],
            traces[number],
            adjusted_traces[number],
            dict(zip(model.nuisances, forms[number], strict=True)),
            with_window[number],
        )
        for number in range(len(weights))
    ]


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
