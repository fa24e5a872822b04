"""How many covariates a study fitted, which no format states but its p-values show.

r² is a share of what the covariates leave. Taking 60 of them as none in 300 people lowers it by a fifth.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from hdherit.arrays import Floats

_ROWS_A_DECADE, _FEWEST = 8, 5
# Only between these does a p-value depend clearly on the degrees of freedom, and keep its digits.
_LARGEST_P, _SMALLEST_P = 0.1, 1e-35
_MOST_FREEDOM = 1e8
_AGREEMENT = 0.02  # of n


@dataclass(frozen=True)
class Covariates:
    count: int
    spread: float  # the interquartile range among the rows
    freedom: float  # what the test has left


class Freedom:
    """Keeps a few rows for each power of ten of p. Only a t test gives the same answer at all of them."""

    def __init__(self) -> None:
        self._rows = np.empty((3, 0))

    def add(self, t: Floats, p: Floats, n: Floats) -> None:
        telling = (p > _SMALLEST_P) & (p < _LARGEST_P) & (n > 0)
        rows = np.hstack([self._rows, [t[telling], p[telling], n[telling]]])
        distinct, firsts = np.unique(rows[1], return_index=True)
        decades = np.floor(np.log10(distinct))
        self._rows = rows[:, firsts[np.arange(len(firsts)) - decades.searchsorted(decades) < _ROWS_A_DECADE]]

    def covariates(self) -> Covariates | None:
        """None if the p-values are missing, too coarse, or not those of a t test."""
        if len(low := self._freedom()) < _FEWEST:
            return None
        n = self._rows[2]
        spread = _spread(counts := n - 2 - low)
        if np.median(low) > _MOST_FREEDOM / 2 or spread > max(_AGREEMENT * np.median(np.minimum(n, low)), 1):
            return None
        # Rounding matters least where p is smallest.
        return Covariates(
            round(float(np.median(counts[: len(counts) // 2 + 1]))), spread, float(np.median(low))
        )

    def contradicts_sizes(self) -> bool:
        """Whether every test has the same degrees of freedom, although the rows' n differ widely."""
        if len(freedom := self._freedom()) < _FEWEST or (usual := np.median(freedom)) > _MOST_FREEDOM / 2:
            return False
        return bool(10 * _spread(freedom) < 10 * _AGREEMENT * usual < _spread(self._rows[2]))

    def _freedom(self) -> Floats:
        t, p, _ = self._rows
        low, high = np.ones(len(t)), np.full(len(t), _MOST_FREEDOM)
        for _ in range(50):
            middle = np.sqrt(low * high)
            too_few = 2 * stdtr(middle, -np.abs(t)) > p
            low, high = np.where(too_few, middle, low), np.where(too_few, high, middle)
        return low


def _spread(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75])))
