"""The products of genotypes with each other, summed over samples: most of a biobank's arithmetic.

Genotypes are counted from a whole number, their `centre`. Hard calls then have whole products, which are
exact. Dosages are multiplied in single precision, which leaves errors of about SINGLE_ROUNDING.

Neighbouring genes share one Gram matrix over all the study's samples.
A gene's own is that matrix less the products of the samples that lack its value.
"""

import numpy as np
from scipy.linalg import blas

from hdherit.arrays import Booleans, Floats, Integers, Singles
from hdherit.windows.streamed.calls import Calls

SINGLE_ROUNDING = 1e-6
SAMPLES_AT_A_TIME = 2040

# Counted from 1, hard calls have products from −1 to 1, and a sum of 255 of those fits in 9 bits. So six
# variants can share one double, as its digits in base 2⁹, and one multiplication then does the work of six.
_DIGITS, _BITS, _MOST_TERMS = 6, 9, 255
_PLACE_VALUES = 2.0 ** (_BITS * np.arange(_DIGITS))
_TO_POSITIVE = _MOST_TERMS * sum(1 << _BITS * place for place in range(_DIGITS))
# With every other digit blanked, each of the rest has 18 bits for the sum over 512 sets of terms.
_EVEN_DIGITS = sum((2**_BITS - 1) << _BITS * place for place in range(0, _DIGITS, 2))
_MOST_SAMPLES = 2**_BITS * _MOST_TERMS
_TILE = 240


def centres_of(calls: Calls, mean: Floats) -> Floats:
    return np.ones(len(calls)) if calls.are_whole else np.rint(mean)


def gram(calls: Calls, centres: Floats, samples: Integers) -> Singles:
    """Variants × variants. Only the lower triangle is right."""
    return last_rows(calls, centres, samples, np.arange(len(calls)), len(calls))


def last_rows(calls: Calls, centres: Floats, samples: Integers, order: Integers, count: int) -> Singles:
    """The last `count` rows of the Gram matrix of the variants in this order, up to its diagonal."""
    first = len(calls) - count
    if calls.are_whole and (centres == 1).all():
        rows = np.zeros((count, len(calls)), np.float32)
        for start in range(0, len(samples), _MOST_SAMPLES):
            _add_whole_products(rows, calls, samples[start : start + _MOST_SAMPLES], order)
        return rows
    among, across = np.zeros((count, count), np.float32), np.zeros((count, first), np.float32)
    for start in range(0, len(samples) if count else 0, SAMPLES_AT_A_TIME):
        values = calls.gather(samples[start : start + SAMPLES_AT_A_TIME], np.float32)
        values -= centres[:, None].astype(np.float32)
        if first:
            values = values[order]
            blas.sgemm(1.0, values[:first].T, values[first:].T, 1.0, across.T, trans_a=True, overwrite_c=True)
        blas.ssyrk(1.0, values[first:].T, 1.0, among.T, trans=True, overwrite_c=True)
    return np.hstack([across, among]) if first else among


def _add_whole_products(rows: Singles, calls: Calls, samples: Integers, order: Integers) -> None:
    count, size = rows.shape
    first, n_packed = size - count, -(-count // _DIGITS)
    # Some columns, and the first packed row that reaches the diagonal there.
    tiles = [
        (slice(at, min(at + _TILE, size)), max(at - first, 0) // _DIGITS) for at in range(0, size, _TILE)
    ]
    shapes = [(n_packed - top, columns.stop - columns.start) for columns, top in tiles]
    totals, evens = ([np.zeros(shape, np.int64) for shape in shapes] for _ in range(2))
    values, n_sets = np.zeros((first + _DIGITS * n_packed, _MOST_TERMS)), 0
    for start in range(0, len(samples), SAMPLES_AT_A_TIME):
        counts = calls.gather(samples[start : start + SAMPLES_AT_A_TIME], np.int8)[order] - np.int8(1)
        for done in range(0, counts.shape[1], _MOST_TERMS):
            terms = counts[:, done : done + _MOST_TERMS]
            values[:size, : terms.shape[1]], values[:, terms.shape[1] :] = terms, 0
            packed = _PLACE_VALUES @ values[first:].reshape(n_packed, _DIGITS, _MOST_TERMS)
            for (columns, top), total, even in zip(tiles, totals, evens, strict=True):
                digits = (packed[top:] @ values[columns].T).astype(np.int64)
                digits += _TO_POSITIVE
                total += digits
                digits &= _EVEN_DIGITS
                even += digits
            n_sets += 1
    for (columns, top), total, even in zip(tiles, totals, evens, strict=True):
        for place in range(_DIGITS):
            sums = ((total - even if place % 2 else even) >> _BITS * place) & (4**_BITS - 1)
            own = rows[_DIGITS * top + place :: _DIGITS, columns]
            own += sums[: len(own)] - _MOST_TERMS * n_sets


def mirror(lower: Singles) -> Singles:
    """Copies the lower triangle to the upper, in place."""
    for start in range(0, len(lower), 256):
        band = slice(start, start + 256)
        lower[band, band] = np.tril(lower[band, band]) + np.tril(lower[band, band], -1).T
        lower[:start, band] = lower[band, :start].T
    return lower


class SharedGram:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._indices, self._centres = np.empty(0, dtype=np.int64), np.empty(0)
        self._matrix: Singles = np.empty((0, 0), np.float32)
        self._is_exact = True

    def of(self, calls: Calls, centres: Floats, present: Booleans, next_share: float) -> Singles | None:
        """A new lower triangle for these samples; None if it is cheaper to make that on its own.

        The next gene has `next_share` of these variants.
        """
        known = np.isin(calls.indices, self._indices) & (self._is_exact or not calls.are_whole)
        known[known] = self._centres[self._indices.searchsorted(calls.indices[known])] == centres[known]
        # Costs are in Gram matrices of all the samples.
        alone = float(present.mean())
        shared = 1 - float(known.mean()) ** 2 + (1 - alone)
        saved_next = max(next_share**2 - 2 * (1 - alone), 0)
        if alone <= shared - saved_next:
            self.clear()
            return None
        self._move_to(calls, centres, known, len(present))
        own = gram(calls, centres, np.flatnonzero(~present))
        return np.subtract(self._matrix, own, out=own)

    def _move_to(self, calls: Calls, centres: Floats, known: Booleans, n_samples: int) -> None:
        old, new = np.flatnonzero(known), np.flatnonzero(~known)
        places = self._indices.searchsorted(calls.indices[old])
        matrix = np.empty((len(calls), len(calls)), np.float32)
        for row, place in zip(old, places, strict=True):
            matrix[row, old] = self._matrix[place, places]
        self.clear()
        order = np.concatenate([old, new])
        rows = last_rows(calls, centres, np.arange(n_samples), order, len(new))
        mirror(rows[:, len(old) :])
        matrix[new] = rows[:, np.argsort(order)]
        matrix[np.ix_(old, new)] = rows[:, : len(old)].T
        self._indices, self._centres, self._matrix = calls.indices, centres, matrix
        self._is_exact = calls.are_whole
