"""The modified likelihood root for one logistic coefficient ψ among many (Tang and Reid 2020).

With hats for the full fit, tildes for the fit at ψ, J = X'WX, λ the other coefficients and t the Wald
statistic:

    r = sign(ψ̂ − ψ) √(2[ℓ̂ − ℓ̃])      r_np = log √(|Ĵ_λλ| / |J̃_λλ|) / r      r_inf = log(t/r) / r

r* = r + r_np + r_inf stays close to standard normal with many more covariates than r does.
"""

from dataclasses import dataclass
from math import copysign, log, nan, sqrt

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.special import expit, ndtr

from hdherit.arrays import Floats
from hdherit.estimators.intervals import critical_value

_MOST_STEPS = 200
_MOST_HALVINGS = 60
# Both corrections are 0/0 at ψ̂, so within this many standard errors of it they are interpolated.
_NEAR_ESTIMATE = 0.02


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


@dataclass(frozen=True)
class LogisticTest:
    status: str
    estimate: float = nan  # where r* = 0, which is nearly median-unbiased
    ci_low: float = nan
    ci_high: float = nan
    p_value: float = nan
    r: float = nan
    r_np: float = nan
    r_inf: float = nan
    r_star: float = nan
    estimate_mle: float = nan
    se_mle: float = nan


@dataclass(frozen=True)
class NullModel:
    basis: Floats  # orthonormal columns that span the intercept and covariates
    on: Floats  # 1 or 0 for each sample
    fit: LogisticFit


def fit_null(basis: Floats, on: Floats) -> NullModel | None:
    """The fit without a SNP, or None if the covariates alone separate on from off."""
    fit = fit_logistic(basis, on, np.zeros(basis.shape[1]))
    return NullModel(basis, on, fit) if fit else None


def logistic_test(null: NullModel, x: Floats, level: float = 0.95) -> LogisticTest:
    """Test and interval for the log odds ratio per unit of x, which must not lie in the covariates' span."""
    # Taking the covariates out of x changes only their coefficients, and keeps J well conditioned.
    x = x - null.basis @ (x @ null.basis)
    full = fit_logistic(np.column_stack([null.basis, x]), null.on, np.append(null.fit.coefficients, 0))
    if full is None:
        return LogisticTest("separated_by_snp")
    profile = _Profile(null, x, full)
    z = critical_value(level)
    try:
        r, r_np, r_inf = profile.parts(0.0)
        low, estimate, high = (profile.solve(target) for target in (z, 0.0, -z))
    except _Unstable:
        return LogisticTest("nearly_separated")
    if not low < estimate < high:
        return LogisticTest("nearly_separated")
    r_star = r + r_np + r_inf
    p_value = float(2 * ndtr(-abs(r_star)))
    return LogisticTest("ok", estimate, low, high, p_value, r, r_np, r_inf, r_star, profile.mle, profile.se)


class _Unstable(Exception):
    """The likelihood is too flat for r* to be computed or inverted."""


class _Profile:
    """r and its corrections as functions of ψ. Each fit starts from the nearest one before it."""

    def __init__(self, null: NullModel, x: Floats, full: LogisticFit) -> None:
        self._null, self._x, self._full = null, x, full
        root = full.information_root
        self.mle = float(full.coefficients[-1])
        self.se = 1 / float(root[-1, -1])
        self._half_log_determinant = float(np.log(root.diagonal()[:-1]).sum())
        self._drift = -solve_triangular(root[:-1, :-1], root[-1, :-1], lower=True, trans="T")
        self._fits = {0.0: null.fit}

    def parts(self, psi: float) -> tuple[float, float, float]:
        """r, r_np and r_inf."""
        band = _NEAR_ESTIMATE * self.se
        if abs(psi - self.mle) >= band:
            return self._exact_parts(psi)
        _, np_below, inf_below = self._exact_parts(self.mle - band)
        _, np_above, inf_above = self._exact_parts(self.mle + band)
        share = (psi - self.mle + band) / (2 * band)
        r_np, r_inf = np_below + share * (np_above - np_below), inf_below + share * (inf_above - inf_below)
        return self._root(psi), r_np, r_inf

    def solve(self, target: float) -> float:
        """The ψ at which r* equals the target, by secant steps kept within a bracket.

        The search starts at 0, so the interval leaves out 0 exactly when the test rejects.
        """
        below, above = -np.inf, np.inf
        psi, gap = 0.0, sum(self.parts(0.0)) - target
        slope = -1 / self.se
        for _ in range(60):
            step = -gap / slope
            if abs(gap) < 1e-5:
                return psi + step
            below, above = (psi, above) if gap > 0 else (below, psi)
            following = psi + copysign(min(abs(step), 4 * self.se + abs(psi)), gap)
            if not below < following < above:
                following = (below + above) / 2
            following_gap = sum(self.parts(following)) - target
            secant = (following_gap - gap) / (following - psi) if following != psi else 0.0
            psi, gap, slope = following, following_gap, secant if secant < 0 else slope / 2
        raise _Unstable

    def _exact_parts(self, psi: float) -> tuple[float, float, float]:
        r = self._root(psi)
        if r == 0:
            raise _Unstable
        half_log_determinant = float(np.log(self._fit(psi).information_root.diagonal()).sum())
        wald = (self.mle - psi) / self.se
        return r, (self._half_log_determinant - half_log_determinant) / r, log(wald / r) / r

    def _root(self, psi: float) -> float:
        drop = self._full.log_likelihood - self._fit(psi).log_likelihood
        return copysign(sqrt(2 * max(drop, 0.0)), self.mle - psi)

    def _fit(self, psi: float) -> LogisticFit:
        if psi not in self._fits:
            known = {self.mle: self._full.coefficients[:-1]} | {
                at: fit.coefficients for at, fit in self._fits.items()
            }
            nearest = min(known, key=lambda at: abs(at - psi))
            start = known[nearest] + (psi - nearest) * self._drift
            fit = fit_logistic(self._null.basis, self._null.on, start, psi * self._x)
            if fit is None:
                raise _Unstable
            self._fits[psi] = fit
        return self._fits[psi]
