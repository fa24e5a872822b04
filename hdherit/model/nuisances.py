"""What one gene's values are corrected for, besides the covariates and a background."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from hdherit.arrays import Floats
from hdherit.model.adjustment import covariate_basis
from hdherit.model.weighting import Weighting

# A group in which the gene is off has no noise to scale up.
_LEAST_VARIANCE = 0.1
_BY_CHANCE = 0.005
_SETTLED, _MOST_STEPS = 1e-3, 20


class NoiseGroups:
    """Ancestries, and the sexes on X: groups whose genotypes vary differently.

    More noise in one of them would look like the effect of its SNPs, and less would hide that. So the
    logarithm of a gene's noise variance is fitted as linear in these columns, and the noise is evened out.
    """

    def __init__(self, columns: Floats) -> None:
        self.basis = covariate_basis(columns)
        self._freedom = np.maximum(1 - np.sum(self.basis**2, axis=1), 1e-6)

    def variances(self, residuals: Floats) -> Floats:
        """With a mean of 1, by Fisher's scoring."""
        squares = residuals * residuals / self._freedom
        squares /= squares.mean() or 1.0
        variances = np.ones(len(squares))
        for _ in range(_MOST_STEPS):
            step = self.basis @ ((squares / variances - 1) @ self.basis)
            variances *= np.exp(step / max(largest := float(np.abs(step).max()), 1))
            if largest < _SETTLED:
                break
        return np.asarray(np.maximum(variances / variances.mean(), _LEAST_VARIANCE))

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
        return np.asarray(np.sqrt(variances / np.mean(variances)))
