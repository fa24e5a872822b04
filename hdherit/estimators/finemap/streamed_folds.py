"""Cross-validation without a matrix of the samples: a fold is a downdate of the window's Gram matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.finemap.regression import Regression, Rotated
from hdherit.estimators.gene import Gene
from hdherit.model import factor
from hdherit.model.marginal import EXPLAINED
from hdherit.windows.streamed.window import StreamedSamples

# The share of a SNP's variance that a fold may lose. Only its predictions are used, and they do not feel it.
_LEFT_OUT = 1e-4
FOLD_BLOCK = 512
_BAND = 64


@dataclass(frozen=True)
class HeldOutSamples:
    """The directions of `HeldOut`, never formed. Vectors are by sample, and need not be adjusted.

    With H = I − BB' for the covariates' basis B, they are the fold's columns of H, made orthonormal.
    """

    members: Booleans
    basis: Floats  # B

    @cached_property
    def _decomposed(self) -> tuple[Floats, Floats, Floats]:
        """The singular vectors of the fold's rows of B, and 1/√ of the share of each that others have."""
        left, values, right = np.linalg.svd(self.basis[self.members], full_matrices=False)
        # A batch that lies wholly in the fold has no fitted mean, which costs a direction.
        return left, right, 1 / np.sqrt(np.where(1 - values**2 > EXPLAINED, 1 - values**2, np.inf))

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.members) - np.count_nonzero(self._decomposed[2] == 0))

    @property
    def refitting(self) -> Floats:
        """What makes the other samples' rows of B orthonormal, when it multiplies them from the right."""
        _, right, gains = self._decomposed
        return np.asarray(np.eye(right.shape[1]) + (right.T * (gains - 1)) @ right)

    def along(self, vector: Floats) -> Floats:
        return self._whitened(self.adjusted(vector)[self.members])

    def back(self, coordinates: Floats) -> Floats:
        vector = np.zeros(len(self.members))
        vector[self.members] = self._whitened(coordinates)
        return self.adjusted(vector)

    def adjusted(self, vector: Floats) -> Floats:
        return np.asarray(vector - self.basis @ (vector @ self.basis))

    def _whitened(self, values: Floats) -> Floats:
        left, _, gains = self._decomposed
        return np.asarray(values + left @ ((gains - 1) * (values @ left)))


def without_fold(gene: Gene, samples: StreamedSamples, fold: HeldOutSamples, prior: Floats) -> Rotated:
    """The other samples' data, with the covariates fitted to them alone."""
    design, response = gene.design, samples.mixed(gene.adjustment.residuals(gene.response))
    held = np.vstack([samples.basis.T, response]) * fold.members
    of_fold = samples.times(held)
    loadings = (samples.loadings - of_fold[:, :-1]) @ fold.refitting
    # Over all the samples the response is orthogonal to the covariates.
    response_loadings = -(held[:-1] @ response) @ fold.refitting

    products = gene.products - of_fold[:, -1] - loadings @ response_loadings
    total = gene.total - held[-1] @ response - response_loadings @ response_loadings

    dimensions, one_copy = design.dimensions - fold.count, 1 / np.sqrt(design.copies)
    # Putting the covariates back, and taking them out as they are fitted without the fold.
    left, right = np.hstack([samples.loadings, loadings]), np.hstack([samples.loadings, -loadings])
    counted = samples.gram_of(fold.members)
    gram = np.zeros(counted.shape, np.float32, order="F")
    for start in range(0, len(gram), _BAND):
        band, rest = slice(start, start + _BAND), slice(start, None)
        own = left[rest] @ right[band].T + design.gram[rest, band]
        own -= counted[rest, band] * samples.factors[band] * samples.factors[rest, None]
        gram[rest, band] = own * one_copy[band] * one_copy[rest, None]
    del counted
    snps, basis = factor.factorize(gram, _LEFT_OUT, dimensions)
    inside = factor.coordinates(snps, basis, products * one_copy)
    regression = Regression(snps, prior, inside, dimensions, max(total - inside @ inside, 0.0))
    return regression.rotated_in_blocks(FOLD_BLOCK, lambda: gram)
