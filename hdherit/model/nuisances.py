"""What one gene's values are corrected for, besides the covariates and a background.

With weights w, sample i of a gene has the variance vᵢ ∝ δ + (1 − δ)/wᵢ. The part δ that all samples share
differs between genes, so each fits its own. The trait becomes (y − Cγ)/v, with γ from weighted least squares.
Its product with a SNP is then the weighted score, and its r² is the mean of the samples' own r².

The SNPs are not weighted. If they were, a gene with more even noise than the weights say would look
heritable. As it is, the genotypes have no part in the weighting, so wrong weights cost only power.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas
from scipy.special import chdtri

from hdherit.arrays import Booleans, Floats
from hdherit.model.adjustment import covariate_basis

_SHARED = np.concatenate([[0, 0.025, 0.05], np.arange(1, 10) / 10, 1 - 0.05 / 2.0 ** np.arange(5), [1]])
_LEAST_FREEDOM = 1e-6
# A group in which the gene is off has no noise to scale up.
_LEAST_VARIANCE = 0.1
_BY_CHANCE = 0.005
_SETTLED, _MOST_STEPS = 1e-3, 20


class Weighting:
    def __init__(self, weights: Floats, covariates: Floats) -> None:
        """`weights` are above 0, on any scale."""
        self._basis = covariate_basis(covariates)
        self._variances = _SHARED[:, None] + np.outer(1 - _SHARED, np.median(weights) / weights)
        # An unweighted residual holds some of the other samples' noise, and none of a sample that a
        # covariate singles out.
        leverage = np.sum(self._basis**2, axis=1)
        self._free = leverage < 1 - _LEAST_FREEDOM
        others = self._variances.mean(axis=1, keepdims=True)
        expected = ((1 - leverage) * ((1 - leverage) * self._variances + leverage * others))[:, self._free]
        self._precisions, self._log_variance = 1 / expected, np.log(expected).mean(axis=1)

    def weights_for(self, genes: Floats) -> Floats:
        """With a mean of 1, at the likeliest δ for one gene's values or for several genes together."""
        rows = np.atleast_2d(genes)
        squares = self._residuals(rows)[:, self._free] ** 2
        deviances = (
            np.log(squares @ self._precisions.T + np.finfo(float).tiny).mean(axis=0) + self._log_variance
        )
        weights = 1 / self._variances[deviances.argmin()]
        return np.asarray(weights / weights.mean())

    def weighted(self, values: Floats) -> Floats:
        """The weighted residuals. The covariates explain none of them."""
        unit = np.abs(values).max()
        weights, left = self.weights_for(values / unit), self._residuals(values / unit)
        scaled = self._basis.T * weights
        fitted = self._basis @ np.linalg.solve(scaled @ self._basis, scaled @ left)
        return np.asarray(unit * weights * (left - fitted))

    def _residuals(self, rows: Floats) -> Floats:
        return np.asarray(rows - (rows @ self._basis) @ self._basis.T)


def weighting_for(
    weights: Floats | None, covariates: Floats, samples: Booleans | None = None
) -> Weighting | None:
    """For all the samples or for some. None without weights, or if no sample has a residual."""
    chosen = slice(None) if samples is None else samples
    if weights is None or len(weights[chosen]) <= covariates.shape[1] + 1:
        return None
    return Weighting(weights[chosen], covariates[chosen])


class NoiseGroups:
    """Ancestries, and the sexes on X: groups whose genotypes vary differently.

    More noise in one of them would look like the effect of its SNPs, and less would hide that. So the
    logarithm of a gene's noise variance is fitted as linear in these columns, and the noise is evened out.
    """

    def __init__(self, columns: Floats) -> None:
        self.basis = covariate_basis(columns)
        self._rows = self.basis.T.copy()
        self._freedom = np.maximum(1 - np.sum(self.basis**2, axis=1), 1e-6)

    def variances(self, residuals: Floats) -> Floats:
        """With a mean of 1, by Fisher's scoring."""
        squares = residuals * residuals / self._freedom
        squares /= squares.sum() / len(squares) or 1.0
        variances, rows = np.ones(len(squares)), self._rows
        for _ in range(_MOST_STEPS):
            step = (rows @ (squares / variances - 1)) @ rows
            largest = abs(step[blas.idamax(step)])
            variances *= np.exp(step / largest if largest > 1 else step)
            if largest < _SETTLED:
                break
        return np.asarray(np.maximum(variances * (len(variances) / variances.sum()), _LEAST_VARIANCE))

    def clearly_differ(self, residuals: Floats) -> bool:
        """By Breusch and Pagan's test, with the variance that the squares have."""
        squares = residuals * residuals / self._freedom
        explained = np.sum((squares @ self.basis[:, 1:]) ** 2) / max(float(squares.var()), 1e-300)
        return bool(explained > chdtri(max(self.basis.shape[1] - 1, 1), _BY_CHANCE))


@dataclass(frozen=True)
class LevelElsewhere:
    """The overall level of a small table, as the loci other than the gene's own show it."""

    values: Floats  # by sample
    true_variance: float  # after the covariates; the rest is those loci's own noise


@dataclass(frozen=True)
class SharedSnp:
    """A SNP near the gene that the overall level or the hidden factors follow, by chance or as a hotspot.

    The gene's slope on it is right, but those covariates take a part of its variance, and so of r².
    """

    calls: Floats  # by sample
    taken: float  # that part, over what they leave
    doubt: float = 0.0  # what the level may add to the variance of that slope, over the noise's part


@dataclass(frozen=True)
class Nuisances:
    groups: NoiseGroups | None = None
    weighting: Weighting | None = None
    level: LevelElsewhere | None = None
    shared_snp: SharedSnp | None = None
    reads_per_unit: float | None = None  # in a typical sample, if the values were counts

    @property
    def columns(self) -> list[Floats]:
        """What is taken out of the trait, though not of the SNPs."""
        level = [] if self.level is None else [self.level.values]
        return [*([] if self.groups is None else self.groups.basis.T[1:]), *level]

    def relative_sds(self, residuals: Floats) -> Floats | None:
        """Of each sample's noise, with a mean square of 1; None if they are all alike."""
        if self.groups is None and self.weighting is None:
            return None
        variances = 1.0 if self.weighting is None else 1 / self.weighting.weights_for(residuals)
        if self.groups is not None:
            variances = variances * self.groups.variances(residuals / np.sqrt(variances))
        return np.asarray(np.sqrt(variances * (len(residuals) / np.sum(variances))))
