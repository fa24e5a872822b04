"""How well weights predict samples that they have not seen.

To hold a sample out is to give it a covariate of its own. So a fold's samples span a few directions
of the adjusted data; what is orthogonal to them is the other samples alone, with covariates fitted
to those alone; and what lies along them is the fold's residuals from that fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np
from scipy.special import stdtr

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.finemap.regression import HeldOut, Regression, Rotated
from hdherit.estimators.gene import Gene
from hdherit.model import factor
from hdherit.model.adjustment import Adjustment
from hdherit.model.families import Kinship, pairs_of
from hdherit.model.marginal import EXPLAINED
from hdherit.seeding import labelled_rng
from hdherit.windows.streamed.window import StreamedSamples

N_FOLDS = 5
# Between the relationships of second- and third-degree relatives, ¼ and ⅛, on a log scale.
RELATED_ABOVE = 2**-2.5
# The share of a SNP's variance that a fold may lose. Only its predictions are used, and they do not feel it.
_LEFT_OUT = 1e-4
FOLD_BLOCK = 512
_BAND = 64


def assign_folds(n_samples: int, kinship: "Kinship | None", seed: int) -> Integers:
    """Folds from 0, as even as whole families allow."""
    families = np.arange(n_samples) if kinship is None else _families(kinship, -(-n_samples // N_FOLDS))
    sizes = np.bincount(families)
    shuffled = labelled_rng(seed, "folds").permutation(len(sizes))
    fold_of, filled = np.zeros(len(sizes), dtype=np.int64), np.zeros(N_FOLDS, dtype=np.int64)
    for family in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[family] = filled.argmin()
        filled[fold_of[family]] += sizes[family]
    return fold_of[families]


def relatives_apart(folds: Integers, kinship: Kinship) -> int:
    """Related pairs in different folds. There are some only where a family outgrows a fold."""
    first, second = _related_pairs(kinship)
    return int(np.count_nonzero(folds[first] != folds[second]))


def _families(kinship: Kinship, largest: int) -> Integers:
    """Join relatives, the closest first, unless their families together would be too large."""
    families, sizes = np.arange(kinship.shape[0]), np.ones(kinship.shape[0], dtype=np.int64)
    for first, second in zip(*_related_pairs(kinship), strict=True):
        kept, joined = families[first], families[second]
        if kept != joined and sizes[kept] + sizes[joined] <= largest:
            families[families == joined] = kept
            sizes[kept] += sizes[joined]
    return families


def _related_pairs(kinship: Kinship) -> tuple[Integers, Integers]:
    """The closest first. A matrix on any scale will do."""
    pairs, correlations = pairs_of(kinship, RELATED_ABOVE)
    first, second = pairs[np.argsort(-correlations, kind="stable")].T
    return first, second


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


class Folds:
    """Each sample's fold."""

    def __init__(self, labels: Integers) -> None:
        self._labels = labels
        self._latest: tuple[Adjustment, list[HeldOut]] | None = None

    def among(self, samples: Booleans | None) -> "Folds":
        return self if samples is None or samples.all() else Folds(self._labels[samples])

    def held_out(self, adjustment: Adjustment) -> list[HeldOut]:
        # Without a background, one adjustment serves every gene that has all its values.
        if self._latest is None or self._latest[0] is not adjustment:
            self._latest = adjustment, [self._of(fold, adjustment) for fold in np.unique(self._labels)]
        return self._latest[1]

    def held_out_samples(self, basis: Floats) -> list[HeldOutSamples]:
        return [HeldOutSamples(self._labels == fold, basis) for fold in np.unique(self._labels)]

    def _of(self, fold: int, adjustment: Adjustment) -> HeldOut:
        members = np.flatnonzero(self._labels == fold)
        indicators = adjustment.apply((members[:, None] == np.arange(len(self._labels))) * 1.0)
        squares, vectors = np.linalg.eigh(indicators @ indicators.T)
        # A batch that lies wholly in the fold has no fitted mean, which costs a direction.
        left = squares > EXPLAINED
        return HeldOut(indicators.T @ (vectors[:, left] / np.sqrt(squares[left])))


def cv_r2(response: Floats, predictions: Floats, folds: Sequence[HeldOut | HeldOutSamples]) -> float:
    """The squared correlation of all the folds' held-out residuals with their predictions; 0 if negative.

    `predictions` has a row for each fold: what the weights fitted without it give for all the data.
    """
    observed = np.concatenate([fold.along(response) for fold in folds])
    predicted = np.concatenate([fold.along(row) for row, fold in zip(predictions, folds, strict=True)])
    return max(_correlation(observed, predicted), 0.0) ** 2


def cv_p_value(
    response: Floats, predictions: Floats, folds: Sequence[HeldOut | HeldOutSamples], dimensions: int = 0
) -> float:
    """One-sided, against a trait that the SNPs do not predict.

    Each pair of folds counts twice, as either helps to predict the other. For a linear predictor that
    doubles the variance of the usual t statistic, and so it is divided by √2. Give the `dimensions`
    if the vectors are by sample.
    """
    pooled = np.sum(
        [fold.back(fold.along(row)) for row, fold in zip(predictions, folds, strict=True)], axis=0
    )
    r, freedom = _correlation(response, pooled), (dimensions or len(response)) - 1
    t = r * sqrt(freedom / max(1 - r**2, np.finfo(float).eps))
    return float(stdtr(freedom, -t / sqrt(2)))


def _correlation(first: Floats, second: Floats) -> float:
    """Of residuals, so without centring. A prediction of 0 for everyone has none."""
    lengths = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(first @ second) / lengths if lengths else 0.0
