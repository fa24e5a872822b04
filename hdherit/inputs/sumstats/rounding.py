"""How finely a file's numbers are written, and the best z that they allow."""

from dataclasses import dataclass
from math import inf, log, pi, sqrt

import numpy as np
from scipy.special import erfcx, ndtri_exp, stdtrit

from hdherit.arrays import Floats
from hdherit.inputs.preparation.scores import evenly

_LOOKED_AT, _FEWEST, _MOST_DECIMALS, _MOST_DIGITS = 5000, 20, 9, 6
_NEGLIGIBLE = 0.02  # an error in z


@dataclass(frozen=True)
class Rounding:
    """A column has so many decimals, or so many significant digits."""

    decimals: float = inf
    digits: float = inf
    zeros_have_signs: bool = False

    @classmethod
    def of(cls, column: Floats) -> "Rounding":
        values = column[np.isfinite(column) & (np.abs(column) > 1e-290)]
        if len(values := values[evenly(len(values), _LOOKED_AT)]) < _FEWEST:
            return cls()

        def places(numbers: Floats, most: int) -> float:
            fitting = (d for d in range(most + 1) if np.allclose(numbers.round(d), numbers, 1e-12, 0))
            return next(fitting, inf)

        digits = 1 + places(values / _magnitudes(values), _MOST_DIGITS - 1)
        return cls(places(values, _MOST_DECIMALS), digits, bool(np.signbit(column[column == 0]).any()))

    def errors(self, values: Floats) -> Floats:
        """The largest that each can have."""
        by_digits = _magnitudes(values) * 10 ** (1 - self.digits) if self.digits < inf else 0 * values
        return np.asarray(np.maximum(10**-self.decimals, by_digits) / 2)


@dataclass(frozen=True)
class Roundings:
    """Of the file's columns."""

    beta: Rounding = Rounding()
    odds_ratio: Rounding = Rounding()
    se: Rounding = Rounding()
    z: Rounding = Rounding()
    p: Rounding = Rounding()
    log_p: Rounding = Rounding()
    frequency: Rounding = Rounding()

    def best_z(self, given: dict[str, Floats], freedom: Floats | None) -> tuple[Floats, Floats]:
        """From the columns by role, with its largest error. `freedom` is for the p-values of a t test.

        That is beta / se, unless those are lost or rounded, and the p-value pins the ratio down better.
        """
        se, has_beta = np.where(np.isinf(given["se"]), np.nan, given["se"]), ~np.isnan(given["beta"])
        beta = np.where(has_beta, given["beta"], np.log(given["odds_ratio"]))
        beta_error = self.beta.errors(beta)
        if not has_beta.all():
            of_odds = self.odds_ratio.errors(given["odds_ratio"]) / given["odds_ratio"]
            beta_error = np.where(has_beta, beta_error, of_odds)
        size, se_error = np.abs(beta), self.se.errors(se)
        low, high = (size - beta_error) / (se + se_error), (size + beta_error) / np.maximum(se - se_error, 0)
        z, errors = np.where(se >= 0, beta / se, np.nan), (high - low) / 2
        lost = np.isfinite(beta) & ~(se > 0)
        signed = (beta != 0) | (has_beta & self.beta.zeros_have_signs)
        rows = np.flatnonzero(signed & (lost | (errors > _NEGLIGIBLE)))
        found, own = self._from_p(
            given["p"][rows], given["log_p"][rows], None if freedom is None else freedom[rows]
        )
        fits = (own < errors[rows]) & (low[rows] <= found + own) & (found - own <= high[rows])
        better = (lost[rows] & ~np.isnan(found)) | fits
        z[rows[better]], errors[rows[better]] = np.copysign(found, beta[rows])[better], own[better]
        stated = ~np.isfinite(z) & ~np.isnan(given["z"])
        z[stated], errors[stated] = given["z"][stated], self.z.errors(given["z"][stated])
        return z, errors

    def _from_p(self, p: Floats, log_p: Floats, freedom: Floats | None) -> tuple[Floats, Floats]:
        """|z|, and its largest error."""
        is_logged = ~np.isnan(log_p)
        logs = np.where(is_logged, -log(10) * np.abs(log_p), np.log(np.where(p <= 1, p, np.nan)))
        log_errors = np.where(is_logged, log(10) * self.log_p.errors(log_p), self.p.errors(p) / p)
        z = -ndtri_exp(logs - log(2))
        errors = log_errors * sqrt(pi / 2) * erfcx(z / sqrt(2))  # dz / d(ln p) is Mills' ratio
        return (z if freedom is None else -stdtrit(freedom, np.exp(logs) / 2)), errors


def _magnitudes(values: Floats) -> Floats:
    return np.asarray(10 ** np.floor(np.log10(np.maximum(np.abs(values), 1e-300))))
