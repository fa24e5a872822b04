"""Logistic regression by Newton's method, which also settles whether a finite estimate exists."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.special import expit

from hdherit.arrays import Floats

_MOST_STEPS = 200
_MOST_HALVINGS = 60


@dataclass(frozen=True)
class LogisticFit:
    coefficients: Floats
    log_likelihood: float
    information_root: Floats  # lower Cholesky factor of X'WX


def fit_logistic(
    design: Floats, on: Floats, start: Floats, offset: Floats | float = 0.0
) -> LogisticFit | None:
    """The maximum-likelihood fit, or None if the design separates the on samples (1) from the off (0).

    A Newton step that moves no sample's log odds by as much as 1 proves that the maximum is finite:
    it yields positive weights under which the signed rows of the design sum to 0. So under complete or
    quasi-complete separation the steps stay long while the likelihood stops rising, and that is the test.
    """
    sign = 2 * on - 1
    coefficients = start
    log_odds = design @ coefficients + offset
    log_likelihood = _log_likelihood(sign * log_odds)
    for _ in range(_MOST_STEPS):
        miss = expit(-sign * log_odds)
        weighted = design * np.sqrt(miss * expit(sign * log_odds))[:, None]
        root, singular = dpotrf(weighted.T @ weighted, lower=1)
        if singular:
            return None
        score = (sign * miss) @ design
        step = dpotrs(root, score, lower=1)[0]
        move = design @ step
        longest = np.abs(move).max()
        if longest < 1e-7:
            return LogisticFit(coefficients + step, log_likelihood + float(score @ step) / 2, root)
        if longest > 0.5 and score @ step < 1e-10:
            return None
        for _ in range(_MOST_HALVINGS):
            reached = _log_likelihood(sign * (log_odds + move))
            if reached > log_likelihood - 1e-10:
                break
            step, move = step / 2, move / 2
        else:
            return None
        coefficients, log_odds, log_likelihood = coefficients + step, log_odds + move, reached
    return None


def _log_likelihood(signed_log_odds: Floats) -> float:
    return -float(np.logaddexp(0, -signed_log_odds).sum())
