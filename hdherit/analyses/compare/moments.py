"""One gene's cis genetic variances and covariances in all the tissues, by the method of moments.

Let y_a be the trait in tissue a with its covariates removed. If the SNPs' effects in a and b have
covariance σ_ab, then

    E[y_a y_b'] = σ_ab K + e_ab S + k_ab B,

where K is the window's kernel between the two tissues' samples, S marks the samples of one donor, and B is
the kinship, each with the covariates removed from both sides. Within a tissue, each sample has noise of its
own as well. With K⊥, the part of K that is orthogonal to all the other terms, y_a'K⊥y_b / ⟨K⊥, K⊥⟩ is
unbiased for σ_ab whatever they are. For a = b it is the usual moment estimate of the genetic variance.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from hdherit.analyses.compare.kernels import Donors, Kernel, MatrixKernel
from hdherit.arrays import Floats

# Of the largest squared norm that a kernel's diagonal allows; below this, what is left is rounding error.
_NEGLIGIBLE = 1e-10
# A kernel that is nearly one of the window's others would give a value wild enough to move a sum over genes.
_LEAST_UNSHARED = 0.05


class CovarianceModel:
    """All that does not depend on the gene."""

    def __init__(self, donors: Donors, kinship: Floats | sparse.csr_array | None = None) -> None:
        self.donors = donors
        same_donor = sparse.csr_array(sparse.identity(donors.counts.shape[1]))
        self.nuisances = [MatrixKernel(donors, each) for each in (same_donor, kinship) if each is not None]
        self._products = [[np.diag(donors.dimensions.astype(np.float64))]]
        self._products += [_products(kernel, self.nuisances[:i]) for i, kernel in enumerate(self.nuisances)]

    def fit(self, window: Sequence[Kernel], residuals: Floats, totals: Floats) -> Floats:
        """Tissues × tissues covariances of traits scaled to variance 1, so the diagonal is r².

        They are those of the window's last kernel, and any others are allowed for. `residuals` is tissues ×
        donors and `totals` is by tissue, as `TissueSamples.adjusted` gives them, with zeros for absent
        donors. A tissue whose total is 0 gets NaN, as does a pair in which the last kernel cannot be told
        from the rest. A stack of residuals gives a stack of results.
        """
        kernels: list[Kernel] = [*self.nuisances, *window]
        products = [_products(kernels[i], kernels[:i]) for i in range(len(self.nuisances), len(kernels))]
        noise = totals[..., None] * np.eye(totals.shape[-1])
        moments = [noise, *(kernel.forms(residuals) for kernel in kernels)]
        errors = [np.zeros(1), *(_NEGLIGIBLE * _outer(kernel.traces) for kernel in kernels)]
        per_snp = _last_coefficient([*self._products, *products], moments, errors, len(self._products))

        # tr K_aa / y_a'y_a turns σ_aa into a share of the trait's variance.
        inverse_norms = np.sqrt(_ratio(np.ones(1), totals, 0.0, np.nan))
        scale = np.sqrt(np.maximum(window[-1].adjusted_traces, 0)) * inverse_norms
        cosines = self._cosines(residuals * inverse_norms[..., None])
        return _unbiased(per_snp * _outer(scale), cosines, np.maximum(self.donors.dimensions, 1))

    def _cosines(self, residuals: Floats) -> Floats:
        """Between the tissues' traits, which meet only in the donors that they share."""
        by_donor = residuals * _ratio(np.ones(1), np.sqrt(self.donors.counts), 0.0, 0.0)
        return np.where(np.eye(len(self.donors.tissues)), 1, by_donor @ by_donor.swapaxes(-1, -2))


def _unbiased(covariances: Floats, cosines: Floats, dimensions: Floats) -> Floats:
    """Dividing traits by their own SDs biases the covariances by terms in 1/m, which this removes.

    They follow from the delta method, and depend on the cosine between two traits. A variance comes out
    (m + 2) / m times as large. Left in, they would raise rg by 1.5/m between tissues that share no donor.
    """
    variances, per_pair = _diagonal(covariances), _outer(dimensions**-0.5)
    growth = np.add.outer(1 / dimensions, 1 / dimensions) / 4 - cosines**2 * per_pair / 2
    both = variances[..., :, None] + variances[..., None, :]
    return np.asarray(covariances * (1 + growth) + cosines * per_pair * both)


def _diagonal(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=-2, axis2=-1)


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def _products(kernel: Kernel, earlier: Sequence[Kernel]) -> list[Floats]:
    """With the samples' own noise, with the earlier kernels, and with itself."""
    return [np.diag(kernel.adjusted_traces), *(kernel.inner(other) for other in (*earlier, kernel))]


def _last_coefficient(
    products: list[list[Floats]], moments: list[Floats], errors: list[Floats], n_nuisances: int
) -> Floats:
    """Least squares for every pair at once, by taking each kernel out of the later ones.

    `products` is the lower triangle of the normal equations. A kernel that vanishes for a pair, as S does
    without shared donors, is passed over there.
    """
    products, moments, least = [list(row) for row in products], list(moments), errors[-1]
    for i in range(len(moments) - 1):
        if i == n_nuisances:
            least = np.maximum(least, _LEAST_UNSHARED * products[-1][-1])
        for j in range(i + 1, len(moments)):
            slope = _ratio(products[j][i], products[i][i], errors[i], 0.0)
            moments[j] = moments[j] - slope * moments[i]
            for k in range(i + 1, j + 1):
                products[j][k] = products[j][k] - slope * products[k][i]
    return _ratio(moments[-1], products[-1][-1], least, np.nan)


def _ratio(above: Floats, below: Floats, least: Floats | float, otherwise: float) -> Floats:
    usable = below > least
    return np.where(usable, above / np.where(usable, below, 1), otherwise)
