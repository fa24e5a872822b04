"""Codes that stand for a missing value: those that --missing names, and those that it should."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.on_disk import by_row, in_blocks
from hdherit.inputs.tables.text import counted, quoted

USUAL_CODES = (-9, -99, -999, -9999, -666)
# Among read counts these are ordinary values.
COVARIATE_CODES = (*USUAL_CODES, 999, 9999)
_NO_CODES = "none"
_FAR, _VERY_FAR = 2, 10  # standard deviations beyond the nearest other value
_SPIKE, _DISTINCT = 5, 0.95
_BY_CHANCE = 0.002
_MOST_DECIMALS, _ROWS_FOR_ROUNDING = 6, 100


@dataclass(frozen=True)
class MissingCodes:
    given: tuple[str, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        return (*cells.MISSING, *(code for code in self.given if code != _NO_CODES))

    @property
    def numbers(self) -> list[float]:
        """These match by value, so that -9 is also -9.00."""
        return [float(code) for code in self.given if cells.is_number(code)]

    def blank(self, values: Floats) -> None:
        for rows in in_blocks(values) if self.numbers else ():
            values[rows][np.isin(values[rows], self.numbers)] = np.nan

    def require_named(
        self, rows: Floats, place: str, names: Sequence[str], codes: Sequence[int] = USUAL_CODES
    ) -> None:
        """Stop if genes or covariates × samples hold what looks like a code. `names` are the rows'."""
        if _NO_CODES in self.given or not rows.size:
            return
        lowest, highest = by_row(np.fmin.reduce, rows), by_row(np.fmax.reduce, rows)
        for code in codes:
            found = {
                int(i): int((rows[i] == code).sum())
                for i in np.flatnonzero((lowest <= code) & (code <= highest))
            }
            odd = {i: count for i, count in found.items() if count and _stands_out(rows[i], code, count)}
            # A lone −9 can be chance, and so can a few among the many of a table on a wide scale.
            total = sum(odd.values())
            unlike_chance = total > 1 or code != -9 or any(_is_beyond(rows[i], code, _VERY_FAR) for i in odd)
            if not (odd and (max(odd.values()) > 1 or (2 * total > sum(found.values()) and unlike_chance))):
                odd = found if _is_too_common(rows, code, found) else {}
            if odd:
                first = max(odd, key=odd.__getitem__)
                raise InputError(
                    f"{place} {quoted(names[first])} has {code} for {counted(odd[first], 'sample')}, unlike "
                    f"its other values. If that marks a missing value, give --missing {code}; "
                    "if it is real, --missing none."
                )


def _is_too_common(rows: Floats, code: int, found: dict[int, int]) -> bool:
    """Whether the table, or one row, has the code more often than rounding the values near it would give."""
    having = sorted(filter(found.get, found), key=found.__getitem__, reverse=True)
    if not having:
        return False
    step = _rounding(rows[having[:_ROWS_FOR_ROUNDING]], code)
    if np.nanstd(rows[having[0]]) < 2 * step:
        return False  # so coarse a scale can peak at one value
    in_table = pdtrc(sum(found.values()) - 1, _expected(rows, code, step))
    in_row = pdtrc(found[having[0]] - 1, _expected(rows[having[:1]], code, step))
    return bool(min(in_table, in_row * len(rows)) < _BY_CHANCE)


def _rounding(rows: Floats, code: int) -> float:
    """The step between values of about the code's size, which is also the share that are whole."""
    values = rows[(np.abs(rows) > abs(code) / 10) & (rows != code)]
    if not len(values):
        return 1.0
    decimals = next((d for d in range(_MOST_DECIMALS) if (values == values.round(d)).all()), _MOST_DECIMALS)
    return max(10.0**-decimals, float(np.mean(values == values.round())))


def _expected(rows: Floats, code: int, step: float) -> float:
    """Twice the values to a step, in whichever stretch around the code has most. It may be at a peak."""
    reach = np.geomspace(1.5 * step, abs(code) / 2, 8)
    distances = (np.abs(row - code) for row in rows)
    near = sum(np.sort(own[(own > 0) & (own < reach[-1])]).searchsorted(reach) for own in distances)
    return float((step * near / reach).max(initial=step / abs(code)))


def _stands_out(row: Floats, code: int, count: int) -> bool:
    others = row[(row != code) & ~np.isnan(row)]
    if len(others) < 2:
        return False
    if count >= _SPIKE and len(np.unique(others)) > _DISTINCT * len(others):
        return True
    if code < 0 <= others.min():
        return True
    return _is_beyond(row, code, _FAR)


def _is_beyond(row: Floats, code: int, sds: float) -> bool:
    others = row[(row != code) & ~np.isnan(row)]
    gap = others.min() - code if code < 0 else code - others.max()
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(gap > sds * others.std())
