"""How well weights predict samples that they have not seen.

To hold a sample out is to give it a covariate of its own. So a fold's samples span a few directions
of the adjusted data; what is orthogonal to them is the other samples alone, with covariates fitted
to those alone; and what lies along them is the fold's residuals from that fit.
"""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.special import stdtr

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.finemap.regression import HeldOut
from hdherit.estimators.finemap.streamed_folds import HeldOutSamples
from hdherit.model.adjustment import Adjustment
from hdherit.model.marginal import EXPLAINED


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
